import { condition } from '@temporalio/workflow';
import type { LogTail, LogEvent } from '../src/core/events.ts';

export type LogPosition = Pick<LogTail, 'length' | 'batches'>;

/**
 * The workflow's end of a run's log. Events ride to the store on whichever activity starts next, and stay here until
 * an activity that carried them has succeeded.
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

  /** Closes the events so far into a batch, and gives every batch that is not known to be stored. */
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

  /** Hands the tail to an activity, which stores it before it gives the outcome of its work. */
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
   * Stores the events that no activity takes along, so that readers see them during a long wait. Temporal checks a
   * condition only once the workflow has nothing else to do, so this costs nothing in an ordinary step.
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
