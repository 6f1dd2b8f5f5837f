import {
  condition,
  getExternalWorkflowHandle,
  ParentClosePolicy,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { ChildResult } from '../src/contract/activities.ts';
import { CONTROL, CUT_SIGNAL, RUN_WORKFLOW } from '../src/contract/names.ts';
import { hasPassed, timeLeft } from '../src/core/budget.ts';
import { childDeadline, childRunId, reportBackMs } from '../src/core/children.ts';
import type { Control } from '../src/core/control.ts';
import { cutToolCall } from '../src/core/ending.ts';
import type { ChildCall, EventBody } from '../src/core/events.ts';
import type { OpenCall } from '../src/core/run-state.ts';
import { describeFailure, readRecordLocally, looksUpUsage } from './run-activity.ts';
import type { Run } from './run.ts';
import type { Origin } from './start-run.ts';

export interface ChildOptions extends Origin {
  /** Whether to stop the child, though the run is not over. */
  isCut(this: void): boolean;
  /** The next control to send to the child, if there is one. Call `take` to mark it as sent. */
  toPassOn?(this: void): { control: Control; take(): void } | undefined;
}

/** Runs a sub-agent or a phase as a child workflow, whose deadline follows its parent's. */
export async function runChild(
  run: Run,
  call: Pick<OpenCall, 'id' | 'name'>,
  child: ChildCall,
  { isCut, toPassOn, ...origin }: ChildOptions,
): Promise<{ ended: EventBody; result?: ChildResult }> {
  if (run.isOver() || isCut()) return { ended: cutToolCall(call, false, run.cutReason()) };

  const runId = childRunId(run.state.runId, call.id);
  const startedAt = Date.now();
  const deadline = (): string | undefined => toIso(childDeadline(run.state, child, startedAt));
  let toldDeadline = deadline();
  let hasStarted = false;
  let settled: { result: ChildResult } | { error: unknown } | undefined;

  run.emit({ type: 'tool_call_started', id: call.id, name: call.name, runId });
  const args = [{ agent: child.agent, prompt: child.prompt, deadline: toldDeadline }, origin];
  const started = startChild(RUN_WORKFLOW, {
    workflowId: runId,
    args,
    taskQueue: run.taskQueue,
    workflowTaskTimeout: workflowInfo().taskTimeoutMs,
    parentClosePolicy: ParentClosePolicy.REQUEST_CANCEL,
  });
  started
    .then((handle) => {
      hasStarted = true;
      return handle.result();
    })
    .then(
      (result: ChildResult) => (settled = { result }),
      (error: unknown) => (settled = { error }),
    );

  const isDone = (): boolean => settled !== undefined || run.isOver() || isCut();
  // A signal that reached Temporal before the child had started would be lost.
  await condition(() => hasStarted || isDone());
  while (!isDone()) {
    const next = toPassOn?.();
    next?.take();
    if (next) await signalControl(runId, next.control);
    else if (deadline() !== toldDeadline)
      await signalControl(runId, { type: 'set_deadline', deadline: (toldDeadline = deadline())! });
    else await condition(() => isDone() || deadline() !== toldDeadline || toPassOn?.() !== undefined);
  }

  const isCutShort = settled === undefined;
  // A last phase that is cut may already have its answer in its record, and the run then completes. `cutReason` can fix
  // the run's ending, so for a phase it is called only after the record has been read.
  const earlyReason = isCutShort && !(run.policy.savesWork && run.policy.phases) ? run.cutReason() : undefined;
  if (isCutShort) {
    started.then(() => getExternalWorkflowHandle(runId).signal(CUT_SIGNAL)).catch(() => {});
    const waitMs = Math.floor(reportBackMs(timeLeft(run.state.deadline, Date.now())));
    if (waitMs > 0) await condition(() => settled !== undefined || hasPassed(run.state.deadline, Date.now()), waitMs);
  }
  const readRecord = (): Promise<ChildResult | null | undefined> => {
    const request = { runId, deadline: toldDeadline === undefined ? null : Date.parse(toldDeadline), now: Date.now() };
    return readRecordLocally(run, (local) => local.timeboxReadChild(request));
  };
  if (run.policy.savesWork && !hasWholeReport(settled, isCutShort)) {
    const result = await readRecord();
    if (result && !hasWholeReport(settled, isCutShort)) settled = { result };
  }
  const isAnswered = settled !== undefined && 'result' in settled && settled.result.reason === null;
  const cutBy = earlyReason ?? (isCutShort && !isAnswered ? run.cutReason() : undefined);

  const ended = { type: 'tool_call_ended', id: call.id, name: call.name } as const;
  if (settled === undefined || (cutBy && 'error' in settled)) return { ended: cutToolCall(call, true, cutBy!) };
  if ('error' in settled) {
    const text = describeFailure(settled.error);
    // A child that was terminated has no result, but its calls were paid for.
    const usage = hasStarted && looksUpUsage(run) ? (await readRecord())?.usage : undefined;
    return { ended: { ...ended, state: 'failed', text, usage } };
  }

  const { result } = settled;
  const state = result.reason === null ? 'succeeded' : 'failed';
  const reason = result.reason === null ? undefined : (cutBy ?? result.reason);
  const { usage, answeredBy, forced } = result;
  run.warn(result.warnings);
  return {
    ended: { ...ended, state, reason, text: reportOf(result), usage, answeredBy, forced: forced || undefined },
    result,
  };
}

/**
 * Whether the child's ending has all that there is to report, so that its record need not be read. A child whose store
 * was slow ends without its handover. A child that failed by itself has only its error.
 */
function hasWholeReport(
  settled: { result: ChildResult } | { error: unknown } | undefined,
  isCutShort: boolean,
): boolean {
  if (settled === undefined) return false;
  return 'result' in settled ? !settled.result.provisional || settled.result.output !== null : !isCutShort;
}

/** Signalling a child that has just ended fails. The child no longer needs the control, so the error is ignored. */
async function signalControl(runId: string, control: Control): Promise<void> {
  await getExternalWorkflowHandle(runId)
    .signal(CONTROL, control)
    .catch(() => {});
}

function reportOf({ agent, reason, error, output, draft, handover }: ChildResult): string {
  if (reason === null) return asText(output);
  const work = output === null ? handover : asText(output);
  return [
    `The agent "${agent}" stopped before it was done (${reason}).`,
    error ? ` ${error}` : '',
    draft ? ` Its draft of an answer, from after step ${draft.step}:\n\n${asText(draft.output)}` : '',
    work ? `${draft ? '\n\n' : ' '}Its work so far:\n\n${work}` : '',
  ].join('');
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function toIso(instant: number | null): string | undefined {
  return instant === null ? undefined : new Date(instant).toISOString();
}
