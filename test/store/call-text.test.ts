import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { StreamedText } from '../../activities/streamed-text.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import type { Store } from '../../src/store/store.ts';
import { memoryStore, watched } from '../support/made-up-runs.ts';

beforeEach(() => void vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] }));
afterEach(() => void vi.useRealTimers());

const textIn = (store: Store) => new RunRecord(store, 'run').streamedText(1);

async function stream(writer: StreamedText, piece: string) {
  writer.add(piece);
  await vi.advanceTimersByTimeAsync(250);
}

test('a stream that is cut is written twice over at most, and a follower reads each piece once', async () => {
  const { store, files } = memoryStore();
  const [writing, reading] = [watched(store), watched(store)];
  const [writer, follower] = [new StreamedText(textIn(writing.store)), textIn(reading.store)];
  let sent = '';
  for (let n = 0; n < 300; n++) {
    sent += `word ${n} `;
    await stream(writer, `word ${n} `);
    expect(await follower.poll()).toBe(sent);
  }
  expect(reading.bytesOf('get')).toBe(sent.length);
  expect(await textIn(store).read()).toBe(sent);

  await writer.flush();
  await vi.advanceTimersByTimeAsync(0);
  expect(writing.bytesOf('put', 'create')).toBeLessThanOrEqual(2 * sent.length + 2);
  expect([...files.keys()]).toEqual([expect.stringMatching(/model\/1\.text\.json$/)]);
  expect(await textIn(store).read()).toBe(sent);
});

test('an emoji that is split between two pieces, and a byte order mark that starts one, come back whole', async () => {
  const { store } = memoryStore();
  const writer = new StreamedText(textIn(store));
  await stream(writer, 'a\ud83d');
  expect(await textIn(store).read()).toBe('a');
  await stream(writer, '\ude00');
  await stream(writer, '\ufeffb');
  expect(await textIn(store).read()).toBe('a😀\ufeffb');
});

test('a write that lands and reports a failure costs a follower no text', async () => {
  const { store } = memoryStore();
  let writes = 0;
  const put: Store['put'] = async (key, data) => {
    await store.put(key, data);
    if (writes++ === 0) throw new Error('The reply was lost.');
  };
  const [writer, follower] = [new StreamedText(textIn({ ...store, put })), textIn(store)];
  await stream(writer, 'one ');
  expect(await follower.poll()).toBe('one ');
  await stream(writer, 'two');
  await vi.advanceTimersByTimeAsync(250);
  expect(await follower.poll()).toBe('one two');
});

test('a reader that loses the pieces under its hands gets the whole text', async () => {
  const { store } = memoryStore();
  const writer = new StreamedText(textIn(store));
  await stream(writer, 'one ');
  await stream(writer, 'two');
  const get: Store['get'] = async (key) => {
    if (key.endsWith('1.txt')) await writer.flush().then(() => vi.advanceTimersByTimeAsync(0));
    return store.get(key);
  };
  expect(await textIn({ ...store, get }).read()).toBe('one two');
});

test('the text of a call in format 1 is read', async () => {
  const record = new RunRecord(memoryStore().store, 'run');
  await record.folder.store.put(`${record.folder.path}/model/1.text.json`, Buffer.from('"So far"'));
  expect([await record.callText(1), await record.streamedText(1).poll()]).toEqual(['So far', 'So far']);
});
