import { jsonSchema, stepCountIs, streamText, tool } from 'ai';
import * as ai7 from 'ai-7';
import { createAnthropic } from 'anthropic-4';
import { createOpenAI } from 'openai-4';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { FORMATS, SCRIPTED_KEY, startScriptedProvider, type Turn } from '../support/scripted-provider.ts';
import { callTo, finishScriptedRun } from './scripted-run.ts';

const PIXEL = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const instructions = 'Be brief.';
const settings = { maxOutputTokens: 500 };
const nothing = z.object({});

const script: Turn[] = [
  {
    thinking: { text: 'Weather first.', signature: 'c2ln' },
    text: ['Let me ', 'look.'],
    ...callTo('weather', { city: 'Zürich' }, { city: 'Oslo', unit: 'F' }),
  },
  { toolCalls: ['broken', 'silent', 'progress', 'photo'].map((name) => ({ name, signature: 'dGhvdWdodA==' })) },
  { text: 'Mild.' },
];

const weather = {
  description: 'The weather in a city.',
  inputSchema: z.object({ city: z.string().describe('Its name'), unit: z.enum(['C', 'F']).default('C') }),
  execute: async (input: object) => ({ ...input, degrees: 12, at: new Date(0).toJSON() }),
};
const common = {
  weather,
  silent: { inputSchema: jsonSchema<object>({ type: 'object', properties: {} }), execute: async () => {} },
  progress: {
    inputSchema: nothing,
    async *execute() {
      yield 'half';
      yield 'whole';
    },
  },
};
const broken = { inputSchema: nothing, execute: (): Promise<string> => Promise.reject(new Error('No disk.')) };

/** A request's body, less what Timebox sets by default and the AI SDK does not: cache marks, `store` and `strict`. */
function withoutDefaults({ rawBody }: { rawBody: string }) {
  const ours = new Set(['cache_control', 'store', 'include', 'strict']);
  return JSON.parse(rawBody, (key, value) => (ours.has(key) ? undefined : value));
}

/** With this the AI SDK sends earlier replies to OpenAI whole, as Timebox does by default. */
const providerOptions = { openai: { store: false } };

test.each(FORMATS)('with no budget, requests in %s are those of a streamText loop of ai 6', async (format) => {
  const photo = tool({
    inputSchema: nothing,
    execute: async () => PIXEL,
    toModelOutput: ({ output: data }) => ({
      type: 'content',
      value: [
        { type: 'text', text: 'A photo.' },
        { type: 'image-data', data, mediaType: 'image/png' },
        { type: 'media', data, mediaType: 'image/png' },
      ],
    }),
  });
  // In Chat Completions the AI SDK sends an image as text, which Timebox does not copy.
  const tools = { ...common, broken, photo: format === 'openai-chat' ? common.progress : photo };
  await using plain = await startScriptedProvider(script);
  const loop = { system: instructions, prompt: 'Go.', tools, stopWhen: stepCountIs(9), providerOptions, ...settings };
  const answer = await streamText({ model: plain.model(format), ...loop }).text;

  const ours = await finishScriptedRun(script, { format, instructions, tools, modelSettings: settings });

  expect(plain.requests).toHaveLength(3);
  expect(ours.requests.map(withoutDefaults)).toEqual(plain.requests.map(withoutDefaults));
  expect(ours.result).toMatchObject({ output: answer, deadline: null, remainingMs: null });
  const { events } = await ours.client.workflow.getHandle(ours.run.id).fetchHistory();
  expect(events?.filter((event) => event.timerStartedEventAttributes)).toEqual([]);
});

test.each([
  ['openai', (baseURL: string) => createOpenAI({ baseURL, apiKey: SCRIPTED_KEY }).responses('gpt-5')],
  ['anthropic', (baseURL: string) => createAnthropic({ baseURL, apiKey: SCRIPTED_KEY })('claude-sonnet-4-5')],
])('with the %s model and the tools of ai 7, requests are those of its streamText loop', async (_, modelAt) => {
  const photo = ai7.tool({
    description: () => 'Takes a photo.',
    inputSchema: nothing,
    execute: async () => PIXEL,
    toModelOutput: ({ output }) => ({
      type: 'content',
      value: [{ type: 'file', mediaType: 'image/png', data: { type: 'data', data: Buffer.from(output, 'base64') } }],
    }),
  });
  // A thrown error is worded as ai 6 words it, where ai 7 adds "Error: ", so no tool throws here.
  const tools = { ...common, weather: ai7.tool(weather), broken: common.progress, photo };
  await using plain = await startScriptedProvider(script);
  const loop = { instructions, prompt: 'Go.', tools, stopWhen: ai7.stepCountIs(9), providerOptions, ...settings };
  const answer = await ai7.streamText({ model: modelAt(plain.url), ...loop }).text;

  const ours = await finishScriptedRun(script, { modelAt, instructions, tools, modelSettings: settings });

  expect(plain.requests).toHaveLength(3);
  expect(ours.requests.map(withoutDefaults)).toEqual(plain.requests.map(withoutDefaults));
  expect(ours.result.output).toBe(answer);
});

test('a picture from a tool of ai 7 reaches a model of ai 6', async () => {
  const photo = ai7.tool({
    inputSchema: nothing,
    execute: async () => PIXEL,
    toModelOutput: ({ output }) => ({
      type: 'content',
      value: [{ type: 'file', mediaType: 'image/png', data: { type: 'data', data: output } }],
    }),
  });
  const { requests } = await finishScriptedRun([callTo('photo'), { text: 'A dot.' }], {
    format: 'anthropic',
    tools: { photo },
  });
  expect(requests[1]?.body.messages[2].content[0].content).toMatchObject([{ type: 'image', source: { data: PIXEL } }]);
});
