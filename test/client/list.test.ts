import { randomUUID } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { defineAgent, subAgent, TimeboxClient, type ListOptions, type RunStatus } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { readFixtures, restore } from '../replay/fixture.ts';
import { callTo } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { memoryStore, recordAsReleased, watched, type MadeUpRun } from '../support/made-up-runs.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { temporalCli } from './temporal-cli.ts';

const DAY = 86_400_000;
const EPOCH = Date.parse('2020-01-01T00:00Z');
const idsOf = (statuses: RunStatus<unknown>[]) => statuses.map(({ runId }) => runId);

/** Released records of long ago. Other tests' open runs are on the same server, and `until` keeps them out. */
async function oldRuns(made: Omit<MadeUpRun, 'startedAt'>[], startOf = (n: number) => EPOCH + n * DAY) {
  const { client } = await startHarness();
  const memory = memoryStore();
  for (const [n, run] of made.entries()) await recordAsReleased(memory.store, { ...run, startedAt: startOf(n) });
  const runs = new TimeboxClient({ client, store: memory.store });
  const find = async (options: ListOptions = {}) => idsOf(await runs.list({ until: '2021-01-01', ...options }));
  return { ...memory, client, runs, find };
}

test('labels and the prompt are in every status, and a resumed run keeps the labels unless it is given others', async () => {
  const harness = await startHarness();
  const { runs, client, store, startWorker } = harness;
  const labels = { team: 'søk', batch: randomUUID() };
  const prompt = `Why? ${'and why '.repeat(100)}`;
  const shown = { labels, prompt: `${prompt.slice(0, 199)}…` };
  const ours = await runs.start('a', { prompt, labels });
  const theirs = runs.get(randomUUID());
  await temporalCli(harness).start(theirs.id, { agent: 'a', prompt, labels });
  for (const status of await Promise.all([ours.status(), theirs.status()])) {
    expect(status).toMatchObject({ ...shown, workerUnavailable: true });
  }

  await startWorker([{ name: 'a', model: scriptedModel(() => ({ text: 'Because.' })) }]);
  for (const run of [ours, theirs]) {
    const result = await run.result();
    expect(result).toMatchObject(shown);
    expect(await client.workflow.getHandle(run.id).query('status')).toMatchObject(shown);
    expect(await new TimeboxClient({ client, store }).list({ labels })).toContainEqual(result);
  }

  const resume = async (options: object) => (await runs.start('a', { resume: ours.id, ...options })).result();
  expect(await resume({})).toMatchObject({ labels, prompt: null });
  expect((await resume({ labels: { other: '' }, prompt: 'More.' })).labels).toEqual({ other: '' });
  expect((await resume({ labels: {} })).labels).toEqual({});
});

test('labels that cannot be used are refused, from any client', async () => {
  const harness = await startHarness();
  const many = Object.fromEntries(Array.from({ length: 21 }, (_, n) => [`k${n}`, 'v']));
  for (const [labels, message] of [
    [many, /at most 20/],
    [{ 'a b': 'c' }, /"a b" cannot be a label's key/],
    [{ a: 1 }, /Use a string/],
    [{ a: 'x'.repeat(257) }, /at most 256/],
    [{ a: 'b\nc' }, /on one line/],
    [['a=b'], /an object of strings/],
    [new Map([['a', 'b']]), /an object of strings/],
  ] as const) {
    await expect(harness.runs.start('a', { prompt: 'Go.', labels: labels as never })).rejects.toThrow(message);
  }

  await harness.startWorker([{ name: 'a', model: scriptedModel([]) }]);
  const id = randomUUID();
  await temporalCli(harness).start(id, { agent: 'a', prompt: 'Go.', labels: { a: 1 } });
  expect(await harness.runs.get(id).result()).toMatchObject({
    reason: 'invalid_input',
    error: expect.stringContaining('Label "a"'),
  });
});

test('each filter narrows the list, and they add up', async () => {
  const filler = Array.from({ length: 5000 }, (_, n) => `w${n}`).join(' ');
  const { find } = await oldRuns([
    { runId: 'a', prompt: 'When does the FERRY leave?', labels: { team: 'x', env: 'prod' } },
    { runId: 'b', prompt: 'Ferries to Åland, 渡轮时间', labels: { team: 'x' }, end: 'failed' },
    { runId: 'c', prompt: `Opening ${filler} so which ferry?`, agent: 'other', labels: { team: 'y' } },
    { runId: 'c:1.1', prompt: 'A ferry for a child.' },
    { runId: 'lost', end: 'open' },
  ]);
  expect(await find()).toEqual(['lost', 'c', 'b', 'a']);
  expect(await find({ status: 'failed' })).toEqual(['b']);
  expect(await find({ status: ['cancelled', 'completed'] })).toEqual(['lost', 'c', 'a']);
  expect(await find({ status: 'running' })).toEqual([]);
  expect(await find({ agent: 'other' })).toEqual(['c']);
  expect(await find({ labels: { team: 'x' } })).toEqual(['b', 'a']);
  expect(await find({ labels: { team: 'x', env: 'prod' } })).toEqual(['a']);
  expect(await find({ search: 'ferry' })).toEqual(['c', 'a']);
  expect(await find({ search: 'leave, Ferr' })).toEqual(['a']);
  expect(await find({ search: 'ÅLAND 渡轮' })).toEqual(['b']);
  expect(await find({ search: 'opening which' })).toEqual(['c']);
  expect(await find({ since: '2020-01-02', until: '2020-01-03' })).toEqual(['c', 'b']);
  expect(await find({ since: new Date(EPOCH + 1), until: '2020-01-03T01:00+01:00' })).toEqual(['b']);
  expect(await find({ until: '2h', search: 'ferr', status: 'completed', labels: { team: 'x' } })).toEqual(['a']);
});

test('a filter that cannot be used is refused, with its fix', async () => {
  const { runs } = await oldRuns([]);
  for (const [options, message] of [
    [{ status: 'done' }, /"done" is not a status. Use running/],
    [{ label: { a: 'b' } }, /no option "label"/],
    [{ since: 'yesterday' }, /since "yesterday" is not a time/],
    [{ until: '2020-02-30' }, /until "2020-02-30" is not a time/],
    [{ since: '1h', until: '2h' }, /Swap them/],
    [{ search: '?!' }, /has no words/],
    [{ after: 'absent' }, /no run "absent" to list after/],
    [{ after: {} }, /last status of a page/],
  ] as const) {
    await expect(runs.list(options as never)).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringMatching(message),
    });
  }
});

