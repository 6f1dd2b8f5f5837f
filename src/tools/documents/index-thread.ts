import type { Worker } from 'node:worker_threads';
import { startThread } from '../extract/start-thread.ts';
import type { Reply } from './present-reply.ts';
import type { Request, RequestMessage, ThreadMessage } from './thread-messages.ts';

/** Room for the most text that may be indexed, at two bytes a character. */
const MAX_HEAP_MB = 2048;

interface Waiter {
  resolve(reply: Reply): void;
  reject(reason: unknown): void;
}

/**
 * The index, on a thread of its own so that building it never delays a heartbeat. It keeps the
 * process alive only while a request waits.
 */
export class IndexThread {
  readonly #worker: Worker;
  readonly #waiters = new Map<number, Waiter>();
  #nextId = 0;
  #failure: Error | undefined;

  constructor(paths: string[], onSkipped: (file: string, reason: string) => void) {
    this.#worker = startThread('documents/index-thread-main.js', paths, MAX_HEAP_MB);
    this.#worker.on('message', (message: ThreadMessage) => {
      if (message.kind === 'skipped') onSkipped(message.file, message.reason);
      else if (message.kind === 'reply') this.#waiters.get(message.id)?.resolve(message.reply);
      else this.#waiters.get(message.id)?.reject(new Error(message.reason));
    });
    this.#worker.on('error', (error: Error) => this.#fail(error));
    // Last, because adding a message listener references the thread again.
    this.#worker.unref();
  }

  /** Whether its thread has died, so that every request is rejected. */
  get hasFailed(): boolean {
    return this.#failure !== undefined;
  }

  /** Waits for the index to be built. Aborting ends the wait, not the building. */
  async ask(request: Request, abortSignal: AbortSignal): Promise<Reply> {
    abortSignal.throwIfAborted();
    if (this.#failure) throw this.#failure;
    const id = this.#nextId++;
    const abort = (): void => this.#waiters.get(id)?.reject(abortSignal.reason);
    abortSignal.addEventListener('abort', abort);
    this.#worker.ref();
    try {
      return await new Promise<Reply>((resolve, reject) => {
        this.#waiters.set(id, { resolve, reject });
        this.#worker.postMessage({ id, request } satisfies RequestMessage, []);
      });
    } finally {
      abortSignal.removeEventListener('abort', abort);
      this.#waiters.delete(id);
      if (this.#waiters.size === 0) this.#worker.unref();
    }
  }

  /** Frees the index. Requests that wait, and all later ones, are rejected. */
  close(): void {
    this.#fail(new Error('The documents are closed.'));
    void this.#worker.terminate();
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    for (const waiter of this.#waiters.values()) waiter.reject(error);
  }
}
