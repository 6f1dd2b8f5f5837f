import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, inject, onTestFinished, test } from 'vitest';
import { listProcesses } from '../../src/local-server/processes.ts';
import { callTo, resultsIn } from '../runs/scripted-run.ts';
import { CLERK } from '../support/agent-file.ts';
import { MAIN, PATIENTLY, startCli } from '../support/cli.ts';

const { tmux: binary } = inject('programs');

type Cli = Awaited<ReturnType<typeof startCli>>;

const untilWaiting = (directory: string) =>
  expect.poll(() => existsSync(join(directory, 'effects')), PATIENTLY).toBe(true);

test('SIGHUP leaves a run for attach, as SIGTERM does', async () => {
  const cli = await startCli([{ silent: true }]);
  const run = cli.start(['run', 'Go', '--id', cli.id, ...cli.modelFlags]);
  await cli.provider.waitForRequest();
  run.child.kill('SIGHUP');
  expect(await run.ended).toMatchObject({ code: 143, stderr: expect.stringContaining(`timebox attach ${cli.id}`) });
});

test('SIGHUP still ends a command that has nothing to stop', async () => {
  const cli = await startCli();
  await cli.write('slow.mjs', `console.log('Loading.'); await new Promise((done) => setTimeout(done, 600_000));`);
  const run = cli.start(['run', 'Go', '--agent', 'slow.mjs']);
  await expect.poll(() => run.output.stderr, PATIENTLY).toContain('Loading.');
  run.child.kill('SIGHUP');
  await run.ended;
  expect(run.child.signalCode).toBe('SIGHUP');
});

test('a worker stops in order after SIGHUP, though the readers of its output are gone', async () => {
  const cli = await startCli();
  const worker = await cli.startService(['worker', ...cli.modelFlags]);
  worker.child.stdout.destroy();
  worker.child.stderr.destroy();
  worker.child.kill('SIGHUP');
  expect(await worker.ended).toMatchObject({ code: 0 });
});

test("a detached run's own process finishes its call after SIGHUP", async () => {
  const cli = await startCli([callTo('wait'), { text: 'Done.' }]);
  const cwd = join(cli.directory, 'work');
  await cli.write('work/clerk.mjs', CLERK);
  await cli.startService(['serve', '--grace', '2m']);
  await cli.run(['run', 'Go', '--detach', '--agent', 'clerk.mjs', '--id', cli.id, ...cli.modelFlags], { cwd });
  await untilWaiting(cwd);
  const own = (await listProcesses()).find(({ command }) => command.endsWith(`detached-main.js ${cli.id}`));
  process.kill(own!.pid, 'SIGHUP');
  await cli.write('work/released', '');
  await cli.provider.waitForRequest(2);
  expect(resultsIn(cli.provider.requests[1])).toEqual(['Waited.']);
});

/** Passes the terminal's SIGHUP on to its command, as a login shell does, and stays to write down the exit code. */
const SHELL = `
  exec 3<&0
  "$@" <&3 &
  trap "kill -HUP $!" HUP
  wait $!
  wait $!
  echo $? > code`;

async function startInTerminal(cli: Cli, args: string[]) {
  await cli.write('clerk.mjs', CLERK);
  await cli.write('shell.sh', SHELL);
  const options = { cwd: cli.directory, env: cli.env, encoding: 'utf8' } as const;
  const tmux = (...words: string[]) => execFileSync(binary, ['-S', 'tmux.sock', '-f', '/dev/null', ...words], options);
  const command = [process.execPath, MAIN, ...args, '--agent', 'clerk.mjs', ...cli.modelFlags];
  tmux('new-session', '-d', '-x', '100', '-y', '50', 'sh', 'shell.sh', ...command);
  let isOpen = true;
  function close() {
    if (isOpen) tmux('kill-server');
    isOpen = false;
  }
  onTestFinished(close);
  const exitCode = () => readFile(join(cli.directory, 'code'), 'utf8').catch(() => '');
  return {
    close,
    untilShown: (text: string) => expect.poll(() => tmux('capture-pane', '-p', '-J'), PATIENTLY).toContain(text),
    exitCode: () => expect.poll(exitCode, PATIENTLY).toMatch(/\n/).then(exitCode).then(Number),
  };
}

describe.skipIf(!binary)('closing the terminal', () => {
  test.each([
    ['shows its progress', { silent: true }, ' left · '],
    ['asks for approval', callTo('pay', { to: 'Ann' }), '[y/n]'],
  ])('stops a run that %s', async (_, turn, shown) => {
    const cli = await startCli([turn]);
    const terminal = await startInTerminal(cli, ['run', 'Go', '--budget', '20m']);
    await terminal.untilShown(shown);
    terminal.close();
    expect(await terminal.exitCode()).toBe(143);
  });

  test("gives a server's call in flight its grace", async () => {
    const cli = await startCli([callTo('wait'), { text: 'Done.' }]);
    const flags = ['--port', '0', '--grace', '2m', '--task-queue', cli.taskQueue];
    const terminal = await startInTerminal(cli, ['serve', ...flags]);
    await terminal.untilShown('Serving at');
    await cli.run(['run', 'Go', '--detach', '--id', cli.id]);
    await untilWaiting(cli.directory);
    terminal.close();
    await cli.write('released', '');
    expect(await terminal.exitCode()).toBe(0);

    expect(await cli.run(['attach', cli.id])).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(resultsIn(cli.provider.requests.at(-1))).toEqual(['Waited.']);
  });
});
