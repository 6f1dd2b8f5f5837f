import { setImmediate } from 'node:timers/promises';
import { systemClock, type Clock } from '../agent/clock.ts';
import type { ServerTime } from './server-time.ts';

/** A skip stops this short of an alarm, so that an activity reports its timeout before the server does. */
const ALARM_LEAD_MS = 250;

interface Timer {
  at: number;
  skips: boolean;
  resolve(): void;
  reject(reason: unknown): void;
}

/** The clock of one holder of a lock on the server's time. However many sleeps overlap, it lifts only that lock. */
export class SkippingClock implements Clock {
  readonly #time: ServerTime;
  readonly #timers = new Set<Timer>();
  #aheadMs = -Infinity;
  #changed = new AbortController();
  #ticking?: Promise<void>;
  #reaching?: Promise<unknown>;
  #stopped = false;

  private constructor(time: ServerTime) {
    this.#time = time;
  }

  static async start(time: ServerTime): Promise<SkippingClock> {
    const clock = new SkippingClock(time);
    await clock.catchUp();
    return clock;
  }

  readonly now = (): number => Date.now() + this.#aheadMs;
  readonly sleep = (ms: number, signal?: AbortSignal): Promise<void> => this.#wait(ms, true, signal);
  readonly alarm = (ms: number, signal?: AbortSignal): Promise<void> => this.#wait(ms, false, signal);

  /** Moves this clock on to the server's time, which other holders of locks may have skipped ahead. */
  async catchUp(): Promise<void> {
    this.#moveTo(await this.#time.now());
  }

  /** Resolves once the lock is back from the sleeps that were just aborted, or at once if others are still going on. */
  async untilStill(): Promise<void> {
    await setImmediate();
    if (this.#timers.size === 0) await this.#reaching;
  }

  /** Resolves once the lock is back for good. Timers that are still set never fire. */
  async stop(): Promise<void> {
    this.#stopped = true;
    this.#changed.abort();
    await this.#ticking;
  }

  #moveTo(instant: number): void {
    this.#aheadMs = Math.max(this.#aheadMs, Math.ceil(instant) - Date.now());
  }

  async #wait(ms: number, skips: boolean, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted();
    let timer!: Timer;
    const fired = new Promise<void>((resolve, reject) => (timer = { at: this.now() + ms, skips, resolve, reject }));
    const onAbort = (): void => timer.reject(signal?.reason);
    signal?.addEventListener('abort', onAbort);
    this.#timers.add(timer);
    this.#changed.abort();
    this.#ticking ??= this.#tick();
    try {
      await fired;
    } finally {
      signal?.removeEventListener('abort', onAbort);
      this.#timers.delete(timer);
      this.#changed.abort();
    }
  }

  async #tick(): Promise<void> {
    for (;;) {
      // Code that a timer has just woken may set or clear other timers, so it runs before the next timer is chosen.
      await setImmediate();
      const timers = [...this.#timers].sort((a, b) => a.at - b.at);
      const [next] = timers;
      if (next === undefined || this.#stopped) break;

      const { signal } = (this.#changed = new AbortController());
      this.#reaching = this.#reach(next, timers, signal).catch(
        (error: unknown) => signal.aborted || next.reject(error),
      );
      await this.#reaching;
      if (signal.aborted) continue;
      this.#moveTo(next.at);
      next.resolve();
    }
    this.#ticking = undefined;
  }

  async #reach(next: Timer, timers: Timer[], signal: AbortSignal): Promise<void> {
    if (!timers.some(({ skips }) => skips)) return systemClock.sleep(next.at - this.now(), signal);
    const alarmAt = timers.find(({ skips }) => !skips)?.at ?? Infinity;
    await this.#time.lift(Math.min(next.at, alarmAt - ALARM_LEAD_MS) - (await this.#time.now()), signal);
    await this.catchUp();
  }
}
