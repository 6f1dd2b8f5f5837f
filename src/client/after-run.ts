import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { AFTER_RUN_WORKFLOW, afterRunId } from '../contract/names.ts';
import { rootRunId } from '../core/children.ts';
import type { RunStatus } from '../core/run-status.ts';
import { readDescendants } from '../store/read-run.ts';
import { describeWorkflow, isOpen, listReadableWorkflows, type Description } from './run-description.ts';
import type { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';

/**
 * The longest pause is shorter than the first wait between two attempts at a delivery, so that no such wait is missed.
 */
const POLL_MS = { first: 20, longest: 500 };

/**
 * Whether a run's hooks cannot start until a worker, the server or the store comes back. That is not so if the worker
 * is only slow.
 */
export function areHooksHeldUp({ provisional, workerUnavailable, storeError }: RunStatus<unknown>): boolean {
  return provisional === true && (workerUnavailable === true || storeError !== undefined);
}

/** Waits for the hooks of a run and of its children, as far as those runs have ended. A delivery may take days. */
export async function awaitHooks({ client, record, runId }: RunSource): Promise<void> {
  await Promise.all([runId, ...(await readDescendants(record))].map((id) => awaitWorkflow(client, afterRunId(id))));
}

/**
 * Like `awaitHooks`, for a process that is about to exit: it waits for an attempt at a delivery, but not for the next
 * one. Returns the ids of the runs whose delivery is left waiting.
 */
export async function awaitHooksButNotRetries({ client, record, runId }: RunSource): Promise<string[]> {
  const ids = [runId, ...(await readDescendants(record))];
  const left = await Promise.all(
    ids.map(async (id) => {
      for (let pauseMs = POLL_MS.first; ; pauseMs = Math.min(2 * pauseMs, POLL_MS.longest)) {
        const workflow = await describeWorkflow(client, afterRunId(id));
        if (!isOpen(workflow)) return [];
        if (isBetweenAttempts(workflow)) return [id];
        await sleep(pauseMs);
      }
    }),
  );
  return left.flat();
}

/**
 * Whether a delivery is waiting for its next attempt. The record cannot tell: just after `attach` it still says
 * `retrying`, though an attempt is about to start. But a workflow that has begun and has no task or activity pending
 * must be waiting for a timer, and this workflow's only timer is the delivery's.
 */
function isBetweenAttempts({ historyLength, raw }: Description): boolean {
  return historyLength > 2 && !raw.pendingWorkflowTask && !raw.pendingActivities?.length;
}

/** Whether a run, or one of its children, has hooks that are not over. */
export async function hasHooksLeft({ client, record, runId }: RunSource): Promise<boolean> {
  const ids = [runId, ...(await readDescendants(record))];
  return (await Promise.all(ids.map((id) => describeWorkflow(client, afterRunId(id))))).some(isOpen);
}

/** The ids of the runs that have hooks left. A child counts for the run at its top, since that is the one to attach. */
export async function listRunsWithHooksLeft(client: Client): Promise<string[]> {
  const ids = new Set<string>();
  const query = `WorkflowType = "${AFTER_RUN_WORKFLOW}" AND ExecutionStatus = "Running"`;
  for await (const { workflowId } of listReadableWorkflows(client, query)) {
    ids.add(rootRunId(workflowId.slice(0, -afterRunId('').length)));
  }
  return [...ids];
}

/** Waits until a workflow has closed, however it does. One that Temporal does not know counts as closed. */
export async function awaitWorkflow(client: Client, workflowId: string): Promise<void> {
  try {
    await client.workflow.getHandle(workflowId).result();
  } catch (error) {
    if (!(isTemporalError(error, 'WorkflowNotFoundError') || isTemporalError(error, 'WorkflowFailedError')))
      throw error;
  }
}
