import { expect, test } from 'vitest';
import type { Format } from '../../../src/tools/extract/extract.ts';
import { runExtractor } from '../../../src/tools/extract/run-extractor.ts';
import { pdfOf } from './sample-files.ts';

/** Each place's label, with the first line of the text at its offset. */
async function placesOf(format: Format, content: string | Uint8Array) {
  const { text, places = [] } = await runExtractor({ format, bytes: Buffer.from(content) });
  return places.map(({ from, label }) => [label, text.slice(from).split('\n')[0]]);
}

test('the pages of a PDF keep their numbers after blank ones', async () => {
  expect(await placesOf('pdf', await pdfOf(['', 'Tea', '', 'Soup']))).toEqual([
    ['page 2', 'Tea'],
    ['page 4', 'Soup'],
  ]);
});

test('the headings of Markdown are places, but not its front matter or code', async () => {
  const markdown = '\uFEFF---\ntitle: Menu\n---\n😀\n\n# Soup #\n```sh\n# boil\n```\n\n    # stir\n\nTea\n---\n#tag';
  expect(await placesOf('markdown', markdown.replaceAll('\n', '\r\n'))).toEqual([
    ['Soup', '# Soup #'],
    ['Tea', 'Tea'],
  ]);
});

test.each([
  ['**Hot** `a_b` [soup](http://a.test "b") {#soup}', 'Hot a_b soup'],
  ['1\\. Fish &amp; chips [2024]', '1. Fish & chips [2024]'],
  ['<a id="c"></a>C#[¶](#c)', 'C#'],
])('the heading %s is labelled with its words', async (heading, label) => {
  expect(await placesOf('markdown', `## ${heading}`)).toEqual([[label, `## ${heading}`]]);
});

test('the headings of a page are places, but not its code', async () => {
  expect(
    await placesOf('html', '<title>Menu</title><h1>Hot <em>soup</em></h1><pre># boil</pre><h2>2. Tea_time</h2>'),
  ).toEqual([
    ['Hot soup', '# Hot *soup*'],
    ['2. Tea_time', expect.stringMatching(/^## 2/)],
  ]);
});

test('a comment in a script is no heading', async () => {
  expect(await placesOf('text', '# Boil the water\nboil()')).toEqual([]);
});
