// Does what docs/tutorial.md tells its reader to do, and compares what that prints with what the page shows.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { MAIN, PATIENTLY } from '../support/cli.ts';

/** A file to save, or shell commands with the output that the page shows under them. */
type Step = { file: string; code: string } | { commands: string; shown?: string };
type Shell = ReturnType<typeof startShell>;

const PROGRAMS: Record<string, string> = { timebox: MAIN, jiti: resolve('node_modules/jiti/lib/jiti-cli.mjs') };

test("the tutorial's files and commands print what the page shows", async () => {
  // The tests share a server, on which an id can be used once.
  const page = (await readFile('docs/tutorial.md', 'utf8')).replaceAll('count-1', randomUUID());
  const [install, ...sections] = page.split(/^## /m).filter((section) => /^\d/.test(section));
  const steps = sections.filter((text) => inject('canSkipTime') || !text.includes('startTestEnvironment')).map(stepsOf);

  // Sections wait for real deadlines, so they run side by side. Each gets a folder with what those before it saved.
  const outputs = await Promise.all(
    steps.map(async (own, index) => {
      const saved = steps.slice(0, index).flatMap((earlier) => earlier.filter(onlySaves));
      return follow([...saved, ...own], await makeProject(install!));
    }),
  );

  const shown = steps.flat().flatMap((step) => ('shown' in step && step.shown ? [step.shown] : []));
  expect(shown.length).toBeGreaterThanOrEqual(6);
  expect(outputs.flat().map(comparable)).toEqual(shown.map(comparable));
});

function stepsOf(section: string): Step[] {
  const blocks = [...section.matchAll(/^```(\w+)\n(.*?)^```/gms)].map(([, kind, code]) => ({ kind, code: code! }));
  return blocks.flatMap(({ kind, code }, index): Step[] => {
    const next = blocks[index + 1];
    if (kind === 'ts') return [{ file: /^\/\/ (\S+)\n/.exec(code)![1]!, code }];
    return kind === 'sh' ? [{ commands: code, shown: next?.kind === 'text' ? next.code : undefined }] : [];
  });
}

function onlySaves(step: Step): boolean {
  return 'file' in step || (step.shown === undefined && step.commands.startsWith('echo '));
}

/** Stands in for the page's `npm install`, which needs a registry: links exactly the packages that it names. */
async function makeProject(section: string): Promise<string> {
  const folder = await temporaryDirectory();
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
  await mkdir(join(folder, 'node_modules'));
  await symlink(resolve('.'), join(folder, 'node_modules/timebox-agent'));
  for (const spec of /^npm install PATH\/TO\/CLONE (.+)$/m.exec(section)![1]!.split(' ')) {
    const [name, major] = spec.split('@') as [string, string];
    const { version } = JSON.parse(await readFile(`node_modules/${name}/package.json`, 'utf8'));
    expect(`${name}@${version}`).toContain(`${name}@${major}.`);
    await symlink(resolve('node_modules', name), join(folder, 'node_modules', name));
  }
  return folder;
}

/** Returns what was printed by each step for which the page shows output. */
async function follow(steps: Step[], folder: string): Promise<string[]> {
  const outputs: string[] = [];
  for (const [index, step] of steps.entries()) {
    if ('file' in step) await writeFile(join(folder, step.file), step.code);
    if ('file' in step || isKill(step)) continue;

    const shell = startShell(step.commands, folder);
    await (isKill(steps[index + 1]) ? killOnceShown(shell, step.shown!) : expectSuccess(shell));
    if (step.shown) outputs.push(shell.output());
  }
  return outputs;
}

async function killOnceShown(shell: Shell, shown: string): Promise<void> {
  await expect.poll(() => comparable(shell.output()), PATIENTLY).toEqual(comparable(shown));
  process.kill(Number(/^Process (\d+)/m.exec(shell.output())![1]), 'SIGKILL');
  await shell.ended;
}

async function expectSuccess(shell: Shell): Promise<void> {
  const [exitCode] = await shell.ended;
  expect({ exitCode, output: shell.output() }).toEqual({ exitCode: 0, output: shell.output() });
}

function isKill(step: Step | undefined): boolean {
  return step !== undefined && 'commands' in step && step.commands.startsWith('kill -9 ');
}

function startShell(commands: string, cwd: string) {
  const script = commands.replaceAll(/^npx (\w+)/gm, (_, name: string) => `"${process.execPath}" "${PROGRAMS[name]}"`);
  const env = {
    ...process.env,
    npm_lifecycle_event: 'npx',
    TEMPORAL_ADDRESS: inject('temporalAddress'),
    TIMEBOX_HOME: join(cwd, 'home'),
    TIMEBOX_STORE: '',
  };
  const child = spawn('sh', ['-c', `exec 2>&1\n${script}`], {
    cwd,
    env,
    detached: true,
    stdio: ['ignore', 'pipe', 'ignore'],
  });
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text: string) => (output += text));
  const ended = once(child, 'close');
  onTestFinished(async () => {
    if (child.exitCode === null && child.signalCode === null) process.kill(-child.pid!, 'SIGKILL');
    await ended;
  });
  return { ended, output: () => output };
}

/**
 * Leaves out what differs from run to run: ids, times, whether a wait for a worker was long enough to be reported, and
 * a shell's word that its command was killed.
 * The tool's own lines race with the progress lines around them, so each kind is compared in its own order.
 */
function comparable(output: string) {
  const lines = output
    .replaceAll(/run-[\da-f]{10}/g, 'RUN')
    .replaceAll(/^\[ *[\d.]+s\] /gm, '')
    .replaceAll(/ after [\d.ms ]+:/g, ':')
    .replaceAll(/^(waited .+ for a worker|.*Killed.*)\n/gm, '')
    .replaceAll(/^Process \d+/gm, 'Process')
    .split('\n');
  return {
    tool: lines.filter((line) => line.startsWith('Process')),
    command: lines.filter((line) => !line.startsWith('Process')),
  };
}
