import { expect, test } from 'vitest';
import { chooseMethod } from '../../src/research/method.ts';
import { languageOf } from '../../src/research/report-words.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { passage, reportOf } from './made-up-report.ts';

const TIMETABLE =
  'The harbour opened in 1921. Dr. Berg built it.\n\nThe ferry leaves at noon on\nweekdays. A ticket costs 12 euros.';
const places = [
  { from: 0, label: 'page 3' },
  { from: TIMETABLE.indexOf('The ferry'), label: 'page 4' },
];
const READ = [
  passage('Saaaaa1', 'ferry.pdf', TIMETABLE, { title: 'Ferries', places }),
  passage('Saaaaa1', 'ferry.pdf', 'Dogs travel free of charge.', {
    isExcerpt: true,
    places: [{ from: 0, label: 'page 9' }],
  }),
  passage('Sbbbbb2', 'https://a.test/x_(y)', 'Storms close the strait in winter.', { isExcerpt: true }),
  passage('Sccccc3', 'notes.md', 'Some\ntext', { isExcerpt: true }),
];

test('a report leads each citation to its passage, names what is in doubt, and accounts for itself', async () => {
  const output =
    'Weekday ferries leave at noon [Saaaaa1], and dogs travel free [Saaaaa1]. Storms close it [Sbbbbb2]. ' +
    'Bananas contain much potassium [Sbbbbb2]. Berg called it "my finest work" [Saaaaa1]. It is old [Sdddddd] (Paris, 2015).';
  const { markdown } = await reportOf({ output, forced: true }, READ, { unreached: ['What of *buses*?'] });
  expect(markdown.split('\n\n')).toEqual([
    'Weekday ferries leave at noon [1], and dogs travel free [2]. Storms close it [3]. ' +
      'Bananas contain much potassium [3]. Berg called it "my finest work" [4]. It is old [unverified] (Paris, 2015).',
    '## Planned and not reached',
    String.raw`- What of \*buses\*?`,
    '## Sources',
    [
      '1. Ferries, ferry.pdf, page 4: “The ferry leaves at noon on weekdays.”',
      '2. Ferries, ferry.pdf, page 9: “Dogs travel free of charge.”',
      '3. <https://a.test/x_(y)> (passages from a search): “Storms close the strait in winter.”',
      '4. Ferries, ferry.pdf, page 3: “Dr. Berg built it.”',
    ].join('\n'),
    '## To check by hand',
    [
      String.raw`- Quoted words that are not in the cited source: “my finest work” \[4\]`,
      '- Cites something that was not read: `[Sdddddd]`',
      String.raw`- Weak, since the source has nothing like this sentence: “Bananas contain much potassium.” \[3\]`,
      String.raw`- Weak, since the source has nothing like this sentence: “Berg called it "my finest work".” \[4\]`,
      '- May be a citation, and is left as written: `(Paris, 2015)`',
    ].join('\n'),
    '## Read but not cited',
    '- notes.md (passages from a search)',
    '---',
    'Time used: 12m 30s of 20m. Tokens: 12,345. Hurried: yes, the answer was forced. Citations of something that was not read, marked [unverified]: 1.',
  ]);
});

test('the same is there as data, and a number in the text that is no citation is not among them', async () => {
  const report = await reportOf('In argv[1] a ticket costs 12 euros [Saaaaa1].', READ);
  expect(report.citations).toEqual([
    { number: 1, from: 35, to: 38, match: 'matched', sentence: 'In argv[1] a ticket costs 12 euros.' },
  ]);
  expect(report.passages).toEqual([
    {
      number: 1,
      location: 'ferry.pdf',
      title: 'Ferries',
      isExcerpt: false,
      place: 'page 4',
      quotation: 'A ticket costs 12 euros.',
      context: { before: TIMETABLE.slice(0, TIMETABLE.indexOf('A ticket')), after: '' },
    },
  ]);
});

test.for([
  ['after its full stop', 'It opened in 1921. Tickets cost 12 euros. [Saaaaa1] Dogs go free.'],
  ['before its claim', 'Dogs go free. According to [Saaaaa1], tickets cost 12 euros.'],
  ['in a table', '| What | Price |\n| --- | --- |\n| Dogs | free |\n| A ticket | 12 euros [Saaaaa1] |'],
  ['on a line of its own', '- Dogs go free.\n- Tickets cost 12 euros.\n\nSource: [Saaaaa1]'],
  ['in a list', '- Dogs travel free\n- **Tickets** cost 12 euros [Saaaaa1]'],
])('a citation %s is matched by its own sentence', async ([, text]) => {
  expect((await reportOf(text!, READ)).passages).toMatchObject([{ quotation: 'A ticket costs 12 euros.' }]);
});

test.for([
  ['“the Ferry leaves at noon on weekdays,”', false],
  ['"The harbour opened … Berg built it"', false],
  ['"[t]he ferry leaves at noon"', false],
  ['"Ferries"', false],
  ['a 12" screen and a 14" one', false],
  ['`"code"`', false],
  ['"The ferry leaves at nine. A ticket costs 12 euros."', true],
  ['"the ferry leaves at no"', true],
  ['"costs 1.2 euros"', true],
  ['"costs -12 euros"', true],
  ['"Berg built it … the harbour opened"', true],
  ["'it isn't so'", true],
  ['‘it is not so’', true],
  ['»nicht so«', true],
  ['には"正午"とある', true],
  ["the boats' and Berg's", false],
  ['«storms close the strait»', true],
  ['「正午に出る」', true],
] as const)('whether %s is misquoted: %s', async ([quoted, isMisquoted]) => {
  const { doubts } = await reportOf(`It says ${quoted} [Saaaaa1]. Storms come [Sbbbbb2].`, READ);
  expect(doubts.some(({ kind }) => kind === 'misquoted')).toBe(isMisquoted);
});

