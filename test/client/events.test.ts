import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { TimeboxClient, type RunEvent, type Store } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { callTo, gate, startScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';

async function collect(events: AsyncIterable<RunEvent>, isLast = (_: RunEvent) => false) {
  const all = [];
  for await (const event of events) {
    all.push(event);
    if (isLast(event)) break;
  }
  return all;
}

const textOf = (events: RunEvent[]) => events.map((event) => (event.type === 'text' ? event.text : '')).join('');

test('another client gets text while the reply is still open, and carries on from an offset with no gap or repeat', async () => {
  const { opened, open } = gate();
  const script = [
    { text: ['Let me ', 'look 🔎. '], ...callTo('look'), holdEnd: opened },
    { text: ['It is ', 'there.'] },
  ];
  const { run, client, store } = await startScriptedRun(script, { tools: { look: toolOf(() => 'there') } });
  const watched = new TimeboxClient({ client, store }).get(run.id);

  const first = await collect(watched.events(), ({ type }) => type === 'text');
  expect(first.slice(-2)).toMatchObject([
    { type: 'model_call_started', call: 1 },
    { type: 'text', call: 1 },
  ]);
  await run.say('Be brief.');
  const second = await collect(
    watched.events({ after: first.at(-1)!.offset }),
    ({ type }) => type === 'message_queued',
  );
  open();
  const all = [...first, ...second, ...(await collect(watched.events({ after: second.at(-1)!.offset })))];

  const logOf = (events: RunEvent[]) => events.filter(({ type }) => type !== 'text').map(({ type, at }) => [type, at]);
  expect(textOf(all)).toBe('Let me look 🔎. It is there.');
  expect(logOf(all)).toEqual(logOf(await collect(watched.events())));
  expect(new Set(all.map(({ offset }) => offset)).size).toBe(all.length);
});

test("an ended run gives the same rest from each of its events' offsets", async () => {
  const script = [{ text: 'Looking.', ...callTo('look') }, { text: 'Found.' }];
  const { run } = await startScriptedRun(script, { tools: { look: toolOf(() => 'there') } });
  await run.result();

  const all = await collect(run.events());
  expect(textOf(all)).toBe('Looking.Found.');
  for (const [index, { offset }] of all.entries()) {
    expect(await collect(run.events({ after: offset }))).toEqual(all.slice(index + 1));
  }
  await expect(collect(run.events({ after: 'start' }))).rejects.toThrow('"start" is not an offset');
});

test('history has as many events for a reply of 300 pieces as for a reply of one', async () => {
  async function historyLength(text: string[]) {
    const { run, client } = await startScriptedRun([{ text, eventDelayMs: 3 }]);
    expect(textOf(await collect(run.events()))).toBe(text.join(''));
    await run.result();
    return (await client.workflow.getHandle(run.id).describe()).historyLength;
  }
  expect(await historyLength(Array(300).fill('word '))).toBe(await historyLength(['word']));
});

test('a run whose events have ended is not said to be running while its workflow has yet to hear of it', async () => {
  const { store, runs, startWorker } = await startHarness();
  const { open, opened } = gate();
  onTestFinished(open);
  const slowToReturn: Store = {
    ...store,
    async create(key, data) {
      const isCreated = await store.create(key, data);
      if (Buffer.from(data).includes('"run_ended"')) await opened;
      return isCreated;
    },
  };
  await startWorker([{ name: 'a', model: scriptedModel([{ text: 'Done.' }]) }], { store: slowToReturn });
  const run = await runs.start('a', { prompt: 'Go.' });

  expect((await collect(run.events())).at(-1)).toMatchObject({ type: 'run_ended' });
  expect(await run.status()).toMatchObject({ status: 'completed', output: 'Done.' });
});

test('a run that starts just after Temporal has said that it knows none is not taken for a terminated one', async () => {
  const { client, store, runs, startWorker } = await startHarness();
  const [hasAsked, hasStarted, hasRead, mayAnswer] = [gate(), gate(), gate(), gate()];
  const model = scriptedModel(() => (hasStarted.open(), mayAnswer.opened.then(() => ({ text: 'Done.' }))));
  await startWorker([{ name: 'a', model }]);
  const held = <Value>(read: () => Promise<Value>) => (hasAsked.open(), hasStarted.opened.then(read));
  let listings = 0;
  const slowAfterAsking: Store = {
    ...store,
    list: (folder) => (listings++ === 0 ? store.list(folder) : held(() => store.list(folder)).finally(hasRead.open)),
    get: (key) => (key.includes('/log/') ? store.get(key) : held(() => store.get(key))),
  };
  const id = randomUUID();
  const events = collect(new TimeboxClient({ client, store: slowAfterAsking }).get(id).events());

  await hasAsked.opened;
  await runs.start('a', { id, prompt: 'Go.' });
  await hasRead.opened;
  mayAnswer.open();
  expect((await events).at(-1)).toMatchObject({ type: 'run_ended', status: 'completed' });
});
