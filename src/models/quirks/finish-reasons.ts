import type { FinishReason } from './specification-versions.ts';

/** How a model's turn ended. `early` means that the stream closed before the provider gave any reason. */
export type Finish =
  | 'stop'
  | 'calls'
  | 'length'
  | 'pause'
  | 'overflow'
  | 'refusal'
  | 'garbled_call'
  | 'error'
  | 'early';

/**
 * A provider package knows only its own provider's reasons, and calls those of a compatible server `other`. It also
 * merges some that need different handling, such as `pause_turn` and `end_turn`. The first match decides.
 */
const RAW_REASONS: [RegExp, Finish][] = [
  [/^pause_turn$/i, 'pause'], // Anthropic
  [/context_(?:window|length)/i, 'overflow'], // Anthropic, Bedrock, Z.ai
  [/malformed_(?:function_call|tool)|unexpected_tool_call|tool_use_failed/i, 'garbled_call'], // Gemini, Bedrock, Groq
  [/length|max_?(?:\w+_)?tokens|token_limit|^(?:error_)?limit$|^truncated$/i, 'length'], // Mistral, Cohere, proxies
  [/content_?(?:filter|policy)|refusal|guardrail|moderation|sensitive|toxic/i, 'refusal'], // Bedrock, Z.ai, Cohere
  [/safety|recitation|blocklist|blocked|prohibited|^spii$|^language$|model_armor/i, 'refusal'], // Gemini
  [/error|fail|abort|cancel|interrupt|time_?out|overload/i, 'error'], // OpenRouter, vLLM, SGLang, Z.ai
  [/insufficient_system_resource|malformed/i, 'error'], // DeepSeek, Gemini, Bedrock
];

const UNIFIED_REASONS: Record<FinishReason['unified'], Finish> = {
  stop: 'stop',
  'tool-calls': 'calls',
  length: 'length',
  'content-filter': 'refusal',
  error: 'error',
  interrupted: 'early',
  // Servers have many words for a normal stop, such as `eos`.
  other: 'stop',
};

export function readFinish({ unified, raw }: FinishReason): Finish {
  // When the connection closes with no finish, provider packages make one up: `interrupted` in v4, a bare `other` in
  // v3.
  if (raw == null) return unified === 'other' ? 'early' : UNIFIED_REASONS[unified];
  return RAW_REASONS.find(([pattern]) => pattern.test(raw.slice(0, 100)))?.[1] ?? UNIFIED_REASONS[unified];
}
