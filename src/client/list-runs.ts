import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import { HOST_QUEUE, MEMO_FIELD, RUN_WORKFLOW } from '../contract/names.ts';
import { hasPassed } from '../core/budget.ts';
import { isChildId } from '../core/children.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { indexEntryOf, RunIndex, type IndexEntry } from '../store/run-index.ts';
import type { Store } from '../store/store.ts';
import { placeInBatch } from './batch-request.ts';
import { withChildren } from './child-runs.ts';
import { parseCursor, type ListPosition, type ListQuery } from './list-options.ts';
import { isUnreachable, SILENCE_MS, whileReachable } from './reach-server.ts';
import {
  boundsOf,
  isOpen,
  listReadableWorkflows,
  memoOf,
  eventsFromInput,
  eventsFromMemo,
  withMemo,
  type ListedWorkflow,
} from './run-description.ts';
import { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';

const CONCURRENT_RUNS = 50;
/**
 * Temporal's list of workflows runs a moment behind, so this many of the runs that it calls open are asked about
 * singly.
 */
const MOST_RECHECKED = 100;

/** By run id: the workflows whose records may not tell how they stand, since they are open or were terminated. */
type Workflows = Map<string, ListedWorkflow & { isRunning: boolean }>;

/**
 * The runs in the store, and those that Temporal has and no worker has seen, newest first. Children are left out.
 * The index picks the candidates, and a status is read only for those that the page needs.
 */
export async function listRuns(client: Client, store: Store, query: ListQuery): Promise<RunStatus<unknown>[]> {
  const index = RunIndex.of(store);
  // Temporal is asked before the index is read. A run that ends between the two is then found in at least one of them.
  const listed = await listIfReachable(client, index);
  const workflows: Workflows = listed ?? new Map();
  const recorded = (await index.entries()).filter(({ agent }) => agent !== undefined);
  const all = [...recorded, ...(await unrecordedEntries(client, workflows, recorded, query))];
  const after = typeof query.after === 'string' ? positionOf(query.after, all) : query.after;
  const wanted = all.filter((entry) => matches(entry, query));

  const matching = (query.foldsBatches ? withBatchesFolded(wanted) : wanted)
    .filter((entry) => !after || comesAfter(entry, after))
    .sort(newestFirst);
  const sourceOf = ({ runId }: IndexEntry): RunSource => new RunSource(client, store, runId);
  const candidates = query.statuses
    ? await narrowByStatus(matching, query.statuses, { workflows, index, sourceOf })
    : matching;

  const page: RunStatus<unknown>[] = [];
  const outdated: IndexEntry[] = [];
  for (let next = 0; next < candidates.length && page.length < query.limit;) {
    // A status filter may refuse many in a row, and each run with no worker takes seconds to say so.
    const count = Math.max(query.limit - page.length, next === 0 ? 0 : CONCURRENT_RUNS);
    const entries = candidates.slice(next, (next += count));
    const statuses = await pLimit(CONCURRENT_RUNS).map(entries, (entry) =>
      statusOrNothing(sourceOf(entry), listed !== undefined),
    );
    for (const [place, status] of statuses.entries()) {
      const entry = entries[place]!;
      if (status === undefined) continue;
      // The id was removed and used again, and the index has missed that.
      const isOtherRun = entry.end !== undefined && Date.parse(status.startedAt) !== entry.startedAt;
      if (isOtherRun) outdated.push(entry);
      else if (query.statuses?.includes(status.status) ?? true) page.push(status);
    }
  }

  const renewed = await index.refresh(outdated);
  const isRenewed = renewed.some(({ runId, startedAt }) =>
    outdated.some((old) => old.runId === runId && old.startedAt < startedAt),
  );
  return isRenewed ? listRuns(client, store, query) : page.slice(0, query.limit);
}

/**
 * Keeps only the first run of each batch, so that the batch's position in the list does not change as more of its runs
 * start.
 */
function withBatchesFolded(entries: IndexEntry[]): IndexEntry[] {
  const oldestLast = entries.toSorted(newestFirst);
  return [...new Map(oldestLast.map((entry) => [placeInBatch(entry.labels)?.batch ?? entry, entry])).values()];
}

/** Returns `undefined` if Temporal is out of reach, and the store has runs to list without it. */
async function listIfReachable(client: Client, index: RunIndex): Promise<Workflows | undefined> {
  const hasRecords = async (): Promise<boolean> => (await index.entries()).length > 0;
  const silenceMs = async (): Promise<number> => SILENCE_MS[(await hasRecords()) ? 'withRecord' : 'withNothing'];
  try {
    return await whileReachable(client, () => listWorkflows(client), silenceMs);
  } catch (error) {
    if (isUnreachable(error) && (await hasRecords())) return undefined;
    throw error;
  }
}

async function listWorkflows(client: Client): Promise<Workflows> {
  const workflows: Workflows = new Map();
  const query = `WorkflowType = "${RUN_WORKFLOW}" AND (ExecutionStatus = "Running" OR ExecutionStatus = "Terminated")`;
  for await (const { taskQueue, ...workflow } of listReadableWorkflows(client, query)) {
    const { workflowId, startTime, isRunning } = workflow;
    if (isChildId(workflowId) || (workflows.get(workflowId)?.startTime ?? 0) > startTime) continue;
    // A run that a host started never gets `startedAt` in its memo, though a worker has had it from the start. It is
    // added here, so that the run is not taken for one that no worker saw.
    const started = HOST_QUEUE.test(taskQueue) && !isRunning ? { startedAt: startTime.getTime() } : {};
    const ours = workflow.memo?.[MEMO_FIELD];
    workflows.set(workflowId, { ...workflow, memo: { [MEMO_FIELD]: ours && { ...started, ...ours } } });
  }
  return workflows;
}

/** Entries for the runs that wait for their first worker, or that were terminated while they did. */
async function unrecordedEntries(
  client: Client,
  workflows: Workflows,
  recorded: IndexEntry[],
  { words }: ListQuery,
): Promise<IndexEntry[]> {
  const ids = new Set(recorded.map(({ runId }) => runId));
  // A worker puts the start in the memo. A closed run that has one and no record here belongs to another store.
  const unrecorded = [...workflows.values()].filter(
    (workflow) => !ids.has(workflow.workflowId) && (workflow.isRunning || memoOf(workflow).startedAt === undefined),
  );
  const entries = await pLimit(CONCURRENT_RUNS).map(unrecorded, async (listed) => {
    // The history is gone if the workflow has just been deleted. The memo alone is then used.
    const workflow = await withMemo(client, listed).catch(() => listed);
    const outline = eventsFromMemo(workflow);
    const needsWholePrompt = words.length > 0 && (memoOf(workflow).prompt?.endsWith('…') ?? true);
    return indexEntryOf(needsWholePrompt ? await eventsFromInput(client, workflow).catch(() => outline) : outline);
  });
  return entries.filter((entry) => entry !== undefined);
}

/** Leaves out the runs that are known to have none of `statuses`. Those that remain may have one. */
async function narrowByStatus(
  entries: IndexEntry[],
  statuses: RunStatus['status'][],
  { workflows, index, sourceOf }: { workflows: Workflows; index: RunIndex; sourceOf: (entry: IndexEntry) => RunSource },
): Promise<IndexEntry[]> {
  const unended = entries.filter(({ end }) => end === undefined);
  const refreshed = await index.refresh(unended.filter(({ runId }) => !workflows.has(runId)));
  const ends = new Map(refreshed.map(({ runId, end }) => [runId, end]));

  const open = statuses.includes('running') ? [] : unended.filter(({ runId }) => workflows.get(runId)?.isRunning);
  const justClosed = new Set<IndexEntry>();
  await pLimit(CONCURRENT_RUNS).map(open.slice(0, MOST_RECHECKED), async (entry) => {
    if (!isOpen(await sourceOf(entry).describe())) justClosed.add(entry);
  });

  return entries.filter((entry) => {
    const end = entry.end ?? ends.get(entry.runId);
    if (end) return statuses.includes(end.status);
    const workflow = workflows.get(entry.runId);
    if (workflow === undefined || justClosed.has(entry)) return true;
    if (!workflow.isRunning) return statuses.includes('cancelled');
    return statuses.includes('running') || hasPassed(boundsOf(workflow).deadline, Date.now());
  });
}

/**
 * Returns `undefined` for a run whose record cannot be read, or that is being removed, so that one such run does not
 * fail the whole list.
 */
export async function statusOrNothing(
  source: RunSource,
  isReachable: boolean,
): Promise<RunStatus<unknown> | undefined> {
  try {
    const recorded = await source.recordedResult().catch(() => undefined);
    const status = recorded ?? (await (isReachable ? source.status() : source.statusBy('unreachable')));
    // With no worker, asking each level of children would take seconds more, and find no worker there either.
    return status.workerUnavailable ? status : await withChildren(source, status);
  } catch (error) {
    if (!(error instanceof TimeboxError || isTemporalError(error, 'WorkflowNotFoundError'))) throw error;
    return undefined;
  }
}

function matches({ agent, labels, startedAt, words = '' }: IndexEntry, query: ListQuery): boolean {
  return (
    startedAt >= query.since &&
    startedAt < query.until &&
    (query.agent === undefined || agent === query.agent) &&
    query.labels.every(([key, value]) => labels?.[key] === value) &&
    query.words.every((word) => words.includes(word))
  );
}

function positionOf(after: string, entries: IndexEntry[]): ListPosition {
  const position = entries.find(({ runId }) => runId === after) ?? parseCursor(after);
  if (position) return position;
  throw invalidInput(
    `There is no run ${quote(after)} to list after. Give the id of another run of the last page, or that page's cursor.`,
  );
}

function comesAfter(entry: ListPosition, position: ListPosition): boolean {
  return entry.runId !== position.runId && newestFirst(position, entry) < 0;
}

export function newestFirst(a: ListPosition, b: ListPosition): number {
  return b.startedAt - a.startedAt || (a.runId < b.runId ? -1 : 1);
}
