import { expect, test } from 'vitest';
import type { Format } from '../../../src/tools/extract/extract.ts';
import { runExtractor } from '../../../src/tools/extract/run-extractor.ts';
import { docxOf, paragraph, pdfOf } from './sample-files.ts';

async function textOf(format: Format, content: string | Uint8Array) {
  return (await runExtractor({ format, bytes: Buffer.from(content) })).text;
}

const clean = 'The café’s menu\nSoup costs €5.\n';
const windows = clean.replaceAll('\n', '\r\n');

test.each([
  ['UTF-8', Buffer.from(clean)],
  ['UTF-8 with a BOM and CRLF', Buffer.from(`\uFEFF${windows}`)],
  ['UTF-16LE', Buffer.from(`\uFEFF${windows}`, 'utf16le')],
  ['UTF-16BE', Buffer.from(`\uFEFF${windows}`, 'utf16le').swap16()],
  ['Windows-1252', Buffer.from(windows.replace('’', '\x92').replace('€', '\x80'), 'latin1')],
])('a file saved as %s reads as the clean text', async (_encoding, bytes) => {
  expect(await textOf('text', bytes)).toBe(clean);
});

test.each([0, 20_000])('a lone Windows-1252 accent after %i plain words is kept', async (count) => {
  const text = `${'plain '.repeat(count)}né`;
  expect(await textOf('text', Buffer.from(text, 'latin1'))).toBe(text);
});

test('binary content is not text', async () => {
  await expect(textOf('text', Uint8Array.of(0x7f, 0x45, 0x4c, 0x46, 2, 1, 0, 0))).rejects.toThrow('not a text file');
});

test.each([
  ['commas', 'item,price\n"Soup, hot","1,5"\nTea,\n'],
  ['semicolons', 'item;price\r\nSoup, hot;1,5\r\nTea;\r\n'],
  ['tabs', 'item\tprice\nSoup, hot\t1,5\nTea\t'],
  ['a sep= line', '\uFEFFsep=^\r\nitem^price\r\nSoup, hot^1,5\r\nTea^'],
  ['empty rows and padding', ';\n item ; price\n\nSoup, hot; 1,5\n;\nTea;\n'],
])('a CSV with %s gives each value under its column', async (_form, csv) => {
  expect(await textOf('csv', csv)).toBe('item | price\nitem: Soup, hot | price: 1,5\nitem: Tea');
});

test('a title above the header is not taken for it', async () => {
  expect(await textOf('csv', 'Menu, 2024\nitem;price\nTea;2')).toBe('Menu, 2024\nitem | price\nitem: Tea | price: 2');
});

test.each([
  ['a title and an empty row', 'Menu,\n,\n', 'Menu\n'],
  ['export notes', '# Exported: 2024\n# Source: till\n', '# Exported: 2024\n# Source: till\n'],
  ['a row of merged headings', 'Drinks,\n', 'Drinks\n'],
])('a sheet that opens with %s keeps them, and its values keep their columns', async (_form, opening, kept) => {
  expect(await textOf('csv', `${opening}item,price\nTea,2`)).toBe(`${kept}item | price\nitem: Tea | price: 2`);
});

test('JSON has its escapes spelled out and its numbers untouched', async () => {
  expect(await textOf('json', String.raw`["\u5317\u4eac\nC:\\new", 12345678901234567890]`)).toBe(
    '["北京\nC:\\new", 12345678901234567890]',
  );
});

test('a page gives its title and main content, with absolute links and tables', async () => {
  const html = `<head><title>Menu &amp; more</title></head><p>Cookies</p><main><nav>Home</nav><p>Lead</p><h1>Soup</h1>
    <script>track()</script><p><a href="../tea">Tea</a></p><table><tr><th>a<th>b<tr><td>1<td>2</table></main>`;
  expect(await runExtractor({ format: 'html', bytes: Buffer.from(html), url: 'https://example.com/a/b/c' })).toEqual({
    title: 'Menu & more',
    text: 'Menu & more\n\nLead\n\n# Soup\n\n[Tea](https://example.com/a/tea)\n\n| a | b |\n| --- | --- |\n| 1 | 2 |',
  });
});

test('a page with no main element keeps what precedes its first heading', async () => {
  expect(await textOf('html', '<nav>Home</nav><p>Lead</p><h1>Soup</h1>')).toBe('Lead\n\n# Soup');
});

test('a page is read in the encoding that it declares', async () => {
  expect(await textOf('html', Buffer.from('<meta charset="gbk"><p>\xB1\xB1\xBE\xA9', 'latin1'))).toBe('北京');
});

test('a PDF gives its title and every page', async () => {
  const bytes = await pdfOf(['Café', 'Soup'], { info: { Title: 'Menu' } });
  expect(await runExtractor({ format: 'pdf', bytes })).toMatchObject({ title: 'Menu', text: 'Café\n\nSoup' });
});

test('a Word file gives its paragraphs and tables', async () => {
  const rows = [
    ['a', 'b'],
    ['1', '2'],
  ].map((cells) => `<w:tr>${cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join('')}</w:tr>`);
  expect(await textOf('docx', docxOf(`${paragraph('北京')}<w:tbl>${rows.join('')}</w:tbl>`))).toBe(
    '北京\n\n| a | b |\n| --- | --- |\n| 1 | 2 |',
  );
});
