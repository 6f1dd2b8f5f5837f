import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { readLaunch } from '../../src/host/launch.ts';
import { directoryStore } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { startCli } from '../support/cli.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { readFixtures, restore, type Fixture } from './fixture.ts';
import { BATCH, LAUNCH, SCRIPTED_EMBEDDER } from './host-scenarios.ts';

const fixtures = readFixtures();
const fixtureOf = (name: string) => new Map(fixtures).get(`${name}.json.gz`)!;
/** A scenario's fixtures have one run id, so each moment gets a store of its own. */
const momentOf = (name: string) => name.slice(name.indexOf('.'));
const moments = [...new Set(fixtures.map(([name]) => momentOf(name)))];

async function startWith(...names: string[]) {
  const harness = await startHarness();
  for (const name of names) await restore(fixtureOf(name), harness.store);
  return harness;
}

test.each(moments)('each record in *%s opens whole, is listed, and can be resumed', async (moment) => {
  await using provider = await startScriptedProvider(() => ({ text: 'Resumed.' }));
  const { runs, store, startWorker } = await startHarness();
  await startWorker([{ name: 'next', model: provider.model() }]);
  const own = fixtures.filter(([name]) => momentOf(name) === moment);
  await Promise.all(own.map(([, fixture]) => restore(fixture, store)));
  const listed = await runs.list({ limit: 1000 });

  async function expectWhole({ status, transcript, artifacts, hooks = {} }: Fixture) {
    const run = runs.get(status.runId);
    // Temporal knows nothing of these runs, so one that was in flight reads as terminated.
    const { agent, startedAt, deadline, steps, usage } = status;
    const expected = status.status === 'running' ? { agent, startedAt, deadline, steps, usage } : status;
    expect(await run.status()).toMatchObject(expected);
    expect(listed.find(({ runId }) => runId === run.id)).toMatchObject(expected);
    expect((await run.transcript()).slice(0, transcript.length)).toEqual(transcript);
    expect((await eventsOf(run)).at(-1)).toMatchObject({ type: 'run_ended' });
    expect(await run.hooks()).toMatchObject(hooks);

    const resumed = await runs.start('next', { resume: run.id });
    expect(await resumed.output()).toBe('Resumed.');
    expect(await resumed.artifacts()).toEqual(artifacts);
  }
  await Promise.all(
    own.map(([name, fixture]) => expectWhole(fixture).catch((cause) => Promise.reject(new Error(name, { cause })))),
  );
});

test('a chat gives the messages that it gave, with the same signed id for its approval', async () => {
  const { runs } = await startWith('chat');
  const { uiMessages } = fixtureOf('chat');
  expect(uiMessages).toHaveLength(4);
  expect(await runs.get('chat').uiMessages()).toMatchObject(uiMessages!);
});

test('a run that resumes a stored one gets its context, given or inherited, and its labels', async () => {
  const { runs, startWorker } = await startWith('context', 'labels');
  const model = scriptedModel(() => ({ text: 'Resumed.' }));
  const contextSchema = z.object({ user: z.string() }).optional();
  await startWorker([{ name: 'next', model, contextSchema, report: ({ context }) => context?.user ?? 'nobody' }]);
  const resume = async (id: string) => (await runs.start('next', { resume: id })).result();

  expect(await Promise.all(['context-first', 'context', 'labels'].map(resume))).toMatchObject([
    { output: 'ada' },
    { output: 'ada' },
    { output: 'nobody', labels: { team: 'search', région: '' } },
  ]);
});

