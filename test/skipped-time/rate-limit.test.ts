import { expect, test } from 'vitest';
import { rateLimit, subAgent, type Agent, type RateLimitOptions, type RunHandle } from '../../src/index.ts';
import { scriptedModel, type Script, type ScriptedRequest } from '../../src/testing/index.ts';
import { asking, eventsOf, expectCutoff, expectMinutes, lengthOf, scriptedAgent } from '../support/skipped-time.ts';
import { sentIn, timeoutsOf, useSkippedTime } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const done = { text: 'Done.' };
const prices = { scripted: { input: 1, output: 10 } };
const PATIENTLY = { timeout: 60_000 };

const promptOf = (request: ScriptedRequest) => /"text":"(\w+)"/.exec(sentIn(request))![1]!;
const untilWaiting = (run: RunHandle) =>
  expect.poll(async () => (await run.status()).waiting?.rateLimit, PATIENTLY).toBeDefined();

/** An agent whose router wraps the scripted model anew for each call. */
async function setUpLimited(script: Script, limits: RateLimitOptions, settings: Partial<Agent> = {}) {
  const model = scriptedModel(script);
  return { ...(await setUp([], { model: () => rateLimit(model, limits), ...settings })), model };
}

/** The run `holder` has the model's one place for 30 minutes, less a little. Any other call takes a minute. */
async function setUpHeld(settings: Partial<Agent> = {}) {
  const script: Script = (request) => ({ ...done, after: promptOf(request) === 'holder' ? '30m' : '1m' });
  const limited = await setUpLimited(script, { maxConcurrent: 1 }, settings);
  const holder = await limited.start({ prompt: 'holder', budget: '10h' });
  await expect.poll(() => limited.model.requests, PATIENTLY).toHaveLength(1);
  async function queue(prompt: string, budget: string | undefined) {
    const run = await limited.start({ prompt, budget });
    await untilWaiting(run);
    return run;
  }
  return { ...limited, holder, queue };
}

test('the run nearest its deadline goes first, and one that is extended moves back', async () => {
  const { env, model, holder, queue } = await setUpHeld();
  const late = await queue('late', '3h');
  const extended = await queue('extended', '50m');
  const near = await queue('near', '1h');
  await extended.extend('4h');
  expect((await near.status()).waiting).toMatchObject({
    error: 'The model "scripted" is at its limit of concurrent requests.',
    rateLimit: { model: 'scripted', cause: 'maxConcurrent' },
  });

  const results = await Promise.all([near, late, extended].map((run) => run.result()));
  expect(model.requests.map(promptOf)).toEqual(['holder', 'near', 'late', 'extended']);
  for (const [place, result] of results.entries()) {
    expect(result).toMatchObject({ output: 'Done.', waiting: null });
    expectMinutes(result.time.rateLimitMs, 30 + place);
    expectMinutes(result.time.modelMs, 1);
    expect(Object.values(result.time).reduce((sum, ms) => sum + ms)).toBe(lengthOf(result));
  }
  expect(await timeoutsOf(env, holder, 'timeboxCallModel')).toHaveLength(1);
  expect((await holder.result()).time.rateLimitMs).toBe(0);
});

test('a run with no deadline is last for five minutes, and then goes ahead', async () => {
  const script: Script = () => ({ ...done, after: '4m' });
  const { model, start } = await setUpLimited(script, { maxConcurrent: 1 });
  const runs = [await start({ prompt: 'a' })];
  await expect.poll(() => model.requests, PATIENTLY).toHaveLength(1);
  for (const options of [{ prompt: 'endless', budget: undefined }, { prompt: 'b' }, { prompt: 'c' }]) {
    runs.push(await start(options));
    await untilWaiting(runs.at(-1)!);
  }
  await Promise.all(runs.map((run) => run.result()));
  expect(model.requests.map(promptOf)).toEqual(['a', 'b', 'endless', 'c']);
});

test('a wait trips no timeout and costs no attempt, and the model timeout counts from its end', async () => {
  const limits = { firstContentTimeout: '40s', stallTimeout: '40s', modelTimeout: '45s', maxAttempts: 1 };
  const script = [done, { ...done, after: '30s' }, { text: 'Slow. '.repeat(20), over: '5m' }];
  const { model, start } = await setUpLimited(script, { requestsPerMinute: 1 }, limits);
  await (await start()).result();

  const run = await start();
  expect(await run.output()).toBe('Done.');
  const events = (await eventsOf(run)).filter(({ type }) => /model_call|rate_limit|outage/.test(type));
  expect(events).toMatchObject([
    { type: 'model_call_started' },
    { type: 'waiting_for_rate_limit', call: 1, cause: 'requestsPerMinute' },
    { type: 'rate_limit_passed', call: 1 },
    { type: 'model_call_succeeded', elapsedMs: expect.toSatisfy((ms) => ms >= 30_000 && ms < 45_000) },
  ]);

  const slow = await (await start()).result();
  expect(slow).toMatchObject({ reason: 'llm_error', error: 'The model call timed out after 45s.' });
  expect(slow.time.rateLimitMs).toBeGreaterThan(0);
  expect(model.requests).toHaveLength(3);
});

