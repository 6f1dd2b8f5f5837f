import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { TimeboxClient, type Store } from '../../src/index.ts';
import { PATIENTLY } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

test('a wait for a run that this process started and works on asks Temporal for its result alone', async () => {
  await using provider = await startScriptedProvider([{ text: 'Hi.', delayMs: 3000 }]);
  const { runs, client, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model() }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  const asks = (['describeWorkflowExecution', 'queryWorkflow', 'getSystemInfo'] as const).map((name) =>
    vi.spyOn(client.workflowService, name),
  );

  expect(await run.output()).toBe('Hi.');
  expect(asks.flatMap(({ mock }) => mock.calls)).toEqual([]);
});

test.for([
  ['takes 300 ms', () => sleep(300)],
  ['blocks the event loop for 600 ms', () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600)],
] as const)('a live worker whose report %s is waited for', async ([, work]) => {
  await using provider = await startScriptedProvider([{ silent: true }]);
  const { runs, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model(), report: async () => (await work(), 'Reported.') }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  await provider.waitForRequest();
  await run.setDeadline(new Date(Date.now() + 2000));

  expect((await run.result()).workerUnavailable).toBeUndefined();
  await run.hooks({ wait: true });
  expect(await run.result()).toMatchObject({ reason: 'max_wall_clock_exceeded', partial: 'Reported.' });
});

test('a wait goes on past a deadline that another client has moved on, though the worker is gone', async () => {
  await using provider = await startScriptedProvider(() => ({ silent: true }));
  const { runs, client, store, startWorker } = await startHarness();
  const stop = await startWorker([{ name: 'a', model: provider.model() }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: '10s' });
  const { deadline } = await new TimeboxClient({ client, store }).get(run.id).extend('3s');
  await stop();

  expect(await run.result()).toMatchObject({ deadline, provisional: true });
  expect(Date.now()).toBeGreaterThan(Date.parse(deadline!));
});

test('a deadline that was brought forward in the memo alone ends a wait', async () => {
  await using provider = await startScriptedProvider([]);
  const { runs, startWorker } = await startHarness();
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  const result = run.result();
  const stop = await startWorker([{ name: 'a', model: provider.model() }], {
    overrides: { enableNonLocalActivities: false },
  });
  const { deadline } = await runs.get(run.id).setDeadline(new Date(Date.now() + 10_000));
  await stop();

  expect(await result).toMatchObject({ deadline, reason: 'max_wall_clock_exceeded', provisional: true });
});

test('an answer that the store would not take is provisional, and is final once the store has it', async () => {
  let isFull = false;
  await using provider = await startScriptedProvider(() => ((isFull = true), { text: 'Done.' }));
  const { runs, store, startWorker } = await startHarness();
  const full = () => Promise.reject(new Error('ENOSPC'));
  const filling: Store = {
    ...store,
    create: (key, data) => (isFull ? full() : store.create(key, data)),
    put: (key, data) => (isFull ? full() : store.put(key, data)),
  };
  await startWorker([{ name: 'a', model: provider.model() }], { store: filling });
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });

  const marks = { provisional: true, storeError: expect.stringContaining('ENOSPC') };
  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Done.', ...marks });
  expect(await run.hooks({ wait: true })).toEqual({});

  isFull = false;
  await expect.poll(async () => (await run.status()).provisional, PATIENTLY).toBeUndefined();
  const { storeError, abridged, output } = await run.result();
  expect({ storeError, abridged, output }).toEqual({ output: 'Done.' });
});

test("a result that came before the agent's report is provisional, and then has the report's text or warning", async () => {
  await using provider = await startScriptedProvider(() => ({ text: 'So far', end: 'hang' }));
  const { runs, client, startWorker } = await startHarness();
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  await startWorker([
    { name: 'good', model: provider.model(), report: () => released.then(() => 'Reported.') },
    { name: 'bad', model: provider.model(), report: () => released.then(() => Promise.reject(new Error('No ink.'))) },
  ]);
  const [good, bad] = await Promise.all(
    ['good', 'bad'].map(async (name) => {
      const run = await runs.start(name, { prompt: 'Go.', budget: '1h' });
      for await (const { type } of run.events()) if (type === 'text') break;
      await run.setDeadline(new Date(Date.now() + 2000));
      await client.workflow.getHandle(run.id).result();
      expect(await run.result()).toMatchObject({ partial: 'So far', provisional: true });
      return run;
    }),
  );

  release();
  const finals = await Promise.all([good!, bad!].map((run) => run.hooks({ wait: true }).then(() => run.result())));
  expect(finals).toMatchObject([{ partial: 'Reported.' }, { warnings: [expect.stringContaining('No ink.')] }]);
  expect(finals.map(({ provisional }) => provisional)).toEqual([undefined, undefined]);
});
