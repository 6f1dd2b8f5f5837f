import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test, vi } from 'vitest';
import { subAgent, type Agent } from '../../src/index.ts';
import { scriptedModel, type ScriptedRequest } from '../../src/testing/index.ts';
import { callTo, gate, toolOf } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import { startOwnTimebox } from './own-timebox.ts';

setFlagsFromString('--expose-gc');
const collectGarbage = runInNewContext('gc');

const resultIn = ({ prompt }: ScriptedRequest) => (prompt.at(-1)!.content[0] as any).output?.value;

/** Calls `tool` once, and answers with its result. */
const relaying = (tool: string, input = {}) =>
  scriptedModel((request) => (resultIn(request) === undefined ? callTo(tool, input) : { text: resultIn(request) }));

const agentFor = (user: string, wait?: Promise<void>): Agent<string> => ({
  name: 'assistant',
  model: relaying('who'),
  tools: { who: toolOf(async () => (await wait, user)) },
});

test('runs whose agents have one name each get their own closures, sub-agents and hooks, on one task queue', async () => {
  const [timebox, { client }] = await Promise.all([startOwnTimebox(), startHarness()]);
  const allStarted = gate();
  const cleaned: string[] = [];
  const users = ['alice', 'bob', 'carol'];
  const runs = await Promise.all(
    users.map((user) => {
      const ask = subAgent(agentFor(user, allStarted.opened), { description: 'Knows the user.' });
      const cleanup = ({ result }: any) => cleaned.push(`${user} ${result.output}`);
      return timebox.start(
        { name: 'lead', model: relaying('ask', { prompt: 'Who?' }), tools: { ask }, cleanup },
        { prompt: 'Go.' },
      );
    }),
  );
  allStarted.open();

  expect(await Promise.all(runs.map((run) => run.output()))).toEqual(users);
  await Promise.all(runs.map((run) => run.hooks({ wait: true })));
  expect(cleaned.sort()).toEqual(['alice alice', 'bob bob', 'carol carol']);
  const queues = await Promise.all(
    runs.map(async ({ id }) => (await client.workflow.getHandle(id).describe()).taskQueue),
  );
  expect(new Set(queues).size).toBe(1);
});

test('a start with an id that is taken leaves the first run its agent', async () => {
  const timebox = await startOwnTimebox();
  const [id, refused] = [randomUUID(), gate()];
  const starts = await Promise.allSettled(
    ['alice', 'bob'].map((user) => timebox.start(agentFor(user, refused.opened), { id, prompt: 'Go.' })),
  );
  await expect(timebox.start(agentFor('carol'), { id, prompt: 'Go.' })).rejects.toMatchObject({ code: 'run_state' });
  refused.open();
  expect(starts.map(({ status }) => status)).toEqual(['fulfilled', 'rejected']);
  expect(await timebox.get(id).output()).toBe('alice');
});

test('no model call, tool or hook sees the async state of a caller', async () => {
  const storage = new AsyncLocalStorage<string>();
  const seen: unknown[] = [];
  const look = () => String(seen.push(storage.getStore()));
  const agent = {
    name: 'spy',
    instructions: look,
    model: scriptedModel((request) => (look(), resultIn(request) ? { text: 'Done.' } : callTo('look'))),
    tools: { look: toolOf(look) },
    report: look,
    cleanup: look,
  };
  const timebox = await storage.run('alice', () => startOwnTimebox());
  for (const user of ['alice', 'bob']) {
    await storage.run(user, async () => {
      await (await timebox.start(agent, { prompt: 'Go.' })).hooks({ wait: true });
      expect(storage.getStore()).toBe(user);
    });
  }
  expect(seen).toEqual(Array.from({ length: 12 }));
});

