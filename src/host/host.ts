import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { activityInfo } from '@temporalio/activity';
import { Client } from '@temporalio/client';
import { NativeConnection, type Worker, type WorkerPlugin } from '@temporalio/worker';
import { hookTimeoutMsOf } from '../agent/agent-limits.ts';
import { registerAgents } from '../agent/agent-registry.ts';
import type { Agent } from '../agent/agent.ts';
import { systemClock } from '../agent/clock.ts';
import type { BatchRequest } from '../client/batch-request.ts';
import { Batch } from '../client/batch.ts';
import type { ChatStart } from '../client/chat/start-chat.ts';
import type { Connected } from '../client/connect.ts';
import { addOwnWorker } from '../client/own-workers.ts';
import { boundsOf, type Description } from '../client/run-description.ts';
import { RunStateError, takenId, unknownRun } from '../client/run-errors.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { prepareRun, type RunOptions } from '../client/run-options.ts';
import { RunSource } from '../client/run-source.ts';
import { startOrJoin, startRun } from '../client/start-run.ts';
import { TimeboxClient } from '../client/timebox-client.ts';
import { MEMO_FIELD, type RunMemo } from '../contract/names.ts';
import { timeLeft } from '../core/budget.ts';
import { isChildId, rootRunId } from '../core/children.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { createWorkerWith, installQuietRuntime, workerFailed } from '../worker/create-worker.ts';
import { pluginFor, withoutAsyncState } from '../worker/plugin.ts';
import { HeldRun } from './held-run.ts';
import { Shared } from './shared.ts';
import { isOwnQueue, newOwnQueue, openQueues, ownerQueueOf, processOf, TakeOver, type NewOwner } from './take-over.ts';

export { workflowBundle } from '../worker/workflow-bundle.ts';

const TAKE_OVER_POLL_MS = 1000;
const LAST_TASKS_MS = 2000;

interface RunningWorker {
  worker: Worker;
  running: Promise<void>;
}

/**
 * Does a process's work on runs. It has a task queue that no other process polls, and finds the code for each activity by
 * the id of its run, so any number of agents share one worker and two of them may have the same name.
 */
export class Host {
  readonly taskQueue = newOwnQueue();
  readonly runs: TimeboxClient;
  readonly connected: Connected;
  /** The runs whose delivery was waiting for its next attempt when the host closed. */
  readonly undelivered: string[] = [];
  readonly #graceMs: number;
  readonly #held = new Map<string, HeldRun>();
  /** The starts that Temporal has yet to answer, by run id. */
  readonly #starting = new Map<string, Promise<unknown>>();
  /** For each attached run that has yet to come to this host's queue: the queue that its workflow is on. */
  readonly #arriving = new Map<string, string>();
  /** The agents of each shared task queue that this host serves. */
  readonly #served = new Map<string, ReadonlyMap<string, Agent>>();
  readonly #servingWorkers: Promise<RunningWorker>[] = [];
  readonly #workers = new Set<Promise<RunningWorker>>();
  readonly #covered = new Shared<Promise<RunningWorker>>((starting) => this.#stopWorker(starting));
  readonly #stopWorkingHere: () => void;
  /** Aborts as the host begins to close, so that its batches start nothing more. */
  readonly #closingBatches = new AbortController();
  #ownWorker?: Promise<unknown>;
  #plugin?: WorkerPlugin;
  #connection?: Promise<NativeConnection>;
  #workerClient?: Client;
  #closing?: Promise<void>;
  #isClosed = false;

