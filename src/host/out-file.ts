import { access, constants, realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { printableText } from '../client/best-text.ts';
import { invalidInput } from '../core/errors.ts';
import type { RunResult } from '../core/run-status.ts';

const UNWRITABLE: Record<string, string> = {
  ENOENT: 'its folder does not exist',
  ENOTDIR: 'its folder is a file',
  EACCES: 'permission is denied',
};

/** Refuses a path that could not take the answer, before any time is spent on one. It leaves the file as it is. */
export async function checkOutFile(path: string): Promise<void> {
  await checkWritable(path).catch((error: NodeJS.ErrnoException) => {
    throw invalidInput(`Cannot write "${path}": ${reasonOf(error)}. Give another --out.`);
  });
}

/**
 * Writes a run's best text, and returns whether it had any. The file is replaced in one step, so that a crash leaves the old
 * text or the new.
 */
export async function saveAnswer(path: string, result: RunResult<unknown>): Promise<boolean> {
  const text = printableText(result);
  if (text === undefined) return false;
  try {
    await checkWritable(path);
    await writeFileAtomic(path, text.endsWith('\n') ? text : `${text}\n`);
    return true;
  } catch (error) {
    throw new Error(`Cannot write "${path}": ${reasonOf(error as Error)}.`);
  }
}

/**
 * Whether the file was modified at or after `instant`. A file modified since its run ended already holds the result,
 * and perhaps the user's edits of it.
 */
export async function isWrittenSince(path: string, instant: string): Promise<boolean> {
  const stats = await stat(path).catch(() => undefined);
  return stats !== undefined && stats.mtimeMs >= Date.parse(instant);
}

async function checkWritable(path: string): Promise<void> {
  const stats = await stat(path).catch((error: NodeJS.ErrnoException) => {
    if (error.code !== 'ENOENT') throw error;
  });
  if (!stats) return access(dirname(path), constants.W_OK);
  if (!stats.isFile()) throw new Error(stats.isDirectory() ? 'it is a folder' : 'it is not an ordinary file');
  await access(path, constants.W_OK);
  await access(dirname(await realpath(path)), constants.W_OK);
}

function reasonOf({ code = '', message }: NodeJS.ErrnoException): string {
  return UNWRITABLE[code] ?? message;
}
