import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import { asSchema, type Tool as SdkTool } from '@ai-sdk/provider-utils';
import { quote } from '../core/text.ts';
import type { Agent, Tool } from './agent.ts';
import { validate, type Misfit } from './validate.ts';

type ProviderTool = NonNullable<LanguageModelV3CallOptions['tools']>[number];

/** An agent's tools as a provider is told of them. */
export function toolDefinitions(agent: Agent, context?: unknown): Promise<ProviderTool[]> {
  return Promise.all(Object.entries(agent.tools ?? {}).map(([name, tool]) => define(name, tool, context)));
}

async function define(name: string, tool: Tool, context: unknown): Promise<ProviderTool> {
  const sdkTool = tool as SdkTool;
  if (sdkTool.type === 'provider') return { type: 'provider', name, id: sdkTool.id, args: sdkTool.args };
  const { inputExamples, strict, providerOptions } = tool;
  const description = typeof tool.description === 'function' ? tool.description({ context }) : tool.description;
  const inputSchema = await asSchema(tool.inputSchema).jsonSchema;
  return { type: 'function', name, description, inputSchema, inputExamples, strict, providerOptions } as ProviderTool;
}

/** Finds a call's tool and validates its input, or says in words for the model why it cannot run. */
export async function prepareCall(
  agent: Agent,
  call: { name: string; input: unknown },
): Promise<{ tool: Tool; input: unknown } | Misfit> {
  const tools = new Map(
    Object.entries(agent.tools ?? {}).filter(([, tool]) => tool.execute !== undefined || tool.subAgent),
  );
  const tool = tools.get(call.name);
  if (tool === undefined) {
    const known = tools.size === 0 ? 'There are no tools.' : `The tools are: ${[...tools.keys()].join(', ')}.`;
    return { problem: `There is no tool named ${quote(call.name)}. ${known}` };
  }

  // A schema may hand its input straight to the tool, which must not be able to change the conversation.
  const checked = await validate(tool.inputSchema, structuredClone(call.input));
  if ('value' in checked) return { tool, input: checked.value };
  return {
    problem: `The input does not fit the schema of ${call.name}: ${checked.why}`,
    warning: checked.hasThrown && `The inputSchema of tool ${quote(call.name)} threw: ${checked.why}`,
  };
}
