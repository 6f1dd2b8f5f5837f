import { jsonSchema, stepCountIs, streamText } from 'ai';
import * as ai7 from 'ai-7';
import { createAnthropic } from 'anthropic-4';
import { createOpenAI } from 'openai-4';
import { describe, expect, test } from 'vitest';
import { isModel, type Model } from '../../src/agent/model.ts';
import { FORMATS, SCRIPTED_KEY, scriptedModel, type Turn } from '../support/scripted-provider.ts';
import { attempt, customModel, modelStreaming, promptAfter, QUESTION, replyOf, serve } from './attempt.ts';

const SCHEMA = { type: 'object', properties: { query: { type: 'string' } } } as const;
const SEARCH = {
  tools: [{ type: 'function' as const, name: 'search', inputSchema: SCHEMA }],
  toolChoice: { type: 'auto' as const },
};
const THOUGHTFUL_TURN: Turn = {
  thinking: { text: 'Let me see.', signature: 'thinking+/signature==' },
  redactedThinking: 'redacted+/data==',
  text: ['I will ', 'look.'],
  toolCalls: [
    { name: 'search', input: { query: 'a' }, signature: 'call+/signature==' },
    { name: 'search', input: { query: 'b' } },
  ],
};

/** The settings with which a plain loop asks for what Timebox asks for by default. */
function defaultsFor(format: string) {
  const isResponses = format === 'openai-responses';
  return { strict: isResponses ? false : undefined, providerOptions: { openai: isResponses ? { store: false } : {} } };
}

async function secondRequest(loop: (url: string) => Promise<unknown>): Promise<unknown> {
  const provider = await serve([THOUGHTFUL_TURN, { text: 'Done.' }]);
  await loop(provider.url);
  expect(provider.problems).toEqual([]);
  // Cache marks are Timebox's own addition, and have their own tests.
  const { rawBody } = await provider.waitForRequest(2);
  return JSON.parse(rawBody, (key, value: unknown) => (key === 'cache_control' ? undefined : value));
}

async function twoSteps(model: Model): Promise<void> {
  const reply = await replyOf(model, { call: { prompt: QUESTION, ...SEARCH } });
  await replyOf(model, { call: { prompt: promptAfter(reply), ...SEARCH } });
}

describe.each(FORMATS)('%s', (format) => {
  test('a reply has its text, calls and usage, and its text is reported piece by piece', async () => {
    const provider = await serve([{ ...THOUGHTFUL_TURN, usage: { inputTokens: 7, outputTokens: 3 } }]);
    const pieces: string[] = [];
    const reply = await replyOf(provider.model(format), { onContent: (text) => pieces.push(text) });

    expect(reply).toMatchObject({ text: 'I will look.' });
    expect(reply.usage).toEqual({ inputTokens: 7, outputTokens: 3, totalTokens: 10 });
    expect(reply.toolCalls).toStrictEqual([
      { id: 'call_1_1', name: 'search', input: { query: 'a' } },
      { id: 'call_1_2', name: 'search', input: { query: 'b' } },
    ]);
    expect(pieces.filter(Boolean)).toEqual(['I will ', 'look.']);
    expect(pieces.at(-1)).toBe('');
  });

  test('a stored reply is sent back exactly as a plain AI SDK loop sends it', async () => {
    const { strict, providerOptions } = defaultsFor(format);
    const tools = { search: { inputSchema: jsonSchema(SCHEMA), strict, execute: async () => 'found' } };
    const plain = await secondRequest(async (url) => {
      await streamText({
        model: scriptedModel(url, format),
        prompt: 'Why?',
        tools,
        providerOptions,
        stopWhen: stepCountIs(2),
      }).text;
    });
    expect(await secondRequest((url) => twoSteps(scriptedModel(url, format)))).toEqual(plain);
  });

  test('calls that share an id each keep their own arguments, under ids the provider accepts back', async () => {
    const toolCalls = ['x', 'x', 'x_2'].map((id, index) => ({ id, name: 'search', input: { index } }));
    const provider = await serve([{ toolCalls }, { text: 'Done.' }]);
    const reply = await replyOf(provider.model(format));

    expect(reply.toolCalls.map((call) => call.input)).toEqual([{ index: 0 }, { index: 1 }, { index: 2 }]);
    expect(new Set(reply.toolCalls.map((call) => call.id)).size).toBe(3);
    await replyOf(provider.model(format), { call: { prompt: promptAfter(reply) } });
  });

  test('no call runs from a turn that the length limit cut', async () => {
    const provider = await serve([{ toolCalls: [{ name: 'search', input: { query: 'a' } }], finishReason: 'length' }]);
    const { toolCalls } = await replyOf(provider.model(format));
    expect(toolCalls).toMatchObject([{ problem: expect.stringContaining('length limit') }]);
  });

  test('text cut through an emoji is well-formed, and an emoji split between deltas is whole', async () => {
    const provider = await serve([{ text: ['a\ud83d', '\ude00b\ud83d'], finishReason: 'length' }]);
    const reply = await replyOf(provider.model(format));
    expect(reply).toMatchObject({ text: 'a😀b\ufffd', content: [{ text: 'a😀b\ufffd' }], unfinished: 'length' });
  });
});

