import { ReadableStream } from 'node:stream/web';
import type { LanguageModelV3, LanguageModelV3CallOptions, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import { callScope, remainingMs } from '../agent/call-scope.ts';
import { systemClock, type Clock } from '../agent/clock.ts';
import { parseDuration, type Duration } from '../core/duration.ts';

/** What a scripted model was sent. */
export interface ScriptedRequest extends Omit<LanguageModelV3CallOptions, 'abortSignal'> {
  /** The run's time left as the request came, or `Infinity` without a deadline. */
  remainingMs: number;
  /** Aborted once the request is closed, however it ended. */
  abortSignal?: AbortSignal;
}

/** What a scripted model does with one request. */
export interface ScriptedTurn {
  text?: string;
  /** `input` defaults to `{}`, and `id` to one that no other call has. */
  toolCalls?: { name: string; input?: unknown; id?: string }[];
  /** Default: none of either. */
  usage?: { inputTokens?: number; outputTokens?: number };
  /** Fails the call, after any text. An HTTP status decides whether it is retried, as a provider's would. */
  error?: Error | { status: number; message?: string; retryAfter?: Duration };
  /** The wait before the first content. */
  after?: Duration;
  /** The time across which the text streams, word by word. Tool calls come at its end. */
  over?: Duration;
}

/** A turn for each request in order, or a function that makes them. `index` counts the model's requests from 0. */
export type Script =
  | readonly ScriptedTurn[]
  | ((request: ScriptedRequest, index: number) => ScriptedTurn | undefined | Promise<ScriptedTurn | undefined>);

/** An AI SDK model object that plays a script. */
export interface ScriptedModel extends LanguageModelV3 {
  /** Every request so far, failed and cut ones included. */
  readonly requests: readonly ScriptedRequest[];
}

/**
 * A model that plays `script`, with no network. Its delays pass in skipped time in a test environment, and in real
 * time elsewhere. A request that the script has no turn for fails its run as `llm_error`.
 */
export function scriptedModel(script: Script, { modelId = 'scripted' }: { modelId?: string } = {}): ScriptedModel {
  const requests: ScriptedRequest[] = [];
  return {
    specificationVersion: 'v3',
    provider: 'scripted',
    modelId,
    supportedUrls: {},
    requests,
    doGenerate: () => Promise.reject(new Error('A scripted model only streams. Call doStream or streamText.')),

    async doStream(options) {
      const request = { ...options, remainingMs: remainingMs() };
      const index = requests.push(request) - 1;
      const turn = typeof script === 'function' ? await script(request, index) : script[index];
      if (turn === undefined) throw new Error(`The script has no turn for request ${index + 1}. Add one.`);

      const clock = callScope.getStore()?.clock ?? systemClock;
      const stream = ReadableStream.from(playTurn(turn, { index, clock, abortSignal: options.abortSignal }));
      return { stream: stream as globalThis.ReadableStream<LanguageModelV3StreamPart> };
    },
  };
}

const MOST_PIECES = 20;

async function* playTurn(
  turn: ScriptedTurn,
  { index, clock, abortSignal }: { index: number; clock: Clock; abortSignal?: AbortSignal },
): AsyncGenerator<LanguageModelV3StreamPart> {
  const { text = '', toolCalls = [], usage = {}, error } = turn;
  const firstAt = clock.now() + msOf(turn.after, 'after');
  const overMs = msOf(turn.over, 'over');
  const reach = async (share: number): Promise<void> => {
    const waitMs = Math.round(firstAt + share * overMs - clock.now());
    if (waitMs > 0) await clock.sleep(waitMs, abortSignal);
  };

  const pieces = piecesOf(text);
  if (text !== '') yield { type: 'text-start', id: 'text' };
  for (const [place, delta] of pieces.entries()) {
    await reach(place / pieces.length);
    yield { type: 'text-delta', id: 'text', delta };
  }
  await reach(1);
  if (error) throw error instanceof Error ? error : httpError(error);
  if (text !== '') yield { type: 'text-end', id: 'text' };

  for (const [place, { name, input = {}, id = `call-${index + 1}-${place + 1}` }] of toolCalls.entries()) {
    yield { type: 'tool-call', toolCallId: id, toolName: name, input: JSON.stringify(input) };
  }
  yield {
    type: 'finish',
    finishReason: { unified: toolCalls.length > 0 ? 'tool-calls' : 'stop', raw: undefined },
    usage: {
      inputTokens: { total: usage.inputTokens, noCache: undefined, cacheRead: undefined, cacheWrite: undefined },
      outputTokens: { total: usage.outputTokens, text: undefined, reasoning: undefined },
    },
  };
}

function piecesOf(text: string): string[] {
  const words = text.match(/\s*\S+|\s+/g) ?? [];
  const size = Math.max(1, Math.ceil(words.length / MOST_PIECES));
  return words.flatMap((_, place) => (place % size === 0 ? words.slice(place, place + size).join('') : []));
}

function msOf(duration: Duration | undefined, name: string): number {
  return duration === undefined || duration === 0 ? 0 : parseDuration(duration, name);
}

function httpError({ status, message, retryAfter }: Exclude<ScriptedTurn['error'], Error | undefined>): Error {
  const responseHeaders = { 'retry-after-ms': String(msOf(retryAfter, 'retryAfter')) };
  return Object.assign(new Error(message ?? 'Scripted error.'), { statusCode: status, responseHeaders });
}
