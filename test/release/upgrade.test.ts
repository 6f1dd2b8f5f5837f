// The release starts runs and is killed in the middle of them. The present code then finishes them, in the same home.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listProcesses } from '../../src/local-server/processes.ts';
import { PATIENTLY } from '../support/cli.ts';
import type { Reading } from './programs/read.ts';
import { skipWithoutRelease, startProject, type Project } from './project.ts';
import { scriptWithout, turnOf, turnsOf } from './scripted-runs.ts';

skipWithoutRelease();

interface Case {
  answer: string;
  /** The agents whose turns it takes. */
  agents: string[];
  /** The model call in which it is killed. No other may be made twice. */
  cutTurn?: string;
  /** What its tools have done by the kill, and what they do after it. */
  effects: [before: string[], after: string[]];
  /** The state of each of its own tool calls at the kill. */
  calls: string[];
}

const CASES = {
  loop: {
    answer: 'Looped.',
    agents: ['loop'],
    cutTurn: 'loop 2',
    effects: [['loop-1'], ['loop-2']],
    calls: ['succeeded'],
  },
  // The tool that sends the parcel is idempotent, and so runs again. The one that sends the letter is not.
  children: {
    answer: 'Asked.',
    agents: ['children', 'quick', 'slow'],
    effects: [['quick', 'slow', 'parcel'], ['parcel']],
    calls: ['succeeded', 'running'],
  },
  phases: {
    answer: 'Three.',
    agents: ['first', 'second', 'third'],
    effects: [['first', 'letter'], ['third']],
    calls: ['succeeded', 'running'],
  },
  approval: {
    answer: 'Paid.',
    agents: ['approval'],
    effects: [['bill'], ['Bob']],
    calls: ['succeeded', 'awaiting_approval'],
  },
} satisfies Record<string, Case>;

type Name = keyof typeof CASES;
const NAMES = Object.keys(CASES) as Name[];
const caseOf = (name: Name): Case => CASES[name];
const cutTurnsOf = (names: Name[]) => names.flatMap((name) => caseOf(name).cutTurn ?? []);

describe('by the command', () => {
  test.each(NAMES)('%s: attach finishes the run', async (name) => {
    const project = await startWith([name]);
    const started = project.start('run', 'Go.', ...flagsFor(name));
    const before = await atCrashPoint(project, [name]);
    await kill(started);

    await upgrade(project);
    if (name === 'approval') await project.timebox('approve', name, '2.1');
    expect(await project.timebox('attach', name)).toBe(`${CASES[name].answer}\n`);
    await expectFinishedOnce(project, [name], before);
  });

  test('the next server finishes a detached run', async () => {
    const project = await startWith(['children']);
    const serverFlags = ['--agent', 'loop.mjs'];
    const server = await project.serve(serverFlags);
    await project.timebox('run', 'Go.', ...flagsFor('children'), '--detach');
    const before = await atCrashPoint(project, ['children']);
    await killDetached(server, 'children');

    await upgrade(project);
    const { url } = await project.serve(serverFlags);
    const hasEnded = async () => (await effectsOf(project)).includes('children completed');
    await expect.poll(hasEnded, PATIENTLY).toBe(true);
    expect(await (await fetch(`${url}/api/runs/children`)).json()).toMatchObject({ output: 'Asked.' });
    await expectFinishedOnce(project, ['children'], before);
  });

  test("attach finishes a run of the built-in agent, with the release's findings and sources", async () => {
    const project = await startProject(scriptWithout('investigate 3'));
    await Promise.all([project.compile('read.ts'), project.write('ferry.md', 'The ferry leaves at noon.')]);
    const flags = [
      '--id',
      'research',
      '--budget',
      '90m',
      '--files',
      'ferry.md',
      '--model',
      'openai-compatible:scripted',
    ];
    const started = project.start('run', 'When does the ferry leave?', ...flags);
    await expect.poll(() => turnsTaken(project), PATIENTLY).toContain('investigate 3');
    const before = await read(project);
    await kill(started);

    await upgrade(project);
    expect(await project.timebox('attach', 'research')).toMatch(/^The ferry leaves at noon\..*ferry\.md/s);
    expect(turnsTaken(project)).toEqual([...turnsOf('plan', 'lead', 'investigate', 'write'), 'investigate 3'].sort());
    expect(project.provider.requests.at(-1)!.messages[0]!.text).toContain('It leaves at noon.');
    expectCarriedOn(await read(project), before);
  });
});