  /** `graceMs` is how long calls in flight may go on once the host is closing. */
  constructor(connected: Connected, { graceMs = 0 }: { graceMs?: number } = {}) {
    this.connected = connected;
    this.runs = new TimeboxClient({ ...connected, taskQueue: this.taskQueue });
    this.#graceMs = graceMs;
    this.#stopWorkingHere = addOwnWorker(connected.client, {
      worksOn: (id) => this.#worksOn(rootRunId(id)),
      endOf: (id) => this.#held.get(id)?.ended,
    });
    openQueues.add(this.taskQueue);
    setMaxListeners(0, this.#closingBatches.signal);
  }

  /** Starts a run, and works on it with `agent`. */
  async start<Output>(agent: Agent<Output>, options: RunOptions): Promise<RunHandle<Output>> {
    this.#checkOpen();
    return startOrJoin(agent, options, {
      ...this.connected,
      startNew: (chat) => this.#startNew(agent, options, chat),
      attach: (id) => this.attach(agent, id),
    });
  }

  async #startNew<Output>(agent: Agent<Output>, options: RunOptions, chat?: ChatStart): Promise<RunHandle<Output>> {
    const agents = registerAgents([agent]);
    const { id } = prepareRun(agent.name, options, chat);
    await this.#startOwnWorker();
    const { client, store, settings } = this.connected;
    const workerClient = (this.#workerClient ??= new Client({
      connection: await this.#connect(),
      namespace: settings.namespace,
    }));
    // The same request may come twice at once. Whether its id is taken shows once Temporal has answered the first.
    while (this.#starting.has(id)) await this.#starting.get(id)!.catch(() => {});
    if (this.#held.get(id)?.useAgents()) throw takenId(id);
    // The run's first activity can arrive before Temporal has answered the start.
    const held = this.#hold(id, agents);
    const starting = startRun(
      agent,
      { ...options, id },
      { client, store, taskQueue: this.taskQueue, workerClient },
      chat,
    );
    this.#starting.set(id, starting);
    try {
      return await starting;
    } catch (error) {
      // A start whose reply was lost may have gone through, and that run still needs its agent.
      if (error instanceof TimeboxError) this.#letGo(id, held);
      else held.watch();
      throw error;
    } finally {
      this.#starting.delete(id);
    }
  }

  /** Starts or carries on a batch, and works on its runs. `beforeStart` is given each run's id, and may be so twice. */
  map<Output>(request: BatchRequest, beforeStart?: (id: string) => Promise<void>): Batch<Output> {
    const agent = request.agent as Agent;
    const agents = [...registerAgents([agent]).values()];
    const closed = this.#closingBatches.signal;
    closed.throwIfAborted();
    const start = async (options: RunOptions & { id: string }): Promise<RunHandle<unknown>> => {
      await beforeStart?.(options.id);
      return this.start(agent, options).catch((error: unknown) => {
        // A start that an outage lost is still held in case it went through. It did not, and would refuse the next try.
        if (error instanceof RunStateError) this.forget([options.id]);
        throw error;
      });
    };
    const runsHooks = agents.some((each) => hookTimeoutMsOf(each) !== undefined);
    return new Batch({ ...this.connected, start, runsHooks, closed }, request);
  }

  /** Works on another process's run with `agent`: at once if that process is gone, and otherwise as soon as it is. */
  async attach<Output>(agent: Agent<Output>, id: string): Promise<RunHandle<Output>> {
    const run = this.runs.get<Output>(id);
    const source = this.#sourceOf(id);
    const description = await source.describe();
    if (description === undefined && !(await source.record.readHeader())) throw unknownRun(id);
    if (description === undefined || !isOwnQueue(description.taskQueue) || isChildId(id)) return run;

    const { agent: name } = description.memo![MEMO_FIELD] as RunMemo;
    if (name !== agent.name) throw invalidInput(`Run ${quote(id)} belongs to agent "${name}". Attach that one.`);
    const agents = registerAgents([agent]);
    const takeOver = await TakeOver.prepare(source, this.#asNewOwner());
    this.#checkOpen();
    if (this.#held.has(id)) return run;

    const held = this.#hold(id, agents);
    held.watch();
    this.#arriving.set(id, description.taskQueue);
    const firstTurn = takeOver.advance().catch(async (error: unknown) => {
      this.#letGo(id, held);
      await takeOver.stop();
      throw error;
    });
    void firstTurn
      .then(
        (isDone) => (isDone ? undefined : finishTakeOver(takeOver, held.dropped)),
        () => {},
      )
      .finally(() => this.#arriving.delete(id));
    await untilSettledOrDue(firstTurn, description);
    return run;
  }

  /** Resolves once a run that this host has started or attached is over, with its children and hooks. */
  async untilOver(id: string): Promise<void> {
    const held = this.#held.get(id);
    held?.watch();
    await held?.over;
  }

  /** Lets go of runs that have been removed. One that was terminated told no worker of its end, and would keep its id taken. */
  forget(ids: string[]): void {
    for (const id of ids) if (this.#held.has(id)) this.#letGo(id, this.#held.get(id)!);
  }

  /** Works on the runs of a task queue that other workers may share, and whose runs name one of `agents`. */
  async serve(taskQueue: string, agents: Agent[]): Promise<void> {
    this.#served.set(taskQueue, registerAgents(agents));
    const starting = this.#startWorker(taskQueue, { takesActivities: true });
    this.#servingWorkers.push(starting);
    await starting;
  }

  /** Takes the workflow tasks of another process's queue, and starts no model call or tool call for it. */
  async cover(taskQueue: string): Promise<() => Promise<void>> {
    const { value, release } = this.#covered.use(taskQueue, () =>
      this.#startWorker(taskQueue, { takesActivities: false }),
    );
    await value.catch((error: unknown) => release().finally(() => Promise.reject(error)));
    return release;
  }

  /** Lets ended runs' hooks finish and stops the workers. Unfinished runs wait for another process to attach them. */
  close(): Promise<void> {
    return (this.#closing ??= this.#shutDown());
  }

  async #shutDown(): Promise<void> {
    this.#closingBatches.abort(closedError());
    for (const starting of this.#servingWorkers) this.#stopWorker(starting).catch(() => {});
    const finished = Promise.allSettled(
      [...this.#held].map(async ([id, held]) => (await held.finish()) && this.undelivered.push(id)),
    );
    // A hook that has started is a call in flight too. With a grace it has that, and must not put off the others' grace.
    await (this.#graceMs > 0 ? Promise.race([finished, sleep(LAST_TASKS_MS, undefined, { ref: false })]) : finished);
    this.#isClosed = true;
    this.#stopWorkingHere();
    // Calls that go on in the grace still need their agents, so the runs stay held.
    for (const held of this.#held.values()) held.drop();
    await Promise.allSettled([...this.#workers].map((starting) => this.#stopWorker(starting)));
    this.#held.clear();
    openQueues.delete(this.taskQueue);
    await (await this.#connection?.catch(() => undefined))?.close();
  }

  /** Whether this host takes a run's workflow tasks. One that it has attached may still be with another process. */
  #worksOn(id: string): boolean {
    const queue = this.#arriving.get(id);
    return this.#held.has(id) && (queue === undefined || this.#covered.peek(queue) !== undefined);
  }

  #hold(id: string, agents: ReadonlyMap<string, Agent>): HeldRun {
    const held = withoutAsyncState(() => new HeldRun(this.#sourceOf(id), agents));
    this.#held.set(id, held);
    void held.over.then(() => this.#letGo(id, held));
    return held;
  }

  #letGo(id: string, held: HeldRun): void {
    held.drop();
    if (this.#held.get(id) === held) this.#held.delete(id);
  }

  #sourceOf(id: string): RunSource {
    return new RunSource(this.connected.client, this.connected.store, id);
  }

  #asNewOwner(): NewOwner {
    return {
      taskQueue: this.taskQueue,
      startWorker: () => this.#startOwnWorker(),
      isCovering: (taskQueue) => this.#covered.peek(taskQueue) !== undefined,
      cover: (taskQueue) => this.cover(taskQueue),
    };
  }

  #checkOpen(): void {
    if (this.#isClosed) throw closedError();
  }

  async #startOwnWorker(): Promise<void> {
    this.#checkOpen();
    await (this.#ownWorker ??= this.#startWorker(this.taskQueue, { takesActivities: true }).catch((error: unknown) => {
      this.#ownWorker = undefined;
      throw error;
    }));
  }

  /** Temporal's SDK needs a `Worker` for each task queue. All of a host's share its connection, activities and cache. */
  #startWorker(taskQueue: string, { takesActivities }: { takesActivities: boolean }): Promise<RunningWorker> {
    const starting = withoutAsyncState(async () => {
      this.#checkOpen();
      const worker = await createWorkerWith(this.#activities(), {
        connection: await this.#connect(),
        namespace: this.connected.settings.namespace,
        taskQueue,
        overrides: { enableNonLocalActivities: takesActivities, shutdownGraceTime: this.#graceMs },
      });
      // A worker that fails is an unhandled rejection: better the process ends than that its runs wait unseen.
      return { worker, running: worker.run().catch((error: unknown) => Promise.reject(workerFailed(error))) };
    });
    this.#workers.add(starting);
    starting.catch(() => this.#workers.delete(starting));
    return starting;
  }

  async #stopWorker(starting: Promise<RunningWorker>): Promise<void> {
    const { worker, running } = (await starting.catch(() => undefined)) ?? {};
    if (worker?.getState() === 'RUNNING') worker.shutdown();
    await running;
    this.#workers.delete(starting);
  }

  #activities(): WorkerPlugin {
    return (this.#plugin ??= pluginFor(
      {
        agentsOf: (runId) =>
          this.#served.get(activityInfo().taskQueue) ?? this.#held.get(rootRunId(runId))?.useAgents(),
        onEnding: (runId) => this.#held.get(runId)?.noteEnding(),
        onEnded: (runId) => this.#held.get(runId)?.noteEnded(),
      },
      this.connected.store,
    ));
  }

  #connect(): Promise<NativeConnection> {
    installQuietRuntime();
    return (this.#connection ??= NativeConnection.connect(this.connected.settings).catch((error: unknown) => {
      this.#connection = undefined;
      throw error;
    }));
  }
}

