import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listProcesses } from '../../src/local-server/processes.ts';
import { callTo, gate, resultsIn } from '../runs/scripted-run.ts';
import { CLERK } from '../support/agent-file.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startServed } from '../support/served.ts';
import { official } from '../tools/mcp/servers.ts';

const ownProcessOf = async (id: string) =>
  (await listProcesses()).find(({ command }) => command.endsWith(`detached-main.js ${id}`));

test("a run with no flags takes the server's agent and model, and a refusal comes back to the caller", async () => {
  const { run, id, statusOf } = await startServed([{ text: 'Done.' }, { text: 'Again.' }]);
  expect(await run(['run', 'Go', '--detach', '--id', id])).toMatchObject({ code: 0, stdout: `${id}\n` });
  await expect.poll(() => statusOf(id), PATIENTLY).toMatchObject({ agent: 'clerk', output: 'Done.' });
  const { runId } = JSON.parse((await run(['resume', id, '--detach', '--json'])).stdout);
  await expect.poll(() => statusOf(runId), PATIENTLY).toMatchObject({ output: 'Again.' });
  expect(await run(['run', 'Go', '--detach', '--files', 'absent'])).toMatchObject({
    code: 2,
    stderr: 'timebox: There is no file or folder at "absent".\n',
  });
});

test("a run's own agent takes the server's model if it has none, and attach only watches it", async () => {
  const { run, start, write, id } = await startServed([callTo('wait'), { text: 'Done.' }]);
  await run(['run', 'Go', '--detach', '--agent', 'clerk.mjs', '--id', id]);
  const watcher = start(['attach', id]);
  await expect.poll(() => watcher.output.stderr, PATIENTLY).toContain('only watched');
  expect(await ownProcessOf(id)).toBeUndefined();
  await write('released', '');
  expect(await watcher.ended).toMatchObject({ code: 0, stdout: 'Done.\n' });
});

test('a run whose code works in another directory has a process of its own, and outlives that and then the server', async () => {
  const cli = await startCli([callTo('pay', { to: 'Ann' }), { silent: true }, { silent: true }, { text: 'Done.' }]);
  await cli.write('work/clerk.mjs', CLERK);
  const detach = () =>
    cli.run(['run', 'Go', '--detach', '--agent', 'clerk.mjs', '--id', cli.id, ...cli.modelFlags], {
      cwd: join(cli.directory, 'work'),
    });
  expect(await detach()).toMatchObject({ code: 2, stderr: expect.stringContaining('timebox serve') });
  const first = await cli.startService(['serve']);
  expect(await detach()).toMatchObject({ code: 0 });
  await expect.poll(async () => (await cli.run(['approve', cli.id, '1.1'])).code, PATIENTLY).toBe(0);

  await cli.provider.waitForRequest(2);
  process.kill((await ownProcessOf(cli.id))!.pid, 'SIGKILL');
  await cli.provider.waitForRequest(3);
  first.child.kill('SIGKILL');
  await first.ended;
  const second = await cli.startService(['serve']);

  await expect.poll(() => readdir(join(cli.home, 'detached')), PATIENTLY).toEqual([]);
  expect(await cli.run(['attach', cli.id])).toMatchObject({ code: 0, stdout: 'Done.\n' });
  expect(await readFile(join(cli.directory, 'work/effects'), 'utf8')).toBe('Ann');
  second.child.kill('SIGTERM');
  expect(await second.ended).toMatchObject({ code: 0 });
});

