import { randomUUID } from 'node:crypto';
import { createOpenAI } from '@ai-sdk/openai';
import { generateText, streamText, wrapLanguageModel } from 'ai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { rateLimit, type Model, type RunHandle } from '../../src/index.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { FORMATS, startScriptedProvider, type Script, type Turn } from '../support/scripted-provider.ts';
import { gate } from './scripted-run.ts';

const PATIENTLY = { timeout: 60_000 };
const done = { text: 'Done.' };
const tooMany = (headers?: Turn['headers']): Turn => ({
  status: 429,
  headers,
  error: { type: 'rate_limit_error', message: 'Rate limit reached for requests.' },
});

const untilWaiting = (run: RunHandle) =>
  expect.poll(async () => (await run.status()).waiting?.rateLimit, PATIENTLY).toBeDefined();

async function providerOf(script: Script) {
  const provider = await startScriptedProvider(script);
  onTestFinished(() => provider.close());
  return provider;
}

/** `start` runs an agent of its own with the model that it is given, as a service would for each request. */
async function setUp(script: Script) {
  const [provider, { runs, startWorker }] = await Promise.all([providerOf(script), startHarness()]);
  const models = new Map<string, Model>();
  await startWorker([{ name: 'asker', model: ({ context }) => models.get(context.id)! }]);
  function start(model: Model) {
    const id = randomUUID();
    models.set(id, model);
    return runs.start('asker', { prompt: 'Go.', budget: '1h', context: { id } });
  }
  return { provider, start };
}

test('models are counted together by their address and key, or by their group, whoever built them', async () => {
  const { open, opened } = gate();
  const { provider, start } = await setUp((_, index) => ({ ...done, hold: index < 2 ? opened : undefined }));
  const elsewhere = await providerOf([done]);
  const model = (apiKey: string, baseURL = provider.url, id = 'gpt-4.1') => createOpenAI({ baseURL, apiKey }).chat(id);
  const one = { maxConcurrent: 1 };
  const group = randomUUID();

  await start(rateLimit(model('sk-ann'), one));
  await start(rateLimit(model('sk-cy'), { ...one, group }));
  await provider.waitForRequest(2);
  for (const other of [rateLimit(model('sk-bob'), one), rateLimit(model('sk-ann', elsewhere.url), one)]) {
    expect(await (await start(other)).output()).toBe('Done.');
  }
  expect(await (await start(rateLimit(model('sk-ann'), { maxConcurrent: 2 }))).output()).toBe('Done.');

  const held = [
    await start(rateLimit(model('sk-ann'), one)),
    await start(rateLimit(model('sk-di', provider.url, 'gpt-4o'), { ...one, group })),
  ];
  await Promise.all(held.map(untilWaiting));
  expect(provider.requests).toHaveLength(4);
  open();
  expect(await Promise.all(held.map((run) => run.output()))).toEqual(['Done.', 'Done.']);
});

test.each([
  ['anthropic', { 'retry-after': '2' }, 2000],
  ['openai-chat', undefined, 1000],
] as const)(
  'a 429 from %s with the headers %o pauses all runs, which resume one by one',
  async (format, headers, ms) => {
    const { open, opened } = gate();
    const { provider, start } = await setUp((_, index) => (index === 0 ? { ...tooMany(headers), hold: opened } : done));
    const model = () => rateLimit(provider.model(format), { maxConcurrent: 1 });
    const runs = [await start(model())];
    await provider.waitForRequest();
    runs.push(...(await Promise.all([1, 2, 3].map(() => start(model())))));
    await Promise.all(runs.slice(1).map(untilWaiting));
    const refusedAt = Date.now();
    open();

    for (const run of runs) expect(await run.output()).toBe('Done.');
    expect(provider.requests).toHaveLength(5);
    const events = (await Promise.all(runs.slice(1).map(eventsOf))).flat();
    const sentAt = events
      .flatMap((event) => (event.type === 'rate_limit_passed' ? event.sentAt : []))
      .sort((a, b) => a - b);
    expect(sentAt[0]! - refusedAt).toBeGreaterThanOrEqual(ms);
    expect(Math.min(sentAt[1]! - sentAt[0]!, sentAt[2]! - sentAt[1]!)).toBeGreaterThan(150);
  },
);

describe("outside a run's own calls", () => {
  test.each(FORMATS)("the AI SDK's requests on %s take their turn too, behind middleware or not", async (format) => {
    const { open, opened } = gate();
    const provider = await providerOf([{ text: 'First.', holdEnd: opened }, { text: 'Second.' }]);
    const model = () => rateLimit(provider.model(format), { maxConcurrent: 1 });
    const first = streamText({ model: model(), prompt: 'One.' }).text;
    await provider.waitForRequest();

    const wrapped = wrapLanguageModel({ model: model(), middleware: { specificationVersion: 'v3' } });
    const second = streamText({ model: wrapped, prompt: 'Two.' }).text;
    const givenUp = generateText({ model: model(), prompt: 'Three.', abortSignal: AbortSignal.timeout(100) });
    await expect(givenUp).rejects.toMatchObject({ name: 'TimeoutError' });
    expect(provider.requests).toHaveLength(1);
    open();
    expect(await Promise.all([first, second])).toEqual(['First.', 'Second.']);
  });

  test('a tool result counts towards the tokens of a minute, even in a field named "data"', async () => {
    const provider = await providerOf([{ text: 'First.' }, { text: 'Second.' }]);
    const model = rateLimit(provider.model(), { tokensPerMinute: 5000 });
    const call = { toolCallId: 'call_1', toolName: 'look' };
    const askWith = (data: string, abortSignal?: AbortSignal) =>
      streamText({
        model,
        abortSignal,
        messages: [
          { role: 'user', content: 'Look.' },
          { role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] },
          { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'json', value: { data } } }] },
        ],
      }).text;

    expect(await askWith('short')).toBe('First.');
    await expect(askWith('long '.repeat(5000), AbortSignal.timeout(500))).rejects.toThrow(/timeout/i);
    expect(provider.requests).toHaveLength(1);
    expect(await askWith('short')).toBe('Second.');
  });

  test('a 429 to one of them holds the runs back', async () => {
    const { provider, start } = await setUp([tooMany({ 'retry-after': '300' })]);
    const asking = generateText({ model: rateLimit(provider.model()), prompt: 'One.', maxRetries: 0 });
    await expect(asking).rejects.toMatchObject({ statusCode: 429 });
    const run = await start(rateLimit(provider.model()));
    await untilWaiting(run);
    await run.cancel();
    expect(await run.result()).toMatchObject({ status: 'cancelled' });
    expect(provider.requests).toHaveLength(1);
  });
});

const gpt = createOpenAI({ baseURL: 'http://127.0.0.1:9/v1' })('gpt-5');

test.each([
  ['openai/gpt-5', {}, 'rateLimit takes an AI SDK model object'],
  [() => gpt, {}, 'In a router, wrap each model that it returns.'],
  [rateLimit(gpt), {}, 'already has a rate limit'],
  [gpt, 5, 'must be an object'],
  [gpt, { rpm: 5 }, 'rateLimit has no option "rpm". It has: maxConcurrent, requestsPerMinute, tokensPerMinute, group.'],
  [gpt, { maxConcurrent: 0 }, 'The maxConcurrent of rateLimit must be a whole number, at least 1, and not 0.'],
  [gpt, { tokensPerMinute: '30k' }, 'and not "30k"'],
  [gpt, { group: '' }, 'must be a name'],
])('bad arguments are refused with the fix: %#', (model, options, message) => {
  expect(() => rateLimit(model as never, options as never)).toThrow(message);
});
