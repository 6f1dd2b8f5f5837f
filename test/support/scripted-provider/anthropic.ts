import type { Message, WireJson } from './script.ts';
import { halves, namedEvent, textsOf, type Completion, type WireFormat } from './wire-format.ts';

const STOP_REASONS = { stop: 'end_turn', 'tool-calls': 'tool_use', length: 'max_tokens', 'content-filter': 'refusal' };

/** Anthropic Messages. */
export const anthropic: WireFormat = {
  name: 'anthropic',
  path: /\/messages(?:\?|$)/,

  read: ({ system, messages, tools = [], tool_choice: choice = { type: 'auto' } }) => ({
    messages: [...textsOf(system).map((text) => ({ role: 'system', text })), ...messages.flatMap(readMessage)],
    toolNames: tools.map((tool: WireJson) => tool.name),
    toolChoice: choice.name ?? (choice.type === 'any' ? 'required' : choice.type),
  }),

  contentEvents: (completion) => [
    namedEvent('message_start', {
      message: {
        id: `msg_${completion.serial}`,
        type: 'message',
        role: 'assistant',
        model: 'scripted',
        content: [],
        usage: { ...inputUsage(completion.usage), output_tokens: 1 },
      },
    }),
    ...blocksOf(completion).flatMap(({ start, deltas }, index) => [
      namedEvent('content_block_start', { index, content_block: start }),
      ...deltas.map((delta) => namedEvent('content_block_delta', { index, delta })),
      namedEvent('content_block_stop', { index }),
    ]),
  ],

  finishEvents: ({ finishReason, rawFinishReason, usage }) => [
    namedEvent('message_delta', {
      delta: { stop_reason: rawFinishReason ?? STOP_REASONS[finishReason], stop_sequence: null },
      usage: { output_tokens: usage.outputTokens },
    }),
    namedEvent('message_stop'),
  ],

  pingEvent: namedEvent('ping'),
  errorEvent: (error) => namedEvent('error', { error }),
  errorBody: (error) => ({ type: 'error', error }),
};

function inputUsage({ inputTokens, cachedInputTokens = 0, cacheWriteTokens = 0 }: Completion['usage']): object {
  return {
    input_tokens: inputTokens - cachedInputTokens - cacheWriteTokens,
    cache_read_input_tokens: cachedInputTokens,
    cache_creation_input_tokens: cacheWriteTokens,
  };
}

function blocksOf({
  serverSearch,
  thinking,
  redactedThinking,
  textPieces,
  calls,
}: Completion): { start: object; deltas: object[] }[] {
  const blocks = [];
  if (thinking) {
    const deltas = [
      { type: 'thinking_delta', thinking: thinking.text },
      { type: 'signature_delta', signature: thinking.signature ?? 'c2lnbmVk' },
    ];
    blocks.push({ start: { type: 'thinking', thinking: '' }, deltas });
  }
  if (redactedThinking) blocks.push({ start: { type: 'redacted_thinking', data: redactedThinking }, deltas: [] });
  if (serverSearch?.result) {
    const page = {
      type: 'web_search_result',
      url: 'https://example.com/',
      title: 'A page',
      encrypted_content: 'c2VhbGVk',
    };
    const start = { type: 'web_search_tool_result', tool_use_id: serverSearch.result, content: [page] };
    blocks.push({ start, deltas: [] });
  }
  if (textPieces.length > 0) {
    blocks.push({
      start: { type: 'text', text: '' },
      deltas: textPieces.map((text) => ({ type: 'text_delta', text })),
    });
  }
  if (serverSearch?.call) {
    blocks.push({
      start: { type: 'server_tool_use', id: serverSearch.call, name: 'web_search', input: {} },
      deltas: [{ type: 'input_json_delta', partial_json: '{"query":"why"}' }],
    });
  }
  for (const { id, name, arguments: input } of calls) {
    const deltas = halves(input).map((piece) => ({ type: 'input_json_delta', partial_json: piece }));
    blocks.push({ start: { type: 'tool_use', id, name, input: {} }, deltas });
  }
  return blocks;
}

function readMessage({ role, content }: WireJson): Message[] {
  const blocks: WireJson[] = typeof content === 'string' ? [{ type: 'text', text: content }] : content;
  if (role === 'assistant') {
    const toolCalls = blocks
      .filter(({ type }) => type === 'tool_use')
      .map(({ id, name, input }) => ({ id, name, input }));
    return [{ role, text: textsOf(blocks).join(''), ...(toolCalls.length > 0 && { toolCalls }) }];
  }
  return blocks.map((block) =>
    block.type === 'tool_result'
      ? { role: 'tool', toolCallId: block.tool_use_id, text: textsOf(block.content).join('') }
      : { role, text: block.text ?? '' },
  );
}