test('pages give each run once, though runs share a start, new ones begin and the last of a page is removed', async () => {
  const ids = Array.from({ length: 23 }, (_, n) => `run-${n}`);
  const { runs, store, find } = await oldRuns(
    ids.map((runId) => ({ runId })),
    (n) => EPOCH + Math.floor(n / 4),
  );
  const whole = await find();
  expect(whole.toSorted()).toEqual(ids.toSorted());
  expect(await find({ after: whole[5]!, limit: 3 })).toEqual(whole.slice(6, 9));

  const seen: RunStatus<unknown>[] = [];
  for (let page; (page = await runs.list({ until: '2021-01-01', limit: 5, after: seen.at(-1) })).length > 0;) {
    seen.push(...page);
    await runs.remove(page.at(-1)!.runId);
    await recordAsReleased(store, { runId: `new-${seen.length}`, startedAt: EPOCH + DAY });
  }
  expect(idsOf(seen)).toEqual(whole);
});

test('a page out of 3,000 ended runs takes a few requests for each of its own, and none to Temporal', async () => {
  const { client, store } = await oldRuns(
    Array.from({ length: 3000 }, (_, n) => ({
      runId: `run-${n}`,
      steps: 3,
      prompt: n % 1000 === 7 ? 'A needle.' : 'Hay.',
      end: n % 1000 === 8 ? 'failed' : 'completed',
    })),
    (n) => EPOCH + n,
  );
  const describe = vi.spyOn(client.workflowService, 'describeWorkflowExecution');
  for (const [options, length] of [
    [{}, 50],
    [{ search: 'needle' }, 3],
    [{ status: 'failed' }, 3],
    [{ after: 'run-100' }, 50],
  ] as const) {
    const list = (own = store) => new TimeboxClient({ client, store: own }).list({ until: '2021-01-01', ...options });
    await list();
    const { store: own, requests } = watched(store);
    expect(await list(own)).toHaveLength(length);
    expect(requests.length).toBeLessThanOrEqual(10 + 7 * length);
    expect(requests.filter(({ key }) => key.includes('/log'))).toHaveLength(length);
  }
  expect(describe).not.toHaveBeenCalled();
});

