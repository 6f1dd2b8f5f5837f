import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { shareOfTime } from '../../src/client/batch-pass.ts';
import { RunHandle } from '../../src/client/run-handle.ts';
import { rateLimit } from '../../src/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, gate, resultsIn, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider, type ScriptedRequest, type Turn } from '../support/scripted-provider.ts';
import { startOwnTimebox } from './own-timebox.ts';

const promptOf = ({ messages }: ScriptedRequest) => messages.find(({ role }) => role === 'user')!.text;

/** An agent whose scripted model answers "a" with "A", unless `script` gives another turn. */
async function startAgent(script: (prompt: string, request: ScriptedRequest) => Turn | undefined = () => undefined) {
  const provider = await startScriptedProvider(
    (request) => script(promptOf(request), request) ?? { text: promptOf(request).toUpperCase() },
  );
  onTestFinished(() => provider.close());
  return { provider, agent: { name: 'a', model: provider.model() }, asked: () => provider.requests.map(promptOf) };
}

test('results come as they end, and every input has one: duplicates, failures and invalid inputs too', async () => {
  const { open, opened } = gate();
  const { agent, asked } = await startAgent((prompt) => {
    if (prompt === 'bad') return { status: 400, error: { type: 'invalid_request_error', message: 'No such thing.' } };
    return prompt === 'slow' ? { text: 'SLOW', hold: opened } : undefined;
  });
  const timebox = await startOwnTimebox();
  const inputs = ['slow', { prompt: 'b', id: 7, labels: { team: 'x' } }, 'b', 'bad', ' ', { promt: 'c' } as never];
  const batch = timebox.map(agent, inputs, { budget: '10m', concurrency: 2, labels: { job: 'j' } });

  const order: number[] = [];
  for await (const { index } of batch) if (order.push(index) === 5) open();
  expect(order).toEqual([4, 5, 1, 2, 3, 0]);
  expect(await batch.results()).toMatchObject([
    { index: 0, kind: 'answer', output: 'SLOW', input: 'slow', id: null },
    {
      kind: 'answer',
      output: 'B',
      id: 7,
      run: { labels: { team: 'x', job: 'j', batch: batch.id, 'batch.index': '1' } },
    },
    { kind: 'answer', output: 'B' },
    { kind: 'none', reason: 'llm_error', error: expect.stringContaining('No such thing.') },
    { kind: 'none', reason: 'invalid_input', error: expect.stringContaining('prompt is empty'), run: null },
    { kind: 'none', reason: 'invalid_input', error: expect.stringContaining('no field "promt"') },
  ]);
  expect(asked().sort()).toEqual(['b', 'b', 'bad', 'slow']);
  expect(await timebox.list({ labels: { batch: batch.id } })).toHaveLength(4);
});

test('an input that spends its share waiting for a rate limit gets another run', async () => {
  const { open, opened } = gate();
  const { agent, provider } = await startAgent((prompt) =>
    prompt === 'first' ? { text: '.', hold: opened } : undefined,
  );
  const limited = { ...agent, model: rateLimit(agent.model, { maxConcurrent: 1, group: randomUUID() }) };
  const timebox = await startOwnTimebox();
  await timebox.start(limited, { prompt: 'first' });
  await provider.waitForRequest();

  const inputs = Array.from({ length: 200 }, (_, index) => `q${index}`);
  const batch = timebox.map(limited, inputs, { budget: '10m', concurrency: 1 });
  const cut = { labels: { batch: batch.id }, status: 'interrupted' } as const;
  await vi.waitUntil(async () => (await timebox.list(cut)).length > 0, { timeout: 60_000, interval: 200 });
  open();
  for await (const result of batch) {
    if (result.index !== 0) continue;
    expect(result).toMatchObject({ kind: 'answer', output: 'Q0' });
    break;
  }
  expect.assertions(1);
});

test('each run has its own context, and one that the schema refuses starts no run', async () => {
  const { agent, provider } = await startAgent();
  const contextSchema = z.object({ user: z.string() });
  const instructions = ({ context }: { context: { user: string } }) => `For ${context.user}.`;
  const inputs = [{ prompt: 'a', context: { user: 'Ann' } }, 'b', { prompt: 'c', context: { user: 3 } as never }];
  const timebox = await startOwnTimebox();
  const options = { concurrency: 1, context: { user: 'all' } };
  const results = await timebox.map({ ...agent, contextSchema, instructions }, inputs, options).results();
  expect(results.map(({ reason }) => reason)).toEqual([null, null, 'invalid_input']);
  expect(provider.requests.map(({ messages }) => messages[0]!.text)).toEqual(['For Ann.', 'For all.']);
});

