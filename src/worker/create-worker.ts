import { IllegalStateError } from '@temporalio/common';
import {
  DefaultLogger,
  makeTelemetryFilterString,
  Runtime,
  Worker,
  type NativeConnection,
  type WorkerOptions,
  type WorkerPlugin,
} from '@temporalio/worker';
import { TimeboxError } from '../core/errors.ts';
import { rootMessage } from '../core/text.ts';
import { pluginFor, resolverOf, type TimeboxPluginOptions, type WorkerTuning } from './plugin.ts';
import { workflowBundle } from './workflow-bundle.ts';

/**
 * By default the SDK terminates workflow code after 5 s of wall clock, which a paused process uses up too. Terminating it
 * inside a promise's callback leaves Node's stack of async ids unbalanced, and Node then ends the whole process with "async
 * hook stack has become corrupted". A very long limit would avoid that, but any limit makes Node start a thread to watch
 * each call into the workflow, of which a step makes about a dozen. The SDK has no option for going without.
 */
class WorkerWithNoCodeTimeout extends Worker {
  protected static override createWorkflowCreator: typeof Worker.createWorkflowCreator = (bundle, options, logger) =>
    super.createWorkflowCreator(bundle, { ...options, isolateExecutionTimeoutMs: undefined as never }, logger);
}

interface WorkerPlace {
  connection: NativeConnection;
  namespace?: string;
  taskQueue: string;
  /** Settings of Temporal's worker, over ours. */
  overrides?: Partial<WorkerOptions>;
}

export interface CreateWorkerOptions extends WorkerPlace, TimeboxPluginOptions, WorkerTuning {}

/** A Temporal worker that runs `agents` and nothing else. */
export function createWorker(options: CreateWorkerOptions): Promise<Worker> {
  const { agents, store, heartbeatTimeoutMs, clockFor, onJoin, cacheBytes } = options;
  return createWorkerWith(
    pluginFor(resolverOf(agents), store, { heartbeatTimeoutMs, clockFor, onJoin, cacheBytes }),
    options,
  );
}

/** A Temporal worker with Timebox's workflows and settings, and the activities of `plugin`. */
export async function createWorkerWith(plugin: WorkerPlugin, place: WorkerPlace): Promise<Worker> {
  const { connection, namespace, taskQueue, overrides } = place;
  return WorkerWithNoCodeTimeout.create({
    connection,
    namespace,
    taskQueue,
    plugins: [plugin],
    workflowBundle: await workflowBundle(),
    // By default a run waits 10 s for the dead worker that had it cached.
    stickyQueueScheduleToStartTimeout: '1s',
    // A call is mostly a wait, and a run's end must never queue behind other runs' calls.
    maxConcurrentActivityTaskExecutions: 50_000,
    maxHeartbeatThrottleInterval: '3.5s',
    ...overrides,
  });
}

/** Marks an error as the end of a worker, so that it is not taken for a stray error of a tool. */
export function workerFailed(cause: unknown): TimeboxError {
  const message = `Temporal's worker failed (${rootMessage(cause)}). Its runs go on when another worker takes them.`;
  return new TimeboxError('worker_failed', message, { cause });
}

/**
 * Keeps Temporal from logging routine events, such as a cut call, over a program's own output, and from taking its
 * signals. A program that has set Temporal's runtime up itself keeps its settings.
 */
export function installQuietRuntime(): void {
  try {
    Runtime.install({
      logger: new DefaultLogger('ERROR'),
      telemetryOptions: { logging: { filter: makeTelemetryFilterString({ core: 'ERROR', other: 'ERROR' }) } },
      shutdownSignals: [],
    });
  } catch (error) {
    if (!(error instanceof IllegalStateError)) throw error;
  }
}
