import type { Client } from '@temporalio/client';
import { RUN_WORKFLOW, STATUS_QUERY, type QueriedStatus } from '../contract/names.ts';
import { hasPassed, timeLeft } from '../core/budget.ts';
import type { LogEvent } from '../core/events.ts';
import { hasEnded, toStatus, type RunStatus } from '../core/run-status.ts';
import { DEADLINE_CAUSE, type StopCause } from '../core/stop-cause.ts';
import { rootMessage } from '../core/text.ts';
import { statusFromSummary, withEnding } from '../store/read-run.ts';
import { readAsEnded, readUnloggedEvents, type Cut } from '../store/read-unsealed.ts';
import type { RecordHeader } from '../store/record-entries.ts';
import { RunRecord } from '../store/run-record.ts';
import { endSummary, extendSummary, readSummary, summarize, type Summary } from '../store/run-summary.ts';
import type { Store } from '../store/store.ts';
import { fillInStatus } from './fill-in.ts';
import { isUnreachable, SILENCE_MS, whileReachable } from './reach-server.ts';
import {
  boundsOf,
  describeWorkflow,
  isOpen,
  memoOf,
  eventsFromInput,
  eventsFromMemo,
  resultOf,
  withMemo,
  type Description,
  type ListedWorkflow,
} from './run-description.ts';
import { unknownRun } from './run-errors.ts';
import { isTemporalError } from './temporal-errors.ts';
import { within } from './within.ts';

/** A query that no worker takes up would hang. */
const QUERY_TIMEOUT_MS = 2000;

/** How long the store may take over its first answer, and then over all the others. */
interface StoreLimits {
  firstMs: number;
  restMs: number;
}

const PATIENT_LIMITS: StoreLimits = { firstMs: 3000, restMs: 3000 };

/** What Temporal says of a run: `undefined` if it never had the run or has it no longer. */
type Seen = Description | undefined | 'unreachable';

/**
 * An open workflow as it was seen at `at`. With `isEstimate` this process started it, and its start time is only when
 * Temporal's reply arrived.
 */
interface Sighting {
  workflow: ListedWorkflow;
  at: number;
  isEstimate?: true;
}

/**
 * Reads a run from the best source that answers: its worker, or else Temporal's history, or else the record. It
 * remembers what Temporal and the record last said, in case either stops answering.
 */
export class RunSource {
  readonly runId: string;
  readonly client: Client;
  readonly record: RunRecord;
  #sighting?: Sighting;
  #stored?: Summary;

  constructor(client: Client, store: Store, runId: string) {
    this.runId = runId;
    this.client = client;
    this.record = new RunRecord(store, runId);
  }

  /** Another run on the same server and store. */
  sibling(runId: string): RunSource {
    return new RunSource(this.client, this.record.folder.store, runId);
  }

  /**
   * Takes note that Temporal has just accepted the run with this memo, so that a wait need not ask for its deadline.
   */
  noteStarted(memo: ListedWorkflow['memo']): void {
    const workflow = { workflowId: this.runId, runId: '', startTime: new Date(), memo };
    this.#sighting = { workflow, at: Date.now(), isEstimate: true };
  }

  /** Whether the workflow was open when Temporal last spoke of it. */
  wasSeenOpen(): boolean {
    return this.#sighting !== undefined;
  }

  /** When the run is due to be over, as far as is known: at its deadline, or already if its record has its end. */
  dueAt(): number | null {
    const { endedAt, deadline = null } = this.#known()?.state ?? {};
    return endedAt === undefined ? deadline : Math.min(endedAt, Date.now());
  }

