import type { Answer, CallBounds, ModelOutcome, ModelRequest } from '../src/contract/activities.ts';
import { leftOf } from '../src/core/allowance.ts';
import { clamp, hasPassed, timeLeft } from '../src/core/budget.ts';
import { compactionTokens } from '../src/core/compaction.ts';
import { draftLimit } from '../src/core/drafts.ts';
import { formatDuration } from '../src/core/duration.ts';
import type { AttemptFailure, Purpose } from '../src/core/events.ts';
import { CARRY_ON_MESSAGE } from '../src/core/messages.ts';
import { reserveMs, wordsWithin, workLimit } from '../src/core/reserve.ts';
import { nudgeFor, planAttempt, providerWait } from '../src/core/retry.ts';
import { aboutRun, attemptCall, useRecord } from './run-activity.ts';
import type { Run } from './run.ts';

const MAX_CORRECTIONS = 2;

/** Makes one attempt at a model call. */
export async function callModel(
  run: Run,
  { purpose, fallback }: { purpose: Purpose; fallback: number },
): Promise<void> {
  const time = clamp(run.policy.modelTimeoutMs, run.state.deadline, Date.now());
  if (time === 'expired') return;

  // Only the activity can see whether the answer is streaming, so it gives way at the reserve by itself.
  const mayYield = purpose !== 'answer' && purpose !== 'conclusion' && !run.isWorkOver();
  const yieldAt = (): number | undefined => (mayYield ? yieldAtOf(run, purpose) : undefined);
  const bounds = (): CallBounds => ({
    limit: run.state.deadline,
    yieldAt: yieldAt(),
    timeoutMs: run.policy.modelTimeoutMs,
  });
  const cameNearer = (line: number | null): boolean => (workLimit(run.state) ?? Infinity) < (line ?? Infinity);
  const isCut = (line: number | null): boolean =>
    mayYield && run.isWorkOver() && (run.state.finishing || cameNearer(line));
  const request = requestFor(run, purpose, fallback, yieldAt());
  const { call, step, limit } = request;

  const cut = (): void => run.emit({ type: 'model_call_cut', call, reason: run.cutReason() });
  const fail = (failure: AttemptFailure): void => run.emit({ type: 'model_call_failed', call, failure });
  const timeOut = (): void =>
    fail({
      kind: 'transient',
      message: `The model call timed out after ${formatDuration(run.policy.modelTimeoutMs)}.`,
    });
  const commit = (outcome: ModelOutcome): void => {
    run.warn(outcome.warnings);
    if (outcome.type === 'timeout') return timeOut();
    if (outcome.type === 'failure') return fail(outcome.failure);
    const { type: _, warnings: _warnings, answer, startedAt, finishedAt, ...reply } = outcome;
    run.emit({ type: 'model_call_succeeded', call, ...reply, elapsedMs: finishedAt - startedAt });
    if (answer) (purpose === 'draft' ? takeDraft : takeAnswer)(run, answer, finishedAt);
  };

  run.emit({ type: 'model_call_started', call, step, purpose, fallback: request.fallback, timeoutMs: time.timeoutMs });
  const attempt = await attemptCall(run, { id: { call, attempt: 1 }, bounds, isCut }, (activities, tail) =>
    activities.timeboxCallModel({ tail, ...request }),
  );
  run.isEndCertain = attempt.type === 'cut' && !!attempt.isConfirmed && hasPassed(run.state.deadline, Date.now());
  if (attempt.type === 'cut' || run.state.stop !== undefined) return cut();
  if (attempt.type === 'reported') return commit(attempt.outcome);

  const found = await useRecord(run, (activities, tail) => activities.timeboxRecoverModelCall({ tail, call }));
  if (found?.value && run.state.stop === undefined) return commit(found.value);
  if (run.isOver() || (!run.policy.savesWork && hasPassed(limit, Date.now()))) return cut();
  return attempt.timedOut ? timeOut() : fail({ kind: 'worker_lost', message: attempt.message });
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

function requestFor(run: Run, purpose: Purpose, fallback: number, yieldAt?: number): Omit<ModelRequest, 'tail'> {
  const { state, policy } = run;
  const isTimed = purpose !== 'step' && purpose !== 'compaction' && state.deadline !== null;
  // A draft may spend half of what is left, so that the answer can still be paid for.
  const shares = purpose === 'draft' ? 2 : 1;
  return {
    ...aboutRun(run),
    call: state.modelCall.number + 1,
    step: state.steps + 1,
    purpose,
    fallback: fallback || undefined,
    limit: state.deadline,
    yieldAt,
    contextTokens: purpose === 'compaction' ? compactionTokens(state, policy) : state.contextTokens,
    workarounds: state.workarounds?.[fallback],
    nudge: nudgeFor(state, fallback),
    words: isTimed ? wordsWithin(state, timeLeft(yieldAt ?? state.deadline, Date.now())) : undefined,
    allowance: policy.allowance && leftOf(policy.allowance, state.usage, shares),
    prices: policy.prices,
  };
}

function takeDraft(run: Run, answer: Answer): void {
  if ('problem' in answer) return;
  const { output, abridged } = answer.texts;
  run.emit({ type: 'draft_written', output, step: run.state.steps, abridged });
  if (!run.policy.phases) run.emit({ type: 'message', kind: 'carry_on', text: CARRY_ON_MESSAGE });
}

function takeAnswer(run: Run, answer: Answer, at: number): void {
  const { inbox, invalidOutputs, modelCall } = run.state;
  if ('problem' in answer) {
    if (invalidOutputs >= MAX_CORRECTIONS) return run.stop({ reason: 'invalid_output', error: answer.problem }, at);
    const text = `${answer.problem} Give the final answer again, as JSON alone.`;
    return run.emit({ type: 'message_queued', kind: 'correction', text });
  }

  // An answer that the model wrote before it saw the user's latest message is not the last word.
  const forced = modelCall.purpose !== 'step';
  if (!forced && !run.isWorkOver() && inbox.some(({ kind }) => kind === 'steer')) return;

  const reason = answer.isDone ? null : 'exceeded_max_steps';
  run.stop({ reason, forced }, at);
  if (run.state.stop?.reason === reason) run.texts = answer.texts;
}
