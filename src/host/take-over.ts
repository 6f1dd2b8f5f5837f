import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import type { Client } from '@temporalio/client';
import { optionalTsToMs } from '@temporalio/common/time';
import { describeWorkflow, isOpen, type Description } from '../client/run-description.ts';
import type { RunSource } from '../client/run-source.ts';
import { grpcCodeOf, isTemporalError } from '../client/temporal-errors.ts';
import { afterRunId, HOST_QUEUE, MOVE_SIGNAL, MOVED_TO_FIELD, REMAINING_QUERY } from '../contract/names.ts';
import { commandOf } from '../local-server/processes.ts';
import { readDescendants } from '../store/read-run.ts';

/** The queues of the first release have this prefix too, but do not name their process. */
const OWN_QUEUE_PREFIX = 'timebox-own-';
/** A process that answers no query, or takes no task, for this long is taken for gone. One that can be seen to live has longer. */
const SILENCE_MS = { unseen: 3000, alive: 15_000 };
/** gRPC's DEADLINE_EXCEEDED, and the FAILED_PRECONDITION with which Temporal says that nobody polls a queue. */
const UNANSWERED_CODES = new Set<number | undefined>([4, 9]);
/** The state of a workflow task or an activity that no worker has taken, in Temporal's protocol. */
const SCHEDULED = 1;

/** The own queues of the hosts in this process that are open. */
export const openQueues = new Set<string>();

/** A name for a host's own task queue. It names the process, so that another on this machine can see when that has died. */
export function newOwnQueue(): string {
  return `${OWN_QUEUE_PREFIX}${randomBytes(8).toString('hex')}-${process.pid}@${hostname()}`;
}

/** Whether a task queue belongs to one process. The workers of any other queue look after its runs together. */
export function isOwnQueue(taskQueue: string): boolean {
  return taskQueue.startsWith(OWN_QUEUE_PREFIX);
}

/** The task queue that a workflow's activities go to. */
export function ownerQueueOf({ memo, taskQueue }: Description): string {
  return (memo?.[MOVED_TO_FIELD] as string | undefined) ?? taskQueue;
}

/** What a take-over needs of the host that makes it. */
export interface NewOwner {
  taskQueue: string;
  /** Starts to poll `taskQueue`. */
  startWorker(): Promise<void>;
  /** Whether the host takes the workflow tasks of another queue. */
  isCovering(taskQueue: string): boolean;
  /** Starts to take the workflow tasks of another queue, and returns the function that stops. */
  cover(taskQueue: string): Promise<() => Promise<void>>;
}

/**
 * Carries one run on from a process that is gone.
 *
 * Polling that process's queue would bring its other runs' calls too, whose code this process does not have. So the run
 * is told to send its activities to the new owner's queue. Its workflow stays on the old queue until its next model call,
 * and until then the new owner takes that queue's workflow tasks, which run nobody's code.
 */
export class TakeOver {
  readonly #client: Client;
  readonly #owner: NewOwner;
  /** The workflows of the run, its children and their hooks that may be open. */
  readonly #workflowIds: Set<string>;
  readonly #abandonedQueues = new Set<string>();
  readonly #signalled = new Set<string>();
  readonly #covered = new Map<string, () => Promise<void>>();

  static async prepare({ client, record, runId }: RunSource, owner: NewOwner): Promise<TakeOver> {
    return new TakeOver(client, owner, [runId, ...(await readDescendants(record))]);
  }

  private constructor(client: Client, owner: NewOwner, workflowIds: string[]) {
    this.#client = client;
    this.#owner = owner;
    this.#workflowIds = new Set(workflowIds);
  }

