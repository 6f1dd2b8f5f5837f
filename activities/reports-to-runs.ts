import { Context } from '@temporalio/activity';
import { LRUCache } from 'lru-cache';
import { PROGRESS_SIGNAL, TROUBLE_SIGNAL, type Trouble } from '../src/contract/names.ts';
import type { Watcher } from '../src/core/events.ts';
import { redactedMessage } from '../src/models/redact.ts';
import type { Store } from '../src/store/store.ts';
import type { SupervisedCall } from './call.ts';

/** Tells runs with an idle timeout of progress, no more often than each has asked. */
export class ProgressReports {
  readonly #lastSentAt = new LRUCache<string, number>({ max: 10_000 });

  report(watchers: Watcher[], context: Context, now: number): void {
    for (const { runId, everyMs } of watchers) {
      if (now - (this.#lastSentAt.get(runId) ?? -Infinity) < everyMs) continue;
      this.#lastSentAt.set(runId, now);
      // The next report makes up for one that is lost.
      context.client.workflow
        .getHandle(runId)
        .signal(PROGRESS_SIGNAL)
        .catch(() => {});
    }
  }
}

/** Reports progress at intervals while `isActive` holds and `until` has not aborted, if any run has an idle timeout. */
export function reportProgressWhile(
  isActive: () => boolean,
  { watchers = [] }: { watchers?: Watcher[] },
  scope: SupervisedCall,
  until: AbortSignal,
): void {
  const everyMs = Math.ceil(Math.min(...watchers.map((watcher) => watcher.everyMs)));
  async function pulse(): Promise<void> {
    for (;;) {
      if (isActive()) scope.reportProgress();
      await scope.clock.alarm(everyMs, until);
    }
  }
  if (watchers.length > 0) pulse().catch(() => {});
}

/**
 * Tells a run by signal of a fault that its activity keeps retrying. Temporal tells a workflow of a failure only after
 * the last retry, so the run's status would otherwise show nothing.
 */
export class TroubleReports {
  /** The latest report to each run, which is sent again only once it has expired, in case it was lost. */
  readonly #latest = new LRUCache<string, { trouble: Trouble; sending: Promise<unknown> }>({
    max: 10_000,
    ttl: 60_000,
  });
  readonly #sentWarnings = new LRUCache<string, true>({ max: 10_000, ttl: 60_000 });

  /** A view of `store` that tells a run when it fails, and when it takes a write again. Call it in an activity. */
  watch(store: Store, runId: string): Store {
    const { client } = Context.current();
    const fail = (error: unknown): never => {
      if (!this.#isFailing(runId)) this.#send(runId, { storeError: redactedMessage(error) }, client);
      throw error;
    };
    const wrote = <Result>(result: Result): Result => {
      if (this.#isFailing(runId)) this.#send(runId, { storeError: null }, client);
      return result;
    };
    return {
      location: store.location,
      get: (key) => store.get(key).catch(fail),
      list: (folder) => store.list(folder).catch(fail),
      create: (key, data) => store.create(key, data).then(wrote, fail),
      put: (key, data) => store.put(key, data).then(wrote, fail),
      remove: (folder) => store.remove(folder),
    };
  }

  /** Gives a run a warning that ends in the message of `error`. Call it in an activity. */
  warn(runId: string, what: string, error: unknown): void {
    const latest = this.#latest.get(runId)?.trouble;
    if (latest === undefined || !('warning' in latest)) {
      this.#send(runId, { warning: `${what}: ${redactedMessage(error)}` }, Context.current().client);
    }
  }

  /**
   * Returns a function that gives a run a warning while a call is still in progress. Call this in an activity; the
   * function may be called from anywhere.
   */
  warningSender(runId: string): (warning: string) => void {
    const run = Context.current().client.workflow.getHandle(runId);
    return (warning) => {
      const key = JSON.stringify([runId, warning]);
      if (this.#sentWarnings.has(key)) return;
      this.#sentWarnings.set(key, true);
      run.signal(TROUBLE_SIGNAL, { warning }).catch(() => this.#sentWarnings.delete(key));
    };
  }

  #isFailing(runId: string): boolean {
    const latest = this.#latest.get(runId)?.trouble;
    return latest !== undefined && 'storeError' in latest && latest.storeError !== null;
  }

  /** Reports to one run are sent in order. A report to a run that has closed is dropped. */
  #send(runId: string, trouble: Trouble, client: Context['client']): void {
    const signal = (): Promise<void> => client.workflow.getHandle(runId).signal(TROUBLE_SIGNAL, trouble);
    const sending = (this.#latest.get(runId)?.sending ?? Promise.resolve()).then(signal).catch(() => {});
    this.#latest.set(runId, { trouble, sending });
  }
}
