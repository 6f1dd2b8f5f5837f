import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { readChild } from '../../activities/read-child.ts';
import { subAgent, type Agent } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { callTo, gate, resultsIn, startScriptedRun } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';
import { startScriptedProvider, type Turn } from '../support/scripted-provider.ts';

const PROVISIONAL = { provisional: true, workerUnavailable: true };
const CUT = { status: 'interrupted', reason: 'max_wall_clock_exceeded', output: null, ...PROVISIONAL };
const HOUR_MS = 3_600_000;
const LOOK = { toolCalls: [{ name: 'look' }] };
const look = { inputSchema: z.object({}), execute: () => 'Seen.' };

/** A run of an hour whose worker and caller lose the server just as the model is asked for the last of `turns`. */
async function loseServerAt(turns: Turn[], agent: Partial<Agent> | ((loseServer: () => void) => Partial<Agent>)) {
  const relay = await startRelay(Number(inject('temporalAddress').split(':')[1]));
  onTestFinished(() => relay.close());
  const { runs, store, startWorker } = await startHarness({ address: `127.0.0.1:${relay.port}` });
  let reply!: () => void;
  const hold = new Promise<void>((resolve) => (reply = resolve));
  const provider = await startScriptedProvider((_, index) =>
    index < turns.length ? { ...turns[index], ...(index === turns.length - 1 && { hold }) } : { silent: true },
  );
  onTestFinished(async () => {
    vi.restoreAllMocks();
    relay.set('pass');
    await provider.close();
  });

  const loseServer = () => relay.set('drop');
  const parts = typeof agent === 'function' ? agent(loseServer) : agent;
  await startWorker([{ name: 'a', model: provider.model(), ...parts }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: HOUR_MS });
  await provider.waitForRequest(turns.length);
  const record = new RunRecord(store, run.id);

  /** Lets the reply come, and once `file` is stored, has the caller's clock pass the deadline. */
  async function resultOnceStored(file: { read(): Promise<unknown> }, edit?: () => Promise<unknown>) {
    if (typeof agent !== 'function') loseServer();
    reply();
    await expect.poll(() => file.read(), PATIENTLY).toBeDefined();
    await edit?.();
    const now = Date.now;
    vi.spyOn(Date, 'now').mockImplementation(() => now() + HOUR_MS);
    return run.result();
  }
  return { runs, run, record, resultOnceStored };
}

test('an answer that was stored in time completes the run, in its result, status, list and transcript', async () => {
  const { runs, run, record, resultOnceStored } = await loseServerAt([LOOK, { text: 'Done.' }], { tools: { look } });

  const result = await resultOnceStored(record.reply(2));

  expect(result).toMatchObject({ status: 'completed', output: 'Done.', forced: false, steps: 2, ...PROVISIONAL });
  expect(Date.parse(result.endedAt)).toBeLessThan(Date.parse(result.deadline!));
  expect(await run.status()).toEqual(result);
  expect(await runs.list({ status: 'completed' })).toEqual([result]);
  expect((await run.transcript()).at(-1)).toMatchObject({ role: 'assistant', content: [{ text: 'Done.' }] });
});

test('an answer that came after the deadline does not count', async () => {
  const { record, resultOnceStored } = await loseServerAt([{ text: 'Late.' }], {});
  const file = record.reply(1);
  const makeLate = async () => file.replace({ ...(await file.require()), finishedAt: Date.now() + HOUR_MS });
  expect(await resultOnceStored(file, makeLate)).toMatchObject({ ...CUT, steps: 0 });
});

test('a hand-over summary that was stored in time is the output of a run that is out of steps', async () => {
  const { record, resultOnceStored } = await loseServerAt([LOOK, { text: 'Half way.' }], {
    tools: { look },
    maxSteps: 1,
  });
  const summary = { reason: 'exceeded_max_steps', output: 'Half way.', forced: true };
  expect(await resultOnceStored(record.reply(2))).toMatchObject({ ...summary, ...PROVISIONAL });
});

test('an answer that does not fit the schema is only partial text', async () => {
  const output = z.object({ count: z.number() }) as never;
  const { record, resultOnceStored } = await loseServerAt([{ text: 'Three.' }], { output });
  expect(await resultOnceStored(record.reply(1))).toMatchObject({ ...CUT, partial: 'Three.' });
});

