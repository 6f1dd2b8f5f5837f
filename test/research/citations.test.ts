import fc from 'fast-check';
import { expect, test } from 'vitest';
import { CitationCheck } from '../../src/research/check-citations.ts';
import { passage } from './made-up-report.ts';

const SOURCES = [
  passage('Saaaaa1', 'https://a.test/x_(y)', 'It is so.', { title: 'A' }),
  passage(
    'Sbbbbb2',
    'docs/notes.md',
    'Sign in at https://inside.test/login. As Lee found in 2018, see old.pdf and S123456.',
  ),
];

async function check(text: string) {
  const checking = new CitationCheck(SOURCES, { read: async (sources) => sources });
  const { markdown, citations } = checking.finish((await checking.check(text)).marked);
  const listed = (kind: string) => checking.doubts.filter((doubt) => doubt.kind === kind).map((doubt) => doubt.text);
  return { markdown, citations, unclear: listed('unclear'), unverified: listed('unverified') };
}

const PLAIN = [
  'Values lie in [0, 1].',
  'The shape is [3, 224, 224], and the range [1, 5].',
  'Read argv[1] first, and then m[1][2] or f(x)[3] too.',
  'We have $x_{[1]} \\in [1, 2]$ and \\(a [2]\\), for $5 or $10.',
  '$$\nA = [1].\n$$',
  '\\[ y = [2] \\]',
  '~~~\nb [2].\nhttps://c.test [Saaaaa1]\n~~~',
  '````md\n```\nx [1].\n```\n````',
  '    indented [1].\n    more (Nobody et al., 2019)',
  'Use `a [1].` or ``b `[2]`.`` in [2024].',
  'Sign in at https://inside.test/login, or [here](https://inside.test/login).',
  '- [x] done\n- [ ] open',
  'They seceded. [Seceded] is a word, and Table S1 (S2) a table; part S123456 is in stock.',
  'See [the end](#end), ![a chart](chart.png) and [a file](./b.md). Write to a@b.test.',
  'The readme (README.md) was changed (March, 2020), as was the list (notes.md).',
  'He said “it [the boat] left”, and [sic] so on 【注意】.',
  '<table><tr><td>a [1].</td></tr></table>',
  '| a | b |\n| --- | --- |\n| [0, 1] | [[1, 2], [3, 4]] |',
  '## References\n\n- A reference cannot be null.\n- It needs no `*`.',
  'Line one  \r\nline *two*\t\\[escaped\\] &amp; more',
];

test.for(PLAIN)('%j has no citation, and nothing is changed or listed', async (text) => {
  expect(await check(text)).toEqual({ markdown: text, citations: [], unclear: [], unverified: [] });
});

