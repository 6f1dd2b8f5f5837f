import { join, resolve } from 'node:path';
import envPaths from 'env-paths';
import { invalidInput } from '../core/errors.ts';
import { directoryStore } from '../store/directory-store.ts';
import { s3Store } from '../store/s3-store.ts';
import type { Store } from '../store/store.ts';

/** Where runs are kept: `TIMEBOX_HOME`, else the user's data directory. */
export function homeDirectory(): string {
  return resolve(process.env.TIMEBOX_HOME || envPaths('timebox', { suffix: '' }).data);
}

/** Where things that can be fetched or built again are kept. Every home shares it. */
export function cacheDirectory(): string {
  return envPaths('timebox', { suffix: '' }).cache;
}

/** Where the indexes of documents are kept. They hold the documents' text, so they are in the home and not the cache. */
export function indexDirectory(): string {
  return join(homeDirectory(), 'index');
}

/** The store inside a home. */
export function ownStore(home: string = homeDirectory()): Store {
  return directoryStore(join(home, 'records'));
}

/** The store that `TIMEBOX_STORE` names, or else the one inside `home`. */
export function defaultStore(home: string = homeDirectory()): Store {
  const named = process.env.TIMEBOX_STORE?.trim();
  if (!named) return ownStore(home);
  if (/^s3:/i.test(named)) return s3Store(named);
  if (named.includes('://')) throw invalidInput('TIMEBOX_STORE must be a directory or s3://BUCKET/PREFIX.');
  return directoryStore(named);
}
