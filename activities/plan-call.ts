import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { Agent } from '../src/agent/agent.ts';
import { withText } from '../src/agent/message-text.ts';
import { isModel, type Model } from '../src/agent/model.ts';
import type { ModelRequest } from '../src/contract/activities.ts';
import { affordableOutput, type Exhausted, type Price } from '../src/core/allowance.ts';
import { continuationPrompt } from '../src/core/continuation.ts';
import type { AttemptFailure, Purpose } from '../src/core/events.ts';
import { CONCLUSION_PROMPT, DRAFT_PROMPT, LAST_TURN_PROMPT, lengthAdvice, nudgeMessage } from '../src/core/messages.ts';
import { roundWords } from '../src/core/reserve.ts';
import { estimateTokens, rootMessage } from '../src/core/text.ts';
import type { Usage } from '../src/core/usage.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { rateLimitOf, type RateLimited } from '../src/models/rate-limit.ts';
import type { Conversation } from '../src/store/conversation.ts';
import { withInstructions } from '../src/store/read-run.ts';
import type { Definition } from '../src/store/record-entries.ts';
import { briefOf, compactionPrompt } from './conversation-text.ts';
import { fitOpening } from './fit-opening.ts';

const PROMPTS: Partial<Record<Purpose, string>> = {
  answer: LAST_TURN_PROMPT,
  conclusion: CONCLUSION_PROMPT,
  draft: DRAFT_PROMPT,
};

/** What a model call is made from. */
export interface CallSource {
  /** The agent whose model is called. */
  agent: Agent;
  /** The run's context, as that agent gets it. */
  context: unknown;
  conversation: Conversation;
  definition: Definition;
  /** Set when the run is one of phases, whose conversation is their reports and not a model's own turns. */
  isPhased: boolean;
}

export interface CallPlan {
  /** Without the wrapper of `rateLimit`, if it has one. */
  model: Model;
  rateLimit?: RateLimited;
  call: Omit<LanguageModelV3CallOptions, 'abortSignal'>;
  /** What was added to the conversation for this request. */
  prompt?: string;
  /** The answer so far, if this request is for the rest of it. */
  continues?: string;
  /** The material and the reports in the request, which can be shortened if it proves too long. */
  yielding?: string;
  /** An estimate of the request's input. */
  input: Pick<Usage, 'inputTokens' | 'cachedInputTokens'>;
  price?: Price;
  /** The output that the run can still pay for, and the budget that sets that bound. */
  affordable?: { tokens: number; boundBy: Exhausted };
}

/** Why no request is made. */
interface NoPlan {
  failure: AttemptFailure;
  warnings?: string[];
}

/** Decides what to send, and to which model. */
export function planCall(request: ModelRequest, source: CallSource, remainingMs: number): CallPlan | NoPlan {
  const chosen = chooseModel(source, request, remainingMs);
  if (!isModel(chosen)) return chosen;
  const rateLimit = rateLimitOf(chosen);
  const model = rateLimit?.model ?? chosen;

  const { allowance, prices = {} } = request;
  const price = Object.hasOwn(prices, model.modelId) ? prices[model.modelId] : undefined;
  const content = contentOf(request, source);
  const plan = { model, rateLimit, price, ...content, input: estimateInput(request, source, { model, ...content }) };
  if (allowance === undefined) return plan;

  if (allowance.cost !== undefined && price === undefined) {
    const message = `The run has a maxCost. Add "${model.modelId}" to the agent's prices.`;
    return { failure: { kind: 'permanent', message } };
  }
  const inputTokens = request.contextTokens + estimateTokens(plan.prompt ?? '');
  const { isEnough, ...affordable } = affordableOutput(allowance, inputTokens, price);
  if (isEnough) return { ...plan, affordable };
  const message = `What is left cannot pay for a request of about ${inputTokens} tokens.`;
  return { failure: { kind: affordable.boundBy, message } };
}

/**
 * The model is told how many words it has time for. After a wait for a rate limit only `shareLeft` of that time
 * remains, so this asks for fewer words.
 */
export function withLessTime(plan: CallPlan, request: ModelRequest, source: CallSource, shareLeft: number): CallPlan {
  if (request.words === undefined) return plan;
  return { ...plan, ...contentOf({ ...request, words: roundWords(request.words * shareLeft) }, source) };
}

/**
 * Estimates a request's input. If the same model made the last reply, what it read from its cache or wrote to it is
 * assumed to be cached still.
 */
