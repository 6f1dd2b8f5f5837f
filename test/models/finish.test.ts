import { describe, expect, test } from 'vitest';
import { compatibleModel, FORMATS, type Format } from '../support/scripted-provider.ts';
import { attempt, failureOf, promptAfter, QUESTION, replyOf, said, SEARCH, searched, serve } from './attempt.ts';

const HALF = 'The three causes are: first, the';

test.each(FORMATS)('text that the length limit cut is unfinished, and a cut call is not (%s)', async (format) => {
  const finishReason = 'length';
  const provider = await serve([
    { text: HALF, finishReason },
    { toolCalls: [{ name: 'search' }], finishReason },
  ]);
  const reply = await replyOf(provider.model(format));
  expect(reply).toMatchObject({ text: HALF, unfinished: 'length' });
  expect(reply).not.toHaveProperty('cappedBy');
  expect(await replyOf(provider.model(format))).not.toHaveProperty('unfinished');
});

test.each<[Format, string, string | undefined]>([
  ['openai-chat', 'model_length', 'length'],
  ['openai-chat', 'max_tokens', 'length'],
  ['openai-chat', 'MAX_TOKENS', 'length'],
  ['openai-chat', 'eos', undefined],
  ['openai-chat', 'eos_token', undefined],
  ['anthropic', 'stop_sequence', undefined],
])('text that %s ends by %s is a reply, and unfinished is %s', async (format, rawFinishReason, unfinished) => {
  const provider = await serve([{ text: HALF, rawFinishReason }]);
  expect((await replyOf(provider.model(format))).unfinished).toBe(unfinished);
});

test.each<[Format, string, string]>([
  ['openai-chat', 'error', 'transient'],
  ['openai-chat', 'abort', 'transient'],
  ['openai-chat', 'network_error', 'transient'],
  ['openai-chat', 'insufficient_system_resource', 'transient'],
  ['openai-chat', 'content_filter', 'permanent'],
  ['openai-chat', 'sensitive', 'permanent'],
  ['openai-responses', 'content_filter', 'permanent'],
  ['anthropic', 'refusal', 'permanent'],
  ['gemini', 'RECITATION', 'permanent'],
  ['gemini', 'SAFETY', 'permanent'],
  ['gemini', 'MALFORMED_FUNCTION_CALL', 'garbled_call'],
  ['openai-chat', 'function_call_filter: MALFORMED_FUNCTION_CALL', 'garbled_call'],
  ['openai-chat', 'tool_calls', 'garbled_call'],
  ['anthropic', 'tool_use', 'garbled_call'],
])('text that %s ends by %s is a failure that names the reason: %s', async (format, rawFinishReason, kind) => {
  const provider = await serve([{ text: HALF, rawFinishReason }]);
  expect(await failureOf(provider.model(format))).toMatchObject({
    kind,
    message: expect.stringContaining(rawFinishReason),
    usage: { totalTokens: 15 },
  });
});

test.each(['anthropic', 'openai-chat'] as const)('text that fills the context is an overflow (%s)', async (format) => {
  const provider = await serve([{ text: HALF, rawFinishReason: 'model_context_window_exceeded' }]);
  expect((await failureOf(provider.model(format))).kind).toBe('context_overflow');
});

