import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { takenId, unknownRun } from '../client/run-errors.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { RunSource } from '../client/run-source.ts';
import { TimeboxError } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { rootMessage } from '../core/text.ts';
import { homeDirectory } from '../home/directories.ts';
import { directoryStore } from '../store/directory-store.ts';
import { folderName, RunRecord } from '../store/run-record.ts';
import type { Store } from '../store/store.ts';
import type { AgentBuilder } from './agent-builder.ts';
import type { Host } from './host.ts';
import { makesCalls, readLaunch, startLaunched } from './launch.ts';
import { hasChangedSinceLoaded } from './load-code.ts';
import { isWrittenSince, saveAnswer } from './out-file.ts';
import {
  choicesToCarryOn,
  codeFilesOf,
  inheritFromResumed,
  inheritFromServer,
  planLaunch,
  type LaunchChoices,
  type RunRequest,
} from './plan-launch.ts';

const MAIN = new URL('detached-main.js', import.meta.url);
const RESTART_PAUSE_MS = 1000;
const MOST_RESTARTS = 10;

/** A run to start, or with no `options` one to carry on. */
export interface Job extends Partial<Pick<RunRequest, 'options'>> {
  id: string;
  choices: LaunchChoices;
}

interface BegunJob {
  run: RunHandle<unknown>;
  outFile?: string;
  release(this: void): Promise<void>;
}

/** What a run's own process tells the server: whether its job began, and later of any problem that it outlived. */
export type JobReply = { hasBegun: true } | { error: { code: string; message: string } } | { problem: string };

interface DetachedRunsOptions {
  host: Host;
  builder: AgentBuilder;
  /** What the server was started with. Runs inherit from it. */
  serverChoices: LaunchChoices;
  graceMs: number;
  /** Told when a run needs the user's help. */
  onProblem(this: void, runId: string, message: string): void;
}

/**
 * The runs that were handed to this home's server. Their ids are kept in the home until they are over, so that the next
 * server carries them on. They run on the server's host, unless their code needs a process of its own.
 */
export class DetachedRuns {
  readonly #options: DetachedRunsOptions;
  readonly #children = new Set<ChildProcess>();
  readonly #here = new Set<BegunJob>();
  #isClosed = false;

  constructor(options: DetachedRunsOptions) {
    this.#options = options;
  }

  /** Resolves once the run is under way. */
  async start(given: RunRequest): Promise<RunStatus<unknown>> {
    const { host, serverChoices } = this.#options;
    const choices = given.options.resume ? given.choices : inheritFromServer(given.choices, serverChoices);
    const request = await inheritFromResumed({ ...given, choices }, host.connected.store);
    const { id } = request.options;
    if (!(await idFiles().create(`${folderName(id)}/id`, Buffer.from(id)))) throw takenId(id);
    await this.#take({ id, ...request }).catch((error: unknown) => forget(id).then(() => Promise.reject(error)));
    return host.runs.get(id).status();
  }

  /** Takes up the runs that an earlier server left. */
  async carryOn(): Promise<void> {
    for (const id of await detachedIds()) void this.#carryOn(id, 0);
  }

