import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { z } from 'zod';
import { quote } from '../../core/text.ts';
import { toStoredOutput } from '../../models/stored-output.ts';
import { STAND_IN_PREFIX } from './ui-message.ts';

/** What a person has said, or been asked, about a call that needs approval. No model is sent these. */
export interface ApprovalPart {
  approvalId: string;
  /** Set on the request. */
  toolCallId?: string;
  /** Set on the answer. */
  approved?: boolean;
  reason?: string | null;
}

const optional = <Schema extends z.ZodType>(schema: Schema): z.ZodType<z.output<Schema> | undefined> =>
  schema.nullish().transform((value) => value ?? undefined);

const providerOptions = optional(z.record(z.string(), z.record(z.string(), z.unknown())));
const text = z.string().transform((value) => value.toWellFormed());
const ids = { toolCallId: z.string().min(1), toolName: z.string().min(1) };
const file = { mediaType: optional(z.string()), filename: optional(z.string()), providerOptions };

const Part = z.discriminatedUnion('type', [
  z.object({ type: z.enum(['text', 'reasoning']), text, providerOptions }),
  z.object({ type: z.literal('image'), image: z.unknown(), ...file }),
  z.object({ type: z.enum(['file', 'reasoning-file']), data: z.unknown(), ...file }),
  z.object({ type: z.literal('custom'), kind: z.string(), providerOptions }),
  z.object({
    type: z.literal('tool-call'),
    ...ids,
    // A call that the model garbled has a string here, or nothing, and providers refuse all but an object.
    input: z.record(z.string(), z.unknown()).catch({}),
    providerExecuted: optional(z.boolean()),
    providerOptions,
  }),
  z.object({ type: z.literal('tool-result'), ...ids, output: z.looseObject({ type: z.string() }), providerOptions }),
  z.object({ type: z.literal('tool-approval-request'), approvalId: z.string(), toolCallId: z.string() }),
  z.object({
    type: z.literal('tool-approval-response'),
    approvalId: z.string(),
    approved: z.boolean(),
    reason: optional(z.string()),
  }),
]);
type Part = z.infer<typeof Part>;

const Message = z.object({
  role: z.enum(['system', 'user', 'assistant', 'tool']),
  content: z.preprocess(
    (content) => (typeof content === 'string' ? [{ type: 'text', text: content }] : content),
    z.array(Part),
  ),
  providerOptions,
});

const TYPES_BY_ROLE: Record<LanguageModelV3Message['role'], Part['type'][]> = {
  system: ['text'],
  user: ['text', 'image', 'file'],
  assistant: [
    'text',
    'reasoning',
    'file',
    'reasoning-file',
    'custom',
    'tool-call',
    'tool-result',
    'tool-approval-request',
  ],
  tool: ['tool-result', 'tool-approval-response'],
};

/**
 * Checks a `ModelMessage` of `ai` 6 or 7, and returns it as the record keeps it: plain JSON in specification v3. What
 * no model should be sent is left out, so its content may be empty.
 */
export function readModelMessage(given: unknown): { message: LanguageModelV3Message; approvals: ApprovalPart[] } {
  const { role, content, ...rest } = Message.parse(given);
  const stray = content.find(({ type }) => !TYPES_BY_ROLE[role].includes(type));
  if (stray) throw new Error(`a message with the role "${role}" cannot hold a part of the type "${stray.type}"`);

  const parts = content.flatMap(storedPartsOf);
  const isOnlyThought = parts.every(({ type }) => type.startsWith('reasoning'));
  const stored =
    role === 'system'
      ? { role, content: content.map((part) => (part.type === 'text' ? part.text : '')).join('') }
      : { role, content: isOnlyThought ? [] : parts, ...rest };
  return {
    message: JSON.parse(JSON.stringify(stored)) as LanguageModelV3Message,
    approvals: content.filter((part) => 'approvalId' in part),
  };
}

function storedPartsOf(part: Part): { type: string }[] {
  if ('approvalId' in part || part.providerOptions?.timebox?.discarded) return [];
  if ('toolCallId' in part && part.toolCallId.startsWith(STAND_IN_PREFIX)) return [];
  switch (part.type) {
    case 'text':
      return part.text.trim() === '' ? [] : [part];
    case 'image': {
      const { image, mediaType = 'image/*', ...rest } = part;
      return [storedFile({ ...rest, type: 'file', data: image, mediaType })];
    }
    case 'file':
    case 'reasoning-file':
      return [storedFile(part)];
    case 'tool-result': {
      const result = { ...part, output: toStoredOutput(part.output, Infinity) };
      return [result];
    }
    default:
      return [part];
  }
}

/** How the base64 of each kind of image begins. Providers refuse an image whose stated type is missing or wrong. */
const IMAGE_TYPES = { iVBORw: 'image/png', '/9j/': 'image/jpeg', R0lGOD: 'image/gif', UklGR: 'image/webp' };

function storedFile<File extends { type: string; data: unknown; mediaType?: string }>(part: File): File {
  const source = sourceOf(part.data);
  const stated = source.mediaType ?? part.mediaType;
  if (!stated) throw new Error('a file needs a mediaType, such as "application/pdf"');
  const { data } = source;
  const found = Object.entries(IMAGE_TYPES).find(([start]) => typeof data === 'string' && data.startsWith(start));
  const mediaType = stated.startsWith('image') ? (found?.[1] ?? stated.replace(/^image$/, 'image/*')) : stated;
  return { ...part, data, mediaType };
}

/** Returns a file as base64, as an address, or as the ids that providers keep it under. */
function sourceOf(given: any): { data: string | object; mediaType?: string } {
  if (given instanceof ArrayBuffer) return sourceOf(new Uint8Array(given));
  if (given instanceof Uint8Array) return sourceOf(Buffer.from(given).toString('base64'));
  if (given instanceof URL) return sourceOf(given.href);
  if (typeof given === 'string') return sourceOfText(given);
  switch (given?.type) {
    case 'data':
    case 'url':
      return sourceOf(given[given.type]);
    case 'text':
      return sourceOf(Buffer.from(given.text));
    default: {
      const { data: reference } = z.record(z.string(), z.string()).safeParse(given?.reference ?? given);
      if (reference && Object.keys(reference).length > 0) return { data: { type: 'reference', reference } };
      throw new Error('a file has no data. Give bytes, base64, a data URL or an address');
    }
  }
}

function sourceOfText(given: string): { data: string; mediaType?: string } {
  const [header, mediaType] = /^data:([^;,]*)[^,]*,/i.exec(given) ?? [];
  if (header !== undefined) {
    const body = given.slice(header.length);
    const { data } = sourceOf(/;base64,$/i.test(header) ? body : Buffer.from(decodeURIComponent(body)));
    return { data: data as string, mediaType: mediaType || undefined };
  }
  if (/^(?:https?|gs|s3):\/\//i.test(given) && URL.canParse(given)) return { data: given };
  if (given === '') throw new Error('a file is empty');
  if (!/[^\w+/=\r\n-]/.test(given)) return { data: given.replaceAll(/[\r\n]/g, '') };
  throw new Error(`no provider can read the file ${quote(given)}. Give bytes, base64, a data URL or an https address`);
}
