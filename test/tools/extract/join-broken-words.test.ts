import { expect, test } from 'vitest';
import { joinBrokenWords } from '../../../src/tools/extract/join-broken-words.ts';

test.each([
  ['an ef-\nficient, fast way', 'an efficient,\nfast way'],
  ['ef\u00AD\nﬁcient and ex\u00ADact', 'efficient\nand exact'],
  ['Zusammen\u2010\narbeit ist', 'Zusammenarbeit\nist'],
  ['INTRO-\nDUCTION to', 'INTRODUCTION\nto'],
  ['high-\nest of', 'highest\nof'],
  ['data-\nbase of data, base and database', 'database\nof data, base and database'],
  ['co-\nop is a co-op', 'co-op\nis a co-op'],
  ['well-\nknown to', 'well-known\nto'],
  ['state-of-\nthe-art in', 'state-of-the-art\nin'],
  ['non-\nEuropean and DNA-\nbinding or COVID-\n19 in', 'non-European\nand DNA-binding\nor COVID-19\nin'],
  ['pre-\nand post-war', 'pre-\nand post-war'],
  ['a dash -\nthen 3-\n4', 'a dash -\nthen 3-\n4'],
])('%j is read as %j', (page, expected) => {
  expect(joinBrokenWords([page])).toEqual([expected]);
});

test('a word that runs on to the next page moves to the page that it starts on, but a running head does not', () => {
  expect(joinBrokenWords(['We exam-', 'ine the ef-', 'Chapter 2', ''])).toEqual([
    'We examine',
    'the ef-',
    'Chapter 2',
    '',
  ]);
});
