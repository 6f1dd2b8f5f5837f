import { expect, test } from 'vitest';
import { RunStateError } from '../../src/index.ts';
import { expectCutoff, expectMinutes, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();

test('queries answer during a run, and stop counting at its end', async () => {
  const { env, start } = await setUp([working(30), working(20), { text: 'Done.' }]);
  const run = await start();
  const workflow = env.client.workflow.getHandle(run.id);
  await env.sleep('30m 10s');

  expect(await workflow.query('status')).toMatchObject({
    status: 'running',
    steps: 2,
    toolCalls: [{ state: 'succeeded' }, { state: 'running' }],
  });
  expectMinutes(await workflow.query<number>('remaining'), 60);

  const result = await run.result();
  await env.sleep('3h');
  expectMinutes(result.remainingMs, 40);
  expect(await workflow.query('status')).toEqual(result);
  expect(await workflow.query('remaining')).toBe(result.remainingMs);
});

test('a deadline given as a date is kept to the millisecond', async () => {
  const { env, start } = await setUp([working(200)]);
  const deadline = new Date((await env.now()).getTime() + 90 * 60_000);
  const result = await (await start({ budget: undefined, deadline })).result();

  expectCutoff(result);
  expect(result.deadline).toBe(deadline.toISOString());
});

test('a run that has ended can be neither started again nor cancelled', async () => {
  const { env, model, start } = await setUp([working(200)]);
  const run = await start({ id: 'once' });
  const result = await run.result();

  await expect(start({ id: 'once' })).rejects.toThrow(RunStateError);
  await expect(run.cancel()).rejects.toThrow(RunStateError);
  expect(await env.get('once').result()).toEqual(result);
  expect(model.requests).toHaveLength(1);
});

test("the remaining query goes on counting when the worker's clock is behind the server's", async () => {
  const { env, start } = await setUp([working(30), working(500)]);
  const workflow = env.client.workflow.getHandle((await start()).id);
  await env.sleep('30m 10s');

  const first = await workflow.query<number>('remaining');
  expectMinutes(first, 60);
  await expect.poll(() => workflow.query<number>('remaining'), { timeout: 60_000 }).toBeLessThan(first);
});
