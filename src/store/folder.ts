import { TimeboxError } from '../core/errors.ts';
import type { Store } from './store.ts';

export const CONCURRENT_READS = 32;

/** One key of a store, holding JSON. */
export interface JsonFile<Value> {
  read(): Promise<Value | undefined>;
  /** Reads a file that the log refers to, and that must therefore be there. */
  require(): Promise<Value>;
  /**
   * Writes `value` unless the file exists, and returns what the file then holds. Of several writers, all get the first
   * one's value.
   */
  writeOnce(value: Value): Promise<Value>;
  replace(value: Value): Promise<void>;
}

/** The keys of a store that share a prefix. */
export class Folder {
  readonly store: Store;
  readonly path: string;

  constructor(store: Store, path: string) {
    this.store = store;
    this.path = path;
  }

  json<Value>(name: string, isWhole: (value: Value) => boolean = (value) => value !== null): JsonFile<Value> {
    const { store } = this;
    const key = `${this.path}/${name}.json`;
    const damaged = (how: string): TimeboxError =>
      new TimeboxError('damaged_record', `${key} in ${store.location} is ${how}. Restore it from a backup.`);
    const encode = (value: Value): Uint8Array => Buffer.from(JSON.stringify(value));

    const file: JsonFile<Value> = {
      async read() {
        const data = await store.get(key);
        if (data === undefined) return undefined;
        let value: Value;
        try {
          value = JSON.parse(new TextDecoder().decode(data)) as Value;
        } catch {
          throw damaged('not JSON');
        }
        if (!isWhole(value)) throw damaged('incomplete');
        return value;
      },
      async require() {
        const value = await file.read();
        if (value === undefined) throw damaged('missing');
        return value;
      },
      writeOnce: async (value) => ((await store.create(key, encode(value))) ? value : file.require()),
      replace: (value) => store.put(key, encode(value)),
    };
    return file;
  }
}

/** For `catch`, where a damaged file is to count as a missing one. */
export function unlessDamaged(error: unknown): undefined {
  if (!(error instanceof TimeboxError && error.code === 'damaged_record')) throw error;
  return undefined;
}
