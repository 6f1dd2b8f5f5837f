import { createHash } from 'node:crypto';
import type {
  LanguageModelV3,
  LanguageModelV3CallOptions,
  LanguageModelV3StreamPart,
  LanguageModelV3StreamResult,
} from '@ai-sdk/provider';
import { callScope } from '../agent/call-scope.ts';
import { systemClock, type Clock } from '../agent/clock.ts';
import { isModel, type Model } from '../agent/model.ts';
import { invalidInput } from '../core/errors.ts';
import { estimateRequestTokens, quote } from '../core/text.ts';
import type { Usage } from '../core/usage.ts';
import { toUsage } from './assemble-reply.ts';
import { classifyError } from './classify-error.ts';
import { RateLimiters, type Limits, type RateLimiter } from './rate-limiter.ts';

/** Options of {@link rateLimit}. What is absent has no limit. */
export interface RateLimitOptions {
  /** The most requests that are open at once. */
  maxConcurrent?: number;
  /** The most requests in any minute. */
  requestsPerMinute?: number;
  /** The most tokens in any minute, input and output together. */
  tokensPerMinute?: number;
  /** Models of one group are counted together. Default: those with the same provider, id, base URL and key. */
  group?: string;
}

/** What `rateLimit` was given. */
export interface RateLimited {
  model: Model;
  limits: Limits;
  /** The limiter that counts this model's requests, among `limiters`. */
  limiterIn(this: void, limiters: RateLimiters, now: number): RateLimiter;
}

const LIMIT_NAMES = ['maxConcurrent', 'requestsPerMinute', 'tokensPerMinute'] as const;
const KEY_HEADER = /^(?:authorization|(?:x-(?:goog-)?)?api-key)$/i;
/**
 * A registered symbol, since an agent's file may load another copy of this package than the one that runs the agent.
 */
const RATE_LIMITED = Symbol.for('timebox.rateLimited');

const processLimiters = new RateLimiters();

/**
 * Returns `model` with a rate limit that all runs in this process share, however often the model is built and wrapped.
 * The run nearest its deadline goes first, and a 429 slows all of them. With no options, only a 429 does.
 *
 * @example
 * defineAgent({ name: 'grader', model: rateLimit(openai('gpt-5'), { maxConcurrent: 8, tokensPerMinute: 400_000 }) });
 */
export function rateLimit<Wrapped extends Model>(model: Wrapped, options: RateLimitOptions = {}): Wrapped {
  checkArguments(model, options);
  const { group, ...limits } = options;
  let name = group === undefined ? undefined : `group ${group}`;
  const limited: RateLimited = {
    model,
    limits,
    limiterIn: (limiters, now) => limiters.get((name ??= limiterNameOf(model)), now),
  };
  const added = { [RATE_LIMITED]: limited, ...limitedMethods(limited) };
  // The target is not the model, since a proxy may not replace the methods of a frozen object.
  return new Proxy(Object.create(model) as Wrapped, {
    get: (_, key) => Reflect.get(Object.hasOwn(added, key) ? added : model, key),
  });
}

/** Returns `undefined` for a model that `rateLimit` did not return. */
export function rateLimitOf(model: Model): RateLimited | undefined {
  return (model as { [RATE_LIMITED]?: RateLimited })[RATE_LIMITED];
}

/** A test environment's clock runs ahead of the machine's, so its requests are counted apart, in `own`. */
export function limitersFor(clock: Clock, own: RateLimiters): RateLimiters {
  return clock.sleep === systemClock.sleep ? processLimiters : own;
}

function checkArguments(model: Model, options: RateLimitOptions): void {
  if (!isModel(model)) {
    throw invalidInput(
      "rateLimit takes an AI SDK model object of ai 6 or 7, such as openai('gpt-5'). In a router, wrap each model that it returns.",
    );
  }
  if (rateLimitOf(model)) {
    throw invalidInput(`The model ${quote(model.modelId)} already has a rate limit. Give all its limits in one call.`);
  }
  if (typeof options !== 'object' || options === null) {
    throw invalidInput('The options of rateLimit must be an object, such as { maxConcurrent: 8 }.');
  }
  const { group, ...limits } = options;
  if (group !== undefined && (typeof group !== 'string' || group === '')) {
    throw invalidInput("The group of rateLimit must be a name, such as 'openai'.");
  }
  for (const [name, value] of Object.entries<unknown>(limits)) {
    if (!LIMIT_NAMES.some((known) => known === name)) {
      throw invalidInput(`rateLimit has no option ${quote(name)}. It has: ${LIMIT_NAMES.join(', ')}, group.`);
    }
    if (value === undefined || (Number.isSafeInteger(value) && (value as number) >= 1)) continue;
    throw invalidInput(
      `The ${name} of rateLimit must be a whole number, at least 1, and not ${quote(value)}. Leave it out for no limit.`,
    );
  }
}

