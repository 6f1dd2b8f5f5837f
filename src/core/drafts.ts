import { timeLeft } from './budget.ts';
import { isBeforeFirstAnswer } from './phases.ts';
import type { Policy, Tuning } from './policy.ts';
import { workLimit } from './reserve.ts';
import type { RunState } from './run-state.ts';

/** Whether a run writes drafts. They are timed by the budget, so a run with no deadline writes none. */
export function writesDrafts({ policy, deadline, startedAt }: RunState): boolean {
  if (deadline === null || !policy?.draft || policy.tuning === undefined) return false;
  return policy.draft !== 'auto' || deadline - startedAt >= policy.tuning.draft.leastAutoBudgetMs;
}

/** Whether the next model call is to be a draft: one is due, there is new work to put in it, and it can end in time. */
export function isDraftDue(state: RunState, policy: Policy, now: number): boolean {
  const { startedAt, deadline, steps, lastDraftTry } = state;
  if (!writesDrafts(state) || state.finishing || steps <= (lastDraftTry?.step ?? 0)) return false;

  const tuning = policy.tuning!;
  const budgetMs = deadline! - startedAt;
  const marks = (policy.draftAt ?? tuning.draft.at).map((share) => startedAt + share * budgetMs);
  const isDue = policy.phases
    ? isBeforeFirstAnswer(state, now)
    : marks.some((mark) => mark <= now && mark > (lastDraftTry?.at ?? -Infinity));
  return isDue && expectedDraftMs(state, tuning, budgetMs) <= timeLeft(draftLimit(state, now), now);
}

function expectedDraftMs({ latency, policy }: RunState, { draft }: Tuning, budgetMs: number): number {
  if (latency.draftMs !== undefined) return draft.overLastDraft * latency.draftMs;
  // A run of phases has already set time aside for its draft, and has made no model call from which to estimate it.
  return policy?.phases ? 1 : Math.max(latency.slowestMs, Math.min(draft.untriedShare * budgetMs, draft.untriedMs));
}

/** The instant at which a draft that starts now is given up. */
export function draftLimit(state: RunState, now: number): number {
  const { phases } = state.policy!;
  if (phases === undefined) return workLimit(state)!;
  const share = draftShareOfPhases(state);
  return now + Math.floor((timeLeft(state.deadline, now) * share) / (share + phases.at(-1)!.share));
}

/**
 * The share of time that a run of phases sets aside for the draft before its last phase, in the same unit as the
 * phases' own shares.
 */
export function draftShareOfPhases(state: RunState): number {
  const { phases, tuning } = state.policy!;
  return writesDrafts(state) && !state.round?.answer ? tuning!.draft.shareOfLastPhase * phases!.at(-1)!.share : 0;
}
