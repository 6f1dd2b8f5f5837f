import {
  ActivityCancellationType,
  ActivityFailure,
  ApplicationFailure,
  CancellationScope,
  patched,
  proxyActivities,
  proxyLocalActivities,
  TimeoutFailure,
  type ActivityOptions,
} from '@temporalio/workflow';
import {
  UNKNOWN_AGENT,
  type Activities,
  type CallBounds,
  type CallId,
  type CallOutcome,
  type CallRequest,
  type Joined,
  type Timed,
} from '../src/contract/activities.ts';
import { HOST_QUEUE } from '../src/contract/names.ts';
import { isMetered } from '../src/core/allowance.ts';
import { clampTimeout, hasPassed, timeLeft, type ClampedTimeout } from '../src/core/budget.ts';
import { watchersOf } from '../src/core/children.ts';
import type { LogTail } from '../src/core/events.ts';
import { USUAL_HEARTBEAT_TIMEOUT_MS } from '../src/core/policy.ts';
import { workLimit } from '../src/core/reserve.ts';
import { clip, rootMessage } from '../src/core/text.ts';
import type { Run } from './run.ts';

type Start<Value> = (activities: Activities, tail: LogTail) => Promise<Value>;

/** How long a run with no deadline waits for its store. */
const STORE_PATIENCE_MS = 10 * 60_000;

/**
 * If a call times out this close to the deadline or the reserve, it counts as cut by that limit, and is not retried.
 */
const TIE_MS = 300;

const WORKER_LOST = 'Its worker was lost.';

/**
 * How long a run that is out of time waits for a read of its record. A run that an outage has already made late waits
 * longer.
 */
const LOCAL_READ_MS = { least: 1000, most: 5000 };

/**
 * How one attempt at a model or tool call ended. `lost` means that its activity never reported. A `cut` has an
 * `outcome` if the activity did report, in which case the record need not be searched for one.
 */
export type Attempt<Outcome> =
  | { type: 'reported'; outcome: Outcome }
  | { type: 'lost'; timedOut: boolean; message: string }
  | { type: 'cut'; outcome?: Outcome };

type ActivityEnd<Value> = { value: Value } | { error: unknown };

interface PlannedCall {
  id: CallId;
  /** The call's own timeout, and the run's limits on it as they are now. */
  bounds(this: void): CallBounds;
  /**
   * Whether to stop waiting, though the run is not over. `toldLimit` is the work limit as it was when the activity was
   * scheduled.
   */
  isCut(this: void, toldLimit: number | null): boolean;
  /** Set when the call waits for a rate limit, so that a late start does not mean that there was no worker. */
  isQueued?: boolean;
}

/**
 * Makes one attempt at a model or tool call. The caller must have checked that there is time for it. The workflow
 * retries, and not Temporal, so that each attempt's timeout fits the time that is left by then. If the deadline is
 * extended, or the worker misses its heartbeats, another activity joins the same call.
 */
