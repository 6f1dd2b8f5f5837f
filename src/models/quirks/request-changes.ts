import type {
  JSONObject,
  JSONSchema7,
  LanguageModelV3Message,
  LanguageModelV3Prompt,
  SharedV3ProviderOptions,
} from '@ai-sdk/provider';
import type { Model } from '../../agent/model.ts';
import { editAssistantContent } from './prompt-edits.ts';
import type { ModelCall } from './specification-versions.ts';

/** A change that a provider needs in every request. It leaves alone whatever the user has set. */
export type RequestChange = (call: ModelCall, model: Model) => ModelCall;

interface HasOptions {
  providerOptions?: SharedV3ProviderOptions;
}

const MOST_CACHE_MARKS = 4;

/**
 * Anthropic caches a prompt only up to a mark. The marks go on messages, because Vertex AI, Bedrock and proxies refuse
 * the request-wide `cacheControl`. A user who sets that option gets no marks of ours, and with `false` no caching.
 */
export const cacheOnAnthropic: RequestChange = (call, model) => {
  const namespaces = ['anthropic', providerName(model)];
  const namespace = namespaces.find((name) => call.providerOptions?.[name]?.cacheControl !== undefined);
  if (namespace === undefined) return withCacheMarks(call, 'anthropic', { cacheControl: { type: 'ephemeral' } });
  return call.providerOptions?.[namespace]?.cacheControl
    ? call
    : withOptions(call, namespace, { cacheControl: undefined });
};

export const cacheOnBedrock: RequestChange = (call) =>
  call.providerOptions?.bedrock?.cachePoint === false
    ? withOptions(call, 'bedrock', { cachePoint: undefined })
    : withCacheMarks(call, 'bedrock', { cachePoint: { type: 'default' } });

/**
 * Marks the end of the prompt, for the next step to read; the end of the previous step's prompt, since the provider
 * looks back only 20 blocks from a mark and a step of many calls adds more; and the instructions, which other runs
 * share.
 */
function withCacheMarks(call: ModelCall, namespace: string, mark: JSONObject): ModelCall {
  const { prompt, tools = [] } = call;
  // The user's mark may have a longer life than ours, and the provider refuses a long-lived mark after a short-lived
  // one.
  if (prompt.flatMap(holdersOfOptions).some(hasCacheMark)) return call;
  const stepEnds = prompt.filter(
    ({ role }, index) =>
      (role === 'user' || role === 'tool') && (prompt[index + 1]?.role ?? 'assistant') === 'assistant',
  );
  const room = Math.max(0, MOST_CACHE_MARKS - (tools as HasOptions[]).filter(hasCacheMark).length);
  const marked = [stepEnds.at(-1), stepEnds.at(-2), prompt.findLast(({ role }) => role === 'system')].slice(0, room);
  return {
    ...call,
    prompt: prompt.map((message) => (marked.includes(message) ? withOptions(message, namespace, mark) : message)),
  };
}

function holdersOfOptions(message: LanguageModelV3Message): HasOptions[] {
  if (message.role === 'system') return [message];
  const outputs = message.content.flatMap((part) => (part.type === 'tool-result' ? [part.output] : []));
  const items = outputs.flatMap<HasOptions>((output) => (output.type === 'content' ? output.value : [output]));
  return [message, ...message.content, ...items];
}

function hasCacheMark({ providerOptions = {} }: HasOptions): boolean {
  return Object.values(providerOptions).some((set) => set?.cacheControl ?? set?.cache_control ?? set?.cachePoint);
}

/** After a fallback the prompt holds another model's reasoning, which Anthropic's package drops with a warning. */
export const sendOnlySignedReasoning: RequestChange = (call) => ({
  ...call,
  prompt: editAssistantContent(call.prompt, (parts) =>
    parts.filter(({ type, providerOptions }) => {
      const { signature, redactedData } = providerOptions?.anthropic ?? {};
      return type !== 'reasoning' || (signature ?? redactedData) != null;
    }),
  ),
});

/**
 * Left to itself, OpenAI's package sends earlier replies as references to what OpenAI has stored, and an account with
 * zero data retention then fails at its second step. With `store: false` they are sent whole, the reasoning encrypted.
 */
export const keepNothingAtOpenAI: RequestChange = (call, model) => {
  const namespace = openAINamespace(call, model);
  const { store, conversation, previousResponseId } = call.providerOptions?.[namespace] ?? {};
  // The results of OpenAI's own tools, but for its web search, can only be sent back by reference.
  const hasHostedTool = call.tools?.some((tool) => tool.type === 'provider' && !tool.id.includes('web_search'));
  if (store ?? Boolean(conversation ?? previousResponseId ?? hasHostedTool)) return call;
  return withOptions({ ...call, prompt: withoutStoredItems(call.prompt, model) }, namespace, { store: false });
};

/**
 * Reasoning that was recorded with no encrypted content can no longer be sent. OpenAI refuses a message's id without
 * the reasoning that led to it, so the ids of that turn's text go too.
 */
