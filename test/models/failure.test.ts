import { createOpenAI } from '@ai-sdk/openai';
import { createAnthropic as createAnthropic4 } from 'anthropic-4';
import { createOpenAI as createOpenAI4 } from 'openai-4';
import { describe, expect, test } from 'vitest';
import type { ModelFailure } from '../../src/core/model-failure.ts';
import { compatibleModel, FORMATS, SCRIPTED_KEY, type Format, type Turn } from '../support/scripted-provider.ts';
import { customModel, failureOf, rawEvents, refused, serve } from './attempt.ts';

async function failureFrom(turn: Turn, format?: Format): Promise<ModelFailure> {
  const provider = await serve([turn]);
  const failure = await failureOf(provider.model(format));
  expect(provider.requests).toHaveLength(1);
  return failure;
}

describe.each(FORMATS)('%s', (format) => {
  const kindOf = async (turn: Turn): Promise<string> => (await failureFrom(turn, format)).kind;

  test.each([408, 409, 429, 500, 503, 529])('status %i is transient', async (status) => {
    expect(await kindOf({ status })).toBe('transient');
  });

  test.each([400, 401, 402, 403, 404, 501])('status %i is permanent', async (status) => {
    expect(await kindOf({ status })).toBe('permanent');
  });

  test.each(['error', 'early', 'drop'] as const)('a stream that ends by "%s" is transient', async (end) => {
    expect(await kindOf({ end })).toBe('transient');
    expect(await kindOf({ text: 'Half', toolCalls: [{ name: 'send' }], end })).toBe('transient');
  });

  test('an invalid-request error inside a stream is permanent', async () => {
    const error = { type: 'invalid_request_error', message: 'No.' };
    expect(await kindOf({ end: 'error', error })).toBe('permanent');
    expect(await kindOf({ text: 'Half', end: 'error', error })).toBe('permanent');
  });

  test('a reply of nothing, whitespace or only thinking is empty, and its usage is kept', async () => {
    for (const turn of [{}, { text: ' \n' }, { thinking: { text: 'Hm.' } }]) {
      expect(await failureFrom(turn, format)).toMatchObject({ kind: 'empty', usage: { totalTokens: 15 } });
    }
  });

  test('a refusal with no text is permanent', async () => {
    expect(await kindOf({ finishReason: 'content-filter' })).toBe('permanent');
  });

  test.each([
    ['text/html', '<html>Welcome</html>'],
    ['application/json', '{"error":"Unexpected endpoint or method. Returning 200 anyway"}'],
  ])('a response of %s in place of a stream is permanent', async (type, body) => {
    expect(await failureFrom({ status: 200, headers: { 'content-type': type }, body }, format)).toEqual({
      kind: 'permanent',
      message: expect.stringContaining('Check the base URL'),
    });
  });

  test('a key that the provider echoes is removed', async () => {
    const error = { type: 'authentication_error', message: `Wrong key: ${SCRIPTED_KEY}.` };
    expect((await failureFrom({ status: 401, error }, format)).message).toBe('HTTP 401: Wrong key: [redacted].');
  });
});

test('a 429 for lack of credit is permanent, and a rate limit that mentions billing is not', async () => {
  const message = 'You exceeded your current quota, please check your plan and billing details.';
  const unpaid = await failureFrom({ status: 429, error: { type: 'insufficient_quota', message } });
  const limited = await failureFrom({ status: 429, error: { type: 'resource_exhausted', message } }, 'gemini');
  expect([unpaid.kind, limited.kind]).toEqual(['permanent', 'transient']);
});

const RETRY_INFO = { '@type': 'type.googleapis.com/google.rpc.RetryInfo', retryDelay: '37.5s' };

test.each<[string, Turn, number | undefined]>([
  ['seconds', { headers: { 'retry-after': '3' } }, 3000],
  ['milliseconds', { headers: { 'retry-after-ms': '250.5', 'retry-after': '1' } }, 251],
  [
    'a date',
    { headers: { 'retry-after': 'Mon, 01 Jan 2024 00:00:09 GMT', date: 'Mon, 01 Jan 2024 00:00:00 GMT' } },
    9000,
  ],
  ['a past date', { headers: { 'retry-after': 'Mon, 01 Jan 2024 00:00:09 GMT' } }, 0],
  ['RetryInfo', { body: { error: { code: 429, message: 'Slow down.', details: [RETRY_INFO] } } }, 37_500],
  ['words', { error: { type: 'rate_limit', message: 'Please try again in 1m2.5s. Thanks.' } }, 62_500],
  ['nonsense', { headers: { 'retry-after': '-1' } }, undefined],
])('a wait given as %s is understood', async (form, turn, waitMs) => {
  const failure = await failureFrom({ status: 429, ...turn }, form === 'RetryInfo' ? 'gemini' : 'anthropic');
  expect(failure.retryAfterMs).toBe(waitMs);
});

