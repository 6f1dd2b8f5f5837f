import { isBoxedPrimitive } from 'node:util/types';

/** At three bytes to a character, this much still fits in an artifact. */
export const MOST_JSON_CHARACTERS = 64_000_000;
const MOST_VALUES = 2_000_000;
/**
 * The code that copies or compares a conversation is recursive. One value nested deeper than this could overflow the
 * stack at every later step of its run.
 */
const MOST_LEVELS = 500;

/** A value is past a limit of size. */
export class TooLargeError extends Error {
  override readonly name = 'TooLargeError';

  constructor(limit: number, unit: string) {
    super(`It has more than ${limit.toLocaleString('en')} ${unit}, which is the limit. Try again with less at a time.`);
  }
}

/**
 * Returns what a round trip through JSON would make of `root`, except that a BigInt becomes text. Every name, string
 * and number is made well-formed and passes through `clean`. The round trip itself would hold several copies of a value
 * before its size was known. This shares the strings, and stops at a limit.
 *
 * @throws a `TooLargeError` past a limit, a `TypeError` for a circular value, and whatever a getter or `toJSON` throws.
 */
export function copyAsJson(root: unknown, clean: (text: string, field?: string) => string = (text) => text): unknown {
  const parents = new Set<object>();
  let characters = 0;
  let values = 0;

  function copyText(text: string, field?: string): string {
    characters += text.length;
    if (characters > MOST_JSON_CHARACTERS) throw new TooLargeError(MOST_JSON_CHARACTERS, 'characters');
    return clean(text.toWellFormed(), field);
  }

  function copy(given: unknown, field: string): unknown {
    // A Buffer's `toJSON` makes an array of all its bytes, so it is measured first.
    const length = Array.isArray(given) || ArrayBuffer.isView(given) ? ((given as unknown[]).length ?? 0) : 0;
    if (++values + length > MOST_VALUES) throw new TooLargeError(MOST_VALUES, 'values');

    const value = jsonFormOf(given, field);
    if (typeof value === 'string' || typeof value === 'bigint') return copyText(String(value), field);
    if (typeof value === 'number') {
      if (!Number.isFinite(value)) return null;
      const text = copyText(String(value), field);
      return text === String(value) ? value : text;
    }
    if (typeof value === 'boolean' || value === null) return value;
    return typeof value === 'object' ? copyMembers(value) : undefined;
  }

  function copyMembers(value: object): object {
    if (parents.has(value)) throw new TypeError('It is circular, which JSON cannot hold.');
    if (parents.add(value).size > MOST_LEVELS) throw new TooLargeError(MOST_LEVELS, 'levels of nesting');
    const members = Array.isArray(value) ? Array.from(value, (item) => copy(item, '') ?? null) : copyFields(value);
    parents.delete(value);
    return members;
  }

  function copyFields(value: object): object {
    const fields: [string, unknown][] = [];
    for (const name of Object.keys(value)) {
      const item = copy(Reflect.get(value, name), name);
      if (item !== undefined) fields.push([copyText(name), item]);
    }
    return Object.fromEntries(fields);
  }

  return copy(root, '') ?? null;
}

function jsonFormOf(given: unknown, field: string): unknown {
  if (typeof given !== 'object' || given === null) return given;
  const { toJSON } = given as { toJSON?: unknown };
  const value: unknown = typeof toJSON === 'function' ? toJSON.call(given, field) : given;
  return isBoxedPrimitive(value) ? (value as object).valueOf() : value;
}
