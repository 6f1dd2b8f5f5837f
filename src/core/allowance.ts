import type { Usage } from './usage.ts';

/** What a run may spend, its children included. A field that is absent has no limit. */
export interface Allowance {
  tokens?: number;
  cost?: number;
}

/** The price of a million tokens, in any one currency. */
export interface Price {
  input: number;
  output: number;
  /** For input read from the provider's cache. Default: `input`. */
  cachedInput?: number;
  /** For input written to the provider's cache. Default: `input`. */
  cacheWrite?: number;
  /** For output that is reasoning. Default: `output`. */
  reasoning?: number;
}

/** Prices by model id. */
export type Prices = Record<string, Price>;

export type Exhausted = 'token_budget_exhausted' | 'cost_budget_exhausted';

/** OpenAI refuses a request whose output cap is lower than this. */
const LEAST_OUTPUT_TOKENS = 16;

/**
 * Whether a run has prices or a limit on spending. Such a run estimates the usage of a call that is cut, since the
 * provider reports none.
 */
export function isMetered({ allowance, prices }: { allowance?: Allowance; prices?: Prices }): boolean {
  return (allowance ?? prices) !== undefined;
}

/** What is left of an allowance after `spent`, divided into `shares` equal parts. */
export function allowanceLeft({ tokens, cost }: Allowance, spent: Usage, shares = 1): Allowance {
  return {
    ...(tokens !== undefined && { tokens: Math.floor((tokens - spent.totalTokens) / shares) }),
    ...(cost !== undefined && { cost: (cost - (spent.cost ?? 0)) / shares }),
  };
}

export function smallerAllowance(a: Allowance = {}, b: Allowance = {}): Allowance {
  const tokens = Math.min(a.tokens ?? Infinity, b.tokens ?? Infinity);
  const cost = Math.min(a.cost ?? Infinity, b.cost ?? Infinity);
  return { ...(tokens < Infinity && { tokens }), ...(cost < Infinity && { cost }) };
}

/**
 * The most output that a call can afford after its input, and the budget that sets that bound. Nobody knows beforehand
 * what will be cached or be reasoning, so each token is counted at the highest price that it could have.
 */
export function affordableOutput(
  left: Allowance,
  inputTokens: number,
  price: Price | undefined,
): { tokens: number; boundBy: Exhausted; isEnough: boolean } {
  const byTokens = (left.tokens ?? Infinity) - inputTokens;
  const inputPrice = Math.max(price?.input ?? 0, price?.cachedInput ?? 0, price?.cacheWrite ?? 0);
  const outputPrice = Math.max(price?.output ?? 0, price?.reasoning ?? 0);
  const forOutput = left.cost === undefined || !price ? Infinity : left.cost * 1e6 - inputTokens * inputPrice;
  const byCost = forOutput < 0 ? 0 : outputPrice > 0 ? forOutput / outputPrice : Infinity;
  const tokens = Math.floor(Math.min(byTokens, byCost));
  const boundBy = byTokens <= byCost ? 'token_budget_exhausted' : 'cost_budget_exhausted';
  return { tokens, boundBy, isEnough: tokens >= LEAST_OUTPUT_TOKENS };
}

export function withCost(usage: Usage, price: Price | undefined): Usage {
  if (price === undefined) return usage;
  const { input, output, cachedInput = input, cacheWrite = input, reasoning = output } = price;
  const { inputTokens, outputTokens, cachedInputTokens = 0, cacheWriteTokens = 0, reasoningTokens = 0 } = usage;
  // Some servers report cached or reasoning tokens in addition to their totals, and not as part of them. The
  // subtraction would then give a negative count.
  const plainInputTokens = Math.max(0, inputTokens - cachedInputTokens - cacheWriteTokens);
  const plainOutputTokens = Math.max(0, outputTokens - reasoningTokens);
  const inputCost = plainInputTokens * input + cachedInputTokens * cachedInput + cacheWriteTokens * cacheWrite;
  const outputCost = plainOutputTokens * output + reasoningTokens * reasoning;
  return { ...usage, cost: (inputCost + outputCost) / 1e6 };
}
