/** Where records are kept. Keys are paths with `/` between their parts. A write is whole and durable, or it fails. */
export interface Store {
  /** Where this is, for messages. It holds no credential. */
  readonly location: string;
  /** The bytes of a key, or `undefined` if it does not exist. */
  get(key: string): Promise<Uint8Array | undefined>;
  /** Writes unless the key exists, and returns whether it wrote. If several writers race, exactly one does. */
  create(key: string, data: Uint8Array): Promise<boolean>;
  /** Writes a key, replacing any value that it has. */
  put(key: string, data: Uint8Array): Promise<void>;
  /** The names directly under a folder. */
  list(folder: string): Promise<string[]>;
  /** Deletes every key under a folder, if there are any. */
  remove(folder: string): Promise<void>;
}
