import { expect, test } from 'vitest';
import { RECORD_FORMAT, type StoredReply } from '../../src/store/record-entries.ts';
import { RunIndex } from '../../src/store/run-index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import type { Store } from '../../src/store/store.ts';
import { temporaryStore } from './temporary-store.ts';

async function recordWith(files: Record<string, string>) {
  const store = await temporaryStore();
  const record = new RunRecord(store, 'run');
  for (const [name, text] of Object.entries(files)) await store.put(`${record.folder.path}/${name}`, Buffer.from(text));
  return { store, record };
}

const idsIn = async (store: Store) =>
  (await RunIndex.of(store).entries()).sort((a, b) => b.startedAt - a.startedAt).map(({ runId }) => runId);

const damaged = (file: string) => ({ code: 'damaged_record', message: expect.stringContaining(file) });

test.each(['', '{"format":1,', 'null', '{}'])('a header of %j is called damaged, by its file name', async (text) => {
  const { record } = await recordWith({ 'run.json': text });
  await expect(record.readHeader()).rejects.toMatchObject(damaged('run.json'));
});

test('a gap in the log is reported, and not read past', async () => {
  const { record } = await recordWith({ 'log/0.json': '[]', 'log/2.json': '[]' });
  await expect(record.readLog()).rejects.toMatchObject(damaged('log/1.json'));
});

test('a record of a newer format asks for an upgrade', async () => {
  const { record } = await recordWith({ 'run.json': JSON.stringify({ format: RECORD_FORMAT + 1 }) });
  await expect(record.readHeader()).rejects.toMatchObject({
    code: 'newer_record',
    message: expect.stringContaining('Upgrade'),
  });
});

test('a damaged record or a stray file does not hide the other runs', async () => {
  const { store } = await recordWith({ 'run.json': '{' });
  await store.put('runs/Thumbs.db', Buffer.from(''));
  await new RunRecord(store, 'old').createHeader(1);
  await new RunRecord(store, 'new').createHeader(2);
  expect(await idsIn(store)).toEqual(['new', 'old']);
});

test('every id has a folder of its own under runs, also where case is ignored', async () => {
  const store = await temporaryStore();
  const ids = ['Run', 'run', '../run', 'a/b', 'a_b', '.', '😀'.repeat(200)];
  for (const [index, id] of ids.entries()) await new RunRecord(store, id).createHeader(-index);
  expect(await idsIn(store)).toEqual(ids);
  expect(new Set((await store.list('runs')).map((name) => name.toLowerCase())).size).toBe(ids.length);
});

test('the first result that is written for a call is the one that stays', async () => {
  const { record } = await recordWith({});
  const first = { state: 'succeeded', output: { type: 'text', value: 'Sent.' }, finishedAt: 1 } as const;
  await record.result('1.1').writeOnce(first);
  expect(await record.result('1.1').writeOnce({ ...first, state: 'failed' })).toEqual(first);
});

test('a long answer is stored once, and read back as the answer', async () => {
  const { store, record } = await recordWith({});
  const text = 'An answer. '.repeat(1000);
  const reply = { content: [{ type: 'text', text }], answer: { output: text, isDone: false } } as StoredReply;
  await record.reply(1).writeOnce(reply);
  expect(await record.reply(1).read()).toEqual(reply);
  expect((await store.get(`${record.folder.path}/model/1.json`))!.length).toBeLessThan(1.1 * text.length);
});
