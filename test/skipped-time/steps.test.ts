import { expect, test } from 'vitest';
import { CONCLUSION_PROMPT, LAST_TURN_PROMPT } from '../../src/core/messages.ts';
import { expectCutoff, useSkippedTime, working } from '../support/skipped-time.ts';
import { outage, purposesOf, timesIn, toolChoicesOf } from './last-turns.ts';

const setUp = useSkippedTime();
const done = { text: 'TASK COMPLETE\nIt is 42.' };
const completed = { status: 'completed', reason: null, output: 'It is 42.', forced: true };

test('at maxSteps one call with tools off concludes, and a task declared done is completed', async () => {
  const { model, start } = await setUp([working(1), working(1), done], { maxSteps: 2 });
  const run = await start();

  expect(await run.result()).toMatchObject(completed);
  expect(toolChoicesOf(model)).toEqual(['auto', 'auto', 'none']);
  expect(model.requests[2]?.tools).toEqual(model.requests[0]?.tools);
  expect(model.requests.map(({ prompt }) => timesIn(prompt, CONCLUSION_PROMPT))).toEqual([0, 0, 1]);
  expect(timesIn(await run.transcript(), CONCLUSION_PROMPT)).toBe(1);
});

test.for(['**TASK COMPLETE**\n\nIt is 42.', '## Task complete: It is 42.'])(
  '%j declares the task done',
  async (text) => {
    const { start } = await setUp([working(1), { text }], { maxSteps: 1 });
    expect(await (await start()).result()).toMatchObject(completed);
  },
);

test.for(['Two files remain.', 'I cannot write TASK COMPLETE yet.', 'Task completed in part: two files remain.'])(
  '%j is a hand-over, and the output of an interrupted run',
  async (text) => {
    const { start } = await setUp([working(1), { text }], { maxSteps: 1 });
    expect(await (await start()).result()).toMatchObject({
      status: 'interrupted',
      reason: 'exceeded_max_steps',
      output: text,
      toolCalls: [{ state: 'succeeded' }],
    });
  },
);

test('an answer in the last allowed step needs no conclusion', async () => {
  const { start } = await setUp([working(1), { text: 'It is 42.' }], { maxSteps: 2 });
  expect(await (await start()).result()).toMatchObject({ ...completed, forced: false });
});

test('when the steps and the time for tools run out together, there is one last turn', async () => {
  const { start } = await setUp([working(200), done], { maxSteps: 1, reserve: '20m' });
  const run = await start();

  expect(await run.result()).toMatchObject(completed);
  expect(timesIn(await run.transcript(), LAST_TURN_PROMPT)).toBe(0);
});

test('a conclusion may run through the reserve', async () => {
  const { start } = await setUp([working(60), { ...done, after: '20m' }], { maxSteps: 1, reserve: '20m' });
  expect(await (await start()).result()).toMatchObject(completed);
});

test.for([
  { during: 'the last step', minutes: 200, purposes: ['step'] },
  { during: 'the conclusion', minutes: 10, purposes: ['step', 'conclusion'] },
])('a deadline in $during is the reason, and leaves no request to conclude', async ({ minutes, purposes }) => {
  const { start } = await setUp([working(minutes), { ...done, after: '3h' }], { maxSteps: 1 });
  const run = await start();

  expectCutoff(await run.result());
  expect(await purposesOf(run)).toEqual(purposes);
  expect((await run.transcript()).map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  expect(timesIn(await run.transcript(), CONCLUSION_PROMPT)).toBe(0);
});

test('a new worker repeats a lost conclusion, and asks only once', async () => {
  const { env, model, start } = await setUp([working(1), { after: '1h' }, done], { maxSteps: 1, outages: true });
  const run = await start();
  await outage(env, { after: '10m', lasting: '5m' });

  expect(await run.result()).toMatchObject(completed);
  expect(model.requests[2]?.prompt).toEqual(model.requests[1]?.prompt);
  expect(timesIn(await run.transcript(), CONCLUSION_PROMPT)).toBe(1);
});
