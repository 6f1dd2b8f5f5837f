import type { Tool, ToolContext } from '../../../src/agent/agent.ts';

export async function call(tool: Tool, input: object, abortSignal = new AbortController().signal): Promise<string> {
  return String(await tool.execute?.(tool.inputSchema.parse(input), { abortSignal } as ToolContext));
}
