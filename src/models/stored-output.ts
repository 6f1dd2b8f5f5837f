import type { LanguageModelV3ToolResultOutput } from '@ai-sdk/provider';
import { z } from 'zod';
import { MOST_JSON_CHARACTERS, TooLargeError } from './json-copy.ts';
import { noteRemovedFromOutput, redact, redactJson } from './redact.ts';

type Item = { type: string; [field: string]: unknown };

type V4Data =
  | { type: 'data'; data: string | Uint8Array | ArrayBuffer }
  | { type: 'url'; url: URL }
  | { type: 'reference'; reference: Record<string, string> }
  | { type: 'text'; text: string };

/**
 * The most media in one output. Unlike text, media is not split into pages: it goes whole into every later request, and
 * providers refuse a larger request.
 */
const MOST_MEDIA_BYTES = 24_000_000;

const OUTPUT = z.discriminatedUnion('type', [
  z.looseObject({ type: z.enum(['text', 'error-text']), value: z.string() }),
  z.looseObject({ type: z.enum(['json', 'error-json']), value: z.unknown().default(null) }),
  z.looseObject({
    type: z.literal('content'),
    value: z.array(z.looseObject({ type: z.string() }).transform(toV3Item)),
  }),
  z.looseObject({ type: z.literal('execution-denied') }),
]);

/**
 * The output of a tool of `ai` 6 or 7 as the record keeps it: plain JSON in specification v3, with no secrets and no
 * half characters in it. JSON that is longer than `pageLength` is returned as text, which is how it will be read.
 *
 * @throws a `TooLargeError` past a limit of size, and another error if the output cannot be made JSON.
 */
export function toStoredOutput(given: unknown, pageLength: number): LanguageModelV3ToolResultOutput {
  const checked = OUTPUT.safeParse(given);
  if (!checked.success) throw new Error("toModelOutput must give an output such as { type: 'text', value: '…' }.");
  if (checked.data.type === 'content') checkMediaSize(checked.data.value.map((item) => (item as Item).data));

  const output = redactJson(checked.data, noteRemovedFromOutput) as LanguageModelV3ToolResultOutput;
  if (output.type !== 'json' && output.type !== 'error-json') return output;
  const value = output.value ?? null;
  const text = JSON.stringify(value);
  if (text.length > MOST_JSON_CHARACTERS) throw new TooLargeError(MOST_JSON_CHARACTERS, 'characters');
  if (text.length <= pageLength) return { ...output, value };
  return { type: output.type === 'json' ? 'text' : 'error-text', value: text };
}

/** Each of `media` is base64 or bytes. */
function checkMediaSize(media: unknown[]): void {
  const sizes = media.map((data) => (typeof data === 'string' ? data.length * 0.75 : (data as Uint8Array)?.byteLength));
  const bytes = sizes.reduce((sum, size) => sum + (size || 0), 0);
  if (bytes > MOST_MEDIA_BYTES) throw new TooLargeError(MOST_MEDIA_BYTES, 'bytes of images and files');
}

function toV3Item(item: Item): object {
  if (item.type !== 'media' && item.type !== 'file') return item;
  const { type, data, ...rest } = item;
  const kind = String(item.mediaType).startsWith('image') ? 'image' : 'file';
  const source = (type === 'media' ? { type: 'data', data } : data) as V4Data;
  switch (source.type) {
    case 'data': {
      checkMediaSize([source.data]);
      const content = source.data instanceof ArrayBuffer ? new Uint8Array(source.data) : source.data;
      const base64 = typeof content === 'string' ? content : Buffer.from(content).toString('base64');
      return { type: `${kind}-data`, data: base64, ...rest };
    }
    case 'url':
      return { ...rest, type: `${kind}-url`, url: String(source.url) };
    case 'reference':
      return { ...rest, type: kind === 'image' ? 'image-file-id' : 'file-id', fileId: source.reference };
    case 'text': {
      checkMediaSize([source.text]);
      const text = redact(source.text, noteRemovedFromOutput);
      return { ...rest, type: 'file-data', data: Buffer.from(text).toString('base64') };
    }
  }
}
