import PQueue from 'p-queue';
import type { Clock } from '../agent/clock.ts';
import type { RateLimitCause } from '../core/events.ts';
import type { Usage } from '../core/usage.ts';

/**
 * A minute, and one second more. A request may take that long to reach the provider, which would otherwise count more
 * requests in its minute than we did.
 */
const MINUTE_MS = 61_000;
/** The output that a request is expected to have, until the model's replies have shown better. */
const FIRST_OUTPUT_TOKENS = 500;
/**
 * Calls with no deadline are last, in the order in which they came. One that has waited `patienceMs` goes first, but
 * only one in each `jumpEveryMs`: a backlog of them would otherwise shut out the runs that have a deadline.
 */
const NO_DEADLINE = { rank: 2 ** 49, patienceMs: 5 * 60_000, jumpEveryMs: 60_000 };
const LOOK_EVERY_MS = 60_000;

/** The pause after a 429 that names no wait. It doubles whenever the first request after it is refused too. */
const PAUSE_MS = { first: 1000, longest: 30_000 };
/** One wrong `Retry-After` must not stop a model for the rest of the day. */
const LONGEST_ASKED_PAUSE_MS = 10 * 60_000;
/**
 * The gap between requests after a pause. A 429 doubles it and each request shrinks it by 5%, so at worst about one
 * request in 14 is refused.
 */
const GAP_MS = { first: 250, longest: 4000, least: 10, shrinksTo: 0.95 };

export interface Limits {
  maxConcurrent?: number;
  requestsPerMinute?: number;
  tokensPerMinute?: number;
}

/** A request that wants to be sent. */
export interface LimitedRequest {
  limits: Limits;
  inputTokens: number;
  maxOutputTokens?: number;
  /** Its run's deadline as it is now. */
  deadline(this: void): number | null;
  /**
   * Throws if the call's time is up. When many runs share a deadline, those in flight free their slots at that instant,
   * and a waiting call could take one just before its own alarm fired.
   */
  checkTime?(this: void): void;
  clock: Clock;
}

/** Permission to send one request. */
export interface Permit {
  /** Reports that the request is over, and what it used. `refusal` is set after a 429. Only the first call counts. */
  release(this: void, ending: { usage?: Usage; refusal?: { retryAfterMs?: number } }): void;
}

/** Why a request cannot go now, and until when. `until` is `Infinity` if that depends on other requests. */
interface Hold {
  cause: RateLimitCause;
  until: number;
}

/** A request's place in the queue. The lowest `rank` goes first. */
interface Place {
  rank: number;
  isFirst: boolean;
  left: AbortController;
  wake(): void;
}

/**
 * Decides when each request to one model may be sent. It has no timer of its own: each request sleeps on its own call's
 * clock, so that a test server which skips time sees that call as idle.
 */
export class RateLimiter {
  /**
   * Orders the waiting requests. The queue's one running task is the request that is first in line, which waits there
   * until there is room. The queue's own rate limits are not used: they cannot weigh a request by its tokens, and their
   * timers do not follow a clock that skips time.
   */
  readonly #queue = new PQueue({ concurrency: 1 });
  #first?: { place: Place; stepBack(): void };
  #lastCause: RateLimitCause = 'maxConcurrent';
  #nextJumpAt = 0;
  #inFlight = 0;
  /** When each request of the last minute was sent, and the tokens of that minute. Both are oldest first. */
  readonly #sentAt: number[] = [];
  readonly #tokens: { at: number; count: number }[] = [];
  #usualOutputTokens = FIRST_OUTPUT_TOKENS;
  /** Set from a 429 until requests are back at full speed. `sent` counts those since the pause. */
  #slowdown?: { pausedUntil: number; pauseMs: number; gapMs: number; sent: number };

  /** Whether it remembers nothing that could hold a request back. */
  isIdle(now: number): boolean {
    this.#forgetOld(now);
    const isBusy = this.#inFlight + this.#queue.size + this.#queue.pending > 0;
    return !isBusy && this.#sentAt.length + this.#tokens.length === 0 && this.#slowdown === undefined;
  }