test('runs that wait for a worker, are overdue or were terminated are found by what they are now', async () => {
  await using provider = await startScriptedProvider(() => ({ silent: true }));
  const harness = await startHarness();
  const { runs, client, startWorker } = harness;
  const labels = { batch: randomUUID() };
  const start = (options = {}) => runs.start('a', { prompt: 'Go.', labels, ...options });
  const find = async (options: ListOptions) => idsOf(await runs.list({ labels, ...options }));

  const stop = await startWorker([{ name: 'a', model: provider.model() }]);
  const [stalled, terminated] = [await start(), await start()];
  await provider.waitForRequest(2);
  expect(await find({ status: 'running' })).toEqual([terminated.id, stalled.id]);
  await client.workflow.getHandle(terminated.id).terminate();
  expect(await find({ status: 'cancelled' })).toEqual([terminated.id]);
  await stop();

  const [overdue, unseen] = [await start({ budget: '200ms' }), await start()];
  await client.workflow.getHandle(unseen.id).terminate();
  const waiting = randomUUID();
  await temporalCli(harness).start(waiting, { agent: 'a', prompt: `${'Hay. '.repeat(100)}Needle.`, labels });
  await expect.poll(() => find({}), PATIENTLY).toEqual([waiting, unseen.id, overdue.id, terminated.id, stalled.id]);
  expect(
    await Promise.all([
      find({ status: 'running' }),
      find({ status: 'interrupted' }),
      find({ status: 'cancelled' }),
      find({ search: 'needle' }),
      find({ after: unseen.id, limit: 2 }),
    ]),
  ).toEqual([[waiting, stalled.id], [overdue.id], [unseen.id, terminated.id], [waiting], [overdue.id, terminated.id]]);
});

test('a run that was listed while it was open is found by its ending as soon as it has one', async () => {
  let answer!: () => void;
  const hold = new Promise<void>((resolve) => (answer = resolve));
  await using provider = await startScriptedProvider([{ text: 'Done.', hold }]);
  const { runs, store, startWorker } = await startHarness();
  // This worker cannot write to the index, as if it had exited before it could.
  const put: typeof store.put = (key, data) => (key.startsWith('index/') ? Promise.resolve() : store.put(key, data));
  await startWorker([{ name: 'a', model: provider.model() }], { store: { ...store, put } });
  const labels = { batch: randomUUID() };
  const run = await runs.start('a', { prompt: 'Go.', labels });
  await provider.waitForRequest();
  expect(await runs.list({ labels, status: 'completed' })).toEqual([]);
  answer();
  const result = await run.result();
  expect(await runs.list({ labels, status: 'completed' })).toEqual([result]);
  expect(await runs.list({ labels, status: 'running' })).toEqual([]);
});

test('remove and prune leave no word of a prompt in the store, not even that of a child', async () => {
  const { client, taskQueue, startWorker } = await startHarness();
  const { store, keysHolding } = memoryStore();
  const helper = defineAgent({ name: 'helper', model: scriptedModel(() => ({ text: 'Helped.' })) });
  const model = scriptedModel((_, n) => (n % 2 === 0 ? callTo('ask', { prompt: 'delegated' }) : { text: 'Done.' }));
  await startWorker([{ name: 'a', model, tools: { ask: subAgent(helper, { description: 'Helps.' }) } }], { store });
  const runs = new TimeboxClient({ client, store, taskQueue });
  const ended = [];
  for (const prompt of ['removable', 'prunable']) ended.push(await (await runs.start('a', { prompt })).result());
  expect(await runs.list({ search: 'removable' })).toHaveLength(1);
  expect(keysHolding('removable')).toContainEqual(expect.stringMatching(/^index\//));

  await runs.remove(ended[0]!.runId);
  expect(keysHolding('removable')).toEqual([]);
  expect(await runs.prune({ olderThan: 1 })).toEqual([ended[1]!.runId]);
  expect(keysHolding('')).toEqual([]);
});

test('an id that is used again behind the back of the index is listed and pruned as its new run', async () => {
  const { runs, store, find } = await oldRuns([{ runId: 'again', prompt: 'Former.' }]);
  await find();
  await store.remove('runs');
  await recordAsReleased(store, { runId: 'again', prompt: 'Latter.', startedAt: Date.now() });
  expect(await runs.prune({ olderThan: '1h' })).toEqual([]);
  expect(await runs.list({ search: 'former' })).toEqual([]);
  expect(await runs.list({ search: 'latter' })).toMatchObject([{ runId: 'again', prompt: 'Latter.' }]);
});

test("every fixture's record is found by the words of its prompt", async () => {
  const { runs, store } = await oldRuns([]);
  const fixtures = readFixtures().filter(([name]) => !name.includes('in-flight'));
  for (const [, fixture] of fixtures) await restore(fixture, store);
  for (const [, { status }] of fixtures) {
    const asked = (await eventsOf(runs.get(status.runId))).find((event) => 'kind' in event && event.kind === 'prompt');
    const prompt = asked && 'text' in asked ? asked.text : undefined;
    const { agent, startedAt } = status;
    const until = new Date(Date.parse(startedAt) + 1);
    expect(await runs.list({ search: prompt, agent, status: status.status, since: startedAt, until })).toMatchObject([
      {
        runId: status.runId,
        output: status.output,
        labels: status.labels ?? {},
        prompt: status.prompt ?? prompt ?? null,
      },
    ]);
  }
});
