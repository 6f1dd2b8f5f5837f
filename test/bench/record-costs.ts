import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { directoryStore, TimeboxClient, type ListOptions, type Store } from '../../src/index.ts';
import { poll } from '../../src/local-server/poll.ts';
import { createWorker, installQuietRuntime } from '../../src/worker/create-worker.ts';
import { startDevServer } from '../support/dev-server.ts';
import { recordAsReleased, recordAsWorker, watched, type MadeUpRun } from '../support/made-up-runs.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { percentile } from './statistics.ts';

interface Scene {
  address: string;
  client: Client;
  store: Store;
  /** The same directory, written with no fsync, to set a scene quickly. */
  unsynced: Store;
}

async function inScene<Value>(measure: (scene: Scene) => Promise<Value>) {
  const [server, directory] = await Promise.all([startDevServer(), mkdtemp(join(tmpdir(), 'timebox-bench-'))]);
  const connection = await Connection.connect({ address: server.address });
  const store = directoryStore(directory);
  const put: Store['put'] = async (key, data) => {
    mkdirSync(dirname(join(directory, key)), { recursive: true });
    writeFileSync(join(directory, key), data);
  };
  const unsynced: Store = { ...store, put, create: (key, data) => put(key, data).then(() => true) };
  try {
    return await measure({ address: server.address, client: new Client({ connection }), store, unsynced });
  } finally {
    await connection.close();
    await server.stop();
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** What one call costs a client that has read nothing of the store before. */
async function costOf({ client, store }: Scene, call: (runs: TimeboxClient) => Promise<unknown>) {
  const { store: own, requests } = watched(store);
  const [startedAt, usedBefore] = [performance.now(), process.cpuUsage()];
  await call(new TimeboxClient({ client, store: own }));
  const { user, system } = process.cpuUsage(usedBefore);
  return { ms: performance.now() - startedAt, processorMs: (user + system) / 1000, requests: requests.length };
}

type Cost = Awaited<ReturnType<typeof costOf>>;

function medianOf(costs: Cost[]): Cost {
  const median = (field: keyof Cost) =>
    Number(
      percentile(
        costs.map((cost) => cost[field]),
        50,
      ).toFixed(1),
    );
  return { ms: median('ms'), processorMs: median('processorMs'), requests: median('requests') };
}

/**
 * The status of a run of 2,000 steps beside that of 20, with no worker: medians of calls that take turns. An `open`
 * run's time is that of the query that nobody answers, so its ratio is of processor time, as the other's is.
 */
export function statusWithNoWorker(end: 'open' | 'completed') {
  return inScene(async (scene) => {
    const runs = new TimeboxClient(scene);
    const rows = [20, 2000].map((steps) => ({ steps, runId: randomUUID(), costs: [] as Cost[] }));
    for (const { steps, runId } of rows) {
      if (end === 'open') await runs.start('clerk', { prompt: 'Go.', id: runId });
      const startedAt = end === 'open' ? Date.parse((await runs.get(runId).status()).startedAt) : Date.now();
      await recordAsWorker(scene.unsynced, { runId, startedAt, steps, end });
    }
    for (let round = 0; round < (end === 'open' ? 11 : 101); round++) {
      for (const { steps, runId, costs } of rows) {
        const read = async (own: TimeboxClient) => {
          if ((await own.get(runId).status()).toolCalls.length !== steps)
            throw new Error('The status lacks tool calls.');
        };
        costs.push(await costOf(scene, read));
      }
    }
    const [short, long] = rows.map(({ costs }) => medianOf(costs)) as [Cost, Cost];
    return { '20 steps': short, '2,000 steps': long, ratio: Number((long.processorMs / short.processorMs).toFixed(2)) };
  });
}

/** All that a worker writes for a run whose answer of 800 KB streams for 20 s, and all that a follower reads. */
export function streamedBytes() {
  return inScene(async ({ address, client, store }) => {
    installQuietRuntime();
    const text = Array.from({ length: 800 }, (_, n) => `${n} `.padEnd(1000, 'word '));
    await using provider = await startScriptedProvider([{ text, eventDelayMs: 25 }]);
    const [writing, reading] = [watched(store), watched(store)];
    const connection = await NativeConnection.connect({ address });
    const agents = [{ name: 'writer', model: provider.model() }];
    const worker = await createWorker({ connection, taskQueue: 'timebox', agents, store: writing.store });
    let followed = 0;
    await worker.runUntil(async () => {
      const run = await new TimeboxClient({ client, store: reading.store }).start('writer', { prompt: 'Write.' });
      for await (const event of run.events()) if (event.type === 'text') followed += event.text.length;
    });
    await connection.close();

    const times = (bytes: number) => Number((bytes / followed).toFixed(2));
    const pieces = writing.requests.filter(({ key }) => key.includes('.text'));
    return {
      answerBytes: followed,
      writtenWhileStreaming: times(pieces.reduce((sum, { bytes }) => sum + bytes, 0)),
      writtenInAll: times(writing.bytesOf('put', 'create')),
      readByFollower: times(reading.bytesOf('get')),
    };
  });
}

const LISTED_RUNS = 10_000;
const PAGES: Record<string, ListOptions> = {
  unfiltered: {},
  'last page': { after: 'run-50' },
  'rare word': { search: 'needle' },
  'rare status and label': { status: 'failed', labels: { team: 'team-0' } },
};

/**
 * A page of 50 out of 10,000 ended runs on the file store, each by a new client: the very first, and then medians of
 * five. `released` records have no index and no summaries until a list makes them.
 */
export function listPage(records: 'current' | 'released') {
  return inScene(async (scene) => {
    for (let n = 0; n < LISTED_RUNS; n++) {
      const words = Array.from({ length: 40 }, (_, place) => `word${(n * 31 + place * 17) % 5000}`);
      const run: MadeUpRun = {
        runId: `run-${n}`,
        startedAt: Date.now() - 1000 * (LISTED_RUNS - n),
        prompt: `${words.join(' ')} ${n % 2000 === 0 ? 'needle' : 'hay'}`,
        labels: { team: `team-${n % 20}` },
        steps: 1,
        end: n % 1000 === 0 ? 'failed' : 'completed',
      };
      await (records === 'current' ? recordAsWorker : recordAsReleased)(scene.unsynced, run);
    }
    // A worker adds ended runs to the index in the background, and here it is given them all at once.
    const isIndexed = async () => (await indexedRuns(scene.store)) >= LISTED_RUNS;
    if (records === 'current') assert(await poll(isIndexed, 60_000), 'The worker did not index its runs.');

    const measured = { first: medianOf([await costOf(scene, (runs) => runs.list())]) };
    for (const [name, options] of Object.entries(PAGES)) {
      const costs = [];
      for (let round = 0; round < 5; round++) costs.push(await costOf(scene, (runs) => runs.list(options)));
      Object.assign(measured, { [name]: medianOf(costs) });
    }
    return measured;
  });
}

/** The middle part of a segment's name is its number of entries. */
async function indexedRuns(store: Store) {
  return (await store.list('index')).reduce((sum, name) => sum + Number(name.split('-')[1]), 0);
}