test('a stored index finds a run by its labels and its words', async () => {
  expect(Object.keys(fixtureOf('labels').files)).toContainEqual(expect.stringMatching(/^index\//));
  const { runs } = await startWith('labels', 'summary');
  expect(await runs.list({ labels: { team: 'search' } })).toMatchObject([{ runId: 'labels' }]);
  expect(await runs.list({ search: 'ferry', status: 'completed' })).toMatchObject([{ runId: 'labels' }]);
});

test('the batches after a stored summary are folded onto it', async () => {
  const { files, status } = fixtureOf('summary.in-flight');
  const keys = Object.keys(files);
  const { summary } = JSON.parse(atob(files[keys.find((key) => key.endsWith('/summary.json'))!]!));
  expect(summary.state.steps).toBeLessThan(status.steps);

  const { runs } = await startWith('summary.in-flight');
  const { steps, toolCalls } = await runs.get('summary').status();
  expect([steps, toolCalls.slice(0, -1)]).toEqual([status.steps, status.toolCalls.slice(0, -1)]);
});

test("a start with ifExists: 'attach' gives the stored run", async () => {
  const { runs } = await startWith('if-exists');
  const run = await runs.start('if-exists', { id: 'if-exists', prompt: 'Once more.', ifExists: 'attach' });
  expect(await run.result()).toMatchObject(fixtureOf('if-exists').status);
});

test('the same call finds a stored batch, and runs only the inputs that are left', async () => {
  await using provider = await startScriptedProvider(() => ({ text: 'New.' }));
  const { runs, startWorker } = await startWith('batch');
  const agent = BATCH.agentOn(provider.model());
  await startWorker([agent]);

  const batch = runs.map(agent, BATCH.inputs);
  expect(await batch.results()).toMatchObject(['Recorded.', 'New.', 'New.'].map((output) => ({ run: { output } })));
  expect(await batch.status()).toMatchObject({ found: 'unfinished', endedBefore: 1 });
  expect(provider.requests).toHaveLength(2);
});

test('a launch in format 1 is resumed with its model and its files', async () => {
  const cli = await startCli([{ text: 'Resumed.' }]);
  const store = directoryStore(join(cli.home, 'records'));
  await restore(fixtureOf('cut-tools'), store);
  await cli.write('notes.md', 'Notes.');
  const model = { name: 'openai-compatible:scripted', baseUrl: cli.provider.url };
  const launch = { format: 1, cwd: cli.directory, method: 'loop', files: [join(cli.directory, 'notes.md')], model };
  await new RunRecord(store, 'cut-tools').folder.json('launch').replace(launch);

  expect(await cli.run(['resume', 'cut-tools'])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('Resumed.'),
  });
  expect(cli.provider.requests[0]!.toolNames).toContain('search_documents');
});

test('a launch in format 4 is known by its signature, and is resumed with its fallback, embedder and prices', async () => {
  const search = { toolCalls: [{ name: 'search_documents', input: { query: 'boat' } }] };
  const cli = await startCli(({ body, messages }) => {
    if (body.model === 'first') return { status: 503 };
    return messages.at(-1)!.role === 'tool' ? { text: 'Resumed.' } : search;
  });
  const store = directoryStore(join(cli.home, 'records'));
  await restore(fixtureOf('launch-4'), store);
  await cli.write('home/keys/launch.json', JSON.stringify(LAUNCH.key));
  vi.stubEnv('TIMEBOX_HOME', cli.home);
  onTestFinished(() => void vi.unstubAllEnvs());
  const record = new RunRecord(store, 'launch-4');
  const { launch, isOwn } = (await readLaunch(record))!;
  expect([launch.format, isOwn]).toEqual([4, true]);

  // Moving it to this test's folder and provider breaks the signature.
  const moved = JSON.stringify(launch)
    .replaceAll(LAUNCH.folder, cli.directory)
    .replaceAll(/http:[^"]+/g, cli.provider.url);
  await record.folder.json('launch').replace(JSON.parse(moved));
  await Promise.all([cli.write('ferry.md', LAUNCH.note), cli.write('embed.mjs', SCRIPTED_EMBEDDER)]);
  const { stdout } = await cli.run(['resume', 'launch-4', '--trust', '--json']);
  const { output, usage } = JSON.parse(stdout);
  expect(output).toContain('Resumed.');
  expect(usage.cost).toBeCloseTo((3 * usage.inputTokens + 4 * usage.outputTokens) / 1e6, 9);
  expect(await readFile(join(cli.directory, 'embedded'), 'utf8')).toContain('boat');
});