  /** Returns `undefined` if Temporal never had the run, or has deleted it. */
  describe(): Promise<Description | undefined> {
    return whileReachable(this.client, () => this.#describe());
  }

  /**
   * Like `describe`, but returns `'unreachable'` if Temporal does not answer. It throws only if nothing else is known
   * of the run either.
   */
  describeIfReachable(): Promise<Seen> {
    return this.#ifReachable(() => this.#describe());
  }

  /** The run's record, which is empty if no worker has seen the run yet. Throws if there is no such run. */
  async requireRecord(): Promise<RunRecord> {
    if ((await this.record.readHeader()) || (await this.describeIfReachable())) return this.record;
    throw unknownRun(this.runId);
  }

  async status(): Promise<RunStatus<unknown>> {
    return this.statusBy(await this.describeIfReachable());
  }

  /** The status of a run of which Temporal has just said `seen`. */
  async statusBy(seen: Seen): Promise<RunStatus<unknown>> {
    if (seen === 'unreachable') return this.startReading(PATIENT_LIMITS)();
    if (seen?.status.name === 'COMPLETED') {
      const result = await this.#ifReachable(() => resultOf(this.client, seen));
      return result === 'unreachable' ? this.statusBy(result) : this.filledIn(result);
    }
    if (!isOpen(seen)) return this.#statusOfClosed(seen);
    const queried = await this.#query();
    if (queried) return this.#statusOfQueried(queried);
    return { ...(await this.startReading(PATIENT_LIMITS)()), workerUnavailable: true };
  }

  filledIn(copy: RunStatus<unknown>): Promise<RunStatus<unknown>> {
    return fillInStatus(this.record, copy);
  }

  /**
   * Starts to read the record, and returns a function that makes a status of it with no request to Temporal. A run that
   * is past its deadline can do no more work, so it is shown as the next worker will end it. If the store fails or is
   * slower than its limits, the status holds only what was known before, and is `abridged`.
   */
  startReading({ firstMs, restMs }: StoreLimits): () => Promise<RunStatus<unknown>> {
    const header = this.record.readHeader();
    const isAnswering = within(firstMs, Promise.allSettled([header]));
    const summing = this.readOwnSummary(header);
    summing.catch(() => {});
    return async () => {
      const read = (): Promise<RunStatus<unknown>> => summing.then(() => this.#statusFromRecord());
      const status =
        (await isAnswering) &&
        (await within(
          restMs,
          read().catch(() => undefined),
        ));
      return status ?? this.#statusFromMemory();
    };
  }

  /** Returns `undefined` if the run has no log yet, or if the record is of another run with the same id. */
  async readOwnSummary(header = this.record.readHeader()): Promise<Summary | undefined> {
    this.#stored = (await header) && (await readSummary(this.record));
    return this.#ownStored();
  }

  /** The status of a run whose record holds its end, with no call to Temporal. Otherwise `undefined`. */
  async recordedResult(): Promise<RunStatus<unknown> | undefined> {
    const summary = await this.readOwnSummary();
    return summary?.state.endedAt === undefined ? undefined : statusFromSummary(this.record, summary);
  }

  /** The run's log. One that was left open is given an ending, if the workflow is gone or the deadline has passed. */
  async log(seen: Seen): Promise<LogEvent[]> {
    const description = seen === 'unreachable' ? undefined : seen;
    const stored = isOwn(await this.record.readHeader(), description) ? await this.record.readLog() : [];
    const log = stored.length > 0 ? stored : await this.#unrecordedLog(seen);
    if (log.at(-1)!.type === 'run_ended') return log;
    if (seen !== 'unreachable' && !isOpen(seen)) {
      const cause = await this.#ifReachable(() => this.#causeOfClosed(seen));
      if (cause !== 'unreachable') return withEnding(log, cause, description?.closeTime?.getTime() ?? log.at(-1)!.at);
    }
    const summary = this.#withLatestDeadline(summarize(log));
    const cut = cutOf(summary);
    return cut ? [...log, ...(await readUnloggedEvents(this.record, summary, cut))] : log;
  }

  /** Every request of a read goes through here, since the server can go away between one and the next. */
  async #ifReachable<Value>(request: () => Promise<Value>): Promise<Value | 'unreachable'> {
    const look = (): Promise<unknown> => within(PATIENT_LIMITS.firstMs, Promise.allSettled([this.readOwnSummary()]));
    let looking: Promise<unknown> | undefined;
    try {
      return await whileReachable(this.client, request, async () => {
        await (looking ??= look());
        if (this.#known() === undefined) return SILENCE_MS.withNothing;
        return Math.min(timeLeft(this.dueAt(), Date.now()), SILENCE_MS.withRecord);
      });
    } catch (error) {
      if (!isUnreachable(error)) throw error;
      await (looking ?? look());
      if (this.#known() === undefined) throw error;
      return 'unreachable';
    }
  }

  async #describe(): Promise<Description | undefined> {
    const at = Date.now();
    const found = await describeWorkflow(this.client, this.runId);
    const description = found?.type === RUN_WORKFLOW ? await withMemo(this.client, found) : undefined;
    this.#sighting = isOpen(description) ? { workflow: description, at } : undefined;
    return description;
  }

  /** The log of a run that no worker has recorded. */
  async #unrecordedLog(seen: Seen): Promise<LogEvent[]> {
    if (seen === 'unreachable' && this.#sighting) return eventsFromMemo(this.#sighting.workflow);
    if (seen === 'unreachable' || seen === undefined) throw unknownRun(this.runId);
    const opening = await this.#ifReachable(() => eventsFromInput(this.client, seen));
    return opening === 'unreachable' ? eventsFromMemo(seen) : opening;
  }

  #ownStored(): Summary | undefined {
    const workflow = this.#sighting?.isEstimate ? undefined : this.#sighting?.workflow;
    return isOwn(this.#stored?.state, workflow) ? this.#stored : undefined;
  }

  /** What is known of the run so far: its record's summary, or else what its memo says. */
  #known(): Summary | undefined {
    const stored = this.#ownStored();
    if (stored) return this.#withLatestDeadline(stored);
    return this.#sighting && summarize(eventsFromMemo(this.#sighting.workflow));
  }

  /**
   * Applies the memo's deadline to a summary. A moved deadline reaches the memo at once, but the record only with the
   * next activity. So the memo wins, unless the record has grown since the memo was read, or no worker has written the
   * memo yet.
   */
  #withLatestDeadline(stored: Summary): Summary {
    if (this.#sighting === undefined || stored.state.endedAt !== undefined) return stored;
    const { workflow, at } = this.#sighting;
    const { deadline } = boundsOf(workflow);
    const isMemoBehind = stored.lastEventAt > at || memoOf(workflow).startedAt === undefined;
    if (isMemoBehind || deadline === null || deadline === stored.state.deadline) return stored;
    return extendSummary(stored, [{ type: 'deadline_moved', deadline, at: stored.lastEventAt }]);
  }

  async #statusFromRecord(): Promise<RunStatus<unknown>> {
    const summary = this.#knownOrThrow();
    if (summary.state.endedAt !== undefined) return statusFromSummary(this.record, summary);
    const cut = cutOf(summary);
    return unconfirmed(await (cut ? readAsEnded(this.record, summary, cut) : statusFromSummary(this.record, summary)));
  }

