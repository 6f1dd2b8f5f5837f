import { EventEmitter } from 'node:events';
import type { Folder } from './folder.ts';

// A reader in another process polls the store, and gets a model's text a few times a second. A reader in the process
// that is writing the record hears of each write here, and reads the text from memory.

/** What was written: a batch of the log, or more of a model's text. */
type Write = 'log' | 'text';

const writes = new EventEmitter().setMaxListeners(0);
const texts = new Map<string, string>();

function keyOf({ store, path }: Folder, name = ''): string {
  return `${store.location} ${path} ${name}`;
}

export function noteLogWritten(folder: Folder): void {
  writes.emit(keyOf(folder), 'log');
}

/** Makes the text so far known under `name`. `undefined` says that no more is coming. */
export function setLiveText(folder: Folder, name: string, text: string | undefined): void {
  if (text === undefined) return void texts.delete(keyOf(folder, name));
  texts.set(keyOf(folder, name), text);
  writes.emit(keyOf(folder), 'text');
}

/** Returns `undefined` unless this process is writing that text now. */
export function liveText(folder: Folder, name: string): string | undefined {
  return texts.get(keyOf(folder, name));
}

/**
 * Listens for this process's writes to one record. If a write comes between two calls of `next`, the second returns at
 * once.
 */
export class WriteWatch {
  readonly #key: string;
  #unseen?: Write;
  #wake?: () => void;
  readonly #listener = (write: Write): void => {
    if (this.#unseen !== 'log') this.#unseen = write;
    this.#wake?.();
  };

  constructor(folder: Folder) {
    this.#key = keyOf(folder);
    writes.on(this.#key, this.#listener);
  }

  /** Returns `undefined` if nothing is written by the instant `until`. */
  async next(until: number): Promise<Write | undefined> {
    if (Date.now() >= until) return undefined;
    if (this.#unseen === undefined) {
      let timer: NodeJS.Timeout | undefined;
      await new Promise<void>((resolve) => (timer = setTimeout((this.#wake = resolve), until - Date.now())));
      clearTimeout(timer);
    }
    const write = this.#unseen;
    this.#unseen = undefined;
    return write;
  }

  stop(): void {
    writes.off(this.#key, this.#listener);
  }
}
