import fc from 'fast-check';
import { afterEach, expect, test, vi } from 'vitest';
import { applyEvent } from '../../src/core/apply-event.ts';
import type { EventOf } from '../../src/core/events.ts';
import { initialState } from '../../src/core/run-state.ts';
import { readStatus, stateOf, statusFromSummary } from '../../src/store/read-run.ts';
import { recordIn, RunRecord } from '../../src/store/run-record.ts';
import { readSummary, withBatches, writeSummary } from '../../src/store/run-summary.ts';
import type { Store } from '../../src/store/store.ts';
import { readFixtures, restore } from '../replay/fixture.ts';
import {
  batchesOf,
  cachedRun,
  memoryStore,
  recordAsReleased,
  recordAsWorker,
  watched,
} from '../support/made-up-runs.ts';

afterEach(() => void vi.useRealTimers());

const RUN = { runId: 'run', startedAt: 1000 };
const statusOf = async (record: RunRecord) => statusFromSummary(record, (await readSummary(record))!);
const statusFromLog = async (record: RunRecord) => readStatus(record, await record.readLog());

async function requestsForStatus(inner: Store) {
  const { store, requests } = watched(inner);
  await statusOf(new RunRecord(store, RUN.runId));
  return requests.length;
}

test.each(readFixtures())(
  'a summary of any start of a log in %s gives the status that the log does',
  async (_, fixture) => {
    vi.useFakeTimers({ toFake: ['Date'] });
    const { store } = memoryStore();
    await restore(fixture, store);
    for (const name of await store.list('runs')) {
      const { record } = (await recordIn(store, name))!;
      const log = await record.readLog();
      expect(stateOf(log)).toEqual(log.reduce(applyEvent, initialState(log[0] as EventOf<'run_started'>)));

      const expected = await readStatus(record, log);
      const indexes = [...Array(await record.countBatches()).keys()];
      const batches = await Promise.all(indexes.map((index) => record.batch(index).require()));
      for (const index of indexes.filter((each) => each < 40 || each % 25 === 0 || each === indexes.length - 1)) {
        await writeSummary(record, withBatches(undefined, batches.slice(0, index + 1)));
        expect(await statusOf(record)).toEqual(expected);
      }
    }
  },
);

test('however workers share a run and repeat its batches, its summary gives the status that its log does', async () => {
  vi.useFakeTimers({ toFake: ['Date'] });
  const turns = fc.array(fc.record({ worker: fc.nat(2), added: fc.integer({ min: 1, max: 9 }), repeated: fc.nat(3) }), {
    minLength: 1,
    size: 'large',
  });
  await fc.assert(
    fc.asyncProperty(fc.nat(80), turns, async (steps, plan) => {
      const { store } = memoryStore();
      const batches = batchesOf({ ...RUN, steps, end: 'failed' });
      const workers = [0, 1, 2].map(() => cachedRun(store, RUN.runId));
      let length = 0;
      for (const { worker, added, repeated } of plan) {
        const from = Math.max(0, length - repeated);
        length = Math.min(batches.length, length + added);
        await workers[worker]!.write({ ...RUN, length, batches: batches.slice(from, length) });
      }
      const record = new RunRecord(store, RUN.runId);
      expect(await requestsForStatus(store)).toBeLessThan(40);
      expect(await statusOf(record)).toEqual(await statusFromLog(record));
    }),
    { numRuns: 60 },
  );
});

test.each(['open', 'completed'] as const)(
  'the status of 2,000 steps, %s, takes at most twice the requests of 20',
  async (end) => {
    const [short, long] = [memoryStore().store, memoryStore().store];
    await recordAsWorker(short, { ...RUN, steps: 20, end });
    await recordAsWorker(long, { ...RUN, steps: 2000, end });
    expect(await requestsForStatus(long)).toBeLessThanOrEqual(2 * (await requestsForStatus(short)));
    expect((await statusOf(new RunRecord(long, RUN.runId))).toolCalls).toHaveLength(2000);
  },
);

test.each([
  ['empty', () => ''],
  ['cut short', (text: string) => text.slice(0, 500)],
  ['still JSON', (text: string) => text.replace('"steps":41', '"steps":14')],
  ['of another version', (text: string) => text.replace(/"version":\d/, '"version":9')],
])('a summary that is %s gives way to the log, and is made again', async (_, damage) => {
  const { store, files } = memoryStore();
  await recordAsWorker(store, { ...RUN, steps: 40 });
  const record = new RunRecord(store, RUN.runId);
  const key = `${record.folder.path}/summary.json`;
  const whole = Buffer.from(files.get(key)!).toString();
  expect(damage(whole)).not.toBe(whole);
  await store.put(key, Buffer.from(damage(whole)));

  expect(await statusOf(record)).toEqual(await statusFromLog(record));
  expect(await requestsForStatus(store)).toBeLessThan(10);
});

test('a summary that is ahead of its log does not end the run', async () => {
  const { store, files } = memoryStore();
  await recordAsWorker(store, RUN);
  const record = new RunRecord(store, RUN.runId);
  files.delete(`${record.folder.path}/log/2.json`);
  expect(await statusOf(record)).toMatchObject({ status: 'running' });
});

test('a store that refuses summaries, or hangs on them, still gets the log and gives the status', async () => {
  for (const fault of [() => Promise.reject(new Error('Read-only.')), () => new Promise<void>(() => {})]) {
    const { store } = memoryStore();
    await recordAsWorker(
      { ...store, put: (key, data) => (key.includes('summary') ? fault() : store.put(key, data)) },
      RUN,
    );
    const readOnly = { ...store, put: () => Promise.reject(new Error('Read-only.')) };
    expect(await statusOf(new RunRecord(readOnly, RUN.runId))).toMatchObject({ status: 'completed', output: 'Done.' });
  }
});

test('a reader that sums up a run as it is removed leaves no prompt behind', async () => {
  const { store, keysHolding } = memoryStore();
  await recordAsReleased(store, { ...RUN, prompt: 'confidential' });
  const put: Store['put'] = async (key, data) => {
    if (keysHolding('run_started').length > 0) await new RunRecord(store, RUN.runId).remove();
    await store.put(key, data);
  };
  await readSummary(new RunRecord({ ...store, put }, RUN.runId));
  expect(keysHolding('confidential')).toEqual([]);
});
