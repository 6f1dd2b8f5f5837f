import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';

/**
 * Makes `target` exist, whole or not at all. `install` works in an empty directory and returns the file or directory
 * that becomes `target`. Of several processes that ask at once, one installs and the others wait for it.
 */
export async function cachedInstall(target: string, install: (directory: string) => Promise<string>): Promise<string> {
  if (existsSync(target)) return target;
  await mkdir(dirname(target), { recursive: true });

  const { lock } = await import('proper-lockfile');
  const unlock = await lock(target, {
    realpath: false,
    stale: 5000,
    retries: { retries: 9000, factor: 1, minTimeout: 200 },
    // The lock only saves repeated work. It is the rename that keeps the target whole.
    onCompromised: () => {},
  });
  const staging = `${target}.staging`;
  try {
    if (existsSync(target)) return target;
    await discard(staging);
    await mkdir(staging, { recursive: true });
    // The installer of a killed process may still be writing, so each attempt has a directory of its own.
    await rename(await install(await mkdtemp(join(staging, 'attempt-'))), target);
  } catch (error) {
    if (!existsSync(target)) throw error;
  } finally {
    await discard(staging);
    await unlock().catch(() => {});
  }
  return target;
}

async function discard(directory: string): Promise<void> {
  await rm(directory, { recursive: true, force: true }).catch(() => {});
}
