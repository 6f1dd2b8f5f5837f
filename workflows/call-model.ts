import type { Answer, CallBounds, CallId, ModelOutcome, ModelRequest } from '../src/contract/activities.ts';
import { isMetered, allowanceLeft } from '../src/core/allowance.ts';
import { clampTimeout, hasPassed, timeLeft } from '../src/core/budget.ts';
import { compactionTokens } from '../src/core/compaction.ts';
import { draftLimit } from '../src/core/drafts.ts';
import { formatDuration, LONGEST_DURATION_MS } from '../src/core/duration.ts';
import { causeOfAnswer } from '../src/core/ending.ts';
import type { AttemptFailure, Purpose } from '../src/core/events.ts';
import { CARRY_ON_MESSAGE } from '../src/core/messages.ts';
import { reserveMs, wordsWithin, workLimit } from '../src/core/reserve.ts';
import { nudgeFor, planAttempt, providerWait } from '../src/core/retry.ts';
import type { Usage } from '../src/core/usage.ts';
import {
  requestFieldsOf,
  attemptCall,
  readRecordLocally,
  looksUpUsage,
  runRecordActivity,
  type Attempt,
} from './run-activity.ts';
import type { Run } from './run.ts';

/**
 * Makes one attempt at a model call. If the model's rate limit has no room, the activity returns at once, and a second
 * activity waits for room and makes the call. That wait may be long, so the second activity is bounded only by the
 * run's limits, and applies the model's timeout itself once the request is sent.
 */
export async function callModel(
  run: Run,
  { purpose, fallback }: { purpose: Purpose; fallback: number },
): Promise<void> {
  const time = clampTimeout(run.policy.modelTimeoutMs, run.state.deadline, Date.now());
  if (time === 'expired') return;

  // A call is cut at the reserve unless it is streaming the answer. Only the activity can see that, so the activity is
  // told the instant and cuts the call itself.
  const mayYield = purpose !== 'answer' && purpose !== 'conclusion' && !run.isWorkOver();
  const yieldAt = (): number | undefined => (mayYield ? yieldAtOf(run, purpose) : undefined);
  const hasLimitComeNearer = (toldLimit: number | null): boolean =>
    (workLimit(run.state) ?? Infinity) < (toldLimit ?? Infinity);
  const isCut = (toldLimit: number | null): boolean =>
    mayYield && run.isWorkOver() && (run.state.finishing || hasLimitComeNearer(toldLimit));
  const { modelTimeoutMs } = run.policy;
  const { deadline: limit, steps, modelCall } = run.state;
  const call = modelCall.number + 1;
  const id = { call, attempt: 1 };

  function send(isQueued: boolean): Promise<Attempt<ModelOutcome>> {
    const timeoutMs = isQueued ? LONGEST_DURATION_MS : modelTimeoutMs;
    const bounds = (): CallBounds => ({ limit: run.state.deadline, yieldAt: yieldAt(), timeoutMs });
    const request = {
      ...requestFor(run, { call, purpose, fallback, yieldAt: yieldAt() }),
      ...(isQueued && { attempt: (id.attempt = 2), afterWait: { timeoutMs: modelTimeoutMs } }),
    };
    return attemptCall(run, { id, bounds, isCut, isQueued }, (activities, tail) =>
      activities.timeboxCallModel({ tail, ...request }),
    );
  }

  const started = { call, step: steps + 1, purpose, fallback: fallback || undefined, timeoutMs: time.timeoutMs };
  run.emit({ type: 'model_call_started', ...started });
  let attempt = await send(false);
  if (attempt.type === 'reported' && attempt.outcome.type === 'rate_limited' && run.state.stop === undefined) {
    const { model, cause } = attempt.outcome;
    run.emit({ type: 'waiting_for_rate_limit', call, model, cause });
    if (run.isOver() || (mayYield && run.isWorkOver())) return cutCall(run, id, attempt.outcome);
    attempt = await send(true);
  }

  const outcome = attempt.type === 'lost' ? undefined : attempt.outcome;
  run.isEndCertain = attempt.type === 'cut' && outcome !== undefined && hasPassed(run.state.deadline, Date.now());
  if (attempt.type === 'cut' || run.state.stop !== undefined) return cutCall(run, id, outcome);
  if (attempt.type === 'reported') return emitOutcome(run, attempt.outcome);

  const found = await runRecordActivity(run, (activities, tail) => activities.timeboxRecoverModelCall({ tail, call }));
  if (found?.value && run.state.stop === undefined) return emitOutcome(run, found.value);
  if (run.isOver() || (!run.policy.savesWork && hasPassed(limit, Date.now()))) return cutCall(run, id);
  const failure = attempt.timedOut ? timeoutFailure(run) : { kind: 'worker_lost' as const, message: attempt.message };
  const usage = looksUpUsage(run) ? await lookUpUsage(run, id) : undefined;
  run.emit({ type: 'model_call_failed', call, failure: { ...failure, usage } });
}

/** Logs that a call's request has been sent, if the call was waiting for its rate limit. */
export function noteSent(run: Run, { call, sentAt }: { call: number; sentAt?: number }): void {
  const { rateLimitWait, modelCall } = run.state;
  if (rateLimitWait && modelCall.number === call && typeof sentAt === 'number') {
    run.emit({ type: 'rate_limit_passed', call, sentAt });
  }
}

function sentAtOf(outcome: ModelOutcome | undefined): number | undefined {
  if (outcome?.type === 'rate_limited') return undefined;
  return outcome?.type === 'timeout' ? outcome.sentAt : outcome?.startedAt;
}

