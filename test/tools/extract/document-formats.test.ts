import { strFromU8, unzipSync } from 'fflate';
import { writeXlsx, type WriteSheet } from 'hucre/xlsx';
import { expect, test } from 'vitest';
import type { Format } from '../../../src/tools/extract/extract.ts';
import { runExtractor } from '../../../src/tools/extract/run-extractor.ts';
import { docxOf, epubOf, linksOf, odtOf, paragraph, pptxOf, shape, zipOf } from './sample-files.ts';

/** The text of each place, cut out by the places' offsets. */
async function byPlace(format: Format, bytes: Uint8Array): Promise<Record<string, string>> {
  const { text, places = [] } = await runExtractor({ format, bytes });
  return Object.fromEntries(
    places.map(({ from, label }, index) => [label, text.slice(from, places[index + 1]?.from).trimEnd()]),
  );
}

async function sheetLines(sheet: Omit<WriteSheet, 'name'>): Promise<string[]> {
  const bytes = await writeXlsx({ sheets: [{ name: 'A', ...sheet }] });
  return (await runExtractor({ format: 'xlsx', bytes })).text.split('\n').slice(2);
}

test('a workbook gives each sheet that has cells, with its comments', async () => {
  const cells = new Map([['1,0', { value: 'Tea', comment: { author: 'Ann', text: 'Green?' } }]]);
  const sheets = [
    {
      name: 'Costs',
      rows: [
        ['item', 'price'],
        ['Tea', 2],
      ],
      cells,
    },
    { name: 'Blank', rows: [] },
    { name: '茶', rows: [['Hot']] },
  ];
  expect(await byPlace('xlsx', await writeXlsx({ sheets }))).toEqual({
    'sheet Costs': '## Costs\n\nitem | price\nitem: Tea | price: 2\n\nComment on A2 by Ann: Green?',
    'sheet 茶': '## 茶\n\nHot',
  });
});

test.each([
  [0.155, '0.0%', '15.5%'],
  [-1234.5, '"$"#,##0.00;("$"#,##0.00)', '($1,234.50)'],
  [42, '00000', '00042'],
  [45_356, 'd mmm yyyy', '5 Mar 2024'],
  [45_356, 'm/d/yyyy', '2024-03-05'],
  [0.395_833_333_333, 'h:mm', '9:30'],
  [1.25, '[h]:mm', '30:00'],
  [0.1 + 0.2, 'General', '0.3'],
  [4_006_381_333_931, 'General', '4006381333931'],
])('the number %d in the format %s is read as %s', async (value, numFmt, shown) => {
  const cells = new Map([['1,0', { value, style: { numFmt } }]]);
  expect(await sheetLines({ rows: [['a'], [value]], cells })).toEqual(['a', `a: ${shown}`]);
});

test('merged cells of a sheet stay under their headers, of which there may be two rows', async () => {
  const rows = [
    ['Sales'],
    ['Shop', '2024', null],
    [null, 'Q1', 'Q2'],
    ['North', 1, 2],
    [null, 'shut', null],
    ['In euros'],
  ];
  const merges = (
    [
      [0, 0, 0, 2],
      [1, 0, 2, 0],
      [1, 1, 1, 2],
      [3, 0, 4, 0],
      [4, 1, 4, 2],
      [5, 0, 5, 2],
    ] as const
  ).map(([startRow, startCol, endRow, endCol]) => ({ startRow, startCol, endRow, endCol }));
  expect(await sheetLines({ rows, merges })).toEqual([
    'Sales',
    'Shop | 2024 / Q1 | 2024 / Q2',
    'Shop: North | 2024 / Q1: 1 | 2024 / Q2: 2',
    'Shop: North | 2024 / Q1, 2024 / Q2: shut',
    'In euros',
  ]);
});

test('a second table on a sheet has its own header, and a blank row alone starts none', async () => {
  const rows = [['item', 'price'], ['Tea', 2], [], ['Soup', 5], [], ['Staff'], ['name', 'age'], ['Ann', 30]];
  expect((await sheetLines({ rows })).join('\n')).toBe(
    'item | price\nitem: Tea | price: 2\nitem: Soup | price: 5\n\nStaff\nname | age\nname: Ann | age: 30',
  );
});

test('a workbook is read in spite of a tab that is a chart and a coloured cell in a far corner', async () => {
  const written = unzipSync(await writeXlsx({ sheets: [{ name: 'A', rows: [['Tea']] }] }));
  const files = Object.entries(written).map(([name, bytes]) => [
    name,
    strFromU8(bytes)
      .replace('</sheetData>', '<row r="900000"><c r="XFD900000" s="0"/></row></sheetData>')
      .replace('</sheets>', '<sheet name="Chart" sheetId="2" r:id="r0"/></sheets>')
      .replace('</Relationships>', linksOf(['chartsheet', 'chart.xml']).replace('<Relationships>', '')),
  ]);
  const bytes = zipOf({ ...Object.fromEntries(files), 'xl/chart.xml': '<chartsheet/>' });
  expect(await byPlace('xlsx', bytes)).toEqual({ 'sheet A': '## A\n\nTea' });
});

