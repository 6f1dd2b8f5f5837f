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
  expect(await presentReply(searchDocuments(index, 'How does a customer get refunds?'))).toBe(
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
  expect(searchDocuments(index, query).readings[0]?.location).toBe(name);
});

test.each(['What is a zeppelin?', '', '?!'])('the query "%s" is told that nothing matches', (query) => {
  expect(searchDocuments(index, query).note).toBe('No passage matches. Try other words.');
});

test('a search of no documents says that there are none', () => {
  expect(searchDocuments(indexOf({}), 'rail').note).toBe('There are no documents to search.');
});

test('a search that matches everywhere still gives a short reply', async () => {
  const reply = await presentReply(
    searchDocuments(indexOf({ 'long.md': 'Parcels go by rail. '.repeat(5000) }), 'rail'),
  );
  expect(reply.match(/^\[long\.md, page \d+\]$/gm)).toHaveLength(3);
  expect(reply.length).toBeLessThanOrEqual(1900);
});
