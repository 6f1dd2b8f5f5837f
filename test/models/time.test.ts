import { setImmediate } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { Agent, getGlobalDispatcher, setGlobalDispatcher } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { systemClock, type Clock } from '../../src/agent/clock.ts';
import { FORMATS } from '../support/scripted-provider.ts';
import { attempt, customModel, failureOf, modelStreaming, replyOf, serve } from './attempt.ts';

const REASON = new Error('Time is up');

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc') as () => void;

/** A clock that moves only when told to. */
function manualClock(): Clock & { advance(ms: number): Promise<void> } {
  const ticks = new EventTarget();
  let now = 0;
  return {
    now: () => now,
    sleep: systemClock.sleep,
    alarm(ms, signal) {
      const wakeAt = now + ms;
      return new Promise((resolve, reject) => {
        ticks.addEventListener('tick', () => now >= wakeAt && resolve());
        signal?.addEventListener('abort', () => reject(signal.reason));
      });
    },
    async advance(ms) {
      now += ms;
      ticks.dispatchEvent(new Event('tick'));
      await setImmediate();
    },
  };
}

describe.each(FORMATS)('%s', (format) => {
  test.each([{ silent: true }, { text: 'Half', end: 'hang' as const }])(
    'an abort closes the request and rejects with its reason, also after garbage collection (%j)',
    async (turn) => {
      const provider = await serve([turn]);
      const controller = new AbortController();
      const onContent = vi.fn<(text: string) => void>();
      const outcome = attempt(provider.model(format), { abortSignal: controller.signal, onContent });
      const request = await provider.waitForRequest();
      if (turn.text) await vi.waitUntil(() => onContent.mock.calls.length, { timeout: 30_000, interval: 5 });

      collectGarbage();
      await setImmediate();
      controller.abort(REASON);

      await expect(outcome).rejects.toBe(REASON);
      await request.closed;
    },
  );

  test.each([{ silent: true }, { end: 'pings' as const }])(
    'the first-content limit closes a request that sends no content (%j)',
    async (turn) => {
      const provider = await serve([turn]);
      const clock = manualClock();
      const failure = failureOf(provider.model(format), { clock, firstContentTimeoutMs: 1000, stallTimeoutMs: 10 });
      const request = await provider.waitForRequest();
      await systemClock.sleep(60);
      await clock.advance(1000);

      expect(await failure).toEqual({ kind: 'transient', message: 'The model sent no content within 1000 ms.' });
      await request.closed;
    },
  );

  test('pings do not hold off the stall limit', async () => {
    const provider = await serve([{ text: 'Half', end: 'pings' }]);
    const failure = await failureOf(provider.model(format), { stallTimeoutMs: 80 });
    expect(failure).toEqual({ kind: 'transient', message: "The model's reply stalled for 80 ms." });
    await provider.requests[0]?.closed;
  });
});

test('steady content outlasts both limits, and the stall limit counts from the last piece', async () => {
  const { readable, writable } = new TransformStream();
  const writer = writable.getWriter();
  const clock = manualClock();
  const settled = vi.fn<(outcome: unknown) => void>();
  const model = customModel(async () => ({ stream: readable }));
  void attempt(model, { clock, firstContentTimeoutMs: 100, stallTimeoutMs: 100 }).then(settled);

  for (const type of ['reasoning-delta', 'tool-input-delta', 'text-delta']) {
    await writer.write({ type, id: '0', delta: 'x' });
    await setImmediate();
    await clock.advance(99);
  }
  expect(settled).not.toHaveBeenCalled();
  await clock.advance(1);
  expect(settled).toHaveBeenCalledWith({ failure: expect.objectContaining({ kind: 'transient' }), isBilled: true });
});

test.each([{ type: 'reasoning-end' }, { type: 'text-delta', delta: 'x' }])(
  'silence in an open block of reasoning is no stall, until a $type closes it',
  async (closing) => {
    const { readable, writable } = new TransformStream();
    const writer = writable.getWriter();
    const clock = manualClock();
    const [settled, onReasoning] = [vi.fn(), vi.fn()];
    const model = customModel(async () => ({ stream: readable }));
    void attempt(model, { clock, firstContentTimeoutMs: 100, stallTimeoutMs: 100, onReasoning }).then(settled);

    for (const [part, silenceMs] of [
      [{ type: 'reasoning-start' }, 9000],
      [{ type: 'reasoning-delta', delta: 'x' }, 9000],
      [closing, 99],
    ] as const) {
      await writer.write({ id: '0', ...part });
      await setImmediate();
      await clock.advance(silenceMs);
    }
    expect(settled).not.toHaveBeenCalled();
    expect(onReasoning.mock.calls).toEqual([[true], [false]]);
    await clock.advance(1);
    expect(settled).toHaveBeenCalledWith({ failure: expect.objectContaining({ kind: 'transient' }), isBilled: true });
  },
);

