import { condition, workflowInfo } from '@temporalio/workflow';
import type { QueriedStatus } from '../src/contract/names.ts';
import { applyEventAbridging } from '../src/core/apply-event.ts';
import { timeLeft } from '../src/core/budget.ts';
import type { CutReason, EventBody } from '../src/core/events.ts';
import type { Policy } from '../src/core/policy.ts';
import { lastTurnReason } from '../src/core/reserve.ts';
import { abridge, type RunState } from '../src/core/run-state.ts';
import { toStatus, type RunStatus, type RunTexts } from '../src/core/run-status.ts';
import { decideStop, dueCause } from '../src/core/ending.ts';
import type { StopCause } from '../src/core/stop-cause.ts';
import { LEAST_OUTAGE_MS, stageAt } from '../src/core/time-account.ts';
import { EventLog, type LogPosition } from './event-log.ts';

/** All that a run takes across continue-as-new. */
export interface Carried {
  state: RunState;
  log: LogPosition;
}

const MAX_WARNINGS = 20;

/** A run in flight. Its state changes only by an event, by a report of progress, or by the one stop cause. */
export class Run {
  readonly log: EventLog;
  readonly clock = new QueryClock();
  texts: RunTexts = {};
  /** The store's latest error, until it takes a write again. It is in no event, since no event could be stored. */
  storeError?: string;
  /**
   * Set when the deadline has passed and the run's only open call has reported that it was cut. No later event can
   * change that ending.
   */
  isEndCertain = false;
  /** What queries show between the run's ending and its result. */
  #lastOpenState?: RunState;
  #state: RunState;
  #taskQueue = workflowInfo().taskQueue;
  readonly #onMove = new Set<() => void>();

  constructor({ state, log }: Carried) {
    this.#state = state;
    this.log = new EventLog(state, log);
  }

  get state(): RunState {
    return this.#state;
  }

