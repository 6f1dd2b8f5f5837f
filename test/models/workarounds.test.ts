import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { createAmazonBedrock } from '@ai-sdk/amazon-bedrock';
import { describe, expect, onTestFinished, test } from 'vitest';
import type { ReplyRequest } from '../../src/models/stream-reply.ts';
import { compatibleModel, FORMATS, SCRIPTED_KEY, type Turn } from '../support/scripted-provider.ts';
import type { WireJson } from '../support/scripted-provider/script.ts';
import {
  attempt,
  failureOf,
  promptAfter,
  QUESTION,
  refused,
  replyOf,
  said,
  SEARCH,
  searched,
  serve,
} from './attempt.ts';

const STEP = { prompt: [...QUESTION, ...searched()], ...SEARCH };
const LAST_TURN = { ...SEARCH, prompt: [...STEP.prompt, said('Answer now.')], toolChoice: { type: 'none' as const } };
const TOOL_USE_FAILED = { type: 'tool_use_failed', message: 'Please adjust your prompt.' };

describe('a turn with tools off', () => {
  test.each<[string, Turn]>([
    ['a call', { toolCalls: [{ name: 'search' }] }],
    ['text and a call', { text: 'Let me check one more source.', toolCalls: [{ name: 'search' }] }],
    ['call markup', { text: '<tool_call>{"name": "search", "arguments": {}}</tool_call>' }],
    ["Groq's refusal", refused('Tool choice is none, but model called a tool')],
    ['tool_use_failed', { end: 'error', error: TOOL_USE_FAILED }],
    ['a refusal of tool_choice', refused('tool_choice "none" is not supported')],
  ])('needs without_tools after %s, and is empty if it had that already', async (_, turn) => {
    const provider = await serve([turn, turn]);
    const failure = await failureOf(provider.model(), { call: LAST_TURN });
    expect(failure).toMatchObject({ kind: 'incompatible', workaround: 'without_tools' });
    expect(failure.usage?.totalTokens).toBe(turn.error ? undefined : 15);
    expect((await failureOf(provider.model(), { call: LAST_TURN, workarounds: ['without_tools'] })).kind).toBe('empty');
  });

  test.each(FORMATS)('without_tools tells the work as text, and leaves steps alone (%s)', async (format) => {
    const first = { thinking: { text: 'Hm.' }, text: 'I will look.', toolCalls: [{ name: 'search', input: { n: 1 } }] };
    const provider = await serve([first, { text: 'So.' }, { text: 'So.' }]);
    const model = provider.model(format);
    const failed = searched('b', { type: 'error-text', value: 'Down.' });
    const prompt = [...promptAfter(await replyOf(model)), ...failed, said('Answer now.')];
    for (const call of [LAST_TURN, STEP])
      await replyOf(model, { call: { ...call, prompt }, workarounds: ['without_tools'] });

    expect(provider.requests[1]?.rawBody).not.toMatch(/tools|tool_choice|toolConfig|Hm\./);
    expect(provider.requests[1]?.messages).toEqual([
      { role: 'user', text: 'Why?' },
      { role: 'assistant', text: 'I will look.' },
      {
        role: 'user',
        text: expect.stringMatching(/n 1.*returned:\nfound.*"tides".*failed:\nDown.*\n\nAnswer now\.$/s),
      },
    ]);
    expect(provider.requests[2]?.toolNames).toEqual(['search']);
    expect(provider.requests[2]?.messages.filter(({ role }) => role === 'tool')).toHaveLength(2);
  });
});

test.each<Turn>([
  { status: 400, error: TOOL_USE_FAILED },
  { text: 'Wait', end: 'error', error: TOOL_USE_FAILED },
  { status: 500, body: { error: "error parsing tool call: raw='prompt is too long'" } },
])('on a step, a call that the server could not read is garbled (%j)', async (turn) => {
  const provider = await serve([turn]);
  expect((await failureOf(compatibleModel(provider.url), { call: STEP })).kind).toBe('garbled_call');
});

