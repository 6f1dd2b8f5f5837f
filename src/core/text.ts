/** The first `length` UTF-16 units of `text`, or one fewer where the cut would split a surrogate pair. */
export function head(text: string, length: number): string {
  const start = text.slice(0, length);
  return /[\uD800-\uDBFF]$/.test(start.slice(-1)) ? start.slice(0, -1) : start;
}

/** `text` within `length` units, ending in an ellipsis where it was cut. */
export function clip(text: string, length: number): string {
  return text.length <= length ? text : `${head(text, length - 1)}…`;
}

const QUOTE_LENGTH = 120;
const DESCRIPTION_LENGTH = 100_000;
const DEEPEST = 32;
/** A longer text is not shown at all. Reading any part of a concatenated string can make V8 copy the whole of it. */
const LONGEST_TEXT = 16_000_000;
const UNREADABLE = '[a value that cannot be read]';

/** A value from outside, made fit for a one-line message. It never throws. */
export function quote(value: unknown): string {
  return describeValue(value, QUOTE_LENGTH);
}

/** What can be said of anything that was thrown: an error's message, or the value itself. It never throws. */
export function messageOf(thrown: unknown): string {
  try {
    const message = isError(thrown) ? thrown.message : thrown;
    return typeof message === 'string' ? unlessTooLong(message) : describeValue(message, DESCRIPTION_LENGTH);
  } catch {
    return UNREADABLE;
  }
}

/** The message of the error at the end of a chain of causes. It never throws, even if the chain is circular. */
export function rootMessage(error: unknown): string {
  const chain = [error];
  try {
    for (let link = error; isError(link) && chain.length < DEEPEST;) {
      link = link.cause;
      if (!isError(link) || chain.includes(link)) break;
      chain.push(link);
    }
  } catch {
    // The chain ends at a cause that cannot be read.
  }
  return messageOf(chain.at(-1));
}

/**
 * An error from another V8 context, such as the workflow's sandbox, fails `instanceof Error`, so its tag is checked
 * too.
 */
function isError(value: unknown): value is Error {
  return value instanceof Error || Object.prototype.toString.call(value) === '[object Error]';
}

function unlessTooLong(text: string): string {
  return text.length > LONGEST_TEXT ? `[a text of ${text.length} characters, too long to show]` : text;
}

/** A value as JSON, as far as it can be written so. It reads no more of the value than `length` characters take. */
function describeValue(root: unknown, length: number): string {
  let text = '';

  function write(read: () => unknown, parents: unknown[]): void {
    try {
      const given = read() as { toJSON?: unknown } | undefined;
      if (ArrayBuffer.isView(given)) return void (text += `[${given.byteLength} bytes]`);
      const value: unknown = typeof given?.toJSON === 'function' ? given.toJSON() : given;
      if (typeof value === 'string') text += JSON.stringify(unlessTooLong(value).slice(0, length));
      else if (typeof value === 'function') text += '[a function]';
      else if (typeof value !== 'object' || value === null) text += String(value);
      else if (parents.includes(given)) text += '[circular]';
      else if (parents.length >= DEEPEST) text += '…';
      else if (isError(value)) write(() => value.message, [...parents, given]);
      else writeMembers(value as Record<string, unknown>, [...parents, given]);
    } catch {
      text += UNREADABLE;
    }
  }

  function writeMembers(value: Record<string, unknown>, parents: unknown[]): void {
    const isArray = Array.isArray(value);
    const names: Iterable<string | number> = isArray ? value.keys() : Object.keys(value);
    let separator = '';
    text += isArray ? '[' : '{';
    for (const name of names) {
      if (text.length > length) break;
      text += isArray ? separator : `${separator}${JSON.stringify(name)}:`;
      write(() => value[name], parents);
      separator = ',';
    }
    text += isArray ? ']' : '}';
  }

  write(() => root, []);
  return clip(text, length);
}

/**
 * A rough count, for text that no provider has counted yet: four characters of ASCII to a token, or one of any other.
 */
export function estimateTokens(text: string): number {
  const ascii = text.replaceAll(/[^\p{ASCII}]+/gu, '').length;
  return Math.ceil(ascii / 4) + text.length - ascii;
}

/** About what providers count for an image or a page. The length of its base64 would be hundreds of times that. */
const TOKENS_PER_FILE = 1500;

/** Like `estimateTokens`, for messages, tools or any other part of a request. Each file counts as a fixed amount. */
export function estimateRequestTokens(request: unknown): number {
  let files = 0;
  const text = JSON.stringify(request, (_, value) => {
    if (typeof value?.mediaType !== 'string' || value.data === undefined) return value;
    files += 1;
    return undefined;
  });
  return estimateTokens(text) + files * TOKENS_PER_FILE;
}

/** A pattern that matches `text` literally, whatever its case and the spaces between its words. */
export function searchPatternOf(text: string): RegExp {
  const literal = text.trim().replaceAll(/[$()*+./?[\\\]^{|}]/g, '\\$&');
  return new RegExp(literal.replaceAll(/\s+/g, '\\s+'), 'iu');
}
