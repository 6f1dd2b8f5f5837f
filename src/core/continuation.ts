import type { Purpose, Unfinished } from './events.ts';
import type { RunState } from './run-state.ts';
import type { StopCause } from './stop-cause.ts';

/** A model whose answer hits the output limit this many times is taken to be repeating itself. */
const MAX_PIECES = 16;
/** How many characters at the end of a cut reply the model is asked to repeat as it continues. */
const SEAM_LENGTH = 40;
/** If two pieces overlap by fewer characters than this, the overlap may be chance, and is not removed. */
const LEAST_OVERLAP = 10;

/** Whether a reply counts as a step. If an output limit splits a reply into pieces, only the last piece counts. */
export function isStep(purpose: Purpose, unfinished: Unfinished | undefined): boolean {
  return purpose !== 'compaction' && purpose !== 'draft' && (unfinished === undefined || unfinished === 'pause');
}

/** Why the run must end after a reply that was cut short. Returns `undefined` if the run can go on. */
export function whyNotContinued({ unfinished }: RunState): StopCause | undefined {
  switch (unfinished?.why) {
    case 'user_cap':
      return { reason: 'truncated', error: "The answer ran into the agent's maxOutputTokens. Raise or remove that." };
    case 'token_budget_exhausted':
    case 'cost_budget_exhausted':
      return { reason: unfinished.why, error: 'The budget ran out in mid-reply.' };
    case 'length':
      if (unfinished.pieces < MAX_PIECES) return undefined;
      return { reason: 'truncated', error: `The answer ran into the model's output limit ${MAX_PIECES} times.` };
    default:
      return undefined;
  }
}

/**
 * Asks for the rest of `text`. A limit can fall inside a word, and a model does not open a reply with a space, so "the"
 * and "second" could be one word or two. A model that repeats the last few words shows how the pieces join.
 */
export function continuationPrompt(text: string): string {
  const written = text.trim();
  const seam = written.length <= SEAM_LENGTH ? written : written.slice(-SEAM_LENGTH).replace(/^\S{0,15}\s/, '');
  return (
    'Your reply was cut off by a limit on its length. Continue it, with no preface and without starting again. Begin ' +
    `by repeating its last words, which follow, and go straight on from them.\n\n${seam.trimStart().toWellFormed()}`
  );
}

/**
 * Joins a text and its continuation. The model may have repeated the text's end, or all of it, and the repeat is
 * dropped.
 */
export function joinContinuation(text: string, continuation: string): string {
  const next = continuation.trimStart();
  if (next.startsWith(text.trim())) return next;
  const ended = text.trimEnd();
  for (let length = Math.min(SEAM_LENGTH, ended.length); length >= LEAST_OVERLAP; length--) {
    if (next.startsWith(ended.slice(-length))) return ended + next.slice(length);
  }
  return text + continuation;
}
