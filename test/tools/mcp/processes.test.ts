import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { commandOf, listProcesses } from '../../../src/local-server/processes.ts';
import { call, connect, odd, temporaryFolder } from './servers.ts';

const WORKER = `
  import { connectMcp } from '#dist/src/tools/mcp/connect-mcp.js';
  const { tools } = await connectMcp({ mcpServers: { odd: JSON.parse(process.argv[1]) } });
  const context = { abortSignal: new AbortController().signal, callRemainingMs: () => Infinity };
  process.stdin.on('data', () => process.exit());
  console.log((await tools.odd__pid.execute({}, context)).content[0].text);`;

/** A shell that stays as the parent of a server which ignores both the end of stdin and SIGTERM. */
function wrapped() {
  const { command, args } = odd('stubborn');
  return { command: 'sh', args: ['-c', '"$@"; true', 'sh', command, ...args] };
}

async function expectToEnd(pid: number) {
  await expect.poll(() => commandOf(pid), { timeout: 60_000 }).not.toContain('stubborn');
}

test('closing ends a stubborn server behind a shell', async () => {
  const { tools, close } = await connect({ odd: wrapped() });
  const pid = Number(await call(tools.odd__pid));
  expect(await commandOf(pid)).toContain('stubborn');
  await close();
  await expectToEnd(pid);
});

test.each(['exits', 'is killed with its whole group'])('a stubborn server ends when its worker %s', async (ending) => {
  const worker = spawn(process.execPath, ['--input-type=module', '-e', WORKER, JSON.stringify(wrapped())], {
    detached: true,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  onTestFinished(() => void worker.kill('SIGKILL'));
  const pid = Number(String(await once(worker.stdout, 'data')));
  expect(await commandOf(pid)).toContain('stubborn');
  if (ending === 'exits') worker.stdin.write('exit');
  else process.kill(-worker.pid!, 'SIGKILL');
  await expectToEnd(pid);
});

test('when one server will not start, the others are ended', async () => {
  const mark = join(await temporaryFolder(), 'started');
  const good = { command: 'sh', args: ['-c', 'touch "$0"; while :; do sleep 1; done', mark] };
  const bad = { command: 'sh', args: ['-c', 'until [ -e "$0" ]; do sleep 0.1; done', mark] };
  await expect(connect({ good, bad })).rejects.toThrow('"bad" did not start');
  const left = async () => (await listProcesses()).filter(({ command }) => command.includes(mark));
  await expect.poll(left, { timeout: 60_000 }).toEqual([]);
});
