import type { ModelFailure, Workaround } from '../core/model-failure.ts';
import type { PreparedRequest } from './prepare-request.ts';
import { readProviderError, retryAfterMs, type ProviderError } from './provider-error.ts';
import * as wordings from './quirks/error-wordings.ts';
import { hasTextAfterResults } from './quirks/prompt-edits.ts';
import { redact } from './redact.ts';

/** How far an attempt got: to the request, to a response of which nothing has made sense yet, or into a reply. */
export type AttemptStage = 'request' | 'response' | 'reply';

type Verdict = Omit<ModelFailure, 'message'>;

const LONGEST_MESSAGE = 500;
const PROGRAMMING_ERROR = /^(?:Type|Reference|Range|Syntax)Error$/;
const UNREADABLE_EVENT = /^AI_(?:TypeValidation|JSONParse)Error$/;
/**
 * These statuses are about the account or an outage, so no change to the request helps, whatever their messages
 * mention.
 */
const STATUSES_WITH_NO_REMEDY = new Set([401, 402, 403, 502, 503, 504, 529]);
/** Timeout and conflict. Any other status below 500, but for 429, finds fault with the request. */
const PASSING_STATUSES = new Set([408, 409]);
/** Not implemented, and HTTP version not supported. Any other status from 500 is an outage. */
const LASTING_STATUSES = new Set([501, 505]);

/**
 * Classifies an error from the request or its stream by what can mend it. A `transient` failure is retried until the
 * deadline, so only an error that waiting can mend gets that kind. `request` is `undefined` if the error came while the
 * request was being prepared.
 */
export function classifyError(
  thrown: unknown,
  { request, stage, now }: { request?: PreparedRequest; stage: AttemptStage; now: number },
): ModelFailure {
  const error = readProviderError(thrown);
  const message = failureMessage(error.status ? `HTTP ${error.status}: ${error.message}` : error.message);
  const verdict = (request && classifyByRequest(error, request)) ?? { kind: failureKindOf(error, stage) };
  if (verdict.kind !== 'transient') return { ...verdict, message };

  const waitMs = retryAfterMs(error, now);
  // An error that has an HTTP status and says "connection refused" comes from a proxy that was reached, about a server
  // behind it. So only an error with no status means that the address is unreachable.
  const isUnreachable = stage === 'request' && error.status === undefined && wordings.NO_CONNECTION.test(error.detail);
  // An error inside a stream has no status of its own.
  const isRateLimited = error.status === 429 || /\brate_limit_(?:error|exceeded)\b/.test(error.detail);
  return {
    ...verdict,
    message,
    ...(waitMs !== undefined && { retryAfterMs: waitMs }),
    ...(isUnreachable && { isUnreachable }),
    ...(isRateLimited && { isRateLimited }),
  };
}

/**
 * Classifies a turn in which the model tried to call a tool and no call can run: the call came garbled, or tools were
 * off.
 */
export function classifyFailedToolCall({ areToolsOff, workarounds }: PreparedRequest): Verdict {
  if (!areToolsOff) return { kind: 'garbled_call' };
  return workarounds.has('without_tools') ? { kind: 'empty' } : { kind: 'incompatible', workaround: 'without_tools' };
}

/**
 * Returns the verdict on an error that the request's own content explains, or `undefined`. An unrelated error may match
 * a wording by chance, so a workaround is named only if it would change this request.
 */
