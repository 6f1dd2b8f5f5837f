import { hasPassed } from './budget.ts';
import { REPORTS_PER_IDLE_TIMEOUT } from './children.ts';
import type { CutReason, EventBody } from './events.ts';
import { missingResult } from './messages.ts';
import { providerWait } from './retry.ts';
import type { RunState } from './run-state.ts';
import { DEADLINE_CAUSE, statusOf, type StopCause } from './stop-cause.ts';

/** How often the model is asked again for an answer that does not fit the agent's `output` schema. */
const MAX_CORRECTIONS = 2;

/**
 * The instant at which a run's idle timeout ends it. Progress is reported only at intervals, so one interval is added.
 * Otherwise a run could be ended just before the report of its progress arrived.
 */
export function idleLimit({ policy, progressAt }: RunState): number | null {
  const timeoutMs = policy?.idleTimeoutMs;
  return timeoutMs ? progressAt + Math.ceil(timeoutMs + timeoutMs / REPORTS_PER_IDLE_TIMEOUT) : null;
}

/** The ending that is due because the deadline or the idle timeout has passed, or `undefined` if neither has. */
export function dueCause(state: RunState, now: number): StopCause | undefined {
  if (hasPassed(state.deadline, now)) return DEADLINE_CAUSE;
  return hasPassed(idleLimit(state), now) ? { reason: 'idle_timeout' } : undefined;
}

/**
 * Decides why a run ends. A cause that is already set stays. Otherwise an ending that came about at or after the
 * deadline is replaced by the deadline.
 */
export function decideStop(
  run: { stop?: StopCause; deadline: number | null },
  proposed: StopCause,
  at: number,
): StopCause {
  return run.stop ?? (hasPassed(run.deadline, at) ? DEADLINE_CAUSE : proposed);
}

/**
 * How the reply to the latest model call ends the run, given that it holds an answer. Returns `undefined` if the run
 * goes on: the model is to correct an invalid answer, or wrote this one before it saw the user's latest message. The
 * workflow and readers of the record both use this, so they agree on when a run is over.
 */
export function causeOfAnswer(
  { inbox, invalidOutputs, modelCall }: RunState,
  answer: { isDone: boolean } | { problem: string },
  { isWorkOver }: { isWorkOver: boolean },
): StopCause | undefined {
  if ('problem' in answer) {
    return invalidOutputs >= MAX_CORRECTIONS ? { reason: 'invalid_output', error: answer.problem } : undefined;
  }
  const forced = modelCall.purpose !== 'step';
  if (!forced && !isWorkOver && inbox.some(({ kind }) => kind === 'steer')) return undefined;
  return { reason: answer.isDone ? null : 'exceeded_max_steps', forced };
}

/**
 * The event that ends a tool call which was cut or never started, so that the model still gets a result for the call.
 */
export function cutToolCall(call: { id: string; name: string }, started: boolean, reason: CutReason): EventBody {
  const state = started ? 'unknown' : 'not_started';
  return { type: 'tool_call_ended', id: call.id, name: call.name, state, reason, text: missingResult(state, reason) };
}

/** The event that ends an invalid tool call. `problem` tells the model what was wrong. */
export function refuseToolCall({ id, name }: { id: string; name: string }, problem: string): EventBody {
  return { type: 'tool_call_ended', id, name, state: 'failed', reason: 'invalid_call', text: problem };
}

/**
 * The events that end a run: one for each open call, one for each queued message of the user's, and then `run_ended`.
 */
export function endingEvents(state: RunState, cause: StopCause): EventBody[] {
  const { modelCall, openCalls, inbox } = state;
  const stop = completionByRound(state, cause) ?? withProviderError(state, cause);
  const reason = cause.reason ?? 'tools_off';
  return [
    ...(modelCall.isOpen ? [{ type: 'model_call_cut', call: modelCall.number, reason } as const] : []),
    ...openCalls.map((call) => cutToolCall(call, call.state === 'running', reason)),
    ...inbox.filter(({ kind }) => kind === 'steer').map((message) => ({ type: 'message', ...message }) as const),
    { type: 'run_ended', status: statusOf(stop), ...stop },
  ];
}

/**
 * Once a round has given an answer, the run completes with that answer whatever ends a later round, even the deadline.
 * The exception is a cancellation, since the caller then wants no answer.
 */
function completionByRound({ round }: RunState, cause: StopCause): StopCause | undefined {
  if (round?.answer === undefined || statusOf(cause) === 'cancelled') return undefined;
  return { reason: null, forced: round.answer.forced ?? false };
}

/** A run that was cut in an outage names the provider's error. "The deadline came" alone would hide the real cause. */
function withProviderError(state: RunState, stop: StopCause): StopCause {
  const wait = stop.reason === null || stop.error !== undefined ? undefined : providerWait(state);
  if (wait === undefined) return stop;
  const since = new Date(wait.since).toISOString();
  return { ...stop, error: `It had been waiting for its provider since ${since}. The last error: ${wait.error}` };
}