  #statusFromMemory(): RunStatus<unknown> {
    const summary = this.#knownOrThrow();
    const cut = cutOf(summary);
    const { state } = cut ? endSummary(summary, cut.cause, cut.at) : summary;
    return unconfirmed(toStatus(state, { abridged: true }, Date.now()));
  }

  #knownOrThrow(): Summary {
    const summary = this.#known();
    if (summary === undefined) throw unknownRun(this.runId);
    return summary;
  }

  /** If the workflow is gone and left its log open, the run is given an ending. */
  async #statusOfClosed(description: Description | undefined): Promise<RunStatus<unknown>> {
    const stored = await this.readOwnSummary();
    const summary =
      stored && isOwn(stored.state, description) ? stored : summarize(await this.#unrecordedLog(description));
    if (summary.state.endedAt !== undefined) return statusFromSummary(this.record, summary);
    const cause = await this.#ifReachable(() => this.#causeOfClosed(description));
    if (cause === 'unreachable') return this.statusBy(cause);
    const closedAt = description?.closeTime?.getTime() ?? summary.lastEventAt;
    return statusFromSummary(this.record, endSummary(summary, cause, closedAt));
  }

  async #causeOfClosed(description: Description | undefined): Promise<StopCause> {
    if (description === undefined) return { reason: 'terminated' };
    try {
      const { reason, error, forced, cutStage } = await resultOf(this.client, description);
      return { reason, error: error ?? undefined, forced, stage: cutStage ?? undefined };
    } catch (error) {
      if (!isTemporalError(error, 'WorkflowFailedError')) throw error;
      const reason = description.status.name === 'FAILED' ? 'invalid_input' : 'terminated';
      return { reason, error: rootMessage(error) };
    }
  }

  /** A caller who has read `run_ended` in the run's events must not then be told that the run is still going. */
  async #statusOfQueried({ isEnding, ...queried }: QueriedStatus): Promise<RunStatus<unknown>> {
    const reading = isEnding && this.recordedResult().catch(() => undefined);
    return (reading && (await within(PATIENT_LIMITS.firstMs, reading))) ?? this.filledIn(queried);
  }

  async #query(): Promise<QueriedStatus | undefined> {
    const { client } = this;
    const query = (): Promise<QueriedStatus> => client.workflow.getHandle(this.runId).query(STATUS_QUERY);
    return client.withDeadline(Date.now() + QUERY_TIMEOUT_MS, query).catch(() => undefined);
  }
}

/**
 * An id can be used again once Temporal has forgotten it, so a record is a workflow's only if they started together.
 */
function isOwn(record: Pick<RecordHeader, 'startedAt'> | undefined, workflow: ListedWorkflow | undefined): boolean {
  return record !== undefined && (workflow === undefined || record.startedAt === boundsOf(workflow).startedAt);
}

/** Returns `undefined` for a run that has ended, or that has time left. */
function cutOf({ state: { deadline, endedAt } }: Summary): Cut | undefined {
  if (endedAt !== undefined || !hasPassed(deadline, Date.now())) return undefined;
  return { cause: { ...DEADLINE_CAUSE, stage: 'worker' }, at: deadline! };
}

/** Marks a status that was read from the record because no worker answered. */
function unconfirmed(status: RunStatus<unknown>): RunStatus<unknown> {
  return { ...status, ...(hasEnded(status) && { provisional: true }), workerUnavailable: true };
}
