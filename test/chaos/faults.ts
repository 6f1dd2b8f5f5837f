import { setTimeout as sleep } from 'node:timers/promises';
import writeFileAtomic from 'write-file-atomic';
import type { DevServer } from '../support/dev-server.ts';
import { spawnWorker, type WorkerProcess, type WorkerProcessOptions } from '../support/worker-process.ts';
import type { Wait } from './callers.ts';
import type { Disk } from './disk.ts';
import { RESULT_MS } from './judge.ts';
import { chance, pick, type Label } from './plan.ts';
import type { Outage, Provider } from './provider.ts';

/** Two worker processes, each replaced as soon as it ends. */
export function keepWorkers(options: WorkerProcessOptions) {
  const workers: WorkerProcess[] = [];
  let isOver = false;
  const keeping = [0, 1].map(async (place) => {
    while (!isOver) {
      workers[place] = spawnWorker(options);
      workers[place].ready.catch(() => {});
      await workers[place].exited;
    }
  });
  async function stop() {
    isOver = true;
    await Promise.all([...workers.map((worker) => worker.kill()), ...keeping]);
  }
  return { workers, stop };
}

/** Returns `false` if one of them ended before it polled. */
function allReady(workers: WorkerProcess[]) {
  return Promise.all(workers.map(({ ready }) => ready)).then(
    () => true,
    () => sleep(100, false),
  );
}

export interface Targets {
  workers: WorkerProcess[];
  server: DevServer;
  provider: Provider;
  disk?: Disk;
  storeFaultFile: string;
  waits: Map<Label, Wait>;
}

/** Begins a fault, and returns the function that ends it. `share`, from 0 to 1, says how long or which worker. */
type Begin = (targets: Targets, share: number) => Promise<{ lasts?: Promise<unknown>; end?: () => unknown }>;

const killWorker =
  (signal: 'SIGKILL' | 'SIGTERM'): Begin =>
  async ({ workers }, share) => (void pick(workers, share).kill(signal), {});

const failProvider =
  (outage: Outage): Begin =>
  async ({ provider }, share) => {
    await provider.setOutage(outage);
    return { lasts: sleep(2000 + 6000 * share), end: () => provider.setOutage() };
  };

const stopServer =
  (how: 'kill' | 'pause'): Begin =>
  async ({ server, waits }) => {
    await server[how]();
    return { lasts: acrossDeadline(waits), end: () => server.restart() };
  };

/** Faults whose names begin with the same word take turns. Any others may overlap. */
const FAULTS = {
  'SIGKILL to a worker': killWorker('SIGKILL'),
  'SIGTERM to a worker': killWorker('SIGTERM'),
  async 'SIGSTOP to a worker'({ workers }, share) {
    const worker = pick(workers, share);
    worker.signal('SIGSTOP');
    return { lasts: sleep(1000 + 11_000 * share), end: () => worker.signal('SIGCONT') };
  },
  async 'Temporal restarted'({ server }, share) {
    await server.kill();
    return { lasts: sleep(2000 * share), end: () => server.restart() };
  },
  'Temporal killed until after a deadline': stopServer('kill'),
  'Temporal paused until after a deadline': stopServer('pause'),
  'provider answers 503': failProvider(503),
  'provider answers 529': failProvider(529),
  'provider answers 429': failProvider(429),
  'provider refuses connections': failProvider('refused'),
  async 'store fails'({ storeFaultFile }, share) {
    await writeFileAtomic(storeFaultFile, 'fail');
    return { lasts: sleep(200 + 4000 * share), end: () => writeFileAtomic(storeFaultFile, '') };
  },
  async 'disk full'({ disk }, share) {
    await disk!.fill();
    return { lasts: sleep(1000 + 5000 * share), end: () => disk!.free() };
  },
} satisfies Record<string, Begin>;

export type FaultKind = keyof typeof FAULTS;
export const FAULT_KINDS = Object.keys(FAULTS) as FaultKind[];

/** A fault was in force for at least this long. */
export interface Injected {
  kind: FaultKind;
  from: number;
  to: number;
}

const NEXT_DEADLINE_MS = { least: 1000, most: 10_000 };

/**
 * Lasts until the next deadline has passed and that run's caller has a result. A caller that waited for Temporal would
 * so wait longer than the judge allows.
 */
async function acrossDeadline(waits: Map<Label, Wait>) {
  const [next] = [...waits.values()]
    .filter(({ told, dueAt }) => told === undefined && dueAt > Date.now() + NEXT_DEADLINE_MS.least)
    .sort((a, b) => a.dueAt - b.dueAt);
  if (next === undefined || next.dueAt > Date.now() + NEXT_DEADLINE_MS.most) return;
  await sleep(next.dueAt - Date.now());
  await Promise.race([next.over, sleep(RESULT_MS + 500, undefined, { ref: false })]);
}

const FAULTS_PER_BURST = 4;
/** After a burst, the runs are left alone until the workers are up and have made this many requests. */
const REST = { requests: 30, mostMs: 15_000 };

export class Faults {
  readonly injected: Injected[] = [];
  readonly #targets: Targets;
  #turn = 0;

  constructor(targets: Targets) {
    this.#targets = targets;
  }

  /** Returns once the fault is over. */
  async inject(kind: FaultKind, share: number) {
    const begin: Begin = FAULTS[kind];
    const { lasts, end } = await begin(this.#targets, share);
    const fault = { kind, from: Date.now(), to: Infinity };
    this.injected.push(fault);
    await lasts;
    fault.to = Date.now();
    await end?.();
  }

  /** Injects a fault every few seconds until `signal` aborts, and then lets each end. */
  async injectUntil(signal: AbortSignal, seed: number) {
    const kinds = FAULT_KINDS.filter((kind) => kind !== 'disk full' || this.#targets.disk);
    const lasting = new Map<string, Promise<void>>();
    const pause = (turn: number) =>
      sleep(1000 + 5000 * chance(seed, turn, 'pause'), true, { signal }).catch(() => false);
    while (await pause(this.#turn)) {
      const turn = this.#turn++;
      // Each round has every kind once, so that a short campaign has them all too.
      const round = Math.floor(turn / kinds.length);
      const kind = kinds.toSorted((a, b) => chance(seed, round, a) - chance(seed, round, b))[turn % kinds.length]!;
      const target = kind.split(' ')[0]!;
      await lasting.get(target);
      lasting.set(target, this.inject(kind, chance(seed, turn, 'length')));
      if (this.#turn % FAULTS_PER_BURST === 0) await Promise.all(lasting.values()).then(() => this.#rest(signal));
    }
    await Promise.all(lasting.values());
  }

  /** On a slow machine, workers would otherwise be killed faster than they start, and no run would do anything to judge. */
  async #rest(signal: AbortSignal) {
    const { workers, provider } = this.#targets;
    while (!signal.aborted && !(await allReady(workers)));
    const [enough, endsAt] = [provider.exchanges.length + REST.requests, Date.now() + REST.mostMs];
    while (!signal.aborted && provider.exchanges.length < enough && Date.now() < endsAt) await sleep(100);
  }
}
