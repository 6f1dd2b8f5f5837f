import { delimiter, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { writeShellScript } from '../local-server/sandbox.ts';
import { CLERK } from '../support/agent-file.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startDevServer } from '../support/dev-server.ts';

const UNREACHABLE = { code: 1, stdout: '', stderr: expect.stringContaining('Cannot reach Temporal') };

test.for(['killed', 'paused'] as const)(
  'with the server %s, the command and the API answer from the record',
  async (fault) => {
    const server = await startDevServer();
    onTestFinished(() => server.stop());
    const save = { toolCalls: [{ name: 'save', input: { name: 'note.txt', text: 'Noted.' } }] };
    const cli = await startCli([save, { text: 'Done.' }, { text: 'So far', end: 'hang' }, { silent: true }]);
    await cli.write('clerk.mjs', CLERK);
    const env = { TEMPORAL_ADDRESS: server.address };
    const run = (...args: string[]) => cli.run(args, { env });
    const flags = ['--agent', 'clerk.mjs', '--no-reserve', '--no-draft', ...cli.modelFlags];
    const [{ url }] = await Promise.all([
      cli.startService(['serve'], { env }),
      run('run', 'Go', '--id', 'ended', ...flags),
    ]);
    const cut = cli.start(['run', 'Go', '--id', 'cut', '--budget', '1h', ...flags], { env });
    await cli.provider.waitForRequest(3);
    cli.start(['run', 'Go', '--id', 'open', '--budget', '1h', ...flags], { env });
    await cli.provider.waitForRequest(4);
    const api = async (path: string, init?: RequestInit) => {
      const response = await fetch(`${url}/api/runs${path}`, init);
      return { code: response.status, text: await response.text() };
    };
    const deadline = new Date(Date.now() + 10_000).toISOString();
    await api('/cut/extend', { method: 'POST', body: JSON.stringify({ deadline }) });
    await expect.poll(() => cut.output.stderr, PATIENTLY).toContain('deadline moved');

    await (fault === 'killed' ? server.kill() : server.pause());

    const provisional = {
      code: 124,
      stdout: 'So far\n',
      stderr: expect.stringContaining('This result is provisional'),
    };
    expect(await cut.ended).toMatchObject(provisional);
    expect(await run('attach', 'cut')).toMatchObject(provisional);
    expect(await run('attach', 'ended')).toMatchObject({ code: 0, stdout: 'Done.\n' });
    expect(await run('status', 'cut')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^provisional /m) });
    expect(await run('transcript', 'ended')).toMatchObject({ code: 0, stdout: expect.stringContaining('Done.') });
    expect(await run('artifacts', 'ended', 'note.txt')).toMatchObject({ code: 0, stdout: 'Noted.\n' });
    const listed = [
      { runId: 'open', status: 'running', workerUnavailable: true },
      { runId: 'cut', status: 'interrupted', provisional: true, workerUnavailable: true },
      { runId: 'ended', output: 'Done.' },
    ];
    expect(JSON.parse((await run('list', '--json')).stdout)).toMatchObject(listed);
    const refused = await Promise.all([run('status', 'unknown'), run('say', 'open', 'Hi.'), run('attach', 'open')]);
    expect(refused).toMatchObject([UNREACHABLE, UNREACHABLE, UNREACHABLE]);

    expect(JSON.parse((await api('')).text)).toMatchObject(listed);
    expect(JSON.parse((await api('/cut')).text)).toMatchObject({ partial: 'So far', provisional: true });
    expect((await api('/ended/events')).text).toContain('run_ended');
    expect(await Promise.all([api('/unknown'), api('/open/finish', { method: 'POST', body: '{}' })])).toMatchObject([
      { code: 503 },
      { code: 503 },
    ]);
  },
  240_000,
);

test('an ended run is read although the local server cannot start', async () => {
  const cli = await startCli([{ text: 'Done.' }]);
  await cli.write('clerk.mjs', CLERK);
  await cli.run(['run', 'Go', '--id', cli.id, '--agent', 'clerk.mjs', ...cli.modelFlags]);
  await writeShellScript(join(cli.directory, 'temporal'), 'exit 1');
  const env = { TEMPORAL_ADDRESS: undefined, PATH: cli.directory + delimiter + process.env.PATH };

  expect(JSON.parse((await cli.run(['status', cli.id, '--json'], { env })).stdout)).toMatchObject({ output: 'Done.' });
  expect(await cli.run(['status', 'unknown'], { env })).toMatchObject({
    stderr: expect.stringContaining('did not start'),
  });
});
