import { expect, test } from 'vitest';
import { subAgent, type RunStatus } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { asking, eventsOf, expectCutoff, scriptedAgent, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const prices = { scripted: { input: 1, output: 10 } };
/** It costs 0.003. */
const usage = { inputTokens: 1000, outputTokens: 200 };
const done = { text: 'Done.', usage };
/** About 2,000 tokens, a twentieth of them every five minutes. */
const long = { text: 'abc '.repeat(2000).trim(), over: '100m' };

function expectPriced({ inputTokens, outputTokens, cost }: RunStatus['usage']) {
  expect(cost).toBeCloseTo((inputTokens + 10 * outputTokens) / 1e6, 9);
}

test('a call that the deadline cuts is counted by what it was sent and what it wrote', async () => {
  const { start } = await setUp([{ ...working(1), usage }, long], { prices });
  const run = await start({ budget: '48m' });
  const result = await run.result();
  expectCutoff(result, 48);
  expect(result.usage).toMatchObject({ outputTokens: 200 + 1000, estimated: true });
  expect(result.usage.inputTokens).toBeGreaterThan(1000 + 1200);
  expectPriced(result.usage);
  expect((await eventsOf(run)).at(-2)).toMatchObject({ type: 'model_call_cut', usage: { outputTokens: 1000 } });
});

test.each(['cancel', 'finish'] as const)('so is one that is cut by a request to %s', async (control) => {
  const { env, model, start } = await setUp([long, done], { prices });
  const run = await start();
  await expect.poll(() => model.requests, { timeout: 60_000 }).toHaveLength(1);
  await env.sleep('12m');
  await run[control]();
  const result = await run.result();
  expect(result.usage).toMatchObject({ outputTokens: control === 'finish' ? 500 : 300, estimated: true });
  expectPriced(result.usage);
});

test('attempts that timed out or broke are counted, and one that was refused is not', async () => {
  const broken = { text: 'abc '.repeat(50), error: { status: 500 } };
  const script = [{ error: { status: 503 } }, long, broken, done];
  const run = await (await setUp(script, { prices, modelTimeout: '7m' })).start();
  const result = await run.result();
  const failures = (await eventsOf(run)).flatMap((event) => (event.type === 'model_call_failed' ? event.failure : []));
  expect(failures.map((failure) => failure.usage?.outputTokens)).toEqual([undefined, 200, 50]);
  expect(result.usage).toMatchObject({ outputTokens: 450, estimated: true });
  expectPriced(result.usage);
});

test('a child is counted while it runs, and when it is cut in mid-call', async () => {
  const helper = scriptedAgent('helper', [{ ...working(1), usage }, long]);
  const ask = subAgent(helper.agent, { description: 'Helps.' });
  const { env, start } = await setUp([{ ...asking('Help.'), usage }], { prices, tools: { ask } });
  const run = await start();
  await env.sleep('13m');
  const running = (await run.status()).usage;
  expect(running).toEqual({ inputTokens: 2000, outputTokens: 400, totalTokens: 2400, cost: 0.006 });

  await run.cancel();
  const result = await run.result();
  expect(result.usage).toMatchObject({ outputTokens: 400 + 300, estimated: true });
  expectPriced(result.usage);
});

test("phases are priced by their run's prices", async () => {
  const phases = ['plan', 'write'].map((name) => ({ agent: scriptedAgent(name, [done]).agent, share: 0.5 }));
  const { start } = await setUp([], { prices, phases, model: undefined, tools: undefined, modelTimeout: undefined });
  const result = await (await start()).result();
  expect(result.usage).toEqual({ inputTokens: 2000, outputTokens: 400, totalTokens: 2400, cost: 0.006 });
});

test('a fallback with no price is left out of the cost, and the status says so', async () => {
  const fallbacks = [scriptedModel([done], { modelId: 'spare' })];
  const { start } = await setUp([{ ...working(1), usage }, { error: { status: 400 } }], { prices, fallbacks });
  expect(await (await start()).result()).toMatchObject({
    usage: { totalTokens: 2400, cost: 0.003, unpricedTokens: 1200 },
    warnings: [`The cost leaves out the model "spare". Add it to the agent's prices.`],
  });
});

test('a server that counts no tokens is priced by estimate', async () => {
  const { start } = await setUp([{ text: 'abc '.repeat(50) }], { prices });
  const result = await (await start()).result();
  expect(result.usage).toMatchObject({ outputTokens: 50, estimated: true });
  expectPriced(result.usage);
});