function usageOf(outcome: ModelOutcome): Usage | undefined {
  if (outcome.type === 'rate_limited') return undefined;
  return outcome.type === 'failure' ? outcome.failure.usage : outcome.usage;
}

/** Turns the outcome of the open call into events. */
function emitOutcome(run: Run, outcome: ModelOutcome): void {
  const { number: call, purpose } = run.state.modelCall;
  noteSent(run, { call, sentAt: sentAtOf(outcome) });
  run.warn(outcome.warnings);
  if (outcome.type !== 'reply') {
    const failure = outcome.type === 'failure' ? outcome.failure : { ...timeoutFailure(run), usage: usageOf(outcome) };
    return run.emit({ type: 'model_call_failed', call, failure });
  }
  const { type: _, warnings: _warnings, answer, startedAt, finishedAt, ...reply } = outcome;
  run.emit({ type: 'model_call_succeeded', call, ...reply, elapsedMs: finishedAt - startedAt });
  if (answer && purpose === 'draft') acceptDraft(run, answer);
  else if (answer) acceptAnswer(run, answer, finishedAt);
}

function timeoutFailure({ policy }: Run): AttemptFailure {
  return { kind: 'transient', message: `The model call timed out after ${formatDuration(policy.modelTimeoutMs)}.` };
}

/** Logs that the open call was cut. `outcome` is what the call's activity reported, if it did. */
async function cutCall(run: Run, id: CallId & { call: number }, outcome?: ModelOutcome): Promise<void> {
  const { call } = id;
  noteSent(run, { call, sentAt: sentAtOf(outcome) });
  const reason = run.cutReason();
  const reported = outcome && isMetered(run.policy) ? usageOf(outcome) : undefined;
  const usage = outcome === undefined && looksUpUsage(run) ? await lookUpUsage(run, id) : reported;
  run.emit({ type: 'model_call_cut', call, reason, usage });
}

/**
 * Reads the usage of a call whose activity never reported. If the store does not answer, the input alone is estimated.
 */
async function lookUpUsage(run: Run, id: CallId): Promise<Usage | undefined> {
  const { runId, startedAt } = run.state;
  const usage = await readRecordLocally(run, (local) => local.timeboxReadCallUsage({ run: { runId, startedAt }, id }));
  if (usage !== undefined || run.state.rateLimitWait) return usage ?? undefined;
  const inputTokens = run.state.contextTokens;
  return { inputTokens, outputTokens: 0, totalTokens: inputTokens, estimated: true };
}

/** Waits to ask a provider again. */
export async function backOff(run: Run, { until, purpose }: { until: number; purpose: Purpose }): Promise<void> {
  const { isPatient, tuning } = run.policy;
  const wait = providerWait(run.state);
  if (wait && tuning) run.emit({ type: 'waiting_for_provider', ...wait, retryAt: until });

  // A nearer deadline, or a request to finish, shortens the wait.
  const isDueSooner = (): boolean => {
    const attempt = planAttempt(run.state, run.policy, purpose);
    return 'notBefore' in attempt && attempt.notBefore < until;
  };
  if (isPatient) await run.waitUntil(isDueSooner, Math.min(until, run.state.deadline ?? until));
  else await run.waitUntil(() => false, until);
  run.noteOutage(until);
}

function yieldAtOf({ state, policy }: Run, purpose: Purpose): number | undefined {
  if (purpose === 'draft' && policy.phases) return draftLimit(state, Date.now());
  return reserveMs(state) > 0 ? workLimit(state)! : undefined;
}

function requestFor(
  run: Run,
  { call, purpose, fallback, yieldAt }: Pick<ModelRequest, 'call' | 'purpose' | 'yieldAt'> & { fallback: number },
): Omit<ModelRequest, 'tail'> {
  const { state, policy } = run;
  const isTimed = purpose !== 'step' && purpose !== 'compaction' && state.deadline !== null;
  // A draft may spend half of what is left, so that the answer can still be paid for.
  const shares = purpose === 'draft' ? 2 : 1;
  return {
    ...requestFieldsOf(run),
    call,
    step: state.steps + 1,
    purpose,
    fallback: fallback || undefined,
    limit: state.deadline,
    yieldAt,
    contextTokens: purpose === 'compaction' ? compactionTokens(state, policy) : state.contextTokens,
    room: state.room,
    workarounds: state.workarounds?.[fallback],
    nudge: nudgeFor(state, fallback),
    words: isTimed ? wordsWithin(state, timeLeft(yieldAt ?? state.deadline, Date.now())) : undefined,
    allowance: policy.allowance && allowanceLeft(policy.allowance, state.usage, shares),
    prices: policy.prices,
    mayFallBack: (state.failures.length === 0 && !!policy.fallbacks) || undefined,
  };
}

function acceptDraft(run: Run, answer: Answer): void {
  if ('problem' in answer) return;
  const { output, abridged } = answer.texts;
  run.emit({ type: 'draft_written', output, step: run.state.steps, abridged });
  if (!run.policy.phases) run.emit({ type: 'message', kind: 'carry_on', text: CARRY_ON_MESSAGE });
}

function acceptAnswer(run: Run, answer: Answer, at: number): void {
  const cause = causeOfAnswer(run.state, answer, { isWorkOver: run.isWorkOver() });
  if (cause) {
    run.stop(cause, at);
    // The deadline may have come first, and the run then has no answer.
    if ('texts' in answer && run.state.stop?.reason === cause.reason) run.texts = answer.texts;
  } else if ('problem' in answer) {
    const text = `${answer.problem} Give the final answer again, as JSON alone.`;
    run.emit({ type: 'message_queued', kind: 'correction', text });
  }
}
