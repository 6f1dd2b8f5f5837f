import { TextDecoder } from '@exodus/bytes/encoding.js';
import iconv from 'iconv-lite';
import { chardet } from 'jschardet';
import type { Extracted, Source } from './extract.ts';

export function extractText({ bytes, charset }: Source): Extracted {
  const text = decodeText(bytes, charset);
  if (text.includes('\0')) throw new Error(NOT_TEXT);
  return { text: text.replaceAll(/\r\n?/g, '\n') };
}

/** A lone £ fits many code pages about equally well, and Windows-1252 is by far the commonest of them. */
const CLOSE_CALL = 0.8;

const NOT_TEXT = 'it is not a text file: it holds NUL bytes';

/** Decodes bytes in the encoding that was declared for them or, with none, in the one that jschardet finds. */
export function decodeText(bytes: Uint8Array, declared: string | undefined): string {
  // Node 20's own decoder reads Windows-1252 as ISO-8859-1, losing € and ’.
  if (declared !== undefined) return new TextDecoder(declared).decode(bytes);
  // jschardet also knows the signatures of binary formats, and takes a table that starts with "BMI" for a bitmap.
  const sample = (bytes[0] ?? 0) < 0x80 ? Buffer.concat([Buffer.from('\n'), bytes]) : bytes;
  const { MODERN_WEB, LEGACY_ISO, LEGACY_MAC, DOS } = chardet.EncodingEra;
  const guesses = chardet.detectAll(sample, {
    encodingEra: MODERN_WEB | LEGACY_ISO | LEGACY_MAC | DOS,
    ignoreThreshold: true,
    // These are UTF-16 with no byte order mark, which one stray NUL in a short file is enough to suggest.
    excludeEncodings: ['utf-16-le', 'utf-16-be'],
    // By default only the start is looked at, and a file whose first accent comes later would be called ASCII.
    maxBytes: sample.length + 1,
  });
  const isClose = ({ encoding, confidence }: (typeof guesses)[number]): boolean =>
    encoding === 'Windows-1252' && confidence >= CLOSE_CALL * guesses[0]!.confidence;
  const { encoding } = guesses.find(isClose) ?? guesses[0]!;
  if (encoding === null) {
    throw new Error(bytes.includes(0) ? NOT_TEXT : 'it is not a text file: it holds binary data or control characters');
  }
  // UTF-8-SIG is Python's name for UTF-8 with a byte order mark.
  const name = encoding.replace(/-sig$/i, '');
  if (!iconv.encodingExists(name)) throw new Error(`its encoding, ${encoding}, cannot be read; save it as UTF-8`);
  return iconv.decode(bytes, name);
}

const ESCAPE = /\\(?:u[\dA-Fa-f]{4}|[\\/nt"])/g;

/** JSON as written, since parsing would round long numbers, but with its escapes spelled out so that words are found. */
export function extractJson(source: Source): Extracted {
  const text = extractText(source).text.replaceAll(ESCAPE, (escape) => JSON.parse(`"${escape}"`) as string);
  return { text: text.toWellFormed() };
}
