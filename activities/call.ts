import { callScope, type CallScope } from '../src/agent/call-scope.ts';
import type { Clock } from '../src/agent/clock.ts';
import type { CallBounds, CallOutcome } from '../src/contract/activities.ts';
import { timeLeft } from '../src/core/budget.ts';
import type { Usage } from '../src/core/usage.ts';

/** What the code of a model or tool call is given. */
export interface SupervisedCall extends CallScope {
  startedAt: number;
  /** The call's bounds as they are now. They move when the run is extended. */
  bounds(this: void): CallBounds;
  /** Ends the call as if its time were up. */
  giveWay(this: void): void;
  reportProgress(this: void): void;
  /** Says that a model's request is being sent. `timeoutMs` counts from now, and `usage` gives its estimate so far. */
  noteSent(this: void, request: { timeoutMs?: number; usage(): Usage | undefined }): void;
  /** Throws if the call is over. Timers can lag, as after a pause, so this reads the clock. */
  checkTime(this: void): void;
  /**
   * Like `checkTime`, but also throws if this worker stalled for so long that another may have made the call by now.
   */
  checkMayStart(this: void): void;
}

/** The activity through which the workflow hears of a call. */
export interface Attendant {
  /** Whether the activity's heartbeats ever stopped for so long that Temporal must have timed it out. */
  hasLapsed(): boolean;
  /** Tells the activity that another one has taken its place. */
  release(): void;
}

interface CallOptions {
  clock: Clock;
  bounds: CallBounds;
  attendant: Attendant;
  onProgress(this: void): void;
}

/**
 * A model or tool call that this worker is making. It can outlast the activity that began it, since an activity's
 * timeout is fixed and the call's is not. Temporal tells an activity of its timeout late or never, so the call has its
 * own alarm.
 */
export class Call {
  readonly clock: Clock;
  /** Rejects if the work throws, or is aborted for any reason but its time. */
  readonly outcome: Promise<CallOutcome>;
  readonly #startedAt: number;
  readonly #controller = new AbortController();
  #bounds: CallBounds;
  #attendant: Attendant;
  #alarm?: AbortController;
  #sent?: { at: number; timeoutMs?: number; usage(): Usage | undefined };
  #isTimeUp = false;
  #isOver = false;

  /** `work` must resolve or reject promptly once its signal aborts. */
  constructor(
    { clock, bounds, attendant, onProgress }: CallOptions,
    work: (scope: SupervisedCall) => Promise<CallOutcome>,
  ) {
    this.clock = clock;
    this.#startedAt = clock.now();
    this.#bounds = bounds;
    this.#attendant = attendant;
    this.#armAlarm();
    this.outcome = this.#run(this.#scope(onProgress), work);
  }

  get isAborted(): boolean {
    return this.#controller.signal.aborted;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  get bounds(): CallBounds {
    return this.#bounds;
  }

  get endsAt(): number {
    const { at = 0, timeoutMs = Infinity } = this.#sent ?? {};
    return Math.min(this.#startedAt + this.#bounds.timeoutMs, at + timeoutMs, this.#bounds.limit ?? Infinity);
  }

  /** What a model call has used so far, once its request has been sent. */
  get usage(): Usage | undefined {
    return this.#sent?.usage();
  }

  isAttendedBy(attendant: Attendant): boolean {
    return this.#attendant === attendant;
  }

  /** Gives the call to another activity, with that activity's bounds. */
  passTo(attendant: Attendant, bounds: CallBounds): void {
    this.#attendant.release();
    this.#attendant = attendant;
    this.#bounds = bounds;
    if (!this.#isOver) this.#armAlarm();
  }

  abort(reason?: unknown): void {
    if (!this.#isOver) this.#controller.abort(reason);
  }

  async #run(scope: SupervisedCall, work: (scope: SupervisedCall) => Promise<CallOutcome>): Promise<CallOutcome> {
    try {
      return await callScope.run(scope, work, scope);
    } catch (error) {
      if (!this.#isTimeUp || error !== scope.abortSignal.reason) throw error;
      const timed = { startedAt: this.#startedAt, finishedAt: Math.min(this.clock.now(), this.endsAt) };
      return { type: 'timeout', ...timed, ...(this.#sent && { sentAt: this.#sent.at, usage: this.usage }) };
    } finally {
      this.#isOver = true;
      this.#alarm?.abort(null);
    }
  }

  #scope(onProgress: () => void): SupervisedCall {
    const { clock } = this;
    const abortSignal = this.#controller.signal;
    const checkTime = (): void => {
      if (timeLeft(this.endsAt, clock.now()) === 0) this.#timeOut();
      abortSignal.throwIfAborted();
    };
    return {
      clock,
      abortSignal,
      startedAt: this.#startedAt,
      bounds: () => this.#bounds,
      giveWay: () => this.#timeOut(),
      reportProgress: () => abortSignal.aborted || onProgress(),
      noteSent: (request) => {
        this.#sent = { ...request, at: clock.now() };
        if (request.timeoutMs !== undefined) this.#armAlarm();
      },
      remainingMs: () => timeLeft(this.#bounds.yieldAt ?? this.#bounds.limit, clock.now()),
      callRemainingMs: () => timeLeft(this.endsAt, clock.now()),
      checkTime,
      checkMayStart: () => {
        checkTime();
        if (this.#attendant.hasLapsed()) throw new Error('Its worker stalled before the call began.');
      },
    };
  }

  #armAlarm(): void {
    this.#alarm?.abort(null);
    this.#alarm = new AbortController();
    this.clock.alarm(this.endsAt - this.clock.now(), this.#alarm.signal).then(
      () => this.#timeOut(),
      () => {},
    );
  }

  #timeOut(): void {
    if (this.isAborted) return;
    this.#isTimeUp = true;
    this.#controller.abort(new DOMException('The time for this call is up.', 'TimeoutError'));
  }
}