test('reasoning that is open when the attempt fails is reported as closed', async () => {
  const provider = await serve([{ text: '<think>Hm', end: 'drop' }]);
  const onReasoning = vi.fn();
  await failureOf(provider.model(), { onReasoning });
  expect(onReasoning.mock.calls).toEqual([[true], [false]]);
});

test('a reply counts at its finish, and a stream that stays open is cancelled', async () => {
  const finish = { type: 'finish', finishReason: { unified: 'stop' }, usage: { inputTokens: {}, outputTokens: {} } };
  const cancel = vi.fn();
  const stream = new ReadableStream({
    start: (parts) => [{ type: 'text-delta', id: '0', delta: 'Hi.' }, finish].forEach((part) => parts.enqueue(part)),
    cancel,
  });
  expect((await replyOf(customModel(async () => ({ stream })))).text).toBe('Hi.');
  expect(cancel).toHaveBeenCalled();
});

test.each([
  ['text', { type: 'text-delta', delta: 'x'.repeat(10_000) }],
  ['white space', { type: 'text-delta', delta: ' '.repeat(10_000) }],
  ['reasoning', { type: 'reasoning-delta', delta: 'x'.repeat(10_000) }],
  ['tool input', { type: 'tool-input-delta', delta: 'x'.repeat(10_000) }],
  ['calls', { type: 'tool-call', toolCallId: 'a', toolName: 'search', input: '' }],
  ['empty deltas', { type: 'text-delta', delta: '' }],
])('a stream of %s that never ends is a runaway', async (_, part) => {
  const stream = new ReadableStream({ pull: (parts) => parts.enqueue({ id: '0', ...part }) });
  expect((await failureOf(customModel(async () => ({ stream })))).kind).toBe('runaway');
});

test("a call's input counts once towards the limit, though it arrives twice", async () => {
  const input = JSON.stringify({ text: 'x'.repeat(3_000_000) });
  const model = modelStreaming([
    { type: 'tool-input-delta', id: 'a', delta: input },
    { type: 'tool-call', toolCallId: 'a', toolName: 'write', input },
  ]);
  expect((await replyOf(model)).toolCalls).toHaveLength(1);
});

test('no timer is armed when neither limit is set', async () => {
  const provider = await serve([{ text: 'Hi.' }]);
  const alarm = vi.fn();
  await replyOf(provider.model(), { clock: { ...systemClock, alarm } });
  expect(alarm).not.toHaveBeenCalled();
});

test('nothing is sent when the signal has already aborted', async () => {
  const doStream = vi.fn<() => Promise<never>>();
  await expect(attempt(customModel(doStream), { abortSignal: AbortSignal.abort(REASON) })).rejects.toBe(REASON);
  expect(doStream).not.toHaveBeenCalled();
});

test('a model deaf to the signal is left at once, and its late stream is cancelled unread', async () => {
  let deliver!: (result: { stream: unknown }) => void;
  const controller = new AbortController();
  const onContent = vi.fn<(text: string) => void>();
  const model = customModel(() => new Promise((resolve) => (deliver = resolve)));
  const outcome = attempt(model, { abortSignal: controller.signal, onContent });
  controller.abort(REASON);
  await expect(outcome).rejects.toBe(REASON);

  await new Promise((cancel) => {
    const late = { type: 'text-delta', id: '0', delta: 'Late.' };
    deliver({ stream: new ReadableStream({ start: (stream) => stream.enqueue(late), cancel }) });
  });
  await setImmediate();
  expect(onContent).not.toHaveBeenCalled();
});

test('a failure closes a stream that the provider keeps open', async () => {
  const provider = await serve([{ toolCalls: [{ name: undefined as never }], end: 'hang' }]);
  expect(await failureOf(provider.model('anthropic'))).toMatchObject({ kind: 'transient' });
  await provider.requests[0]?.closed;
});

test("undici's header and body limits are off for a model call, and stay on for other requests", async () => {
  const usual = getGlobalDispatcher();
  setGlobalDispatcher(new Agent({ headersTimeout: 1, bodyTimeout: 1 }));
  onTestFinished(() => setGlobalDispatcher(usual));

  let release!: () => void;
  const held = new Promise<void>((resolve) => (release = resolve));
  const turns = [
    { text: 'Late.', hold: held },
    { text: 'Slow.', holdEnd: held },
  ];
  const provider = await serve((_request, index) => turns[index % 2]!);
  const replies = Promise.all(turns.map(() => replyOf(provider.model())));
  await provider.waitForRequest(2);

  // These start later under the same limits, so the model calls have been silent for longer when these time out.
  const hostRequest = (): Promise<unknown> =>
    fetch(`${provider.url}/chat/completions`, { method: 'POST', body: '{"messages":[]}' })
      .then((response) => response.text())
      .catch((error: Error) => (error.cause as { code: string }).code);
  const codes = await Promise.all(turns.map(hostRequest));
  release();

  expect(codes).toEqual(expect.arrayContaining(['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT']));
  expect((await replies).map((reply) => reply.text).toSorted()).toEqual(['Late.', 'Slow.']);
});
