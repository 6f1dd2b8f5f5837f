import { hasPassed } from './budget.ts';
import { parseDuration, type Duration } from './duration.ts';
import type { Purpose } from './events.ts';
import type { Tuning } from './policy.ts';
import type { Latency, RunState } from './run-state.ts';

/**
 * A reply with fewer tokens spends nearly all its time waiting for the first one, so it is not used to measure speed.
 */
const LEAST_TIMED_TOKENS = 20;
const OVER_SLOWEST = 1.25;
/** The time that it takes to cut the calls in flight and to store the answer. */
const OVERHEAD_MS = 2000;
const MOST_SHARE_OF_BUDGET = 0.5;

/** The speed that is assumed until a reply has been timed. It is on the slow side for a hosted model. */
const UNMEASURED_TOKENS_PER_SECOND = 30;
const WORDS_PER_TOKEN = 0.75;
/**
 * A model is asked for only this share of the words that it has time for, since models overshoot a length and may
 * reason before they write.
 */
const SHARE_FOR_WRITING = 0.5;
const LEAST_WORDS = 20;

export function parseReserve(reserve: Duration | false, name = 'reserve'): number | 'auto' | false {
  if (reserve === false) return false;
  return String(reserve).trim().toLowerCase() === 'auto' ? 'auto' : parseDuration(reserve, name);
}

export function addLatency(latency: Latency, call: { purpose: Purpose; ms: number; outputTokens: number }): Latency {
  const { purpose, outputTokens } = call;
  if (purpose !== 'step' && purpose !== 'draft') return latency;
  const ms = Math.max(1, call.ms);
  const speed = outputTokens < LEAST_TIMED_TOKENS ? 0 : (1000 * outputTokens) / ms;
  const timed = speed > (latency.tokensPerSecond ?? 0) ? { ...latency, tokensPerSecond: speed } : latency;
  if (purpose === 'draft') return { ...timed, draftMs: Math.max(latency.draftMs ?? 0, ms) };

  const { calls, sumOfLogs, slowestMs } = latency;
  return { ...timed, calls: calls + 1, sumOfLogs: sumOfLogs + Math.log(ms), slowestMs: Math.max(slowestMs, call.ms) };
}

/** The time held back for the last answer. */
export function reserveMs({ policy, deadline, startedAt, latency }: RunState): number {
  if (deadline === null || !policy?.reserve || policy.phases) return 0;
  if (policy.reserve !== 'auto') return policy.reserve;

  const budgetMs = deadline - startedAt;
  const neededMs = policy.tuning ? sizedForAnswer(latency, policy.tuning, budgetMs) : sizedBySteps(latency, budgetMs);
  return Math.round(Math.min(neededMs, MOST_SHARE_OF_BUDGET * budgetMs));
}

/**
 * Estimates how long the last answer will take. Steps are short and say little about that, so the estimate goes by the
 * time of a draft, or by the model's speed of writing until there is a draft.
 */
function sizedForAnswer(latency: Latency, { reserve }: Tuning, budgetMs: number): number {
  const { draftMs, tokensPerSecond = Infinity, slowestMs } = latency;
  const answerMs =
    draftMs === undefined
      ? Math.max(reserve.leastMs, (1000 * reserve.answerTokens) / tokensPerSecond)
      : Math.max(reserve.leastAfterDraftMs, reserve.overDraft * draftMs);
  return Math.max(answerMs, OVER_SLOWEST * slowestMs, reserve.leastShare * budgetMs) + OVERHEAD_MS;
}

/**
 * The reserve of a run that the first release opened. That run's history holds timers that were set by this rule, so
 * changing the rule would break its replay.
 */
function sizedBySteps({ calls, sumOfLogs, slowestMs }: Latency, budgetMs: number): number {
  if (calls === 0) return 0.2 * budgetMs;
  const typicalMs = Math.exp(sumOfLogs / calls);
  return Math.max(Math.max(7.5 * typicalMs, OVER_SLOWEST * slowestMs) + OVERHEAD_MS, 0.02 * budgetMs);
}

/** How long an answer the model can safely write in `ms`, as a round number of words. */
export function wordsWithin({ latency }: RunState, ms: number): number {
  const tokens = ((latency.tokensPerSecond ?? UNMEASURED_TOKENS_PER_SECOND) * SHARE_FOR_WRITING * ms) / 1000;
  return roundWords(WORDS_PER_TOKEN * tokens);
}

export function roundWords(words: number): number {
  return Number(Math.max(LEAST_WORDS, words).toPrecision(2));
}

/** The instant by which tools, approvals, children and ordinary model calls end. With no reserve, the deadline. */
export function workLimit(state: RunState): number | null {
  return state.deadline === null ? null : state.deadline - reserveMs(state);
}

/** Why it is time for the last turn, or `undefined` if it is not. */
export function lastTurnReason(state: RunState, now: number): 'finish' | 'reserve' | undefined {
  if (state.finishing) return 'finish';
  return hasPassed(workLimit(state), now) ? 'reserve' : undefined;
}

/** The instant from which a run is due its notice to wrap up, or `null` if it gets none. */
export function noticeAt({ policy, deadline, noticeFrom }: RunState): number | null {
  if (deadline === null || !policy?.notice || policy.phases) return null;
  return deadline - policy.softRatio * (deadline - noticeFrom);
}
