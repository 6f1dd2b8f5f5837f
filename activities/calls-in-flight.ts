import { LRUCache } from 'lru-cache';
import type { CallId, CallOutcome } from '../src/contract/activities.ts';
import type { LogEvent, LogTail, RunKey } from '../src/core/events.ts';
import type { Call } from './call.ts';

/**
 * The calls that this worker is making. Temporal tells an activity of its cancellation only at a heartbeat, seconds
 * later. The log is quicker: a call is aborted as soon as the worker sees an event that ends it.
 */
export class CallsInFlight {
  readonly #calls = new Map<string, { call: Call; attempt: number }>();
  /**
   * Calls that ended lately, for an activity that comes to join one just too late. `null` stands for a call that gave
   * no outcome.
   */
  readonly #ended = new LRUCache<string, { outcome: CallOutcome | null }>({
    maxSize: 8 * 1024 * 1024,
    sizeCalculation: (ended, key) => key.length + JSON.stringify(ended).length,
    ttl: 60_000,
  });

  get count(): number {
    return this.#calls.size;
  }

  track(run: RunKey, { call: name, attempt }: CallId, call: Call): void {
    const key = keyOf(run, name);
    const end = (outcome: CallOutcome | null): void => {
      this.#ended.set(`${attempt} ${key}`, { outcome });
      if (this.#calls.get(key)?.call === call) this.#calls.delete(key);
    };
    this.#calls.get(key)?.call.abort();
    this.#calls.set(key, { call, attempt });
    call.outcome.then(end, () => end(null));
  }

  /**
   * The call if it is in flight here, or else how it ended here. Returns `undefined` if this worker knows nothing of
   * it.
   */
  find(run: RunKey, { call: name, attempt }: CallId): { call: Call } | { outcome: CallOutcome | null } | undefined {
    const key = keyOf(run, name);
    const inFlight = this.#calls.get(key);
    return inFlight?.attempt === attempt ? inFlight : this.#ended.get(`${attempt} ${key}`);
  }

  /** Aborts the calls that `tail` ends, and resolves once they have stored what they had. */
  async abortEnded(tail: LogTail): Promise<void> {
    const ended = tail.batches.flat().flatMap((event) => this.#calls.get(keyOf(tail, endedCall(event)))?.call ?? []);
    for (const call of ended) call.abort();
    await Promise.allSettled(ended.map(({ outcome }) => outcome));
  }
}

function endedCall(event: LogEvent): CallId['call'] | undefined {
  if (event.type === 'model_call_cut' || event.type === 'model_call_failed') return event.call;
  return event.type === 'tool_call_ended' ? event.id : undefined;
}

function keyOf({ runId, startedAt }: RunKey, call: CallId['call'] | undefined): string {
  return `${call} ${startedAt} ${runId}`;
}
