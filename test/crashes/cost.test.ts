import { test } from 'vitest';
import { RunRecord } from '../../src/store/run-record.ts';
import { setScene } from './scene.ts';

/** 100 tokens by estimate. */
const hanging = { text: 'abc '.repeat(100), end: 'hang' } as const;
const PATIENTLY = { timeout: 60_000 };

test.concurrent("with no worker, the record gives the cost of a child's call that the deadline cut", async (context) => {
  const { expect } = context;
  const asking = { toolCalls: [{ name: 'ask', input: { prompt: 'Help.' } }] };
  const { runs, client, store, startWorker, shortBudget } = await setScene(context, [asking, hanging]);
  const worker = await startWorker();
  const run = await runs.start('priced', { prompt: 'Go.', budget: shortBudget() + 4000 });
  const stored = new RunRecord(store, `${run.id}:1.1`).usageSoFar(1);
  await expect.poll(() => stored.read(), PATIENTLY).toMatchObject({ outputTokens: 100 });
  await worker.kill();

  const told = await run.result();
  expect(told).toMatchObject({ workerUnavailable: true, usage: { outputTokens: 5 + 100, estimated: true } });
  expect(told.usage.cost).toBeCloseTo((told.usage.inputTokens + 10 * 105) / 1e6, 9);

  await startWorker();
  await client.workflow.getHandle(run.id).result();
  expect((await run.result()).usage).toEqual(told.usage);
});

test.concurrent('a call whose worker died is paid for, and so is the one that replaces it', async (context) => {
  const { expect } = context;
  const { runs, store, startWorker } = await setScene(context, [hanging, { text: 'Done.' }]);
  const worker = await startWorker();
  const run = await runs.start('priced', { prompt: 'Go.', budget: '10m' });
  const stored = new RunRecord(store, run.id).usageSoFar(1);
  await expect.poll(() => stored.read(), PATIENTLY).toMatchObject({ outputTokens: 100 });
  await worker.kill();

  await startWorker();
  expect(await run.result()).toMatchObject({ output: 'Done.', usage: { outputTokens: 100 + 5, estimated: true } });
});
