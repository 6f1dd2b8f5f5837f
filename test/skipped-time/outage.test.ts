import { expect, test, vi } from 'vitest';
import { RunRecord } from '../../src/store/run-record.ts';
import { expectCutoff, expectMinutes, useSkippedTime, work, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();

test('the budget counts from acceptance, though no worker is there at first', async () => {
  const { env, model, start } = await setUp([working(200)], { outages: true });
  await env.stopWorker();
  const run = await start();
  await env.sleep('30m');
  await env.startWorker();

  expectCutoff(await run.result());
  expectMinutes(model.requests[0]?.remainingMs, 60);
});

test('a worker that returns after the deadline sends no call', async () => {
  const { env, model, start } = await setUp([working(10), { after: '1h' }, { text: 'Done.' }], { outages: true });
  const run = await start();
  await env.sleep('20m');
  await env.stopWorker();
  await env.sleep('2h');
  await env.startWorker();
  const result = await run.result();

  expectCutoff(result, 140);
  expect(result.toolCalls).toMatchObject([{ state: 'succeeded' }]);
  expect(model.requests).toHaveLength(2);
});

test('the deadline outranks a cancellation that no worker saw in time', async () => {
  const { env, model, start } = await setUp([{ text: 'Done.' }], { outages: true });
  await env.stopWorker();
  const run = await start();
  await env.sleep('100m');
  await run.cancel();
  await env.startWorker();

  expectCutoff(await run.result(), 100);
  expect(model.requests).toEqual([]);
});

test('an idempotent tool does not run again if its first worker stores the result just after recovery', async () => {
  const execute = vi.fn<NonNullable<typeof work.execute>>((input, context) => work.execute!(input, context));
  const tools = { work: { ...work, idempotent: true, execute } };
  const { env, start } = await setUp([working(30), { text: 'Done.' }], { tools, outages: true });
  const run = await start();
  await env.sleep('10m');
  await env.stopWorker();

  const file = new RunRecord(env.store, run.id).result('1.1');
  const get = env.store.get.bind(env.store);
  const spy = vi.spyOn(env.store, 'get').mockImplementation(async (key) => {
    const found = await get(key);
    if (!key.endsWith('tools/1.1.json')) return found;
    spy.mockRestore();
    const [startedAt, finishedAt] = [Date.now(), Date.now()];
    await file.writeOnce({ state: 'succeeded', output: { type: 'text', value: 'Late.' }, startedAt, finishedAt });
    return found;
  });
  await env.startWorker();

  expect(await run.output()).toBe('Done.');
  expect(JSON.stringify(await run.transcript())).toContain('Late.');
  expect(execute).toHaveBeenCalledOnce();
});
