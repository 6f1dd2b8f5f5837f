import iconv from 'iconv-lite';
import { expect, test } from 'vitest';
import type { Format } from '../../../src/tools/extract/extract.ts';
import { runExtractor } from '../../../src/tools/extract/run-extractor.ts';
import { docxOf, paragraph, pdfOf, softHyphenPdf } from './sample-files.ts';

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

test.each([0, 50_000])('a lone Windows-1252 accent after %i plain words is kept', async (count) => {
  const text = `${'plain '.repeat(count)}né`;
  expect(await textOf('text', Buffer.from(text, 'latin1'))).toBe(text);
});

test.each([
  ['Shift_JIS', '品名,値段\n緑茶,三百円\n'],
  ['EUC-JP', '会議は明日の午後三時から始まります。'],
  ['GBK', '会议将于明天下午三点开始。'],
  ['Big5', '會議將於明天下午三點開始。'],
  ['EUC-KR', '회의는 내일 오후 세 시에 시작합니다.'],
  ['KOI8-R', 'Совещание начнётся завтра в три часа дня.'],
  ['Windows-1251', 'Совещание начнётся завтра в три часа дня.'],
  ['Windows-1250', 'Spotkanie zacznie się jutro, proszę przyjść.'],
  ['ISO-8859-2', 'Podróżni mogą kupić bilety na pokładzie. Świetna pogoda sprzyja żegludze.'],
  ['CP866', 'Совещание начнётся завтра в три часа дня.'],
  ['CP932', '①の会議は㈱山田の本社で始まります。'],
  ['Windows-874', 'การประชุมจะเริ่มพรุ่งนี้เวลาบ่ายสามโมง'],
])('text and a page in %s are read rightly, though nothing declares it', async (encoding, text) => {
  expect(await textOf('text', iconv.encode(text, encoding))).toBe(text);
  expect(await textOf('html', iconv.encode(`<pre>${text}</pre>`, encoding))).toContain(text.trim());
});

test('a short price list in Windows-1252 keeps its pounds', async () => {
  expect(await textOf('text', Buffer.from('name,price\nTea,£5\n', 'latin1'))).toBe('name,price\nTea,£5\n');
});

test('a stray quotation mark in a CSV file does not make one cell of the rest', async () => {
  expect(await textOf('csv', 'part,price\n"Big" pipe,5\nTap,7\n')).toContain(
    'part: "Big" pipe | price: 5\npart: Tap | price: 7',
  );
});

test('text in an encoding that cannot be decoded is refused by name', async () => {
  await expect(textOf('text', '\x1B$B2q5D$OL@F|$G$9\x1B(B')).rejects.toThrow(/ISO-2022-JP.*save it as UTF-8/i);
});

test.each(['BMI,age\n22,30\n', 'ID3 tags name a song.', ''])(
  'the text %j is not taken for a binary format',
  async (text) => {
    expect(await textOf('text', text)).toBe(text);
  },
);

test('a stray NUL does not make Chinese of a short text', async () => {
  await expect(textOf('text', 'item,price\nTea\0,2.5\nSoup,7\n')).rejects.toThrow('NUL bytes');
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

test('a CSV whose header takes two rows gives each value under both', async () => {
  expect(await textOf('csv', 'Dish,,Cost\nname,kind,euros\nTea,hot,2')).toBe(
    'Dish / name | kind | Cost / euros\nDish / name: Tea | kind: hot | Cost / euros: 2',
  );
});

test('JSON has its escapes spelled out and its numbers untouched', async () => {
  expect(await textOf('json', String.raw`["\u5317\u4eac\nC:\\new", 12345678901234567890]`)).toBe(
    '["北京\nC:\\new", 12345678901234567890]',
  );
});

test('a page gives its title and main content, with absolute links and tables', async () => {
  const html = `<head><title>Menu &amp; more</title></head><p>Cookies</p><main><nav>Home</nav><p>Lead</p><h1>Soup</h1>
    <script>track()</script><p><a href="../tea">Tea</a></p><table><tr><th>a<th>b<tr><td>1<td>2</table></main>`;
  expect(
    await runExtractor({ format: 'html', bytes: Buffer.from(html), url: 'https://example.com/a/b/c' }),
  ).toMatchObject({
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

test('a word that a PDF breaks with a soft hyphen is whole', async () => {
  expect(await textOf('pdf', softHyphenPdf(['We exam~', 'ine the', 'soup.']))).toBe('We examine\nthe\nsoup.');
});

test('a word that a PDF breaks at the end of a line is whole', async () => {
  expect(await textOf('pdf', await pdfOf(['We exam-\nine the soup.']))).toBe('We examine\nthe soup.');
});

test.each([
  ['a row span', '<tr><td rowspan=2>x<td>1<td>2<tr><td>3<td>4', ['x|1|2', 'x|3|4']],
  ['a column span', '<tr><td colspan=2>x<td>1', ['x|x|1']],
  ['a span in both directions', '<tr><td>1<td rowspan=0 colspan=2>x<tr><td>2', ['1|x|x', '2|x|x']],
  ['a cell across the table', '<tr><td colspan=3>x<tr><td colspan=1000>y', ['x||', 'y||']],
  ['end tags left out', '<tbody><tr><td rowspan=2><span>x<td>1<td>2<tr><td>3<td>4', ['x|1|2', 'x|3|4']],
  [
    'a long merged cell',
    `<tr><td rowspan=2>${'x'.repeat(300)}<td>1<td>2<tr><td>3<td>4`,
    [`${'x'.repeat(300)}|1|2`, '|3|4'],
  ],
])('a table with %s keeps each cell under its header', async (_form, rows, expected) => {
  const text = await textOf('html', `<table><thead><tr><th>a<th>b<th>c${rows}</table>`);
  expect(text.replaceAll(' ', '').split('\n')).toEqual(['a|b|c', '---|---|---', ...expected].map((row) => `|${row}|`));
});

test('a long table whose tags are never closed gives every row', async () => {
  const text = await textOf('html', `<table>${'<tr><td><font>a<td colspan=2><font>b'.repeat(3000)}</table>`);
  expect(text.split('\n').filter((line) => line === '| a | b | b |')).toHaveLength(3000);
});

test('a soft hyphen does not split a word of a page', async () => {
  expect(await textOf('html', '<p>exam&shy;ine')).toBe('examine');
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