test("runs from any directory share the server's index and MCP servers, and read and write their own paths", async () => {
  const cli = await startCli((request) =>
    resultsIn(request).length === 0 ? callTo('search_documents', { query: 'ferry' }) : { text: resultsIn(request)[0] },
  );
  const shelf = join(cli.directory, 'shelf');
  await cli.write('shelf/ferry.md', 'The ferry leaves at noon.');
  await cli.write('shelf/huge.bin', new Uint8Array(8));
  await cli.write('work/shelf/ferry.md', 'The ferry leaves at dawn.');
  await cli.write('mcp.json', JSON.stringify({ mcpServers: { disk: official('filesystem', shelf) } }));
  const server = await cli.startService(['serve', '--files', 'shelf', '--mcp', 'mcp.json', ...cli.modelFlags]);
  const mcpServers = async () => (await listProcesses()).filter(({ command }) => command.endsWith(`index.js ${shelf}`));
  const indexings = () => server.output.stderr.match(/Left out .*huge\.bin/g)?.length;
  const before = await mcpServers();

  async function answerOf(out: string, ...flags: string[]) {
    const { stdout } = await cli.run(['run', 'When?', '--detach', '--out', out, ...flags], {
      cwd: join(cli.directory, 'work'),
    });
    expect(await ownProcessOf(stdout.trim())).toBeUndefined();
    const read = () => readFile(join(cli.directory, 'work', out), 'utf8');
    await expect.poll(read, PATIENTLY).toContain('ferry');
    return read();
  }
  const answers = await Promise.all([
    answerOf('a.md'),
    answerOf('b.md', '--files', '../shelf'),
    answerOf('c.md', '--files', 'shelf'),
  ]);
  expect(answers.map((answer) => /noon|dawn/.exec(answer)![0])).toEqual(['noon', 'noon', 'dawn']);
  expect(indexings()).toBe(1);
  expect(before).toHaveLength(1);
  expect(await mcpServers()).toEqual(before);
  expect(cli.provider.requests.some(({ toolNames }) => toolNames.includes('disk__read_file'))).toBe(true);

  await cli.write('shelf/ferry.md', 'The ferry leaves at dusk.');
  expect(await answerOf('d.md')).toContain('dusk');
  expect(indexings()).toBe(2);
  await expect.poll(() => readdir(join(cli.home, 'detached')), PATIENTLY).toEqual([]);
});

test("a call in flight gets the server's grace, and the next server carries its run on", async () => {
  const { server, run, write, id, directory, provider, startService } = await startServed([
    callTo('wait'),
    { text: 'Done.' },
  ]);
  await run(['run', 'Go', '--detach', '--id', id]);
  await expect.poll(() => readFile(join(directory, 'effects'), 'utf8'), PATIENTLY).toBe('wait');
  server.child.kill('SIGTERM');
  await expect.poll(() => server.output.stderr, PATIENTLY).toContain('Stopping.');
  await write('released', '');
  expect(await server.ended).toMatchObject({ code: 0 });

  await startService(['serve']);
  await provider.waitForRequest(2);
  expect(resultsIn(provider.requests[1])).toEqual(['Waited.']);
  expect(await run(['attach', id])).toMatchObject({ code: 0, stdout: 'Done.\n' });
});

test('a run gets its agent as the file is now, and the context in its own file', async () => {
  const cli = await startCli(({ messages }) => ({ text: messages[0]!.text }));
  await cli.write(
    'agent.ts',
    `import { greeting } from './words.ts';\nexport default { name: 'a', instructions: ({ context }) => greeting + context.user };`,
  );
  await cli.write('context.json', Buffer.from('\uFEFF{\r\n  "user": "Zoë", // who asks\r\n}\r\n', 'utf16le'));
  await cli.startService(['serve']);
  for (const greeting of ['Hello ', 'Goodbye ']) {
    await cli.write('words.ts', `export const greeting = '${greeting}';`);
    const { stdout } = await cli.run([
      'run',
      'Go',
      '--detach',
      '--agent',
      'agent.ts',
      '--context',
      'context.json',
      ...cli.modelFlags,
    ]);
    expect(await cli.run(['attach', stdout.trim()])).toMatchObject({ code: 0, stdout: `${greeting}Zoë\n` });
  }

  await cli.write('context.json', '{\n  user: Zoë\n}');
  expect(await cli.run(['run', 'Go', '--context', 'context.json'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/context file "context.json": it is not JSON .* line 2/),
  });
});

test.for(['.', 'elsewhere'])(
  'a run from %s whose --out cannot be written still ends, and the server says why',
  async (place) => {
    const { open, opened } = gate();
    const cli = await startCli(() => opened.then(() => ({ text: 'Done.' })));
    await Promise.all([
      cli.write(`${place}/agent.mjs`, `export default { name: 'a' };`),
      cli.write(`${place}/out/.keep`, ''),
    ]);
    const server = await cli.startService(['serve']);
    const flags = ['--detach', '--agent', 'agent.mjs', '--out', 'out/answer.md', ...cli.modelFlags];
    await cli.run(['run', 'Go', ...flags], { cwd: join(cli.directory, place) });
    await rm(join(cli.directory, place, 'out'), { recursive: true });
    open();
    await expect.poll(() => server.output.stderr, PATIENTLY).toMatch(/Cannot write .*answer\.md/);
    await expect.poll(() => readdir(join(cli.home, 'detached')), PATIENTLY).toEqual([]);
  },
);
