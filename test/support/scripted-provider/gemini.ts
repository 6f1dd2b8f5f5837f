import type { Message, WireError, WireJson } from './script.ts';
import { COMMENT_PING, dataEvent, textsOf, type WireFormat } from './wire-format.ts';

const FINISH_REASONS = { stop: 'STOP', 'tool-calls': 'STOP', length: 'MAX_TOKENS', 'content-filter': 'SAFETY' };
const TOOL_CHOICES: Record<string, string> = { NONE: 'none', ANY: 'required' };

/** The Gemini API. */
export const gemini: WireFormat = {
  name: 'gemini',
  path: /:streamGenerateContent/,

  read({ systemInstruction, contents, tools = [], toolConfig }) {
    const { mode, allowedFunctionNames } = toolConfig?.functionCallingConfig ?? {};
    return {
      messages: [
        ...textsOf(systemInstruction?.parts).map((text) => ({ role: 'system', text })),
        ...contents.flatMap(readContent),
      ],
      toolNames: tools.flatMap((tool: WireJson) => tool.functionDeclarations ?? []).map((tool: WireJson) => tool.name),
      toolChoice: allowedFunctionNames?.[0] ?? TOOL_CHOICES[mode] ?? 'auto',
    };
  },

  contentEvents: ({ thinking, textPieces, calls }) =>
    [
      ...(thinking ? [{ text: thinking.text, thought: true, thoughtSignature: thinking.signature }] : []),
      ...textPieces.map((text) => ({ text })),
      ...calls.map(({ id, name, arguments: input, signature }) => ({
        functionCall: { id, name, args: JSON.parse(input || '{}') },
        thoughtSignature: signature,
      })),
    ].map((part) => dataEvent({ candidates: [candidate(part)] })),

  finishEvents: ({
    finishReason,
    rawFinishReason,
    usage: { inputTokens, outputTokens, cachedInputTokens, reasoningTokens },
  }) => [
    dataEvent({
      candidates: [{ ...candidate({ text: '' }), finishReason: rawFinishReason ?? FINISH_REASONS[finishReason] }],
      usageMetadata: {
        promptTokenCount: inputTokens,
        cachedContentTokenCount: cachedInputTokens,
        candidatesTokenCount: outputTokens - (reasoningTokens ?? 0),
        thoughtsTokenCount: reasoningTokens,
        totalTokenCount: inputTokens + outputTokens,
      },
    }),
  ],

  pingEvent: COMMENT_PING,
  errorEvent: (error) => dataEvent(errorBody(error, /invalid/i.test(error.type) ? 400 : 503)),
  errorBody,
};

function errorBody({ type, message }: WireError, code: number): object {
  return { error: { code, message, status: type.toUpperCase() } };
}

function candidate(part: object): object {
  return { index: 0, content: { role: 'model', parts: [part] } };
}

function readContent({ role, parts }: { role: string; parts: WireJson[] }): Message[] {
  if (role === 'model') {
    const toolCalls = parts
      .flatMap((part) => part.functionCall ?? [])
      .map(({ id, name, args }, index) => ({ id: id ?? `${name}_${index}`, name, input: args }));
    const text = textsOf(parts.filter((part) => !part.thought)).join('');
    return [{ role: 'assistant', text, ...(toolCalls.length > 0 && { toolCalls }) }];
  }
  return parts.map(({ text = '', functionResponse: result }, index) => {
    if (!result) return { role: 'user', text };
    const { content = result.response } = result.response;
    const output = typeof content === 'string' ? content : JSON.stringify(content);
    return { role: 'tool', toolCallId: result.id ?? `${result.name}_${index}`, text: output };
  });
}
