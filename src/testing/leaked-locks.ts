import type { Client } from '@temporalio/client';
import type { ServerTime } from './server-time.ts';

type History = NonNullable<Awaited<ReturnType<ReturnType<Client['workflow']['getHandle']>['fetchHistory']>>['events']>;

/** Whether a workflow's parent is yet to hear of its end, closed without hearing of it, or is owed nothing. */
type Report = 'awaited' | 'lost' | 'none';

/**
 * The test server locks its clock for each piece of work, and unlocks it as the workflow hears the outcome. So it keeps
 * the lock for ever when an activity or a child outlasts its workflow.
 * This counts those locks from the histories, and releases each once.
 */
export class LeakedLocks {
  readonly #client: Client;
  readonly #time: ServerTime;
  readonly #isBusy: (workflowId: string) => boolean;
  /** The workflows that may yet leak. Children are added as they are found. */
  readonly #watched = new Map<string, Report>();
  readonly #unwatched = new Set<string>();
  readonly #released = new Map<string, number>();
  #latest: Promise<unknown> = Promise.resolve();

  constructor(client: Client, time: ServerTime, isBusy: (workflowId: string) => boolean) {
    this.#client = client;
    this.#time = time;
    this.#isBusy = isBusy;
  }

  watch(workflowId: string, report: Report = 'none'): void {
    if (!this.#unwatched.has(workflowId)) this.#watched.set(workflowId, report);
  }

  /**
   * Releases the locks that have leaked so far. Returns the ids of the workflows that are still open, parents first.
   */
  release(): Promise<string[]> {
    const open = this.#latest.then(() => this.#releaseAll());
    this.#latest = open.catch(() => {});
    return open;
  }

  async #releaseAll(): Promise<string[]> {
    const open: string[] = [];
    for (const [workflowId, report] of this.#watched) {
      const { status, runId } = await this.#client.workflow.getHandle(workflowId).describe();
      const history = (await this.#client.workflow.getHandle(workflowId, runId).fetchHistory()).events ?? [];
      const isClosed = status.name !== 'RUNNING';
      for (const [childId, isHeard] of childrenIn(history)) {
        this.watch(childId, isHeard ? 'none' : isClosed ? 'lost' : 'awaited');
      }
      if (!isClosed) open.push(workflowId);

      // A call that is still in flight may have lifted its own lock in order to sleep. Releasing that lock here would
      // release it twice, so the count waits until the workflow has no call in flight.
      const isFinal = isClosed && !this.#isBusy(workflowId);
      if (isFinal) await this.#releaseUpTo(runId, countUnanswered(history));
      if (isClosed && report === 'lost') await this.#releaseUpTo(`report of ${workflowId}`, 1);
      if (isFinal && report !== 'awaited') this.#unwatch(workflowId);
    }
    return open;
  }

  #unwatch(workflowId: string): void {
    this.#watched.delete(workflowId);
    this.#unwatched.add(workflowId);
  }

  async #releaseUpTo(key: string, leaked: number): Promise<void> {
    for (let released = this.#released.get(key) ?? 0; released < leaked; released++) {
      await this.#time.unlock();
      this.#released.set(key, released + 1);
    }
  }
}

/** Each child, and whether its parent has heard of its end. */
function childrenIn(history: History): Map<string, boolean> {
  const children = new Map<string, boolean>();
  for (const event of history) {
    const started = event.childWorkflowExecutionStartedEventAttributes;
    const ended =
      event.childWorkflowExecutionCompletedEventAttributes ??
      event.childWorkflowExecutionFailedEventAttributes ??
      event.childWorkflowExecutionCanceledEventAttributes;
    const workflowId = (started ?? ended)?.workflowExecution?.workflowId;
    if (workflowId) children.set(workflowId, Boolean(ended));
  }
  return children;
}

function countUnanswered(history: History): number {
  const asked = history.filter(
    (event) =>
      event.activityTaskScheduledEventAttributes ??
      event.startChildWorkflowExecutionInitiatedEventAttributes ??
      event.signalExternalWorkflowExecutionInitiatedEventAttributes,
  );
  const answered = history.filter(
    (event) =>
      event.activityTaskCompletedEventAttributes ??
      event.activityTaskFailedEventAttributes ??
      event.activityTaskTimedOutEventAttributes ??
      event.childWorkflowExecutionStartedEventAttributes ??
      event.startChildWorkflowExecutionFailedEventAttributes ??
      event.externalWorkflowExecutionSignaledEventAttributes ??
      event.signalExternalWorkflowExecutionFailedEventAttributes,
  );
  return asked.length - answered.length;
}
