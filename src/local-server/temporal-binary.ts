import { readdir } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { delimiter, join, resolve } from 'node:path';
import which from 'which';
import { TimeboxError } from '../core/errors.ts';
import { cachedInstall } from '../home/cached-install.ts';
import { cacheDirectory } from '../home/directories.ts';
import { failureReason } from './failure-reason.ts';
import { runProgram } from './run-program.ts';

interface Source {
  name: string;
  install: (directory: string) => Promise<string>;
}

/** The Temporal CLI's path: from PATH, else the user's cache, else fetched into it from conda-forge or by the SDK. */
export async function findTemporalBinary(options: { onProgress?: (line: string) => void } = {}): Promise<string> {
  const onPath = await which('temporal', { nothrow: true });
  if (onPath) return resolve(onPath);

  const cached = join(cacheDirectory(), 'bin', process.platform === 'win32' ? 'temporal.exe' : 'temporal');
  const failures: string[] = [];
  for (const { name, install } of await availableSources()) {
    try {
      return await cachedInstall(cached, (directory) => {
        options.onProgress?.(`Fetching the Temporal CLI from ${name}; this happens once.`);
        return install(directory);
      });
    } catch (error) {
      failures.push(`${name}: ${failureReason(error)}`);
    }
  }
  throw new TimeboxError(
    'temporal_binary_unavailable',
    `The Temporal CLI could not be fetched (${failures.join('; ')}). ` +
      'Put `temporal` on PATH (https://docs.temporal.io/cli), or set TEMPORAL_ADDRESS to use a running server.',
  );
}

async function availableSources(): Promise<Source[]> {
  const sdk: Source = { name: "Temporal's download site", install: installBySdk };
  const micromamba = await which('micromamba', { nothrow: true });
  if (!micromamba) return [sdk];
  return [{ name: 'conda-forge', install: (directory) => installFromCondaForge(micromamba, directory) }, sdk];
}

async function installFromCondaForge(micromamba: string, directory: string): Promise<string> {
  const prefix = join(directory, 'env');
  // With a root of its own, the unpacked package is discarded along with the directory.
  const location = ['--root-prefix', join(directory, 'root'), '--prefix', prefix];
  const channel = ['--override-channels', '--channel', 'conda-forge'];
  await runProgram(micromamba, ['create', '--yes', '--quiet', ...location, ...channel, 'temporalio-cli']);
  // The binary needs nothing else from its environment, so it can be moved out alone.
  return which('temporal', { path: [join(prefix, 'bin'), join(prefix, 'Library', 'bin')].join(delimiter) });
}

async function installBySdk(directory: string): Promise<string> {
  const script = createRequire(import.meta.url).resolve('#dist/src/local-server/sdk-download.js');
  await runProgram(process.execPath, [script], { cwd: directory });
  const [binary] = await readdir(directory);
  if (!binary) throw new Error('nothing was downloaded');
  return join(directory, binary);
}
