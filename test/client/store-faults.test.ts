import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/agent/clock.ts';
import { directoryStore, TimeboxClient, type Store } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

const FAULTS = {
  fails: () => Promise.reject(new Error('The disk is gone.')),
  hangs: () => new Promise<never>(() => {}),
};
const KINDS = ['fails', 'hangs'] as const;

function breakable(store: Store, kind: keyof typeof FAULTS) {
  const broken = { get: FAULTS[kind], create: FAULTS[kind], put: FAULTS[kind], list: FAULTS[kind] };
  const faulty: Store = { ...store, ...broken };
  return { faulty, mend: () => Object.assign(faulty, store) };
}

test.for(KINDS)('a store that %s cannot hold up the cutoff, and gets the log once it is back', async (kind) => {
  await using provider = await startScriptedProvider([]);
  const { runs, client, store, startWorker } = await startHarness();
  const { faulty, mend } = breakable(store, kind);
  await startWorker([{ name: 'a', model: provider.model() }], { store: faulty });
  const run = await runs.start('a', { prompt: 'Go.', budget: '2s' });

  expect(await client.workflow.getHandle(run.id).result()).toMatchObject({ reason: 'max_wall_clock_exceeded' });

  mend();
  const lastEvent = async () => (await new RunRecord(store, run.id).readLog()).at(-1);
  await expect.poll(lastEvent, { timeout: 90_000 }).toMatchObject({ type: 'run_ended', status: 'interrupted' });
});

test('a call that times out before it has stored its events leaves no gap in the log', async () => {
  await using provider = await startScriptedProvider([{ text: 'Done.' }]);
  const { runs, store, startWorker } = await startHarness();
  let isFirstTry = true;
  const create: Store['create'] = async (key, data) => {
    if (!key.endsWith('log/1.json') || !isFirstTry) return store.create(key, data);
    isFirstTry = false;
    await setTimeout(1500);
    return FAULTS.fails();
  };
  // A clock that runs fast has the call report its timeout before the server sees one.
  const clock = {
    ...systemClock,
    alarm: (ms: number, signal?: AbortSignal) => systemClock.alarm(isFirstTry ? 200 : ms, signal),
  };
  await startWorker([{ name: 'a', model: provider.model() }], {
    store: { ...store, create },
    clockFor: async () => clock,
  });

  const run = await runs.start('a', { prompt: 'Go.' });
  expect(await run.result()).toMatchObject({ output: 'Done.' });
  expect(await run.transcript()).toHaveLength(2);
});

test('with no worker and a store that fails or hangs, a caller is still told of the deadline', async () => {
  const { runs, client, store } = await startHarness();
  const { id } = await runs.start('a', { prompt: 'Go.', budget: '1s' });

  const callers = KINDS.map((kind) => new TimeboxClient({ client, store: breakable(store, kind).faulty }));
  for (const result of await Promise.all(callers.map((caller) => caller.get(id).result()))) {
    expect(result).toMatchObject({ reason: 'max_wall_clock_exceeded', workerUnavailable: true, abridged: true });
  }
});

test('a worker that cannot see the record fails the run, and calls no model', async () => {
  const call = { toolCalls: [{ name: 'absent' }] };
  await using provider = await startScriptedProvider((_, index) => (index === 0 ? call : { silent: true }));
  const { runs, startWorker } = await startHarness();
  const agents = [{ name: 'a', model: provider.model() }];
  const stop = await startWorker(agents);
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  await provider.waitForRequest(2);

  await stop();
  await startWorker(agents, { store: directoryStore(await temporaryDirectory()) });

  expect(await run.result()).toMatchObject({ reason: 'store_error', error: expect.stringContaining('one store') });
  expect(provider.requests).toHaveLength(2);
});

test('a client with another store gets the answer, and is told why it has no transcript', async () => {
  await using provider = await startScriptedProvider([{ text: 'Hi.' }]);
  const { client, taskQueue, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model() }]);
  const runs = new TimeboxClient({ client, taskQueue, store: directoryStore(await temporaryDirectory()) });
  const run = await runs.start('a', { prompt: 'Go.' });

  expect(await run.output()).toBe('Hi.');
  await expect(run.transcript()).rejects.toMatchObject({ code: 'record_not_visible' });
});

test('a call is not begun after a stall in which another worker may have made it', async () => {
  await using provider = await startScriptedProvider([{ text: 'Done.' }]);
  const { runs, store, startWorker } = await startHarness();
  let stalledMs = 0;
  const create: Store['create'] = (key, data) => {
    if (key.endsWith('log/1.json')) stalledMs = 6000;
    return store.create(key, data);
  };
  const clock = { ...systemClock, now: () => Date.now() + stalledMs };
  await startWorker([{ name: 'a', model: provider.model() }], {
    store: { ...store, create },
    clockFor: async () => clock,
  });

  const run = await runs.start('a', { prompt: 'Go.' });
  expect(await run.output()).toBe('Done.');
  const failure = { kind: 'worker_lost', message: expect.stringContaining('stalled') };
  expect(await eventsOf(run)).toContainEqual(expect.objectContaining({ call: 1, failure }));
  expect(provider.requests).toHaveLength(1);
});
