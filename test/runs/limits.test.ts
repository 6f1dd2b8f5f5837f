import { expect, test, vi } from 'vitest';
import { subAgent } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { callTo, finishScriptedRun, MAIN_FORMATS, resultsIn, statesOf, toolOf } from './scripted-run.ts';

const done = { text: 'Done.' };
const nested = (levels: number) => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;

test.each(MAIN_FORMATS)('in %s, the calls past the 256th get one refusal, and leave the transcript', async (format) => {
  const toolCalls = Array.from({ length: 5000 }, () => ({ name: 'missing' }));
  const { result, requests } = await finishScriptedRun([{ toolCalls }, done], {
    format,
    tools: { ping: toolOf(() => 1) },
  });

  expect(result.output).toBe('Done.');
  expect(result.toolCalls).toHaveLength(257);
  expect(requests[1]!.messages.flatMap((message) => message.toolCalls ?? [])).toHaveLength(257);
  expect(resultsIn(requests[1]).at(-1)).toContain(
    'Make at most 256 calls at a time. This call and the 4743 after it were not run.',
  );
});

test('a reply past the limit of size is dropped, and the model is told so and asked again', async () => {
  const { result, requests } = await finishScriptedRun([{ text: 'x'.repeat(16_000_001) }, done]);
  expect(result.output).toBe('Done.');
  expect(requests[1]!.messages.at(-1)!.text).toContain('went past the limit on its size');
  expect(requests[1]!.rawBody.length).toBeLessThan(100_000);
});

test('a call whose input is too long or too deep is refused, and the others run', async () => {
  const inputs = [JSON.stringify({ text: 'x'.repeat(4_000_000) }), nested(100_000), nested(500)];
  const take = vi.fn(() => 'Taken.');
  const toolCalls = inputs.map((rawInput) => ({ name: 'take', rawInput }));
  const { requests } = await finishScriptedRun([{ toolCalls }, done], { tools: { take: toolOf(take) } });

  expect(resultsIn(requests[1])).toEqual([
    expect.stringMatching(/not run.*more than 4,000,000 characters/),
    expect.stringMatching(/not run.*more than 500 levels/),
    'Taken.',
  ]);
  expect(take).toHaveBeenCalledOnce();
  expect(requests[1]!.rawBody.length).toBeLessThan(100_000);
});

test('a tool whose output or artifact is past a limit has failed, and the model is told the limit', async () => {
  const image = { type: 'file', mediaType: 'image/png', data: { type: 'data', data: new Uint8Array(25_000_000) } };
  const megabyte = 'x'.repeat(1_000_000);
  const tools = {
    text: toolOf(() => 'x'.repeat(400_000_000)),
    rows: toolOf(() => Array.from({ length: 400 }, () => ({ megabyte }))),
    bytes: toolOf(() => ({ file: Buffer.alloc(400_000_000) })),
    deep: toolOf(() => JSON.parse(nested(1000))),
    image: toolOf(() => 1, { toModelOutput: () => ({ type: 'content', value: [image] }) }),
    artifact: toolOf((_, { saveArtifact }) => saveArtifact('big.bin', Buffer.alloc(600_000_000))),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name }));
  const { result, requests } = await finishScriptedRun([{ toolCalls }, done], { tools });

  expect(statesOf(result)).toEqual(toolCalls.map(() => 'failed'));
  expect(resultsIn(requests[1])).toEqual([
    expect.stringMatching(/^The tool ran.*more than 64,000,000 characters/),
    expect.stringMatching(/^The tool ran.*more than 64,000,000 characters/),
    expect.stringMatching(/^The tool ran.*more than 2,000,000 values/),
    expect.stringMatching(/^The tool ran.*more than 500 levels/),
    expect.stringMatching(/^The tool ran.*more than 24,000,000 bytes/),
    'Artifact "big.bin" is over 256 MB. Split it.',
  ]);
});

test("sub-agents' prompts that would not fit in one payload together are refused from there on", async () => {
  const helper = { name: 'helper', model: scriptedModel(() => done) };
  const inputs = Array.from({ length: 32 }, () => ({ prompt: `Go${'\u0001'.repeat(19_990)}` }));
  const { result, requests } = await finishScriptedRun([callTo('ask', ...inputs), done], {
    tools: { ask: subAgent(helper, { description: 'Helps.' }) },
  });
  expect(statesOf(result)).toEqual(inputs.map((_, index) => (index < 8 ? 'succeeded' : 'failed')));
  expect(resultsIn(requests[1])[8]).toContain('Make it in your next turn.');
});
