import { clearTimeout, setInterval, setTimeout } from 'node:timers';

/** The time as a worker sees it. Tests that skip time pass their server's clock in place of the system's. */
export interface Clock {
  /** Milliseconds since the epoch. */
  now(this: void): number;
  /** Resolves after `ms`, however long that is. Rejects with the signal's reason as soon as it aborts. */
  sleep(this: void, ms: number, signal?: AbortSignal): Promise<void>;
  /** Like `sleep`, for a timer that only keeps watch. A clock that skips time does not skip ahead for its sake. */
  alarm(this: void, ms: number, signal?: AbortSignal): Promise<void>;
}

/** A longer Node timer overflows, and fires at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;
const CHECK_EVERY_MS = 1000;

/** The machine's wall clock. */
export const systemClock: Clock = { now: () => Date.now(), sleep, alarm: sleep };

/** For each sleep in progress: the function that makes it read the clock again, and the instant that it waits for. */
const sleepers = new Map<() => void, number>();
let checking: NodeJS.Timeout | undefined;

async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  const wakeAt = Date.now() + ms;
  checking ??= setInterval(wakeThoseNearlyDue, CHECK_EVERY_MS).unref();
  while (Date.now() < wakeAt && !signal?.aborted) {
    await new Promise<void>((resolve) => {
      const timer = setTimeout(wake, Math.min(wakeAt - Date.now(), LONGEST_TIMER_MS));
      sleepers.set(wake, wakeAt);
      signal?.addEventListener('abort', wake);

      function wake(): void {
        clearTimeout(timer);
        sleepers.delete(wake);
        signal?.removeEventListener('abort', wake);
        resolve();
      }
    });
  }
  signal?.throwIfAborted();
}

/**
 * A Node timer stands still while the machine is suspended, and so would fire long after its instant. One check serves all
 * sleeps, since thousands of open runs would otherwise each wake every second.
 */
function wakeThoseNearlyDue(): void {
  const soon = Date.now() + CHECK_EVERY_MS;
  for (const [wake, wakeAt] of sleepers) if (wakeAt < soon) wake();
}
