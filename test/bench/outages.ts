// How late a caller holds its result when the deadline passes with no worker or no server, or after thousands of steps.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { directoryStore, TimeboxClient, type RunResult } from '../../src/index.ts';
import { poll } from '../../src/local-server/poll.ts';
import { startWarm, type Rig } from './rig.ts';
import { spread } from './statistics.ts';
import type { Outcome } from './subjects/subject.ts';
import type { Played } from './task-model.ts';

type Fault = 'killed' | 'paused';

interface Options {
  runs?: number;
  /** The build of the command. */
  command: string;
}

/** Time for every run and command to start, and to reach the call that hangs. */
const LEAD_MS = 25_000;
const DEADLINE_EVERY_MS = 700;
const COMMANDS = 3;

/**
 * The worker's process fails while its runs wait on the model. The callers are another process, and `timebox attach`.
 * With a worker that stays `alive`, no result should be provisional.
 */
export async function noWorker(fault: Fault | 'alive', { runs = 30, command }: Options) {
  await using rig = await startWarm('Timebox');
  await using caller = await connectTo(rig);
  const tasks = hangingTasks(rig, runs);
  for (const task of tasks) void rig.run(task);
  await untilHanging(tasks);
  const library = tasks.map(({ id }) => caller.runs.get(id).result().then(outcomeOf));
  const commands = tasks.slice(0, COMMANDS).map(({ id }) => runCommand(rig, command, ['attach', id]));

  await sleep(LEAD_MS / 2);
  if (fault !== 'alive') rig.signal(fault === 'killed' ? 'SIGKILL' : 'SIGSTOP');
  return { library: summed(await Promise.all(library)), attach: summed(await Promise.all(commands)) };
}

/** The server fails while runs wait on the model. The callers are their own process, another one, and `timebox run`. */
export async function noServer(fault: Fault, { runs = 30, command }: Options) {
  await using rig = await startWarm('Timebox');
  await using caller = await connectTo(rig);
  const all = hangingTasks(rig, runs + COMMANDS);
  const [ofCommands, ofLibrary] = [all.slice(0, COMMANDS), all.slice(COMMANDS)];
  const flags = `--files docs --no-web --no-reserve --no-draft --model openai-compatible:scripted --base-url ${rig.model.url}`;
  const commands = ofCommands.map(({ id, budgetMs }) => {
    const deadline = new Date(Date.now() + budgetMs!).toISOString();
    return runCommand(rig, command, ['run', id, '--deadline', deadline, ...flags.split(' ')]);
  });
  const own = ofLibrary.map((task) => rig.run(task));
  await untilHanging(all);
  const other = ofLibrary.map(({ id }) => caller.runs.get(id).result().then(outcomeOf));

  await sleep(1000);
  await (fault === 'killed' ? rig.server.kill() : rig.server.pause());
  return {
    ownProcess: summed(await Promise.all(own)),
    otherProcess: summed(await Promise.all(other)),
    // The command's agent lacks the tool that the model asks for, so it has found nothing.
    run: summed(await Promise.all(commands)).callerLearns,
  };
}

/** One run whose model hangs after `steps`. Its deadline is then brought forward, since their time is not known before. */
export async function cutLongRun(hasWorker: boolean, steps: number) {
  await using rig = await startWarm('Timebox');
  await using caller = await connectTo(rig);
  const task = rig.model.add({ steps, ending: 'hang', budgetMs: 3_600_000, isUninspected: true });
  const own = rig.run(task);
  await untilHanging([task], task.budgetMs);
  const run = caller.runs.get(task.id);
  await run.setDeadline(new Date(Date.now() + 10_000));
  const other = run.result().then(outcomeOf);

  await sleep(5000);
  if (!hasWorker) rig.signal('SIGKILL');
  const { deadline, learnedAt, isProvisional = false } = await (hasWorker ? own : other);
  await other;
  const { toolCalls, abridged = false } = await run.status();
  return { callerLearnsMs: learnedAt - deadline, isProvisional, callsInStatus: toolCalls.length, abridged };
}

async function connectTo({ server, directory }: Rig) {
  const connection = await Connection.connect({ address: server.address });
  const runs = new TimeboxClient({ client: new Client({ connection }), store: directoryStore(directory) });
  return { runs, [Symbol.asyncDispose]: () => connection.close() };
}

function hangingTasks(rig: Rig, count: number) {
  return Array.from({ length: count }, (_, place) =>
    rig.model.add({ steps: 1, ending: 'hang', budgetMs: LEAD_MS + place * DEADLINE_EVERY_MS, isUninspected: true }),
  );
}

async function untilHanging(tasks: Played[], patienceMs = LEAD_MS - 3000) {
  const areHanging = async () => tasks.every(({ askedAt, steps }) => askedAt.length > steps);
  assert(await poll(areHanging, patienceMs), 'A run never reached the hang.');
}

/** The outcome is timed by the first byte of the command's result. */
async function runCommand({ server, directory }: Rig, main: string, args: string[]) {
  const own = { TEMPORAL_ADDRESS: server.address, TIMEBOX_STORE: directory, TIMEBOX_HOME: join(directory, 'home') };
  const child = spawn(process.execPath, [main, ...args, '--json'], { env: { ...process.env, ...own } });
  const printed = { stdout: '', stderr: '' };
  let learnedAt: number | undefined;
  child.stdout.on('data', (data) => ((learnedAt ??= Date.now()), (printed.stdout += data)));
  child.stderr.on('data', (data) => (printed.stderr += data));
  const [code] = await once(child, 'close');
  assert.equal(code, 124, printed.stderr);
  return { ...outcomeOf(JSON.parse(printed.stdout)), learnedAt: learnedAt! };
}

function outcomeOf({ deadline, provisional, workSoFar }: RunResult): Outcome {
  const learnedAt = Date.now();
  return { deadline: Date.parse(deadline!), learnedAt, isProvisional: provisional, hasWork: workSoFar !== null };
}

function summed(outcomes: Outcome[]) {
  const share = (field: keyof Outcome) =>
    `${outcomes.filter((outcome) => outcome[field]).length} of ${outcomes.length}`;
  return {
    callerLearns: spread(outcomes.map(({ learnedAt, deadline }) => learnedAt - deadline)),
    provisional: share('isProvisional'),
    withWork: share('hasWork'),
  };
}
