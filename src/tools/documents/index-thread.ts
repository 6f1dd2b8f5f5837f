import { setMaxListeners } from 'node:events';
import type { Worker } from 'node:worker_threads';
import { indexDirectory } from '../../home/directories.ts';
import { embedTexts } from '../../models/embed-texts.ts';
import type { EmbeddingModel } from '../../models/embedding-model.ts';
import { knownSecrets } from '../../models/known-secrets.ts';
import { startThread } from '../extract/start-thread.ts';
import type { Reply } from './present-reply.ts';
import type { HostMessage, Request, ThreadMessage, ThreadSettings } from './thread-messages.ts';

/** Room for the most text that may be indexed, at two bytes a character. */
const MAX_HEAP_MB = 2048;

export interface IndexOptions {
  embed?: EmbeddingModel;
  onSkipped(this: void, file: string, reason: string): void;
  /** Told that the index cannot be kept, or that the embedding model has begun to fail. */
  onWarning(this: void, message: string): void;
  /** Called once, when no more files will be skipped: the index is built, has failed or is closed. */
  onIndexingEnded?(this: void): void;
  /** Called when every passage has its vector. */
  onEmbedded?(this: void): void;
}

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
  readonly #options: IndexOptions;
  readonly #ended = new AbortController();
  #isIndexing = true;
  #hasWarnedOfEmbedding = false;
  #nextId = 0;
  #failure: Error | undefined;

  constructor(paths: string[], options: IndexOptions) {
    this.#options = options;
    // Each search that waits for its query's vector listens.
    setMaxListeners(0, this.#ended.signal);
    const { secrets, exempt } = knownSecrets();
    const settings: ThreadSettings = {
      paths,
      folder: indexDirectory(),
      modelKey: options.embed && JSON.stringify([options.embed.provider, options.embed.modelId]),
      secrets,
      notSecrets: [...exempt],
    };
    this.#worker = startThread('documents/index-thread-main.js', settings, MAX_HEAP_MB);
    this.#worker.on('message', (message: ThreadMessage) => this.#receive(message));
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
        this.#worker.postMessage({ kind: 'request', id, request } satisfies HostMessage, []);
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

  #receive(message: ThreadMessage): void {
    if (message.kind === 'skipped') this.#options.onSkipped(message.file, message.reason);
    else if (message.kind === 'warning') this.#options.onWarning(message.message);
    else if (message.kind === 'indexed') this.#endIndexing();
    else if (message.kind === 'embed') void this.#embed(message);
    else if (message.kind === 'embedded') this.#options.onEmbedded?.();
    else if (message.kind === 'reply') this.#waiters.get(message.id)?.resolve(message.reply);
    else this.#waiters.get(message.id)?.reject(new Error(message.reason));
  }

  /** A model object cannot be passed to a thread, so the thread asks for each call to be made here. */
  async #embed({ id, texts, timeoutMs }: ThreadMessage & { kind: 'embed' }): Promise<void> {
    const { signal } = this.#ended;
    if (signal.aborted) return;
    const model = this.#options.embed!;
    const embedded = await embedTexts(model, texts, { timeoutMs, signal });
    if (signal.aborted) return;
    if ('failure' in embedded && !this.#hasWarnedOfEmbedding) {
      this.#hasWarnedOfEmbedding = true;
      this.#options.onWarning(
        `The embedding model "${model.modelId}" failed (${embedded.failure}). It will be tried again, and until it ` +
          'answers, documents are searched by keywords. If this lasts, check its id, address and key.',
      );
    }
    this.#worker.postMessage({ kind: 'embedding', id, embedded } satisfies HostMessage, []);
  }

  #endIndexing(): void {
    if (this.#isIndexing) this.#options.onIndexingEnded?.();
    this.#isIndexing = false;
  }

  #fail(error: Error): void {
    this.#failure ??= error;
    this.#ended.abort();
    this.#endIndexing();
    for (const waiter of this.#waiters.values()) waiter.reject(error);
  }
}
