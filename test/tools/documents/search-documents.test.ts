import fc from 'fast-check';
import { expect, test } from 'vitest';
import { presentReply } from '../../../src/tools/documents/present-reply.ts';
import { searchDocuments } from '../../../src/tools/documents/search-and-read.ts';
import { indexOf } from './index-of.ts';

const index = indexOf({
  'faq.md': 'What is it? How does it do what it does? It is what it is.',
  'refunds.md': 'Customers are refunded within thirty days.',
  'shipping.md': 'Customers get their parcels by rail.',
  'menu.txt': 'Crème brûlée is served on Fridays.',
  'zh-capital.txt': '北京是中国的首都，使用GPS导航。',
  'zh-pets.txt': '猫喜欢吃鱼。',
  'ja.txt': '東京タワーはとても高いです。',
  'ko.txt': '서울은 한국에서 가장 큰 도시입니다.',
  'th.txt': 'กรุงเทพเป็นเมืองหลวงของประเทศไทย',
  'hi.txt': 'दिल्ली भारत की राजधानी है।',
});

test('a whole question finds the passage, though its words take other forms', async () => {
  expect(await presentReply(searchDocuments(index, 'How does a customer get refunds?', 10))).toBe(
    '[refunds.md, page 1]\nCustomers are refunded within thirty days.\n\n' +
      '[shipping.md, page 1]\nCustomers get their parcels by rail.',
  );
});

test.each([
  ['CREME BRULEE', 'menu.txt'],
  ['shipping', 'shipping.md'],
  ['what is it', 'faq.md'],
  ['中国的首都是哪里？', 'zh-capital.txt'],
  ['ＧＰＳ', 'zh-capital.txt'],
  ['猫呢', 'zh-pets.txt'],
  ['タワーの高さは？', 'ja.txt'],
  ['서울', 'ko.txt'],
  ['เมืองหลวง', 'th.txt'],
  ['राजधानी', 'hi.txt'],
  ['"rail AND (NEAR* text: -', 'shipping.md'],
])('the query %s ranks %s first', (query, name) => {
  expect(searchDocuments(index, query, 10).readings[0]?.location).toBe(name);
});

test.each(['What is a zeppelin?', '', '?!'])('the query "%s" is told that nothing matches', (query) => {
  expect(searchDocuments(index, query, 10).note).toBe('No passage matches. Try other words.');
});

test('a search of no documents says that there are none', () => {
  expect(searchDocuments(indexOf({}), 'rail', 10).note).toBe('There are no documents to search.');
});

function found(documents: Record<string, string>, query: string, limit = 10) {
  return searchDocuments(indexOf(documents), query, limit).readings;
}

const FILLER = 'Nothing of note happened on that day. ';

test('a long document that matches everywhere does not crowd out the others', () => {
  const notes = Array.from({ length: 12 }, (_, number) => [`note-${number}.md`, `${FILLER.repeat(9)}By rail.`]);
  const names = found({ 'long.md': 'Parcels go by rail. '.repeat(50_000), ...Object.fromEntries(notes) }, 'rail').map(
    ({ location }) => location,
  );
  expect(names[0]).toBe('long.md');
  expect(new Set(names).size).toBe(10);
});

test.each([
  ['one long document', 200, 1],
  ['two documents of a page each', 8, 2],
])('a folder of %s still gives ten different passages', (_, paragraphs, count) => {
  const text = (name: string) =>
    Array.from({ length: paragraphs }, (_each, at) => `Rail ${name}${at}. ${FILLER.repeat(12)}`).join('\n\n');
  const names = ['a', 'b'].slice(0, count);
  const readings = found(Object.fromEntries(names.map((name) => [name, text(name)])), 'rail');
  expect(new Set(readings.map((reading) => reading.text)).size).toBe(10);
  expect(readings.slice(0, count).map(({ location }) => location)).toEqual(names);
});

test('words that are spread over a page count together, and the passage with the rarest is given', () => {
  const gap = `${FILLER.repeat(12)}\n\n`;
  const readings = found(
    {
      'a.md': `Parcels. ${gap}Customs. ${gap}Zeppelin. ${gap}`,
      'b.md': `Parcels and customs. ${gap.repeat(3)}`,
      ...Object.fromEntries(['c', 'd', 'e', 'f'].map((name) => [name, gap])),
    },
    'parcels customs zeppelin',
    1,
  );
  expect(readings).toEqual([expect.objectContaining({ location: 'a.md', text: expect.stringMatching(/^Zeppelin/) })]);
});

test('places point at the same words after white space is taken out of a passage', () => {
  const gap = fc.constantFrom(' ', '    ', '\n\n', ' \n \n\t', '.\n');
  fc.assert(
    fc.property(fc.array(fc.tuple(gap, gap, fc.nat(60)), { minLength: 1, maxLength: 12 }), (parts) => {
      let text = '';
      const places = parts.map(([before, after, length], at) => {
        const from = text.length + (at === 0 ? 0 : before.length);
        text += `${at === 0 ? '' : before}@${at}@${after}${'rail  '.repeat(length + 1)}`;
        return { from, label: `@${at}@` };
      });
      const placed = indexOf({ 'a.md': { text, places } });
      for (const reading of searchDocuments(placed, 'rail', 100).readings) {
        const marks = [...reading.text.matchAll(/@\d+@/g)].map((mark) => ({ from: mark.index, label: mark[0] }));
        const earlier = { from: 0, label: expect.any(String) };
        const carried = marks[0]?.from === 0 ? [] : [earlier];
        expect(reading.places).toEqual([...carried, ...marks]);
      }
      placed.close();
    }),
    { numRuns: 50 },
  );
});