const wordHeading = (text: string) =>
  paragraph(text).replace('<w:r>', '<w:pPr><w:pStyle w:val="Heading1"/></w:pPr><w:r>');
const wordCell = (text: string, properties = '') => `<w:tc><w:tcPr>${properties}</w:tcPr>${paragraph(text)}</w:tc>`;

test("a Word file's footnotes and comments follow their paragraph, under its heading", async () => {
  const references = '<w:r><w:footnoteReference w:id="2"/></w:r><w:r><w:commentReference w:id="0"/></w:r></w:p>';
  const bytes = docxOf(wordHeading('Tea') + paragraph('Brew it.').replace('</w:p>', references) + wordHeading('Soup'), {
    footnotes: `<w:footnote w:id="2">${paragraph('For three minutes.')}</w:footnote>`,
    comments: `<w:comment w:id="0" w:author="Ann">${paragraph('Too long?')}</w:comment>`,
  });
  expect(await byPlace('docx', bytes)).toEqual({
    Tea: '# Tea\n\nBrew it. (footnote 1)\n\nFootnote 1: For three minutes.\n\nComment by Ann: Too long?',
    Soup: '# Soup',
  });
});

test('the cells of a Word table stay under their headers beside a merge, and in a row that starts late', async () => {
  const rows = [
    wordCell('a') + wordCell('b'),
    wordCell('x', '<w:vMerge w:val="restart"/>') + wordCell('1'),
    wordCell('', '<w:vMerge/>') + wordCell('2'),
    `<w:trPr><w:gridBefore w:val="1"/></w:trPr>${wordCell('3')}`,
  ];
  const bytes = docxOf(`<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join('')}</w:tbl>`);
  expect((await runExtractor({ format: 'docx', bytes })).text).toBe(
    '| a | b |\n| --- | --- |\n| x | 1 |\n| x | 2 |\n|  | 3 |',
  );
});

const slideCell = (text: string, merge = '') => `<a:tc ${merge}><a:p><a:t>${text}</a:t></a:p></a:tc>`;
const point = (value: string) => `<c:pt idx="0"><c:v>${value}</c:v></c:pt>`;

test('slides come in the order of the show, with their tables, charts and notes', async () => {
  const rows = [
    slideCell('a') + slideCell('b'),
    slideCell('x', 'rowSpan="2"') + slideCell('1'),
    slideCell('', 'vMerge="1"') + slideCell('2'),
  ];
  const table = `<p:graphicFrame><a:tbl>${rows.map((row) => `<a:tr>${row}</a:tr>`).join('')}</a:tbl></p:graphicFrame>`;
  const bytes = pptxOf(
    [`<p:grpSp>${shape('Hot')}</p:grpSp>${shape('Tea', 'title')}${shape('1', 'sldNum')}`, '', table],
    {
      'ppt/slides/_rels/slide3.xml.rels': linksOf(['notesSlide', '../notes.xml']),
      'ppt/notes.xml': `<p:spTree>${shape('Smile.')}</p:spTree>`,
      'ppt/slides/_rels/slide1.xml.rels': linksOf(['chart', '/ppt/chart.xml']),
      'ppt/chart.xml': `<c:ser><c:tx>${point('Sales')}</c:tx><c:cat>${point('May')}</c:cat><c:val><c:formatCode>0%</c:formatCode>${point('0.5')}</c:val></c:ser>`,
    },
  );
  expect(await byPlace('pptx', bytes)).toEqual({
    'slide 1': '## Tea\n\nHot\n\nNotes: Smile.',
    'slide 3': expect.stringMatching(/^\| a \| b \|\n.*\n\| x \| 1 \|\n\| x \| 2 \|\n[^]*\| Sales \| May \| 50% \|$/),
  });
});

const odtCell = (text: string, span = '') => `<table:table-cell ${span}><text:p>${text}</text:p></table:table-cell>`;

