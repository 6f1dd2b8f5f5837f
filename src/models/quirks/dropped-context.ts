import type { Model } from '../../agent/model.ts';
import type { Usage } from '../../core/usage.ts';

/**
 * These providers refuse a prompt that is too long, and never shorten it. Their input counts can also fall when they
 * drop old reasoning, which would raise a false warning.
 */
const NEVER_DROPS = /anthropic|bedrock|google|\.responses$/;
/** With fewer tokens than these, the error of our estimate could look like dropped context, so no warning is given. */
const LEAST_TOKENS = { counted: 500, added: 200 };
const LEAST_COUNTED_SHARE = 0.25;

const WARNING =
  "The model's server seems to be dropping part of the conversation: the prompt has grown, and the input tokens that " +
  'it counts have not. Give it a longer context (for Ollama, set OLLAMA_CONTEXT_LENGTH), or turn on compaction with ' +
  'its contextWindow.';

/**
 * Ollama fits a long prompt into its context by dropping the oldest messages, the question among them, and says
 * nothing. The only sign is that its count of the input stops growing. `contextTokens` is our estimate of the same
 * request.
 */
export function droppedContextWarning(
  model: Model,
  before: { model: string; usage: Usage; contextTokens: number } | undefined,
  { contextTokens, inputTokens }: { contextTokens: number; inputTokens: number },
): string | undefined {
  if (NEVER_DROPS.test(model.provider) || (before && before.model !== model.modelId)) return undefined;
  const added = contextTokens - (before?.contextTokens ?? 0);
  if (inputTokens < LEAST_TOKENS.counted || added < LEAST_TOKENS.added) return undefined;
  return inputTokens - (before?.usage.inputTokens ?? 0) < LEAST_COUNTED_SHARE * added ? WARNING : undefined;
}
