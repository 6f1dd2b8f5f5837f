import type { LanguageModelV3StreamResult, SharedV3Warning } from '@ai-sdk/provider';
import type { Clock } from '../agent/clock.ts';
import type { Model } from '../agent/model.ts';
import type { ModelFailure, Workaround } from '../core/model-failure.ts';
import { assembleReply, StreamedTurn } from './assemble-reply.ts';
import { classifyError, failureMessage, type AttemptStage } from './classify-error.ts';
import { prepareRequest, type PreparedRequest } from './prepare-request.ts';
import { toModelSpecification, type ModelCall, type StreamPart } from './quirks/specification-versions.ts';
import { ThinkTagSplitter } from './quirks/think-tags.ts';
import type { ReplyOutcome } from './reply.ts';
import { sendRequest } from './send-request.ts';

// One attempt at a model call: prepare-request.ts builds the request, send-request.ts sends it, `readReply` below reads
// the stream, and assemble-reply.ts makes the reply of it. Whatever throws on the way goes to classify-error.ts.

const MOST_WARNINGS = 10;
const NOT_A_STREAM = /^(?:text\/(?:html|plain|xml)|application\/(?:json|xml|xhtml))/i;

/**
 * The longest real replies have about 128,000 tokens, or half a million characters. These limits are far above that.
 */
const MOST_CHARACTERS = 16_000_000;
const MOST_PARTS = 1_000_000;
const MOST_BLOCKS = 50_000;

export interface ReplyRequest {
  model: Model;
  call: ModelCall;
  /** The workarounds that this model has needed earlier in the run. */
  workarounds?: readonly Workaround[];
  /** The most output tokens, reasoning included, that the run's token or cost budget can pay for. */
  outputBudget?: number;
  abortSignal: AbortSignal;
  clock: Clock;
  /** The longest wait for the first content. Pings and empty deltas are not content. */
  firstContentTimeoutMs?: number;
  /** The longest wait for more content, once some has come. */
  stallTimeoutMs?: number;
  /** Called for each piece of content: with the text of an answer, and with `''` for any other kind. */
  onContent(text: string): void;
  /** Called with each piece of the text of the model's reasoning, and with `undefined` as a block of it starts. */
  onReasoningText?(text: string | undefined): void;
  /** Called with each piece of all that the model writes: text, reasoning and the input of tool calls. */
  onOutput?(piece: string): void;
  /** Called as a block of reasoning opens and closes. A model may send nothing for minutes while one is open. */
  onReasoning?(isOpen: boolean): void;
}

/**
 * What an attempt has learnt so far. A silence limit can end the attempt while `readReply` is still waiting, so this is
 * kept outside its return value.
 */
interface AttemptProgress {
  stage: AttemptStage;
  prepared?: PreparedRequest;
  address?: string;
  contentType?: string;
  warnings: SharedV3Warning[];
}

/**
 * Makes one attempt at a model call. It rejects only with `abortSignal.reason`, and does so at once even if the model
 * ignores the signal. Once it resolves or rejects, the request is closed and `onContent` is not called again.
 */
export async function streamReply(request: ReplyRequest): Promise<ReplyOutcome> {
  const { abortSignal } = request;
  abortSignal.throwIfAborted();

  // A listener, not AbortSignal.any: on Node 20 a combined signal can be garbage collected before it fires.
  const attempt = new AbortController();
  const progress: AttemptProgress = { stage: 'request', warnings: [] };
  try {
    const outcome = await new Promise<ReplyOutcome>((resolve, reject) => {
      const onAbort = (): void => {
        reject(abortSignal.reason);
        attempt.abort(abortSignal.reason);
      };
      abortSignal.addEventListener('abort', onAbort);
      attempt.signal.addEventListener('abort', () => abortSignal.removeEventListener('abort', onAbort));

      const silence = new SilenceWatch(request, attempt.signal, (failure) => resolve({ failure, isBilled: true }));
      void readReply({ ...request, abortSignal: attempt.signal }, silence, progress)
        .catch((error: unknown) => {
          attempt.signal.throwIfAborted();
          const { prepared, stage } = progress;
          return { failure: classifyError(error, { request: prepared, stage, now: request.clock.now() }) };
        })
        .then((read) => resolve(unlessWrongServer(read, progress)), reject);
    });
    const { address } = progress;
    const warnings = readWarnings(progress);
    const isBilled = 'failure' in outcome && progress.stage === 'reply';
    return {
      ...outcome,
      ...(isBilled && { isBilled }),
      ...(address !== undefined && { address }),
      ...(warnings.length > 0 && { warnings }),
    };
  } finally {
    attempt.abort();
  }
}

