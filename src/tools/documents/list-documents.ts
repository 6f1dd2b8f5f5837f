import { lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { lstat, readdir, realpath } from 'node:fs/promises';
import { dirname, isAbsolute, join, relative, sep } from 'node:path';
import { invalidInput } from '../../core/errors.ts';
import type { Format } from '../extract/extract.ts';
import { formatOf, isMedia } from './format-of.ts';

export interface DocumentFile {
  /** What the model calls it: its path from the deepest folder that holds all the given paths. */
  name: string;
  /** Its real path. */
  file: string;
  format: Format;
}

export interface Listing {
  documents: DocumentFile[];
  skipped: { file: string; reason: string }[];
}

interface ListingLimits {
  /** Files and folders looked at, whether or not they hold text. */
  maxEntries: number;
  maxFileBytes: number;
  maxTotalBytes: number;
}

const MEGABYTE = 1_000_000;

export const LISTING_LIMITS: ListingLimits = {
  maxEntries: 100_000,
  maxFileBytes: 50 * MEGABYTE,
  maxTotalBytes: 500 * MEGABYTE,
};

/**
 * The files to index under the given absolute paths, each once. A given path may be a link or
 * hidden; below it no link is followed and nothing hidden is listed, and images, audio and video are passed
 * over without a word. No file is opened, so too large a collection is refused before any work is spent
 * on it.
 */
export function listDocuments(paths: string[], limits: ListingLimits = LISTING_LIMITS): Listing {
  const listing: Listing = { documents: [], skipped: [] };
  const base = commonFolder(paths);
  const pending = paths.map((path) => ({ name: relative(base, path), file: realpathSync(path) }));
  const given = new Set(pending.map(({ file }) => file));
  const seen = new Set<string>();
  let totalBytes = 0;

  function visit({ name, file }: Omit<DocumentFile, 'format'>): void {
    const stats = lstatSync(file);
    if (stats.isDirectory()) {
      for (const child of readdirSync(file).filter(isWanted).toSorted()) {
        pending.push({ name: join(name, child), file: join(file, child) });
      }
      return;
    }
    if (isMedia(file) && !given.has(file)) return;
    if (stats.isSymbolicLink()) throw new Error('it is a link, and links are not followed');
    if (!stats.isFile()) throw new Error('it is not a regular file');
    const format = formatOf(file);
    if (stats.size > limits.maxFileBytes) {
      throw new Error(`it is larger than ${limits.maxFileBytes / MEGABYTE} MB`);
    }
    totalBytes += stats.size;
    listing.documents.push({ name: name.replaceAll(sep, '/'), file, format });
  }

  for (const entry of pending) {
    if (seen.has(entry.file)) continue;
    seen.add(entry.file);
    try {
      visit(entry);
    } catch (error) {
      listing.skipped.push({ file: entry.file, reason: (error as Error).message });
    }
    if (pending.length > limits.maxEntries) throw tooMuch(`${limits.maxEntries} files and folders`);
    if (totalBytes > limits.maxTotalBytes) throw tooMuch(`${limits.maxTotalBytes / MEGABYTE} MB`);
  }
  return listing;
}

/** Whether a file under `paths` has been saved, added, moved or deleted since `instant`. */
export async function hasChangedSince(paths: string[], instant: number): Promise<boolean> {
  const pending = await Promise.all(paths.map((path) => realpath(path).catch(() => path)));
  for (const path of pending) {
    const stats = await lstat(path).catch(() => undefined);
    // A copy may keep an old modification time, but cannot set this one. A folder's changes with its entries.
    if (stats === undefined || stats.ctimeMs >= instant || pending.length > LISTING_LIMITS.maxEntries) return true;
    const names = stats.isDirectory() ? await readdir(path).catch(() => []) : [];
    for (const name of names.filter(isWanted)) pending.push(join(path, name));
  }
  return false;
}

/** Windows hides these by an attribute and not by a dot. Office keeps a `~$` file beside each document that is open. */
const HIDDEN_ON_WINDOWS = /^~\$|^(?:thumbs\.db|desktop\.ini)$/i;

function isWanted(name: string): boolean {
  return !name.startsWith('.') && name !== 'node_modules' && !HIDDEN_ON_WINDOWS.test(name);
}

function commonFolder(paths: string[]): string {
  const folders = paths.map((path) => (statSync(path).isDirectory() ? path : dirname(path)));
  let base = folders[0] ?? sep;
  while (base !== dirname(base) && !folders.every((folder) => holds(base, folder))) base = dirname(base);
  return base;
}

function holds(folder: string, path: string): boolean {
  const route = relative(folder, path);
  return route.split(sep)[0] !== '..' && !isAbsolute(route);
}

function tooMuch(limit: string): Error {
  return invalidInput(`The documents are more than the limit of ${limit}. Name a smaller folder.`);
}
