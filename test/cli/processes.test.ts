import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { PATIENTLY, reportOf, startCli } from '../support/cli.ts';
import { SCRIPTED_KEY } from '../support/scripted-provider.ts';

async function recordText(home: string) {
  const entries = await readdir(join(home, 'records'), { recursive: true });
  const files = entries.filter((name) => /\.(json|txt)$/.test(name));
  return (await Promise.all(files.map((name) => readFile(join(home, 'records', name), 'utf8')))).join();
}

test('after kill -9, attach carries the run on from elsewhere with no flags, and repeats no finished call', async () => {
  const cli = await startCli(
    [{ toolCalls: [{ name: 'search_documents', input: { query: 'ferry' } }] }, { silent: true }, { text: 'At noon.' }],
    { localServer: true },
  );
  await cli.write('notes/ferry.md', 'The ferry leaves at noon.');
  const key = { OPENAI_API_KEY: SCRIPTED_KEY };
  const first = cli.start(['run', 'When?', '--files', 'notes', '--id', cli.id, '--model', 'openai:scripted'], {
    env: { ...key, OPENAI_BASE_URL: cli.provider.url },
  });
  await cli.provider.waitForRequest(2);
  first.child.kill('SIGKILL');
  await first.ended;

  // Checked before `attach` runs, which must have nowhere else to send its request.
  expect(await recordText(cli.home)).toContain(`"baseUrl":"${cli.provider.url}"`);
  const attached = await cli.run(['attach', cli.id], { cwd: cli.home, env: key });
  expect(attached).toMatchObject({ code: 0, stdout: reportOf('At noon.') });
  expect(cli.provider.requests).toHaveLength(3);
  expect(await recordText(cli.home)).not.toContain(SCRIPTED_KEY);
  expect(await cli.serverProcesses()).toEqual([]);
});

test('commands that overlap share a server, keep to their own agents and leave no process behind', async () => {
  let release!: () => void;
  const released = new Promise<void>((resolve) => (release = resolve));
  const cli = await startCli(
    ({ body }) => ({ text: body.model, hold: body.model === 'first' ? cli.provider.waitForRequest(2) : released }),
    { localServer: true },
  );
  const ask = (name: string) =>
    cli.run(['run', 'Go', '--model', `openai-compatible:${name}`, '--base-url', cli.provider.url]);

  const first = ask('first');
  await cli.provider.waitForRequest(1);
  const server = await cli.serverProcesses();
  expect(server).not.toEqual([]);
  const second = ask('second');
  expect(await first).toMatchObject({ code: 0, stdout: reportOf('first') });
  expect(await cli.serverProcesses()).toEqual(server);

  release();
  expect(await second).toMatchObject({ code: 0, stdout: reportOf('second') });
  expect(await cli.serverProcesses()).toEqual([]);
});

test('the first Ctrl-C asks for the answer', async () => {
  const cli = await startCli([{ silent: true }, { text: 'In short.' }]);
  const run = cli.start(['run', 'Go', ...cli.modelFlags]);
  await cli.provider.waitForRequest();
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 0, stdout: reportOf('In short.') });
});

test('the second Ctrl-C cancels the run and prints its partial text', async () => {
  const cli = await startCli([{ silent: true }, { text: 'Half a thought', end: 'hang' }]);
  const run = cli.start(['run', 'Go', ...cli.modelFlags]);
  await cli.provider.waitForRequest();
  run.child.kill('SIGINT');
  await vi.waitFor(async () => expect(await recordText(cli.home)).toContain('Half a thought'), PATIENTLY);
  run.child.kill('SIGINT');
  expect(await run.ended).toMatchObject({ code: 130, stdout: expect.stringContaining('> Half a thought\n') });
});

test('cancel ends a run that another command is working on', async () => {
  const cli = await startCli([{ silent: true }]);
  const run = cli.start(['run', 'Go', '--id', cli.id, ...cli.modelFlags]);
  await cli.provider.waitForRequest();
  expect(await cli.run(['cancel', cli.id])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/status +cancelled/),
  });
  expect(await run.ended).toMatchObject({ code: 130 });
});

test('SIGTERM leaves the run unfinished; attach then needs the key, and cancel does not', async () => {
  const cli = await startCli(() => ({ silent: true }));
  const flags = ['--id', cli.id, '--model', 'anthropic:scripted', '--base-url', cli.provider.url];
  const run = cli.start(['run', 'Go', ...flags], { env: { ANTHROPIC_API_KEY: SCRIPTED_KEY } });
  await cli.provider.waitForRequest();
  run.child.kill('SIGTERM');
  expect(await run.ended).toMatchObject({ code: 143, stderr: expect.stringContaining(`timebox attach ${cli.id}`) });

  const [status, attach] = await Promise.all([cli.run(['status', cli.id]), cli.run(['attach', cli.id])]);
  expect(status.stdout).toMatch(/status +running\nworker +none answers/);
  expect(attach).toMatchObject({ code: 2, stderr: expect.stringContaining('Set ANTHROPIC_API_KEY') });

  const cancelled = JSON.parse((await cli.run(['cancel', cli.id, '--json'])).stdout);
  expect(cancelled).toMatchObject({ status: 'cancelled' });
  expect(cancelled.workerUnavailable).toBeUndefined();
  expect(cli.provider.requests).toHaveLength(1);
});
