import type {
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3FinishReason,
  LanguageModelV3Prompt,
  LanguageModelV3StreamPart,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import type { Model } from '../../agent/model.ts';

// The AI SDK has two specifications of a model: v3 (`ai` 6) and v4 (`ai` 7). Timebox works in v3 throughout. This file
// has the shapes that cover both, and converts a prompt for a model that speaks v4.

/** A request in the shapes of specification v3, whichever the model speaks. */
export type ModelCall = Omit<LanguageModelV3CallOptions, 'abortSignal'>;

/** The parts of an assistant message. Those that only specification v4 knows travel among them, untyped. */
export type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

export type FileData = string | Uint8Array | { type: 'data'; data: string | Uint8Array } | { type: 'url'; url: URL };

export interface FinishReason {
  unified: LanguageModelV3FinishReason['unified'] | 'interrupted';
  raw?: string;
}

/** What a model of either specification streams. */
export type StreamPart =
  | Exclude<LanguageModelV3StreamPart, { type: 'file' | 'finish' }>
  | { type: 'finish'; finishReason: FinishReason; usage: LanguageModelV3Usage }
  | { type: 'file' | 'reasoning-file'; mediaType: string; data: FileData; providerMetadata?: SharedV3ProviderMetadata }
  | { type: 'custom'; kind: string; providerMetadata?: SharedV3ProviderMetadata }
  | { type: 'ping' };

type Part = Exclude<LanguageModelV3Prompt[number]['content'], string>[number];
type OutputItem = Extract<LanguageModelV3ToolResultOutput, { type: 'content' }>['value'][number];

const V4_ONLY_PARTS = new Set(['custom', 'reasoning-file']);
const FILE_PARTS = new Set(['file', 'reasoning-file']);

/** Puts a stored prompt in the model's own specification. The two differ in files, and in parts that only v4 has. */
export function toModelSpecification(prompt: LanguageModelV3Prompt, model: Model): object[] {
  return prompt.map((message) => {
    if (message.role === 'system') return message;
    const parts: Part[] = message.content;
    const content =
      model.specificationVersion === 'v4'
        ? parts.map((part) => toV4Part(part, model))
        : parts.filter((part) => !V4_ONLY_PARTS.has(part.type)).map((part) => toV3Part(part, model));
    return { ...message, content };
  });
}

/** The record is JSON, so a file's address is a string there, and would be taken for base64. */
function toV3Part(part: Part, model: Model): object {
  if (part.type !== 'file') return part;
  const { url, reference } = toV4Data(part.data) as { url?: URL; reference?: Record<string, string> };
  const id = reference && (reference[model.provider.split('.')[0]!] ?? Object.values(reference)[0]);
  return { ...part, data: url ?? id ?? part.data };
}

function toV4Part(part: Part, model: Model): object {
  if (FILE_PARTS.has(part.type) && 'data' in part) return { ...part, data: toV4Data(part.data) };
  if (part.type !== 'tool-result' || part.output.type !== 'content') return part;
  return { ...part, output: { ...part.output, value: part.output.value.map((item) => toV4Item(item, model)) } };
}

function toV4Item(item: OutputItem, model: Model): object {
  const isImage = item.type.startsWith('image');
  const mediaType = ('mediaType' in item && item.mediaType) || (isImage ? 'image' : 'application/octet-stream');
  const file = { type: 'file', mediaType, providerOptions: item.providerOptions };
  switch (item.type) {
    case 'file-data':
    case 'image-data':
      return { ...item, ...file, data: toV4Data(item.data) };
    case 'file-url':
    case 'image-url':
      return { ...file, data: toV4Data(new URL(item.url)) };
    case 'file-id':
    case 'image-file-id': {
      const [provider = ''] = model.provider.split('.');
      const reference = typeof item.fileId === 'string' ? { [provider]: item.fileId } : item.fileId;
      return { ...file, data: { type: 'reference', reference } };
    }
    default:
      return item;
  }
}

function toV4Data(data: string | Uint8Array | URL): object {
  if (typeof data === 'object' && 'reference' in data) return data;
  const isUrl = data instanceof URL || (typeof data === 'string' && /^[a-z\d]{1,16}:\/\//i.test(data));
  return isUrl ? { type: 'url', url: new URL(data) } : { type: 'data', data };
}
