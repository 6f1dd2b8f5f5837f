import { expect, test } from 'vitest';
import type { RunResult } from '../../src/index.ts';
import { chooseMethod } from '../../src/research/method.ts';
import { Citations, composeReport } from '../../src/research/report.ts';
import { scriptedModel } from '../../src/testing/index.ts';

const page = { key: 'Saaaaaa', location: 'https://a.test/x_(y)', title: 'A', text: 'a', isExcerpt: false, savedAt: 1 };
const file = { key: 'Sbbbbbb', location: 'notes.md', text: 'Some\ntext', isExcerpt: true, savedAt: 2 };
const sources = [page, file];

const result = (changes: Partial<RunResult>) =>
  ({
    status: 'completed',
    startedAt: '2030-01-01T00:00:00Z',
    endedAt: '2030-01-01T00:12:30Z',
    deadline: '2030-01-01T00:20:00Z',
    usage: { totalTokens: 12_345 },
    toolCalls: [],
    ...changes,
  }) as RunResult;

test.each([
  ['x [Sbbbbbb] y [Saaaaaa][Sbbbbbb]', 'x [1] y [2][1]'],
  ['x [Saaaaaa, Sbbbbbb] and (Saaaaaa) 【SBBBBBB】', 'x [1][2] and ([1]) [2]'],
  ['See [the page](https://a.test/x_(y)#top).', 'See the page [1].'],
  ['At https://a.test/x_(y), or <https://a.test/x_(y)>.', 'At [1], or [1].'],
  ['Made up [Scccccc] [3] [^1].', 'Made up [unverified] [unverified] [unverified].'],
  ['See [this](https://b.test/) (https://b.test/z).', 'See this [unverified] ([unverified]).'],
  ['![chart](https://b.test/?secret=1)', 'chart [unverified]'],
  ['`a[1]` in [2024]\n```\nb[2] https://c.test\n```', '`a[1]` in [2024]\n```\nb[2] https://c.test\n```'],
  ['x [Saaaaaa]\n\n## References\n1. Invented, 1999\n- https://b.test/\n', 'x [1]\n'],
])('citations in %j become %j', (text, resolved) => {
  expect(new Citations(sources).resolve(text)).toBe(resolved);
});

test('a report lists what was read, flags what was not, and accounts for itself', () => {
  const output = 'Yes [Saaaaaa], though [Scccccc].';
  expect(composeReport(result({ output, forced: true }), { notes: [], sources })).toBe(
    [
      'Yes [1], though [unverified].',
      '## Sources',
      '1. A, <https://a.test/x_(y)>',
      '## Read but not cited',
      '- notes.md (passages from a search)',
      '---',
      'Time used: 12m 30s of 20m. Tokens: 12,345. Hurried: yes, the answer was forced. Citations of something that was not read, marked [unverified]: 1.',
    ].join('\n\n'),
  );
});

test("a page's title stays text", () => {
  const title = '<img src=x>\n# [a](javascript:b)';
  const report = composeReport(result({ output: '[Saaaaaa]' }), { notes: [], sources: [{ ...page, title }] });
  expect(report).toContain(String.raw`1. \<img src=x\> \# \[a\](javascript:b), <https`);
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

test('a partial report says that the answer was truncated, or else shows what the model last said', () => {
  const notebook = { notes: [], sources };
  const truncated = result({ status: 'interrupted', reason: 'truncated', truncated: true, partial: 'First, the' });
  expect(composeReport(truncated, notebook)).toMatch(/The answer was truncated.*> First, the/s);

  const workSoFar = { said: 'Let me look.', found: [] };
  const cut = result({ status: 'interrupted', reason: 'max_wall_clock_exceeded', partial: null, workSoFar });
  expect(composeReport(cut, notebook)).toContain('## What the model last said\n\n> Let me look.');
});
