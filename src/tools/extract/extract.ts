import { once } from 'node:events';
import type { Worker } from 'node:worker_threads';
import type { Place } from './reading.ts';
import { startThread } from './start-thread.ts';

/**
 * Raise this whenever an extractor gives other text or places for the same bytes. Text that an earlier release kept on
 * disk is then extracted again.
 */
export const EXTRACTORS_VERSION = 2;

export type Format =
  | 'csv'
  | 'docx'
  | 'epub'
  | 'html'
  | 'ipynb'
  | 'json'
  | 'markdown'
  | 'odt'
  | 'pdf'
  | 'pptx'
  | 'text'
  | 'xlsx';

export interface Source {
  bytes: Uint8Array;
  format: Format;
  /** What relative links are resolved against. */
  url?: string;
  /** The encoding that a server declared. */
  charset?: string;
}

export interface Extracted {
  title?: string;
  /** Markdown, with `\n` line ends. */
  text: string;
  /** Its pages, slides, sheets or headings, in order. */
  places?: Place[];
}

/**
 * The title and Markdown of a source, parsed on a thread of its own so that the event loop is never
 * blocked. Rejects with why the source cannot be read or, on abort, with the signal's reason.
 */
export async function extractInThread(source: Source, signal: AbortSignal): Promise<Extracted> {
  const thread = new ExtractorThread();
  try {
    return await thread.extract(source, signal);
  } finally {
    thread.stop();
  }
}

export type Outcome = { extracted: Extracted } | { reason: string };

const MAX_HEAP_MB = 512;

/** A heap limit does not count the buffers that a compressed stream unpacks into, so the process is watched too. */
const MAX_GROWTH_BYTES = 1_000_000_000;
const WATCH_INTERVAL_MS = 100;

const OUT_OF_MEMORY = 'it needs too much memory to read';

/** Parses one source at a time. A source that is aborted or too large ends the thread, and the next starts another. */
export class ExtractorThread {
  #worker: Worker | undefined;

  async extract(source: Source, signal: AbortSignal): Promise<Extracted> {
    signal.throwIfAborted();
    const outcome = await this.#ask(source, signal).catch((error: NodeJS.ErrnoException) => {
      this.stop();
      signal.throwIfAborted();
      throw error.code === 'ERR_WORKER_OUT_OF_MEMORY' ? new Error(OUT_OF_MEMORY, { cause: error }) : error;
    });
    if ('reason' in outcome) throw new Error(outcome.reason);
    return outcome.extracted;
  }

  stop(): void {
    void this.#worker?.terminate();
    this.#worker = undefined;
  }

  async #ask(source: Source, signal: AbortSignal): Promise<Outcome> {
    const worker = (this.#worker ??= this.#start());
    const ceiling = process.memoryUsage.rss() + MAX_GROWTH_BYTES;
    const watch = setInterval(() => {
      if (process.memoryUsage.rss() > ceiling) worker.emit('error', new Error(OUT_OF_MEMORY));
    }, WATCH_INTERVAL_MS);
    try {
      worker.postMessage(source, []);
      const [outcome] = await once(worker, 'message', { signal });
      return outcome as Outcome;
    } finally {
      clearInterval(watch);
    }
  }

  #start(): Worker {
    // A parser can fail after it has answered, or after an abort, when `#ask` no longer listens. With no listener, that
    // error would crash the process.
    const worker = startThread('extract/extract-thread-main.js', undefined, MAX_HEAP_MB).on('error', () => {
      if (this.#worker === worker) this.stop();
    });
    return worker;
  }
}
