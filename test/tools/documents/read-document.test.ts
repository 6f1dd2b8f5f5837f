import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_PASSAGE_LENGTH, passagesOf } from '../../../src/tools/documents/pages.ts';
import { presentReply } from '../../../src/tools/documents/present-reply.ts';
import { readDocument, searchDocuments } from '../../../src/tools/documents/search-and-read.ts';
import { indexOf } from './index-of.ts';

const report = `${'Nothing happened today. '.repeat(400)}A zeppelin landed.`;
const index = indexOf({ 'notes/annual-report.md': report, 'menu.txt': 'Soup.' });

test('a page tells how to read on, and the last one says that it is the end', async () => {
  const first = await presentReply(readDocument(index, 'notes/annual-report.md', 1));
  expect(first).toMatch(/^\[notes\/annual-report\.md, page 1 of 2\]\nNothing/);
  expect(first).toContain('call read_document with {"name":"notes/annual-report.md","page":2}');
  expect(first.length).toBeLessThan(6200);
  expect(await presentReply(readDocument(index, 'notes/annual-report.md', 2))).toMatch(
    /landed\.\n\n\[End of document\.\]$/,
  );
});

test('the page that a search names holds the passage', () => {
  expect(searchDocuments(index, 'zeppelin', 10).readings[0]?.heading).toBe('notes/annual-report.md, page 2');
  expect(readDocument(index, 'notes/annual-report.md', 2).readings[0]?.text).toContain('zeppelin');
});

test('the pages together are the whole document', () => {
  expect([1, 2].map((page) => readDocument(index, 'notes/annual-report.md', page).readings[0]?.text).join(' ')).toBe(
    report,
  );
});

test('a page past the end is refused with the number of the last', () => {
  expect(() => readDocument(index, 'menu.txt', 2)).toThrow('menu.txt has no page 2. Its last page is 1.');
});

test.each(['annual-report.md', 'anual report', './notes/Annual-Report.md'])(
  'the unknown name %s is answered with the near one',
  (name) => {
    expect(() => readDocument(index, name, 1)).toThrow('Did you mean "notes/annual-report.md"?');
  },
);

test('a name like no other is answered with advice to search', () => {
  expect(() => readDocument(index, 'zzzz', 1)).toThrow('Call search_documents');
});

test('passages are short, keep characters whole and lose nothing', () => {
  const run = fc
    .tuple(fc.constantFrom('a', ' ', '\n', '. ', '。', '😀'), fc.nat(700))
    .map(([unit, count]) => unit.repeat(count));
  fc.assert(
    fc.property(fc.array(run), (runs) => {
      const passages = passagesOf(runs.join('')).map(({ text }) => text);
      expect(passages.join('')).toBe(runs.join(''));
      expect(passages.filter((text) => text.length > MAX_PASSAGE_LENGTH || !text.isWellFormed())).toEqual([]);
    }),
  );
});
