import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import type { JSONSchema7, LanguageModelV3Prompt } from '@ai-sdk/provider';
import { createAnthropic as createAnthropic4 } from 'anthropic-4';
import { createOpenAI as createOpenAI4 } from 'openai-4';
import { describe, expect, test } from 'vitest';
import type { Model } from '../../src/agent/model.ts';
import type { ReplyRequest } from '../../src/models/stream-reply.ts';
import {
  compatibleModel,
  SCRIPTED_KEY,
  scriptedModel,
  type Format,
  type ScriptedRequest,
} from '../support/scripted-provider.ts';
import type { WireJson } from '../support/scripted-provider/script.ts';
import { attempt, promptAfter, QUESTION, replyOf, said, SEARCH, searched, serve } from './attempt.ts';

type ModelAt = (baseURL: string) => Model;

const apiKey = SCRIPTED_KEY;
const speaking =
  (format: Format): ModelAt =>
  (url) =>
    scriptedModel(url, format);

/** The request that goes on the wire, which must get a reply and no warning. */
async function sent(modelAt: ModelAt, call: Partial<ReplyRequest['call']>): Promise<ScriptedRequest> {
  const provider = await serve([{ text: 'So.' }]);
  const outcome = await attempt(modelAt(provider.url), { call: { prompt: QUESTION, ...call } });
  expect([outcome.warnings, provider.problems, 'reply' in outcome]).toEqual([undefined, [], true]);
  return provider.requests[0]!;
}

describe.each<[string, ModelAt]>([
  ['v3', speaking('anthropic')],
  ['v4', (baseURL) => createAnthropic4({ baseURL, apiKey })('claude-sonnet-4-5')],
  ['renamed', (baseURL) => createAnthropic({ baseURL, apiKey, name: 'proxy' })('claude-sonnet-4-5')],
])("Anthropic's cache (%s)", (_, modelAt) => {
  const prompt: LanguageModelV3Prompt = [
    { role: 'system', content: 'Be brief.' },
    ...QUESTION,
    ...searched('a'),
    ...searched('b'),
    said('Hurry.'),
  ];
  const marksIn = ({ body }: ScriptedRequest): string[] =>
    [...body.system, ...(body.tools ?? []), ...body.messages.flatMap((message: WireJson) => message.content)]
      .filter((block) => block.cache_control)
      .map((block) => block.text ?? block.tool_use_id ?? block.name);

  test('the instructions and the ends of the last two steps are marked', async () => {
    expect(marksIn(await sent(modelAt, { prompt }))).toEqual(['Be brief.', 'a', 'Hurry.']);
  });

  test("the user's marks on tools stay, and there are no more than four in all", async () => {
    const providerOptions = { anthropic: { cacheControl: { type: 'ephemeral' } } };
    const tools = ['x', 'y', 'z'].map((name) => ({ ...SEARCH.tools[0]!, name, providerOptions }));
    expect(marksIn(await sent(modelAt, { prompt, tools }))).toEqual(['x', 'y', 'z', 'Hurry.']);
  });

  test.each([{ type: 'ephemeral', ttl: '1h' }, false])("the user's cacheControl of %j wins", async (cacheControl) => {
    const request = await sent(modelAt, { prompt, providerOptions: { anthropic: { cacheControl } } });
    expect([marksIn(request), request.body.cache_control]).toEqual([[], cacheControl || undefined]);
  });
});

