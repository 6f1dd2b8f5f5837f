import { cp, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { Client, Connection, type WorkflowClientInterceptor } from '@temporalio/client';
import pLimit from 'p-limit';
import { rootMessage } from '../../src/core/text.ts';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { startDevServer } from '../support/dev-server.ts';
import { Callers } from './callers.ts';
import { mountDisk, type Disk } from './disk.ts';
import { gatherEvidence, keepHistory, replayFaults, type Witnesses } from './evidence.ts';
import { Faults, keepWorkers } from './faults.ts';
import { judge, judgeBatch, type Evidence } from './judge.ts';
import { jobsOf, labelOf, type Label } from './plan.ts';
import { plantOf, type Plant, type PlantName } from './plants.ts';
import { startProvider } from './provider.ts';
import { neverMet, reportOf } from './report.ts';
import { filesIn, type Settings } from './worker-parts.ts';

const OPEN_JOBS = 20;
/** What `meetAll` may add. */
const MOST_EXTRA_RUNS = 100;
/** Several times what a run, its children and its share of the batches store. */
const MEGABYTES_PER_RUN = 0.75;

export interface CampaignOptions {
  runs: number;
  seed: number;
  plant?: PlantName;
  /** Adds runs until every fault has been injected and every rule has had something to judge. */
  meetAll?: boolean;
  say(this: void, news: string): void;
}

/** Runs agents on real processes while faults are injected, and judges each run from outside. */
export async function runCampaign(options: CampaignOptions) {
  const { runs: count, seed, meetAll, say } = options;
  const startedAt = Date.now();
  await using stage = await setStage(options);
  const { witnesses, faults, workers } = stage;
  const { callers, client, provider } = witnesses;
  const stalls = monitorEventLoopDelay();
  stalls.enable();

  let ended = 0;
  async function runWithFaults(jobs: Label[]) {
    const calm = new AbortController();
    const attending = pLimit(OPEN_JOBS).map(jobs, async (id) => {
      // With no worker for long, run after run would use up its budget and have done nothing.
      await Promise.any(workers.map(({ ready }) => ready)).catch(() => {});
      await callers.attend(id);
      if (++ended % 50 === 0) say(`${ended} runs and batches have ended.`);
    });
    await Promise.all([faults.injectUntil(calm.signal, seed), attending.finally(() => calm.abort())]);
    return gatherEvidence(witnesses);
  }

  const plant = plantOf(options.plant);
  const planted = plant && (await showPlant(plant, seed, { callers, faults }));
  let evidence = await runWithFaults(jobsOf(seed, plant ? 1 : 0, count).filter((id) => id !== planted));
  for (let from = count; meetAll && from < count + MOST_EXTRA_RUNS; from += OPEN_JOBS) {
    const unmet = neverMet(reportOf(evidence, witnesses));
    if (unmet.length === 0) break;
    say(`Adding ${OPEN_JOBS} runs, since these have not been met: ${unmet.join('; ')}.`);
    evidence = await runWithFaults(jobsOf(seed, from, from + OPEN_JOBS));
  }
  stalls.disable();

  const readable = evidence.filter(({ ending }) => typeof ending === 'object').map(({ label }) => label);
  const violations = [
    ...provider.problems,
    ...evidence.flatMap(judge),
    ...callers.batches.flatMap(judgeBatch),
    ...(await replayFaults(client, readable)),
  ];
  if (violations.length > 0 && !plant) {
    const named = evidence.filter(({ label }) => violations.some((text) => text.startsWith(`${label} `)));
    say(`The records, and the evidence and histories of the runs at fault, are kept in ${await stage.keep(named)}.`);
  }

  const report = reportOf(evidence, witnesses);
  const Machine = {
    seconds: Math.round((Date.now() - startedAt) / 1000),
    "ms of the campaign's own longest stall": Math.round(stalls.max / 1e6),
  };
  return { violations, unmet: neverMet(report), report: { ...report, Machine }, hadDisk: stage.hasDisk };
}

/** Plays a plant's set piece before any random fault, so that the judge is sure to have it to find. Returns its id. */
async function showPlant(plant: Plant, seed: number, { callers, faults }: { callers: Callers; faults: Faults }) {
  const id = labelOf(seed, plant.setPiece);
  if (plant.waitsForTemporal) {
    const { over } = await callers.startRun(id);
    await Promise.all([over, faults.inject('Temporal killed until after a deadline', 0)]);
  } else await callers.attend(id);
  return id;
}

/** Starts the disk, the scripted provider, Temporal and the workers. */
async function setStage({ runs: count, plant, meetAll, say }: CampaignOptions) {
  const directory = await mkdtemp(join(tmpdir(), 'timebox-chaos-'));
  const files = filesIn(directory);
  await Promise.all(Object.values(files).map((file) => writeFile(file, '')));
  let isKept = false;
  const undoing: (() => unknown)[] = [() => isKept || rm(directory, { recursive: true })];
  async function dispose() {
    for (const undo of undoing.toReversed()) await undo();
  }

  try {
    const megabytes = Math.ceil(MEGABYTES_PER_RUN * (count + MOST_EXTRA_RUNS));
    const disk: Disk | undefined = await mountDisk(join(directory, 'disk'), megabytes).catch((error: unknown) => {
      const why = `The campaign could not mount a tmpfs to fill (${rootMessage(error)}). That needs Linux, with root or user namespaces.`;
      if (meetAll) throw new Error(why);
      say(`WARNING: ${why} It goes on WITHOUT A FULL DISK.`);
      return undefined;
    });
    undoing.push(() => disk?.unmount());
    const provider = await startProvider();
    undoing.push(provider.close);
    const server = await startDevServer();
    undoing.push(() => server.stop());
    const connection = await Connection.connect({ address: server.address });
    undoing.push(() => connection.close());

    const asked = new Set<Label>();
    const noteStarts: WorkflowClientInterceptor = {
      startWithDetails: (input, next) => (asked.add(input.options.workflowId), next(input)),
    };
    const client = new Client({ connection, interceptors: { workflow: [noteStarts] } });
    const store = directoryStore(join(disk?.directory ?? directory, 'records'));
    const runs = new TimeboxClient({ client, store: plantOf(plant)?.spoilStore?.(store) ?? store, taskQueue: 'chaos' });
    const callers = new Callers(runs, client, plantOf(plant));

    const { workers, stop } = keepWorkers({
      address: server.address,
      taskQueue: 'chaos',
      directory: store.location,
      agents: new URL('worker-parts.ts', import.meta.url).href,
      settings: { url: provider.url, directory, plant } satisfies Settings,
    });
    undoing.push(stop);
    await Promise.all(workers.map(({ ready }) => ready));

    const faults = new Faults({
      workers,
      server,
      provider,
      disk,
      storeFaultFile: files.storeFault,
      waits: callers.waits,
    });
    const witnesses: Witnesses = { client, runs, store, asked, callers, provider, injected: faults.injected, files };

    /** Saves what is needed to look into `suspects`, and returns where. */
    async function keep(suspects: Evidence[]) {
      isKept = true;
      await stop();
      if (disk) await cp(store.location, join(directory, 'records'), { recursive: true });
      const kept = { suspects, batches: callers.batches, faults: faults.injected };
      await writeFile(join(directory, 'evidence.json'), JSON.stringify(kept, null, 2));
      await Promise.allSettled(suspects.map(({ label }) => keepHistory(client, label, directory)));
      return directory;
    }
    return { witnesses, faults, workers, hasDisk: disk !== undefined, keep, [Symbol.asyncDispose]: dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}
