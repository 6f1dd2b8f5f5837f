import { expect, test } from 'vitest';
import { defineTool, subAgent } from '../../src/index.ts';
import { asking, endingsOf, expectCutoff, expectMinutes, lengthOf, MINUTE } from '../support/skipped-time.ts';
import { scriptedAgent, timeoutsOf, useSkippedTime, work, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const done = { text: 'Done.' };

test.for([false, '2m'] as const)('a tool goes on past the old deadline, with a reserve of %s', async (reserve) => {
  const seen: number[] = [];
  const watched = defineTool({
    ...work,
    async execute({ minutes }, { sleep, remainingMs }) {
      await sleep(minutes * MINUTE);
      return seen.push(remainingMs());
    },
  });
  const { env, start } = await setUp([working(14), done], { tools: { work: watched } });
  const run = await start({ budget: '10m', reserve });
  await env.sleep('4m');
  await run.extend('1h');

  expect(await run.result()).toMatchObject({ output: 'Done.', forced: false, toolCalls: [{ state: 'succeeded' }] });
  expect(seen).toHaveLength(1);
  expectMinutes(seen[0], reserve ? 54 : 56);
  const [[first], [joined]] = [
    await timeoutsOf(env, run, 'timeboxRunTool'),
    await timeoutsOf(env, run, 'timeboxJoinCall'),
  ];
  expectMinutes(first?.startToClose, reserve ? 8 : 10);
  expectMinutes(joined?.scheduleToClose, reserve ? 64 : 66);
});

test.for([
  ['an answer that is being written', { text: 'one two three four', over: '14m' }, false],
  ['a model that is silent until after the old reserve', { text: 'one two three four', after: '14m' }, '2m'],
] as const)('%s is asked for only once', async ([, turn, reserve]) => {
  const { env, model, start } = await setUp([turn]);
  const run = await start({ budget: '10m', reserve });
  await env.sleep('4m');
  await run.extend('1h');

  expect(await run.result()).toMatchObject({ output: 'one two three four', forced: false });
  expect(model.requests).toHaveLength(1);
});

test('a call outlasts several extensions, and is cut at the last deadline', async () => {
  const { env, start } = await setUp([working(25, 500)]);
  const run = await start({ budget: '10m' });
  for (const minutes of [4, 10]) {
    await env.sleep(`${minutes}m`);
    await run.extend('10m');
  }

  expectCutoff(await run.result(), 30);
  expect(await endingsOf(run)).toMatchObject([
    { state: 'succeeded' },
    { state: 'unknown', reason: 'max_wall_clock_exceeded' },
  ]);
});

test("an extension does not lengthen a call's own timeout", async () => {
  const { env, start } = await setUp([working(500), done], { tools: { work: { ...work, timeout: '15m' } } });
  const run = await start({ budget: '10m' });
  await env.sleep('4m');
  await run.extend('1h');

  expectMinutes(lengthOf(await run.result()), 15);
  expect(await endingsOf(run)).toMatchObject([{ state: 'unknown', reason: 'timeout' }]);
});

test('a call that was extended is still cut by a nearer deadline', async () => {
  const { env, start } = await setUp([working(500)]);
  const run = await start({ budget: '10m' });
  await env.sleep('4m');
  await run.extend('1h');
  await env.sleep('10m');
  await run.extend('-50m');

  expectCutoff(await run.result(), 20);
});

test("a child's tool goes on when the run at the top is extended", async () => {
  const child = scriptedAgent('child', [working(14), { text: 'Found it.' }]);
  const tools = { ask: subAgent(child.agent, { description: 'Digs.' }) };
  const { env, start } = await setUp([asking('Dig.'), done], { tools });
  const run = await start({ budget: '10m' });
  await env.sleep('4m');
  await run.extend('1h');

  expect(await run.output()).toBe('Done.');
  expect((await env.get(`${run.id}:1.1`).status()).toolCalls).toMatchObject([{ state: 'succeeded' }]);
});
