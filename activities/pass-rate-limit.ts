import { Context } from '@temporalio/activity';
import type { ModelRequest, RateLimitedOutcome } from '../src/contract/activities.ts';
import { RATE_LIMIT_SIGNAL } from '../src/contract/names.ts';
import { formatDuration } from '../src/core/duration.ts';
import type { AttemptFailure } from '../src/core/events.ts';
import { limitersFor } from '../src/models/rate-limit.ts';
import type { LimitedRequest, Permit } from '../src/models/rate-limiter.ts';
import type { SupervisedCall } from './call.ts';
import type { CallPlan } from './plan-call.ts';
import { reportProgressWhile } from './reports-to-runs.ts';
import type { WorkerState } from './worker-state.ts';

/** A call either goes ahead, with a permit if its model has a rate limit, or its activity ends with this outcome. */
type Passage = { permit?: Permit } | RateLimitedOutcome | { type: 'failure'; failure: AttemptFailure };

/**
 * Gets a model call past its model's rate limit. A call's first activity has only the model's timeout, which a wait
 * would use up. So if there is no room it returns at once, and the workflow sends a second one that may wait.
 */
export async function passRateLimit(
  worker: WorkerState,
  request: ModelRequest,
  { plan, scope }: { plan: CallPlan; scope: SupervisedCall },
): Promise<Passage> {
  const { clock } = scope;
  const limiter = plan.rateLimit?.limiterIn(limitersFor(clock, worker.ownLimiters), clock.now());
  const limited: LimitedRequest = {
    limits: plan.rateLimit?.limits ?? {},
    inputTokens: plan.input.inputTokens,
    maxOutputTokens: plan.call.maxOutputTokens,
    deadline: () => scope.bounds().limit,
    checkTime() {
      if (scope.remainingMs() === 0) scope.giveWay();
      scope.checkTime();
    },
    clock,
  };

  if (request.afterWait) {
    const waiting = new AbortController();
    reportProgressWhile(() => true, request, scope, waiting.signal);
    const permit = await Promise.resolve(limiter?.acquire(limited, scope.abortSignal)).finally(() => waiting.abort());
    // If the signal is lost, the run learns the same from the call's outcome.
    const run = Context.current().client.workflow.getHandle(request.tail.runId);
    run.signal(RATE_LIMIT_SIGNAL, { call: request.call, sentAt: clock.now() }).catch(() => {});
    return { permit };
  }
  if (limiter === undefined) return {};

  // The provider has just refused another run with a 429. A run that got that 429 itself would try its fallback, so
  // this one does too.
  const retryAfterMs = limiter.pausedForMs(clock.now());
  if (retryAfterMs > 0 && request.mayFallBack) {
    const message = `The provider has answered another request with HTTP 429, so it is not asked for ${formatDuration(retryAfterMs)}.`;
    return { type: 'failure', failure: { kind: 'transient', message, retryAfterMs, isUnsent: true } };
  }
  const acquired = limiter.tryAcquire(limited);
  return 'release' in acquired
    ? { permit: acquired }
    : { type: 'rate_limited', model: plan.model.modelId, cause: acquired.cause };
}
