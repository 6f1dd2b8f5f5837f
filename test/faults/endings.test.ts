import { expect, test } from 'vitest';
import { subAgent, type Agent, type RunStatus, type Store } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { callTo, finishScriptedRun, gate, resultsIn, startScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider, type Script } from '../support/scripted-provider.ts';

const NO_SPACE = 'ENOSPC: no space left on device, write';

/** Starts a run whose worker's store does `fault.write` in place of each write, for as long as that is set. */
async function startOnFaultyStore(script: Script, settings: Partial<Agent> = {}) {
  const [provider, harness] = await Promise.all([startScriptedProvider(script), startHarness()]);
  const { store } = harness;
  const fault: { write?: () => Promise<never> } = {};
  const faulty: Store = {
    ...store,
    create: (key, data) => fault.write?.() ?? store.create(key, data),
    put: (key, data) => fault.write?.() ?? store.put(key, data),
  };
  await harness.startWorker([{ name: 'a', model: provider.model(), ...settings }], { store: faulty });
  const run = await harness.runs.start('a', { prompt: 'Go.', budget: '1h' });
  return { ...harness, provider, run, fault, [Symbol.asyncDispose]: () => provider.close() };
}

const full = () => Promise.reject(new Error(NO_SPACE));

test.for([
  ['a short answer', 'The answer.'],
  ['one that is too long for an ordinary result', 'word '.repeat(40_000).trim()],
])('when the disk fills, %s reaches the caller, and the record once there is room', async ([, text]) => {
  const { open, opened } = gate();
  await using scene = await startOnFaultyStore([{ hold: opened, text }]);
  const { provider, run, fault, store } = scene;
  await provider.waitForRequest();
  fault.write = full;
  open();

  expect(await run.result()).toMatchObject({
    status: 'completed',
    output: text,
    storeError: NO_SPACE,
    provisional: true,
  });

  fault.write = undefined;
  const lastEvent = async () => (await new RunRecord(store, run.id).readLog()).at(-1);
  await expect.poll(lastEvent, PATIENTLY).toMatchObject({ type: 'run_ended', status: 'completed' });
  expect((await run.transcript()).at(-1)).toMatchObject({ role: 'assistant', content: [{ text }] });
  expect(JSON.stringify(await eventsOf(run))).not.toContain('unstored');
  expect(provider.requests).toHaveLength(1);
});

test('a store that hangs does not cost the answer', async () => {
  const { open, opened } = gate();
  await using scene = await startOnFaultyStore([{ hold: opened, text: 'The answer.' }]);
  await scene.provider.waitForRequest();
  scene.fault.write = () => new Promise(() => {});
  open();

  expect(await scene.run.result()).toMatchObject({ output: 'The answer.', provisional: true });
});

test("the status names the store's fault for as long as it lasts, and the run then goes on", async () => {
  const [first, last] = [gate(), gate()];
  const script = [
    { hold: first.opened, ...callTo('look') },
    { hold: last.opened, text: 'Done.' },
  ];
  await using scene = await startOnFaultyStore(script, { tools: { look: toolOf(() => 'Seen.') } });
  const { provider, run, fault } = scene;
  const storeError = async () => (await run.status()).storeError;
  await provider.waitForRequest();
  fault.write = full;
  first.open();
  await expect.poll(storeError, PATIENTLY).toBe(NO_SPACE);

  fault.write = undefined;
  await provider.waitForRequest(2);
  await expect.poll(storeError, PATIENTLY).toBeUndefined();
  last.open();
  expect(await run.result()).not.toHaveProperty('provisional');
});

test.for(['completed', 'cancelled'])('nothing shows a run as %s before its report is there', async (ending) => {
  const [called, made] = [gate(), gate()];
  async function report() {
    called.open();
    await made.opened;
    return 'The report.';
  }
  const turn = ending === 'completed' ? { text: 'Raw.' } : { text: 'Raw.', end: 'hang' as const };
  const { run, runs, client, store, provider } = await startScriptedRun([turn], { report });
  await provider.waitForRequest();
  if (ending === 'cancelled') await run.cancel();
  await called.opened;

  const queried = await client.workflow.getHandle(run.id).query<RunStatus>('status');
  const listed = (await runs.list()).find(({ runId }) => runId === run.id);
  for (const status of [queried, await run.status(), listed]) {
    expect(status).toMatchObject({ status: 'running', output: null, partial: null });
  }
  expect((await new RunRecord(store, run.id).readLog()).map(({ type }) => type)).not.toContain('run_ended');

  made.open();
  await eventsOf(run);
  expect(await new RunRecord(store, run.id).report().read()).toBe('The report.');
  expect(await run.result()).toMatchObject({
    status: ending,
    [ending === 'completed' ? 'output' : 'partial']: 'The report.',
  });
});

test('a report that throws leaves the answer as it was, and a warning in the status and the events', async () => {
  const report = () => Promise.reject(new Error('No template.'));
  const { result, events } = await finishScriptedRun([{ text: 'Raw.' }], { report });

  const text = expect.stringMatching(/report.*No template\./);
  expect(result).toMatchObject({ output: 'Raw.', warnings: [text] });
  expect(events.slice(-2)).toMatchObject([{ type: 'warning', text }, { type: 'run_ended' }]);
});

test('instructions that throw are a warning, and are tried again', async () => {
  let isDown = true;
  const instructions = () => (isDown ? Promise.reject(new Error('The database is down.')) : 'Be brief.');
  const { run } = await startScriptedRun([{ text: 'Done.' }], { instructions, budget: '1h' });

  const warnings = async () => (await run.status()).warnings;
  await expect.poll(warnings, PATIENTLY).toEqual([expect.stringContaining('The database is down.')]);
  isDown = false;
  expect(await run.output()).toBe('Done.');
});

test('a parent reads the work of a cut child that does not report in time', async () => {
  const { open, opened } = gate();
  await using below = await startScriptedProvider([
    { ...callTo('look'), usage: { inputTokens: 700, outputTokens: 0 } },
    { text: 'Halfway', end: 'hang' },
  ]);
  const child = { name: 'child', model: below.model(), tools: { look: toolOf(() => 'A clue.') }, report: () => opened };
  const { run, requests } = await startScriptedRun([callTo('ask', { prompt: 'Dig.' }), { text: 'Done.' }], {
    tools: { ask: subAgent(child, { description: 'Digs.' }) },
    budget: '2m',
  });
  await below.waitForRequest(2);
  await run.finish();

  const result = await run.result();
  open();
  expect(result).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'failed' }] });
  expect(result.usage.inputTokens).toBeGreaterThan(700);
  expect(resultsIn(requests[1])).toEqual([expect.stringContaining('A clue.')]);
});