test('an OpenDocument text gives its headings, notes and tables, but not what was deleted', async () => {
  const bytes = odtOf(`<text:tracked-changes><text:p>Coffee</text:p></text:tracked-changes>
    <text:list><text:list-item><text:h text:outline-level="2">Tea</text:h></text:list-item></text:list>
    <text:p>Brew<text:s/>it.<text:note><text:note-citation>1</text:note-citation><text:note-body><text:p>Not
      long.</text:p></text:note-body></text:note><office:annotation><dc:creator>Ann</dc:creator><dc:date>2024</dc:date>
      <text:p>Why?</text:p></office:annotation></text:p>
    <text:h>Soup</text:h><table:table>
    <table:table-header-rows><table:table-row>${odtCell('a')}${odtCell('b')}</table:table-row></table:table-header-rows>
    <table:table-row>${odtCell('x', 'table:number-rows-spanned="2"')}${odtCell('1')}</table:table-row>
    <table:table-row><table:covered-table-cell/>${odtCell('2')}</table:table-row></table:table>`);
  expect((await runExtractor({ format: 'odt', bytes })).text).not.toContain('Coffee');
  expect(await byPlace('odt', bytes)).toEqual({
    Tea: '## Tea\n\nBrew it. (footnote 1)\n\nFootnote 1: Not long.\n\nComment by Ann: Why?',
    Soup: '# Soup\n\n| a | b |\n| --- | --- |\n| x | 1 |\n| x | 2 |',
  });
});

test('a book gives its chapters in reading order, with their footnotes', async () => {
  const bytes = epubOf([
    '<h1>Tea</h1><script/><p>See <a href="b.xhtml">soup</a>.</p><aside>Hot.</aside>',
    '<h1>Soup</h1>',
  ]);
  expect(await runExtractor({ format: 'epub', bytes })).toEqual({
    title: 'Menu',
    text: '# Tea\n\nSee soup.\n\nHot.\n\n# Soup',
    places: [
      { from: 0, label: 'Tea' },
      { from: 24, label: 'Soup' },
    ],
  });
});

test('a notebook gives its cells and their text outputs, but no base64', async () => {
  const picture = 'iVBORw0KGgo'.repeat(99);
  const outputs = [
    { output_type: 'stream', text: ['10%\r100%\n', `\u001B[32mdone\u001B[0m ${picture}\n`] },
    { output_type: 'display_data', data: { 'image/png': picture, 'text/plain': ['<Figure size 640x480>'] } },
    {
      output_type: 'display_data',
      data: { 'text/html': '<p>Hot</p>', 'text/plain': '<IPython.core.display.HTML object>' },
    },
    { output_type: 'error', ename: 'KeyError', evalue: "'tea'", traceback: [] },
  ];
  const cells = [
    { cell_type: 'markdown', source: ['# Tea\n', `![cup](data:image/png;base64,${picture})`] },
    { cell_type: 'code', source: [], outputs: [] },
    { cell_type: 'code', source: 'brew()', outputs },
  ];
  expect(await byPlace('ipynb', Buffer.from(JSON.stringify({ cells })))).toEqual({
    'cell 1': '# Tea\n![cup]()',
    'cell 3': "```\nbrew()\n```\n\nOutput:\n```\n100%\ndone \nHot\nKeyError: 'tea'\n```",
  });
});

/** An archive whose one part unpacks to 51 MB, and says that it is 100 bytes. */
function bombOf(part: string): Uint8Array {
  const bytes = Buffer.from(zipOf({ [part]: ' '.repeat(51_000_000) }));
  bytes.writeUInt32LE(100, 22);
  bytes.writeUInt32LE(100, bytes.lastIndexOf('PK\x01\x02') + 24);
  return bytes;
}

test.each([
  ['docx', 'word/document.xml'],
  ['xlsx', 'xl/workbook.xml'],
  ['pptx', 'ppt/presentation.xml'],
  ['odt', 'content.xml'],
  ['epub', 'META-INF/container.xml'],
] as const)('a .%s that unpacks to too much is refused, whatever size it declares', async (format, part) => {
  await expect(runExtractor({ format, bytes: bombOf(part) })).rejects.toThrow('it unpacks to more than 50 MB');
});

const compoundFile = (stream: string) =>
  Buffer.concat([Buffer.from('d0cf11e0a1b11ae1', 'hex'), Buffer.from(stream, 'utf16le')]);

test.each([
  ['xlsx', 'encrypted with a password', compoundFile('EncryptedPackage')],
  ['odt', 'encrypted with a password', odtOf('', { 'META-INF/manifest.xml': '<manifest:encryption-data/>' })],
  [
    'epub',
    'locked with DRM',
    epubOf(['x'], { 'META-INF/encryption.xml': '<CipherReference URI="book/part%200.xhtml"/>' }),
  ],
  ['docx', 'Office 97 format', compoundFile('WordDocument')],
  ['pptx', 'not a valid PowerPoint file', docxOf('')],
  ['xlsx', 'not a valid Excel file', Buffer.from('a,b')],
  ['pptx', 'holds no text', pptxOf([''])],
  ['ipynb', 'not a valid notebook', Buffer.from('{"cells": [')],
] as const)('a .%s that cannot be read says why: %s', async (format, reason, bytes) => {
  await expect(runExtractor({ format, bytes })).rejects.toThrow(reason);
});