export async function attemptCall<Outcome extends CallOutcome>(
  run: Run,
  call: PlannedCall,
  start: Start<Outcome | Joined>,
): Promise<Attempt<Outcome>> {
  type Report = Outcome | (Timed & { type: 'absent' });
  const { savesWork } = run.policy;
  const { id } = call;
  const runKey = { runId: run.state.runId, startedAt: run.state.startedAt };
  let next = (activities: Activities): Promise<unknown> => run.log.send((tail) => start(activities, tail));

  for (;;) {
    const scheduledAt = Date.now();
    const bounds = call.bounds();
    const { limit, yieldAt = limit } = bounds;
    const { timeoutMs, totalMs } = clampTimeout(bounds.timeoutMs, limit, scheduledAt) as ClampedTimeout;
    const toldLimit = workLimit(run.state);
    const heartbeatMs = heartbeatTimeoutMs(run, timeLeft(toldLimit, scheduledAt));
    const options = {
      startToCloseTimeout: timeoutMs,
      scheduleToCloseTimeout: totalMs,
      heartbeatTimeout: heartbeatMs || undefined,
      retry: { maximumAttempts: 1 },
    };
    const isBounded = savesWork && hasPassed(yieldAt, scheduledAt + bounds.timeoutMs);
    const { deadline } = run.state;
    const isExtended = (): boolean => !!isBounded && run.state.deadline! > deadline! && hasTime(call);
    const join = (attendedUntil?: number): ((activities: Activities) => Promise<unknown>) => {
      const request = { run: runKey, id, bounds: call.bounds(), attendedUntil };
      return (activities) => activities.timeboxJoinCall(request);
    };

    const ended = await awaitActivity(run, next as () => Promise<Report>, options, {
      isCut: () => call.isCut(toldLimit),
      isExtended,
    });
    if (typeof ended === 'object' && 'goesOn' in ended) {
      const joining = join(Math.min(limit!, scheduledAt + timeoutMs));
      next = (activities) => Promise.race([joining(activities), outcomeOfEarlierActivity(ended.goesOn)]);
      continue;
    }
    if (ended === 'moved' && run.state.stop === undefined) {
      run.noteOutage(Math.max(scheduledAt, Date.now() - heartbeatMs));
      return { type: 'lost', timedOut: false, message: WORKER_LOST };
    }

    const isAwaited = typeof ended === 'object' && run.state.stop === undefined;
    if (isAwaited && 'error' in ended) {
      const cause = causeOf(ended.error);
      const timeoutType = cause instanceof TimeoutFailure ? cause.timeoutType : undefined;
      const timedOut = isClampTimeout(ended.error);
      run.noteOutage(timedOut ? scheduledAt + timeoutMs : (lastAliveAt(cause) ?? scheduledAt));
      stopIfFatal(run, ended.error);
      const message = timeoutType ? WORKER_LOST : describeFailure(ended.error);
      if (savesWork && timeoutType === 'HEARTBEAT' && !run.isOver() && !call.isCut(toldLimit) && hasTime(call)) {
        next = join();
        continue;
      }
      if (!run.isOver() && !(savesWork && hasPassed(limit, Date.now()))) return { type: 'lost', timedOut, message };
    }
    if (!isAwaited || 'error' in ended) {
      const mayBeStored = savesWork && hasPassed(limit, Date.now());
      const found =
        mayBeStored && (await readRecordLocally(run, (local) => local.timeboxReadOutcome({ run: runKey, id })));
      return found && !hasPassed(limit, found.finishedAt)
        ? { type: 'reported', outcome: found as Outcome }
        : { type: 'cut' };
    }

    // After an outage, the workflow can get an outcome and the deadline's timer together. The outcome counts if the
    // call finished before the deadline.
    const outcome = ended.value;
    const { type, startedAt, finishedAt } = outcome;
    if (!call.isQueued) run.noteOutage(scheduledAt, Math.min(startedAt, Date.now()));
    if (outcome.type === 'absent') return { type: 'lost', timedOut: false, message: WORKER_LOST };
    run.noteOutage(finishedAt);
    const reached = type === 'timeout' ? [limit, yieldAt].find((at) => timeLeft(at, finishedAt) <= TIE_MS) : undefined;
    const cutAt = hasPassed(run.state.deadline, finishedAt) ? run.state.deadline : reached;
    if (cutAt === undefined) return { type: 'reported', outcome };
    await run.waitUntil(() => false, cutAt);
    return { type: 'cut', outcome };
  }
}

/**
 * The heartbeat timeout for a call that has `leftMs`. If the call's worker dies, that must be noticed while another
 * worker still has half of the time to try again. A host's own queue has no other worker, and `attach` takes a run over
 * without waiting for a missed heartbeat, so there the timeout is not shortened.
 */
function heartbeatTimeoutMs({ policy, taskQueue }: Run, leftMs: number): number {
  if (HOST_QUEUE.test(taskQueue)) return policy.heartbeatTimeoutMs;
  return Math.min(policy.heartbeatTimeoutMs, Math.max(USUAL_HEARTBEAT_TIMEOUT_MS, Math.floor(leftMs / 2)));
}

function hasTime(call: PlannedCall): boolean {
  return !hasPassed(call.bounds().limit, Date.now());
}

/**
 * The outcome of an activity whose call a later activity has joined. If the earlier activity only reports that it was
 * replaced, or reaches its old timeout, this stays pending, so that the later one decides.
 */
function outcomeOfEarlierActivity(earlier: Promise<unknown>): Promise<unknown> {
  const never = new Promise<never>(() => {});
  return earlier.then(
    (report) => ((report as Joined).type === 'joined' ? never : report),
    (error: unknown) => (isClampTimeout(error) ? never : Promise.reject(error)),
  );
}

function isClampTimeout(error: unknown): boolean {
  const cause = causeOf(error);
  const timeoutType = cause instanceof TimeoutFailure ? cause.timeoutType : undefined;
  return timeoutType === 'START_TO_CLOSE' || timeoutType === 'SCHEDULE_TO_CLOSE';
}

/**
 * Reads the record for work that was not reported in time. It uses a local activity, which adds no round trip to the
 * server before the run's result. Returns `undefined` if the store fails or is slow.
 */
export function readRecordLocally<Value>(
  run: Run,
  read: (local: Activities) => Promise<Value>,
): Promise<Value | undefined> {
  const lateMs = Date.now() - (run.state.deadline ?? Infinity);
  const startToCloseTimeout = Math.min(Math.max(lateMs, LOCAL_READ_MS.least), LOCAL_READ_MS.most);
  const local = proxyLocalActivities<Activities>({ startToCloseTimeout, retry: { maximumAttempts: 1 } });
  return read(local).catch(() => undefined);
}

/**
 * Whether to read from the record the usage of a call or a child that did not report. It is behind a patch, since the
 * histories of earlier releases have no such step.
 */
export function looksUpUsage(run: Run): boolean {
  return isMetered(run.policy) && patched('look-up-usage');
}

/** What every model and tool request says of its run. */
export function requestFieldsOf({ state }: Run): Pick<CallRequest, 'agent' | 'watchers'> {
  const watchers = watchersOf(state);
  return { agent: state.agent, ...(watchers.length > 0 && { watchers }) };
}