  /** Stops the runs' own processes and the host, which all give calls in flight their grace. */
  async close(): Promise<void> {
    this.#isClosed = true;
    const exits = [...this.#children].filter((child) => child.kill('SIGTERM')).map((child) => once(child, 'exit'));
    await Promise.all([...exits, this.#options.host.close()]);
    await Promise.all([...this.#here].map(({ release }) => release()));
  }

  async #carryOn(id: string, restarts: number): Promise<void> {
    try {
      const stored = await readLaunch(new RunRecord(this.#options.host.connected.store, id));
      if (stored === undefined) throw unknownRun(id);
      await this.#take(
        { id, choices: { ...choicesToCarryOn(id, stored, { cwd: process.cwd() }), outFile: stored.launch.outFile } },
        restarts,
      );
    } catch (error) {
      if (error instanceof TimeboxError && error.code === 'unknown_run') await forget(id);
      else if (!this.#isClosed) this.#options.onProblem(id, rootMessage(error));
    }
  }

  async #take(job: Job, restarts = 0): Promise<void> {
    if (needsOwnProcess(job.choices)) return this.#fork(job, restarts);
    const { host, builder, onProblem } = this.#options;
    const begun = await beginJob(job, host, builder);
    this.#here.add(begun);
    finishJob(begun, host, (message) => this.#isClosed || onProblem(job.id, message))
      .then(() => (this.#isClosed ? undefined : forget(job.id)))
      .catch((error: unknown) => this.#isClosed || onProblem(job.id, rootMessage(error)))
      .finally(() => this.#here.delete(begun));
  }

  /** A process that dies while its run is under way is replaced. */
  #fork(job: Job, restarts: number): Promise<void> {
    // In a group of its own it does not get the server's Ctrl-C, and stops when the server tells it to.
    const child = fork(MAIN, [job.id], { detached: true, stdio: ['ignore', 'ignore', 'ignore', 'ipc'], execArgv: [] });
    let reply: JobReply | undefined;
    this.#children.add(child.once('error', () => {}));
    child.send({ job, graceMs: this.#options.graceMs });

    return new Promise((resolve, reject) => {
      child.on('message', (message: JobReply) => {
        if ('problem' in message) return this.#options.onProblem(job.id, message.problem);
        reply ??= message;
        if ('hasBegun' in message) resolve();
        else reject(new TimeboxError(message.error.code, message.error.message));
      });
      child.once('close', (code) => {
        this.#children.delete(child);
        reject(new TimeboxError('worker_unavailable', "The run's process ended as it started."));
        const wasUnderWay = reply ? 'hasBegun' in reply : job.options === undefined;
        if (wasUnderWay && !this.#isClosed) void this.#afterExit(job.id, code, restarts);
      });
    });
  }

  async #afterExit(id: string, code: number | null, restarts: number): Promise<void> {
    if (code === 0) return forget(id);
    if (restarts >= MOST_RESTARTS) return this.#options.onProblem(id, 'Its process keeps dying.');
    await sleep(RESTART_PAUSE_MS);
    if (!this.#isClosed) await this.#carryOn(id, restarts + 1);
  }
}

/** A process has one working directory, and loads a module once. */
function needsOwnProcess(choices: LaunchChoices): boolean {
  return codeFilesOf(choices).some((file) => choices.cwd !== process.cwd() || hasChangedSinceLoaded(file));
}

/** Builds a job's agent, and starts or attaches its run. */
export async function beginJob({ id, options, choices }: Job, host: Host, builder: AgentBuilder): Promise<BegunJob> {
  const launch = await planLaunch(choices, options);
  const source = new RunSource(host.connected.client, host.connected.store, id);
  const { agent, release } = await builder.build(launch, {
    makesCalls: options !== undefined || makesCalls(await source.describe()),
  });
  try {
    const run = await (options ? startLaunched(host, { agent, launch, options }) : host.attach(agent, id));
    return { run, outFile: launch.outFile, release };
  } catch (error) {
    await release();
    throw error;
  }
}

/** Saves a run's answer where its launch asks, and resolves once its hooks are over too. */
export async function finishJob(
  { run, outFile, release }: BegunJob,
  host: Host,
  onProblem: (message: string) => unknown,
): Promise<void> {
  async function save(path: string): Promise<void> {
    const result = await run.result();
    if (await isWrittenSince(path, result.endedAt)) return;
    await saveAnswer(path, run, result);
    // A host that is behind gives a provisional result first, which may lack the agent's report.
    if (result.provisional) await saveAnswer(path, run, await host.untilOver(run.id).then(() => run.result()));
  }
  await Promise.all([
    outFile && save(outFile).catch((error: unknown) => onProblem(rootMessage(error))),
    host.untilOver(run.id).then(release),
  ]);
}

/** The runs that this home's server has been handed and has not seen to their end. */
export async function detachedIds(): Promise<string[]> {
  const files = idFiles();
  const ids = await Promise.all((await files.list('.')).map((name) => files.get(`${name}/id`)));
  return ids.flatMap((id) => (id ? Buffer.from(id).toString() : []));
}

function forget(id: string): Promise<void> {
  return idFiles().remove(folderName(id));
}

function idFiles(): Store {
  return directoryStore(join(homeDirectory(), 'detached'));
}
