import { workflowInfo } from '@temporalio/workflow';

/** A worker that seems to be ahead of the server by less than this may only have been slow to start on its tasks. */
const USUAL_DELAY_MS = 2000;

/**
 * The server's time, for queries. A query is given no time of its own: `Date.now()` stands at the last workflow task, and
 * the worker's clock may be off. Each task that this worker does live shows by how much. Nothing but a query may read it.
 */
export class QueryClock {
  #serverAheadMs = -Infinity;

  /** A delay can only make the server seem further behind, so the greatest difference is the truest. */
  observe(): void {
    const { unsafe } = workflowInfo();
    if (!unsafe.isReplaying) this.#serverAheadMs = Math.max(this.#serverAheadMs, Date.now() - unsafe.now());
  }

  now(): number {
    const aheadMs = this.#serverAheadMs;
    const isOff = aheadMs > 0 || (aheadMs < -USUAL_DELAY_MS && aheadMs > -Infinity);
    return Math.max(Date.now(), workflowInfo().unsafe.now() + (isOff ? aheadMs : 0));
  }
}
