import { openaiErrorBody } from './openai-chat.ts';
import type { Message, WireJson } from './script.ts';
import { COMMENT_PING, halves, namedEvent, textsOf, type Completion, type WireFormat } from './wire-format.ts';

const INCOMPLETE_REASONS: Record<string, string> = { length: 'max_output_tokens', 'content-filter': 'content_filter' };

interface OutputItem {
  item: { id: string; type: string; [field: string]: unknown };
  /** The fields that differ while the item has only been announced. */
  atStart: object;
  deltas: [type: string, fields: object][];
}

/** The OpenAI Responses API. Like the real one it stores its output, which later requests refer to by id. */
export function openaiResponses(): WireFormat {
  const stored = new Map<string, object>();

  function itemEvents({ item, atStart, deltas }: OutputItem, index: number): string[] {
    stored.set(item.id, item);
    return [
      namedEvent('response.output_item.added', { output_index: index, item: { ...item, ...atStart } }),
      ...deltas.map(([type, fields]) => namedEvent(type, { item_id: item.id, output_index: index, ...fields })),
      namedEvent('response.output_item.done', { output_index: index, item }),
    ];
  }

  return {
    name: 'openai-responses',
    path: /\/responses(?:\?|$)/,

    read: (body) => ({
      messages: [
        ...textsOf(body.instructions).map((text): Message => ({ role: 'system', text })),
        ...readItems(body.input.map((item: WireJson) => (item.type === 'item_reference' ? stored.get(item.id) : item))),
      ],
      toolNames: (body.tools ?? []).map((tool: WireJson) => tool.name ?? tool.type),
      toolChoice: body.tool_choice?.name ?? body.tool_choice ?? 'auto',
    }),

    contentEvents: (completion) => [
      namedEvent('response.created', {
        response: { id: `resp_${completion.serial}`, created_at: 1, model: 'scripted' },
      }),
      ...[...reasoningItems(completion), ...messageItems(completion), ...callItems(completion)].flatMap(itemEvents),
    ],

    finishEvents({ finishReason, rawFinishReason, usage }) {
      const reason = rawFinishReason ?? INCOMPLETE_REASONS[finishReason];
      const response = {
        incomplete_details: reason ? { reason } : null,
        usage: {
          input_tokens: usage.inputTokens,
          output_tokens: usage.outputTokens,
          input_tokens_details: { cached_tokens: usage.cachedInputTokens },
          output_tokens_details: { reasoning_tokens: usage.reasoningTokens },
        },
      };
      return [namedEvent(reason ? 'response.incomplete' : 'response.completed', { response })];
    },

    pingEvent: COMMENT_PING,
    errorEvent: (error) => namedEvent('error', { sequence_number: 0, ...openaiErrorBody(error) }),
    errorBody: openaiErrorBody,
  };
}

function reasoningItems({ serial, thinking }: Completion): OutputItem[] {
  if (!thinking) return [];
  const summary = [{ type: 'summary_text', text: thinking.text }];
  return [
    {
      item: { type: 'reasoning', id: `rs_${serial}`, summary, encrypted_content: thinking.signature },
      atStart: { summary: [] },
      deltas: [
        ['response.reasoning_summary_part.added', { summary_index: 0 }],
        ['response.reasoning_summary_text.delta', { summary_index: 0, delta: thinking.text }],
        ['response.reasoning_summary_part.done', { summary_index: 0 }],
      ],
    },
  ];
}

function messageItems({ serial, commentary, textPieces }: Completion): OutputItem[] {
  if (commentary === undefined) return messageItem(`msg_${serial}`, textPieces);
  return [
    ...messageItem(`msg_${serial}_commentary`, [commentary], 'commentary'),
    ...messageItem(`msg_${serial}`, textPieces, 'final_answer'),
  ];
}

function messageItem(id: string, textPieces: string[], phase?: string): OutputItem[] {
  if (textPieces.length === 0) return [];
  const content = [{ type: 'output_text', text: textPieces.join(''), annotations: [] }];
  return [
    {
      item: { type: 'message', id, role: 'assistant', content, phase },
      atStart: { content: [] },
      deltas: textPieces.map((delta) => ['response.output_text.delta', { content_index: 0, delta }]),
    },
  ];
}

function callItems({ serial, calls }: Completion): OutputItem[] {
  return calls.map(({ id, name, arguments: input }, index) => ({
    item: {
      type: 'function_call',
      id: `fc_${serial}_${index}`,
      call_id: id,
      name,
      arguments: input,
      status: 'completed',
    },
    atStart: { arguments: '', status: 'in_progress' },
    deltas: halves(input).map((delta) => ['response.function_call_arguments.delta', { delta }]),
  }));
}

function readItems(items: WireJson[]): Message[] {
  const messages: Message[] = [];
  function assistantTurn(): Message {
    if (messages.at(-1)?.role !== 'assistant') messages.push({ role: 'assistant', text: '' });
    return messages.at(-1)!;
  }

  for (const item of items) {
    if (item.type === 'function_call') {
      (assistantTurn().toolCalls ??= []).push({ id: item.call_id, name: item.name, input: JSON.parse(item.arguments) });
    } else if (item.type === 'function_call_output') {
      messages.push({ role: 'tool', toolCallId: item.call_id, text: textsOf(item.output).join('') });
    } else if (item.role === 'assistant') {
      assistantTurn().text += textsOf(item.content).join('');
    } else if (item.role) {
      const role = item.role === 'user' ? 'user' : 'system';
      messages.push(...textsOf(item.content).map((text): Message => ({ role, text })));
    }
  }
  return messages;
}