async function readReply(
  request: ReplyRequest,
  silence: SilenceWatch,
  progress: AttemptProgress,
): Promise<ReplyOutcome> {
  const prepared = prepareRequest(request);
  progress.prepared = prepared;
  const parts = await sendAndRecord(request, prepared.call, progress);
  progress.stage = 'response';

  const turn = new StreamedTurn();
  const size = new SizeWatch();
  const thinkTags = new ThinkTagSplitter();
  for await (const received of parts) {
    request.abortSignal.throwIfAborted();
    if (received.type === 'error') throw received.error;
    if (received.type === 'stream-start') progress.warnings = received.warnings ?? [];
    else if (received.type !== 'finish') progress.stage = 'reply';
    const failure = size.count(received);
    if (failure) return { failure };
    if ('delta' in received) request.onOutput?.(received.delta);

    for (const part of thinkTags.split(received)) {
      const content = turn.add(part);
      silence.observe(part, content !== undefined);
      if (part.type === 'reasoning-start') request.onReasoningText?.(undefined);
      if (part.type === 'reasoning-delta') request.onReasoningText?.(part.delta);
      if (content !== undefined) request.onContent(content);
      // The caller may have aborted from within a callback.
      request.abortSignal.throwIfAborted();
    }
    // A server may leave the connection open after its last event.
    if (turn.finish) break;
  }
  // When the output cap is above the model's own limit, the provider package sends that limit instead, and warns. A
  // reply that is then cut short was not cut by our cap.
  const isCapReplaced = progress.warnings.some((warning) => isUnsupported(warning, 'maxOutputTokens'));
  return assembleReply(turn, isCapReplaced ? { ...prepared, cappedBy: undefined } : prepared);
}

/** Sends the request, and records in `progress` where it went and the content type that came back. */
function sendAndRecord(
  { model, abortSignal }: ReplyRequest,
  call: ModelCall,
  progress: AttemptProgress,
): Promise<AsyncIterable<StreamPart>> {
  const { specificationVersion, provider, modelId } = model;
  async function doStream(options: never): Promise<{ stream: unknown }> {
    const result = (await model.doStream(options)) as LanguageModelV3StreamResult;
    progress.contentType = result.response?.headers?.['content-type'];
    return result;
  }
  return sendRequest(
    { specificationVersion, provider, modelId, doStream },
    { ...call, prompt: toModelSpecification(call.prompt, model) },
    { abortSignal, onAddress: (origin) => (progress.address = origin) },
  );
}

/**
 * A wrong base URL often leads to a web page with status 200. The provider packages find no events in it, and report a
 * stream that ended early, which would be retried until the deadline.
 */
function unlessWrongServer(outcome: ReplyOutcome, { stage, contentType = '' }: AttemptProgress): ReplyOutcome {
  const isNothingRead = 'failure' in outcome && outcome.failure.kind === 'transient' && stage === 'response';
  if (!isNothingRead || !NOT_A_STREAM.test(contentType)) return outcome;
  const message = `The server answered with ${contentType}, and not with a stream of events. Check the base URL.`;
  return { failure: { kind: 'permanent', message: failureMessage(message) } };
}

/**
 * Returns the provider package's warnings as sentences. A user cannot act on a warning about a setting that Timebox
 * added, so those are left out: a budget's output cap, and the response format, which the instructions repeat.
 */
function readWarnings({ warnings, prepared }: AttemptProgress): string[] {
  const ours = ['responseFormat', ...(prepared?.cappedBy === 'budget' ? ['maxOutputTokens'] : [])];
  const shown = warnings.filter((warning) => !ours.some((feature) => isUnsupported(warning, feature)));
  return [...new Set(shown.map((warning) => failureMessage(describeWarning(warning))))].slice(0, MOST_WARNINGS);
}

function isUnsupported(warning: SharedV3Warning, feature: string): boolean {
  return warning.type === 'unsupported' && warning.feature === feature;
}

function describeWarning(warning: SharedV3Warning): string {
  // Specification v4 adds warnings of deprecation, which have a message too.
  if ('message' in warning) return warning.message;
  const verdict = warning.type === 'unsupported' ? 'does not support' : 'has only partial support for';
  return `The model ${verdict} ${warning.feature}${warning.details ? `: ${warning.details}` : '.'}`;
}

