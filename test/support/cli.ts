import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, inject, onTestFinished } from 'vitest';
import { listProcesses } from '../../src/local-server/processes.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { startScriptedProvider, type Script } from './scripted-provider.ts';

export const MAIN = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
const OWN_SETTINGS =
  /^(TEMPORAL_|AWS_|OTEL_|TIMEBOX_|OPENAI_|ANTHROPIC_|GOOGLE_|GEMINI_|SEARXNG_|TAVILY_|BRAVE_|npm_|INIT_CWD)/;

export const PATIENTLY = { timeout: 60_000, interval: 100 };

interface StartOptions {
  env?: NodeJS.ProcessEnv;
  cwd?: string;
  stdin?: string | Uint8Array;
  /** Node's arguments, in place of the command's script. */
  script?: string[];
}

/** Matches the built-in agent's report of an answer. */
export function reportOf(answer: string) {
  return expect.toSatisfy(
    (text) => text.startsWith(`${answer}\n\n`) && text.includes('Time used:'),
    `a report of ${answer}`,
  );
}

/** The built command in a folder and a home of its own, beside a scripted provider. It all ends with the test. */
export async function startCli(script: Script = [], { localServer = false } = {}) {
  const directory = await temporaryDirectory();
  const home = join(directory, 'home');
  const taskQueue = randomUUID();
  const provider = await startScriptedProvider(script);
  onTestFinished(() => provider.close());
  const baseEnv = {
    ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !OWN_SETTINGS.test(name))),
    TIMEBOX_HOME: home,
    // The web is on by default, and no search may leave the machine.
    WIKIPEDIA_URL: new URL(provider.url).origin,
    TEMPORAL_ADDRESS: localServer ? undefined : inject('temporalAddress'),
  };

  function start(args: string[], { env, stdin, cwd = directory, script = [MAIN] }: StartOptions = {}) {
    const child = spawn(process.execPath, [...script, ...args], { cwd, env: { ...baseEnv, ...env } });
    child.stdin.on('error', () => {}).end(stdin);
    const output = { stdout: '', stderr: '' };
    child.stdout.setEncoding('utf8').on('data', (text: string) => (output.stdout += text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => (output.stderr += text));
    const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }));
    onTestFinished(async () => {
      child.kill('SIGKILL');
      await ended;
    });
    return { child, output, ended };
  }

  /** Starts `worker` or `serve` on a task queue of the test's own, and waits until it is ready. */
  async function startService(args: string[], options?: StartOptions) {
    const anyPort = args[0] === 'serve' && !args.includes('--port') ? ['--port', '0'] : [];
    const started = start([...args, '--task-queue', taskQueue, ...anyPort], options);
    const ready = args[0] === 'serve' ? /^Serving at (.+)$/m : /^Records are in /m;
    await expect.poll(() => started.output.stderr, PATIENTLY).toMatch(ready);
    return { ...started, url: ready.exec(started.output.stderr)![1]! };
  }

  async function write(name: string, content: string | Uint8Array) {
    await mkdir(dirname(join(directory, name)), { recursive: true });
    await writeFile(join(directory, name), content);
  }

  return {
    directory,
    home,
    provider,
    /** An id that no other test has on the shared server. */
    id: randomUUID(),
    modelFlags: ['--model', 'openai-compatible:scripted', '--base-url', provider.url],
    taskQueue,
    env: baseEnv,
    start,
    startService,
    run: (args: string[], options?: StartOptions) => start(args, options).ended,
    write,
    serverProcesses: async () => (await listProcesses()).filter(({ command }) => command.includes(home)),
  };
}
