import { setTimeout as sleep } from 'node:timers/promises';
import { ApplicationFailure, Context } from '@temporalio/activity';
import type { CallScope } from '../src/agent/call-scope.ts';
import type { Clock } from '../src/agent/clock.ts';
import type { CallBounds, CallId, CallOutcome, CallRequest, Joined, Timed } from '../src/contract/activities.ts';
import { TimeboxError } from '../src/core/errors.ts';
import type { RunKey } from '../src/core/events.ts';
import { rootMessage } from '../src/core/text.ts';
import { redact } from '../src/models/redact.ts';
import { CallLease } from './call-lease.ts';
import { Call, type Attendant, type SupervisedCall } from './call.ts';
import type { WorkerState } from './worker-state.ts';

/** This long before a call would be cut, its worker checks the record for an extension that reached another worker. */
const LOOK_BEFORE_LIMIT_MS = 300;

/**
 * Starts a model or tool call, and waits for its outcome. `work` must resolve or reject promptly once its signal
 * aborts.
 */
export async function supervise<Outcome extends CallOutcome>(
  worker: WorkerState,
  { tail, limit, yieldAt, attempt = 1, watchers = [] }: CallRequest & { yieldAt?: number; attempt?: number },
  name: CallId['call'],
  work: (scope: SupervisedCall) => Promise<Outcome>,
): Promise<Outcome | Joined | (Timed & { type: 'timeout' })> {
  const context = Context.current();
  const clock = await worker.options.clockFor(context);
  const id = { call: name, attempt };
  const bounds = { limit, yieldAt, timeoutMs: context.info.startToCloseTimeoutMs };
  const onProgress = (): void => worker.progress.report(watchers, context, clock.now());

  void worker.calls.abortEnded(tail);
  const outcome = await attend(worker, { run: tail, id, clock }, (attendant) => {
    const call = new Call({ clock, bounds, attendant, onProgress }, work);
    worker.calls.track(tail, id, call);
    return call;
  });
  // A finished call is progress for the run's parents. The run itself needs no signal, since it gets the outcome.
  const others = watchers.filter(({ runId }) => runId !== tail.runId);
  if (outcome.type !== 'timeout') worker.progress.report(others, context, clock.now());
  return outcome as Outcome;
}

/**
 * Makes the present activity the attendant of the call that `getCall` returns: the activity sends heartbeats, passes a
 * cancellation on to the call, and returns its outcome. It returns `joined` if another activity takes its place first.
 */
export async function attend(
  worker: WorkerState,
  { run, id, clock }: { run: RunKey; id: CallId; clock: Clock },
  getCall: (attendant: Attendant) => Call,
): Promise<CallOutcome | Joined> {
  const context = Context.current();
  const heartbeats = startHeartbeats(context, clock);
  let release!: () => void;
  const released = new Promise<Joined>((resolve) => (release = () => resolve({ type: 'joined' })));
  const attendant = { hasLapsed: heartbeats.haveLapsed, release };
  const call = getCall(attendant);

  const isMine = (): boolean => call.isAttendedBy(attendant) && !call.isOver;
  const lease = (): CallLease => new CallLease(worker.run(run).record, id, clock);
  context.cancelled.catch(async (reason: unknown) => {
    const mayBeWanted = isMine() && (await wasTakenForDead(context));
    if (isMine()) await (mayBeWanted ? lease().hold(call) : call.abort(reason));
  });
  const looking = beforeLimit(call.bounds, clock, async () => {
    if ((await lease().isWanted()) && isMine()) await lease().hold(call);
  });

  try {
    return await Promise.race([call.outcome, released]);
  } catch (error) {
    if (!call.isAborted) throw error;
    const message = `The call was stopped: ${redact(rootMessage(error))}`;
    throw ApplicationFailure.create({ message, details: [clock.now()], category: 'BENIGN' });
  } finally {
    clearTimeout(looking);
    heartbeats.stop();
  }
}

