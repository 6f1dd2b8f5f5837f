import type { Conversation, Format, ScriptedUsage, Turn, WireError, WireJson } from './script.ts';

/** A turn with its defaults filled in. */
export interface Completion extends Pick<
  Turn,
  'thinking' | 'redactedThinking' | 'commentary' | 'serverSearch' | 'rawFinishReason'
> {
  /** The number of the request, for ids that never repeat. */
  serial: number;
  textPieces: string[];
  calls: { id: string; name: string; arguments: string; signature?: string }[];
  usage: ScriptedUsage;
  finishReason: 'stop' | 'tool-calls' | 'length' | 'content-filter';
}

/** One provider's dialect. Events are whole server-sent events, ready to write. */
export interface WireFormat {
  name: Format;
  path: RegExp;
  read(body: WireJson): Conversation;
  contentEvents(completion: Completion): string[];
  finishEvents(completion: Completion): string[];
  pingEvent: string;
  errorEvent(error: WireError): string;
  errorBody(error: WireError, status: number): object;
}

export const COMMENT_PING = ': ping\n\n';

export function dataEvent(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function namedEvent(type: string, fields: object = {}): string {
  return `event: ${type}\n${dataEvent({ type, ...fields })}`;
}

/** The texts in content that is either a string or a list of blocks. */
export function textsOf(content: WireJson): string[] {
  if (typeof content === 'string') return [content];
  return (content ?? []).flatMap((block: WireJson) => block.text ?? []);
}

/** Splits arguments as real services do, so that no one delta is valid JSON. */
export function halves(text: string): string[] {
  const middle = Math.ceil(text.length / 2);
  return [text.slice(0, middle), text.slice(middle)];
}
