import type { Nudge } from './messages.ts';
import { hasPassed, timeLeft } from './budget.ts';
import { formatDuration } from './duration.ts';
import type { AttemptFailure, Purpose } from './events.ts';
import type { Policy, Tuning } from './policy.ts';
import { workLimit } from './reserve.ts';
import type { FailedAttempt, Misses, RunState } from './run-state.ts';
import type { StopCause, StopReason } from './stop-cause.ts';

/** A call is given up after this many attempts were lost with their workers, since the call may be what kills them. */
export const MAX_LOST_ATTEMPTS = 10;

const FIRST_BACKOFF_MS = 500;
const LONGEST_BACKOFF_MS = 30_000;
/** How many failures are kept during an outage. The backoff grows with their number, and is at its longest by then. */
const KEPT_TRANSIENT_FAILURES = 10;

const REASON_BY_KIND: Record<AttemptFailure['kind'], StopReason> = {
  transient: 'llm_error',
  permanent: 'llm_error',
  empty: 'empty_reply',
  garbled_call: 'invalid_tool_calls',
  runaway: 'llm_error',
  incompatible: 'llm_error',
  context_overflow: 'context_overflow',
  worker_lost: 'worker_lost',
  token_budget_exhausted: 'token_budget_exhausted',
  cost_budget_exhausted: 'cost_budget_exhausted',
};

const RETRIED_KINDS = new Set<AttemptFailure['kind']>(['transient', 'empty', 'garbled_call']);

interface PlannedAttempt {
  fallback: number;
  notBefore: number;
}

/**
 * Which model is tried next and when, or why none is. Each model has its own attempts and its own backoff, and the one
 * that is free first goes next: so a fallback is tried at once, and not after a wait for the model that just failed.
 */
export function planAttempt(state: RunState, policy: Policy, purpose: Purpose = 'step'): PlannedAttempt | StopCause {
  const last = state.failures.at(-1);
  const lost = state.failures.filter(({ kind }) => kind === 'worker_lost').length;
  const isExhausted = last?.kind === 'token_budget_exhausted' || last?.kind === 'cost_budget_exhausted';
  if (last && (isExhausted || lost >= MAX_LOST_ATTEMPTS)) {
    return { reason: REASON_BY_KIND[last.kind], error: last.message };
  }

  // A lost worker is not the provider's fault. After a workaround, a shorter opening or a compaction, the next request
  // is a different one. So none of these failures counts as an attempt or leads to a wait.
  const attempts = state.failures.filter(
    ({ kind, shorter }) =>
      shorter === undefined &&
      kind !== 'worker_lost' &&
      kind !== 'incompatible' &&
      !(kind === 'context_overflow' && purpose === 'compaction'),
  );
  const plans = Array.from({ length: 1 + (policy.fallbacks ?? 0) }, (_, fallback) => {
    const own = attempts.filter((failure) => failure.fallback === fallback);
    return own.length === 0 ? { fallback, notBefore: 0 } : planRetry(state, policy, own);
  });
  const rank = ({ fallback }: PlannedAttempt): number => Number(isDemoted(state, fallback, purpose));
  const [soonest] = plans
    .filter((plan) => 'notBefore' in plan)
    .sort((a, b) => a.notBefore - b.notBefore || rank(a) - rank(b));
  return soonest ?? plans[last!.fallback]!;
}

/**
 * Whether the run can do without a call: a draft, or a compaction that no overflow has made necessary. Such a call is
 * offered to each model once, and is then skipped.
 */
export function isOptional({ policy, overflows }: RunState, purpose: Purpose): boolean {
  return purpose === 'draft' || (purpose === 'compaction' && overflows === 0 && policy?.tuning !== undefined);
}

/** Plans the next attempt at one model, or says why there is none. `own` holds that model's failures, at least one. */
function planRetry(state: RunState, policy: Policy, own: FailedAttempt[]): PlannedAttempt | StopCause {
  const last = own.at(-1)!;
  const { fallback } = last;
  const givenUp = { reason: REASON_BY_KIND[last.kind], error: last.message };
  const isRetried =
    last.kind === 'runaway'
      ? own.filter(({ kind }) => kind === 'runaway').length <= (policy.tuning?.runawayRetries ?? 0)
      : RETRIED_KINDS.has(last.kind);
  if (!isRetried || isOptional(state, state.modelCall.purpose)) return givenUp;

  const askedMs = last.retryAfterMs ?? 0;
  const tooLate = (waitMs: number): StopCause => ({
    ...givenUp,
    error: `${last.message} (A retry in ${formatDuration(waitMs)} would pass the deadline.)`,
  });
  if (isWaitedOut(state, last)) {
    if (askedMs > 0 && hasPassed(state.deadline, last.at + askedMs)) return tooLate(askedMs);
    return { fallback, notBefore: last.at + Math.max(askedMs, patientWaitMs(state, policy.tuning!, own)) };
  }

  if (own.filter((failure) => !isWaitedOut(state, failure) && !failure.isUnsent).length >= policy.maxAttempts) {
    if (!isLikelyMistyped(state, last)) return givenUp;
    const fix = `Nothing has answered at ${last.address} in this run. Check the address, and that its server is running.`;
    return { ...givenUp, error: `${last.message} (${fix})` };
  }
  const waitMs = Math.max(askedMs, Math.min(backoffMs(own), LONGEST_BACKOFF_MS));
  return hasPassed(state.deadline, last.at + waitMs) ? tooLate(waitMs) : { fallback, notBefore: last.at + waitMs };
}

