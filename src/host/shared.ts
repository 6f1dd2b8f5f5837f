/** Values that are costly to keep, such as an index or a server. Each is made for its first user and closed after its last. */
export class Shared<Value> {
  readonly #close: (value: Value) => unknown;
  readonly #entries = new Map<string, { value: Value; users: number }>();

  constructor(close: (value: Value) => unknown) {
    this.#close = close;
  }

  /** The value that `key` names, if anyone is using it. */
  peek(key: string): Value | undefined {
    return this.#entries.get(key)?.value;
  }

  /** Returns the value that `key` names. Call `release` once, when it is no longer needed. */
  use(key: string, make: () => Value): { value: Value; release(this: void): Promise<void> } {
    const entry = this.#entries.get(key) ?? { value: make(), users: 0 };
    this.#entries.set(key, entry);
    entry.users += 1;
    return {
      value: entry.value,
      release: async () => {
        if (--entry.users > 0) return;
        this.#entries.delete(key);
        await this.#close(entry.value);
      },
    };
  }
}