test('time that an early input leaves goes to later ones, and the last has all that is left', async () => {
  const { agent } = await startAgent();
  const batch = (await startOwnTimebox()).map(agent, ['a', 'b', 'c'], { budget: '3h', concurrency: 1 });
  const runs = (await batch.results()).map(({ run }) => run!);
  const minutes = runs.map(({ deadline, startedAt }) => (Date.parse(deadline!) - Date.parse(startedAt)) / 60_000);
  expect(minutes.map((each) => Math.round(each / 10) * 10)).toEqual([60, 90, 180]);
  expect(runs[2]!.deadline).toBe((await batch.status()).deadline);
});

test('if every run uses its whole share, the last input still has as much as the first', () => {
  for (const [count, concurrency] of [
    [200, 8],
    [7, 3],
    [9, 8],
    [3, 8],
    [50, 1],
  ] as const) {
    const freeAt = Array<number>(concurrency).fill(0);
    const shares = Array.from({ length: count }, (_, index) => {
      freeAt.sort((a, b) => a - b);
      const share = shareOfTime(600_000 - freeAt[0]!, count - index - 1, concurrency);
      freeAt[0]! += share;
      return share;
    });
    expect(Math.min(...shares)).toBe(shares[0]);
    expect(Math.max(...freeAt)).toBe(600_000);
  }
});

test('an input that is cut gives its draft, and one whose turn never comes says so', async () => {
  const { agent } = await startAgent((prompt, { toolChoice, messages }) => {
    if (prompt !== 'drafted') return prompt === 'x' ? { silent: true } : undefined;
    return toolChoice === 'none' ? { text: 'So far.' } : messages.length < 3 ? callTo('look') : { silent: true };
  });
  const timebox = await startOwnTimebox();
  const drafter = { ...agent, draftAt: [0], tools: { look: toolOf(() => 'Seen.') } };
  // The first run starts the worker, which takes seconds of a budget on a busy machine.
  await (await timebox.start(drafter, { prompt: 'warm' })).result();
  const [drafted, crowded] = await Promise.all([
    timebox.map(drafter, ['drafted'], { budget: '6s', draft: true }).results(),
    timebox.map(agent, Array(6).fill('x'), { budget: '3s', concurrency: 1 }).results(),
  ]);
  expect(drafted).toMatchObject([{ kind: 'draft', output: 'So far.', reason: 'max_wall_clock_exceeded' }]);
  expect(crowded).toHaveLength(6);
  expect(crowded[5]).toMatchObject({ kind: 'none', reason: 'not_started', run: null });
});

test('the next input starts when a share ends, and does not wait for the result of the run that is cut', async () => {
  const { agent, asked } = await startAgent((prompt) => (prompt === 'next' ? undefined : { silent: true }));
  const timebox = await startOwnTimebox();
  const { open, opened } = gate();
  const results = vi.spyOn(RunHandle.prototype, 'result').mockImplementation(async function (this: RunHandle) {
    await opened;
    return this.result();
  });
  onTestFinished(() => results.mockRestore());
  const batch = timebox.map(agent, ['first', ...Array(199).fill('next')], { budget: '10m', concurrency: 1 });

  await vi.waitUntil(() => asked().includes('next'), { timeout: 60_000 });
  batch.stop();
  results.mockRestore();
  open();
  expect((await batch.results())[0]).toMatchObject({ reason: 'max_wall_clock_exceeded' });
});

test('a batch that is over is replayed, retried or restarted, and other instructions make another batch', async () => {
  let isDown = true;
  const { agent, asked } = await startAgent((prompt) => (prompt === 'b' && isDown ? { status: 400 } : undefined));
  const timebox = await startOwnTimebox();
  const outputs = async (options = {}, used = agent) =>
    (await timebox.map(used, ['a', 'b'], { concurrency: 1, ...options }).results()).map(({ output }) => output);

  expect(await outputs()).toEqual(['A', null]);
  isDown = false;
  expect(await outputs({ deadline: new Date(0) })).toEqual(['A', null]);
  expect(asked().join('')).toBe('ab');
  expect([await outputs({ ifEnded: 'retry' }), await outputs()]).toEqual([
    ['A', 'B'],
    ['A', 'B'],
  ]);
  expect(asked().join('')).toBe('abb');
  await outputs({ ifEnded: 'restart' });
  expect(asked().join('')).toBe('abbab');

  const [first] = await timebox.map(agent, ['a', 'b']).results();
  await timebox.remove(first!.run!.runId);
  expect(await timebox.map(agent, ['a', 'b']).results()).toMatchObject([{ reason: 'removed' }, { output: 'B' }]);
  expect(await outputs({}, { ...agent, instructions: 'Be brief.' } as never)).toEqual(['A', 'B']);
  expect(asked().join('')).toBe('abbabab');
});