function estimateInput(
  { purpose, contextTokens }: ModelRequest,
  { conversation: { latestReply } }: CallSource,
  { model, call, prompt = '' }: Pick<CallPlan, 'model' | 'call' | 'prompt'>,
): CallPlan['input'] {
  if (purpose === 'compaction') return { inputTokens: estimateTokens(JSON.stringify(call.prompt)) };
  const inputTokens = contextTokens + estimateTokens(prompt);
  const { cachedInputTokens = 0, cacheWriteTokens = 0 } = latestReply?.model === model.modelId ? latestReply.usage : {};
  const cached = Math.min(inputTokens, cachedInputTokens + cacheWriteTokens);
  return { inputTokens, ...(cached > 0 && { cachedInputTokens: cached }) };
}

function chooseModel(
  { agent, context }: CallSource,
  { fallback, step, purpose }: ModelRequest,
  remainingMs: number,
): Model | NoPlan {
  try {
    // A router is told that a draft is a last turn. The reserve is sized by the draft's time, so both must go to the
    // same model.
    const choice = fallback ? agent.fallbacks?.[fallback - 1] : agent.model;
    const model =
      typeof choice === 'function' ? choice({ step, remainingMs, isLastTurn: purpose in PROMPTS, context }) : choice;
    if (isModel(model)) return model;
    // An async router's rejection would otherwise be unhandled, and end the process.
    Promise.resolve(model).catch(() => {});
    throw new Error('what it gave is not an AI SDK model object');
  } catch (error) {
    // This is a warning too. If a fallback answers, or the call was a draft and is skipped, the user would otherwise
    // never see the error.
    const message = failureMessage(`The agent chose no model: ${rootMessage(error)}`);
    return { failure: { kind: 'permanent', message }, warnings: [message] };
  }
}

/**
 * Builds the request. A turn with tools off still has the tools' definitions, since leaving them out would miss the
 * provider's cache and invalidate thinking blocks.
 */
function contentOf(
  request: ModelRequest,
  source: CallSource,
): Pick<CallPlan, 'call' | 'prompt' | 'continues' | 'yielding'> {
  const { purpose, contextTokens } = request;
  const { agent, conversation, definition, isPhased } = source;
  const brief = isPhased ? briefOf(conversation.briefing) : conversation.brief;
  const { instructions, withBrief, yielding } = fitOpening(definition, brief, request.room);
  if (purpose === 'compaction') {
    const prompt = compactionPrompt(withBrief(conversation.context()), conversation.overflows, contextTokens);
    return { call: { ...agent.modelSettings, prompt } };
  }

  const { tools, outputSchema } = definition;
  const continues = conversation.latestReply?.unfinished?.text;
  const prompt = addedPrompt(request, source);
  const messages = isPhased ? withText([], `${brief!.text}\n\n${prompt}`, 'user') : conversation.context(prompt);
  // Beside tools, a response format is refused by some providers, and makes others forbid or force a call. In a
  // continuation it would make the model open a new value.
  const hasFormat = outputSchema?.type === 'object' && tools.length === 0 && purpose !== 'conclusion' && !continues;
  const call: CallPlan['call'] = {
    ...agent.modelSettings,
    prompt: withInstructions(instructions, withBrief(messages)),
    ...(tools.length > 0 && { tools, toolChoice: { type: purpose === 'step' ? 'auto' : 'none' } }),
    ...(hasFormat && { responseFormat: { type: 'json', schema: outputSchema } }),
  };
  return { call, prompt, continues, yielding };
}

/** What the model is asked for besides the conversation, if anything. A turn that its provider paused needs nothing. */
function addedPrompt(
  { purpose, words, nudge }: ModelRequest,
  { conversation, definition }: CallSource,
): string | undefined {
  const { why, text } = conversation.latestReply?.unfinished ?? {};
  const isContinued = text !== undefined && (why === 'length' || purpose !== 'step');
  const parts = [
    nudge && nudgeMessage(nudge.kind, nudge.times, purpose === 'step' && definition.tools.length > 0),
    !isContinued && PROMPTS[purpose],
    words !== undefined && lengthAdvice(words),
  ].filter(Boolean);
  // The request to continue a text must end in that text's last words, so the reminder comes before it.
  const ending = [parts.length > 0 && conversation.reminder, isContinued && continuationPrompt(text)];
  return [...parts, ...ending].filter(Boolean).join(' ') || undefined;
}