type SilenceOptions = Pick<ReplyRequest, 'clock' | 'firstContentTimeoutMs' | 'stallTimeoutMs' | 'onReasoning'>;

/**
 * Enforces the first-content and stall limits until `signal` aborts. Neither runs while a block of reasoning is open,
 * since a model that hides its reasoning sends nothing then. At most one timer is armed, and none for an unset limit.
 */
class SilenceWatch {
  readonly #options: SilenceOptions;
  readonly #onExceeded: (failure: ModelFailure) => void;
  readonly #openReasoning = new Set<string>();
  #timer = new AbortController();
  #quietSince: number;
  #hasContent = false;

  constructor(options: SilenceOptions, signal: AbortSignal, onExceeded: (failure: ModelFailure) => void) {
    this.#options = options;
    this.#onExceeded = onExceeded;
    this.#quietSince = options.clock.now();
    this.#restartTimer();
    signal.addEventListener('abort', () => {
      this.#timer.abort();
      if (this.#openReasoning.size > 0) options.onReasoning?.(false);
    });
  }

  observe(part: StreamPart, isContent: boolean): void {
    const wasReasoning = this.#openReasoning.size > 0;
    if (part.type === 'reasoning-start') this.#openReasoning.add(part.id);
    else if (part.type === 'reasoning-end') this.#openReasoning.delete(part.id);
    // Some packages end a block of reasoning only with the whole reply.
    else if (isContent && !part.type.startsWith('reasoning')) this.#openReasoning.clear();
    const isReasoning = this.#openReasoning.size > 0;

    const isFirstContent = isContent && !this.#hasContent;
    this.#hasContent ||= isContent;
    if (isContent || isReasoning !== wasReasoning) this.#quietSince = this.#options.clock.now();
    if (isFirstContent || isReasoning !== wasReasoning) this.#restartTimer();
    if (isReasoning !== wasReasoning) this.#options.onReasoning?.(isReasoning);
  }

  #restartTimer(): void {
    this.#timer.abort();
    this.#timer = new AbortController();
    const limitMs = this.#hasContent ? this.#options.stallTimeoutMs : this.#options.firstContentTimeoutMs;
    if (limitMs === undefined || this.#openReasoning.size > 0) return;
    const problem = this.#hasContent ? "The model's reply stalled for" : 'The model sent no content within';
    this.#enforce(limitMs, this.#timer.signal, `${problem} ${limitMs} ms.`).catch(() => {});
  }

  async #enforce(limitMs: number, until: AbortSignal, message: string): Promise<void> {
    const { clock } = this.#options;
    for (let leftMs = limitMs; leftMs > 0; leftMs = this.#quietSince + limitMs - clock.now()) {
      await clock.alarm(leftMs, until);
    }
    if (!until.aborted) this.#onExceeded({ kind: 'transient', message });
  }
}

/** Measures a reply as it streams. A model that repeats itself for ever would otherwise fill the worker's memory. */
class SizeWatch {
  readonly #streamedInputs = new Set<string>();
  #characters = 0;
  #parts = 0;
  #blocks = 0;

  /** Returns a failure once the reply is past a limit. */
  count(part: StreamPart): ModelFailure | undefined {
    this.#parts++;
    if ('delta' in part) this.#characters += part.delta.length;
    else if (/-start$|^tool-(?:call|result)$|file$|^custom$/.test(part.type)) this.#blocks++;
    // A call repeats the input that has already streamed.
    if (part.type === 'tool-input-delta') this.#streamedInputs.add(part.id);
    if (part.type === 'tool-call' && !this.#streamedInputs.delete(part.toolCallId))
      this.#characters += part.input.length;

    if (this.#characters > MOST_CHARACTERS) return runaway(MOST_CHARACTERS, 'characters');
    if (this.#blocks > MOST_BLOCKS) return runaway(MOST_BLOCKS, 'blocks of text, reasoning and calls');
    return this.#parts > MOST_PARTS ? runaway(MOST_PARTS, 'streamed parts') : undefined;
  }
}

function runaway(limit: number, unit: string): ModelFailure {
  return { kind: 'runaway', message: `The model's reply went on past ${limit.toLocaleString('en')} ${unit}.` };
}
