import { formatDuration } from './duration.ts';
import type { CutReason } from './events.ts';

/** The default notice: what the model is told, once, when less than `softRatio` of the budget is left. */
export const TIME_BUDGET_NOTICE = 'Time budget nearly exhausted; finalize with what you have.';

export const RESUME_MESSAGE =
  'This task is being resumed. Earlier warnings about time or steps no longer apply, and you may use tools again. Carry on.';

export const LAST_TURN_PROMPT =
  'There is no more time for tools. Give your final answer now, from what you have, and say what is left uncertain.';

export const DRAFT_PROMPT =
  'Without calling a tool, write your best answer so far, in full and in the form of a final answer, and say what is ' +
  'left uncertain. It is kept as a draft, which is all that the user gets if time runs out.';

export const CARRY_ON_MESSAGE =
  'That draft is kept, and the user has not seen it. Carry on, and fill its gaps if it has any. Your final answer ' +
  'replaces the draft, so write it out in full.';

/** A model seldom writes more than this in one turn, so with time for more it is not asked to be brief. */
const MOST_WORDS = 5000;

/** Tells the model how long it has. It cannot feel time pass as it writes, but it can aim at a length. */
export function lengthAdvice(words: number): string {
  return words >= MOST_WORDS
    ? `You have time for ${MOST_WORDS} words or more, so write at the length that the task needs.`
    : `You have time for ${words} words at most. A short answer that is whole is better than a long one that is cut off.`;
}

/** What was wrong with a model's latest reply to a request, and how many of its replies to it were of no use. */
export interface Nudge {
  kind: 'empty' | 'garbled_call' | 'runaway';
  times: number;
}

/** What a retry adds to a request whose reply was of no use. The same request would most likely get the same reply. */
export function nudgeMessage(kind: Nudge['kind'], times: number, hasTools: boolean): string {
  if (kind === 'runaway') {
    const how = hasTools ? 'Write far less, and make only a few tool calls at a time.' : 'Write a far shorter answer.';
    return `Your last reply went past the limit on its size, so it was dropped and nothing was run. ${how}`;
  }
  const what =
    kind === 'empty'
      ? 'Your last reply had no answer in it'
      : 'Your last tool call did not arrive, as it came as text or was malformed, so nothing was run';
  const how = hasTools
    ? 'Make a proper tool call, or write your answer.'
    : 'Write your answer as text, with no tool call.';
  return `${what}${times > 1 ? ` (${times} times in a row)` : ''}. ${how}`;
}

/**
 * What is added to the result of a call that has been made `times` times. With `hasUnread`, the result has more pages,
 * and the model is still allowed to repeat the call to read them.
 */
export function repeatMessage(times: number, hasUnread: boolean): string {
  const next = `${hasUnread ? 'Read on, try' : 'Try'} something different, or answer with what you have.`;
  return `You are repeating yourself: you have made this call, or one much like it, ${times} times. ${next}`;
}

export const DONE_MARKER = 'TASK COMPLETE';

export const CONCLUSION_PROMPT =
  `You have used all your steps, and cannot call tools. If the task is done, write ${DONE_MARKER} on the first line ` +
  'and then your final answer. If it is not, write a summary for whoever carries on: what is known, and what remains.';

export function countdownMessage(workMs: number, hasReserve: boolean): string {
  return `Time left: ${formatDuration(workMs)}${hasReserve ? ', and then you must answer' : ''}.`;
}

export function extensionMessage(addedMs: number): string {
  const added = formatDuration(addedMs);
  return `The time budget was extended by ${added}. The notice to finalize no longer applies; use tools as you need.`;
}

export function denialMessage(reason: string | undefined): string {
  return `The user denied this call, so it did not run.${reason ? ` Their reason: ${reason}` : ''}`;
}

const WHY_CUT: Partial<Record<CutReason, string>> = {
  max_wall_clock_exceeded: 'the deadline was reached',
  cancelled: 'the run was cancelled',
  timeout: 'it timed out',
  worker_lost: 'its worker stopped',
  reserve: 'the time for tools ran out',
  finish: 'the user asked for an answer now',
  approval_timeout: 'nobody approved it in time',
  tools_off: 'tools were off for this turn',
};

/** The result that the model sees for a call that was cut or never started. */
export function missingResult(state: 'not_started' | 'unknown', reason: CutReason): string {
  const why = WHY_CUT[reason] ?? 'the run ended';
  return state === 'not_started'
    ? `This call was not started: ${why}.`
    : `The outcome of this call is unknown: it was started, but ${why}. It may or may not have taken effect.`;
}