  /** How much longer the pause after a 429 lasts, or 0. */
  pausedForMs(now: number): number {
    return Math.max(0, (this.#slowdown?.pausedUntil ?? 0) - now);
  }

  /** Returns a permit if there is room now, and no request that waits is to go before this one. */
  tryAcquire(request: LimitedRequest): Permit | Hold {
    const hold = this.#holdOn(request);
    if (hold) return hold;
    const isQueued = this.#queue.size + this.#queue.pending > 0;
    const isAhead = (request.deadline() ?? Infinity) < (this.#first?.place.rank ?? -Infinity);
    return isQueued && !isAhead ? { cause: this.#lastCause, until: Infinity } : this.#admit(request);
  }

  /** Waits for the request's turn. Rejects with the signal's reason as soon as it aborts. */
  async acquire(request: LimitedRequest, signal?: AbortSignal): Promise<Permit> {
    const { clock } = request;
    const queuedAt = clock.now();
    const mayJump = (): boolean => clock.now() >= Math.max(queuedAt + NO_DEADLINE.patienceMs, this.#nextJumpAt);
    const rank = (): number => request.deadline() ?? (mayJump() ? 0 : NO_DEADLINE.rank + queuedAt);
    let woken = new AbortController();
    const place: Place = { rank: rank(), isFirst: false, left: new AbortController(), wake: () => woken.abort() };
    const onAbort = (): void => place.wake();

    signal?.addEventListener('abort', onAbort);
    this.#enqueue(place);
    try {
      for (;;) {
        signal?.throwIfAborted();
        // If the run was extended while it waited, its rank has changed, and it is queued again.
        if (rank() !== place.rank) this.#enqueue(Object.assign(place, { rank: rank() }));
        const hold = place.isFirst ? this.#holdOn(request) : { until: Infinity };
        if (hold === undefined) {
          request.checkTime?.();
          if (place.rank === 0) this.#nextJumpAt = clock.now() + NO_DEADLINE.jumpEveryMs;
          return this.#admit(request);
        }

        woken = new AbortController();
        await clock.sleep(Math.min(hold.until - clock.now(), LOOK_EVERY_MS), woken.signal).catch((error: unknown) => {
          if (!woken.signal.aborted) throw error;
          // A clock that skips time learns how far it has skipped only at the end of a sleep.
          return clock.sleep(0, signal);
        });
      }
    } finally {
      signal?.removeEventListener('abort', onAbort);
      this.#leave(place);
    }
  }

  /** Gives `place` a new entry in the queue. One that has been first stays ahead of the others of its rank. */
  #enqueue(place: Place, { wasFirst = false } = {}): void {
    this.#leave(place);
    place.left = new AbortController();
    const beFirst = (): Promise<never> => {
      place.isFirst = true;
      this.#first = { place, stepBack: () => this.#enqueue(place, { wasFirst: true }) };
      place.wake();
      return new Promise(() => {});
    };
    const priority = (wasFirst ? 0.5 : 0) - place.rank;
    // The task ends, and so rejects, only when its place is left.
    this.#queue.add(beFirst, { priority, signal: place.left.signal }).catch(() => {});
    if (this.#first && place.rank < this.#first.place.rank) this.#first.stepBack();
  }

  #leave(place: Place): void {
    if (place.isFirst) this.#first = undefined;
    place.isFirst = false;
    place.left.abort(null);
  }

  #holdOn(request: LimitedRequest): Hold | undefined {
    const { maxConcurrent = Infinity, requestsPerMinute = Infinity, tokensPerMinute } = request.limits;
    const now = request.clock.now();
    this.#forgetOld(now);
    const { pausedUntil = 0, gapMs = 0, sent = 0 } = this.#slowdown ?? {};
    const holds: Hold[] = [
      { cause: '429', until: Math.max(pausedUntil, sent > 0 ? Math.ceil((this.#sentAt.at(-1) ?? 0) + gapMs) : 0) },
      { cause: 'requestsPerMinute', until: (this.#sentAt[this.#sentAt.length - requestsPerMinute] ?? 0) + MINUTE_MS },
      { cause: 'tokensPerMinute', until: tokensPerMinute ? this.#tokensFitAt(request, tokensPerMinute) : 0 },
      { cause: 'maxConcurrent', until: this.#inFlight >= maxConcurrent ? Infinity : 0 },
    ];
    const hold = holds.find(({ until }) => until > now);
    if (hold) this.#lastCause = hold.cause;
    return hold;
  }

  /** A request that is larger than the whole limit would never fit, so it goes once it has a minute to itself. */
  #tokensFitAt(request: LimitedRequest, limit: number): number {
    let room = Math.max(0, limit - this.#estimate(request));
    const lastToExpire = this.#tokens.findLast(({ count }) => (room -= count) < 0);
    return lastToExpire ? lastToExpire.at + MINUTE_MS : 0;
  }

  #estimate({ inputTokens, maxOutputTokens = Infinity }: LimitedRequest): number {
    return inputTokens + Math.min(maxOutputTokens, Math.ceil(this.#usualOutputTokens));
  }

  #forgetOld(now: number): void {
    while ((this.#sentAt[0] ?? Infinity) + MINUTE_MS <= now) this.#sentAt.shift();
    while ((this.#tokens[0]?.at ?? Infinity) + MINUTE_MS <= now) this.#tokens.shift();
    const isQuiet = this.#sentAt.length === 0 && (this.#slowdown?.pausedUntil ?? 0) + MINUTE_MS <= now;
    if (isQuiet) this.#slowdown = undefined;
  }

  #admit(request: LimitedRequest): Permit {
    const { clock } = request;
    const reserved = { at: clock.now(), count: this.#estimate(request) };
    this.#inFlight += 1;
    this.#sentAt.push(reserved.at);
    this.#tokens.push(reserved);
    if (this.#slowdown && (this.#slowdown.gapMs *= GAP_MS.shrinksTo) < GAP_MS.least) this.#slowdown = undefined;
    const slowdown = this.#slowdown;
    const isProbe = slowdown !== undefined && ++slowdown.sent === 1;

    let isReleased = false;
    return {
      release: ({ usage, refusal }) => {
        if (isReleased) return;
        isReleased = true;
        this.#inFlight -= 1;
        this.#correct(reserved, usage, clock.now());
        if (refusal) {
          const isNews = this.#slowdown === undefined || this.#slowdown === slowdown;
          if (isNews) this.#slowDown(isProbe);
          this.#pause(refusal.retryAfterMs ?? (isNews ? this.#slowdown!.pauseMs : 0), clock.now());
        }
        this.#first?.place.wake();
      },
    };
  }

  /**
   * Replaces a request's estimated tokens with its real usage. A long reply may end after the minute in which it began,
   * so any tokens beyond the estimate count from its end.
   */
  #correct(reserved: { count: number }, usage: Usage | undefined, now: number): void {
    const { totalTokens = 0, outputTokens = 0, estimated } = usage ?? {};
    if (totalTokens > reserved.count) this.#tokens.push({ at: now, count: totalTokens - reserved.count });
    reserved.count = Math.min(reserved.count, totalTokens);
    if (outputTokens > 0 && !estimated) this.#usualOutputTokens += (outputTokens - this.#usualOutputTokens) / 4;
  }

  /**
   * Slows down after a 429. Requests that were in flight together are refused together, so this is called only for the
   * first of them. If that was the first request after a pause, the pause was too short. Otherwise the requests came
   * too close together.
   */
  #slowDown(isProbe: boolean): void {
    const { pauseMs = 0, gapMs = 0, pausedUntil = 0 } = this.#slowdown ?? {};
    this.#slowdown = {
      pausedUntil,
      pauseMs: isProbe ? Math.min(2 * pauseMs, PAUSE_MS.longest) : PAUSE_MS.first,
      gapMs: Math.min(Math.max(isProbe ? gapMs : 2 * gapMs, GAP_MS.first), GAP_MS.longest),
      sent: 0,
    };
  }

  #pause(ms: number, now: number): void {
    const slowdown = this.#slowdown!;
    slowdown.pausedUntil = Math.max(slowdown.pausedUntil, now + Math.min(ms, LONGEST_ASKED_PAUSE_MS));
  }
}

/**
 * Limiters by the name of what they limit. A service may see a new key with each customer, so idle ones are dropped.
 */
export class RateLimiters {
  readonly #byName = new Map<string, RateLimiter>();
  #sweptAt = 0;

  /** Use the limiter at once, and ask again for the next request. */
  get(name: string, now: number): RateLimiter {
    if (now - this.#sweptAt > MINUTE_MS) {
      this.#sweptAt = now;
      for (const [each, limiter] of this.#byName) if (limiter.isIdle(now)) this.#byName.delete(each);
    }
    if (!this.#byName.has(name)) this.#byName.set(name, new RateLimiter());
    return this.#byName.get(name)!;
  }
}
