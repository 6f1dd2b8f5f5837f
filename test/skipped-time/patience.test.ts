import { expect, test } from 'vitest';
import { AgentDeadlineExceededError, subAgent } from '../../src/index.ts';
import { scriptedModel, type ScriptedRequest } from '../../src/testing/index.ts';
import {
  asking,
  eventsOf,
  expectCutoff,
  historyOf,
  lengthOf,
  MINUTE,
  scriptedAgent,
  useSkippedTime,
  working,
} from '../support/skipped-time.ts';
import { toolChoicesOf } from './last-turns.ts';

const setUp = useSkippedTime();
const down = { error: { status: 503, message: 'Overloaded.' } };
const done = { text: 'Done.' };

test("an hour's outage is waited out, with a bounded number of requests and little history", async () => {
  const { env, model, start } = await setUp(({ remainingMs }) => (remainingMs > 30 * MINUTE ? down : done));
  const run = await start();
  const result = await run.result();

  expect(result).toMatchObject({ status: 'completed', output: 'Done.', error: null, waiting: null });
  expect(lengthOf(result)).toBeLessThan(61.5 * MINUTE);
  expect(result.time.backoffMs).toBeGreaterThan(59 * MINUTE);
  expect(model.requests.length).toBeLessThan(90);
  expect((await historyOf(env, run)).length).toBeLessThan(1800);
});

test('the status and the events name the wait, and so does a run that is cut in it', async () => {
  const { env, start } = await setUp((_, index) => (index === 0 ? { ...working(1), text: 'Looking.' } : down));
  const run = await start({ budget: '4m' });
  await env.sleep('2m');
  const { waiting } = await run.status();
  const error = await run.output().catch((thrown) => thrown);

  expect(error).toBeInstanceOf(AgentDeadlineExceededError);
  expect(error.message).toContain('HTTP 503: Overloaded.');
  expectCutoff(error.result, 4);
  expect(error.result).toMatchObject({
    error: `It had been waiting for its provider since ${waiting?.since}. The last error: HTTP 503: Overloaded.`,
    workSoFar: { said: 'Looking.', found: [{ tool: 'work', text: 'Worked for 1 minutes.' }] },
  });

  const events = await eventsOf(run);
  const since = events.find(({ type }) => type === 'model_call_failed')!.at;
  expect(waiting).toEqual({ since: new Date(since).toISOString(), error: 'HTTP 503: Overloaded.' });
  expect(events.findLast(({ type }) => type === 'waiting_for_provider')).toMatchObject({
    since,
    error: waiting?.error,
  });
});

test('a provider that comes back within the reserve is asked for the answer', async () => {
  const script = ({ toolChoice, remainingMs }: ScriptedRequest) =>
    toolChoice?.type === 'none' && remainingMs < MINUTE ? { ...done, over: '30s' } : down;
  const { start } = await setUp(script, { reserve: '2m' });
  expect(await (await start({ budget: '6m' })).result()).toMatchObject({ output: 'Done.', forced: true });
});

test.for([
  { when: 'maxAttempts is set', agent: { maxAttempts: 5 }, run: {} },
  { when: 'there is no deadline', agent: {}, run: { budget: undefined } },
])('five attempts end a run when $when', async ({ agent, run }) => {
  const { model, start } = await setUp(() => down, agent);
  expect(await (await start(run)).result()).toMatchObject({ status: 'failed', reason: 'llm_error' });
  expect(model.requests).toHaveLength(5);
});

test('an outage does not use up the attempts that empty replies have', async () => {
  const { model, start } = await setUp((_, index) => (index < 7 ? down : {}));
  expect(await (await start()).result()).toMatchObject({ status: 'failed', reason: 'empty_reply' });
  expect(model.requests).toHaveLength(12);
});

test('a request to finish ends a wait at once', async () => {
  const { env, model, start } = await setUp(({ toolChoice }) => (toolChoice?.type === 'none' ? done : down));
  const run = await start();
  await env.sleep('70s');
  await run.finish();
  await run.output();

  const events = await eventsOf(run);
  const { retryAt } = events.findLast((event) => event.type === 'waiting_for_provider')!;
  expect(events.findLast(({ type }) => type === 'model_call_started')!.at).toBeLessThan(retryAt);
  expect(toolChoicesOf(model).at(-1)).toBe('none');
});

test("a parent's status shows that its child is waiting", async () => {
  const child = scriptedAgent('child', () => down);
  const tools = { ask: subAgent(child.agent, { description: 'Works.', budget: '3m' }) };
  const { env, start } = await setUp([asking('Work.'), done], { tools });
  const run = await start();
  await env.sleep('1m');

  expect((await run.status()).waiting?.error).toBe('HTTP 503: Overloaded.');
  await run.output();
  expect(JSON.stringify(await run.transcript())).toContain('The last error: HTTP 503');
});

test('a model that keeps failing is tried first less and less often, and is first again once it replies', async () => {
  const spare = scriptedModel(() => working(1));
  const { start } = await setUp([down, down, working(1), done], { fallbacks: [spare] });
  const run = await start();
  await run.output();

  const started = (await eventsOf(run)).filter((event) => event.type === 'model_call_started');
  expect(started.map(({ step, fallback = 0 }) => `${step}:${fallback}`).join(' ')).toBe(
    '1:0 1:1 2:0 2:1 3:1 4:1 5:1 6:0 7:0',
  );
});

test('a model that is resting is still tried when the others fail', async () => {
  const spare = scriptedModel([working(1), working(1), { error: { status: 401 } }]);
  const { start } = await setUp([down, down, done], { fallbacks: [spare] });
  expect(await (await start()).output()).toBe('Done.');
});