test.each<[string, Format, Turn]>([
  ['OpenAI', 'openai-chat', refused("This model's maximum context length is 128000 tokens.")],
  [
    'OpenAI in a stream',
    'openai-responses',
    { end: 'error', error: { type: 'context_length_exceeded', message: 'No.' } },
  ],
  ['Anthropic', 'anthropic', refused('prompt is too long: 200251 tokens > 200000 maximum')],
  ['Gemini', 'gemini', refused('The input token count (1196265) exceeds the maximum number of tokens allowed.')],
  ['llama.cpp', 'openai-chat', { ...refused('the request exceeds the available context size'), status: 500 }],
  [
    'vLLM',
    'openai-chat',
    { status: 400, body: { message: 'The prompt is longer than the maximum model length of 4096.' } },
  ],
])('a context overflow from %s is recognised', async (_service, format, turn) => {
  expect((await failureFrom(turn, format)).kind).toBe('context_overflow');
});

test.each([
  ['openai-chat', (baseURL: string) => createOpenAI4({ baseURL, apiKey: SCRIPTED_KEY }).chat('gpt-4.1')],
  ['openai-responses', (baseURL: string) => createOpenAI4({ baseURL, apiKey: SCRIPTED_KEY }).responses('gpt-5')],
  ['anthropic', (baseURL: string) => createAnthropic4({ baseURL, apiKey: SCRIPTED_KEY })('claude-sonnet-4-5')],
])('the failures of a v4 model are told apart in the same way (%s)', async (_format, modelAt) => {
  const cases: [Turn, Partial<ModelFailure>][] = [
    [
      { status: 429, headers: { 'retry-after': '3' } },
      { kind: 'transient', retryAfterMs: 3000 },
    ],
    [{ status: 401 }, { kind: 'permanent' }],
    [
      { text: 'Half', end: 'error' },
      { kind: 'transient', message: expect.stringContaining('Overloaded') },
    ],
    [{ text: 'Half', end: 'early' }, { kind: 'transient' }],
    [{ text: 'Half', end: 'drop' }, { kind: 'transient' }],
    [refused('prompt is too long'), { kind: 'context_overflow' }],
    [{}, { kind: 'empty' }],
  ];
  const provider = await serve(cases.map(([turn]) => turn));
  for (const [, expected] of cases) expect(await failureOf(modelAt(provider.url))).toMatchObject(expected);
});

test('a refused connection is transient', async () => {
  const provider = await serve([]);
  await provider.close();
  expect(await failureOf(provider.model())).toEqual({
    kind: 'transient',
    message: expect.stringContaining('ECONNREFUSED'),
    isUnreachable: true,
  });
});

test("a model's own timeout is transient, and any other error that it throws is permanent", async () => {
  const throwing = (error: unknown) => failureOf(customModel(() => Promise.reject(error)));
  expect(await throwing(new DOMException('Too slow', 'TimeoutError'))).toMatchObject({ kind: 'transient' });
  expect(await throwing(new TypeError('Not a function'))).toEqual({ kind: 'permanent', message: 'Not a function' });
  expect(await throwing(undefined)).toMatchObject({ kind: 'permanent' });
});

test("a proxy's error page becomes one bounded line", async () => {
  const { message } = await failureFrom({
    status: 502,
    body: `<h1>\n\u001b[1mUpstream down</h1>${'😀\n'.repeat(9999)}`,
  });
  expect(message).toMatch(/^HTTP 502: \P{Cc}*Upstream down\P{Cc}*$/u);
  expect(message.length).toBeLessThanOrEqual(500);
  expect(message.isWellFormed()).toBe(true);
});

test('a key that is not a valid header value is not quoted', async () => {
  const provider = await serve([]);
  const failure = await failureOf(createOpenAI({ baseURL: provider.url, apiKey: 'sk-first\nsecond' }).chat('gpt-4.1'));
  expect(failure).toEqual({ kind: 'permanent', message: expect.not.stringContaining('sk-first') });
});

const LM_STUDIO = 'The number of tokens to keep from the initial prompt is greater than the context length.';

test.each([
  LM_STUDIO,
  'Trying to keep the first 9000 tokens when context the overflows. However, the model is loaded with context length of only 4096 tokens',
  'prompt too long; exceeded max context length by 120 tokens',
  'the input length exceeds the context length',
  "The input (140000 tokens) is longer than the model's context length (131072 tokens).",
  'Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)',
  'invalid params, context window exceeds limit (2013)',
  'Range of input length should be [1, 30720]',
  'prompt token count of 130000 exceeds the limit of 128000',
  'Your input exceeds the context window of this model.',
  'input length and `max_tokens` exceed context limit: 190000 + 20000 > 200000',
])('"%s" is a context overflow', async (message) => {
  expect((await failureFrom(refused(message))).kind).toBe('context_overflow');
});

