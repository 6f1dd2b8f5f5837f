import { createAnthropic } from '@ai-sdk/anthropic';
import { createAnthropic as createAnthropic4 } from 'anthropic-4';
import { describe, expect, test } from 'vitest';
import { checkAgent } from '../../src/agent/define-agent.ts';
import { affordableOutput, withCost } from '../../src/core/allowance.ts';
import { addUsage, NO_USAGE } from '../../src/core/usage.ts';
import { FORMATS, SCRIPTED_KEY } from '../support/scripted-provider.ts';
import { attempt, failureOf, modelStreaming, QUESTION, refused, replyOf, serve } from './attempt.ts';

const CUT = { text: 'Half', finishReason: 'length' as const };
const _ = undefined;

describe('the output cap', () => {
  test.each([
    [64_000, _, _, _],
    [63_999, _, 63_999, 'budget'],
    [1000, 500, 500, 'user'],
    [1000, 5000, 1000, 'budget'],
    [70_000, 100_000, 70_000, 'budget'],
    [_, 500, 500, 'user'],
  ])("for a budget of %s and the user's cap of %s is %s, set by %s", async (outputBudget, maxOutputTokens, cap, by) => {
    const provider = await serve([CUT]);
    const reply = await replyOf(provider.model(), { call: { prompt: QUESTION, maxOutputTokens }, outputBudget });
    expect([provider.requests[0]?.body.max_tokens, reply.cappedBy]).toEqual([cap, by]);
  });

  test.each([
    [1000, _, 30_000, 1000, _, 'budget'],
    [1000, 300, 30_000, 300, _, 'user'],
    [20_000, _, 10_000, 20_000, 10_000, 'budget'],
    [20_000, _, 30_000, 20_000, 15_904, 'budget'],
    [5000, 500, 30_000, 5000, 4500, 'budget'],
    [5000, 500, 2000, 2500, 2000, 'user'],
  ])(
    "for a budget of %s, the user's cap of %s and thinking of %s is %s, with thinking of %s",
    async (outputBudget, maxOutputTokens, budgetTokens, cap, thinking, by) => {
      const provider = await serve([CUT, CUT]);
      const providerOptions = { anthropic: { thinking: { type: 'enabled', budgetTokens } } };
      const v4 = createAnthropic4({ baseURL: provider.url, apiKey: SCRIPTED_KEY })('claude-sonnet-4-5');
      for (const model of [provider.model('anthropic'), v4]) {
        const reply = await replyOf(model, {
          call: { prompt: QUESTION, maxOutputTokens, providerOptions },
          outputBudget,
        });
        const { body } = provider.requests.at(-1)!;
        expect([body.max_tokens, body.thinking?.budget_tokens, reply.cappedBy]).toEqual([cap, thinking, by]);
      }
    },
  );

  test("is not the budget's, and no cause for a warning, when the package lowers it to the model's limit", async () => {
    const provider = await serve([CUT]);
    const model = createAnthropic({ baseURL: provider.url, apiKey: SCRIPTED_KEY })('claude-opus-4-1');
    const outcome = await attempt(model, { outputBudget: 50_000 });
    expect(outcome).toHaveProperty('reply.unfinished', 'length');
    expect(outcome).not.toHaveProperty('reply.cappedBy');
    expect(outcome).not.toHaveProperty('warnings');
  });

  const vllm = (prompt: number): string =>
    `This model's maximum context length is 8192 tokens. However, you requested ${prompt + 50_000} tokens (${prompt} in the messages, 50000 in the completion).`;

  test.each([
    refused('max_tokens is too large: 50000. This model supports at most 16384 completion tokens.'),
    refused('`max_completion_tokens` must be less than or equal to `8192`'),
    refused('The maximum tokens you requested exceeds the model limit of 4096.'),
    refused(vllm(100)),
    refused('Request too large on tokens per min (TPM): Limit 30000, Requested 50100.', 429),
  ])('needs without_budget_cap if it is ours and is refused ($error.message)', async (turn) => {
    const provider = await serve([turn, turn, { text: 'So.' }]);
    const [model, outputBudget] = [provider.model(), 50_000];
    expect(await failureOf(model, { outputBudget })).toMatchObject({
      kind: 'incompatible',
      workaround: 'without_budget_cap',
    });
    expect(await failureOf(model, { call: { prompt: QUESTION, maxOutputTokens: 50_000 } })).not.toHaveProperty(
      'workaround',
    );
    await replyOf(model, { outputBudget, workarounds: ['without_budget_cap'] });
    expect(provider.requests[2]?.body).not.toHaveProperty('max_tokens');
  });

  test('is not blamed for a lack of credit that mentions it', async () => {
    const provider = await serve([refused('This request requires more credits, or fewer max_tokens.', 402)]);
    expect((await failureOf(provider.model(), { outputBudget: 50_000 })).kind).toBe('permanent');
  });

  test('is not blamed when the prompt alone is too long', async () => {
    const provider = await serve([refused(vllm(9000))]);
    expect((await failureOf(provider.model(), { outputBudget: 50_000 })).kind).toBe('context_overflow');
  });
});

describe('cached and reasoning tokens', () => {
  const counts = { inputTokens: 1000, outputTokens: 100, cachedInputTokens: 700 };
  const usage = { ...counts, totalTokens: 1100, cacheWriteTokens: 200, reasoningTokens: 60 };
  const price = { input: 4, output: 10, cachedInput: 1, cacheWrite: 5, reasoning: 20 };

  test.each(FORMATS)('are counted within the totals (%s)', async (format) => {
    const given = { ...counts, ...(format === 'anthropic' ? { cacheWriteTokens: 200 } : { reasoningTokens: 60 }) };
    const provider = await serve([{ text: 'Hi.', usage: given }]);
    expect((await replyOf(provider.model(format))).usage).toStrictEqual({ ...given, totalTokens: 1100 });
  });

  test('add up, and stay absent while there are none', () => {
    expect(addUsage(usage, usage)).toMatchObject({
      cachedInputTokens: 1400,
      cacheWriteTokens: 400,
      reasoningTokens: 120,
    });
    expect(addUsage(NO_USAGE, NO_USAGE)).toStrictEqual(NO_USAGE);
  });

  test('have their own prices, or else those of input and output', () => {
    expect(withCost(usage, price).cost).toBe((400 + 700 + 1000 + 400 + 1200) / 1e6);
    expect(withCost(usage, { input: 4, output: 10 }).cost).toBe(5000 / 1e6);
  });

  test('are taken at their dearest in what a call can afford', () => {
    expect(affordableOutput({ cost: 1 }, 100_000, price).tokens).toBe(25_000);
  });

  test('cannot have a price below 0', () => {
    const agent = { name: 'a', model: modelStreaming([]), prices: { m: { ...price, cacheWrite: -1 } } };
    expect(() => checkAgent(agent)).toThrow('prices["m"].cacheWrite must be a number, at least 0.');
  });
});