/**
 * Whether Temporal has timed this activity out while its run goes on, as when a tool blocked the event loop or the
 * server was down. The workflow will then send an activity to join the call, so the call should not be aborted.
 */
async function wasTakenForDead({ cancellationDetails, client, info }: Context): Promise<boolean> {
  if (!cancellationDetails?.notFound && !cancellationDetails?.timedOut) return false;
  const { workflowId, runId } = info.workflowExecution!;
  const workflow = await client.workflow
    .getHandle(workflowId, runId)
    .describe()
    .catch(() => undefined);
  return workflow?.status.name === 'RUNNING';
}

/** Calls `look` shortly before the run's limit would end a call, if it would. */
function beforeLimit(
  { limit, yieldAt, timeoutMs }: CallBounds,
  clock: Clock,
  look: () => Promise<void>,
): NodeJS.Timeout | undefined {
  const leftMs = (yieldAt ?? limit ?? Infinity) - clock.now();
  if (leftMs > Math.min(timeoutMs, 2 ** 31 - 1)) return undefined;
  return setTimeout(() => void look(), Math.max(0, leftMs - LOOK_BEFORE_LIMIT_MS)).unref();
}

/** Waits for `work`, but rejects as soon as the call is aborted, even if `work` ignores the signal. */
export function unlessAborted<Value>(
  work: Promise<Value>,
  { abortSignal }: Pick<CallScope, 'abortSignal'>,
): Promise<Value> {
  return new Promise((resolve, reject) => {
    const onAbort = (): void => reject(abortSignal.reason);
    if (abortSignal.aborted) onAbort();
    abortSignal.addEventListener('abort', onAbort);
    void work.then(resolve, reject).finally(() => abortSignal.removeEventListener('abort', onAbort));
  });
}

/**
 * Waits for a callback of the agent's, and throws after `ms`. The callback is not stopped, and its result is ignored.
 */
export function withTimeLimit<Value>(ms: number, work: Promise<Value>): Promise<Value> {
  const timeUp = sleep(ms, undefined, { ref: false }).then(() => {
    throw new Error(`It took more than ${ms / 1000} s.`);
  });
  return Promise.race([work, timeUp]);
}

/** Heartbeats are this share of their timeout apart. The rest allows for a busy worker and a slow network. */
const SHARE_BETWEEN_HEARTBEATS = 0.7;

interface Heartbeats {
  /** Whether the heartbeats ever stopped for so long that Temporal must have timed the activity out. */
  haveLapsed(this: void): boolean;
  stop(): void;
}

/** Sends heartbeats until `stop` is called. Each carries the time, so that the workflow can tell when a worker died. */
export function startHeartbeats(context: Context, clock: Clock): Heartbeats {
  const { heartbeatTimeoutMs } = context.info;
  if (!heartbeatTimeoutMs) return { haveLapsed: () => false, stop() {} };
  let beatAt = clock.now();
  let hasLapsed = false;
  const haveLapsed = (): boolean => (hasLapsed ||= clock.now() - beatAt > heartbeatTimeoutMs);

  const pulse = setInterval(() => {
    haveLapsed();
    beatAt = clock.now();
    context.heartbeat(beatAt);
  }, heartbeatTimeoutMs * SHARE_BETWEEN_HEARTBEATS);
  return { haveLapsed, stop: () => clearInterval(pulse) };
}

const FIRST_PAUSE_MS = 100;
const LONGEST_PAUSE_MS = 2000;

/**
 * Retries a request to the store until it succeeds or the call's time is up, so that finished work is not lost in an
 * outage of the store. A `TimeboxError` is not retried.
 */
export async function retryUntilTimeUp<Value>(write: () => Promise<Value>, scope: CallScope): Promise<Value> {
  for (let pauseMs = FIRST_PAUSE_MS; ; pauseMs = Math.min(pauseMs * 2, LONGEST_PAUSE_MS)) {
    try {
      return await unlessAborted(write(), scope);
    } catch (error) {
      if (error instanceof TimeboxError) throw error;
      await scope.clock.sleep(pauseMs, scope.abortSignal);
    }
  }
}
