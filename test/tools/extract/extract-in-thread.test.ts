import { expect, test } from 'vitest';
import { extractInThread, ExtractorThread } from '../../../src/tools/extract/extract.ts';

const never = new AbortController().signal;
const soup = { format: 'html', bytes: Buffer.from('<h1>Soup</h1>') } as const;

test('a source is read in the encoding that its server declared', async () => {
  const bytes = Uint8Array.of(0xb1, 0xb1, 0xbe, 0xa9);
  expect(await extractInThread({ format: 'text', bytes, charset: 'gbk' }, never)).toEqual({ text: '北京' });
});

test('an abort rejects with its reason, and the answer never reaches the next source', async () => {
  const thread = new ExtractorThread();
  const controller = new AbortController();
  const aborted = thread.extract({ format: 'text', bytes: Buffer.from('Tea') }, controller.signal);
  controller.abort(new Error('out of time'));
  await expect(aborted).rejects.toThrow('out of time');
  expect(await thread.extract(soup, never)).toMatchObject({ text: '# Soup' });
  thread.stop();
});

test('a source that exhausts the memory is refused, and the next is read', async () => {
  const thread = new ExtractorThread();
  const bytes = Buffer.from(`${'h'.repeat(100_000)},b\n${'1,2\n'.repeat(4000)}`.replace('h', '北'));
  await expect(thread.extract({ format: 'csv', bytes }, never)).rejects.toThrow('too much memory');
  expect(await thread.extract(soup, never)).toMatchObject({ text: '# Soup' });
  thread.stop();
});
