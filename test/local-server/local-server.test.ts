import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdir, readFile, stat, symlink, utimes, writeFile } from 'node:fs/promises';
import { createServer as createHttp2Server } from 'node:http2';
import { createServer } from 'node:net';
import { delimiter, join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { spawnDevServer } from '../../src/local-server/dev-server-process.ts';
import { readKeeperState, writeKeeperState } from '../../src/local-server/keeper-protocol.ts';
import { leaseLocalServer, type LocalServerLease } from '../../src/local-server/local-server.ts';
import { findFreePort, LOOPBACK } from '../../src/local-server/loopback.ts';
import { commandOf, listProcesses } from '../../src/local-server/processes.ts';
import { prepareServerFiles } from '../../src/local-server/server-files.ts';
import { findTemporalBinary } from '../../src/local-server/temporal-binary.ts';
import { runWith, temporaryDirectory, writeShellScript } from './sandbox.ts';

const EVENTUALLY = { timeout: 30_000 };
let binary: string;

beforeAll(async () => {
  binary = await findTemporalBinary();
});
afterEach(() => {
  vi.unstubAllEnvs();
});

async function lease(home: string): Promise<LocalServerLease> {
  const held = await leaseLocalServer({ home });
  onTestFinished(() => held.release());
  return held;
}

async function startHolder(home: string): Promise<ChildProcess> {
  const code = 'console.log((await subject.leaseLocalServer({ home: process.env.TIMEBOX_HOME })).address)';
  const holder = runWith('local-server/local-server', code, { ...process.env, TIMEBOX_HOME: home });
  await once(holder.stdout!, 'data');
  return holder;
}

async function pidsOf(home: string, kind: 'keeper.js' | 'start-dev' | '' = ''): Promise<number[]> {
  const processes = await listProcesses();
  return processes.filter(({ command }) => command.includes(home) && command.includes(kind)).map(({ pid }) => pid);
}

async function killOnly(home: string, kind: 'keeper.js' | 'start-dev'): Promise<number> {
  const pids = await pidsOf(home, kind);
  expect(pids).toHaveLength(1);
  process.kill(pids[0]!, 'SIGKILL');
  return pids[0]!;
}

async function withClient<T>(address: string, use: (client: Client) => Promise<T>): Promise<T> {
  const connection = await Connection.connect({ address, connectTimeout: '30s' });
  return use(new Client({ connection })).finally(() => connection.close());
}

async function startRun(address: string): Promise<void> {
  await withClient(address, ({ workflow }) => workflow.start('idle', { workflowId: 'run', taskQueue: 'nobody' }));
}

async function runStatus(address: string): Promise<string> {
  return (await withClient(address, ({ workflow }) => workflow.getHandle('run').describe())).status.name;
}

async function putTemporalOnPath(script: string): Promise<void> {
  const directory = await temporaryDirectory();
  await writeShellScript(join(directory, 'temporal'), script);
  vi.stubEnv('PATH', directory + delimiter + process.env.PATH);
}

test('holders that start at once share one server, which ends with the last release', async () => {
  const home = await temporaryDirectory();
  const alias = join(await temporaryDirectory(), 'alias');
  await symlink(home, alias);

  const [first, second, last] = await Promise.all([lease(home), lease(alias), lease(home)]);
  expect([first.address, second.address]).toEqual([last.address, last.address]);
  expect(await pidsOf(home, 'start-dev')).toHaveLength(1);

  await Promise.all([first.release(), second.release()]);
  await startRun(last.address);
  await last.release();
  expect(await pidsOf(home)).toEqual([]);
});

test('a new home is private, and keeps its runs and a long retention from one server to the next', async () => {
  const home = join(await temporaryDirectory(), 'new');
  const first = await lease(home);
  await startRun(first.address);
  const [, { address }] = await Promise.all([first.release(), lease(home)]);

  expect((await stat(home)).mode & 0o777).toBe(0o700);
  expect(await runStatus(address)).toBe('RUNNING');
  const { config } = await withClient(address, (client) =>
    client.workflowService.describeNamespace({ namespace: 'default' }),
  );
  expect(Number(config?.workflowExecutionRetentionTtl?.seconds)).toBe(365 * 86_400);
});

test("Ctrl-C at the first holder's terminal leaves the server to the others, and a killed last holder ends it", async () => {
  const home = await temporaryDirectory();
  const first = await startHolder(home);
  const last = await startHolder(home);
  const before = await pidsOf(home);

  process.kill(-first.pid!, 'SIGINT');
  await once(first, 'close');
  await (await lease(home)).release();
  expect(await pidsOf(home)).toEqual(before);

  last.kill('SIGKILL');
  await expect.poll(() => pidsOf(home), EVENTUALLY).toEqual([]);
});

test.each([[['start-dev']], [['keeper.js']], [['start-dev', 'keeper.js']]] as const)(
  'after kill -9 of %j, one new server has the same address and runs',
  async (victims) => {
    const home = await temporaryDirectory();
    const holders = [await lease(home), await lease(home)] as const;
    await startRun(holders[0].address);
    const [oldServer] = await pidsOf(home, 'start-dev');

    for (const victim of victims) await killOnly(home, victim);
    await expect.poll(() => commandOf(oldServer!), EVENTUALLY).toBe('');
    // A keeper may start a server just before it is killed, which its successor then replaces.
    await expect.poll(() => pidsOf(home, 'start-dev'), EVENTUALLY).toHaveLength(1);
    expect(await runStatus(holders[0].address)).toBe('RUNNING');

    await Promise.all(holders.map((holder) => holder.release()));
    expect(await pidsOf(home)).toEqual([]);
  },
);

test('a release just after the keeper was killed still leaves no process', async () => {
  const home = await temporaryDirectory();
  const held = await lease(home);
  await killOnly(home, 'keeper.js');
  await held.release();
  expect(await pidsOf(home)).toEqual([]);
});

test('what a power cut leaves does not block a start, and the new owners of its pid and port are left alone', async () => {
  const home = await temporaryDirectory();
  const files = await prepareServerFiles(home);
  const stranger = spawn('sleep', ['600']);
  const port = await findFreePort();
  const onConnection = vi.fn<() => void>();
  const listener = createServer(onConnection).listen(port, LOOPBACK);
  onTestFinished(() => {
    stranger.kill();
    listener.close();
  });
  await writeKeeperState(files.state, { id: 'gone', pid: stranger.pid!, leasePort: port, serverPort: port });
  await mkdir(`${files.state}.lock`);
  await utimes(`${files.state}.lock`, 0, 0);
  await writeFile(files.unfinishedMarker, '');
  await writeFile(files.database, 'half a database');

  await startRun((await lease(home)).address);
  expect(await commandOf(stranger.pid!)).toBe('sleep 600');
  expect(onConnection).not.toHaveBeenCalled();
});

test.each(['', '{"id":', 'null', '{"id":""}'])('a state file holding %j counts as none', async (content) => {
  const { state } = await prepareServerFiles(await temporaryDirectory());
  await writeFile(state, content);
  expect(await readKeeperState(state)).toBeUndefined();
});

test('a server that the user runs on the same file is neither joined by a second nor killed', async () => {
  const home = await temporaryDirectory();
  const { database } = await prepareServerFiles(home);
  const theirs = await spawnDevServer({ binary, database, port: await findFreePort(), output: 'ignore' });
  onTestFinished(() => theirs.kill());
  const before = await pidsOf(home);

  await expect(lease(home)).rejects.toThrow(`process ${before[0]} is already serving`);
  expect(await pidsOf(home)).toEqual(before);
});

test("a server behind a wrapper script ends too, and never sees the holder's keys", async () => {
  const home = await temporaryDirectory();
  await putTemporalOnPath(`env > environment; "${binary}" "$@"; exit $?`);
  vi.stubEnv('OPENAI_API_KEY', 'a-secret');

  await (await lease(home)).release();
  expect(await pidsOf(home)).toEqual([]);
  expect(await readFile(join(home, 'server', 'environment'), 'utf8')).not.toContain('a-secret');
});

test('a server that listens before it is healthy has started only once it takes a call', async () => {
  const [idle, port] = [join(await temporaryDirectory(), 'idle'), await findFreePort()];
  await writeShellScript(idle, 'touch "$0.started"; exec sleep 600');
  // A real server is in this state only for a moment, so a stand-in answers on its port.
  const [unavailable, ok] = ['14', '0'];
  const statuses = [unavailable, unavailable, ok];
  const standIn = createHttp2Server((_request, response) => {
    response.addTrailers({ 'grpc-status': statuses.shift() });
    response.end(Buffer.alloc(5));
  });
  onTestFinished(() => void standIn.close());

  const starting = spawnDevServer({ binary: idle, database: 'unused', port, output: 'ignore' });
  await expect.poll(() => stat(`${idle}.started`), EVENTUALLY).toBeDefined();
  standIn.listen(port, LOOPBACK);
  await (await starting).kill();
  expect(statuses).toEqual([]);
});

test('a server that cannot start gives one line naming the log, and leaves no process', async () => {
  const home = await temporaryDirectory();
  await putTemporalOnPath('echo "disk on fire" >&2; exit 7');
  const { log } = await prepareServerFiles(home);

  await expect(lease(home)).rejects.toMatchObject({
    code: 'local_server_failed',
    message: expect.stringMatching(/^.*exit code 7.*server\.log.*$/),
  });
  expect(await readFile(log, 'utf8')).toContain('disk on fire');
  expect(await pidsOf(home)).toEqual([]);
});

test.each(['file/home', 'what?'])('a home at %s is refused, naming TIMEBOX_HOME', async (name) => {
  const directory = await temporaryDirectory();
  await writeFile(join(directory, 'file'), '');
  await expect(lease(join(directory, name))).rejects.toThrow('Set TIMEBOX_HOME');
});