function classifyByRequest(error: ProviderError, request: PreparedRequest): Verdict | undefined {
  const { status, detail } = error;
  const { prompt } = request.call;
  const needs = (workaround: Workaround): Verdict | undefined =>
    request.workarounds.has(workaround) ? undefined : { kind: 'incompatible', workaround };

  if (STATUSES_WITH_NO_REMEDY.has(status ?? 0)) return undefined;
  if (status === 429 && !isLargerThanRateLimit(error)) return undefined;
  // This comes first, since the error quotes what the model wrote, and that could match any other wording.
  if (wordings.GARBLED_CALL.test(detail)) return classifyFailedToolCall(request);
  if (request.areToolsOff && wordings.REFUSED_TOOL_CHOICE.test(detail)) return classifyFailedToolCall(request);
  if (hasTextAfterResults(prompt) && wordings.REFUSED_TEXT_AFTER_RESULTS.test(detail)) return needs('text_in_results');
  const hasReasoning = prompt.some(
    ({ role, content }) => role === 'assistant' && content.some(({ type }) => type === 'reasoning'),
  );
  if (hasReasoning && wordings.REFUSED_REASONING.test(detail)) return needs('without_reasoning');
  return isBudgetCapAtFault(error, request) ? needs('without_budget_cap') : undefined;
}

/** Servers count the cap as part of a request's size. If the prompt alone is too large, dropping the cap is no help. */
function isBudgetCapAtFault({ detail }: ProviderError, { cappedBy, call }: PreparedRequest): boolean {
  if (cappedBy !== 'budget') return false;
  const excess = excessTokens(detail);
  return excess > 0 ? excess < (call.maxOutputTokens ?? 0) : wordings.NAMES_OUTPUT_CAP.test(detail);
}

/** By how much the error says that the request is over a limit, or `NaN`. */
function excessTokens(detail: string): number {
  return Number(wordings.TOKENS_REQUESTED.exec(detail)?.[1]) - Number(wordings.TOKEN_LIMIT.exec(detail)?.[1]);
}

function isLargerThanRateLimit({ detail }: ProviderError): boolean {
  return wordings.LARGER_THAN_RATE_LIMIT.test(detail) || (/tokens per/i.test(detail) && excessTokens(detail) > 0);
}

function failureKindOf(error: ProviderError, stage: AttemptStage): ModelFailure['kind'] {
  const { status, isRetryable, names, detail } = error;
  if (names.includes('RunawayResponseError')) return 'runaway';
  if (wordings.OUT_OF_CREDIT.test(detail)) return 'permanent';
  if (status === 413 || isLargerThanRateLimit(error)) return 'context_overflow';
  // An ordinary limit on tokens per minute is worded much like an overflow.
  if (status === 429) return 'transient';
  if (wordings.CONTEXT_OVERFLOW.test(detail)) return 'context_overflow';
  if (status !== undefined && status < 500) return PASSING_STATUSES.has(status) ? 'transient' : 'permanent';
  if (LASTING_STATUSES.has(status ?? 0) || wordings.MISCONFIGURED.test(detail)) return 'permanent';
  // An error inside a stream has no status, or a 500 that the provider package made up.
  if (!isRetryable && wordings.REFUSED_REQUEST.test(detail)) return 'permanent';
  if (status !== undefined || isRetryable) return 'transient';

  // An unreadable event in the middle of a reply is a glitch. If the first event is unreadable, the server speaks some
  // other API.
  if (names.some((name) => UNREADABLE_EVENT.test(name))) return stage === 'reply' ? 'transient' : 'permanent';
  // `fetch` reports a lost connection as a TypeError too, so that is looked for first.
  if (wordings.CONNECTION_LOST.test(detail) || wordings.NO_CONNECTION.test(detail)) return 'transient';
  if (names.some((name) => PROGRAMMING_ERROR.test(name))) return 'permanent';
  // What was thrown before anything was sent is a missing key, an unsupported prompt or the like.
  return stage === 'request' ? 'permanent' : 'transient';
}

/**
 * Returns `text` as one bounded line that is safe to store and print. Credentials are removed before the line is cut,
 * since half of a credential would no longer be recognised.
 */
export function failureMessage(text: string): string {
  const line = redact(text)
    // `fetch` quotes a malformed key in full, before any request exists from which to learn it.
    .replace(/Headers\.\w+: ".*" is an invalid header value/s, 'The key or another header has an invalid character')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim();
  return (line.length > LONGEST_MESSAGE ? `${line.slice(0, LONGEST_MESSAGE - 1)}…` : line).toWellFormed();
}