function withoutStoredItems(prompt: LanguageModelV3Prompt, model: Model): LanguageModelV3Prompt {
  const namespace = model.provider.includes('azure') ? 'azure' : 'openai';
  const itemOf = (part: HasOptions): JSONObject => part.providerOptions?.[namespace] ?? {};
  return editAssistantContent(prompt, (parts) => {
    // One item of reasoning may have several parts, of which only the last has the encrypted content.
    const sendable = new Set(
      parts.map(itemOf).flatMap((item) => (item.reasoningEncryptedContent ? [item.itemId] : [])),
    );
    const kept = parts.filter((part) => part.type !== 'reasoning' || sendable.has(itemOf(part).itemId));
    if (sendable.size > 0 && kept.length === parts.length) return parts;
    return kept.map((part) => (part.type === 'text' ? withOptions(part, namespace, { itemId: undefined }) : part));
  });
}

/** Azure's Responses model reads the options under `azure`, and those under `openai` only if there are none. */
function openAINamespace({ providerOptions }: ModelCall, { provider }: Model): string {
  return provider.includes('azure') && provider.endsWith('.responses') && providerOptions?.azure ? 'azure' : 'openai';
}

/** The Responses API takes a tool with no `strict` as strict, and makes its optional arguments required. */
export const strictToolsWherePossible: RequestChange = (call, { provider }) => ({
  ...call,
  tools: call.tools?.map((tool) => {
    if (tool.type !== 'function' || (!tool.strict && !provider.endsWith('.responses'))) return tool;
    return { ...tool, strict: tool.strict === true && canBeStrict(tool.inputSchema) };
  }),
});

/** The packages send every output schema as strict, and OpenAI then refuses one with an optional field. */
export const strictOutputWherePossible: RequestChange = (call, model) => {
  const schema = call.responseFormat?.type === 'json' ? call.responseFormat.schema : undefined;
  if (schema === undefined || canBeStrict(schema)) return call;
  if (Object.values(call.providerOptions ?? {}).some((set) => set?.strictJsonSchema !== undefined)) return call;
  const lenient = { strictJsonSchema: false };
  return withOptions(withOptions(call, openAINamespace(call, model), lenient), 'openaiCompatible', lenient);
};

const STRICT_KEYWORD =
  /^(?:\$schema|\$ref|\$defs|definitions|title|description|type|enum|const|anyOf|properties|required|additionalProperties|items|pattern|format|multipleOf|(?:min|max)(?:imum|Items|Length)|exclusiveM(?:in|ax)imum)$/;
const STRICT_FORMAT = /^(?:date-time|time|date|duration|email|hostname|ipv4|ipv6|uuid)$/;

/** Whether a schema keeps to OpenAI's strict subset: every object closed, and every property typed and required. */
function canBeStrict(schema: JSONSchema7['items']): boolean {
  if (typeof schema !== 'object' || Array.isArray(schema)) return false;
  const { type, format, properties = {}, required = [], additionalProperties, items, anyOf = [] } = schema;
  const isTyped = type !== undefined || schema.$ref !== undefined || anyOf.length > 0;
  const isClosed = additionalProperties === false && Object.keys(properties).every((key) => required.includes(key));
  const types = [type].flat();
  const named = Object.values({ ...schema.definitions, ...schema.$defs });
  return (
    isTyped &&
    Object.keys(schema).every((keyword) => STRICT_KEYWORD.test(keyword)) &&
    (format === undefined || STRICT_FORMAT.test(format)) &&
    (!types.includes('object') || isClosed) &&
    (!types.includes('array') || canBeStrict(items)) &&
    [...Object.values(properties), ...anyOf, ...named].every(canBeStrict)
  );
}

/**
 * Gemini refuses a call that comes back without its thought signature. `@ai-sdk/openai-compatible` stores that under
 * the name the user gave the provider, but reads it only under `google`. Other servers refuse the unknown field.
 */
export const returnThoughtSignatures: RequestChange = (call, model) => {
  const lettersOf = (name: string): string => name.replaceAll(/[\W_]/g, '').toLowerCase();
  const isForThisModel = (namespace: string): boolean =>
    /gemini/i.test(model.modelId) || lettersOf(namespace) === lettersOf(providerName(model));

  const prompt = editAssistantContent(call.prompt, (parts) =>
    parts.map((part) => {
      const signed = Object.entries(part.providerOptions ?? {}).find(([, set]) => set?.thoughtSignature);
      if (part.type !== 'tool-call' || !signed) return part;
      const [namespace, { thoughtSignature, ...others }] = signed;
      const unsigned = { ...part, providerOptions: { ...part.providerOptions, [namespace]: others } };
      return isForThisModel(namespace) ? withOptions(unsigned, 'google', { thoughtSignature }) : unsigned;
    }),
  );
  return { ...call, prompt };
};

function providerName({ provider }: Model): string {
  return provider.split('.')[0]!;
}

function withOptions<Holder extends HasOptions>(holder: Holder, namespace: string, options: JSONObject): Holder {
  const { providerOptions } = holder;
  return {
    ...holder,
    providerOptions: { ...providerOptions, [namespace]: { ...providerOptions?.[namespace], ...options } },
  };
}
