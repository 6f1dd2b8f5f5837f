import { randomUUID } from 'node:crypto';
import { link, mkdir, open, readdir, readFile, rename, rm, unlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Store } from './store.ts';

const TEMPORARY_PREFIX = '.draft-';

/** A store in a directory, for workers and clients on one machine or on a shared file system. */
export function directoryStore(directory: string): Store {
  const root = resolve(directory);
  return {
    location: root,
    get: (key) => readFile(join(root, key)).catch(unless('ENOENT', undefined)).catch(unless('ENOTDIR', undefined)),
    create: (key, data) => publish(join(root, key), data, linkUnlessTaken),
    put: (key, data) => publish(join(root, key), data, rename),
    async list(folder) {
      const names = await readdir(join(root, folder)).catch(unless('ENOENT', []));
      return names.filter((name) => !name.startsWith(TEMPORARY_PREFIX));
    },
    remove: (folder) => rm(join(root, folder), { recursive: true, force: true, maxRetries: 3 }),
  };
}

/** Writes under another name first, so that no reader and no crash ever sees part of a file. */
async function publish<Result>(
  path: string,
  data: Uint8Array,
  move: (temporary: string, path: string) => Promise<Result>,
): Promise<Result> {
  const folder = dirname(path);
  const temporary = join(folder, TEMPORARY_PREFIX + randomUUID());
  const write = (): Promise<void> => writeFile(temporary, data, { flush: true });
  try {
    await write().catch(async (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ENOENT') throw error;
      await mkdir(folder, { recursive: true, mode: 0o700 }).then(write);
    });
    const result = await move(temporary, path);
    await flushFolder(folder);
    return result;
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => {});
    throw error;
  }
}

async function linkUnlessTaken(temporary: string, path: string): Promise<boolean> {
  const isLinked = await link(temporary, path).then(() => true, unless('EEXIST', false));
  await unlink(temporary);
  return isLinked;
}

async function flushFolder(folder: string): Promise<void> {
  if (process.platform === 'win32') return;
  const handle = await open(folder);
  await handle.sync().finally(() => handle.close());
}

function unless<Value>(code: string, value: Value): (error: NodeJS.ErrnoException) => Value {
  return (error) => {
    if (error.code !== code) throw error;
    return value;
  };
}
