import { setTimeout as sleep } from 'node:timers/promises';
import type { Clock } from '../src/agent/clock.ts';
import type { CallBounds, CallId, CallOutcome } from '../src/contract/activities.ts';
import type { JsonFile } from '../src/store/folder.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import type { Call } from './call.ts';

const RENEW_EVERY_MS = 1000;
const LOOK_EVERY_MS = 250;
/** A worker that has not written for this long is taken for dead, as one with no heartbeat is. */
const HOLDER_SILENCE_MS = 5000;
/**
 * The holder aborts the call if no waiter has asked for this long. It is long enough for Temporal to notice a dead
 * waiter and start another.
 */
const WAITER_SILENCE_MS = 15_000;

/**
 * Keeps a call going on one worker, the holder, while an activity on another worker, the waiter, waits for it. Temporal
 * cannot send an activity to a particular worker of a shared task queue, so the two talk through the record. Each
 * rewrites a file of its own every second, and gives up when the other's file has not changed for a while.
 */
export class CallLease {
  readonly #wanted: JsonFile<{ at: number; bounds: CallBounds }>;
  readonly #held: JsonFile<{ at: number; outcome?: CallOutcome }>;
  readonly #clock: Clock;
  #heldAt = -Infinity;
  #askedAt = -Infinity;

  constructor(record: RunRecord, { call, attempt }: CallId, clock: Clock) {
    this.#wanted = record.folder.json(`calls/${call}-${attempt}.wanted`);
    this.#held = record.folder.json(`calls/${call}-${attempt}.held`);
    this.#clock = clock;
  }

  /** For the holder: whether any activity has asked for the call. */
  async isWanted(): Promise<boolean> {
    return (await this.#wanted.read().catch(() => undefined)) !== undefined;
  }

  /**
   * For the holder: keeps the call going until it is over, or an activity on this worker joins it. Aborts the call if
   * no waiter asks for it. Errors of the store are ignored: if they last, each side finds the other silent and gives
   * up.
   */
  async hold(call: Call): Promise<void> {
    const attendant = { hasLapsed: () => true, release() {} };
    const ended = call.outcome.catch(() => undefined);
    call.passTo(attendant, call.bounds);

    for (let wantedAt = this.#clock.now(); !call.isOver;) {
      const wanted = await this.#wanted.read().catch(() => undefined);
      if (!call.isAttendedBy(attendant)) return;
      if (wanted) call.passTo(attendant, wanted.bounds);
      wantedAt = Math.max(wantedAt, wanted?.at ?? 0);
      if (this.#clock.now() - wantedAt > WAITER_SILENCE_MS) return call.abort();
      await this.#held.replace({ at: this.#clock.now() }).catch(() => {});
      await Promise.race([ended, sleep(RENEW_EVERY_MS, undefined, { ref: false })]);
    }
    await this.#held.replace({ at: 0, outcome: await ended }).catch(() => {});
  }

  /** For the waiter: the call's outcome if it has one, and otherwise whether its holder has written lately. */
  async look(): Promise<CallOutcome | 'held' | 'silent'> {
    const held = await this.#held.read().catch(() => undefined);
    this.#heldAt = held?.at ?? this.#heldAt;
    return held?.outcome ?? (this.#clock.now() - this.#heldAt < HOLDER_SILENCE_MS ? 'held' : 'silent');
  }

  /** For the waiter: asks for the call to go on within `bounds`, and waits until it is time to look again. */
  async ask(bounds: CallBounds): Promise<void> {
    if (this.#clock.now() - this.#askedAt >= RENEW_EVERY_MS) {
      this.#askedAt = this.#clock.now();
      // After a second extension there are two waiters. The earlier one must not overwrite the later deadline with its
      // own.
      const known = (await this.#wanted.read().catch(() => undefined))?.bounds;
      const latest = known && (known.limit ?? 0) > (bounds.limit ?? Infinity) ? known : bounds;
      await this.#wanted.replace({ at: this.#askedAt, bounds: latest }).catch(() => {});
    }
    await sleep(LOOK_EVERY_MS);
  }

  /** For the waiter: ends the call at its holder's next look. */
  async cancel(): Promise<void> {
    await this.#wanted.replace({ at: 0, bounds: { limit: 0, timeoutMs: 0 } }).catch(() => {});
  }
}