/** Whether a failure is retried for as long as the deadline allows. */
function isWaitedOut(state: RunState, failure: FailedAttempt): boolean {
  const isPatient = state.policy?.isPatient === true && state.deadline !== null;
  return isPatient && failure.kind === 'transient' && !isLikelyMistyped(state, failure);
}

function isLikelyMistyped({ answeredBy = [] }: RunState, { isUnreachable, address = '' }: FailedAttempt): boolean {
  return isUnreachable === true && !answeredBy.includes(address);
}

function backoffMs(own: FailedAttempt[]): number {
  return FIRST_BACKOFF_MS * 2 ** (own.length - 1);
}

/**
 * How long to wait before asking a failing provider again. If the provider recovers late in the run, there must still
 * be time to write the answer, so a wait takes only a share of the time to the reserve and to the deadline. If the user
 * has asked to finish since the last failure, there is no wait.
 */
function patientWaitMs(state: RunState, { wait }: Tuning, own: FailedAttempt[]): number {
  const { at } = own.at(-1)!;
  if (at < (state.finishAskedAt ?? 0)) return 0;
  const toDeadlineMs = timeLeft(state.deadline, at);
  const toReserveMs = timeLeft(workLimit(state), at) || Infinity;
  const fittingMs = Math.min(wait.shareToDeadline * toDeadlineMs, wait.shareToReserve * toReserveMs);
  const longestMs = Math.min(backoffMs(own), wait.longestMs, Math.max(fittingMs, wait.shortenedToMs));
  return Math.round(longestMs * (1 - wait.jitter * replayableRandom(`${state.runId} ${at}`)));
}

/** A number from 0 to 1 that looks random, and is the same at every replay. It is the FNV-1a hash, mixed once more. */
function replayableRandom(seed: string): number {
  let hash = 0x81_1c_9d_c5;
  for (let index = 0; index < seed.length; index++) hash = Math.imul(hash ^ seed.charCodeAt(index), 0x01_00_01_93);
  return (Math.imul(hash ^ (hash >>> 15), 0x2c_1b_3c_6d) >>> 0) / 2 ** 32;
}

/**
 * Whether a model that keeps failing is tried only after the others. After one miss it is first again at the next step,
 * and each further miss demotes it for about four times as many steps. For any call but a step, a model with two misses
 * stays demoted, since a last turn has no time to find out whether it has recovered.
 */
function isDemoted({ policy, misses, steps }: RunState, fallback: number, purpose: Purpose): boolean {
  const miss = misses?.[fallback];
  if (policy?.tuning === undefined || miss === undefined || miss.count < 2) return false;
  const restSteps = Math.min(4 ** (miss.count - 1) - 1, policy.tuning.longestRestSteps);
  return purpose !== 'step' || steps < miss.step + restSteps;
}

/** Counts a miss for each model that failed before the latest reply, and clears the count of the model that replied. */
export function missesAfterReply({ misses = {}, failures, modelCall, steps }: RunState): Misses {
  const updated = { ...misses };
  for (const { kind, fallback } of failures) {
    if (REASON_BY_KIND[kind] !== 'llm_error' || kind === 'incompatible') continue;
    updated[fallback] = { count: (misses[fallback]?.count ?? 0) + 1, step: steps + 1 };
  }
  delete updated[modelCall.fallback];
  return updated;
}

/** Adds a failure to the list. An outage may last for days, so only its first failure and its latest few are kept. */
export function withFailure(state: RunState, failure: FailedAttempt): FailedAttempt[] {
  const alike = state.failures.filter((old) => old.fallback === failure.fallback && isWaitedOut(state, old));
  const dropped = alike.length >= KEPT_TRANSIENT_FAILURES ? alike[1] : undefined;
  return [...state.failures.filter((old) => old !== dropped), failure];
}

/** What went wrong with a model's replies to the present request, if it should be told. */
export function nudgeFor({ failures }: RunState, fallback: number): Nudge | undefined {
  const kinds = failures
    .filter((failure) => failure.fallback === fallback)
    .flatMap(({ kind }) => (kind === 'empty' || kind === 'garbled_call' || kind === 'runaway' ? kind : []));
  return kinds.length === 0 ? undefined : { kind: kinds.at(-1)!, times: kinds.length };
}

/**
 * Since when a run has been waiting for a failing provider, and the latest error. The run still counts as waiting while
 * a retry is in flight. Returns `undefined` if it is not waiting.
 */
export function providerWait(state: RunState): { since: number; error: string } | undefined {
  const { modelCall } = state;
  const failures = state.failures.filter(({ kind }) => kind !== 'worker_lost');
  const isOnFreshModel = !failures.some(({ fallback }) => fallback === modelCall.fallback);
  if (isOnFreshModel || isOptional(state, modelCall.purpose)) return undefined;

  const transient = failures.filter(({ kind }) => kind === 'transient');
  const latest = transient.findLast(
    (failure) => failure === failures.findLast(({ fallback }) => fallback === failure.fallback),
  );
  return latest && { since: transient[0]!.at, error: latest.message };
}
