import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { pathToFileURL } from 'node:url';
import { onTestFinished } from 'vitest';
import { findFreePort, LOOPBACK } from '../../src/local-server/loopback.ts';

/** Removed when the test ends. */
export async function temporaryDirectory(): Promise<string> {
  const directory = await realpath(await mkdtemp(join(tmpdir(), 'timebox test-')));
  onTestFinished(() => rm(directory, { recursive: true, force: true, maxRetries: 3 }));
  return directory;
}

export async function writeShellScript(path: string, body: string): Promise<void> {
  await writeFile(path, `#!/bin/sh\nPATH=/usr/bin:/bin\n${body}\n`, { mode: 0o755 });
}

/** Runs `code` in its own process group, with a compiled module as `subject`. It is killed when the test ends. */
export function runWith(module: string, code: string, env: NodeJS.ProcessEnv = process.env): ChildProcess {
  const url = pathToFileURL(createRequire(import.meta.url).resolve(`#dist/src/${module}.js`));
  const source = `import * as subject from ${JSON.stringify(url)}; ${code}`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', source], {
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  onTestFinished(() => void child.kill('SIGKILL'));
  return child;
}

export async function outputOf(child: ChildProcess): Promise<string> {
  return (await text(child.stdout!)).trim();
}

/** Variables that send every download to a proxy on loopback, which refuses it. */
export async function withoutNetwork(): Promise<NodeJS.ProcessEnv> {
  const port = await findFreePort();
  const proxy = createServer().on('connect', (_request, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  await once(proxy.listen(port, LOOPBACK), 'listening');
  onTestFinished(() => void proxy.close());
  return { HTTPS_PROXY: `http://${LOOPBACK}:${port}` };
}