/**
 * Waits for an activity. If the run ends first, or is moved, or `isCut` becomes true, the activity is cancelled and is
 * not waited for. If `isExtended` becomes true, it is left to go on.
 */
async function awaitActivity<Value>(
  run: Run,
  start: (activities: Activities) => Promise<Value>,
  options: ActivityOptions,
  { isCut = () => false, isExtended = () => false }: Partial<Record<'isCut' | 'isExtended', () => boolean>> = {},
): Promise<ActivityEnd<Value> | { goesOn: Promise<Value> } | 'cut' | 'moved'> {
  // An activity learns of a cancellation only through a heartbeat. Activities on the test server send none, and that
  // server hangs if a cancellation crosses a completion, so there the activity is abandoned.
  const cancellationType = ActivityCancellationType[options.heartbeatTimeout ? 'TRY_CANCEL' : 'ABANDON'];
  const { taskQueue } = run;
  const activities = proxyActivities<Activities>({ ...options, cancellationType, taskQueue });
  const scope = new CancellationScope();
  let ended: ActivityEnd<Value> | undefined;
  const running = scope.run(() => start(activities));
  running.then(
    (value) => (ended = { value }),
    (error: unknown) => (ended = { error }),
  );

  await run.waitUntil(() => ended !== undefined || isCut() || run.taskQueue !== taskQueue || isExtended());
  if (ended !== undefined) return ended;
  const isWanted = !run.isOver() && !isCut();
  if (isWanted && run.taskQueue === taskQueue && isExtended()) return { goesOn: running };
  scope.cancel();
  return isWanted && run.taskQueue !== taskQueue ? 'moved' : 'cut';
}

/**
 * Runs an activity that only uses the record, with retries inside the budget. Returns `undefined` if the run is over.
 */
export async function runRecordActivity<Value>(run: Run, start: Start<Value>): Promise<{ value: Value } | undefined> {
  if (run.isOver()) return undefined;
  const scheduledAt = Date.now();
  // A run with a deadline stops waiting for the activity when it ends, so the retries need no limit. A fixed limit
  // would be wrong once the deadline was moved.
  const hasDeadline = timeLeft(run.state.deadline, scheduledAt) < Infinity;
  const ended = await awaitActivity(run, (activities) => run.log.send((tail) => start(activities, tail)), {
    startToCloseTimeout: '5s',
    retry: {
      initialInterval: '200ms',
      maximumInterval: '5s',
      maximumAttempts: hasDeadline ? undefined : STORE_PATIENCE_MS / 5000,
    },
  });
  run.noteOutage(scheduledAt);
  if (ended === 'moved') return runRecordActivity(run, start);
  if (ended === 'cut' || 'goesOn' in ended) return undefined;
  if ('value' in ended) return ended;

  stopIfFatal(run, ended.error);
  run.stop({ reason: 'store_error', error: describeFailure(ended.error) });
  return undefined;
}

/**
 * Like `runRecordActivity`, for a run that has been stopped: one try, within `mostMs` and the deadline. Returns
 * `undefined` if it fails.
 */
export async function tryRecordActivityAtEnd<Value>(
  run: Run,
  start: Start<Value>,
  mostMs: number,
): Promise<Value | undefined> {
  const scheduleToCloseTimeout = Math.min(mostMs, timeLeft(run.state.deadline, Date.now()));
  if (scheduleToCloseTimeout <= 0) return undefined;
  const { taskQueue } = run;
  const activities = proxyActivities<Activities>({ scheduleToCloseTimeout, taskQueue, retry: { maximumAttempts: 1 } });
  return run.log.send((tail) => start(activities, tail)).catch(() => undefined);
}

/** Stores the run's events whenever no other activity is about to take them along. */
export function keepLogWritten(run: Run): Promise<never> {
  const options = { startToCloseTimeout: '5s', retry: { maximumAttempts: 3 } } as const;
  return run.log.keepWritten((tail) =>
    run.acrossMoves((taskQueue) => proxyActivities<Activities>({ ...options, taskQueue }).timeboxWriteLog({ tail })),
  );
}

function stopIfFatal(run: Run, error: unknown): void {
  const cause = causeOf(error);
  if (!(cause instanceof ApplicationFailure && cause.nonRetryable)) return;
  const reason = cause.type === UNKNOWN_AGENT || cause.type === 'invalid_input' ? cause.type : 'store_error';
  run.stop({ reason, error: describeFailure(error) });
}

function causeOf(error: unknown): unknown {
  return error instanceof ActivityFailure ? error.cause : error;
}

export function describeFailure(error: unknown): string {
  return clip(rootMessage(error), 1000);
}

/** When a lost activity was last known to be alive. An activity puts the time in each heartbeat, and in its failure. */
function lastAliveAt(cause: unknown): number | undefined {
  const detail =
    cause instanceof TimeoutFailure
      ? cause.lastHeartbeatDetails
      : cause instanceof ApplicationFailure && cause.details?.[0];
  return typeof detail === 'number' ? detail : undefined;
}