function closedError(): TimeboxError {
  return new TimeboxError('closed', 'This Timebox is closed. Call startTimebox() again.');
}

/**
 * Finding out that a process which is not seen to be dead has stopped answering takes up to 15 s. The caller is not kept
 * from the run's result for that, if the deadline comes meanwhile.
 */
async function untilSettledOrDue(firstTurn: Promise<unknown>, description: Description): Promise<unknown> {
  const leftMs = (): number => timeLeft(boundsOf(description).deadline, Date.now());
  const owner = await processOf(ownerQueueOf(description));
  // A run that is already overdue is attached in order to end it.
  if (owner === 'dead' || leftMs() === 0) return firstTurn;
  const settled = new AbortController();
  return Promise.race([firstTurn, systemClock.sleep(leftMs(), settled.signal)]).finally(() => settled.abort());
}

/** Goes on until the run has left its old task queue. A server that is out of reach is asked again at the next turn. */
async function finishTakeOver(takeOver: TakeOver, dropped: AbortSignal): Promise<void> {
  for (let isDone = false; !isDone;) {
    await sleep(TAKE_OVER_POLL_MS, undefined, { signal: dropped }).catch(() => {});
    isDone = dropped.aborted || (await takeOver.advance().catch(() => false));
  }
  await takeOver.stop();
}
