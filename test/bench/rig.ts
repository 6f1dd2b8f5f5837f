import assert from 'node:assert/strict';
import { execFileSync, fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { listProcesses } from '../../src/local-server/processes.ts';
import { startDevServer } from '../support/dev-server.ts';
import { fromCondaForge } from '../support/programs.ts';
import type { Outcome, Settings, Subject, Task } from './subjects/subject.ts';
import { startTaskModel } from './task-model.ts';

const MODULES = {
  Timebox: 'subjects/timebox.ts',
  'Timebox, no disk': 'subjects/timebox-in-memory.ts',
  'Timebox, neither': 'subjects/timebox-alone.ts',
  'Temporal AI SDK': 'peers/temporal.ts',
  LangGraph: 'peers/langgraph.ts',
  'LangGraph, delta channel': 'peers/langgraph-delta.ts',
  'AI SDK loop': 'peers/plain.ts',
  Bare: 'subjects/bare.ts',
};

export type SubjectName = keyof typeof MODULES;
export type Rig = Awaited<ReturnType<typeof startRig>>;

const pathOf = (name: string) => fileURLToPath(new URL(name, import.meta.url));

/** Every subject runs on one Node, which the peers need to be 22.18 or later. Installs them for a peer. */
async function prepareNode(name: SubjectName) {
  const node = process.features.typescript ? process.execPath : await fromCondaForge('nodejs=22', 'node');
  const isPeer = MODULES[name].startsWith('peers/');
  if (isPeer && !existsSync(pathOf('peers/node_modules/better-sqlite3/build/Release/better_sqlite3.node'))) {
    console.error('Installing the peers.');
    const env = {
      ...process.env,
      PATH: dirname(node) + delimiter + process.env.PATH,
      npm_config_nodedir: dirname(dirname(node)),
    };
    for (const command of ['ci --ignore-scripts --no-audit --no-fund', 'rebuild better-sqlite3']) {
      execFileSync('npm', command.split(' '), { cwd: pathOf('peers'), env, stdio: ['ignore', 2, 2] });
    }
  }
  return node;
}

/** A new Temporal server, the scripted model, and one subject in a process of its own. */
export async function startRig(name: SubjectName, { tuned = true } = {}) {
  const node = await prepareNode(name);
  const [server, model, directory] = await Promise.all([
    startDevServer({ tuned }),
    startTaskModel(),
    mkdtemp(join(tmpdir(), 'timebox-bench-')),
  ]);
  const settings: Settings = { modelUrl: model.url, address: server.address, taskQueue: randomUUID(), directory };
  let subject = await startSubject(node, name, settings);

  return {
    model,
    server,
    directory,
    signal: (signal: 'SIGKILL' | 'SIGSTOP') => subject.signal(signal),
    run: (task: Task) => subject.call<Outcome & { askedAt?: number[] }>('run', task),
    stored: (id: string) => subject.call<Awaited<ReturnType<NonNullable<Subject['stored']>>>>('stored', id),
    peakBytes: () => subject.call<number>('peakBytes'),
    heapBytes: () => subject.call<number>('heapBytes'),
    /** The processor time that the subject and the server have used so far. */
    async processorMs() {
      const port = ` --port ${server.address.split(':')[1]} `;
      const servers = (await listProcesses()).filter(({ command }) => command.includes(port));
      return { subject: processorMsOf([subject.pid]), server: processorMsOf(servers.map(({ pid }) => pid)) };
    },
    /** Kills the subject, starts it again at once, and does whatever else it needs to go on with a run. */
    async crash(id: string) {
      await subject.kill();
      subject = await startSubject(node, name, settings);
      void subject.call('recover', id);
    },
    async [Symbol.asyncDispose]() {
      await Promise.all([subject.kill(), server.stop()]);
      model.close();
      await rm(directory, { recursive: true, force: true });
    },
  };
}

async function startSubject(execPath: string, name: SubjectName, settings: Settings) {
  const args = [new URL(MODULES[name], import.meta.url).href, JSON.stringify(settings)];
  const env = { ...process.env, LANGSMITH_TRACING: 'false', LANGCHAIN_TRACING_V2: 'false' };
  const child = fork(pathOf('subjects/subject-main.ts'), args, {
    execPath,
    execArgv: ['--expose-gc'],
    env,
    stdio: ['ignore', 'ignore', 'pipe', 'ipc'],
  });
  let said = '';
  child.stderr!.on('data', (data: Buffer) => (said = (said + data.toString()).slice(-2000)));
  const exited = once(child, 'exit');
  const died = exited.then(
    () => new Promise<never>((_, reject) => child.killed || reject(new Error(`${name} died: ${said}`))),
  );
  let calls = 0;

  const answers = new Map<number, (answer: { value: never; error?: string }) => void>();
  child.on('message', (answer: { call: number; value: never }) => answers.get(answer.call)!(answer));
  const answerTo = <Value>(call: number) =>
    Promise.race([
      died,
      new Promise<Value>((resolve, reject) =>
        answers.set(call, ({ value, error }) => (error ? reject(new Error(error)) : resolve(value))),
      ),
    ]);
  await answerTo(0);
  return {
    pid: child.pid!,
    call<Value>(method: string, argument?: unknown) {
      // A closed channel follows from an earlier failure, which is the one to report.
      child.send({ call: ++calls, method, argument }, () => {});
      return answerTo<Value>(calls);
    },
    signal: (signal: NodeJS.Signals) => void child.kill(signal),
    kill: () => (child.kill('SIGKILL'), exited),
  };
}

/** Linux gives a process's user and system time as the 14th and 15th fields, in hundredths of a second. */
function processorMsOf(pids: number[]) {
  const ticks = pids.flatMap((pid) =>
    readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]!.split(' ').slice(11, 13),
  );
  return 10 * ticks.reduce((sum, text) => sum + Number(text), 0);
}

/** A rig whose subject has made one run, so that its code is loaded and compiled. */
export async function startWarm(name: SubjectName, options?: { tuned: boolean }, steps = 50) {
  const rig = await startRig(name, options);
  assert.equal((await rig.run(rig.model.add({ steps }))).error, undefined);
  return rig;
}