  get policy(): Policy {
    if (this.#state.policy === undefined) throw new Error('The agent is not open yet.');
    return this.#state.policy;
  }

  /** Where the run's activities and children go. It is the workflow's own task queue, unless the run has been moved. */
  get taskQueue(): string {
    return this.#taskQueue;
  }

  moveTo(taskQueue: string): void {
    this.#taskQueue = taskQueue;
    for (const wake of this.#onMove) wake();
  }

  /**
   * Schedules an activity on the run's task queue. If the run is moved meanwhile, it is scheduled again on the new one.
   */
  async acrossMoves<Value>(schedule: (taskQueue: string) => Promise<Value>): Promise<Value> {
    for (;;) {
      let wake!: () => void;
      const moved = new Promise<void>((resolve) => this.#onMove.add((wake = resolve)));
      const finished = schedule(this.#taskQueue).then((value) => ({ value }));
      const done = await Promise.race([finished, moved]).finally(() => this.#onMove.delete(wake));
      if (done) return done.value;
    }
  }

  emit(body: EventBody): void {
    const event = { ...body, at: Date.now() };
    this.#state = applyEventAbridging(this.#state, event);
    this.log.add(event);
    this.clock.observe();
  }

  /**
   * Adds the events that end the log. Queries go on showing the run as open until `conclude`, since the ending's texts
   * have yet to be read.
   */
  end(events: EventBody[]): void {
    this.#lastOpenState = this.#state;
    for (const event of events) this.emit(event);
  }

  /** Makes the run's ending final, with what the record has added to it, and returns its status. */
  conclude(texts: RunTexts, warnings: string[] = []): RunStatus<unknown> {
    this.#lastOpenState = undefined;
    this.texts = { ...this.texts, ...texts };
    if (warnings.length > 0) this.#state = { ...this.#state, warnings: [...(this.#state.warnings ?? []), ...warnings] };
    return this.status(Date.now());
  }

  status(now: number): RunStatus<unknown> {
    const state = this.#lastOpenState ?? this.#state;
    const status = toStatus(state, state.endedAt === undefined ? {} : this.texts, now);
    return this.storeError === undefined ? status : { ...status, storeError: this.storeError };
  }

  /** What the status query answers. */
  queriedStatus(): QueriedStatus {
    return { ...this.status(this.clock.now()), ...(this.#lastOpenState && { isEnding: true }) };
  }

  /** Records those of `warnings` that the run has not had yet. */
  warn(warnings: string[] = []): void {
    if (this.#state.endedAt !== undefined) return;
    for (const text of warnings) {
      const known = this.#state.warnings ?? [];
      if (!known.includes(text) && known.length < MAX_WARNINGS) this.emit({ type: 'warning', text });
    }
  }

  noteProgress(): void {
    this.#state = { ...this.#state, progressAt: Date.now() };
  }

  /** Logs that no worker worked on the run between two instants, if they are far enough apart to matter. */
  noteOutage(from: number, to: number = Date.now()): void {
    const newMs = to - Math.max(from, this.#state.time.lastOutage?.to ?? 0);
    if (newMs >= LEAST_OUTAGE_MS) this.emit({ type: 'outage', from, to });
  }

  /** Sets why the run ends, unless that is already set. `at` is when the cause came about. */
  stop(proposed: StopCause, at: number = Date.now()): void {
    if (this.#state.stop) return;
    const cause = decideStop(this.#state, proposed, at);
    const isDeadline = cause.reason === 'max_wall_clock_exceeded';
    const cutAt = isDeadline ? Math.min(this.#state.deadline ?? at, at) : at;
    if (isDeadline) this.noteOutage(cutAt);
    const stage = isDeadline || cause.reason === 'idle_timeout' ? stageAt(this.#state, cutAt) : undefined;
    this.#state = { ...this.#state, stop: { stage, ...cause } };
  }

  /** Whether the run is stopped or out of time, so that nothing may start and nothing is waited for. */
  isOver(): boolean {
    return (this.#state.stop ?? dueCause(this.#state, Date.now())) !== undefined;
  }

  /** Whether it is too late for anything but the last turn. */
  isWorkOver(): boolean {
    return this.isOver() || lastTurnReason(this.#state, Date.now()) !== undefined;
  }

  /**
   * Why a call is being cut. If a time limit has ended the run, the run is stopped here, while the call is still open,
   * so that the ending names what the run was waiting for.
   */
  cutReason(): CutReason {
    const due = dueCause(this.#state, Date.now());
    if (due) this.stop(due);
    return this.#state.stop?.reason ?? lastTurnReason(this.#state, Date.now()) ?? 'timeout';
  }

  /** Waits for `isDone`, the instant `until` or the end of the run, whichever comes first. */
  async waitUntil(isDone: () => boolean, until: number | null = null): Promise<void> {
    const ready = (): boolean => isDone() || this.isOver();
    // The deadline already has a timer. A second timer for the same instant would be cancelled just as it fired, and
    // the test server hangs on that.
    const isDeadline = (): boolean => until !== null && until === this.#state.deadline;
    if (isDeadline()) await condition(() => ready() || !isDeadline());
    if (until === null) await condition(ready);
    else if (!ready() && until > Date.now()) await condition(ready, Math.max(1, timeLeft(until, Date.now())));
  }

  carry(): Carried {
    return { state: abridge(this.#state), log: this.log.position() };
  }
}

/**
 * If the worker's clock seems to be ahead of the server's by less than this, the worker may only have been slow to
 * start its tasks.
 */
const USUAL_DELAY_MS = 2000;

/**
 * Estimates the server's time, for queries. In a query, `Date.now()` returns the time of the last workflow task, which
 * may be long ago. The worker's own clock runs on but may be wrong, so each live task is used to measure its error.
 * Only queries may read this clock, since it is not the same in a replay.
 */
class QueryClock {
  #serverAheadMs = -Infinity;

  /** A delay can only make the server seem further behind, so the greatest difference is the truest. */
  observe(): void {
    const { unsafe } = workflowInfo();
    if (!unsafe.isReplaying) this.#serverAheadMs = Math.max(this.#serverAheadMs, Date.now() - unsafe.now());
  }

  now(): number {
    const aheadMs = this.#serverAheadMs;
    const isOff = aheadMs > 0 || (aheadMs < -USUAL_DELAY_MS && aheadMs > -Infinity);
    return Math.max(Date.now(), workflowInfo().unsafe.now() + (isOff ? aheadMs : 0));
  }
}
