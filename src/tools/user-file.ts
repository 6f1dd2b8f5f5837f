// Reads the small files that a user writes by hand: a prompt, a list of questions, a context, an MCP configuration.
import { isUtf8 } from 'node:buffer';
import type { ParseError } from 'jsonc-parser';

const UNREADABLE: Record<string, string> = { ENOENT: 'there is no such file', EISDIR: 'it is a folder' };

export function whyUnreadable({ code = '', message }: NodeJS.ErrnoException): string {
  return UNREADABLE[code] ?? message;
}

/**
 * Decodes by the byte order mark, else as UTF-8, else as Windows-1252, in which Excel saves CSV. Node 20's own decoder
 * reads that as ISO-8859-1, losing € and ’.
 */
export async function decodeUserText(bytes: Uint8Array): Promise<string> {
  const { legacyHookDecode } = await import('@exodus/bytes/encoding-lite.js');
  return legacyHookDecode(bytes, isUtf8(bytes) ? 'utf-8' : 'windows-1252');
}

/** Parses JSON that may have comments and trailing commas. A `fault` reads like "comma expected on line 3". */
export async function parseUserJson(text: string): Promise<{ value: unknown; fault?: string }> {
  const { parse, printParseErrorCode } = await import('jsonc-parser');
  const errors: ParseError[] = [];
  const value: unknown = parse(text, errors, { allowTrailingComma: true });
  if (errors[0] === undefined) return { value };
  const line = text.slice(0, errors[0].offset).split('\n').length;
  const words = printParseErrorCode(errors[0].error).replaceAll(/\B[A-Z]/g, ' $&');
  return { value, fault: `${words.toLowerCase()} on line ${line}` };
}
