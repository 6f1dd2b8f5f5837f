import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import papa from 'papaparse';
import { expect, test } from 'vitest';
import { readBatchFile } from '../../src/cli/batch/read-batch-file.ts';
import { resultRowOf, ResultsFile } from '../../src/cli/batch/results-file.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';

async function read(name: string, content: string | Uint8Array) {
  const path = join(await temporaryDirectory(), name);
  await writeFile(path, content);
  return readBatchFile(path);
}

const errorOf = (pattern: RegExp) => expect.objectContaining({ message: expect.stringMatching(pattern) });
const PROMPTS = ['It’s 5 €, café?', 'Why?'];

test.for<[string, string, string | Uint8Array]>([
  ['lines with a BOM, CRLF and blanks', 'q.txt', '\uFEFFIt’s 5 €, café?\r\n\r\n  Why?\r\n'],
  ['a sheet in UTF-16 with tabs', 'q.csv', Buffer.from('\uFEFFID\tPrompt\r\n1\tIt’s 5 €, café?\r\n2\tWhy?', 'utf16le')],
  ['a sheet in Windows-1252', 'q.csv', Buffer.from('prompt,id\r\n"It\x92s 5 \x80, caf\xe9?",1\r\nWhy?,2', 'latin1')],
  ['semicolons under a title', 'Q.CSV', 'Our list;\n;\n QUESTION ;n\nIt’s 5 €, café?;1,5\n;\nWhy?;2\n'],
  ["Excel's sep line", 'q.csv', 'sep=|\nprompt|n\nIt’s 5 €, café?|1\nWhy?|2'],
  ['one column with bare commas', 'q.csv', 'question\nIt’s 5 €, café?\n"Why?"\n'],
  ['JSONL under another name', 'q.txt', '{"Question":"It’s 5 €, café?"}\n\n"Why?"'],
  ['a JSON array in a fence', 'q.json', '```json\n[\n{"prompt":"It’s 5 €, café?"},\n"Why?"\n]\n```\n'],
])('the questions are read from %s', async ([, name, content]) => {
  expect((await read(name, content)).rows.map(({ input }) => input)).toMatchObject(
    PROMPTS.map((prompt) => ({ prompt })),
  );
});

test("a CSV's columns give each row its id, context and labels, and a bad row spoils no other", async () => {
  const { rows } = await read(
    'q.csv',
    [
      'id,prompt,context,context.user,labels,label.team,expected',
      'q1,"Say ""hi""\ntwice","{""n"": 1}",Ann,"a=1, b=2",ads,Hi',
      'q2,Why, and how,,,,,x',
      'q3,Who?,{broken',
      'q4,When?',
    ].join('\n'),
  );
  expect(rows).toEqual([
    {
      line: 2,
      id: 'q1',
      prompt: 'Say "hi"\ntwice',
      input: { prompt: 'Say "hi"\ntwice', context: { n: 1, user: 'Ann' }, labels: { a: '1', b: '2', team: 'ads' } },
      extra: { expected: 'Hi' },
    },
    expect.objectContaining({ line: 4, input: errorOf(/8 cells.*in quotes/) }),
    expect.objectContaining({ line: 5, id: 'q3', input: errorOf(/context is not JSON/) }),
    expect.objectContaining({ line: 6, input: { prompt: 'When?' } }),
  ]);
});

test.for<[string, string, RegExp]>([
  ['q.csv', 'Why?\nHow?', /no column named "prompt".*--format lines/],
  ['q.csv', 'prompt,id\nA,1\n"Why,2\nHow,3', /quote on line 3 is not closed/],
  ['q.csv', 'prompt,Prompt\nA,B', /two columns named/],
  ['q.csv', 'prompt\n', /no questions/],
  ['q.jsonl', '{"text":"Why?"}', /Line 1: There is no "prompt"/],
  ['q.xlsx', 'PK\x03\x04\0\0', /not plain text/],
  ['q.txt', ' \n', /is empty/],
  ['q.txt', 'a\n'.repeat(10_001), /10001 questions/],
])('a file that cannot be used is refused with its cause (%#)', async ([name, content, cause]) => {
  await expect(read(name, content)).rejects.toThrow(cause);
});

test('no cell of a CSV that we write is a formula, whether a model or the file wrote it', async () => {
  const texts = ['=1+1', '+1', '-1+2', '@SUM(A1)', '=1+\n1', ' =1', '\t=1', '＝1'];
  const questions = await read(
    'q.jsonl',
    texts.map((text) => JSON.stringify({ prompt: text, '=x': text, output: 'a;b' })).join('\n'),
  );
  const path = join(await temporaryDirectory(), 'out.csv');
  const file = new ResultsFile(path, questions, 0);
  for (const [index, output] of [...texts.entries()].reverse()) {
    file.add(resultRowOf({ index, kind: 'answer', output } as never, questions.rows[index]!));
  }
  await file.save();

  const { data } = papa.parse(await readFile(path, 'utf8'), { header: true, skipEmptyLines: true });
  expect(data).toMatchObject(
    texts.map((text) => ({ prompt: `'${text}`, output: `'${text}`, "'=x": `'${text}`, 'input.output': 'a;b' })),
  );
});
