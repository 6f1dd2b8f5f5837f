import { isNearlyOver, timeLeft } from './budget.ts';
import { isCompactionDue } from './compaction.ts';
import { whyNotContinued } from './continuation.ts';
import { isDraftDue } from './drafts.ts';
import type { EventOf, Purpose } from './events.ts';
import { countdownMessage } from './messages.ts';
import type { Policy } from './policy.ts';
import { lastTurnReason, reserveMs, workLimit } from './reserve.ts';
import { isOptional, planAttempt } from './retry.ts';
import type { RunState } from './run-state.ts';
import { dueCause } from './ending.ts';
import type { StopCause } from './stop-cause.ts';

type Message = Pick<EventOf<'message'>, 'kind' | 'text'>;

export type Move =
  | { type: 'open' }
  | { type: 'run_tools' }
  | { type: 'run_phase' }
  | { type: 'back_off'; until: number; purpose: Purpose }
  | { type: 'add_message'; message: Message }
  | { type: 'call_model'; purpose: Purpose; fallback: number }
  | { type: 'skip_call'; purpose: Purpose }
  | { type: 'stop'; cause: StopCause };

const MAX_INVALID_REPLIES = 3;

/** Decides what a run does next. The checks are in order of priority. */
export function nextMove(state: RunState, now: number): Move {
  const { policy } = state;
  const due = dueCause(state, now);
  if (due) return { type: 'stop', cause: due };
  if (policy === undefined) return { type: 'open' };
  if (state.openCalls.length > 0) return { type: 'run_tools' };
  const cause = whyRepliesEndRun(state);
  if (cause) return { type: 'stop', cause };

  const purpose = purposeOf(state, policy, now);
  const attempt = planAttempt(state, policy, purpose);
  const tried = state.modelCall.purpose;
  if (state.failures.length > 0 && isOptional(state, tried) && (purpose !== tried || 'reason' in attempt)) {
    return { type: 'skip_call', purpose: tried };
  }
  if (policy.phases && purpose !== 'draft') return { type: 'run_phase' };
  if ('reason' in attempt) {
    // If the model answers the request for a conclusion with more tool calls, the run has not failed: it has run out of
    // steps.
    const willNotConclude = purpose === 'conclusion' && attempt.reason === 'empty_reply';
    return { type: 'stop', cause: willNotConclude ? { reason: 'exceeded_max_steps' } : attempt };
  }
  if (now < attempt.notBefore) return { type: 'back_off', until: attempt.notBefore, purpose };

  const message = nextMessage(state, policy, purpose, now);
  return message ? { type: 'add_message', message } : { type: 'call_model', purpose, fallback: attempt.fallback };
}

function whyRepliesEndRun(state: RunState): StopCause | undefined {
  if (state.invalidReplies < MAX_INVALID_REPLIES) return whyNotContinued(state);
  const error = `The model made only invalid tool calls, ${MAX_INVALID_REPLIES} times in a row.`;
  return { reason: 'invalid_tool_calls', error };
}

function purposeOf(state: RunState, policy: Policy, now: number): Purpose {
  const isLastTurn = lastTurnReason(state, now) !== undefined;
  if (isCompactionDue(state, policy, isLastTurn)) return 'compaction';
  if (state.steps >= policy.maxSteps) return 'conclusion';
  if (isLastTurn) return 'answer';
  return isBetweenTurns(state) && isDraftDue(state, policy, now) ? 'draft' : 'step';
}

/** Whether a draft would interrupt nothing: no step is being retried or continued, and no answer is being corrected. */
function isBetweenTurns({ failures, modelCall, unfinished, invalidOutputs }: RunState): boolean {
  return (failures.length === 0 || modelCall.purpose === 'draft') && unfinished === undefined && invalidOutputs === 0;
}

/**
 * The next message to add to the conversation, if any. None is added while a reply is being continued: it would break
 * the reply's text in two, and Anthropic refuses a message after a paused turn.
 */
function nextMessage(state: RunState, policy: Policy, purpose: Purpose, now: number): Message | undefined {
  if (state.unfinished && (purpose === 'step' || state.unfinished.pieces > 0)) return undefined;
  return state.inbox[0] ?? (purpose === 'step' ? timeMessage(state, policy, now) : undefined);
}

function timeMessage(state: RunState, policy: Policy, now: number): Message | undefined {
  const { deadline, noticeFrom } = state;
  if (policy.countdown && deadline !== null && !state.counted) {
    return { kind: 'countdown', text: countdownMessage(timeLeft(workLimit(state), now), reserveMs(state) > 0) };
  }
  const isNoticeDue = !state.noticed && isNearlyOver({ startedAt: noticeFrom, deadline }, policy.softRatio, now);
  return isNoticeDue && policy.notice !== null ? { kind: 'notice', text: policy.notice } : undefined;
}