test('a quotation that is set off is checked against the source that leads to it', async () => {
  const { doubts } = await reportOf('The ferry notice says [Saaaaa1]:\n\n> "It leaves at nine."', READ);
  expect(doubts).toContainEqual(expect.objectContaining({ kind: 'misquoted', text: 'It leaves at nine.' }));
});

test("a claim that shares no word with a long source is given no quotation and no page, and a language's small words match nothing", async () => {
  const german = passage('Sddddd4', 'de.md', 'Die Fähre ist für die Gäste nicht teuer und die Fahrt wurde verkürzt.');
  const report = await reportOf(
    '犬は無料です[Saaaaa1]。\n\nDer Impfstoff ist für die Kinder nicht sicher und die Studie wurde gestoppt [Sddddd4].',
    [...READ, german],
  );
  expect(report.passages[0]).toMatchObject({ place: null, quotation: '', context: { after: TIMETABLE } });
  expect(report.citations.map(({ match }) => match)).toEqual(['unchecked', 'weak']);
});

test('a row is quoted alone, and a text with no breaks in part', async () => {
  const rows = Array.from(
    { length: 50 },
    (_, row) => `city: Town${String.fromCodePoint(97 + (row % 26))} | people: ${1000 + row}`,
  );
  const read = [passage('Saaaaa1', 'a.csv', rows.join('\n')), passage('Sbbbbb2', 'b.txt', `smile${'😀'.repeat(500)}`)];
  const { passages } = await reportOf('It has 1,020 people [Saaaaa1]. Smile [Sbbbbb2].', read);
  expect(passages.map(({ quotation }) => quotation)).toEqual([rows[20], `smile${'😀'.repeat(157)}`]);
});

test('a report in Japanese is matched in Japanese, has its headings in it, and is not called weak for an English source', async () => {
  const read = [
    passage('Sddddd4', '船.md', '港は1921年に開いた。フェリーは平日の正午に出発する。切符は高い。'),
    ...READ,
  ];
  const report = await reportOf('フェリーは正午に出発します[Sddddd4]。冬は嵐で海峡が閉鎖されます[Sbbbbb2]。', read);
  expect(report.markdown).toContain('## 出典\n\n1. 船.md: “フェリーは平日の正午に出発する。”');
  expect(report.citations.map(({ match }) => match)).toEqual(['matched', 'unchecked']);
  expect(report.doubts).toEqual([]);
  expect(report.markdown).toMatch(/語句で照合できなかった引用: 1 件。$/);
});

test.for([
  ['When does the ferry to Le Havre de Grâce leave?', 'en'],
  ['The word for ferry is フェリー in Japanese.', 'en'],
  ['Temporal の workflow はいつ終わりますか？', 'ja'],
  ['渡轮什么时候出发？', 'zh'],
  ['Wann fährt die Fähre, und was kostet sie?', 'de'],
  ['¿A qué hora sale el ferry de la isla y cuánto cuesta?', 'es'],
  ['À quelle heure part le ferry, et quel est son prix ?', 'fr'],
  ['De veerboot vertrekt om twaalf uur en is op zondag niet in de vaart.', 'en'],
  ['O barco sai ao meio-dia e não há viagens aos domingos para a ilha, de modo que a visita se faz no sábado.', 'en'],
  ['Когда отходит паром?', 'en'],
])('the headings for %j are in %s', ([text, language]) => {
  expect(languageOf(text!)).toBe(language);
});

test("a source's title and text stay text, and a code block that is left open does not swallow them", async () => {
  const hostile = '<img src=x>\n# [a](javascript:b)';
  const { markdown } = await reportOf('So [Saaaaa1]\n\n~~~~\nopen', [
    passage('Saaaaa1', '1. a', hostile.replace('\n', ' '), { title: hostile }),
  ]);
  const escaped = String.raw`\<img src=x\> \# \[a\](javascript:b)`;
  expect(markdown).toContain(`open\n~~~~\n\n## Sources\n\n1. ${escaped}, 1\\. a: “${escaped}”`);
});

test('a partial report has findings with their passages, and says that the answer was truncated or what was last said', async () => {
  const truncated = { status: 'interrupted', reason: 'truncated', truncated: true, partial: 'First, the' } as const;
  const { markdown } = await reportOf(truncated, READ, { notes: ['Dogs are free [Saaaaa1].'] });
  expect(markdown).toMatch(/The answer was truncated.*- Dogs are free \[1].*> First, the.*page 9: “Dogs travel/s);

  const workSoFar = { said: 'Let me look.', found: [] };
  const cut = await reportOf(
    { status: 'interrupted', reason: 'max_wall_clock_exceeded', partial: null, workSoFar },
    READ,
  );
  expect(cut.markdown).toContain('## What the model last said\n\n> Let me look.');
});

test.each([
  ['gpt-5', 20, 'phases'],
  ['gpt-5', 5, 'loop'],
  ['gpt-5', undefined, 'loop'],
  ['llama3.3:70b', 20, 'phases'],
  ['claude-sonnet-4-5[1m]', 20, 'phases'],
  ['qwen3:4b', 20, 'small'],
  ['granite-4.0-350m', 20, 'small'],
])('%s with %s minutes gets the method %s', (modelId, minutes, method) => {
  expect(chooseMethod(scriptedModel([], { modelId }), minutes && minutes * 60_000)).toBe(method);
});