/** Where the AI SDK's provider packages keep a model's address and key. It is no part of their public interface. */
interface ProviderConfig {
  baseURL?: unknown;
  url?(request: { path: string; modelId: string }): unknown;
  headers?: unknown;
}

/**
 * Names the quota that a provider counts a model's requests against, by its provider, id, address and key. The model
 * object cannot serve as the name, since a service may build a new one for each request. Other headers than the key are
 * left out, as they may differ each time.
 */
function limiterNameOf(model: Model): string {
  const { provider, modelId, config } = model as Model & { config?: ProviderConfig };
  const address = readSetting(() => config?.baseURL ?? config?.url?.({ path: '', modelId }));
  const headers = readSetting(() => (typeof config?.headers === 'function' ? config.headers() : config?.headers));
  const keys = Object.entries(headers ?? {}).filter(([header]) => KEY_HEADER.test(header));
  return createHash('sha256')
    .update(JSON.stringify([provider, modelId, typeof address === 'string' && address, keys]))
    .digest('hex');
}

/**
 * Reads a setting of the provider's, or returns `undefined`. A missing key throws here, and the request will report
 * that itself. A key that comes as a promise is usually a short-lived token, which cannot name a quota.
 */
function readSetting(read: () => unknown): unknown {
  try {
    const value = read();
    if (!(value instanceof Promise)) return value;
    value.catch(() => {});
    return undefined;
  } catch {
    return undefined;
  }
}

/**
 * A run unwraps the model and waits for the rate limit by itself. These methods are for every other caller, such as
 * `streamText`, a tool, or middleware around the wrapper, whose requests count against the same limit.
 */
function limitedMethods(limited: RateLimited): Pick<LanguageModelV3, 'doGenerate' | 'doStream'> {
  const model = limited.model as LanguageModelV3;

  async function send<Result>(
    options: LanguageModelV3CallOptions,
    request: () => PromiseLike<Result>,
  ): Promise<{ result: Result; end: EndRequest }> {
    const end = await waitForPermit(limited, options);
    try {
      return { result: await request(), end };
    } catch (error) {
      end({ error });
      throw error;
    }
  }

  return {
    async doGenerate(options) {
      const { result, end } = await send(options, () => model.doGenerate(options));
      end({ usage: toUsage(result.usage) });
      return result;
    },
    async doStream(options) {
      const { result, end } = await send(options, () => model.doStream(options));
      return { ...result, stream: watchStream(result.stream, end) };
    },
  };
}

type EndRequest = (ending: { usage?: Usage; error?: unknown }) => void;

async function waitForPermit(
  { limits, limiterIn }: RateLimited,
  options: LanguageModelV3CallOptions,
): Promise<EndRequest> {
  const { prompt, tools, maxOutputTokens, abortSignal } = options;
  const scope = callScope.getStore();
  const leftMs = scope?.remainingMs() ?? Infinity;
  const deadline = leftMs === Infinity ? null : Date.now() + leftMs;
  const inputTokens = estimateRequestTokens([prompt, tools]);
  const request = { limits, inputTokens, maxOutputTokens, deadline: () => deadline, clock: systemClock };
  const permit = await limiterIn(processLimiters, Date.now()).acquire(request, abortSignal);

  return ({ usage, error }) => {
    const failure = error === undefined ? undefined : classifyError(error, { stage: 'request', now: Date.now() });
    if (failure?.isRateLimited) return permit.release({ refusal: failure });
    permit.release({ usage: usage?.totalTokens ? usage : { inputTokens, outputTokens: 0, totalTokens: inputTokens } });
  };
}

/**
 * Passes a stream on, and calls `end` when it is over. It reads to the end whether or not the caller does, since a
 * stream that was dropped unread would otherwise count as an open request for ever.
 */
function watchStream(
  source: LanguageModelV3StreamResult['stream'],
  end: EndRequest,
): ReadableStream<LanguageModelV3StreamPart> {
  const reader = source.getReader();
  async function passOn(stream: ReadableStreamDefaultController<LanguageModelV3StreamPart>): Promise<void> {
    for (let read = await reader.read(); !read.done; read = await reader.read()) {
      const part = read.value;
      if (part.type === 'finish') end({ usage: toUsage(part.usage) });
      if (part.type === 'error') end({ error: part.error });
      stream.enqueue(part);
    }
    stream.close();
  }
  return new ReadableStream({
    start(stream) {
      passOn(stream).then(
        () => end({}),
        (error: unknown) => {
          end({ error });
          stream.error(error);
        },
      );
    },
    cancel: (reason) => reader.cancel(reason),
  });
}
