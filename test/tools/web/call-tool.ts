import type { Tool, ToolContext } from '../../../src/agent/agent.ts';

/** Calls a tool as a run does, through its schema. */
export async function call(tool: Tool, input: object, context: Partial<ToolContext> = {}) {
  const defaults = { abortSignal: new AbortController().signal, ...virtualTime(Infinity).context };
  return (await tool.execute!(tool.inputSchema.parse(input), { ...defaults, ...context } as ToolContext)) as string;
}

/** A call's clock on which only sleeping takes time. */
export function virtualTime(budgetMs: number) {
  const sleepsMs: number[] = [];
  const context = {
    callRemainingMs: () => sleepsMs.reduce((left, ms) => left - ms, budgetMs),
    sleep: async (ms: number) => void sleepsMs.push(ms),
  };
  return { sleepsMs, context };
}

export function failureOf(outcome: Promise<string>) {
  return outcome.then(
    (text) => Promise.reject(new Error(`It did not fail, and gave: ${text}`)),
    (error: Error) => error.message,
  );
}