test("an answer that was written before the user's latest message is only partial text", async () => {
  const { run, record, resultOnceStored } = await loseServerAt([{ text: 'In English.' }], {});
  await run.say('In French.');
  for await (const { type } of run.events()) if (type === 'message_queued') break;
  expect(await resultOnceStored(record.reply(1))).toMatchObject({ ...CUT, partial: 'In English.' });
});

test('a draft that was stored in time is the draft, and no answer', async () => {
  const agent = { tools: { look }, draft: true, draftAt: [0] };
  const { record, resultOnceStored } = await loseServerAt([LOOK, { text: 'So far.' }], agent);
  expect(await resultOnceStored(record.reply(2))).toMatchObject({ ...CUT, draft: { output: 'So far.', step: 1 } });
});

test("a tool's result that was stored in time is its result", async () => {
  const { run, record, resultOnceStored } = await loseServerAt([LOOK], (loseServer) => ({
    tools: { look: { ...look, execute: () => (loseServer(), 'Seen.') } },
  }));

  expect(await resultOnceStored(record.result('1.1'))).toMatchObject({
    ...CUT,
    toolCalls: [{ state: 'succeeded' }],
    workSoFar: { found: [{ tool: 'look', text: 'Seen.' }] },
  });
  expect((await run.transcript()).at(-1)).toMatchObject({ role: 'tool', content: [{ output: { value: 'Seen.' } }] });
});

test("a sub-agent's answer that was stored in time is its call's result", async () => {
  const tools = { ask: subAgent({ name: 'helper' }, { description: 'Helps.' }) };
  const turns = [{ toolCalls: [{ name: 'ask', input: { prompt: 'Help.' } }] }, { text: 'Helped.' }];
  const { run, record, resultOnceStored } = await loseServerAt(turns, { tools });
  await expect.poll(() => record.readLog(), PATIENTLY).toContainEqual(expect.objectContaining({ id: '1.1' }));

  expect(await resultOnceStored(record.sibling(`${run.id}:1.1`).reply(1))).toMatchObject({
    ...CUT,
    toolCalls: [{ state: 'succeeded' }],
    workSoFar: { found: [{ tool: 'ask', text: 'Helped.' }] },
  });
});

test.for([
  ['last', 2, { status: 'completed', output: 'Phase 2.', partial: null, ...PROVISIONAL }],
  ['first', 1, { ...CUT, partial: 'Phase 1.' }],
] as const)('the stored answer of the %s phase counts as what it is to the run', async ([, step, expected]) => {
  const phases = [
    { agent: { name: 'one' }, share: 1 },
    { agent: { name: 'two' }, share: 1 },
  ] as const;
  const turns = [{ text: 'Phase 1.' }, { text: 'Phase 2.' }].slice(0, step);
  const { run, record, resultOnceStored } = await loseServerAt(turns, { phases });
  await expect.poll(() => record.readLog(), PATIENTLY).toContainEqual(expect.objectContaining({ id: `${step}.1` }));

  expect(await resultOnceStored(record.sibling(`${run.id}:${step}.1`).reply(1))).toMatchObject(expected);
});

test("a parent that cuts a child reads the child's stored answer, though the child has not reported it", async () => {
  const [reporting, reported] = [gate(), gate()];
  await using below = await startScriptedProvider([{ text: 'Helped.' }]);
  const child = { name: 'helper', model: below.model(), report: () => (reporting.open(), reported.opened) };
  const { run, requests } = await startScriptedRun([callTo('ask', { prompt: 'Help.' }), { text: 'Done.' }], {
    tools: { ask: subAgent(child, { description: 'Helps.' }) },
    budget: '2m',
  });
  await reporting.opened;
  await run.finish();

  const result = await run.result();
  reported.open();
  expect(result).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });
  expect(resultsIn(requests[1])).toEqual(['Helped.']);
});

test("a parent reads a child's stored tool result, unless it came after the child's deadline", async () => {
  const { run, record, resultOnceStored } = await loseServerAt([LOOK], (loseServer) => ({
    tools: { look: { ...look, execute: () => (loseServer(), 'Seen.') } },
  }));
  await resultOnceStored(record.result('1.1'));
  const { finishedAt } = await record.result('1.1').require();
  const readBy = (deadline: number) => readChild(record.folder.store, { runId: run.id, deadline, now: Date.now() });

  const [inTime, late] = [await readBy(finishedAt + 1), await readBy(finishedAt)];
  expect(inTime).toMatchObject({ reason: CUT.reason, handover: expect.stringContaining('Result of look: Seen.') });
  expect(late).toMatchObject({ reason: CUT.reason, handover: expect.not.stringContaining('Seen.') });
});
