import { access, constants, realpath, stat } from 'node:fs/promises';
import { dirname } from 'node:path';
import writeFileAtomic from 'write-file-atomic';
import { printableText } from '../client/best-text.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { within } from '../client/within.ts';
import { invalidInput } from '../core/errors.ts';
import type { RunResult } from '../core/run-status.ts';

const READ_REPORT_MS = 5000;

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
export async function saveAnswer(path: string, run: RunHandle<unknown>, result: RunResult<unknown>): Promise<boolean> {
  const best = printableText(result);
  if (best === undefined) return false;
  const text = /\.html?$/i.test(path) ? await asHtmlIfReport(best, run, result) : best;
  try {
    await checkWritable(path);
    await writeFileAtomic(path, text.endsWith('\n') ? text : `${text}\n`);
    return true;
  } catch (error) {
    throw new Error(`Cannot write "${path}": ${reasonOf(error as Error)}.`);
  }
}

/**
 * Another agent's answer may be HTML already, and is written as it is. A research run with no report of its own, as when no
 * worker saw its end, still has a text that quotes web pages. That must not be opened as HTML.
 */
async function asHtmlIfReport(text: string, run: RunHandle<unknown>, result: RunResult<unknown>): Promise<string> {
  const { readReport, reportAsHtml } = await import('../research/index.ts');
  const reading = Promise.all([readReport(run, result), run.artifacts()]).catch(() => undefined);
  const [report, names] = (await within(READ_REPORT_MS, reading)) ?? [];
  const isResearch = names
    ? names.some((name) => /^sources\/S[\da-f]{6}\b.*\.json$/.test(name))
    : result.agent === 'research';
  return report || isResearch ? reportAsHtml(report ?? { markdown: text }) : text;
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
