import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineTool } from '../../src/index.ts';
import { RepeatedCalls } from '../../src/store/repeated-calls.ts';
import { sentIn, useSkippedTime } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const search = defineTool({
  inputSchema: z.object({ query: z.string() }),
  execute: ({ query }) => (query === 'long' ? 'x'.repeat(250) : 'Nothing.'),
});
const searching = (...queries: string[]) => ({
  toolCalls: queries.map((query) => ({ name: 'search', input: { query } })),
});

async function remarksOn(turns: string[][], flagRepeats?: boolean) {
  const script = [...turns.map((queries) => searching(...queries)), { text: 'Done.' }];
  const { model, start } = await setUp(script, { tools: { search }, flagRepeats, maxToolOutputLength: 100 });
  await (await start()).output();
  const results = model.requests.at(-1)!.prompt.flatMap((message) => (message.role === 'tool' ? message.content : []));
  const times = results.map((result) =>
    Number(/repeating yourself.*?(\d+) times/.exec(JSON.stringify(result))?.[1] ?? 0),
  );
  return { times, sent: sentIn(model.requests.at(-1)) };
}

test('a model is told of a repeat, in one turn or turns apart, only if its agent asks for that', async () => {
  const turns = [['ferry times', 'ferry times'], ['tides'], ['Ferry times?']];
  expect((await remarksOn(turns, true)).times).toEqual([0, 2, 0, 3]);
  expect((await remarksOn(turns)).times).toEqual([0, 0, 0, 0]);
});

test('reading on in a long output is no repeat, but starting it again is', async () => {
  const { times, sent } = await remarksOn([['long'], ['long'], ['long'], ['long']], true);
  expect(times).toEqual([0, 0, 0, 2]);
  expect(sent).toContain('Characters 201 to 250 of 250. This is the end.');
});

const short = { type: 'text', value: 'Nothing.' } as const;

test.each([
  ['the times of the ferry', ' "Ferry"  time. ', 2],
  ['東京の人口', '人口　東京？', 2],
  ['ferry 2023', 'ferry 2024', undefined],
  ['C++ modules', 'C# modules', undefined],
  ['docs/1/2', 'docs/2/1', undefined],
])('after %j, %j counts as %s', (earlier, later, times) => {
  const calls = new RepeatedCalls();
  calls.note('search', { query: earlier }, short);
  expect(calls.note('search', { query: later }, short)).toBe(times);
});

test.each([
  ['flights from Oslo to Rome', 'flights from Rome to Oslo', undefined],
  ['hepatitis A', 'hepatitis', undefined],
  ['ferry times', 'ferry times', 2],
])('after %j, %j with another result counts as %s', (earlier, later, times) => {
  const calls = new RepeatedCalls();
  calls.note('search', { query: earlier }, short);
  expect(calls.note('search', { query: later }, { type: 'text', value: 'Something.' })).toBe(times);
});

test('other words that give the same long result are a repeat, and one more try after a failure is not', () => {
  const calls = new RepeatedCalls();
  const long = { type: 'text', value: 'A passage. '.repeat(30) } as const;
  const failed = { type: 'error-text', value: 'Down.' } as const;
  expect(['ferry', 'boat'].map((query) => calls.note('search', { query }, long))).toEqual([undefined, 2]);
  expect([1, 2, 3].map(() => calls.note('read', { page: 1 }, failed))).toEqual([undefined, undefined, 3]);
});
