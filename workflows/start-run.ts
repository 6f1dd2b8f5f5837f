import { ApplicationFailure, patched, proxyLocalActivities, upsertMemo, workflowInfo } from '@temporalio/workflow';
import type { Activities } from '../src/contract/activities.ts';
import { MEMO_FIELD, type RunMemo } from '../src/contract/names.ts';
import { checkRunInput, checkSettings, reserveFits, settingsOf, type RunInput } from '../src/contract/run-input.ts';
import { timeLeft } from '../src/core/budget.ts';
import { inheritPolicy } from '../src/core/children.ts';
import type { EventOf, Lineage, LogEvent, LogTail } from '../src/core/events.ts';
import { RESUME_MESSAGE } from '../src/core/messages.ts';
import type { RunSettings } from '../src/core/policy.ts';
import { initialState, promptStart, type RunState } from '../src/core/run-state.ts';
import { rootMessage } from '../src/core/text.ts';
import { runRecordActivity } from './run-activity.ts';
import type { Carried, Run } from './run.ts';

const LOCAL_OPEN_MS = 1000;

/** Where a workflow comes from, if not from a plain client: a host, an earlier part of the same run, or a parent. */
export interface Origin {
  /** Set when the run was started on a host's own task queue. */
  isHosted?: true;
  /** The span that a client started the run in. */
  traceparent?: string;
  carried?: Carried;
  lineage?: Lineage;
  settings?: RunSettings;
}

/** Sets the deadline, from when Temporal accepted the run and not from when a worker first saw it. */
export function startRun(input: RunInput, origin: Origin | undefined): Carried {
  if (origin?.carried) return origin.carried;
  const { workflowId: runId, startTime } = workflowInfo();
  const at = startTime.getTime();
  const deadline = deadlineOrFail(input, at);
  const { agent, prompt } = input;
  const resumes = input.resume ?? undefined;
  const messages = input.messages ?? undefined;
  const settings = origin?.settings ?? settingsOf(input);
  const { lineage, traceparent } = origin ?? {};

  const started: EventOf<'run_started'> = {
    type: 'run_started',
    runId,
    agent,
    deadline,
    settings,
    resumes,
    lineage,
    labels: input.labels ?? undefined,
    context: input.context ?? undefined,
    ...(messages && { messages, prompt: promptStart(prompt) }),
    traceparent,
    at,
  };
  const batch: LogEvent[] = [started];
  if (resumes) batch.push({ type: 'message', kind: 'resume', text: RESUME_MESSAGE, at });
  if (prompt && !messages) batch.push({ type: 'message', kind: 'prompt', text: prompt, at });

  const state = { ...initialState(started), prompt: promptStart(prompt) };
  // A run that a host started already has all that a client needs in its memo, and changing a memo is costly for the
  // server.
  if (!origin?.isHosted) upsertMemo(memoFor(state));
  return { state, log: { length: 1, batches: [batch] } };
}

export function memoFor({ agent, startedAt, deadline, resumes, labels, prompt }: RunState): Record<string, RunMemo> {
  return { [MEMO_FIELD]: { agent, startedAt, deadline, resumes, labels, prompt } };
}

export async function openRun(run: Run, origin: Origin | undefined): Promise<void> {
  const { agent, resumes, settings, lineage, startedAt } = run.state;
  run.noteOutage(startedAt);
  const open = (activities: Activities, tail: LogTail): ReturnType<Activities['timeboxOpenRun']> =>
    activities.timeboxOpenRun({ tail, agent, resumes, rootId: lineage?.rootId });
  const opened =
    (origin?.isHosted && mayOpenLocally(run) && (await openLocally(run, open))) || (await runRecordActivity(run, open));
  if (opened === undefined) return;
  const { policy, contextTokens } = opened.value;
  run.emit({ type: 'agent_opened', policy: inheritPolicy({ ...policy, ...settings }, lineage), contextTokens });
}

/**
 * Whether a local activity may open the run, which saves a round trip to the server. On a host's own queue, the worker
 * that has the workflow has the agent too. But a local activity runs before the server accepts this workflow task, and
 * the task may be tried again. So it may store only the first batch, which is the same at every try.
 */
function mayOpenLocally({ log, state, taskQueue }: Run): boolean {
  return taskQueue === workflowInfo().taskQueue && state.resumes === undefined && log.isAtStart;
}

/**
 * Returns `undefined` if the local activity fails or is slow. An ordinary activity, which can be retried and cut, then
 * opens the run.
 */
function openLocally<Value>(
  run: Run,
  open: (activities: Activities, tail: LogTail) => Promise<Value>,
): Promise<{ value: Value } | undefined> {
  const startToCloseTimeout = Math.min(LOCAL_OPEN_MS, timeLeft(run.state.deadline, Date.now()));
  const local = proxyLocalActivities<Activities>({ startToCloseTimeout, retry: { maximumAttempts: 1 } });
  return run.log
    .send((tail) => open(local, tail))
    .then(
      (value) => ({ value }),
      () => undefined,
    );
}

function deadlineOrFail(input: RunInput, startedAt: number): number | null {
  try {
    const deadline = checkRunInput(input, startedAt);
    // The first release also refused a reserve that had stopped fitting on its way here, and those histories must replay.
    const leftMs = deadline !== null && deadline > startedAt ? deadline - startedAt : Infinity;
    if (!reserveFits(input, leftMs) && !patched('late-reserve')) checkSettings(input, leftMs);
    return deadline;
  } catch (error) {
    // Any other kind of error would fail only the workflow task, which Temporal retries for ever.
    throw ApplicationFailure.nonRetryable(rootMessage(error), 'invalid_input');
  }
}
