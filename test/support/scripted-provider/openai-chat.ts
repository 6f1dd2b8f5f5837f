import type { Message, WireError, WireJson } from './script.ts';
import { COMMENT_PING, dataEvent, halves, textsOf, type WireFormat } from './wire-format.ts';

const FINISH_REASONS = {
  stop: 'stop',
  'tool-calls': 'tool_calls',
  length: 'length',
  'content-filter': 'content_filter',
};

/** OpenAI Chat Completions, which compatible servers also speak. */
export const openaiChat: WireFormat = {
  name: 'openai-chat',
  path: /\/chat\/completions(?:\?|$)/,

  read: (body) => ({
    messages: body.messages.flatMap(readMessage),
    toolNames: (body.tools ?? []).map((tool: WireJson) => tool.function.name),
    toolChoice: body.tool_choice?.function?.name ?? body.tool_choice ?? 'auto',
  }),

  contentEvents: ({ thinking, textPieces, calls }) => [
    delta({ role: 'assistant', content: '' }),
    ...(thinking ? [delta({ reasoning_content: thinking.text })] : []),
    ...textPieces.map((content) => delta({ content })),
    ...calls.flatMap(({ id, name, arguments: input, signature }, index) => [
      delta({ tool_calls: [{ index, id, type: 'function', function: { name, arguments: '' }, ...signed(signature) }] }),
      ...halves(input).map((piece) => delta({ tool_calls: [{ index, function: { arguments: piece } }] })),
    ]),
  ],

  finishEvents: ({
    finishReason,
    rawFinishReason,
    usage: { inputTokens, outputTokens, cachedInputTokens, reasoningTokens },
  }) => [
    delta({}, rawFinishReason ?? FINISH_REASONS[finishReason]),
    chunk({
      choices: [],
      usage: {
        prompt_tokens: inputTokens,
        completion_tokens: outputTokens,
        total_tokens: inputTokens + outputTokens,
        prompt_tokens_details: { cached_tokens: cachedInputTokens },
        completion_tokens_details: { reasoning_tokens: reasoningTokens },
      },
    }),
    'data: [DONE]\n\n',
  ],

  pingEvent: COMMENT_PING + delta({ content: '' }),
  errorEvent: (error) => dataEvent(openaiErrorBody(error)),
  errorBody: openaiErrorBody,
};

export function openaiErrorBody({ type, message }: WireError): object {
  return { error: { message, type, param: null, code: type } };
}

function signed(signature: string | undefined): object {
  return signature ? { extra_content: { google: { thought_signature: signature } } } : {};
}

function chunk(fields: object): string {
  return dataEvent({ id: 'chatcmpl-1', object: 'chat.completion.chunk', created: 1, model: 'scripted', ...fields });
}

function delta(fields: object, finishReason: string | null = null): string {
  return chunk({ choices: [{ index: 0, delta: fields, finish_reason: finishReason }] });
}

function readMessage({ role, content, tool_calls: calls, tool_call_id: toolCallId }: WireJson): Message[] {
  const texts = textsOf(content);
  if (role === 'tool') return [{ role, toolCallId, text: texts.join('') }];
  if (role !== 'assistant') return texts.map((text) => ({ role: role === 'user' ? 'user' : 'system', text }));
  const toolCalls = (calls ?? []).map((call: WireJson) => ({
    id: call.id,
    name: call.function.name,
    input: JSON.parse(call.function.arguments),
  }));
  return [{ role, text: texts.join(''), ...(toolCalls.length > 0 && { toolCalls }) }];
}
