import { execFileSync } from 'node:child_process';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, inject, onTestFinished, test } from 'vitest';
import { callTo, gate } from '../runs/scripted-run.ts';
import { CLERK } from '../support/agent-file.ts';
import { MAIN, PATIENTLY, startCli } from '../support/cli.ts';
import type { Script } from '../support/scripted-provider.ts';

const { tmux: binary } = inject('programs');
const ESCAPE = '\u001b';

async function runInTerminal(script: Script, env: NodeJS.ProcessEnv = {}, args = ['run', 'Go']) {
  const cli = await startCli(script);
  await cli.write('clerk.mjs', CLERK);
  await cli.write('questions.txt', 'One?\nTwo?\n');
  await cli.write('tmux.conf', 'set -g remain-on-exit on');
  const options = { cwd: cli.directory, env: { ...cli.env, NO_COLOR: undefined, ...env }, encoding: 'utf8' } as const;
  const tmux = (...args: string[]) =>
    execFileSync(binary, ['-u', '-S', 'tmux.sock', '-f', 'tmux.conf', ...args], options);
  const command = [process.execPath, MAIN, ...args, '--agent', 'clerk.mjs', '--budget', '20m', ...cli.modelFlags];
  tmux('new-session', '-d', '-x', '100', '-y', '50', ...command);
  onTestFinished(() => void tmux('kill-server'));
  return { cli, tmux, screen: (...flags: string[]) => tmux('capture-pane', '-p', '-J', '-S', '-', ...flags) };
}

test.skipIf(!binary)(
  'a terminal shows the budget and the streamed text, asks for approval, and takes Ctrl-C',
  async () => {
    const { cli, tmux, screen } = await runInTerminal([
      callTo('pay', { to: 'Ann' }),
      { text: `Still ${ESCAPE}[2Jthinking`, end: 'hang' },
      { text: 'In short.' },
    ]);
    await expect.poll(screen, PATIENTLY).toContain('Run 1.1 pay with {"to":"Ann"}? [y/n]');
    await expect
      .poll(screen, PATIENTLY)
      .toMatch(/^[█░]+N░+R░+ (19|20)m.* left · 15 tokens *\nN notice at 16m · R reserve at 19m/m);
    await expect.poll(() => screen('-e'), PATIENTLY).toContain(`${ESCAPE}[32m`);
    // A key counts only once the question has been there for a moment.
    await expect.poll(() => (tmux('send-keys', 'y'), screen()), PATIENTLY).not.toContain('[y/n]');
    await expect.poll(screen, PATIENTLY).toMatch(/model \(\d+s\): Still \\u001b\[2Jthinking/);
    tmux('send-keys', 'C-c');

    await expect.poll(screen, PATIENTLY).toMatch(/^In short\./m);
    expect(screen()).toContain('tool 1.1 pay: succeeded');
    expect(await readFile(join(cli.directory, 'effects'), 'utf8')).toBe('Ann');
  },
);

test.skipIf(!binary)('NO_COLOR leaves the view without colour', async () => {
  const { screen } = await runInTerminal([{ silent: true }], { NO_COLOR: '1' });
  await expect.poll(screen, PATIENTLY).toMatch(/ left · /);
  expect(screen('-e')).not.toContain(ESCAPE);
});

test.skipIf(!binary)(
  "a terminal has a batch's bar below its answers, and no bar once the batch has ended",
  async () => {
    const { open, opened } = gate();
    const script = [{ text: 'First.' }, { text: 'Second.', hold: opened }];
    const { screen } = await runInTerminal(script, {}, ['batch', 'questions.txt', '--concurrency', '1']);
    await expect.poll(screen, PATIENTLY).toMatch(/^First\.\s+█+░+ 1\/2 · 1 answered · 1 running · 19m.* left/m);
    open();
    await expect.poll(screen, PATIENTLY).toMatch(/^Second\.\s+Batch \S+ has ended: 2 answered/m);
    expect(screen()).not.toContain('█');
  },
);
