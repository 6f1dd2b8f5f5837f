import type { IncomingHttpHeaders } from 'node:http';

export const FORMATS = ['openai-chat', 'openai-responses', 'anthropic', 'gemini'] as const;
export type Format = (typeof FORMATS)[number];

/** Turns in order, or a function that picks each. A request refused as malformed takes no turn and no index. */
export type Script = readonly Turn[] | ((request: ScriptedRequest, index: number) => Turn | Promise<Turn>);

/** One response. It streams thinking, then text, then tool calls, and then ends as `end` says. */
export interface Turn {
  /** An array is streamed as one delta for each piece. */
  text?: string | string[];
  toolCalls?: ScriptedCall[];
  thinking?: { text: string; signature?: string };
  /** The data of an Anthropic `redacted_thinking` block. */
  redactedThinking?: string;
  /** An OpenAI Responses message of the `commentary` phase. Any `text` then follows as the `final_answer`. */
  commentary?: string;
  /**
   * Anthropic's own web search. A `call` is streamed after the text and a `result` before it, so a turn with a `call`
   * and `rawFinishReason: 'pause_turn'` can be followed by one with the `result`. Each is an id such as `srvtoolu_1`.
   */
  serverSearch?: { call?: string; result?: string };
  /** Default: 10 in, 5 out. */
  usage?: ScriptedUsage;
  /** Default: the format's word for a normal stop, or for tool calls. */
  finishReason?: 'length' | 'content-filter';
  /** The finish reason exactly as sent. In the Responses format it is the reason why the response is incomplete. */
  rawFinishReason?: string;

  /** Silence before the headers. */
  delayMs?: number;
  /** A pause between the events of the stream. */
  eventDelayMs?: number;
  /** Sends nothing until this settles. */
  hold?: Promise<unknown>;
  /** Streams the content, and holds back the ending until this settles. */
  holdEnd?: Promise<unknown>;
  /** Never sends even the headers. */
  silent?: boolean;
  /**
   * In place of a proper finish: stay open and quiet (`hang`), send only `pings`, send an `error` event, end the
   * response `early`, or `drop` the socket.
   */
  end?: 'hang' | 'pings' | 'error' | 'early' | 'drop';

  /** Answers with this status and an error body, not a stream. */
  status?: number;
  headers?: Record<string, string>;
  /** The exact body for `status`: a string as it is, anything else as JSON. */
  body?: unknown;
  /** The error for `status` or `end: 'error'`, which is put in the format's own shape. */
  error?: WireError;
}

/** The totals include the other counts. Only Anthropic's format has cache writes, and it has no count of reasoning. */
export interface ScriptedUsage {
  inputTokens: number;
  outputTokens: number;
  cachedInputTokens?: number;
  cacheWriteTokens?: number;
  reasoningTokens?: number;
}

export interface ScriptedCall {
  name: string;
  input?: unknown;
  /** The arguments exactly as streamed, valid or not. Gemini's format cannot carry invalid JSON. */
  rawInput?: string;
  /** Default: `call_REQUEST_POSITION`, both counted from 1. */
  id?: string;
  /** A Gemini thought signature, in its own format or in Chat Completions. */
  signature?: string;
}

export interface WireError {
  type: string;
  message: string;
}

/** A message, the same in every format. Each tool result, and each block of user text, is a message of its own. */
export interface Message {
  role: 'system' | 'user' | 'assistant' | 'tool';
  text: string;
  /** On an assistant message that has any. */
  toolCalls?: { id: string; name: string; input: unknown }[];
  /** On a tool message. */
  toolCallId?: string;
}

export interface Conversation {
  messages: Message[];
  toolNames: string[];
  /** `auto` (also when none was sent), `none`, `required`, or the name of the one tool to call. */
  toolChoice: string;
}

/** Parsed JSON from the wire, which tests reach into freely. */
// oxlint-disable-next-line typescript/no-explicit-any
export type WireJson = any;

export interface ScriptedRequest extends Conversation {
  format: Format;
  path: string;
  headers: IncomingHttpHeaders;
  rawBody: string;
  body: WireJson;
  receivedAt: number;
  /** Resolves with the time at which the response ended or the client hung up. */
  closed: Promise<number>;
}