test('leaving the loop starts no more runs, and the same call carries on under the first deadline', async () => {
  const { agent, asked } = await startAgent();
  const timebox = await startOwnTimebox();
  const inputs = ['a', 'b', 'c', 'd'];
  const first = timebox.map(agent, inputs, { budget: '1h', concurrency: 1 });
  for await (const { output } of first) if (output === 'A') break;
  expect((await first.results()).slice(2)).toMatchObject([{ reason: 'stopped' }, { reason: 'stopped' }]);

  const second = timebox.map(agent, inputs, { budget: '5h', concurrency: 1, ifEnded: 'restart' });
  expect((await second.results()).map(({ output }) => output)).toEqual(['A', 'B', 'C', 'D']);
  expect(await second.status()).toMatchObject({ found: 'unfinished', deadline: (await first.status()).deadline });
  expect(asked()).toEqual(inputs);
});

test('an input whose share ran out while its process was gone goes on from its work', async () => {
  let isFirstProcess = true;
  let looks = 0;
  const { agent: plain, provider } = await startAgent((prompt, request) => {
    if (prompt !== 'a') return undefined;
    if (resultsIn(request).length === 0) return callTo('look');
    return isFirstProcess ? { silent: true } : undefined;
  });
  const agent = { ...plain, tools: { look: toolOf(() => `Seen ${++looks}.`) } };
  const home = await temporaryDirectory();
  const [inputs, options] = [['a', 'b'], { budget: '2h', concurrency: 1 }];
  const first = await startOwnTimebox(home);
  const lost = first.map(agent, inputs, options);
  await provider.waitForRequest(2);
  const [open] = await first.list({ labels: { batch: lost.id } });
  const shareEndsAt = new Date(Date.now() + 2000);
  await first.get(open!.runId).setDeadline(shareEndsAt);
  await first.close();
  await expect(lost.results()).rejects.toMatchObject({ code: 'closed' });

  await sleep(shareEndsAt.getTime() - Date.now());
  isFirstProcess = false;
  const results = await (await startOwnTimebox(home)).map(agent, inputs, options).results();
  expect(results.map(({ output }) => output)).toEqual(['A', 'B']);
  expect(looks).toBe(1);
});

test('two hosts on one batch each get every result, and each input is asked once', async () => {
  const { agent, asked } = await startAgent();
  const home = await temporaryDirectory();
  const inputs = 'abcdefgh'.split('');
  const hosts = await Promise.all([startOwnTimebox(home), startOwnTimebox(home)]);
  const both = await Promise.all(
    hosts.map((each) => each.map(agent, inputs, { budget: '1h', concurrency: 3 }).results()),
  );
  for (const results of both) expect(results.map(({ output }) => output).join('')).toBe('ABCDEFGH');
  expect(asked().sort()).toEqual(inputs);
});

test("a cluster's client runs a batch by the agent's name, and goes on after a cancel", async () => {
  let isHeld = true;
  const { agent, provider } = await startAgent(() => (isHeld ? { silent: true } : undefined));
  const { runs, startWorker } = await startHarness();
  await startWorker([agent]);
  const options = { id: randomUUID(), budget: '1h', concurrency: 1, reserve: '45m' };
  const batch = runs.map('a', ['a', 'b'], options);
  await provider.waitForRequest();
  await batch.cancel();
  expect(await batch.results()).toMatchObject([{ reason: 'cancelled' }, { reason: 'stopped' }]);

  isHeld = false;
  expect(await runs.map('a', ['a', 'b'], options).results()).toMatchObject([{ output: 'A' }, { output: 'B' }]);
  await expect(runs.map('a', ['a', 'c'], options).results()).rejects.toThrow(/other inputs.*another id/);
});

test('a fault of the whole batch is refused before any run starts', async () => {
  const { agent, asked } = await startAgent();
  const timebox = await startOwnTimebox();
  expect(() => timebox.map(agent, 'abc')).toThrow(/must be a list/);
  expect(() => timebox.map(agent, Array(10_001).fill('a'))).toThrow(/over 10000 inputs/);
  expect(() => timebox.map(agent, ['a'], { concurrency: 0 })).toThrow(/concurrency/);
  expect(() => timebox.map(agent, ['a'], { budget: '90' })).toThrow(/no unit/);
  expect(() => timebox.map(agent, ['a'], { timeout: 1 } as never)).toThrow(/no option "timeout"/);
  expect(() => timebox.map(agent, ['a'], { labels: { batch: 'x' } })).toThrow(/holds the batch's id/);
  expect(() => timebox.map({ name: 'a' }, ['a'])).toThrow(/no model/);
  await expect(timebox.map(agent, ['a'], { deadline: new Date(0) }).results()).rejects.toThrow(/has passed/);
  expect(await timebox.map(agent, []).results()).toEqual([]);
  expect(asked()).toEqual([]);
});
