import { setMaxListeners } from 'node:events';
import { optionalTsToMs } from '@temporalio/common/time';
import { systemClock } from '../agent/clock.ts';
import { REMAINING_QUERY } from '../contract/names.ts';
import { hasPassed, timeLeft } from '../core/budget.ts';
import { hasEnded, type RunResult, type RunStatus } from '../core/run-status.ts';
import { ownWorkerOf } from './own-workers.ts';
import { isOutage, ping } from './reach-server.ts';
import { isOpen } from './run-description.ts';
import type { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';
import { within } from './within.ts';

/** Most results come within this long after the deadline, so until then no request is made to check on the run. */
const GRACE_MS = 100;
/**
 * Past the deadline, the run is asked for a sign of life this often, and has this long to give the first. Later signs
 * may take twice as long.
 */
const ROUND_MS = 250;
/** If the first sign of life comes this quickly, the record is not read at all. */
const QUICK_SIGN_MS = 50;
/** A run that still gives signs of life after this many rounds, 3 s in all, is taken to be stuck. */
const MOST_ROUNDS = 12;
/**
 * How long the store may take over its first answer, and then over the rest. The first is awaited together with the
 * sign of life.
 */
const STORE_LIMITS = { firstMs: 280, restMs: 600 };
const RETRY_PAUSE_MS = 500;

/**
 * Another client may bring the deadline forward. The record shows that if the run has a worker, and otherwise only
 * Temporal's memo does. With many waits each looks less often, so that a process makes at most five looks a second.
 */
const RECHECK_MS = { record: 500, memo: 2000, perWait: 200 };

/**
 * If this many waits in one process are past their deadlines, runs are falling due faster than workers can end them.
 * Asking Temporal about each would add to the load, so a caller who has waited `afterMs` is answered from the record
 * alone. Those reads queue up too, so a store that answers at all is given longer.
 */
const BACKLOG = { waits: 20, afterMs: 600, storeLimits: { firstMs: 350, restMs: 3000 } };

/**
 * Temporal ends a long poll every 20 s and the client makes another, so 5,000 waits would make 250 requests a second. A
 * wait beyond the first hundred therefore relies on the process's own worker to say when its run ends. A worker is not
 * told when a workflow is terminated, so such waits also ask Temporal about their runs, twenty times a second between
 * them.
 */
const LONG_POLLS = { most: 100, askAfterMsPerWait: 50 };
/**
 * Temporal's client keeps each long poll in memory for as long as its abort signal lives, so the signal is replaced.
 */
const RENEW_SIGNAL_MS = 2 * 60_000;

const waits = { all: 0, overdue: 0 };
let backlogSeenAt = -Infinity;

/**
 * Reads the result once the wait is over. The reading is kept out of the race between the two waits, so that a slow
 * read of Temporal's result does not lose to the record's provisional one.
 */
type ReadResult = () => Promise<RunStatus<unknown>>;

/**
 * Waits for a run's end, through any outage. If the deadline passes with no worker or no server, it returns what the
 * record holds.
 */
export async function awaitResult(source: RunSource): Promise<RunResult<unknown>> {
  if (!source.wasSeenOpen()) {
    const seen = await source.describeIfReachable();
    const isOver = seen === 'unreachable' ? hasPassed(source.dueAt(), Date.now()) : !isOpen(seen);
    const status = isOver ? await source.statusBy(seen) : undefined;
    if (status && hasEnded(status)) return status;
  }

  const settled = new AbortController();
  const { signal } = settled;
  // Temporal's client leaves a listener on the signal for every request.
  setMaxListeners(0, signal);
  waits.all += 1;
  const read = await source.client
    .withAbortSignal(signal, () => Promise.race([untilClosed(source, signal), untilGivenUp(source, signal)]))
    .finally(() => {
      waits.all -= 1;
      settled.abort();
    });
  return (await read()) as RunResult<unknown>;
}

async function untilClosed(source: RunSource, signal: AbortSignal): Promise<ReadResult> {
  if (waits.all > LONG_POLLS.most) await untilOwnWorkerEnds(source, signal);
  for (;;) {
    try {
      const result = await pollForResult(source, signal);
      if (result) return () => source.filledIn(result);
    } catch (error) {
      if (isTemporalError(error, 'WorkflowFailedError') || isTemporalError(error, 'WorkflowNotFoundError'))
        return () => source.status();
      if (!isOutage(error)) throw error;
      await systemClock.sleep(RETRY_PAUSE_MS, signal);
    }
  }
}

/** Returns at once for a run that another process works on, and otherwise by the run's deadline. */
async function untilOwnWorkerEnds(source: RunSource, signal: AbortSignal): Promise<void> {
  const ended = ownWorkerOf(source)?.endOf?.(source.runId);
  if (ended === undefined) return;
  const leftMs = (): number => timeLeft(source.dueAt(), Date.now());
  for (;;) {
    const resting = systemClock.sleep(Math.min(leftMs(), waits.all * LONG_POLLS.askAfterMsPerWait), signal);
    const hasEndedHere = await Promise.race([ended.then(() => true), resting]);
    if (hasEndedHere || leftMs() === 0 || waits.all <= LONG_POLLS.most) return;
    if (!(await source.describe().then(isOpen, () => false))) return;
  }
}

/** Returns `undefined` if the workflow is still open when the signal is due to be replaced. */
async function pollForResult({ client, runId }: RunSource, signal: AbortSignal): Promise<RunResult<unknown> | void> {
  signal.throwIfAborted();
  const polls = new AbortController();
  const stop = (): void => polls.abort();
  setMaxListeners(0, polls.signal);
  signal.addEventListener('abort', stop);
  try {
    const polling = client.withAbortSignal(polls.signal, () => client.workflow.getHandle(runId).result());
    return await Promise.race([polling, systemClock.sleep(RENEW_SIGNAL_MS, polls.signal)]);
  } finally {
    signal.removeEventListener('abort', stop);
    stop();
  }
}

async function untilGivenUp(source: RunSource, signal: AbortSignal): Promise<ReadResult> {
  for (;;) {
    await untilDue(source, signal);
    waits.overdue += 1;
    const read = await watchOverdue(source, signal).finally(() => (waits.overdue -= 1));
    if (read) return read;
  }
}

async function untilDue(source: RunSource, signal: AbortSignal): Promise<void> {
  const leftMs = (): number => timeLeft(source.dueAt(), Date.now());
  for (let describedAt = Date.now(); ;) {
    await systemClock.sleep(Math.min(leftMs(), Math.max(RECHECK_MS.record, waits.all * RECHECK_MS.perWait)), signal);
    if (leftMs() === 0) return;
    const needsMemo = !ownWorkerOf(source) && Date.now() - describedAt >= RECHECK_MS.memo;
    if (needsMemo) describedAt = Date.now();
    const looks = Promise.allSettled([source.readOwnSummary(), needsMemo && source.describe()]);
    await within(Math.min(leftMs(), RECHECK_MS.record), looks);
  }
}

/**
 * Waits for as long as a run that is past its deadline shows signs of life. Returns `undefined` if the deadline turns
 * out to have been extended.
 */
async function watchOverdue(source: RunSource, signal: AbortSignal): Promise<ReadResult | undefined> {
  const from = Date.now();
  const sleepUntil = (instant: number): Promise<void> => systemClock.sleep(instant - Date.now(), signal);
  const answerFrom = async (read: ReadResult): Promise<ReadResult | undefined> => {
    const status = await read();
    return hasEnded(status) ? async () => status : undefined;
  };

  await sleepUntil(from + GRACE_MS);
  for (let round = 0; hasPassed(source.dueAt(), Date.now()); round++) {
    if (hasBacklog()) {
      await sleepUntil(from + BACKLOG.afterMs);
      return answerFrom(source.startReading(BACKLOG.storeLimits));
    }

    const askedAt = Date.now();
    const sign = signOfLife(source, round < MOST_ROUNDS);
    // Later rounds look at the record and the memo in any case, since the deadline may have been moved on.
    if (round > 0 || !(await within(QUICK_SIGN_MS, sign))) {
      signal.throwIfAborted();
      const read = source.startReading(STORE_LIMITS);
      const signs = Promise.race([sign, signInTemporal(source, round === 0)]);
      const found = await within(round === 0 ? ROUND_MS - QUICK_SIGN_MS : 2 * ROUND_MS, signs);
      signal.throwIfAborted();
      if (found === undefined) return answerFrom(read);
      // A server that has just come back answers requests some seconds before it ends long polls.
      if (found === 'closed') return () => source.status();
    }
    await sleepUntil(askedAt + ROUND_MS);
  }
  return undefined;
}

/**
 * Resolves if the run is worth waiting for, and otherwise stays pending. If its worker is in this process, only the
 * server has to answer. Once `isPatient` is false, it resolves only if the workflow says that it has time left, as when
 * this machine's clock is ahead.
 */
async function signOfLife(source: RunSource, isPatient: boolean): Promise<true> {
  const { client, runId } = source;
  if (isPatient && ownWorkerOf(source)) return ping(client);
  const remainingMs = await client.workflow.getHandle(runId).query<number | null>(REMAINING_QUERY).catch(never);
  return isPatient || remainingMs !== 0 || never();
}

/**
 * Like `signOfLife`, but asks only Temporal, which also refreshes the deadline from the memo. A worker whose event loop
 * is blocked by an agent's `report` answers no query, but has scheduled an activity since the deadline. That counts as
 * a sign of life in the first round only.
 */
async function signInTemporal(source: RunSource, isFirstRound: boolean): Promise<true | 'closed'> {
  const description = await source.describe().catch(never);
  if (!isOpen(description)) return 'closed';
  const hasWorked = description.raw.pendingActivities?.some(({ scheduledTime }) =>
    hasPassed(source.dueAt(), optionalTsToMs(scheduledTime) ?? 0),
  );
  return (isFirstRound && hasWorked) || never();
}

function never(): Promise<never> {
  return new Promise(() => {});
}

/**
 * Whether too many waits are overdue. The count falls as they are answered, so a backlog is taken to last a little
 * longer than it is seen.
 */
function hasBacklog(): boolean {
  const now = Date.now();
  if (waits.overdue >= BACKLOG.waits) backlogSeenAt = now;
  return now - backlogSeenAt < BACKLOG.afterMs;
}
