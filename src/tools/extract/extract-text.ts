import { TextDecoder } from '@exodus/bytes/encoding.js';
import { ensureString } from 'ensure-string';
import type { Extracted, Source } from './extract.ts';

// Node 20's own decoder reads Windows-1252 as ISO-8859-1, losing € and ’. Only our threads load this module.
globalThis.TextDecoder = TextDecoder;

export function extractText({ bytes, charset }: Source): Extracted {
  const text = ensureString(bytes, { encoding: charset });
  if (text.includes('\0')) throw new Error('it is not a text file: it holds NUL bytes');
  return { text: text.replaceAll(/\r\n?/g, '\n') };
}

const ESCAPE = /\\(?:u[\dA-Fa-f]{4}|[\\/nt"])/g;

/** JSON as written, since parsing would round long numbers, but with its escapes spelled out so that words are found. */
export function extractJson(source: Source): Extracted {
  const text = extractText(source).text.replaceAll(ESCAPE, (escape) => JSON.parse(`"${escape}"`) as string);
  return { text: text.toWellFormed() };
}