  /** Moves each workflow whose owner is gone. Returns whether all are now on the new owner's queue, or have closed. */
  async advance(): Promise<boolean> {
    const { taskQueue } = this.#owner;
    const elsewhere = (await this.#openWorkflows()).filter(
      (workflow) => workflow.taskQueue !== taskQueue || ownerQueueOf(workflow) !== taskQueue,
    );
    const liveQueues = new Set<string>();
    const queuesToCover = new Set<string>();
    for (const workflow of elsewhere) {
      const queue = ownerQueueOf(workflow);
      if (queue !== taskQueue && (liveQueues.has(queue) || !(await this.#isAbandoned(workflow)))) {
        liveQueues.add(queue);
        continue;
      }
      if (queue !== taskQueue) await this.#move(workflow);
      if (workflow.taskQueue !== taskQueue) queuesToCover.add(workflow.taskQueue);
    }
    await this.#coverOnly(queuesToCover);
    return elsewhere.length === 0;
  }

  stop(): Promise<void> {
    return this.#coverOnly(new Set());
  }

  async #openWorkflows(): Promise<Description[]> {
    const open: Description[] = [];
    for (const id of this.#workflowIds) {
      const workflow = await describeWorkflow(this.#client, id);
      if (isOpen(workflow)) {
        open.push(workflow);
        for (const child of workflow.raw.pendingChildren ?? []) this.#workflowIds.add(child.workflowId!);
      } else {
        this.#workflowIds.delete(id);
        if (!id.endsWith(afterRunId(''))) this.#workflowIds.add(afterRunId(id));
      }
    }
    return open;
  }

  async #isAbandoned(workflow: Description): Promise<boolean> {
    const queue = ownerQueueOf(workflow);
    const owner = await processOf(queue);
    const isAbandoned =
      owner === 'dead' ||
      this.#abandonedQueues.has(queue) ||
      // This host would answer the query itself.
      this.#owner.isCovering(queue) ||
      hasUntakenTask(workflow, SILENCE_MS[owner]) ||
      (await ignoresQuery(this.#client, workflow.workflowId, SILENCE_MS[owner]));
    if (isAbandoned) this.#abandonedQueues.add(queue);
    return isAbandoned;
  }

  async #move(workflow: Description): Promise<void> {
    const { workflowId, runId } = workflow;
    const key = `${runId} ${ownerQueueOf(workflow)}`;
    if (this.#signalled.has(key)) return;
    await this.#owner.startWorker();
    const { workflowService, options } = this.#client;
    // Otherwise the signal would first be offered to the dead worker that had the workflow cached.
    await workflowService
      .resetStickyTaskQueue({ namespace: options.namespace, execution: { workflowId } })
      .catch(() => {});
    await this.#client.workflow.getHandle(workflowId).signal(MOVE_SIGNAL, this.#owner.taskQueue).catch(unlessNotFound);
    this.#signalled.add(key);
  }

  async #coverOnly(queues: Set<string>): Promise<void> {
    for (const queue of queues) if (!this.#covered.has(queue)) this.#covered.set(queue, await this.#owner.cover(queue));
    for (const [queue, stop] of this.#covered) if (!queues.has(queue) && this.#covered.delete(queue)) await stop();
  }
}

/** What this machine shows of an own queue's process. Seeing that it is dead needs no wait for a heartbeat to be missed. */
export async function processOf(taskQueue: string): Promise<'alive' | 'dead' | 'unseen'> {
  const [, pid, machine] = HOST_QUEUE.exec(taskQueue) ?? [];
  if (machine !== hostname()) return 'unseen';
  // A container that restarts has the same process id again.
  const isAlive = Number(pid) === process.pid ? openQueues.has(taskQueue) : (await commandOf(Number(pid))) !== '';
  return isAlive ? 'alive' : 'dead';
}

/** A process that carries on another run from the same queue answers queries for this one too, but takes no activity. */
function hasUntakenTask(workflow: Description, silenceMs: number): boolean {
  const { pendingWorkflowTask, pendingActivities } = workflow.raw;
  const queue = ownerQueueOf(workflow);
  const activities = (pendingActivities ?? []).filter(
    ({ activityOptions }) => activityOptions?.taskQueue?.name === queue,
  );
  return [pendingWorkflowTask, ...activities].some(
    (task) => task?.state === SCHEDULED && (optionalTsToMs(task.scheduledTime) ?? Infinity) < Date.now() - silenceMs,
  );
}

/**
 * Only a wait that runs out counts. A server that is down or overloaded says nothing of the worker, and an error of the
 * query itself comes from a live one.
 */
function ignoresQuery(client: Client, workflowId: string, silenceMs: number): Promise<boolean> {
  const query = (): Promise<unknown> => client.workflow.getHandle(workflowId).query(REMAINING_QUERY);
  return client.withDeadline(Date.now() + silenceMs, query).then(
    () => false,
    ({ cause }: Error) => UNANSWERED_CODES.has(grpcCodeOf(cause)),
  );
}

function unlessNotFound(error: unknown): undefined {
  if (!isTemporalError(error, 'WorkflowNotFoundError')) throw error;
}
