import type { Client } from '@temporalio/client';
import { AFTER_RUN_WORKFLOW, afterRunId, RUN_WORKFLOW } from '../contract/names.ts';
import { isChildId, rootRunId } from '../core/children.ts';
import { invalidInput } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { unlessDamaged } from '../store/folder.ts';
import { RunIndex } from '../store/run-index.ts';
import { RunRecord } from '../store/run-record.ts';
import type { Store } from '../store/store.ts';
import { describeWorkflow, isOpen, listReadableWorkflows, memoOf, type Description } from './run-description.ts';
import { RunStateError, unknownRun } from './run-errors.ts';
import { RunSource } from './run-source.ts';

/** Deletes an ended run and its children, from the store and from Temporal. */
export async function removeRun(client: Client, store: Store, id: string): Promise<void> {
  if (rootRunId(id) !== id) {
    throw invalidInput(`Run ${quote(id)} is a part of ${quote(rootRunId(id))}. Remove that one.`);
  }
  const source = new RunSource(client, store, id);
  const isKnown = (await source.record.exists()) || (await source.describe()) !== undefined;
  if (isKnown) await removeFamily(source, await source.record.findChildren(), await runsAwaitingCopy(client, store));
  // For an unknown id too: a removal that was cut short may have left only the run's entry in the index.
  await RunIndex.of(store).dropRemoved();
  if (!isKnown) throw unknownRun(id);
}

/**
 * Deletes the runs that ended before an instant, and returns their ids, newest first. One that is still needed is left.
 */
export async function pruneRuns(client: Client, store: Store, before: number): Promise<string[]> {
  const index = RunIndex.of(store);
  const entries = await index.entries();
  const old = entries.filter(({ runId, startedAt, end }) => !isChildId(runId) && (end?.at ?? startedAt) < before);
  const awaited = await runsAwaitingCopy(client, store);
  const children = new Map<string, string[]>(old.map(({ runId }) => [runId, []]));
  for (const { runId } of entries) if (isChildId(runId)) children.get(rootRunId(runId))?.push(runId);

  const removed: string[] = [];
  try {
    for (const { runId } of old.sort((a, b) => b.startedAt - a.startedAt)) {
      const source = new RunSource(client, store, runId);
      // The index is only a cache, so the run's log is checked before anything is deleted.
      if ((await lastEventAt(source.record)) >= before) continue;
      try {
        await removeFamily(source, children.get(runId)!, awaited);
        removed.push(runId);
      } catch (error) {
        if (!(error instanceof RunStateError)) throw error;
      }
    }
  } finally {
    if (removed.length > 0) await index.dropRemoved();
  }
  return removed;
}

async function removeFamily(root: RunSource, children: string[], awaited: Map<string, string>): Promise<void> {
  const { client, runId, record } = root;
  // The root goes last, so that a removal that was cut short can be made again.
  const family = [...children, runId];
  const workflows = await Promise.all(
    family.flatMap((id) => [afterRunId(id), id]).map((id) => describeIfOurs(client, id)),
  );
  if (isOpen(workflows.at(-1))) throw new RunStateError(`Run ${quote(runId)} is still running. Cancel it first.`);
  for (const id of family) {
    const hasHooksLeft = workflows.some((workflow) => isOpen(workflow) && workflow.workflowId === afterRunId(id));
    const delivery = hasHooksLeft ? await record.sibling(id).hook('deliver').read().catch(unlessDamaged) : undefined;
    if (delivery?.state !== 'retrying') continue;
    throw new RunStateError(
      `Run ${quote(id)} has a delivery that is retried until ${delivery.retryUntil}. Let it finish, attaching the run if its process is gone, or drop it by terminating the workflow ${quote(afterRunId(id))}.`,
    );
  }
  if (workflows.some(isOpen)) {
    throw new RunStateError(`Run ${quote(runId)} has hooks or children to finish. Give it a worker, and try again.`);
  }
  if (awaited.has(runId)) {
    throw new RunStateError(
      `Run ${quote(awaited.get(runId))} resumes ${quote(runId)} and has yet to copy it. Give it a worker, and try again.`,
    );
  }
  for (const workflow of workflows) if (workflow) await deleteWorkflow(client, workflow.workflowId, workflow.runId);
  for (const id of family) await record.sibling(id).remove();
}

/** Maps each run that an open run resumes, and has not copied yet, to the id of that open run. */
async function runsAwaitingCopy(client: Client, store: Store): Promise<Map<string, string>> {
  const awaited = new Map<string, string>();
  const query = `WorkflowType = "${RUN_WORKFLOW}" AND ExecutionStatus = "Running"`;
  for await (const workflow of listReadableWorkflows(client, query)) {
    const [{ workflowId }, { resumes }] = [workflow, memoOf(workflow)];
    if (resumes && !(await new RunRecord(store, workflowId).inherited().read())) awaited.set(resumes, workflowId);
  }
  return awaited;
}

/** Each part of a run that continued as new has a history of its own, and names the part before it. */
async function deleteWorkflow(client: Client, workflowId: string, lastRunId: string): Promise<void> {
  const { namespace } = client.options;
  for (let runId: string | null | undefined = lastRunId; runId;) {
    const execution: { workflowId: string; runId: string } = { workflowId, runId };
    const page = await client.workflowService
      .getWorkflowExecutionHistory({ namespace, execution, maximumPageSize: 1 })
      .catch(() => undefined);
    if (page === undefined) return;
    await client.workflowService.deleteWorkflowExecution({ namespace, workflowExecution: execution });
    runId = page.history?.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId;
  }
}

/** Returns `undefined` for another application's workflow that happens to have the id, so that it is never deleted. */
async function describeIfOurs(client: Client, workflowId: string): Promise<Description | undefined> {
  const description = await describeWorkflow(client, workflowId);
  return description && [RUN_WORKFLOW, AFTER_RUN_WORKFLOW].includes(description.type) ? description : undefined;
}

/** The time of the log's last event. It is 0 for a damaged log, which is then pruned by the time in its index entry. */
async function lastEventAt(record: RunRecord): Promise<number> {
  const lastBatch = record.batch((await record.countBatches()) - 1);
  return (await lastBatch.read().catch(unlessDamaged))?.at(-1)?.at ?? 0;
}
