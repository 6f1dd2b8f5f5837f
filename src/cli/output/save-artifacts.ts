import { lstat, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { RunHandle } from '../../client/run-handle.ts';
import { invalidInput } from '../../core/errors.ts';
import { rootMessage } from '../../core/text.ts';
import { EXIT } from './exit-codes.ts';
import { note } from './terminal.ts';

/**
 * Saves artifacts under `directory` and returns their paths. If one cannot be saved, it prints why and saves the rest.
 */
export async function saveArtifacts(run: RunHandle, names: string[], directory: string): Promise<string[]> {
  await mkdir(directory, { recursive: true }).catch((error: unknown) => {
    throw invalidInput(`Cannot make the folder "${directory}": ${rootMessage(error)}`);
  });
  const saved: string[] = [];
  for (const name of names) {
    try {
      saved.push(await saveUnder(directory, name, await run.readArtifact(name)));
    } catch (error) {
      note(`Cannot save ${name}: ${rootMessage(error)}`);
      process.exitCode = EXIT.failed;
    }
  }
  return saved;
}

/** An artifact's name cannot contain `..`, so only a link could lead out of `directory`. No link is followed. */
async function saveUnder(directory: string, name: string, bytes: Uint8Array): Promise<string> {
  let folder = directory;
  for (const part of name.split('/').slice(0, -1)) {
    folder = join(folder, part);
    const stats = await lstat(folder).catch(() => undefined);
    if (!stats) await mkdir(folder);
    else if (!stats.isDirectory()) throw new Error(`${folder} is a link or a file, not a folder.`);
  }
  const path = join(directory, name);
  await rm(path, { force: true });
  await writeFile(path, bytes, { flag: 'wx' });
  return path;
}
