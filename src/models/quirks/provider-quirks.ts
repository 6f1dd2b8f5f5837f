import type { Model } from '../../agent/model.ts';
import type { Workaround } from '../../core/model-failure.ts';
import {
  cacheOnAnthropic,
  cacheOnBedrock,
  keepNothingAtOpenAI,
  returnThoughtSignatures,
  sendOnlySignedReasoning,
  strictOutputWherePossible,
  strictToolsWherePossible,
  type RequestChange,
} from './request-changes.ts';

/** What is known of a model before it is first called. */
export interface Quirks {
  /** The workarounds that the model needs from its first request. */
  workarounds: Workaround[];
  changes: RequestChange[];
  /** The call ids that it accepts. Every pattern must accept nine letters and digits, which replace any other id. */
  callId?: RegExp;
  /** Set when an id may not come again in a later turn. */
  needsUniqueCallIds?: true;
  /** Whether a call that a provider ran, known by its id, can be this provider's. */
  ownsCall(this: void, id: string): boolean;
  /** Where a tool result can hold only text: whether its images follow in a user message, or are left out. */
  resultImages?: 'follow' | 'omit';
  /** Where in `providerOptions` a thinking budget is set that the provider package adds to the output cap. */
  addedThinking?: { namespaces: string[]; option: string };
}

const isAnthropicCall = (id: string): boolean => /^(?:srv|mcp)toolu_/.test(id);
// Vertex AI names its own API `chat` too.
const speaksChat = ({ provider }: Model): boolean => /(?<!^google\.vertex)\.chat$/.test(provider);
// xAI's package has options and metadata of its own, where the others share OpenAI's.
const speaksResponses = ({ provider }: Model): boolean => /(?<!^xai)\.responses$/.test(provider);
const speaksMessages = ({ provider }: Model): boolean => /\.messages$|^anthropic$/.test(provider);
const isOpenAIChat = ({ provider }: Model): boolean => provider === 'openai.chat' || provider === 'azure.chat';
const isBedrock = ({ provider }: Model): boolean => provider === 'amazon-bedrock';
const isClaude = ({ modelId }: Model): boolean => /claude/i.test(modelId);

/**
 * Every entry that applies to a model counts. Their lists add up, and for any other field the later entry wins. A base
 * URL may be any proxy, so an entry can go only by the names of the provider and the model.
 */
const ENTRIES: [appliesTo: (model: Model) => boolean, quirks: (model: Model) => Partial<Quirks>][] = [
  [
    // By the model's name too, since `createAnthropic({ name })` and gateways hide the provider's.
    (model) => speaksMessages(model) || (isClaude(model) && !isBedrock(model)),
    ({ provider }) => ({
      callId: /^[\w-]+$/,
      needsUniqueCallIds: true,
      ownsCall: isAnthropicCall,
      addedThinking: { namespaces: [provider.split('.')[0]!, 'anthropic'], option: 'thinking' },
      changes: [cacheOnAnthropic],
    }),
  ],
  [speaksMessages, () => ({ changes: [sendOnlySignedReasoning] })],
  [
    speaksResponses,
    () => ({
      callId: /^.{1,64}$/,
      changes: [keepNothingAtOpenAI, strictToolsWherePossible, strictOutputWherePossible],
    }),
  ],
  [
    speaksChat,
    () => ({
      ownsCall: () => false,
      resultImages: 'omit',
      addedThinking: undefined,
      changes: [returnThoughtSignatures, strictOutputWherePossible],
    }),
  ],
  [isOpenAIChat, () => ({ changes: [strictToolsWherePossible] })],
  [
    // A proxy in front of Gemini may carry the thought signature in a long id, so that must come back unchanged.
    (model) => isOpenAIChat(model) && !/gemini/i.test(model.modelId),
    (model) => ({ callId: isClaude(model) ? /^[\w-]{1,40}$/ : /^.{1,40}$/ }),
  ],
  [
    (model) => isOpenAIChat(model) && /^gpt-(?:4o|4\.1|5)(?!.*(?:audio|search))/.test(model.modelId),
    () => ({ resultImages: 'follow' }),
  ],
  [
    // Bedrock has no `toolChoice: none`. Its package sends no tools then, and strips every call and result with them.
    isBedrock,
    () => ({
      workarounds: ['without_tools'],
      callId: /^[\w-]{1,64}$/,
      needsUniqueCallIds: true,
      ownsCall: () => false,
      addedThinking: { namespaces: ['amazonBedrock', 'bedrock'], option: 'reasoningConfig' },
    }),
  ],
  [
    // Bedrock refuses a cache point for a model that cannot cache, as most before Claude 4 cannot.
    (model) => isBedrock(model) && /claude-(?!3|v2|instant)/.test(model.modelId),
    () => ({ changes: [cacheOnBedrock] }),
  ],
  [({ provider }) => /groq|cerebras/i.test(provider), () => ({ workarounds: ['without_reasoning'] })],
  [
    ({ provider, modelId }) => /(?:mi|mini|magi|code|dev)stral|[mp]ixtral/i.test(`${provider} ${modelId}`),
    () => ({ callId: /^[a-zA-Z\d]{9}$/, needsUniqueCallIds: true }),
  ],
];

const NO_QUIRKS: Quirks = { workarounds: [], changes: [], ownsCall: (id) => !isAnthropicCall(id) };

export function quirksOf(model: Model): Quirks {
  return ENTRIES.filter(([appliesTo]) => appliesTo(model))
    .map(([, quirks]) => quirks(model))
    .reduce<Quirks>(
      (all, entry) => ({
        ...all,
        ...entry,
        workarounds: [...all.workarounds, ...(entry.workarounds ?? [])],
        changes: [...all.changes, ...(entry.changes ?? [])],
      }),
      NO_QUIRKS,
    );
}
