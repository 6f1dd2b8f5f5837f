import { expect, test } from 'vitest';
import { RunIndex } from '../../src/store/run-index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import type { Store } from '../../src/store/store.ts';
import { memoryStore, recordAsReleased, recordAsWorker, watched } from '../support/made-up-runs.ts';

async function storeOf(count: number) {
  const memory = memoryStore();
  for (let n = 0; n < count; n++) {
    await recordAsReleased(memory.store, { runId: `run-${n}`, startedAt: n, prompt: `secret${n}x` });
  }
  return memory;
}

/** What a new process finds, and how many requests that takes. */
async function look(inner: Store) {
  const { store, requests } = watched(inner);
  return { runs: (await RunIndex.of(store).entries()).length, requests: requests.length };
}

test('released records are indexed once, by however many processes at a time', async () => {
  const { store } = await storeOf(2500);
  const looks = await Promise.all([look(store), look(store), look(store)]);
  expect(looks.map(({ runs }) => runs)).toEqual([2500, 2500, 2500]);
  await look(store);
  expect(await look(store)).toEqual({ runs: 2500, requests: 5 });
});

test('a read-only store is listed, and one process reads its records only once', async () => {
  const refuse = () => Promise.reject(new Error('Read-only.'));
  const { store, requests } = watched({ ...(await storeOf(200)).store, put: refuse, create: refuse, remove: refuse });
  expect(await RunIndex.of(store).entries()).toHaveLength(200);
  requests.length = 0;
  expect(await RunIndex.of(store).entries()).toHaveLength(200);
  expect(requests.filter(({ method }) => method === 'get')).toEqual([]);
});

test('a writer that dies half way, or a damaged segment, hides no run', async () => {
  const { store, files } = await storeOf(1500);
  let writes = 0;
  await look({
    ...store,
    put: (key, data) => (writes++ === 0 ? store.put(key, data) : Promise.reject(new Error('Died.'))),
  });
  expect((await look(store)).runs).toBe(1500);

  await store.put(
    [...files.keys()].find((key) => key.startsWith('index/'))!,
    Buffer.from('[{"folder":'),
  );
  expect((await look(store)).runs).toBe(1500);
  expect((await look(store)).requests).toBeLessThan(10);
});

test('workers index the runs that they end, and merge what they write', async () => {
  const { store, keysHolding } = memoryStore();
  for (let n = 0; n < 30; n++) {
    await recordAsWorker({ ...store }, { runId: `run-${n}`, startedAt: n, prompt: `Secret${n}x` });
    await expect.poll(() => keysHolding(`secret${n}x`), { interval: 10 }).not.toEqual([]);
  }
  const { runs, requests } = await look(store);
  expect(runs).toBe(30);
  expect(requests).toBeLessThan(12);
});

test('a run that is removed while another process indexes it leaves no word of its prompt', async () => {
  const { store, keysHolding } = await storeOf(3);
  const put: Store['put'] = async (key, data) => {
    await new RunRecord(store, 'run-1').remove();
    await RunIndex.of(store).dropRemoved();
    await store.put(key, data);
  };
  await look({ ...store, put });
  expect(keysHolding('secret1x')).toEqual([]);
  expect(keysHolding('secret2x')).toContainEqual(expect.stringMatching(/^index\//));
});

test('a record that was deleted by hand leaves the index at the next look', async () => {
  const { store, keysHolding } = await storeOf(3);
  await look(store);
  await new RunRecord(store, 'run-1').remove();
  expect((await look(store)).runs).toBe(2);
  expect(keysHolding('secret1x')).toEqual([]);
});