describe('user text after tool results', () => {
  test.each([
    refused("Unexpected role 'user' after role 'tool'"),
    refused('Conversation roles must alternate user/assistant/user/assistant/...', 500),
    refused(
      '`web_search` tool use with id `srvtoolu_1` was found without a corresponding `web_search_tool_result` block',
    ),
  ])('needs text_in_results, if the prompt has that shape ($error.message)', async (turn) => {
    const provider = await serve([turn, turn, turn]);
    const model = provider.model();
    expect(await failureOf(model, { call: LAST_TURN })).toMatchObject({
      kind: 'incompatible',
      workaround: 'text_in_results',
    });
    expect((await failureOf(model, { call: STEP })).kind).toBe('permanent');
    expect((await failureOf(model, { call: LAST_TURN, workarounds: ['text_in_results'] })).kind).toBe('permanent');
  });

  test.each(FORMATS)('text_in_results moves all of it (%s)', async (format) => {
    const provider = await serve([{ text: 'So.' }]);
    const prompt = [...STEP.prompt, said('One.'), said('Two.'), ...searched('b'), said('Three.')];
    await replyOf(provider.model(format), { call: { prompt }, workarounds: ['text_in_results'] });
    expect(provider.requests[0]?.messages.filter(({ role }) => role !== 'assistant')).toMatchObject([
      { role: 'user', text: 'Why?' },
      { role: 'tool', text: 'found\n\nOne.\n\nTwo.' },
      { role: 'tool', text: 'found\n\nThree.' },
    ]);
  });
});

describe('reasoning_content', () => {
  async function secondStep(name: string, turn: Turn, request?: Partial<ReplyRequest>) {
    const provider = await serve([{ thinking: { text: 'Hm.' }, toolCalls: [{ name: 'search' }] }, turn]);
    const model = compatibleModel(provider.url, name);
    const outcome = await attempt(model, { call: { prompt: promptAfter(await replyOf(model)) }, ...request });
    return { outcome, sent: provider.requests[1]?.body.messages[1].reasoning_content };
  }

  test.each([
    ['deepseek', [], 'Hm.'],
    ['groq', [], undefined],
    ['Cerebras', [], undefined],
    ['local', ['without_reasoning'], undefined],
  ] as const)('%s with the workarounds %j is sent %j', async (name, workarounds, sent) => {
    expect((await secondStep(name, { text: 'So.' }, { workarounds })).sent).toBe(sent);
  });

  test.each([
    ["'messages.1' : property 'reasoning_content' is unsupported", 'without_reasoning'],
    ["Extra inputs are not permitted, field: 'messages[1].reasoning_content'", 'without_reasoning'],
    ['The reasoning_content in the thinking mode must be passed back to the API.', undefined],
  ])('the refusal "%s" needs %s', async (message, workaround) => {
    const { outcome } = await secondStep('local', refused(message));
    expect('failure' in outcome && outcome.failure.workaround).toBe(workaround);
  });
});

describe('Bedrock', () => {
  /** The body of the request that Bedrock's package sends. The server refuses it, since only the request matters. */
  async function sentToBedrock(request: Partial<ReplyRequest>): Promise<WireJson> {
    let body: unknown;
    const server = createServer(async (incoming, response) => {
      body = await json(incoming);
      response.writeHead(400).end('{"message":"No."}');
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => server.close().closeAllConnections());
    const baseURL = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    const bedrock = createAmazonBedrock({ baseURL, apiKey: SCRIPTED_KEY, region: 'us-east-1' });
    await attempt(bedrock('us.anthropic.claude-sonnet-4-5-20250929-v1:0'), request);
    return body;
  }

  test('the first request of a last turn shows the model its work', async () => {
    const body = await sentToBedrock({ call: LAST_TURN });
    expect(body).not.toHaveProperty('toolConfig');
    expect(body.messages).toMatchObject([{ role: 'user' }]);
    expect(body.messages[0].content[0].text).toMatch(/^Why\?.*found.*Answer now\.$/s);
  });

  test('a step has ids that it accepts, cache points, and thinking within the budget', async () => {
    const providerOptions = { bedrock: { reasoningConfig: { type: 'enabled', budgetTokens: 30_000 } } };
    const call = { ...SEARCH, prompt: [...QUESTION, ...searched('functions.search:0')], providerOptions };
    const body = await sentToBedrock({ call, outputBudget: 5000 });
    expect(body.messages[2].content).toMatchObject([
      { toolResult: { toolUseId: expect.stringMatching(/^\w{9}$/) } },
      { cachePoint: { type: 'default' } },
    ]);
    expect([body.inferenceConfig.maxTokens, body.additionalModelRequestFields.thinking.budget_tokens]).toEqual([
      5000, 2500,
    ]);
  });

  test('cache points can be turned off', async () => {
    const body = await sentToBedrock({ call: { ...STEP, providerOptions: { bedrock: { cachePoint: false } } } });
    expect(JSON.stringify(body)).not.toContain('cachePoint');
  });
});
