import { expect, test } from 'vitest';
import { LAST_TURN_PROMPT } from '../../src/core/messages.ts';
import {
  eventsOf,
  expectCutoff,
  expectMinutes,
  lengthOf,
  MINUTE,
  sentIn,
  timeoutsOf,
  useSkippedTime,
  working,
} from '../support/skipped-time.ts';
import { outage, purposesOf, timesIn, toolChoicesOf } from './last-turns.ts';

const setUp = useSkippedTime();

/** In a budget of 90 minutes, the line is at 70, and a reply may stall for 5. */
const reserve = '20m';
const answer = { text: 'Forced.', after: '2m' };
const forced = { status: 'completed', reason: null, output: 'Forced.', forced: true, cutStage: null };

test('a tool is clamped to the line, where the model gets a last turn with its tools defined but off', async () => {
  const { env, model, start } = await setUp([working(200), answer], { reserve });
  const run = await start();
  const result = await run.result();

  expect(result).toMatchObject({ ...forced, reserveMs: 20 * MINUTE });
  expectMinutes(lengthOf(result), 72);
  expect(toolChoicesOf(model)).toEqual(['auto', 'none']);
  expect(model.requests[1]?.tools).toEqual(model.requests[0]?.tools);
  expectMinutes(model.requests[0]?.remainingMs, 70);
  expectMinutes(model.requests[1]?.remainingMs, 20);
  expect(timesIn(model.requests[1]?.prompt, LAST_TURN_PROMPT)).toBe(1);
  expect(timesIn(await run.transcript(), LAST_TURN_PROMPT)).toBe(1);

  const events = await eventsOf(run);
  const leftMs = Date.parse(result.deadline!) - 20 * MINUTE - events.find((e) => e.type === 'tool_call_started')!.at;
  expect(await timeoutsOf(env, run, 'timeboxRunTool')).toEqual([{ startToClose: leftMs, scheduleToClose: leftMs }]);
  expect(events.find(({ type }) => type === 'tool_call_ended')).toMatchObject({ state: 'unknown', reason: 'reserve' });
});

test('an answer that comes before the line is not forced', async () => {
  const { start } = await setUp([working(10), { text: 'Done.' }], { reserve });
  expect(await (await start()).result()).toMatchObject({ status: 'completed', output: 'Done.', forced: false });
});

test('a model call that is silent at the line is cut, which is no failure', async () => {
  const { start } = await setUp([{ text: 'Late.', after: '80m' }, answer], { reserve, maxAttempts: 1 });
  const run = await start();
  const result = await run.result();

  expect(result).toMatchObject(forced);
  expectMinutes(lengthOf(result), 72);
  expect((await eventsOf(run)).filter(({ type }) => type === 'model_call_cut')).toMatchObject([{ reason: 'reserve' }]);
});

test('an answer that is streaming at the line is kept', async () => {
  const text = 'One two three four five six.';
  const { model, start } = await setUp([{ text, after: '65m', over: '18m' }], { reserve });
  const result = await (await start()).result();

  expect(result).toMatchObject({ status: 'completed', output: text, forced: false });
  expectMinutes(lengthOf(result), 83);
  expect(model.requests).toHaveLength(1);
});

test('a reply that stalls for a quarter of the reserve is given up', async () => {
  const { model, start } = await setUp([{ text: 'Half written.', after: '68m', over: '20m' }, answer], { reserve });
  const run = await start();

  expect(await run.result()).toMatchObject(forced);
  expectMinutes(model.requests[1]?.remainingMs, 17);
  expect(timesIn(await run.transcript(), 'Half')).toBe(0);
});

test('a reply that turns to a tool call past the line is given up', async () => {
  const preface = { ...working(1), text: 'Let me look.', after: '68m', over: '6m' };
  const { model, start } = await setUp([preface, answer], { reserve });

  expect(await (await start()).result()).toMatchObject({ ...forced, toolCalls: [] });
  expectMinutes(model.requests[1]?.remainingMs, 16);
});

test('a last turn that has only a tool call is asked for again, with no tools', async () => {
  const { model, start } = await setUp([working(200), working(1), answer], { reserve });

  expect(await (await start()).result()).toMatchObject({ ...forced, toolCalls: [{ state: 'unknown' }] });
  expect(toolChoicesOf(model)).toEqual(['auto', 'none', undefined]);
});

test('a reserve that is longer than the budget answers at once', async () => {
  const { model, start } = await setUp([answer], { reserve: '2h' });
  expect(await (await start()).result()).toMatchObject(forced);
  expect(toolChoicesOf(model)).toEqual(['none']);
});

