import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

interface Staging {
  /** Scratch space of this attempt alone, removed when it ends. */
  directory: string;
  /** Where to write the finished file. */
  output: string;
}

const stagingName = /^\.partial-(?<pid>\d+)-/;

/**
 * Has `build` make the file at `path`, unless it exists. The file appears by one atomic rename, so it is whole or
 * absent however the process ends, and attempts that overlap need no lock.
 */
export async function ensureFile(path: string, build: (staging: Staging) => Promise<void>): Promise<void> {
  const parent = dirname(path);
  await mkdir(parent, { recursive: true });
  await removeAbandonedStaging(parent);
  if (existsSync(path)) return;

  const directory = await mkdtemp(join(parent, `.partial-${process.pid}-`));
  try {
    const output = join(directory, basename(path));
    await build({ directory, output });
    await rename(output, path);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

async function removeAbandonedStaging(parent: string): Promise<void> {
  for (const name of await readdir(parent)) {
    const pid = stagingName.exec(name)?.groups?.pid;
    if (pid && !isRunning(Number(pid))) await rm(join(parent, name), { recursive: true, force: true });
  }
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return error instanceof Error && 'code' in error && error.code === 'EPERM';
  }
}
