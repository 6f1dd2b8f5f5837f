// The AI SDK's UI messages, as far as Timebox reads and writes them. The types are structural, since the `ai` package
// is the user's own and may be of version 6 or 7.

/** A message of the AI SDK's `useChat`. */
export interface UIMessage {
  id: string;
  role: 'system' | 'user' | 'assistant';
  metadata?: any;
  parts: any[];
}

/** A chunk of the AI SDK's UI message protocol. */
export interface UIChunk {
  type: string;
  [field: string]: any;
}

/** The `providerMetadata` of a part that a client has shown, and that is no part of the answer after all. */
export const DISCARDED = { timebox: { discarded: true } };

/** Begins the id of a tool part that is there only to ask for an approval. The model never made that call. */
export const STAND_IN_PREFIX = 'timebox:';

/** The type of the part that holds what `say` told the run between two steps. */
export const SAID_PART = 'data-timebox-said';

/**
 * Adds a chunk to a message, as the AI SDK's client would. It handles only the chunks that Timebox writes for a saved
 * message.
 */
export function addChunk(message: UIMessage, { type, ...chunk }: UIChunk): void {
  const { parts } = message;
  const changeCall = (changes: object): void =>
    void Object.assign(
      parts.findLast((part) => part.toolCallId === chunk.toolCallId),
      changes,
    );

  switch (type) {
    case 'start':
    case 'message-metadata':
    case 'finish':
      message.metadata = { ...message.metadata, ...chunk.messageMetadata };
      return;
    case 'start-step':
      return void parts.push({ type: 'step-start' });
    case 'reset-step':
      return void parts.splice(parts.findLastIndex((part) => part.type === 'step-start') + 1);
    case 'text-start':
    case 'reasoning-start':
      return void parts.push({ type: type.replace('-start', ''), id: chunk.id, text: '' });
    case 'text-delta':
    case 'reasoning-delta':
      parts.findLast((part) => part.id === chunk.id).text += chunk.delta;
      return;
    case 'text-end':
    case 'reasoning-end': {
      const ended = { id: undefined, state: 'done', providerMetadata: chunk.providerMetadata };
      return void Object.assign(
        parts.findLast((part) => part.id === chunk.id),
        ended,
      );
    }
    case 'file':
    case SAID_PART:
      return void parts.push({ type, ...chunk });
    case 'tool-input-available': {
      const { toolName, dynamic, providerMetadata: callProviderMetadata, ...call } = chunk;
      const kind = dynamic ? { type: 'dynamic-tool', toolName } : { type: `tool-${toolName}` };
      return void parts.push({ ...kind, ...call, state: 'input-available', callProviderMetadata });
    }
    case 'tool-approval-request':
      return changeCall({ state: 'approval-requested', approval: { id: chunk.approvalId } });
    case 'tool-approval-response': {
      const { approvalId: id, approved, reason } = chunk;
      const call = parts.findLast((part) => part.approval?.id === id);
      return void Object.assign(call, { state: 'approval-responded', approval: { id, approved, reason } });
    }
    case 'tool-output-available':
      return changeCall({
        state: 'output-available',
        output: chunk.output,
        resultProviderMetadata: chunk.providerMetadata,
      });
    case 'tool-output-error':
      return changeCall({ state: 'output-error', errorText: chunk.errorText });
    case 'tool-output-denied':
      return changeCall({ state: 'output-denied' });
    default:
  }
}
