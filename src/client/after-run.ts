import { WorkflowFailedError, WorkflowNotFoundError, type Client } from '@temporalio/client';
import { afterRunId } from '../contract/names.ts';
import type { RunStatus } from '../core/run-status.ts';
import { readDescendants } from '../store/read-run.ts';
import type { RunSource } from './run-source.ts';

/** Whether a run's hooks wait for a worker, a server or a store to come back. A worker that is only slow goes on to them. */
export function areHooksHeldUp({ provisional, workerUnavailable, storeError }: RunStatus<unknown>): boolean {
  return provisional === true && (workerUnavailable === true || storeError !== undefined);
}

/** Waits for the hooks of a run and of its children, as far as those runs have ended. */
export async function awaitHooks({ client, record, runId }: RunSource): Promise<void> {
  await Promise.all([runId, ...(await readDescendants(record))].map((id) => awaitWorkflow(client, afterRunId(id))));
}

/** Waits until a workflow has closed, however it does. One that Temporal does not know counts as closed. */
export async function awaitWorkflow(client: Client, workflowId: string): Promise<void> {
  try {
    await client.workflow.getHandle(workflowId).result();
  } catch (error) {
    if (!(error instanceof WorkflowNotFoundError || error instanceof WorkflowFailedError)) throw error;
  }
}
