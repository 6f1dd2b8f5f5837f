import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { registerAgents } from '../agent/agent-registry.ts';
import type { Agent } from '../agent/agent.ts';
import { addOwnWorker } from '../client/own-workers.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { isTemporalError } from '../client/temporal-errors.ts';
import { TimeboxClient } from '../client/timebox-client.ts';
import { afterRunId } from '../contract/names.ts';
import { parseDuration, type Duration } from '../core/duration.ts';
import { invalidInput } from '../core/errors.ts';
import { directoryStore } from '../store/directory-store.ts';
import type { Store } from '../store/store.ts';
import { BusyWorkflows } from './busy-workflows.ts';
import { LeakedLocks } from './leaked-locks.ts';
import { startTestServer, type TestServer } from './test-server.ts';

const QUIET_MS = 150;

/** Options of {@link startTestEnvironment}. */
export interface TestEnvironmentOptions {
  agents: readonly Agent[];
  /** From `startTestServer()`. Default: a server of the environment's own. */
  server?: TestServer;
  /** Set this to use `stopWorker`. Long runs are then slower, as the worker replays a run at each move. */
  outages?: boolean;
}

/**
 * A worker and a client on a server that skips time. Time is skipped while the test awaits `sleep`, or a run's
 * `result()`, `output()` or `hooks({ wait: true })`, and only when every call in flight is in `context.sleep` or a
 * scripted model's delay.
 *
 * A run's own `remainingMs` stands at its last move, as a query cannot see skipped time. Use `now()` in mid-call.
 */
export interface TestEnvironment extends Pick<TimeboxClient, 'start' | 'get'>, AsyncDisposable {
  /** A Temporal client, for histories and raw queries. It skips no time. */
  readonly client: Client;
  readonly store: Store;
  /** The server's time. */
  now(): Promise<Date>;
  /** Lets time pass. The runs carry on meanwhile, if there is a worker. */
  sleep(duration: Duration): Promise<void>;
  /** Begins an outage. Calls in flight are aborted. */
  stopWorker(): Promise<void>;
  /** Ends an outage, with a new worker. */
  startWorker(): Promise<void>;
  /** Stops all that the environment started, and removes its store. */
  close(): Promise<void>;
}

/** Starts an environment in which a run of hours takes seconds. */
export async function startTestEnvironment(options: TestEnvironmentOptions): Promise<TestEnvironment> {
  const { agents, outages = false } = options;
  registerAgents(agents);
  const { Client } = await import('@temporalio/client');
  const { startSkippingWorker } = await import('./skipping-worker.ts');
  const server = options.server ?? (await startTestServer());
  const directory = await mkdtemp(join(tmpdir(), 'timebox-test-'));
  const store = directoryStore(directory);
  const taskQueue = randomUUID();
  const client = new Client({ connection: server.temporal.connection });
  const runs = new TimeboxClient({ client, store, taskQueue });
  const busy = new BusyWorkflows();
  const leaks = new LeakedLocks(client, server.time, (workflowId) => busy.has(workflowId));
  let worker: Promise<() => Promise<void>> | undefined;
  let closing: Promise<void> | undefined;
  addOwnWorker(client, { worksOn: () => worker !== undefined });

  /** By run id. Each is aborted when its run's end has been stored. */
  const seals = new Map<string, AbortController>();
  const sealOf = (id: string): AbortController => seals.get(id) ?? seals.set(id, new AbortController()).get(id)!;

  async function onSealed(id: string): Promise<void> {
    sealOf(id).abort();
    await server.untilStill();
  }

  async function startWorker(): Promise<void> {
    const connection = server.temporal.nativeConnection;
    // The test server waits for ever for the worker that has a run cached.
    const overrides = outages ? { maxCachedWorkflows: 0 } : {};
    const isClosing = (): boolean => closing !== undefined;
    await (worker ??= startSkippingWorker(server.time, busy, {
      connection,
      taskQueue,
      agents,
      store,
      overrides,
      isClosing,
      onSealed,
    }));
  }

  async function stopWorker(): Promise<void> {
    const stop = await worker;
    worker = undefined;
    await stop?.();
  }

  async function isRunning(workflowId: string): Promise<boolean> {
    try {
      return (await client.workflow.getHandle(workflowId).describe()).status.name === 'RUNNING';
    } catch (error) {
      if (isTemporalError(error, 'WorkflowNotFoundError')) return false;
      throw error;
    }
  }

  /**
   * Waits for `skip`. A leaked lock holds the server's clock to real time, and the worker then has nothing to do. So
   * whenever no activity has started or ended for `QUIET_MS`, this releases the locks that have leaked.
   */
  async function releasingLeakedLocks<Value>(skip: Promise<Value>): Promise<Value> {
    const skipped = skip.then(
      () => true,
      () => true,
    );
    for (let { changes } = busy; !(await Promise.race([skipped, setTimeout(QUIET_MS, false)])); { changes } = busy) {
      if (worker && changes === busy.changes) await leaks.release();
    }
    return skip;
  }

  const skipDuring = <Value>(work: Promise<Value>): Promise<Value> => releasingLeakedLocks(server.skipDuring(work));

  /**
   * Stops skipping while the run's last activity still holds the clock. If it went on until the result arrived, the idle
   * server would leap ahead in between, and a test's next run would start minutes late on a busy machine.
   */
  async function skipToEnd<Value>(id: string, result: Promise<Value>): Promise<Value> {
    const { signal } = sealOf(id);
    if (!signal.aborted) await skipDuring(Promise.race([result, once(signal, 'abort')]));
    return result;
  }

  function withTimeSkipping<Output>(run: RunHandle<Output>): RunHandle<Output> {
    const [result, hooks] = [run.result.bind(run), run.hooks.bind(run)];
    run.result = async () => ((await isRunning(run.id)) ? skipToEnd(run.id, result()) : result());
    run.hooks = (asked) => (asked?.wait ? skipDuring(hooks(asked)) : hooks(asked));
    return run;
  }

  /** A workflow that is left open would hold a shared server's clock to real time. Ending one may start another. */
  async function endRuns(): Promise<void> {
    for (let [open] = await leaks.release(); open !== undefined; [open] = await leaks.release()) {
      await startWorker();
      const handle = client.workflow.getHandle(open);
      if (!open.endsWith(afterRunId(''))) await Promise.allSettled([handle.cancel()]);
      await skipDuring(Promise.allSettled([handle.result()]));
    }
    await stopWorker();
    await leaks.release();
  }

  async function release(): Promise<void> {
    try {
      if (options.server) await endRuns();
      await stopWorker();
    } finally {
      if (!options.server) await server.close();
      await rm(directory, { recursive: true, force: true, maxRetries: 3 });
    }
  }

  const close = (): Promise<void> => (closing ??= release());
  await startWorker().catch((error: unknown) => close().finally(() => Promise.reject(error)));

  return {
    client,
    store,
    async start(agent, runOptions) {
      const run = await runs.start(agent, runOptions);
      leaks.watch(run.id);
      return withTimeSkipping(run);
    },
    get: (id) => withTimeSkipping(runs.get(id)),
    now: async () => new Date(await server.time.now()),
    async sleep(duration) {
      const ms = parseDuration(duration, 'sleep');
      await (worker ? releasingLeakedLocks(server.skip(ms)) : server.skipUnattended(ms));
    },
    async stopWorker() {
      if (!outages) throw invalidInput('This environment cannot stop its worker. Start it with "outages: true".');
      await stopWorker();
    },
    startWorker,
    close,
    [Symbol.asyncDispose]: close,
  };
}
