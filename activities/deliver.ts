import { createHash } from 'node:crypto';
import { Context } from '@temporalio/activity';
import { hookTimeoutMsOf } from '../src/agent/agent-limits.ts';
import type { Clock } from '../src/agent/clock.ts';
import type { DeliveryContext, HookOutcome } from '../src/agent/hooks.ts';
import { parseContext } from '../src/agent/run-context.ts';
import type { Activities } from '../src/contract/activities.ts';
import { formatDuration } from '../src/core/duration.ts';
import { quote } from '../src/core/text.ts';
import { RunRecord } from '../src/store/run-record.ts';
import { readEndedRun, runHook } from './run-hooks.ts';
import { startHeartbeats } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type Deliver = Activities['timeboxDeliver'];
type Request = Parameters<Deliver>[0];

/**
 * The waits between attempts. Each attempt adds to a workflow's history, so the longest wait grows if deliveries are
 * retried for days.
 */
const WAIT = { firstMs: 1000, longestMs: 5 * 60_000, longestShareOfLimit: 1 / 288, jitter: 0.25 };

const WORKER_LOST = 'Its worker stopped during the attempt, which may have arrived.';

/**
 * Makes one attempt at an ended run's `deliver` hook, and says when the next is due. The count and the limit are kept
 * in the record, so they hold across a worker's death and a move to another process.
 */
export async function deliver(worker: WorkerState, request: Request): ReturnType<Deliver> {
  const context = Context.current();
  const clock = await worker.options.clockFor(context);
  const heartbeats = startHeartbeats(context, clock);
  try {
    const record = new RunRecord(worker.options.store, request.run.runId);
    const file = record.hook('deliver');
    const earlier = await file.read();
    if (earlier?.state === 'finished' || earlier?.state === 'gave_up') return {};

    const startedAt = clock.now();
    const retryUntil = earlier?.retryUntil ? Date.parse(earlier.retryUntil) : startedAt + request.retryForMs;
    const wasLost = earlier?.state === 'running';
    // One attempt is made even after `retryUntil`, or a run that is attached late would never be delivered. If the
    // worker dies in that attempt too, the hook may be what kills it, so the delivery is given up.
    if (wasLost && Date.parse(earlier.lastAttemptAt!) >= retryUntil) {
      await file.replace({ ...earlier, state: 'gave_up', error: WORKER_LOST });
      return {};
    }

    const attempts = (earlier?.attempts ?? 0) + 1;
    const progress = { attempts, lastAttemptAt: isoOf(startedAt), retryUntil: isoOf(retryUntil) };
    await file.replace({ state: 'running', ...progress, error: wasLost ? WORKER_LOST : earlier?.error });
    const { state, error } = await attemptDelivery(worker, request, { record, attempt: attempts, clock });

    const leftMs = retryUntil - clock.now();
    if (state !== 'failed' || leftMs <= 0) {
      await file.replace({ state: state === 'finished' ? state : 'gave_up', ...progress, error });
      return {};
    }
    const retryInMs = Math.ceil(Math.min(waitMsAfter(attempts, request.retryForMs), leftMs));
    await file.replace({ state: 'retrying', ...progress, error, nextAttemptAt: isoOf(clock.now() + retryInMs) });
    return { retryInMs };
  } finally {
    heartbeats.stop();
  }
}

/** Resolves as `finished`, `gave_up`, or `failed` if another attempt may do better. Rejects if the worker stops. */
async function attemptDelivery(
  worker: WorkerState,
  { run, agent: name }: Request,
  { record, attempt, clock }: { record: RunRecord; attempt: number; clock: Clock },
): Promise<HookOutcome> {
  const agent = worker.findAgent(run.runId, name);
  // This is retried, since during a deployment the next worker may have the agent.
  if (!agent?.deliver) return { state: 'failed', error: `The worker has no agent ${quote(name)} with a deliver hook.` };

  let hasGivenUp = false;
  function giveUp(reason: unknown): never {
    hasGivenUp = true;
    throw reason ?? new Error('The hook gave up.');
  }

  async function callHook(given: Pick<DeliveryContext, 'abortSignal' | 'sleep'>): Promise<void> {
    const { runContext, ...about } = await readEndedRun(record);
    // A run can end because its context does not fit the schema. That ending should still be delivered, so the hook
    // fails only if it reads `context`.
    const readContext = await parseContext(agent!, runContext).then(
      (value) => () => value,
      (error: unknown) => () => giveUp(error),
    );
    const returned: unknown = await agent!.deliver!({
      ...about,
      ...given,
      get context() {
        return readContext();
      },
      idempotencyKey: createHash('sha256').update(`deliver ${run.startedAt} ${run.runId}`).digest('hex').slice(0, 32),
      attempt,
      giveUp,
    });
    checkResponse(returned);
  }

  const timeoutMs = hookTimeoutMsOf(agent)!;
  const outcome = await runHook(callHook, timeoutMs, clock, Context.current().cancellationSignal);
  if (outcome.state === 'finished' && !hasGivenUp) return outcome;
  const error = outcome.state === 'timed_out' ? `It took over ${formatDuration(timeoutMs)}.` : outcome.error;
  return { state: hasGivenUp ? 'gave_up' : 'failed', error: error || 'The hook gave no reason.' };
}

/**
 * `fetch` resolves whatever the receiver answers, so `deliver: () => fetch(…)` would count a 503 as delivered. The
 * response may be of another library's class, such as undici's.
 */
function checkResponse(returned: unknown): void {
  const { ok, status, body } = Object(returned) as Partial<Response>;
  if (typeof ok !== 'boolean' || typeof status !== 'number') return;
  // A body that nobody reads holds its connection.
  if (body instanceof ReadableStream) body.cancel().catch(() => {});
  if (!ok) throw new Error(`The receiver answered ${status}.`);
}

/** The jitter keeps the deliveries that one outage has held up from all coming back at once. */
function waitMsAfter(attempts: number, retryForMs: number): number {
  const longestMs = Math.max(WAIT.longestMs, retryForMs * WAIT.longestShareOfLimit);
  return Math.min(WAIT.firstMs * 2 ** (attempts - 1), longestMs) * (1 - WAIT.jitter * Math.random());
}

function isoOf(at: number): string {
  return new Date(at).toISOString();
}
