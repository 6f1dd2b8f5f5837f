import type {
  JSONSchema7,
  LanguageModelV3CallOptions,
  LanguageModelV3Message,
  LanguageModelV3ToolResultOutput,
} from '@ai-sdk/provider';
import type { Purpose, ReplyFields, RequestedCall, Unfinished } from '../core/events.ts';
import type { Usage } from '../core/usage.ts';

/** The version of the record's layout and of the shapes in this file. Format 2 only adds to format 1. */
export const RECORD_FORMAT = 2;

export interface RecordHeader {
  format: number;
  runId: string;
  /** Tells this run from another with the same id. */
  startedAt: number;
}

/** What a model is told before the conversation. It never changes, since caches and thinking blocks depend on it. */
export interface Definition {
  instructions?: string;
  /** What follows the instructions, best first, as far as there is room. */
  material?: string[];
  tools: NonNullable<LanguageModelV3CallOptions['tools']>;
  outputSchema?: JSONSchema7;
  /**
   * This and `dynamicTools` are not sent to the model. A chat needs them, and may be read in a process that does not
   * have the agent.
   */
  hasReport?: true;
  /** The tools whose types are known only at run time, which a UI message holds in parts of another kind. */
  dynamicTools?: string[];
}

/** About 30,000 tokens. */
const MOST_MATERIAL_LENGTH = 120_000;

/**
 * The system prompt: the instructions, and then `shown`, the first entries of the material that fit in `room`
 * characters.
 */
export function withMaterial(
  { instructions, material = [] }: Definition,
  room = Infinity,
): { instructions?: string; shown: string } {
  let left = Math.min(room, MOST_MATERIAL_LENGTH);
  const count = material.findIndex(({ length }) => (left -= length + 1) < 0);
  const shown = (count === -1 ? material : material.slice(0, count)).join('\n');
  const note = count === -1 ? '' : `[Only the first ${count} of ${material.length} entries are shown.]`;
  return { instructions: [instructions, shown, note].filter(Boolean).join('\n\n') || undefined, shown };
}

/** A run's conversation, as it stands between two steps. */
export interface Messages {
  all: LanguageModelV3Message[];
  /** What the model is sent, where a compaction or a round's answer has made that less than `all`. */
  compacted?: LanguageModelV3Message[];
  /** What the user has said. No compaction shortens it. */
  asks: string[];
  /** The system messages that a given conversation began with. They follow the agent's instructions. */
  system?: string[];
}

export type AssistantContent = Extract<LanguageModelV3Message, { role: 'assistant' }>['content'];

type MessagePart = Exclude<LanguageModelV3Message['content'], string>[number];

/** A system message is one string, and has no parts. */
export function partsOf({ content }: LanguageModelV3Message): MessagePart[] {
  return typeof content === 'string' ? [] : content;
}

export interface StoredCall extends RequestedCall {
  /** The id that the model gave it. */
  toolCallId: string;
  /**
   * The input as the model wrote it, if the tool's schema changed it. `content` then has the changed input, and parsing
   * that again would apply the schema's transforms twice.
   */
  writtenInput?: unknown;
}

/** A model's whole turn. It is part of the transcript only once the log says that its call succeeded. */
export interface StoredReply {
  model: string;
  purpose: Purpose;
  /** What was added to the request, such as the call for a last turn. It enters the transcript only with its reply. */
  prompt?: string;
  /** With all provider metadata, to be sent back as it came. */
  content: AssistantContent;
  /** The reply's text, where that is not all the text in `content`, as after commentary. */
  text?: string;
  /** Set when the model's turn goes on. `text` is the answer so far, if an output limit has cut it. */
  unfinished?: { why: Unfinished; text?: string };
  /** The calls that are ours to run. */
  toolCalls: StoredCall[];
  /** For a draft, or a reply that ends the work. `isDone` is false if the model ran out of steps and only summed up. */
  answer?: { output: unknown; isDone: boolean } | { problem: string };
  /** Set on a draft that stays out of the conversation. */
  isWithheld?: true;
  /** For a compaction: the one message that replaces the conversation. */
  compacted?: string;
  address?: string;
  warnings?: string[];
  usage: Usage;
  contextTokens: number;
  startedAt: number;
  finishedAt: number;
}

/** The part of a long output that the model has not been given: an artifact, from an offset. */
export interface Unread {
  artifact: string;
  offset: number;
}

export interface StoredResult {
  state: 'succeeded' | 'failed';
  output: LanguageModelV3ToolResultOutput;
  unread?: Unread;
  /**
   * Set if `output` is not simply what the tool returned. It holds the returned value, or says how to parse it from the
   * artifact in `unread`, or says that it was not kept.
   */
  returned?: { value: unknown } | { pagedAs: 'text' | 'json' } | { isOmitted: true };
  warnings?: string[];
  startedAt: number;
  finishedAt: number;
}

/** Written before an attempt at a tool call starts, or in its place to make sure that it never does. */
export interface Claim {
  /**
   * A random value, by which a worker tells whether the stored claim is its own. Absent if the attempt was given up.
   */
  by?: string;
  /**
   * Names the writer's process, so that another process on the same machine can check whether it still runs. Only on
   * Linux.
   */
  process?: string;
}

export function textOf({ content, text }: Pick<StoredReply, 'content' | 'text'>): string {
  return text ?? content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** What the `model_call_succeeded` event says of a reply. The texts and the tools' inputs stay in the reply's file. */
export function eventFieldsOf(reply: StoredReply): ReplyFields {
  const { model, address, usage, contextTokens } = reply;
  return {
    model,
    address,
    usage,
    contextTokens,
    toolCalls: reply.toolCalls.map(({ toolCallId: _id, writtenInput: _input, ...call }) => call),
    unfinished: reply.unfinished?.why,
    isSilent: textOf(reply).trim() === '' || undefined,
  };
}

/**
 * The whole input of each of a reply's tool calls, in their order. The log has only the start of one that needs
 * approval.
 */
export function inputsOf({ content, toolCalls }: StoredReply): unknown[] {
  const parts = content.filter((part) => part.type === 'tool-call');
  return toolCalls.map(({ toolCallId }) => parts.find((part) => part.toolCallId === toolCallId)?.input);
}

/** A reply as its file has it. A long answer that is the reply's own text is not written a second time. */
export interface PackedReply extends StoredReply {
  /** Set when `answer.output` is `null` in the file, and stands for the reply's text. */
  isAnswerText?: true;
}

const LONG_ANSWER_LENGTH = 4000;

export function packReply(reply: StoredReply): PackedReply {
  const { answer } = reply;
  if (answer === undefined || !('output' in answer) || typeof answer.output !== 'string') return reply;
  if (answer.output.length < LONG_ANSWER_LENGTH || answer.output !== textOf(reply)) return reply;
  return { ...reply, answer: { ...answer, output: null }, isAnswerText: true };
}

export function unpackReply(packed: PackedReply): StoredReply {
  const { isAnswerText, ...reply } = packed;
  return isAnswerText ? { ...reply, answer: { isDone: true, ...reply.answer, output: textOf(reply) } } : packed;
}
