import type { AttemptFailure } from './events.ts';
import type { Policy } from './policy.ts';
import type { RunState } from './run-state.ts';

const FULL_RATIO = 0.8;
/** Compaction is given up after this many overflows with no successful step between them. */
const MAX_OVERFLOWS = 3;
const SUMMARISED_RATIO = 0.6;
const LEAST_SUMMARISED_TOKENS = 500;

/** Whether a request was too long for the model, and shortening its material or its brief is not going to help. */
export function needsCompaction({ kind, shorter }: AttemptFailure): boolean {
  return kind === 'context_overflow' && shorter === undefined;
}

/**
 * Whether to summarise the conversation before the next call. That takes time, so before a last turn, or in the middle
 * of a reply that is being continued, it is done only if a request has overflowed.
 */
export function isCompactionDue(state: RunState, { compaction }: Policy, isLastTurn: boolean): boolean {
  const hasHistory = state.steps > 0 || state.resumes !== undefined || state.unfinished !== undefined;
  if (compaction === undefined || !hasHistory || state.overflows > MAX_OVERFLOWS) return false;
  if (state.failures.some(needsCompaction)) return true;
  if (isLastTurn || state.unfinished || state.compacted) return false;
  return state.contextTokens > FULL_RATIO * (compaction.contextWindow ?? Infinity);
}

/** How much of the conversation a compaction may read. Each further overflow halves it, so no request is repeated. */
export function compactionTokens({ contextTokens, overflows }: RunState, { compaction }: Policy): number {
  const fitting = SUMMARISED_RATIO * Math.min(contextTokens, compaction?.contextWindow ?? Infinity);
  return Math.floor(Math.max(fitting, LEAST_SUMMARISED_TOKENS) / 2 ** Math.max(0, overflows - 1));
}
