import { mkdir, readdir, readFile, symlink } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { listProcesses } from '../../src/local-server/processes.ts';
import { startCli } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import type { ScriptedRequest, Turn } from '../support/scripted-provider.ts';

const FILESYSTEM_SERVER = resolve('node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
const FERRY = 'The ferry leaves at noon.';

const call = (name: string, input: object): Turn => ({ toolCalls: [{ name, input }] });
const labelIn = ({ rawBody }: ScriptedRequest) => /\[S[\da-f]{6}\]/.exec(rawBody)![0];
const resultCount = ({ messages }: ScriptedRequest) => messages.filter(({ role }) => role === 'tool').length;

test('a phased run over an MCP server survives kill -9, and attach writes its report and leaves no server', async () => {
  const stalled = { resolve: () => {}, hasHappened: false };
  const stall = new Promise<void>((done) => (stalled.resolve = done));
  const cli = await startCli((request) => {
    const { toolNames, rawBody } = request;
    if (rawBody.includes('You plan research')) return { text: 'Find the timetable.' };
    if (rawBody.includes('You write the final report')) return { text: `At noon ${labelIn(request)}, or not [7].` };
    if (toolNames.includes('investigate')) {
      return resultCount(request) === 0 ? call('investigate', { prompt: 'Find it.' }) : { text: 'Found.' };
    }
    if (!stalled.hasHappened) {
      stalled.hasHappened = true;
      stalled.resolve();
      return { silent: true };
    }
    if (resultCount(request) > 0) return { text: `Noon ${labelIn(request)}` };
    return call('disk__read_text_file', { path: join(cli.directory, 'shelf/ferry.md') });
  });
  const shelf = join(cli.directory, 'shelf');
  const disk = { command: process.execPath, args: [FILESYSTEM_SERVER, shelf], env: { TOKEN: 'secret-7c41d2' } };
  await cli.write('shelf/ferry.md', FERRY);
  await cli.write('mcp.json', JSON.stringify({ mcpServers: { disk } }));

  const flags = ['--mcp', 'mcp.json', '--budget', '20m', '--out', 'report.md', '--id', cli.id];
  const first = cli.start(['run', 'When?', ...flags, ...cli.modelFlags]);
  await stall;
  first.child.kill('SIGKILL');
  expect((await first.ended).stderr).toMatch(/^Method: phases\. Sources: the MCP servers of .+mcp\.json\.$/m);

  const { code, stdout } = await cli.run(['attach', cli.id], { cwd: cli.home });
  expect(stdout).toMatch(/^At noon \[1\], or not \[unverified\]\.\n\n## Sources\n\n1\. disk/);
  expect(code).toBe(0);
  expect(await readFile(join(cli.directory, 'report.md'), 'utf8')).toBe(stdout);
  expect((await listProcesses()).filter(({ command }) => command.includes(shelf))).toEqual([]);

  const records = join(cli.home, 'records');
  const spec = (await readdir(records, { recursive: true })).find((name) => name.endsWith('launch.json'))!;
  expect(await readFile(join(records, spec), 'utf8')).not.toContain(disk.env.TOKEN);
});

test('a cutoff still delivers the notes and sources, and artifacts lists, prints and saves them', async () => {
  const cli = await startCli((request, index) => {
    if (index === 0) return call('search_documents', { query: 'ferry' });
    return index === 1 ? call('save_finding', { finding: `Noon. ${labelIn(request)}` }) : { silent: true };
  });
  const read = (name: string) => readFile(join(cli.directory, name), 'utf8');
  await cli.write('shelf/ferry.md', FERRY);
  const flags = ['--files', 'shelf', '--budget', '1h', '--method', 'loop', '--no-reserve', '--out', 'report.md'];
  const run = cli.start(['run', 'When?', ...flags, '--id', cli.id, ...cli.modelFlags]);
  await cli.provider.waitForRequest(3);
  await (await startHarness()).runs.get(cli.id).setDeadline(new Date(Date.now() + 3000));

  const { code, stdout } = await run.ended;
  expect(stdout).toMatch(/^# Partial report\n.*- Noon\. \[1\]\n\n## Sources\n\n1\. .*ferry\.md/s);
  expect({ code, file: await read('report.md') }).toEqual({ code: 124, file: stdout });

  const names: string[] = JSON.parse((await cli.run(['artifacts', cli.id, '--json'])).stdout);
  const noteName = names.find((name) => name.startsWith('notes/'))!;
  await cli.write('report.md', 'Edited.');
  await Promise.all(['saved', 'elsewhere'].map((name) => mkdir(join(cli.directory, name))));
  await symlink(join(cli.directory, 'elsewhere'), join(cli.directory, 'saved/sources'));
  const [printed, saved] = await Promise.all([
    cli.run(['artifacts', cli.id, noteName]),
    cli.run(['artifacts', cli.id, '--out', 'saved']),
    cli.run(['attach', cli.id]),
  ]);
  expect(printed.stdout).toContain('Noon.');
  expect(await read(`saved/${noteName}`)).toBe(printed.stdout.trimEnd());
  expect(saved).toMatchObject({ code: 1, stderr: expect.stringContaining('is a link') });
  expect(await readdir(join(cli.directory, 'elsewhere'))).toEqual([]);
  expect(await read('report.md')).toBe('Edited.');
});
