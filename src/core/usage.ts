/** Tokens, as providers report them. Input includes cached input, and output includes reasoning. */
export interface Usage {
  inputTokens: number;
  outputTokens: number;
  totalTokens: number;
  /** The input that was read from the provider's cache. Like the next two, it is present only when above 0. */
  cachedInputTokens?: number;
  /** The input that was written to the provider's cache. */
  cacheWriteTokens?: number;
  /** The output that was reasoning. */
  reasoningTokens?: number;
  /** The cost by the agent's `prices`. Absent if it has none. */
  cost?: number;
  /** The tokens that `cost` leaves out, since their model has no price. */
  unpricedTokens?: number;
  /** Set when part of this is Timebox's estimate: for a call that was cut, or from a server that counts no tokens. */
  estimated?: true;
}

export const NO_USAGE: Usage = { inputTokens: 0, outputTokens: 0, totalTokens: 0 };

export function addUsage(a: Usage, b: Usage = NO_USAGE): Usage {
  const cachedInputTokens = (a.cachedInputTokens ?? 0) + (b.cachedInputTokens ?? 0);
  const cacheWriteTokens = (a.cacheWriteTokens ?? 0) + (b.cacheWriteTokens ?? 0);
  const reasoningTokens = (a.reasoningTokens ?? 0) + (b.reasoningTokens ?? 0);
  const hasCost = (a.cost ?? b.cost) !== undefined;
  const unpricedTokens = unpricedTokensOf(a) + unpricedTokensOf(b);
  return {
    inputTokens: a.inputTokens + b.inputTokens,
    outputTokens: a.outputTokens + b.outputTokens,
    totalTokens: a.totalTokens + b.totalTokens,
    ...(cachedInputTokens > 0 && { cachedInputTokens }),
    ...(cacheWriteTokens > 0 && { cacheWriteTokens }),
    ...(reasoningTokens > 0 && { reasoningTokens }),
    ...(hasCost && { cost: (a.cost ?? 0) + (b.cost ?? 0) }),
    ...(hasCost && unpricedTokens > 0 && { unpricedTokens }),
    ...((a.estimated ?? b.estimated) && { estimated: true }),
  };
}

function unpricedTokensOf({ cost, totalTokens, unpricedTokens = 0 }: Usage): number {
  return cost === undefined ? totalTokens : unpricedTokens;
}

/** The cost as words for a person, such as `about 0.0312`, or `undefined` if there is none. Prices name no currency. */
export function describeCost({ cost, estimated, unpricedTokens }: Usage): string | undefined {
  if (cost === undefined) return undefined;
  const digits = cost < 1 ? { maximumSignificantDigits: 3 } : { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  const unpriced = unpricedTokens ? ` (${unpricedTokens} tokens have no price)` : '';
  return `${estimated ? 'about ' : ''}${cost.toLocaleString('en', digits)}${unpriced}`;
}
