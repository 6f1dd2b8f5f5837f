import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import pLimit from 'p-limit';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { percentile } from '../bench/statistics.ts';
import { startDevServer } from '../support/dev-server.ts';
import { readJsonLines } from '../support/json-lines.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { attend } from './attend.ts';
import { endingOf, keepHistory, replayFaults } from './evidence.ts';
import { injectFaults, keepWorkers } from './faults.ts';
import { judge, type Effect, type Evidence } from './judge.ts';
import { labelOf, optionsOf, placeOf, rootOf, turnFor, type Label } from './plan.ts';
import { effectsFile, storedFile, storeFaultFile, type Settings } from './worker-parts.ts';

const OPEN_RUNS = 20;

export interface CampaignOptions {
  runs: number;
  seed: number;
  plant?: boolean;
  onProgress?: (ended: number) => void;
}

/** Runs agents on real processes while faults are injected, and judges each run from outside. */
export async function runCampaign({ runs: count, seed, plant, onProgress }: CampaignOptions) {
  const directory = await mkdtemp(join(tmpdir(), 'timebox-chaos-'));
  await Promise.all([effectsFile, storedFile, storeFaultFile].map((file) => writeFile(file(directory), '')));
  const attempts = new Map<string, number>();
  const provider = await startScriptedProvider((request) => {
    const place = JSON.stringify(placeOf(request));
    attempts.set(place, (attempts.get(place) ?? 0) + 1);
    return turnFor(request, attempts.get(place)!);
  });
  const server = await startDevServer();
  const connection = await Connection.connect({ address: server.address });
  const client = new Client({ connection });
  const store = directoryStore(join(directory, 'records'));
  const runs = new TimeboxClient({ client, store, taskQueue: 'chaos' });
  const settings: Settings = { url: provider.url, directory, plant };
  const agents = new URL('worker-parts.ts', import.meta.url).href;
  const fleet = keepWorkers({
    address: server.address,
    taskQueue: 'chaos',
    directory: store.location,
    agents,
    settings,
  });
  const calm = new AbortController();
  let faults: Promise<Record<string, number>> | undefined;

  try {
    await Promise.all(fleet.workers.map(({ ready }) => ready));
    faults = injectFaults(seed, { ...fleet, server, storeFaultFile: storeFaultFile(directory) }, calm.signal);
    const roots = Array.from({ length: count }, (_, index) => labelOf(seed, index));
    let ended = 0;
    const toldAt = new Map<Label, number>();
    await pLimit(OPEN_RUNS).map(roots, async (label) => {
      if (await attend(runs, label)) toldAt.set(label, Date.now());
      onProgress?.(++ended);
    });
    calm.abort();
    await faults;

    const endings = new Map<Label, Evidence['ending']>();
    const readEndings = (labels: Label[]) =>
      pLimit(OPEN_RUNS).map(labels, async (label) =>
        endings.set(label, await endingOf(label, { client, runs, store })),
      );
    await readEndings(roots);
    const results = () => [...endings.values()].flatMap((ending) => (typeof ending === 'string' ? [] : ending.result));
    await readEndings(
      await startedAmong(
        client,
        results().flatMap(({ toolCalls }) => toolCalls.flatMap(({ runId }) => runId ?? [])),
      ),
    );

    const storedAt = new Map(readJsonLines<[string, number]>(storedFile(directory)));
    const effects = readJsonLines<Effect>(effectsFile(directory));
    for (const effect of effects) effect.storedAt = storedAt.get(effect.execution);
    const violations = [
      ...provider.problems,
      ...roots.filter((label) => !toldAt.has(label)).map((label) => `${label} left its caller waiting`),
    ];
    violations.push(...(await replayFaults(client, [...endings.keys()])));
    const toldLateMs: number[] = [];
    for (const label of new Set([...endings.keys(), ...provider.requests.map((request) => placeOf(request).label)])) {
      const { startTime } = await client.workflow.getHandle(rootOf(label)).describe();
      const deadline = startTime.getTime() + optionsOf(rootOf(label)).budget;
      if (toldAt.get(label)! > deadline) toldLateMs.push(toldAt.get(label)! - deadline);
      const requests = provider.requests.filter((request) => placeOf(request).label === label);
      const own = effects.filter(({ call }) => call.slice(0, call.lastIndexOf(':')) === label);
      violations.push(
        ...judge({
          label,
          deadline,
          ending: endings.get(label) ?? 'its parent knows nothing of it',
          requests,
          effects: own,
        }),
      );
    }
    if (plant || violations.length === 0) await fleet.stop().then(() => rm(directory, { recursive: true }));
    else {
      const named = [...endings.keys()].filter((label) => violations.some((text) => text.startsWith(`${label} `)));
      await Promise.all(named.map((label) => keepHistory(client, label, directory)));
      violations.push(`The records, the effects and these runs' histories are kept in ${directory}.`);
    }

    return {
      violations,
      runs: count,
      children: endings.size - count,
      requests: provider.requests.length,
      toolStarts: effects.length,
      toldAfterDeadlineMs: {
        p50: percentile(toldLateMs, 50),
        p99: percentile(toldLateMs, 99),
        most: percentile(toldLateMs, 100),
      },
      faults: await faults,
      endings: tally(
        results()
          .filter(({ runId }) => !runId.includes(':'))
          .map(({ reason }) => reason ?? 'completed'),
      ),
      toolCalls: tally(results().flatMap(({ toolCalls }) => toolCalls.map(({ state }) => state))),
    };
  } finally {
    calm.abort();
    await Promise.allSettled([faults]);
    await Promise.all([fleet.stop(), provider.close(), connection.close()]);
    await server.stop();
  }
}

/** A parent that ends just as it asks for a child may never start it. */
async function startedAmong(client: Client, ids: string[]) {
  const found = await pLimit(OPEN_RUNS).map(ids, (id) =>
    client.workflow
      .getHandle(id)
      .describe()
      .then(
        () => [id],
        () => [],
      ),
  );
  return found.flat();
}

function tally(names: string[]) {
  return Object.fromEntries(
    [...new Set(names)].sort().map((name) => [name, names.filter((each) => each === name).length]),
  );
}