test("a child's wait shows in its parent's status, and is no idleness for either", async () => {
  const model = scriptedModel([{ error: { status: 429, retryAfter: '9m' } }, done]);
  const helper = scriptedAgent('helper', [], { model: rateLimit(model), idleTimeout: '2m', maxAttempts: 1 });
  const ask = subAgent(helper.agent, { description: 'Helps.' });
  const { start } = await setUp([asking('One.'), asking('Two.'), done], { tools: { ask }, idleTimeout: '3m' });
  const run = await start();
  await untilWaiting(run);
  expect((await run.status()).waiting?.rateLimit?.cause).toBe('429');
  const result = await run.result();
  expect(result).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'failed' }, { state: 'succeeded' }] });
  expectMinutes(result.time.childrenMs, 9);
});

test('the deadline and a cancel end a wait, which is in the account of time and costs nothing', async () => {
  const { env, model, queue } = await setUpHeld({ prices });
  const cut = await queue('cut', '10m');
  const cancelled = await queue('cancelled', '1h');
  const next = await queue('next', '2h');

  const result = await cut.result();
  expectCutoff(result, 10);
  expect(result).toMatchObject({ cutStage: 'rateLimit', waiting: null });
  expectMinutes(result.time.rateLimitMs, 10);
  await cancelled.cancel();
  expect(await cancelled.result()).toMatchObject({ status: 'cancelled' });
  for (const { usage, runId } of [result, await cancelled.result()]) {
    expect(usage).toEqual({ inputTokens: 0, outputTokens: 0, totalTokens: 0, cost: 0 });
    expectMinutes((await env.get(runId).status()).time.rateLimitMs, 10);
  }
  await next.result();
  expect(model.requests.map(promptOf)).toEqual(['holder', 'next']);
});

test('the reserve and a request to finish end a wait, and the last turn is sized for the time after its own', async () => {
  const { model, queue } = await setUpHeld({ reserve: '20m' });
  const landing = await queue('landing', '35m');
  const finished = await queue('finished', '2h');
  await finished.finish();

  for (const [run, reason] of [[landing, 'reserve'] as const, [finished, 'finish'] as const]) {
    expect(await run.result()).toMatchObject({ output: 'Done.', forced: true });
    expect((await eventsOf(run)).filter(({ type }) => type === 'model_call_cut')).toMatchObject([{ reason }]);
  }
  expect(model.requests.map(promptOf)).toEqual(['holder', 'landing', 'finished']);
  // Five minutes are left of the reserve's twenty, which would have been 14,000 words.
  expect(Number(/([\d,]+) words/.exec(sentIn(model.requests[1]))![1]!.replace(',', ''))).toBeLessThan(4000);
});

test('tokens are counted by real usage, and a request above the whole limit waits only for an empty minute', async () => {
  const using = (inputTokens: number) => ({ ...done, usage: { inputTokens, outputTokens: 10 } });
  const { start } = await setUpLimited([10, 10, 1900, 10, 9000].map(using), { tokensPerMinute: 2000 });
  const waits = [];
  for (const prompt of ['word '.repeat(1000), 'word '.repeat(1000), 'Go.', 'Go.', 'word '.repeat(7000)]) {
    const { output, time } = await (await start({ prompt })).result();
    waits.push(output === 'Done.' && Math.round(time.rateLimitMs / 60_000));
  }
  expect(waits).toEqual([0, 0, 0, 1, 1]);
});

test('while a 429 pauses a model, a run goes to its fallback without asking it, and that fallback has its own limit', async () => {
  const spare = scriptedModel([done, done], { modelId: 'spare' });
  const fallbacks = [rateLimit(spare, { requestsPerMinute: 1 })];
  const { model, start } = await setUpLimited([{ error: { status: 429, retryAfter: '5m' } }], {}, { fallbacks });
  expect(await (await start()).output()).toBe('Done.');
  const second = await (await start()).result();
  expect(second.output).toBe('Done.');
  expectMinutes(second.time.rateLimitMs, 1);
  expect(model.requests).toHaveLength(1);
});