test.each(['openai-chat', 'openai-responses', 'anthropic'] as const)(
  'arguments that are not a JSON object are a problem, and history holds an object (%s)',
  async (format) => {
    const toolCalls = ['{"a":', '[1]', 'null', ''].map((rawInput) => ({ name: 'search', rawInput }));
    const provider = await serve([{ toolCalls }, { text: 'Done.' }]);
    const reply = await replyOf(provider.model(format));

    expect(reply.toolCalls.map((call) => call.problem !== undefined)).toEqual([true, true, true, false]);
    await replyOf(provider.model(format), { call: { prompt: promptAfter(reply) } });
    expect(provider.requests[1]?.messages[1]?.toolCalls?.map((call) => call.input)).toEqual([{}, {}, {}, {}]);
  },
);

test.each([
  ['anthropic', ['thinking+/signature==', 'redacted+/data==']],
  ['gemini', ['thinking+/signature==', 'call+/signature==']],
] as const)('signatures and redacted thinking go back byte for byte (%s)', async (format, signatures) => {
  const sent = JSON.stringify(await secondRequest((url) => twoSteps(scriptedModel(url, format))));
  for (const signature of signatures) expect(sent).toContain(`"${signature}"`);
});

test('a call that the length limit cut before it was complete is reported to the model', async () => {
  const model = modelStreaming([{ type: 'tool-input-start', id: 'a', toolName: 'write' }], 'length');
  expect((await replyOf(model)).toolCalls).toMatchObject([{ id: 'a', name: 'write', problem: expect.any(String) }]);
});

test('calls that the provider ran stay in the content, and are not ours to run', async () => {
  const call = { type: 'tool-call', toolCallId: 'w', toolName: 'web', providerExecuted: true };
  const result = { type: 'tool-result', toolCallId: 'w', toolName: 'web' };
  const reply = await replyOf(
    modelStreaming([
      { ...call, input: '{"q":1}' },
      { ...result, result: 'so far', preliminary: true },
      { ...result, result: ['page'], providerMetadata: { custom: { id: 1 } } },
      { type: 'text-delta', id: '0', delta: 'Found.' },
    ]),
  );

  expect(reply.toolCalls).toEqual([]);
  expect(reply.content).toStrictEqual([
    { ...call, input: { q: 1 } },
    { ...result, output: { type: 'json', value: ['page'] }, providerOptions: { custom: { id: 1 } } },
    { type: 'text', text: 'Found.' },
  ]);
});

describe('specification v4', () => {
  const apiKey = SCRIPTED_KEY;

  test.each([
    ['openai-chat', (baseURL: string) => createOpenAI({ baseURL, apiKey }).chat('gpt-4.1')],
    ['openai-responses', (baseURL: string) => createOpenAI({ baseURL, apiKey }).responses('gpt-5')],
    ['anthropic', (baseURL: string) => createAnthropic({ baseURL, apiKey })('claude-sonnet-4-5')],
  ])('a stored reply is sent back exactly as a plain AI SDK 7 loop sends it (%s)', async (format, modelAt) => {
    const { strict, providerOptions } = defaultsFor(format);
    const tools = { search: { inputSchema: ai7.jsonSchema(SCHEMA), strict, execute: async () => 'found' } };
    const plain = await secondRequest(async (url) => {
      await ai7.streamText({
        model: modelAt(url),
        prompt: 'Why?',
        tools,
        providerOptions,
        stopWhen: ai7.stepCountIs(2),
      }).text;
    });
    expect(await secondRequest((url) => twoSteps(modelAt(url)))).toEqual(plain);
  });

  test('an image in a tool result reaches the provider', async () => {
    const provider = await serve([{ text: 'A dot.' }]);
    const call = { toolCallId: 'a', toolName: 'look' };
    const value = [{ type: 'image-data' as const, data: 'AAEC', mediaType: 'image/png' }];
    const prompt: typeof QUESTION = [
      ...QUESTION,
      { role: 'assistant', content: [{ type: 'tool-call', ...call, input: {} }] },
      { role: 'tool', content: [{ type: 'tool-result', ...call, output: { type: 'content', value } }] },
    ];
    await replyOf(createAnthropic({ baseURL: provider.url, apiKey })('claude-sonnet-4-5'), { call: { prompt } });
    expect(provider.requests[0]?.body.messages[2].content[0].content).toMatchObject([{ source: { data: 'AAEC' } }]);
  });

  test('parts that only v4 knows go back to a v4 model, and are left out for a v3 model', async () => {
    const file = { type: 'reasoning-file', mediaType: 'image/png' };
    const custom = { type: 'custom', kind: 'custom.mark' };
    const text = { type: 'text', text: 'Hi.' };
    const { content } = await replyOf(
      modelStreaming([
        { ...file, data: { type: 'data', data: Uint8Array.of(0, 1, 2) } },
        custom,
        { type: 'text-delta', id: '0', delta: 'Hi.' },
      ]),
    );

    const sent: unknown[] = [];
    for (const version of ['v4', 'v3'] as const) {
      const model = customModel(async ({ prompt }) => ({ stream: sent.push(prompt[0]?.content) }), version);
      await attempt(model, { call: { prompt: [{ role: 'assistant', content }] } });
    }
    expect(sent).toEqual([[{ ...file, data: { type: 'data', data: 'AAEC' } }, custom, text], [text]]);
  });
});

test('only model objects of specification v3 and v4 are models', () => {
  const model = modelStreaming([]);
  expect([model, { ...model, specificationVersion: 'v4' }].every(isModel)).toBe(true);
  expect([{ ...model, specificationVersion: 'v2' }, { specificationVersion: 'v3' }, 'a:b', null].some(isModel)).toBe(
    false,
  );
});
