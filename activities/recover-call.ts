// Finds out what became of a call whose first activity can no longer report it.
import { Context } from '@temporalio/activity';
import type { Activities, CallId, CallOutcome, JoinRequest, ModelOutcome } from '../src/contract/activities.ts';
import { hasPassed } from '../src/core/budget.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import { CallLease } from './call-lease.ts';
import { isClaimantRunning } from './claims.ts';
import { summarizeReply } from './interpret-reply.ts';
import { summarizeResult } from './run-tool.ts';
import { attend, startHeartbeats } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type Recover = Activities['timeboxRecoverToolCall'];

/**
 * Once the call's first activity is over, the worker that has the call must write its lease within this time, or the
 * call is taken for lost.
 */
const FIRST_SIGN_MS = 3000;

/**
 * Waits for a call that an earlier activity began. That is needed after an extension, since an activity's timeout
 * cannot be changed, and after Temporal has taken the call's worker for dead.
 */
export async function joinCall(worker: WorkerState, request: JoinRequest): ReturnType<Activities['timeboxJoinCall']> {
  const { run, id, bounds, attendedUntil = -Infinity } = request;
  const context = Context.current();
  const { record } = worker.run(run);
  const ownClock = await worker.options.clockFor(context);
  const startedAt = ownClock.now();
  const absent = (): { type: 'absent'; startedAt: number; finishedAt: number } => ({
    type: 'absent',
    startedAt,
    finishedAt: ownClock.now(),
  });

  const lease = new CallLease(record, id, ownClock);
  const heartbeats = startHeartbeats(context, ownClock);
  try {
    for (;;) {
      const here = worker.calls.find(run, id);
      if (here && 'outcome' in here) return here.outcome ?? absent();
      if (here) {
        const { call } = here;
        heartbeats.stop();
        worker.options.onJoin?.(context, call.clock);
        return await attend(worker, { run, id, clock: call.clock }, (attendant) => {
          call.passTo(attendant, bounds);
          return call;
        });
      }

      // A holder stores the outcome and then stops renewing its lease. So the lease is read first, or a call that ended
      // between the two reads would seem lost.
      const leased = await lease.look();
      if (typeof leased === 'object') return leased;
      const isExpected = !hasPassed(attendedUntil + FIRST_SIGN_MS, ownClock.now());
      const isHeld = leased === 'held' || isExpected || (await isClaimantRunning(record, id).catch(() => false));
      const stored = await readOutcome(record, id).catch(() => null);
      if (stored || !isHeld || hasPassed(bounds.limit, ownClock.now())) return stored ?? absent();
      if (context.cancellationDetails?.cancelRequested) await lease.cancel();
      context.cancellationSignal.throwIfAborted();
      await lease.ask(bounds);
    }
  } finally {
    heartbeats.stop();
  }
}

/** The outcome that the record has for a call. A model call that failed leaves none. */
export async function readOutcome(record: RunRecord, { call }: Pick<CallId, 'call'>): Promise<CallOutcome | null> {
  if (typeof call === 'number') return readReplyOutcome(record, call);
  const result = await record.result(call).read();
  return result ? summarizeResult(result) : null;
}

export async function readReplyOutcome(record: RunRecord, call: number): Promise<ModelOutcome | null> {
  const reply = await record.reply(call).read();
  return reply ? summarizeReply(reply) : null;
}

/**
 * Finds out what became of an attempt at a tool call. If the attempt has not started, the claim written here makes sure
 * that it never does.
 */
export async function recoverToolCall(
  worker: WorkerState,
  { tail, id, attempt }: Parameters<Recover>[0],
): ReturnType<Recover> {
  const { record } = await worker.write(tail);
  const claim = await record.claim(id, attempt).writeOnce({});
  const result = await record.result(id).read();
  if (result) return summarizeResult(result);
  return claim.by === undefined ? 'not_started' : 'started';
}
