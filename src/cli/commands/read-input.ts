import { createReadStream } from 'node:fs';
import type { Readable } from 'node:stream';
import { isatty } from 'node:tty';
import { MAX_CONTEXT_LENGTH, MAX_PROMPT_LENGTH } from '../../contract/run-input.ts';
import { invalidInput } from '../../core/errors.ts';
import { decodeUserText, parseUserJson, whyUnreadable } from '../../tools/user-file.ts';

export const STDIN = '-';

/** No character takes more than four. The limits in characters are checked as the run starts. */
const MAX_BYTES = 4 * MAX_PROMPT_LENGTH;
const PROMPT_TOO_LONG = `it is over ${MAX_PROMPT_LENGTH} characters. Give the long part with --files`;

/** The prompt that an argument or `--prompt-file` gives, if either does. */
export async function readPrompt(argument: string | undefined, file: string | undefined): Promise<string | undefined> {
  if (argument !== undefined && file !== undefined) throw invalidInput('Give a prompt or --prompt-file, not both.');
  if (file !== undefined && file !== STDIN) return readText(createReadStream(file), `the prompt file "${file}"`);
  if ((argument ?? file) !== STDIN) return argument;
  if (isatty(0)) throw invalidInput('There is no prompt. Give one in quotes, pipe one in, or use --prompt-file FILE.');
  return readText(process.stdin, 'the prompt from stdin');
}

/** The value in a JSON file, or on stdin. */
export async function readContext(file: string): Promise<unknown> {
  const source = file === STDIN ? 'the context from stdin' : `the context file "${file}"`;
  const tooLong = `it is over ${MAX_CONTEXT_LENGTH} characters. Give an id, and let a tool look the rest up`;
  const text = await readText(file === STDIN ? process.stdin : createReadStream(file), source, tooLong);
  const { value, fault } = await parseUserJson(text);
  if (fault === undefined) return value;
  throw invalidInput(`Cannot read ${source}: it is not JSON (${fault}). Write it like {"userId": "u1"}.`);
}

interface TextLimits {
  /** What the text is, for messages. */
  source: string;
  tooLong: string;
  maxBytes: number;
}

/** The text of a file or of stdin. It is not trimmed, so its lines keep their numbers. */
export function readWholeText(file: string, limits: TextLimits): Promise<string> {
  return decode(file === STDIN ? process.stdin : createReadStream(file), limits);
}

async function readText(stream: Readable, source: string, tooLong = PROMPT_TOO_LONG): Promise<string> {
  return (await decode(stream, { source, tooLong, maxBytes: MAX_BYTES })).trim();
}

async function decode(stream: Readable, limits: TextLimits): Promise<string> {
  const { source } = limits;
  const bytes = await readBounded(stream, limits).catch((error: Error) => {
    throw invalidInput(`Cannot read ${source}: ${whyUnreadable(error)}.`);
  });
  const text = await decodeUserText(bytes);
  if (text.includes('\0')) throw invalidInput(`Cannot read ${source}: it is not plain text. Save it as UTF-8.`);
  return text.replaceAll(/\r\n?/g, '\n');
}

async function readBounded(stream: AsyncIterable<Buffer>, { tooLong, maxBytes }: TextLimits): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw new Error(tooLong);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
