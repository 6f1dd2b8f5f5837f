import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Model } from '../../src/agent/model.ts';
import { compatibleModel, FORMATS } from '../support/scripted-provider.ts';
import { attempt, failureOf, modelStreaming, promptAfter, replyOf, serve } from './attempt.ts';

async function read(model: Model) {
  let streamed = '';
  const { text, content } = await replyOf(model, { onContent: (piece) => (streamed += piece) });
  const reasoning = content.map((part) => (part.type === 'reasoning' ? part.text : '')).join('');
  return { text, streamed, reasoning };
}

const TAGGED = [
  ['<think>Hm.</think>Paris.', 'Hm.', 'Paris.'],
  ['\n <thinking>a < b</thinking>\n\nParis. ', 'a < b', 'Paris. '],
  ['<Think>Hm.</Think>{"n": 4}', 'Hm.', '{"n": 4}'],
  ['[THINK]Hm.[/THINK]Paris.', 'Hm.', 'Paris.'],
  ['<|channel>thought\nHm.<channel|>Paris.', '\nHm.', 'Paris.'],
  ['<think></think> <think>Hm.</think>Write <think>, then </think>.', 'Hm.', 'Write <think>, then </think>.'],
];
const UNTAGGED = [
  '  \n second, the tides.',
  '<thin ice>',
  '<th',
  'Models write <think>Hm.</think> first.',
  '`<think>` opens it, and `</think>` closes it.',
  'It ends with </think> as a rule.',
  'The closing tag is:\n</think>\nNothing else.',
  'See below.\n```\nHm.\n</think>\n```',
].map((text) => [text, '', text]);

test.each([...TAGGED, ...UNTAGGED])('%j has the reasoning %j, however it is split', async (whole, reasoning, text) => {
  const splits = fc.array(fc.nat(whole.length)).map((cuts) => [0, ...cuts.toSorted((a, b) => a - b)]);
  await fc.assert(
    fc.asyncProperty(splits, async (starts) => {
      const deltas = starts.map((start, index) => whole.slice(start, starts[index + 1]));
      const model = modelStreaming(deltas.map((delta) => ({ type: 'text-delta', id: '0', delta })));
      expect(await read(model)).toEqual({ text, streamed: text, reasoning });
    }),
  );
});

test.each(FORMATS)('tagged reasoning comes before the text, and is no reply by itself (%s)', async (format) => {
  const provider = await serve(
    [['<thi', 'nk>Hm.</th', 'ink>Paris.'], '<think>Hm.</think>\n', '<think>Hm, so'].map((text) => ({ text })),
  );
  const model = provider.model(format);
  expect((await replyOf(model)).content).toMatchObject([{ type: 'reasoning', text: 'Hm.' }, { text: 'Paris.' }]);
  expect([(await failureOf(model)).kind, (await failureOf(model)).kind]).toEqual(['empty', 'empty']);
});

test.each(['Hm.\n</think>\n\nParis.', 'Hm.</think>Paris.', '</think>\nParis.'])(
  'in %j the template has opened the reasoning',
  async (text) => {
    const provider = await serve([{ text }]);
    expect((await replyOf(provider.model())).text).toBe('Paris.');
  },
);

test('tagged reasoning is sent back to no provider, and causes no warning', async () => {
  const provider = await serve(() => ({ text: '<think>A secret plan.', toolCalls: [{ name: 'search' }] }));
  for (const model of [...FORMATS.map((format) => provider.model(format)), compatibleModel(provider.url)]) {
    const reply = await replyOf(model);
    expect(reply).toMatchObject({ text: '', content: [{ text: 'A secret plan.' }, { type: 'tool-call' }] });
    const outcome = await attempt(model, { call: { prompt: promptAfter(reply) } });
    expect([outcome.warnings, 'reply' in outcome]).toEqual([undefined, true]);
    expect(provider.requests.at(-1)?.rawBody).not.toContain('secret');
  }
});