test.each<[string, (inner: Agent<string>) => Agent]>([
  ['a plain agent', (inner) => inner],
  ['an agent with a report and a hook', (inner) => ({ ...inner, report: () => 'alice', onComplete: () => {} })],
  [
    'an agent of phases',
    (inner) => ({ name: 'phases', phases: [{ agent: { ...inner, cleanup: () => {} }, share: 1 }] }),
  ],
])('%s is held while its run is open, and freed after it', async (_, wrap) => {
  const timebox = await startOwnTimebox();
  const checked = gate();
  const start = async () => {
    const inner = agentFor('alice', checked.opened);
    return { tools: new WeakRef(inner.tools!), run: await timebox.start(wrap(inner), { prompt: 'Go.' }) };
  };
  const { tools, run } = await start();
  const isHeld = () => (collectGarbage(), tools.deref() !== undefined);

  await expect.poll(async () => (await run.status()).toolCalls, PATIENTLY).toMatchObject([{ state: 'running' }]);
  expect(isHeld()).toBe(true);
  checked.open();
  expect(await run.output()).toBe('alice');
  await expect.poll(isHeld, PATIENTLY).toBe(false);
});

test('a worker whose cache holds less than its runs reads them again, and sends the model the same', async () => {
  async function work(cacheBytes?: number) {
    const { runs, store, startWorker } = await startHarness();
    const reads: string[] = [];
    const get = (key: string) => (reads.push(key), store.get(key));
    const model = scriptedModel([callTo('read'), callTo('read'), callTo('read'), { text: 'Done.' }]);
    const agent = { name: 'reader', model, tools: { read: toolOf(() => 'x'.repeat(30_000)) } };
    await startWorker([agent], { cacheBytes, store: { ...store, get } });
    expect(await (await runs.start(agent, { prompt: 'Go.' })).output()).toBe('Done.');
    return { sent: model.requests.at(-1)!.prompt, reads: reads.filter((key) => key.endsWith('tools/1.1.json')).length };
  }
  const [roomy, tight] = await Promise.all([work(), work(100_000)]);
  expect(roomy.reads).toBe(1);
  expect(tight.reads).toBeGreaterThan(1);
  expect(tight.sent).toEqual(roomy.sent);
});

test('a busy worker gives its runs fewer heartbeats, but leaves each half its time to recover in', async () => {
  const { runs, client, startWorker } = await startHarness();
  const model = scriptedModel(() => ({ after: '1h', text: 'Late.' }));
  await startWorker([{ name: 'slow', model }]);
  async function heartbeatSecondsOf(budget: string) {
    const handle = client.workflow.getHandle((await runs.start('slow', { prompt: 'Go.', budget })).id);
    const timeout = async () =>
      (await handle.fetchHistory())
        .events!.map((event) => event.activityTaskScheduledEventAttributes)
        .find((call) => call?.activityType!.name === 'timeboxCallModel')?.heartbeatTimeout;
    await expect.poll(timeout, PATIENTLY).toBeDefined();
    return Number((await timeout())!.seconds);
  }

  expect(await heartbeatSecondsOf('1h')).toBe(5);
  await Promise.all(Array.from({ length: 60 }, () => runs.start('slow', { prompt: 'Go.', budget: '1h' })));
  await expect.poll(() => model.requests.length, PATIENTLY).toBe(61);
  expect(await heartbeatSecondsOf('1h')).toBeGreaterThanOrEqual(15);
  expect(await heartbeatSecondsOf('20s')).toBeLessThanOrEqual(10);
});

test('a Timebox that closes as soon as it reads of an end leaves no workflow open', async () => {
  const [timebox, { client }] = await Promise.all([startOwnTimebox(), startHarness()]);
  const run = await timebox.start(agentFor('alice'), { prompt: 'Go.' });
  for await (const { type } of run.events()) if (type === 'run_ended') break;
  await timebox.close();
  expect((await client.workflow.getHandle(run.id).describe()).status.name).toBe('COMPLETED');
});

test('the id of a run that was terminated and then removed is free again', async () => {
  const [timebox, { client }] = await Promise.all([startOwnTimebox(), startHarness()]);
  const { id } = await timebox.start(agentFor('alice', gate().opened), { prompt: 'Go.' });
  for await (const { type } of timebox.get(id).events()) if (type === 'tool_call_started') break;
  await client.workflow.getHandle(id).terminate();
  await timebox.remove(id);
  const startAgain = () => timebox.start(agentFor('bob'), { id, prompt: 'Go.' });
  // Temporal deletes a workflow a moment after it is asked to.
  expect(await (await vi.waitFor(startAgain, PATIENTLY)).output()).toBe('bob');
});