describe("Anthropic's own search", () => {
  const PAUSE = { text: 'Let me search.', serverSearch: { call: 'srvtoolu_1' }, rawFinishReason: 'pause_turn' };
  const RESUMED = { text: 'Found.', serverSearch: { result: 'srvtoolu_1' } };

  async function afterPause(pause: object = PAUSE) {
    const provider = await serve([pause, RESUMED, { text: 'So.' }]);
    const reply = await replyOf(provider.model('anthropic'));
    return { provider, reply, prompt: [...QUESTION, { role: 'assistant' as const, content: reply.content }] };
  }

  test.each([PAUSE.text, undefined])('a pause with the text %j is unfinished, and is sent back', async (text) => {
    const { provider, reply, prompt } = await afterPause({ ...PAUSE, text });
    expect(reply).toMatchObject({ unfinished: 'pause', toolCalls: [] });
    await replyOf(provider.model('anthropic'), { call: { prompt } });
    expect(provider.requests[1]?.body.messages.at(-1).content.at(-1)).toMatchObject({ type: 'server_tool_use' });
  });

  test('a paused call is left out once the user has spoken, and so is a message that held nothing else', async () => {
    const { provider, prompt } = await afterPause({ ...PAUSE, text: undefined, thinking: { text: 'Hm.' } });
    await replyOf(provider.model('anthropic'), { call: { prompt: [...prompt, said('Answer now.')] } });
    expect(provider.requests[1]?.body.messages).toMatchObject([{ content: [{ text: 'Why?\n\nAnswer now.' }] }]);
  });

  test.each(['openai-chat', 'openai-responses', 'gemini'] as const)('%s is not sent a paused call', async (format) => {
    const { provider, prompt } = await afterPause();
    await replyOf(provider.model(format), { call: { prompt } });
    expect(provider.requests[1]?.rawBody).not.toContain('web_search');
    expect(provider.requests[1]?.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'user']);
  });

  test.each([
    ['anthropic', /server_tool_use.*c2VhbGVk/],
    ['openai-chat', /^(?!.*c2VhbGVk).*web_search was used.*A page/],
  ] as const)('a call that has its result reaches %s in a form that it takes', async (format, sent) => {
    const { provider, prompt } = await afterPause();
    const { content } = await replyOf(provider.model('anthropic'), { call: { prompt } });
    await replyOf(provider.model(format), {
      call: { prompt: [...prompt, { role: 'assistant', content }, said('And?')] },
    });
    expect(provider.requests[2]?.rawBody).toMatch(sent);
  });

  test('a call that waits on one of ours stays, with user text after our result too', async () => {
    const { provider, reply } = await afterPause({ serverSearch: PAUSE.serverSearch, toolCalls: [{ name: 'search' }] });
    const prompt = [...promptAfter(reply), said('Hurry.')];
    await replyOf(provider.model('anthropic'), { call: { prompt }, workarounds: ['text_in_results'] });
    expect(provider.requests[1]?.rawBody).toContain('server_tool_use');
  });
});

test("OpenAI's commentary is sent back, but is no part of the answer and no answer by itself", async () => {
  const commentary = 'I will look it up.';
  const provider = await serve([{ commentary, text: 'Paris.' }, { commentary }]);
  const model = provider.model('openai-responses');
  const pieces: string[] = [];
  const { text, content } = await replyOf(model, { onContent: (piece) => pieces.push(piece) });
  expect([text, pieces]).toEqual(['Paris.', ['', 'Paris.']]);

  const prompt = [...QUESTION, { role: 'assistant' as const, content }, said('Sure?')];
  expect((await failureOf(model, { call: { prompt } })).kind).toBe('empty');
  expect(provider.requests[1]?.body.input.slice(1, 3)).toMatchObject([
    { phase: 'commentary' },
    { phase: 'final_answer' },
  ]);
});

describe('warnings', () => {
  test('come as sentences, with a reply and with a failure', async () => {
    const provider = await serve([{ text: 'Hi.' }, { text: 'Half', end: 'error' }]);
    const request = { call: { prompt: QUESTION, seed: 1 } };
    const warnings = ['The model does not support seed.'];
    expect(await attempt(provider.model('anthropic'), request)).toMatchObject({ reply: {}, warnings });
    expect(await attempt(provider.model('anthropic'), request)).toMatchObject({ failure: {}, warnings });
  });

  test.each(FORMATS)(
    "do not come of Timebox's defaults, or of reasoning from %s on any other model",
    async (format) => {
      const provider = await serve(() => ({ thinking: { text: 'Hm.' }, toolCalls: [{ name: 'search' }] }));
      const prompt = [
        { role: 'system' as const, content: 'Be brief.' },
        ...promptAfter(await replyOf(provider.model(format))),
      ];
      for (const model of [...FORMATS.map((other) => provider.model(other)), compatibleModel(provider.url)]) {
        const outcome = await attempt(model, {
          call: { prompt: [...prompt, ...searched()], ...SEARCH },
          outputBudget: 9000,
        });
        expect([outcome.warnings, 'reply' in outcome]).toEqual([undefined, true]);
      }
    },
  );

  test('do not come of an output schema that the server is not sent', async () => {
    const provider = await serve([{ text: '{}' }]);
    const call = { prompt: QUESTION, responseFormat: { type: 'json' as const, schema: { type: 'object' as const } } };
    expect(await attempt(compatibleModel(provider.url), { call })).not.toHaveProperty('warnings');
  });
});