test('an error given as a string is read, in a response and in a stream', async () => {
  const turns = [{ status: 400, body: { error: LM_STUDIO } }, rawEvents({ error: LM_STUDIO })];
  const provider = await serve([...turns, ...turns, rawEvents({ error: 'The model has crashed.' })]);
  const [openai, compatible] = [provider.model(), compatibleModel(provider.url)];
  for (const model of [openai, openai, compatible, compatible]) {
    expect(await failureOf(model)).toEqual({ kind: 'context_overflow', message: expect.stringContaining(LM_STUDIO) });
  }
  expect(await failureOf(compatible)).toEqual({ kind: 'transient', message: 'The model has crashed.' });
});

test.each([
  [429, 'Request too large for gpt-4o on tokens per min (TPM): Limit 30000, Requested 35000.', 'context_overflow'],
  [413, 'Request too large for model `x` on tokens per minute (TPM): Limit 6000, Requested 9000', 'context_overflow'],
  [429, 'Rate limit reached on tokens per min (TPM): Limit 30000, Used 0, Requested 35000.', 'context_overflow'],
  [429, 'Rate limit reached on tokens per min (TPM): Limit 30000, Used 29000, Requested 2000.', 'transient'],
  [429, 'Too many tokens, please wait before trying again.', 'transient'],
  [429, 'Quota exceeded for metric: generate_content_free_tier_requests, limit: 0', 'permanent'],
  [429, 'Rate limit exceeded: free-models-per-day', 'permanent'],
  [500, "model 'qwen9' not found", 'permanent'],
  [500, 'tools param requires --jinja flag', 'permanent'],
  [500, 'AuthenticationError: Incorrect API key provided', 'permanent'],
  [503, 'Loading model', 'transient'],
])('status %i with "%s" is %s', async (status, message, kind) => {
  expect((await failureFrom({ status, error: { type: 'error', message } })).kind).toBe(kind);
});

test('a stream of some other API is permanent, and one bad event within a reply is transient', async () => {
  const good = { choices: [{ index: 0, delta: { content: 'Half' } }] };
  const provider = await serve([rawEvents({ token: 'Hi' }), rawEvents(good, { token: 'Hi' })]);
  expect((await failureOf(provider.model())).kind).toBe('permanent');
  expect((await failureOf(provider.model())).kind).toBe('transient');
});

const coded = (code: string): Error => Object.assign(new Error('It failed'), { code });
const RUNAWAY = Object.assign(new Error('The response is too long.'), { name: 'RunawayResponseError' });

test.each([
  [new TypeError("Cannot read properties of undefined (reading 'id')"), 'permanent'],
  [new TypeError('terminated', { cause: coded('UND_ERR_SOCKET') }), 'transient'],
  [new Error('Something broke'), 'transient'],
  [RUNAWAY, 'runaway'],
  [new TypeError('terminated', { cause: RUNAWAY }), 'runaway'],
])('"%s" thrown inside a stream is %s', async (error, kind) => {
  const model = customModel(async () => ({ stream: new ReadableStream({ pull: (stream) => stream.error(error) }) }));
  expect((await failureOf(model)).kind).toBe(kind);
});

test.each([
  ['ENOTFOUND', true],
  ['EHOSTUNREACH', true],
  ['UND_ERR_CONNECT_TIMEOUT', true],
  ['DEPTH_ZERO_SELF_SIGNED_CERT', true],
  ['CERT_HAS_EXPIRED', true],
  ['ECONNRESET', undefined],
])('a request that fails with %s is transient, and isUnreachable is %s', async (code, isUnreachable) => {
  const fetch = () => Promise.reject(new TypeError('fetch failed', { cause: coded(code) }));
  const failure = await failureOf(createOpenAI({ apiKey: SCRIPTED_KEY, fetch }).chat('gpt-4.1'));
  expect([failure.kind, failure.isUnreachable]).toEqual(['transient', isUnreachable]);
});

test('https to a plain server is unreachable, and a proxy that cannot reach its own server is not', async () => {
  const provider = await serve([{ status: 502, body: 'connect ECONNREFUSED' }]);
  expect(await failureOf(compatibleModel(provider.url.replace('http', 'https')))).toHaveProperty('isUnreachable');
  expect(await failureOf(provider.model())).not.toHaveProperty('isUnreachable');
});