test('by the library: attach finishes a loop, children, phases and an approval in one process', async () => {
  const project = await startWith(NAMES);
  const started = project.node(['work.js', 'start', ...NAMES]);
  const before = await atCrashPoint(project, NAMES);
  await kill(started);

  await upgrade(project);
  const answers = JSON.parse(await project.outputOf(['work.js', 'attach', ...NAMES]));
  expect(answers).toEqual(NAMES.map((name) => CASES[name].answer));
  await expectFinishedOnce(project, NAMES, before);
});

async function startWith(names: Name[]) {
  const project = await startProject(scriptWithout(...cutTurnsOf(names)));
  await project.compile('work.ts', 'read.ts');
  for (const name of NAMES) {
    await project.write(`${name}.mjs`, `import { agents } from './agents.js'; export default agents.${name};`);
  }
  return project;
}

function flagsFor(name: Name) {
  return ['--agent', `${name}.mjs`, '--id', name, '--budget', '90m'];
}

/** Waits until each run is where it is to be killed, and returns what the release reads of them there. */
async function atCrashPoint(project: Project, names: Name[]) {
  const effects = names.flatMap((name) => CASES[name].effects[0]).sort();
  await expect.poll(() => effectsOf(project), PATIENTLY).toEqual(effects);
  await expect.poll(() => turnsTaken(project), PATIENTLY).toEqual(expect.arrayContaining(cutTurnsOf(names)));
  let reading!: Reading;
  const readCalls = async () => {
    reading = await read(project);
    return names.map((name) => reading.runs[name]!.status.toolCalls.map(({ state }) => state));
  };
  await expect.poll(readCalls, PATIENTLY).toEqual(names.map((name) => CASES[name].calls));
  return reading;
}

async function kill({ child, ended }: ReturnType<Project['node']>) {
  child.kill('SIGKILL');
  await ended;
}

/** The run's own process would stop in good order when its server died, so it is killed while the server is held still. */
async function killDetached(server: ReturnType<Project['node']>, id: string) {
  const { pid } = server.child;
  const children = (await readFile(`/proc/${pid}/task/${pid}/children`, 'utf8')).split(' ').map(Number);
  const own = (await listProcesses()).find((each) => children.includes(each.pid) && each.command.endsWith(` ${id}`));
  server.child.kill('SIGSTOP');
  process.kill(own!.pid, 'SIGKILL');
  await kill(server);
}

async function upgrade(project: Project) {
  await project.upgrade();
  await project.write('released', '');
}

async function expectFinishedOnce(project: Project, names: Name[], before: Reading) {
  expect(project.provider.problems).toEqual([]);
  expect(turnsTaken(project)).toEqual(
    [...names.flatMap((name) => turnsOf(...CASES[name].agents)), ...cutTurnsOf(names)].sort(),
  );
  expect(await effectsOf(project)).toEqual(
    names.flatMap((name) => [...CASES[name].effects.flat(), `${name} completed`]).sort(),
  );
  expectCarriedOn(await read(project), before);
}

/** Each run and child has completed under the deadline that it had, and still holds all that it held. */
function expectCarriedOn(after: Reading, before: Reading) {
  const idsOf = ({ list }: Reading) => list.map(({ runId }) => runId).sort();
  expect(idsOf(after)).toEqual(idsOf(before));
  for (const [id, { status, transcript, artifacts }] of Object.entries(before.runs)) {
    const { startedAt, deadline } = status;
    const now = after.runs[id]!;
    expect(deadline).not.toBeNull();
    expect(now.status).toMatchObject({ runId: id, status: 'completed', forced: false, startedAt, deadline });
    expect(now.artifacts).toMatchObject(artifacts);
    expect(now.transcript.slice(0, transcript.length)).toEqual(transcript);
    expect([now.events[0]!.type, now.events.at(-1)!.type]).toEqual(['run_started', 'run_ended']);
  }
}

async function read(project: Project): Promise<Reading> {
  return JSON.parse(await project.outputOf(['read.js']));
}

function turnsTaken({ provider }: Project) {
  return provider.requests.map(turnOf).sort();
}

async function effectsOf({ directory }: Project) {
  const text = await readFile(join(directory, 'effects'), 'utf8').catch(() => '');
  return text.split('\n').filter(Boolean).sort();
}
