import { inspect } from 'node:util';
import parseDuration from 'parse-duration';
import { messageOf } from '../core/text.ts';

/** What can be learnt from an error of any provider package: a class instance, a wire object or a string. */
export interface ProviderError {
  /** The HTTP error status, sent or implied. */
  status?: number;
  /** The names of the error and of its causes, such as `TypeError`. */
  names: string[];
  /** The provider package's own verdict. */
  isRetryable?: boolean;
  headers: Record<string, string | undefined>;
  /** For a person. */
  message: string;
  /** For matching: every name, code, message and body along the chain of causes. */
  detail: string;
}

type Layer = Record<string, unknown>;

const DEEPEST_CAUSE = 6;
const LONGEST_DETAIL = 20_000;

/**
 * Reads any thrown value as a provider's error. It never throws, even if a user's model or middleware threw a value
 * whose getters throw.
 */
export function readProviderError(error: unknown): ProviderError {
  try {
    return readLayers(error);
  } catch {
    return { names: [], headers: {}, message: messageOf(error), detail: '' };
  }
}

function readLayers(error: unknown): ProviderError {
  const layers = layersOf(errorEventIn(error) ?? error);
  const values = (...keys: string[]): unknown[] => layers.flatMap((layer) => keys.map((key) => layer[key]));
  const strings = (...keys: string[]): string[] =>
    values(...keys)
      .filter((value): value is string => typeof value === 'string' && value !== '')
      .map(messageOf);

  // A body with no `data` beside it is one the provider package could not parse, and its message says nothing.
  const unparsedBody = layers.some((layer) => layer.data) ? [] : strings('responseBody');
  const messages = withoutRepeats([...strings('message'), ...unparsedBody]);
  return {
    status: values('statusCode', 'status').find(isErrorStatus) ?? wireCodes(layers).find(isErrorStatus),
    names: strings('name'),
    isRetryable: values('isRetryable').find((value) => typeof value === 'boolean'),
    headers: (values('responseHeaders').find(Boolean) ?? {}) as ProviderError['headers'],
    message: messages.join(': ') || strings('code', 'type').join(', ') || inspect(error, { depth: 1 }),
    detail: strings('name', 'type', 'code', 'status', 'message', 'responseBody').join('\n').slice(0, LONGEST_DETAIL),
  };
}

/**
 * A server may report an error inside its stream in a shape of its own, such as LM Studio's `{"error": "…"}`. The
 * provider package then throws a validation error, and what the server said is only in its `value`.
 */
function errorEventIn(error: unknown): Layer | undefined {
  const { name, value } = Object(error) as { name?: string; value?: Layer };
  return name === 'AI_TypeValidationError' && (value?.error || typeof value?.message === 'string') ? value : undefined;
}

function layersOf(error: unknown): Layer[] {
  const layers: Layer[] = [];
  for (let next = error; next && layers.length < DEEPEST_CAUSE;) {
    const layer = (
      typeof next === 'object' ? next : { message: typeof next === 'string' ? next : inspect(next) }
    ) as Layer;
    layers.push(layer);
    next = layer.cause ?? layer.error ?? (Array.isArray(layer.errors) ? layer.errors[0] : undefined);
  }
  return layers;
}

function wireCodes(layers: Layer[]): number[] {
  return layers.map((layer) => Number(layer.code));
}

function isErrorStatus(value: unknown): value is number {
  return typeof value === 'number' && value >= 400 && value <= 599;
}

function withoutRepeats(messages: string[]): string[] {
  return messages.filter((message, index) => !messages.slice(0, index).some((earlier) => earlier.includes(message)));
}

const NUMBER = /^\d+(?:\.\d+)?$/;
const RETRY_INFO = /"retryDelay"\s*:\s*"([\d.]+s)"/;
const WAIT_IN_WORDS = /(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:ms|seconds?|minutes?|[hms])(?![a-z]))+)/i;

/** The wait that a provider asked for, in whole milliseconds, from the most exact hint that it gave. */
export function retryAfterMs(
  { headers, detail }: Pick<ProviderError, 'headers' | 'detail'>,
  now: number,
): number | undefined {
  const hint = (RETRY_INFO.exec(detail) ?? WAIT_IN_WORDS.exec(detail))?.[1];
  const waitMs = [...headerWaitsMs(headers, now), parseDuration(hint) ?? NaN].find(Number.isFinite);
  return waitMs === undefined ? undefined : Math.max(0, Math.ceil(waitMs));
}

function headerWaitsMs(headers: ProviderError['headers'], now: number): number[] {
  const { 'retry-after-ms': milliseconds = '', 'retry-after': after = '', date = '' } = headers;
  // A date is measured on the provider's own clock where it shows it, since ours may be off.
  const sentAt = Date.parse(date) || now;
  return [
    NUMBER.test(milliseconds) ? Number(milliseconds) : NaN,
    NUMBER.test(after) ? Number(after) * 1000 : NaN,
    /[a-z]/i.test(after) ? Date.parse(after) - sentAt : NaN,
  ];
}