test("a run's own reserve replaces its agent's, or turns it off", async () => {
  const { start } = await setUp(({ toolChoice }) => (toolChoice?.type === 'none' ? answer : working(200)), { reserve });
  expectMinutes(lengthOf(await (await start({ reserve: '40m' })).result()), 52);
  expectCutoff(await (await start({ reserve: false })).result());
});

const writing = (outputTokens: number, after: string) => ({ after, usage: { outputTokens } });

test.for([
  { from: 'its floor, for a fast writer', budget: '20m', calls: [writing(400, '2s')], heldMinutes: 2 },
  { from: 'a twentieth of a long budget', budget: '90m', calls: [writing(400, '2s')], heldMinutes: 4.5 },
  { from: 'the speed of a slow writer', budget: '90m', calls: [writing(600, '2m')], heldMinutes: 16.7 },
  { from: 'the fastest call', budget: '90m', calls: [writing(30, '2m'), writing(600, '1m')], heldMinutes: 8.3 },
  { from: 'no call too short to time', budget: '20m', calls: [writing(5, '30s')], heldMinutes: 2 },
  { from: 'one very slow call', budget: '90m', calls: [writing(0, '24m')], heldMinutes: 30 },
  { from: 'half the budget at most', budget: '20m', calls: [writing(60, '1m')], heldMinutes: 10 },
])('auto sizes the reserve from $from', async ({ budget, calls, heldMinutes }) => {
  const steps = calls.map((call, index) => ({ ...working(index === calls.length - 1 ? 200 : 1), ...call }));
  const { model, start } = await setUp([...steps, { text: 'Forced.' }], { reserve: 'auto' });
  const result = await (await start({ budget })).result();

  expect(result).toMatchObject(forced);
  expectMinutes(result.reserveMs, heldMinutes);
  expectMinutes(model.requests.at(-1)?.remainingMs, heldMinutes);
});

test('the last turn is told a length that the model can write in its time', async () => {
  const { model, start } = await setUp(({ toolChoice }) =>
    toolChoice?.type === 'none' ? { text: 'Forced.' } : { ...working(200), ...writing(1200, '2m') },
  );
  for (const held of ['10m', '20m']) await (await start({ reserve: held })).result();

  // At ten tokens a second, with half the time to spare.
  const words = [1, 3].map((index) => Number(/time for (\d+) words at most/.exec(sentIn(model.requests[index]))?.[1]));
  expect(words.map((count) => Math.round(count / 750))).toEqual([3, 6]);
});

test('a deadline in the last turn is the reason, and leaves no request for an answer in the transcript', async () => {
  const { start } = await setUp([working(200), { text: 'Half written.', after: '15m', over: '1h' }], { reserve });
  const run = await start();
  const result = await run.result();

  expectCutoff(result);
  expect(result).toMatchObject({ forced: false, partial: 'Half', cutStage: 'model' });
  expect(await purposesOf(run)).toEqual(['step', 'answer']);
  expect((await run.transcript()).map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  expect(timesIn(await run.transcript(), LAST_TURN_PROMPT)).toBe(0);
});

test('a new worker repeats a lost last turn, and asks only once', async () => {
  const script = [working(200), { after: '15m' }, answer];
  const { env, model, start } = await setUp(script, { reserve, outages: true });
  const run = await start();
  await outage(env, { after: '75m', lasting: '5m' });

  expect(await run.result()).toMatchObject(forced);
  expect(model.requests[2]?.prompt).toEqual(model.requests[1]?.prompt);
  expect(timesIn(await run.transcript(), LAST_TURN_PROMPT)).toBe(1);
});

test('a worker that returns past the line that auto had set goes straight to the last turn', async () => {
  const script = [{ ...working(1), ...writing(600, '4m') }, { after: '1h' }, answer];
  const { env, model, start } = await setUp(script, { reserve: 'auto', outages: true });
  const run = await start();
  await outage(env, { after: '10m', lasting: '55m' });

  expect(await run.result()).toMatchObject(forced);
  expect(toolChoicesOf(model)).toEqual(['auto', 'auto', 'none']);
});

test('a worker that returns after the deadline starts no last turn', async () => {
  const { env, start } = await setUp([working(200), answer], { reserve, outages: true });
  const run = await start();
  await outage(env, { after: '10m', lasting: '90m' });

  expectCutoff(await run.result(), 100);
  expect(await purposesOf(run)).toEqual(['step']);
  expect(timesIn(await run.transcript(), LAST_TURN_PROMPT)).toBe(0);
});