test('a report with no citations passes through unchanged', async () => {
  const number = fc.integer({ min: 0, max: 999 });
  const cited = fc.constantFrom(
    'x [1].',
    '[Saaaaa1]',
    '(Nobody et al., 2019)',
    '【3†source】',
    'y [ghost.pdf].',
    '![a](https://b.test/)',
  );
  const inline = fc.oneof(
    fc.lorem({ maxCount: 6 }),
    fc.string({ unit: 'grapheme' }).map((text) => text.replaceAll(/[[\]【】［］`$\\]/g, '')),
    fc.array(number, { minLength: 2, maxLength: 5 }).map((numbers) => `[${numbers.join(', ')}]`),
    fc.tuple(fc.lorem({ maxCount: 1 }), number).map(([name, index]) => `${name}[${index}]`),
    cited.map((text) => `\`code ${text}\``),
    number.map((index) => `$v = w [${index}].$`),
    fc.webUrl({ withQueryParameters: true }).map((url) => `[a page](<${url}>)`),
  );
  const line = fc.array(inline, { minLength: 1, maxLength: 6 }).map((parts) => `So ${parts.join(' ')}.`);
  const block = fc.oneof(
    fc.tuple(fc.constantFrom('', '# ', '> ', '- ', '1. '), line).map((parts) => parts.join('')),
    fc.tuple(fc.constantFrom('```', '~~~', '````'), cited).map(([fence, text]) => `${fence}\n${text}\n${fence}`),
    cited.map((text) => `Code:\n\n    ${text}`),
    fc.constantFrom(...PLAIN.filter((text) => !text.startsWith(' '))),
  );
  await fc.assert(
    fc.asyncProperty(fc.array(block, { maxLength: 8 }), async (blocks) => {
      const text = blocks.join('\n\n');
      expect((await check(text)).markdown).toBe(text);
    }),
    { seed: 1, numRuns: 300 },
  );
});

test.for([
  ['So [Sbbbbb2] and [Saaaaa1][Sbbbbb2].', 'So [1] and [2][1].'],
  ['So [Saaaaa1, Sbbbbb2], (Saaaaa1) 【SBBBBB2】 (see Saaaaa1 and Sbbbbb2) Saaaaa1.', 'So [1][2], [1] [2] [1][2] [1].'],
  ['So [[Saaaaa1], page 1] [^[Saaaaa1]] [^Saaaaa1] [[Saaaaa1]] ([Saaaaa1], p. 3).', 'So [1] [1] [1] [1] [1].'],
  [
    'So [Source: Saaaaa1] 【Saaaaa1†L3-L5】 \\[Saaaaa1\\] `[Saaaaa1]` [Saaaaa1](#s) ［Saaaaa1］',
    'So [1] [1] [1] [1] [1] [1]',
  ],
  ['So [Sbbbbb2: notes.md, page 2 of 3] [Saaaaa1, but disputed].', 'So [1] [2] (but disputed).'],
  ['So (as the page [Saaaaa1] says), for $5 [Sbbbbb2] or $10.', 'So (as the page [1] says), for $5 [2] or $10.'],
  ['So [docs/notes.md, page 1] [Notes.md] (notes.md, p. 2) (source: notes.md).', 'So [1] [1] [1] [1].'],
  ['See [the `x` page](https://a.test/x_(y)#top) [1](https://a.test/x_(y)).', 'See the `x` page [1] [1].'],
  [
    'Get it from <https://a.test/x_(y)>, or [there][a].\n\n[a]: https://a.test/x_(y)',
    'Get it from <https://a.test/x_(y)> [1], or there [1].\n\n[a]: https://a.test/x_(y)',
  ],
  ['正午です[Saaaaa1]。次です（Sbbbbb2）。', '正午です[1]。次です[2]。'],
  ['So [Saaaaa1, sheet Costs] `[Saaaaa1, Sbbbbb2]` [it goes [Saaaaa1] free].', 'So [1] [1][2] [it goes [1] free].'],
  ['So[^Saaaaa1].\n\n[^Saaaaa1]: https://b.test/', 'So[1].\n\n\\[1\\]: https://b.test/'],
  [
    'So [Saaaaa1].\n\n## Sources\n\n- Coal gave most power in 2020 [Saaaaa1]\n- Wind gave 9% in 2021',
    'So [1].\n\n## Sources\n\n- Coal gave most power in 2020 [1]\n- Wind gave 9% in 2021',
  ],
  ['<details>So [Saaaaa1]</details>', '<details>So [1]</details>'],
  ['So [2], and so.[1]\n\n## Sources\n\n1. [Saaaaa1] A\n2. notes.md, page 1\n', 'So [1], and so.[2]\n\n\n'],
  ['So.[^7]\n\n[^7]: From [Sbbbbb2].', 'So.[1]\n\n[^7]: From [1].'],
  ['So.\n\nSources:\n- [Saaaaa1]', 'So.\n\nSources:\n- [1]'],
  ['So [Saaaaa1], says [Bo][1].\n\n[1]: https://b.test/', 'So \\[1\\], says [Bo][1].\n\n[1]: https://b.test/'],
])('the citations in %j become %j', async ([text, markdown]) => {
  const checked = await check(text!);
  expect(checked).toMatchObject({ markdown, unverified: [] });
  for (const { from, to, number } of checked.citations)
    expect(markdown!.slice(from, to).replaceAll('\\', '')).toBe(`[${number}]`);
});

test.for([
  '[Scccccc]',
  '[[1]]',
  '\\[1\\]',
  '[1, p. 4]',
  '(Source 1)',
  '[web:1]',
  '[S1]',
  '[1]',
  '[^1]',
  '【3】',
  '【3†source】',
  '【4:0†report.pdf】',
  '[Source 2]',
  '[citation:3]',
  '\uE200cite\uE202turn0search1\uE201',
  '[ghost.pdf]',
  '[Ghost Report.docx, page 4]',
  '(ghost.pdf, p. 2)',
  '(Nobody et al., 2019)',
  '(see van Dijk et al. 2020a; Other, 2021)',
  '[Nobody et al., 2019]',
  '（山田ら、2019）',
  '[1](https://b.test/)',
  '(Source: https://b.test/)',
])('the invented citation %j is flagged, and named below the report', async (citation) => {
  expect(await check(`Ferries run at noon ${citation}. More.`)).toMatchObject({
    markdown: 'Ferries run at noon [unverified]. More.',
    unverified: [citation],
  });
});

test.for([
  [
    'Made up [Scccccc] [3][4] [^1], and real [Saaaaa1][5].',
    'Made up [unverified] [unverified][unverified] [unverified], and real [1][unverified].',
  ],
  [
    'It left.[2] It came back [3]\n\n| It sank [4] | x |\n|--|--|',
    'It left.[unverified] It came back [unverified]\n\n| It sank [unverified] | x |\n|--|--|',
  ],
  [
    'So [Saaaaa1, ghost.pdf] (Nobody et al., 2019; Saaaaa1) [notes.md, ghost.pdf].',
    'So [1][unverified] [1][unverified] [2][unverified].',
  ],
  ['![a](https&#58;//b.test/) ![b](https:b.test/a)', 'a [unverified] b [unverified]'],
  ['<img srcset="a.png 1x, //b.test/a 2x">', '<img srcset="a.png 1x, [unverified] 2x">'],
  ['正午です[1]。', '正午です[unverified]。'],
  [
    '![chart](https://b.test/?secret=1) ![b][r]\n\n[r]: //b.test/',
    'chart [unverified] b [unverified]\n\n[r]: //b.test/',
  ],
  ['An <img src="https://b.test/?secret=1"> image.', 'An <img src="[unverified]"> image.'],
  ['So [Saaaaa1]\n\n## References\n1. Invented, 1999\n- https://b.test/\n', 'So [1]\n\n\n'],
])('in %j, what was not read gives %j', async ([text, markdown]) => {
  expect((await check(text!)).markdown).toBe(markdown);
});

test.for([
  ['The result is [1].', '[1]'],
  ['A study [2] found it.', '[2]'],
  ['It prints argv[1].', '[1]'],
  ['Ferries run at noon [1, 2].', '[1, 2]'],
  ['It was agreed (Paris, 2015).', '(Paris, 2015)'],
  ['It was found (Lee et al., 2018).', '(Lee et al., 2018)'],
  ['Nobody et al. (2019) found it.', 'Nobody et al. (2019)'],
  ['It is old [old.pdf].', '[old.pdf]'],
  ['Name it [yours.pdf] and send it.', '[yours.pdf]'],
  ['See [this](https://b.test/).', '[this](https://b.test/)'],
  ['https://b.test/zを見よ。 Or https://b.test/x。次', 'https://b.test/x'],
  ['So.[^1]\n\n[^1]: Except on Sundays.', '[^1]'],
  ['It was fixed [#30](https://b.test/30).', '[#30](https://b.test/30)'],
  ['Read the [source](https://b.test/).', '[source](https://b.test/)'],
  ['The trial (Smith et al., 2019, n = 500) found it.', '(Smith et al., 2019, n = 500)'],
  ['It worked (as did Smith et al., 2019; by 3 mm).', 'Smith et al., 2019'],
  ['It works (World Health Organization, 2021).', '(World Health Organization, 2021)'],
  ['Smith (2019) found it.', 'Smith (2019)'],
  ['It works (doi:10.1000/x).', '(doi:10.1000/x)'],
  ['It works (ghost.pdf).', '(ghost.pdf)'],
  ['Error code [404].', '[404]'],
  ['値の範囲は[1]。', '[1]'],
  ['Steel grade [S31600].', '[S31600]'],
  ['The part S654321 fits.', 'S654321'],
])('%j may hold a citation, and is left as written and listed', async ([text, listed]) => {
  expect(await check(text!)).toMatchObject({
    markdown: text,
    unverified: [],
    unclear: expect.arrayContaining([listed]),
  });
});
