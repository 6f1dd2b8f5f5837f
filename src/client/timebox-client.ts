import type { Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.ts';
import { DEFAULT_TASK_QUEUE } from '../contract/names.ts';
import { parseDuration, type Duration } from '../core/duration.ts';
import type { RunStatus } from '../core/run-status.ts';
import type { Store } from '../store/store.ts';
import { prepareBatch, type BatchInput, type BatchOptions } from './batch-request.ts';
import { Batch } from './batch.ts';
import { listRunsWithHooksLeft } from './after-run.ts';
import { guardRetries } from './guard-retries.ts';
import { parseListOptions, type ListOptions } from './list-options.ts';
import { listRuns } from './list-runs.ts';
import { pruneRuns, removeRun } from './remove-runs.ts';
import { unknownRun } from './run-errors.ts';
import { RunHandle } from './run-handle.ts';
import type { RunOptions } from './run-options.ts';
import { RunSource } from './run-source.ts';
import { startOrJoin, startRun } from './start-run.ts';

/** Options of {@link TimeboxClient}. */
export interface TimeboxClientOptions {
  /** A Temporal client. */
  client: Client;
  /** The store that the workers use. */
  store: Store;
  /** The task queue that the workers poll. Default: `timebox`. */
  taskQueue?: string;
}

/** Starts and finds runs, for workers that run elsewhere. */
export class TimeboxClient {
  readonly #options: TimeboxClientOptions;

  constructor(options: TimeboxClientOptions) {
    this.#options = options;
    guardRetries(options.client);
  }

  /**
   * Starts a run. Its budget counts from now, whether or not a worker is free.
   *
   * @throws RunStateError if a run with this id exists or existed and `ifExists` is not `'attach'`, or if the run to
   * resume has not ended.
   */
  async start<Output = string, Context = any>(
    agent: Agent<Output, any, Context> | string,
    options: RunOptions<NoInfer<Context>>,
  ): Promise<RunHandle<Output>> {
    const { client, store, taskQueue = DEFAULT_TASK_QUEUE } = this.#options;
    const untyped = agent as Agent<Output> | string;
    return startOrJoin(untyped, options, {
      client,
      store,
      startNew: (chat) => startRun(untyped, options, { client, store, taskQueue }, chat),
      attach: async (id) => this.get(id),
    });
  }

  /**
   * Runs many inputs under one deadline. This process starts the runs as their turns come, so it must stay until the
   * end. If it dies, the same call carries the batch on.
   */
  map<Output = string, Context = any>(
    agent: Agent<Output, any, Context> | string,
    inputs: Iterable<BatchInput<NoInfer<Context>>>,
    options: BatchOptions<NoInfer<Context>> = {},
  ): Batch<Output> {
    const { client, store } = this.#options;
    const request = prepareBatch(agent as Agent | string, inputs, options);
    return new Batch({ client, store, start: (runOptions) => this.start(request.agent, runOptions) }, request);
  }

  /** Returns a handle on a run, live or ended. For an unknown id, the handle throws when it is first used. */
  get<Output = string>(id: string): RunHandle<Output> {
    if (typeof id !== 'string' || id === '') throw unknownRun(id);
    return new RunHandle(new RunSource(this.#options.client, this.#options.store, id));
  }

  /** A page of the runs that pass the filters, newest first. For the next page, give its last status as `after`. */
  async list(options: ListOptions = {}): Promise<RunStatus<unknown>[]> {
    return listRuns(this.#options.client, this.#options.store, parseListOptions(options));
  }

  /**
   * The ids of the runs whose hooks are not over, such as a delivery that is being retried. It may lag by a second or
   * two.
   */
  runsWithHooksLeft(): Promise<string[]> {
    return listRunsWithHooksLeft(this.#options.client);
  }

  /**
   * Deletes an ended run and its children, from the store and from Temporal. A run that resumed it has its own copy.
   *
   * @throws RunStateError if the run or its hooks are not over, or if a run that resumes it has yet to copy it.
   */
  async remove(id: string): Promise<void> {
    await removeRun(this.#options.client, this.#options.store, this.get(id).id);
  }

  /** Removes the runs that ended more than `olderThan` ago, and returns their ids. */
  async prune({ olderThan }: { olderThan: Duration }): Promise<string[]> {
    return pruneRuns(this.#options.client, this.#options.store, Date.now() - parseDuration(olderThan, 'olderThan'));
  }
}
