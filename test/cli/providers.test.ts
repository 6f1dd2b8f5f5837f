import { expect, test } from 'vitest';
import { CLERK } from '../support/agent-file.ts';
import { PATIENTLY, reportOf, startCli } from '../support/cli.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

const search = { toolCalls: [{ name: 'search_documents', input: { query: 'ferry' } }] };
const down = { status: 503, error: { type: 'overloaded', message: 'Try later.' } };

test('the command says that it waits for its provider, and when the run is cut prints its draft', async () => {
  const cli = await startCli((_, index) => [search, { text: 'Probably at noon.' }][index] ?? down);
  await cli.write('notes/ferry.md', 'The ferry leaves at noon.');
  const flags = [
    '--files',
    'notes',
    '--method',
    'small',
    '--budget',
    '1h',
    '--draft',
    '--out',
    'out.md',
    '--id',
    cli.id,
  ];
  const started = cli.start(['run', 'When?', ...flags, ...cli.modelFlags]);
  await expect
    .poll(() => started.output.stderr, PATIENTLY)
    .toMatch(/draft kept[^]*Try later\.\n.*waiting for the provider/);

  const status = await cli.run(['status', cli.id]);
  expect(status.stdout).toMatch(/^waiting +for its provider, since \S+Z: HTTP 503: Try later\.$/m);
  expect(status.stdout).toMatch(/^draft +Probably at noon\./m);

  await cli.run(['extend', cli.id, new Date(Date.now() + 15_000).toISOString()]);
  const run = await started.ended;
  expect(run).toMatchObject({ code: 124, stdout: reportOf('Probably at noon.') });
  expect(run.stdout).toContain('This is a draft');
  expect(run.stderr).toMatch(
    /The last error: HTTP 503: Try later\.\nThe text is a draft, written \S+ into the run, after step 1/,
  );
  expect(JSON.parse((await cli.run(['attach', cli.id, '--json'])).stdout).draft).toMatchObject({
    output: run.stdout.trimEnd(),
    step: 1,
  });
});

test('a run with no text to show prints what the model last said and what its tools found', async () => {
  const save = { text: 'I will note this.', toolCalls: [{ name: 'wait' }] };
  const cli = await startCli([save, { status: 401 }]);
  await Promise.all([cli.write('agent.mjs', CLERK), cli.write('released', '')]);
  const run = await cli.run(['run', 'Go', '--agent', 'agent.mjs', ...cli.modelFlags]);
  expect(run).toMatchObject({ code: 1, stdout: 'I will note this.\n\nFound by wait:\nWaited.\n' });
});

test('fallbacks are tried in order, each at its own address or the first one, and are kept for a resumed run', async () => {
  const cli = await startCli(() => down);
  await using spare = await startScriptedProvider([{ text: 'Spare.' }, { text: 'Again.' }]);
  const fallbacks = ['--fallback', 'openai-compatible:second@2024', '--fallback', `anthropic:third@${spare.url}`];
  const env = { ANTHROPIC_API_KEY: 'sk-ant-0123456789' };

  const run = await cli.run(['run', 'Go', '--id', cli.id, ...cli.modelFlags, ...fallbacks], { env });
  expect(run).toMatchObject({ code: 0, stdout: reportOf('Spare.') });
  expect(cli.provider.requests.map(({ body }) => body.model)).toEqual(['scripted', 'second@2024']);
  expect(spare.requests).toMatchObject([{ format: 'anthropic', body: { model: 'third' } }]);
  expect(await cli.run(['resume', cli.id], { env })).toMatchObject({ code: 0, stdout: reportOf('Again.') });
});

test.for([
  ['nonesuch:model', 'Name it as PROVIDER:ID'],
  ['anthropic:claude', 'Set ANTHROPIC_API_KEY'],
  ['openai-compatible:small@localhost:11434/v1', 'not an http or https URL'],
  ['openai-compatible:small@http://me:secret@127.0.0.1/v1', 'holds a user name or password'],
])('the fallback %s is refused before the run starts', async ([fallback, fix]) => {
  const cli = await startCli();
  const run = await cli.run(['run', 'Go', ...cli.modelFlags, '--fallback', fallback!]);
  expect(run).toMatchObject({ code: 2, stderr: expect.stringMatching(new RegExp(`--fallback: .*${fix}`)) });
  expect(run.stderr).not.toContain('secret');
});
