import type { JSONSchema7, LanguageModelV3ToolResultOutput } from '@ai-sdk/provider';
import { jsonSchema } from '@ai-sdk/provider-utils';
import type { CallToolResult, ContentBlock, Tool as ListedTool } from '@modelcontextprotocol/client';
import type { Tool } from '../../agent/agent.ts';
import { noteRemovedFromOutput, redact } from '../../models/redact.ts';
import type { ServerConnection } from './server-connection.ts';

type Part = { type: 'text'; text: string } | { type: 'image-data'; data: string; mediaType: string };

// A provider refuses the whole request over one image of another type.
const SHOWN_IMAGE = /^image\/(?:png|jpeg|gif|webp)$/;

/** A server's tool as one of an agent's. The server validates the input. */
export function mcpTool(
  { name, title, description, inputSchema, annotations }: ListedTool,
  server: ServerConnection,
): Tool {
  return {
    description: description ?? title,
    // OpenAI refuses an object schema without `properties`.
    inputSchema: jsonSchema({ properties: {}, ...inputSchema } as JSONSchema7),
    idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
    async execute(input, context) {
      const result = await server.callTool(name, input, context);
      if (result.isError) throw new Error(textOf(partsOf(result)) || 'The tool failed and gave no reason.');
      return result;
    },
    toModelOutput: ({ output }) => modelOutput(output),
  };
}

function modelOutput(result: CallToolResult): LanguageModelV3ToolResultOutput {
  const parts = partsOf(result);
  if (parts.some(({ type }) => type !== 'text')) return { type: 'content', value: parts };
  return { type: 'text', value: textOf(parts) || 'The tool gave no output.' };
}

function partsOf({ content, structuredContent }: CallToolResult): Part[] {
  const parts = content.map(toPart);
  // Servers are to repeat structured content as text, and some repeat whole images in it.
  if (!structuredContent || content.some(({ type }) => type !== 'resource_link')) return parts;
  return [...parts, { type: 'text', text: JSON.stringify(structuredContent) }];
}

function toPart(block: ContentBlock): Part {
  switch (block.type) {
    case 'text':
      return { type: 'text', text: block.text };
    case 'image':
    case 'audio':
      return binaryPart(block.data, block.mimeType, `The ${block.type}`);
    case 'resource_link':
      return { type: 'text', text: [`Link to ${block.name}: ${block.uri}`, block.description ?? ''].join('\n').trim() };
    case 'resource': {
      const { resource } = block;
      if ('text' in resource) return { type: 'text', text: `Resource ${resource.uri}:\n${resource.text}` };
      return binaryPart(resource.blob, resource.mimeType ?? 'application/octet-stream', `Resource ${resource.uri}`);
    }
  }
}

function binaryPart(data: string, mediaType: string, label: string): Part {
  if (SHOWN_IMAGE.test(mediaType)) return { type: 'image-data', data, mediaType };
  const bytes = Buffer.from(data, 'base64');
  if (mediaType.startsWith('text/'))
    return { type: 'text', text: redact(`${label}:\n${bytes.toString()}`, noteRemovedFromOutput) };
  return { type: 'text', text: `${label} (${mediaType}, ${bytes.length} bytes) cannot be shown.` };
}

function textOf(parts: Part[]): string {
  return parts.flatMap((part) => (part.type === 'text' ? [part.text] : [])).join('\n');
}
