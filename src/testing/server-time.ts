import { once } from 'node:events';
import type { TestWorkflowEnvironment } from '@temporalio/testing';

/**
 * The test server's clock. It runs in real time while anything holds a lock on it, and otherwise jumps from timer to
 * timer. The test holds one lock, and so does each workflow task and activity that is queued or running.
 */
export class ServerTime {
  readonly #server: TestWorkflowEnvironment;
  readonly #openRequests = new Set<AbortController>();
  #isClosed = false;

  constructor(server: TestWorkflowEnvironment) {
    this.#server = server;
  }

  now(): Promise<number> {
    return this.#request(() => this.#server.currentTimeMs());
  }

  /** Lifts one lock for `ms`, or until `signal` aborts. The lock is back by the time that this resolves. */
  async lift(ms: number, signal: AbortSignal): Promise<void> {
    if (ms < 1 || signal.aborted) return;
    const service = this.#server.connection.testService!;
    const slept = this.#request(() => this.#server.sleep(ms)).then(() => true);
    if (await Promise.race([slept, once(signal, 'abort').then(() => false)])) return;

    // The server cannot cancel a sleep, and locks at its end whatever happens. Another lock stands in until then.
    await this.#request(() => service.lockTimeSkipping({}));
    slept.then(() => this.unlock()).catch(() => {});
  }

  /** Releases one lock for good. */
  async unlock(): Promise<void> {
    await this.#request(() => this.#server.connection.testService!.unlockTimeSkipping({}));
  }

  /** Gives up the requests that are still open. */
  close(): void {
    this.#isClosed = true;
    for (const request of this.#openRequests) request.abort();
  }

  /**
   * Temporal's client leaves a listener on the signal of every request. With one signal for all requests the listeners
   * would pile up, and each request would be slower than the last.
   */
  async #request<Value>(send: () => Promise<Value>): Promise<Value> {
    const request = new AbortController();
    if (this.#isClosed) request.abort();
    this.#openRequests.add(request);
    try {
      return await this.#server.connection.withAbortSignal(request.signal, send);
    } finally {
      this.#openRequests.delete(request);
    }
  }
}
