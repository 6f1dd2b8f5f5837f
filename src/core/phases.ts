import { allowanceLeft, type Allowance } from './allowance.ts';
import { timeLeft } from './budget.ts';
import type { EventOf } from './events.ts';
import type { Policy } from './policy.ts';
import type { Round, RunState, Spending } from './run-state.ts';

/** A phase's turn in a run. `index` is its place in the policy's phases, and rounds count from 1. */
export interface PhaseTurn {
  index: number;
  round: number;
}

/** The phase that is to run next, or `undefined` if the run is to end with the answer that it has. */
export function nextPhase(state: RunState, now: number): PhaseTurn | undefined {
  const { finishing, steps, round } = state;
  const policy = state.policy!;
  const last = policy.phases!.length - 1;
  if (policy.rounds === undefined) return { index: finishing ? last : steps, round: 1 };

  const { number = 1, phase = -1 } = round ?? {};
  if (phase < last) return { index: finishing ? last : phasesFrom(policy, phase + 1, number)[0]!, round: number };
  if (!finishing && fitsAnotherRound(state, now)) return { index: phasesFrom(policy, 0, 2)[0]!, round: number + 1 };
  return round!.hasNewMessage ? { index: last, round: number + 1 } : undefined;
}

/** The indexes of the phases that run in `round`, from `first` on. */
function phasesFrom({ phases }: Policy, first: number, round: number): number[] {
  const skipped = round === 1 ? 'later' : 'first';
  return phases!.flatMap(({ rounds }, index) => (index >= first && rounds !== skipped ? index : []));
}

/** A round is expected to take as much time, and as many tokens, as the one before it. */
function fitsAnotherRound({ policy, round, deadline, usage }: RunState, now: number): boolean {
  const { most, overLastRound, leastMs } = policy!.rounds!;
  const taken = round!.answer!.ofRound;
  const { tokens = Infinity, cost = Infinity } = allowanceLeft(policy!.allowance ?? {}, usage);
  return (
    round!.number < most &&
    timeLeft(deadline, now) >= Math.max(leastMs, overLastRound * taken.ms) &&
    tokens >= overLastRound * taken.tokens &&
    cost >= overLastRound * taken.cost
  );
}

/** Whether the latest phase to start is the one that answers. */
export function isInLastPhase({ policy, round, steps }: RunState): boolean {
  return (round ? round.phase + 1 : steps) === policy?.phases?.length;
}

/** Whether the run has no answer yet, and only its last phase is left to give one. */
export function isBeforeFirstAnswer(state: RunState, now: number): boolean {
  return state.round?.answer === undefined && nextPhase(state, now)?.index === state.policy!.phases!.length - 1;
}

/**
 * The share of the time left that a phase gets. `draftShare` is set aside for a draft before the last phase. If the
 * last phase needed more than its share in an earlier round, the phases before it leave it that much time. Otherwise a
 * late round would do work that there is no time to write up.
 */
export function shareOfPhase(state: RunState, { index, round }: PhaseTurn, draftShare: number, now: number): number {
  const policy = state.policy!;
  const shares = phasesFrom(policy, index, round).map((place) => policy.phases![place]!.share);
  if (shares.length === 1) return 1;
  const usual = shares[0]! / shares.reduce((sum, share) => sum + share, draftShare);
  const answer = state.round?.answer;
  if (answer === undefined) return usual;

  const { overLastAnswer, mostForAnswer } = policy.rounds!;
  const neededMs = overLastAnswer * answer.ofPhase.ms;
  const held = Math.min(mostForAnswer, neededMs / Math.max(1, timeLeft(state.deadline, now)));
  return Math.min(usual, ((1 - held) * shares[0]!) / shares.slice(0, -1).reduce((sum, share) => sum + share));
}

/**
 * What the phase that has just started may spend out of `left`. In a later round, enough is held back for the last
 * phase to write the answer.
 */
export function allowanceOfPhase(state: RunState, left: Allowance): Allowance {
  const answer = state.round?.answer;
  if (answer === undefined || isInLastPhase(state)) return left;
  const { overLastAnswer } = state.policy!.rounds!;
  const { tokens, cost } = answer.ofPhase;
  const held = { inputTokens: 0, outputTokens: 0, totalTokens: overLastAnswer * tokens, cost: overLastAnswer * cost };
  return allowanceLeft(left, held);
}

/** The round once a phase has started. */
export function withPhaseStarted(state: RunState, event: EventOf<'phase_started'>): Round | undefined {
  const { round: number, phase, at } = event;
  if (number === undefined || phase === undefined) return undefined;
  const { round, policy } = state;
  const phaseFrom = spendingAt(state, at);
  const hasNewMessage = phase < policy!.phases!.length - 1 && round?.hasNewMessage === true;
  return { ...round, number, phase, phaseFrom, from: round?.number === number ? round.from : phaseFrom, hasNewMessage };
}

/**
 * The round once the user has sent a message. If the last phase is running, it gets the message directly, and no
 * further phase is needed for it.
 */
export function withUserMessage(state: RunState): Round | undefined {
  const { round } = state;
  if (round === undefined) return undefined;
  const isHeard = isInLastPhase(state) && state.openCalls.length > 0;
  const answer = round.answer && { ...round.answer, isOutdated: true as const };
  return { ...round, answer, hasNewMessage: round.hasNewMessage || !isHeard };
}

/**
 * Whether the last phase's new answer is too short to replace the previous round's. A model may reply "No changes are
 * needed.", or be told to be brief because its time is up, and the caller would then lose a whole answer. If the user
 * has sent a message since that answer, they may have asked for a shorter one, so any length is accepted.
 */
export function isSetAside(state: RunState, { state: ending, forced, text = '' }: EventOf<'tool_call_ended'>): boolean {
  const earlier = state.round?.answer;
  if (earlier === undefined || earlier.isOutdated || !isInLastPhase(state) || ending !== 'succeeded') return false;
  const share = forced && !state.finishing ? 1 : state.policy!.rounds!.leastLength;
  return text.length < share * earlier.length;
}

/** The round once a phase has ended. `state.usage` must already include that phase's usage. */
export function withPhaseEnded(state: RunState, event: EventOf<'tool_call_ended'>): Round | undefined {
  const { round, steps: step } = state;
  if (round === undefined || !isInLastPhase(state) || event.state !== 'succeeded' || isSetAside(state, event))
    return round;
  const { id: call, forced, text: { length } = '' } = event;
  const spent = spendingAt(state, event.at);
  const taken = { ofRound: spendingBetween(round.from, spent), ofPhase: spendingBetween(round.phaseFrom, spent) };
  return { ...round, answer: { call, step, round: round.number, length, forced, ...taken } };
}

function spendingAt({ startedAt, usage }: RunState, at: number): Spending {
  return { ms: at - startedAt, tokens: usage.totalTokens, cost: usage.cost ?? 0 };
}

function spendingBetween(from: Spending, to: Spending): Spending {
  return { ms: to.ms - from.ms, tokens: to.tokens - from.tokens, cost: to.cost - from.cost };
}

/** The run's draft, if it holds the latest round's answer. That is the answer as the agent's `report` left it. */
export function draftOfAnswer({ round, draft }: RunState): RunState['draft'] {
  return draft !== undefined && draft.step === round?.answer?.step ? draft : undefined;
}
