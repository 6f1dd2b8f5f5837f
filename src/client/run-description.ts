import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import type { Payload } from '@temporalio/common';
import { tsToDate } from '@temporalio/common/time';
import { MEMO_FIELD, type RunMemo } from '../contract/names.ts';
import { checkRunInput, type RunInput } from '../contract/run-input.ts';
import type { LogEvent } from '../core/events.ts';
import { promptStart } from '../core/run-state.ts';
import type { RunResult } from '../core/run-status.ts';
import { isTemporalError } from './temporal-errors.ts';

/** Temporal's `HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT`. */
const CLOSE_EVENT_ONLY = 2;

/** What Temporal says of a run with no worker's help. */
export type Description = WorkflowExecutionDescription;

/** The part of a description that Temporal's list of workflows has too. */
export type ListedWorkflow = Pick<WorkflowExecutionInfo, 'workflowId' | 'runId' | 'startTime' | 'memo'>;

/** Returns `undefined` if Temporal never had the workflow, or has deleted it. */
export async function describeWorkflow(client: Client, workflowId: string): Promise<Description | undefined> {
  try {
    return await client.workflow.getHandle(workflowId).describe();
  } catch (error) {
    if (isTemporalError(error, 'WorkflowNotFoundError')) return undefined;
    throw error;
  }
}

/**
 * Lists the workflows that match `query`, but for those whose memo cannot be decoded. Such a run belongs to an application
 * with another codec in the same namespace. The client's own `list` throws at it, which would hide all the others.
 */
export async function* listReadableWorkflows(
  client: Client,
  query: string,
): AsyncGenerator<ListedWorkflow & { taskQueue: string; isRunning: boolean }> {
  const { namespace } = client.options;
  let nextPageToken: Uint8Array | undefined;
  do {
    const page = await client.workflowService.listWorkflowExecutions({ namespace, query, nextPageToken });
    for (const { execution, memo, startTime, closeTime, taskQueue } of page.executions) {
      const payload = memo?.fields?.[MEMO_FIELD];
      const ours = payload && (await decodePayload(client, payload).catch(() => null));
      if (ours === null) continue;
      yield {
        workflowId: execution!.workflowId!,
        runId: execution!.runId!,
        startTime: tsToDate(startTime!),
        memo: { [MEMO_FIELD]: ours },
        taskQueue: taskQueue ?? '',
        isRunning: !closeTime,
      };
    }
    nextPageToken = page.nextPageToken;
  } while (nextPageToken.length > 0);
}

export function isOpen(description: Description | undefined): description is Description & { closeTime: undefined } {
  return description?.status.name === 'RUNNING' || description?.status.name === 'CONTINUED_AS_NEW';
}

export function boundsOf(description: ListedWorkflow): { startedAt: number; deadline: number | null } {
  const { startedAt = description.startTime.getTime(), deadline, budgetMs } = memoOf(description);
  return { startedAt, deadline: deadline ?? (budgetMs === undefined ? null : startedAt + budgetMs) };
}

/**
 * Fills in a missing memo from the workflow's input. A run that another Temporal client started has no memo until a
 * worker sees it, and one that the first release started has no prompt in its memo.
 */
export async function withMemo<Info extends ListedWorkflow>(client: Client, description: Info): Promise<Info> {
  const { startedAt, prompt, resumes } = memoOf(description);
  if ((startedAt ?? prompt ?? resumes) !== undefined) return description;
  const accepted = await acceptedInput(client, description);
  if (accepted === undefined) return description;
  const { input, deadline } = accepted;
  const memo: RunMemo = { agent: input.agent, deadline, labels: input.labels, prompt: promptStart(input.prompt) };
  return { ...description, memo: { [MEMO_FIELD]: memo } };
}

/** The first events of a run's log, rebuilt from its memo. The memo has only the start of the prompt. */
export function eventsFromMemo(description: ListedWorkflow, text = memoOf(description).prompt): LogEvent[] {
  const { startedAt: at, deadline } = boundsOf(description);
  const { agent = '', labels } = memoOf(description);
  const runId = description.workflowId;
  const started: LogEvent = { type: 'run_started', runId, agent, deadline, ...(labels && { labels }), at };
  return text == null ? [started] : [started, { type: 'message', kind: 'prompt', text, at }];
}

/** The same events with the whole prompt, which is read from the workflow's input. */
export async function eventsFromInput(client: Client, description: ListedWorkflow): Promise<LogEvent[]> {
  return eventsFromMemo(description, (await acceptedInput(client, description))?.input.prompt);
}

/**
 * The result of a closed workflow. One that has completed is read without `handle.result()`, which is a long poll. A
 * server allows only so many of those at once, and refuses the rest for as long as other callers wait.
 *
 * @throws WorkflowFailedError if the workflow closed in any other way.
 */
export async function resultOf(
  client: Client,
  { workflowId, runId, status }: Description,
): Promise<RunResult<unknown>> {
  if (status.name !== 'COMPLETED') return client.workflow.getHandle(workflowId).result();
  const { history } = await client.workflowService.getWorkflowExecutionHistory({
    namespace: client.options.namespace,
    execution: { workflowId, runId },
    historyEventFilterType: CLOSE_EVENT_ONLY,
  });
  return decodePayload(client, history!.events![0]!.workflowExecutionCompletedEventAttributes!.result!.payloads![0]!);
}

export function memoOf({ memo }: ListedWorkflow): Partial<RunMemo> {
  return memo?.[MEMO_FIELD] ?? {};
}

/** Reads a workflow's input from its history. Returns `undefined` for input that the workflow will refuse. */
async function acceptedInput(
  client: Client,
  { workflowId, runId, startTime }: ListedWorkflow,
): Promise<{ input: RunInput; deadline: number | null } | undefined> {
  const request = { namespace: client.options.namespace, execution: { workflowId, runId }, maximumPageSize: 1 };
  const { history } = await client.workflowService.getWorkflowExecutionHistory(request);
  const [payload] = history?.events?.[0]?.workflowExecutionStartedEventAttributes?.input?.payloads ?? [];
  try {
    const input = await decodePayload<RunInput>(client, payload!);
    return { input, deadline: checkRunInput(input, startTime.getTime()) };
  } catch {
    return undefined;
  }
}

/** Reads a value through the client's codecs. Throws if it was written with others. */
async function decodePayload<Value>({ options }: Client, payload: Payload): Promise<Value> {
  const { payloadCodecs, payloadConverter } = options.loadedDataConverter;
  let payloads = [payload];
  for (const codec of payloadCodecs.toReversed()) payloads = await codec.decode(payloads);
  return payloadConverter.fromPayload<Value>(payloads[0]!);
}
