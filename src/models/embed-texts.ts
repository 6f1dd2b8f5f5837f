import { once } from 'node:events';
import { formatDuration } from '../core/duration.ts';
import { failureMessage } from './classify-error.ts';
import type { EmbeddingModel } from './embedding-model.ts';
import { readProviderError } from './provider-error.ts';
import { redactJson } from './redact.ts';
import { withModelTransport } from './send-request.ts';

/** A vector for each text, or why there are none. With `mayBeTooMuch`, a call with fewer texts may succeed. */
export type Embedded = { vectors: number[][] } | { failure: string; mayBeTooMuch: boolean };

/** How servers refuse a request that has too many texts or tokens. */
const TOO_MUCH_STATUSES = new Set([400, 413, 422, 500]);

/**
 * Embeds texts. It never rejects, and resolves within `timeoutMs` even if the model ignores its signal. Secrets are
 * removed from the texts that are sent, and from a failure's message.
 */
export async function embedTexts(
  model: EmbeddingModel,
  texts: string[],
  { timeoutMs, signal }: { timeoutMs: number; signal: AbortSignal },
): Promise<Embedded> {
  const limit = new AbortController();
  const abort = (): void => limit.abort();
  const timer = setTimeout(abort, timeoutMs).unref();
  signal.addEventListener('abort', abort);
  try {
    const aborted = once(limit.signal, 'abort').then(() => Promise.reject(limit.signal.reason));
    return { vectors: await Promise.race([embedInCalls(model, redactJson(texts) as string[], limit.signal), aborted]) };
  } catch (error) {
    if (limit.signal.aborted)
      return { failure: `No answer came within ${formatDuration(timeoutMs)}`, mayBeTooMuch: true };
    const { status, message } = readProviderError(error);
    const failure = failureMessage(status === undefined ? message : `HTTP ${status}: ${message}`);
    return { failure, mayBeTooMuch: TOO_MUCH_STATUSES.has(status ?? 0) };
  } finally {
    clearTimeout(timer);
    signal.removeEventListener('abort', abort);
  }
}

async function embedInCalls(model: EmbeddingModel, texts: string[], abortSignal: AbortSignal): Promise<number[][]> {
  const perCall = Math.max(1, (await model.maxEmbeddingsPerCall) ?? Infinity);
  const vectors: number[][] = [];
  while (vectors.length < texts.length) {
    abortSignal.throwIfAborted();
    const values = texts.slice(vectors.length, vectors.length + perCall);
    // As for a model call, the request then takes the proxy, and its key is known to `redact`.
    const { embeddings } = await withModelTransport(() => model.doEmbed({ values, abortSignal }));
    const dimensions = (vectors[0] ?? embeddings[0])?.length;
    const isVector = (vector: number[]): boolean => vector.length === dimensions && vector.every(Number.isFinite);
    if (embeddings.length !== values.length || !dimensions || !embeddings.every(isVector)) {
      throw new Error('The answer does not hold one vector of numbers for each text');
    }
    vectors.push(...embeddings);
  }
  return vectors;
}