describe.each<[string, ModelAt]>([
  ['v3', speaking('openai-responses')],
  ['v4', (baseURL) => createOpenAI4({ baseURL, apiKey }).responses('gpt-5')],
  ['Azure', (baseURL) => createOpenAI({ baseURL, apiKey, name: 'azure' }).responses('gpt-5')],
])("OpenAI's Responses API (%s)", (_, modelAt) => {
  async function promptAfterReasoning(signature?: string): Promise<LanguageModelV3Prompt> {
    const provider = await serve([
      { thinking: { text: 'Hm.', signature }, text: 'Wait.', toolCalls: [{ name: 'search' }] },
    ]);
    return promptAfter(await replyOf(modelAt(provider.url)));
  }

  test('nothing is stored, and reasoning goes back encrypted', async () => {
    const { body } = await sent(modelAt, { prompt: await promptAfterReasoning('sealed') });
    expect(body).toMatchObject({ store: false, include: ['reasoning.encrypted_content'] });
    expect(body.input[1]).toMatchObject({ type: 'reasoning', encrypted_content: 'sealed' });
  });

  test('a turn that was recorded with no encrypted reasoning is sent with no ids of stored items', async () => {
    const { rawBody, messages } = await sent(modelAt, { prompt: await promptAfterReasoning() });
    expect(rawBody).not.toMatch(/item_reference|"(?:rs|msg|fc)_/);
    expect(messages[1]).toMatchObject({ text: 'Wait.', toolCalls: [{ name: 'search' }] });
  });

  test("the user's store wins, and their other options stay", async () => {
    expect((await sent(modelAt, { providerOptions: { openai: { store: true } } })).body.store).toBe(true);
    expect((await sent(modelAt, { providerOptions: { openai: { user: 'u' } } })).body).toMatchObject({
      store: false,
      user: 'u',
    });
  });

  test('with a tool whose results only OpenAI keeps, it stores as usual', async () => {
    const tools = [{ type: 'provider' as const, id: 'openai.code_interpreter' as const, name: 'run', args: {} }];
    expect((await sent(modelAt, { tools })).body).not.toHaveProperty('store');
  });
});

describe('strict schemas', () => {
  const closed = (n: JSONSchema7, required = ['n']): JSONSchema7 => ({
    type: 'object',
    properties: { n },
    required,
    additionalProperties: false,
  });
  const [REQUIRED, OPTIONAL] = [closed({ type: 'number' }), closed({ type: 'number' }, [])];

  test.each([
    [undefined, REQUIRED, false],
    [true, REQUIRED, true],
    [true, OPTIONAL, false],
    [true, closed({ type: 'array', items: OPTIONAL }), false],
    [true, closed({ type: 'string', format: 'uri' }), false],
    [true, closed({}), false],
  ])('a tool with strict %s and the schema %j is sent as %s', async (strict, inputSchema, expected) => {
    const tools = [{ type: 'function' as const, name: 'search', inputSchema, strict }];
    expect((await sent(speaking('openai-responses'), { tools })).body.tools[0].strict).toBe(expected);
  });

  test.each<[string, ModelAt]>([
    ['Responses', speaking('openai-responses')],
    ['Chat Completions', speaking('openai-chat')],
    [
      'compatible',
      (baseURL) => createOpenAICompatible({ baseURL, name: 'local', supportsStructuredOutputs: true })('m'),
    ],
  ])('an output schema is strict if it can be, or if the user insists (%s)', async (_, modelAt) => {
    async function isStrict(schema: JSONSchema7, providerOptions?: ReplyRequest['call']['providerOptions']) {
      const { body } = await sent(modelAt, { responseFormat: { type: 'json', schema }, providerOptions });
      return (body.text?.format ?? body.response_format.json_schema).strict;
    }
    const insisting = { openai: { strictJsonSchema: true }, local: { strictJsonSchema: true } };
    expect([await isStrict(REQUIRED), await isStrict(OPTIONAL), await isStrict(OPTIONAL, insisting)]).toEqual([
      true,
      false,
      true,
    ]);
  });
});

test.each(['google', 'openai-compatible', 'my_proxy'])(
  "Gemini's signature goes back through a compatible provider named %s, and to no other",
  async (name) => {
    const provider = await serve([{ toolCalls: [{ name: 'search', signature: 'c2ln' }] }]);
    const prompt = promptAfter(await replyOf(compatibleModel(provider.url, name)));
    const { body } = await sent((url) => compatibleModel(url, name), { prompt });
    expect(body.messages[1].tool_calls[0].extra_content).toEqual({ google: { thought_signature: 'c2ln' } });
    expect((await sent((url) => compatibleModel(url, 'groq'), { prompt })).rawBody).not.toContain('c2ln');
  },
);

describe('call ids', () => {
  const IDS = ['functions.look:0', 'functions_look_0', 'x'.repeat(70), 'abcDEF123', 'functions.look:0'];

  async function idsSent(modelAt: ModelAt, ids: string[]): Promise<string[]> {
    const { messages } = await sent(modelAt, { prompt: [...QUESTION, ...ids.flatMap((id) => searched(id))] });
    return messages.flatMap(({ toolCallId }) => toolCallId ?? []);
  }

  test.each<[string, ModelAt, number[]]>([
    ['Anthropic', speaking('anthropic'), [1, 2, 3]],
    ['Chat Completions', speaking('openai-chat'), [0, 1, 3, 4]],
    ['Responses', speaking('openai-responses'), [0, 1, 3, 4]],
    ['Mistral', (url) => compatibleModel(url, 'local', 'devstral-small'), [3]],
    ['any other server', compatibleModel, [0, 1, 2, 3, 4]],
  ])('%s keeps those that it accepts, and the others change alike at every step', async (_, modelAt, kept) => {
    const ids = await idsSent(modelAt, IDS);
    const replaced = expect.stringMatching(/^[a-z\d]{9}$/);
    expect(ids).toEqual(IDS.map((id, index) => (kept.includes(index) ? id : replaced)));
    expect(await idsSent(modelAt, IDS.slice(0, 3))).toEqual(ids.slice(0, 3));
  });

  test('Anthropic gets no id twice, even one that a replacement has taken', async () => {
    const [replacement = ''] = await idsSent(speaking('anthropic'), ['a.b']);
    expect(new Set(await idsSent(speaking('anthropic'), ['a.b', replacement, 'c', 'c', 'a.b'])).size).toBe(5);
  });
});

describe("a tool's media on Chat Completions", () => {
  const prompt = [
    ...QUESTION,
    ...searched('a', {
      type: 'content',
      value: [
        { type: 'text', text: 'A chart.' },
        { type: 'image-data', data: 'SU1BR0U=', mediaType: 'image/png' },
        { type: 'file-data', data: 'RklMRQ==', mediaType: 'application/pdf' },
      ],
    }),
  ];

  test.each<[string, ModelAt]>([
    ['v3', speaking('openai-chat')],
    ['v4', (baseURL) => createOpenAI4({ baseURL, apiKey }).chat('gpt-4.1')],
  ])('a model that is known to see gets the image after the result (%s)', async (_, modelAt) => {
    const { body } = await sent(modelAt, { prompt });
    expect(body.messages.slice(2)).toMatchObject([
      { content: 'A chart.\n[An image, shown below.]\n[A file (application/pdf), which cannot be shown here.]' },
      { role: 'user', content: [{ image_url: { url: 'data:image/png;base64,SU1BR0U=' } }] },
    ]);
  });

  test('any other model gets placeholders', async () => {
    const { rawBody, messages } = await sent(compatibleModel, { prompt });
    expect(rawBody).not.toMatch(/SU1BR0U|RklMRQ/);
    expect(messages.at(-1)?.text).toContain('A chart.\n[An image (image/png), which');
  });
});
