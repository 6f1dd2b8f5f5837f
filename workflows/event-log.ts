import { condition } from '@temporalio/workflow';
import type { LogTail, LogEvent } from '../src/core/events.ts';

export type LogPosition = Pick<LogTail, 'length' | 'batches'>;

/**
 * The workflow's side of a run's log. Events are passed to whichever activity starts next, which stores them. They stay
 * here until such an activity has succeeded.
 */
export class EventLog {
  readonly #run: Pick<LogTail, 'runId' | 'startedAt'>;
  #position: LogPosition;
  #unsent: LogEvent[] = [];

  constructor({ runId, startedAt }: Pick<LogTail, 'runId' | 'startedAt'>, position: LogPosition) {
    this.#run = { runId, startedAt };
    this.#position = position;
  }

  /** Whether nothing has happened since the run's first batch. */
  get isAtStart(): boolean {
    return this.#position.length === 1 && this.#unsent.length === 0;
  }

  add(event: LogEvent): void {
    this.#unsent.push(event);
  }

  /** Closes the events so far into a batch, and returns every batch that is not known to be stored. */
  position(): LogPosition {
    if (this.#unsent.length > 0) {
      const { length, batches } = this.#position;
      this.#position = { length: length + 1, batches: [...batches, this.#unsent] };
      this.#unsent = [];
    }
    return this.#position;
  }

  tail(): LogTail {
    return { ...this.#run, ...this.position() };
  }

  /**
   * Passes the tail to an activity, and forgets those batches once the activity has succeeded. An activity that timed
   * out or was joined may not have stored them, so they are then kept.
   */
  async send<Result>(activity: (tail: LogTail) => Promise<Result>): Promise<Result> {
    const tail = this.tail();
    const result = await activity(tail);
    const { type } = (result ?? {}) as { type?: string };
    if (type === 'timeout' || type === 'joined') return result;
    const { length, batches } = this.#position;
    this.#position = { length, batches: batches.slice(Math.max(0, batches.length - (length - tail.length))) };
    return result;
  }

  /**
   * Stores the events that no activity is about to store, so that readers see them during a long wait. Temporal checks
   * a condition only once the workflow has nothing else to do. In an ordinary step the next activity has taken the
   * events by then, so this costs nothing.
   */
  async keepWritten(write: (tail: LogTail) => Promise<void>): Promise<never> {
    for (;;) {
      await condition(() => this.#unsent.length > 0);
      if (this.#unsent.length === 0) continue;
      // After a failure the batches are still here for the next activity.
      await this.send(write).catch(() => {});
    }
  }
}
