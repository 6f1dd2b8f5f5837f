import type { JSONObject, LanguageModelV3Prompt } from '@ai-sdk/provider';
import type { Model } from '../agent/model.ts';
import type { Workaround } from '../core/model-failure.ts';
import {
  editAssistantContent,
  withAcceptedCallIds,
  withCallsAsText,
  withoutStrandedCalls,
  withTextInResults,
  withTextOnlyResults,
} from './quirks/prompt-edits.ts';
import { quirksOf, type Quirks } from './quirks/provider-quirks.ts';
import type { ModelCall } from './quirks/specification-versions.ts';
import { isFromTags } from './quirks/think-tags.ts';

/** Few replies are longer, and many models refuse a cap this high, so a budget that affords it sets no cap. */
const AMPLE_OUTPUT_TOKENS = 64_000;
/**
 * A model that has refused a cap as too high is sent none, until the budget is down to this many tokens. Every model
 * accepts a cap this low, so the budget's last calls are capped again.
 */
const ALWAYS_ACCEPTED_CAP = 4096;
/**
 * When the budget cannot pay for both the thinking and the answer, the answer gets this many tokens, or half of the
 * budget if that is less.
 */
const ANSWER_TOKENS = 4096;
/** Anthropic refuses a smaller thinking budget. */
const LEAST_THINKING_TOKENS = 1024;

/** A request as one model is to get it, with what is needed to judge the response. */
export interface PreparedRequest {
  call: ModelCall;
  /** The workarounds in force: the run's, and those that this model is known to need. */
  workarounds: ReadonlySet<Workaround>;
  /** The names of the agent's tools, even if the request withholds them. */
  toolNames: string[];
  areToolsOff: boolean;
  /** Whose output cap the request carries. */
  cappedBy?: 'budget' | 'user';
}

/**
 * Adapts a request to the quirks of the model that will get it, and caps its output at what the run's budget can pay
 * for.
 */
export function prepareRequest(request: {
  model: Model;
  call: ModelCall;
  workarounds?: readonly Workaround[];
  outputBudget?: number;
}): PreparedRequest {
  const { model, call: asked } = request;
  const quirks = quirksOf(model);
  const workarounds = new Set([...quirks.workarounds, ...(request.workarounds ?? [])]);
  const areToolsOff = asked.toolChoice?.type === 'none';

  const { tools, toolChoice: _toolChoice, ...withoutTools } = asked;
  const prompt = withoutUnsupportedContent(asked.prompt, quirks, workarounds);
  const fitted =
    areToolsOff && workarounds.has('without_tools')
      ? { ...withoutTools, prompt: withCallsAsText(prompt) }
      : { ...asked, prompt: withAcceptedToolCalls(prompt, quirks, workarounds) };
  const changed = quirks.changes.reduce<ModelCall>((call, change) => change(call, model), fitted);

  const { outputBudget = Infinity } = request;
  const budget = workarounds.has('without_budget_cap') && outputBudget > ALWAYS_ACCEPTED_CAP ? Infinity : outputBudget;
  const toolNames = tools?.map(({ name }) => name) ?? [];
  return { ...capOutputTokens(changed, budget, quirks), workarounds, toolNames, areToolsOff };
}

/** Leaves out the reasoning and the media that the model cannot take. */
function withoutUnsupportedContent(
  prompt: LanguageModelV3Prompt,
  { resultImages }: Quirks,
  workarounds: ReadonlySet<Workaround>,
): LanguageModelV3Prompt {
  const fitted = editAssistantContent(prompt, (parts) =>
    parts.filter((part) => part.type !== 'reasoning' || !(workarounds.has('without_reasoning') || isFromTags(part))),
  );
  if (resultImages === undefined) return fitted;
  // Images follow in a user message, which is just what a server that needs `text_in_results` refuses.
  return withTextOnlyResults(fitted, workarounds.has('text_in_results') ? 'omit' : resultImages);
}

/** Puts calls and results in a form that the model accepts. */
function withAcceptedToolCalls(
  prompt: LanguageModelV3Prompt,
  { ownsCall, callId, needsUniqueCallIds }: Quirks,
  workarounds: ReadonlySet<Workaround>,
): LanguageModelV3Prompt {
  const paired = withoutStrandedCalls(prompt, ownsCall);
  const ordered = workarounds.has('text_in_results') ? withTextInResults(paired) : paired;
  return callId ? withAcceptedCallIds(ordered, callId, needsUniqueCallIds ?? false) : ordered;
}

/**
 * Keeps the cap that goes on the wire within `budget`. For Claude that is `maxOutputTokens` plus the thinking budget.
 */
function capOutputTokens(call: ModelCall, budget: number, quirks: Quirks): Pick<PreparedRequest, 'call' | 'cappedBy'> {
  const userCap = call.maxOutputTokens;
  const thinking = thinkingBudgetOf(call, quirks);
  if (userCap === undefined && budget >= AMPLE_OUTPUT_TOKENS) return { call };
  if (userCap !== undefined && userCap + thinking.tokens <= budget) return { call, cappedBy: 'user' };

  const forAnswer = Math.min(userCap ?? ANSWER_TOKENS, Math.floor(budget / 2));
  const affordable = Math.min(thinking.tokens, budget - forAnswer);
  const forThinking = affordable < LEAST_THINKING_TOKENS ? 0 : affordable;
  const maxOutputTokens = Math.min(userCap ?? Infinity, budget - forThinking);
  return {
    call: { ...(forThinking < thinking.tokens ? thinking.lowerTo(forThinking) : call), maxOutputTokens },
    cappedBy: maxOutputTokens + forThinking < budget ? 'user' : 'budget',
  };
}

/** The thinking budget that the provider package will add to the cap, and a way to lower it. 0 turns thinking off. */
function thinkingBudgetOf(
  call: ModelCall,
  { addedThinking }: Quirks,
): { tokens: number; lowerTo(tokens: number): ModelCall } {
  const { namespaces = [], option = '' } = addedThinking ?? {};
  const settingIn = (name: string) => call.providerOptions?.[name]?.[option] as JSONObject | undefined;
  const holders = namespaces.filter(settingIn);
  const [setting] = holders.map(settingIn);
  return {
    tokens: setting?.type === 'enabled' ? Number(setting.budgetTokens ?? LEAST_THINKING_TOKENS) : 0,
    lowerTo(budgetTokens) {
      const lowered = { [option]: budgetTokens > 0 ? { ...setting, budgetTokens } : undefined };
      const changed = holders.map((name) => [name, { ...call.providerOptions?.[name], ...lowered }]);
      return { ...call, providerOptions: { ...call.providerOptions, ...Object.fromEntries(changed) } };
    },
  };
}
