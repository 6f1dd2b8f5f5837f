import type {
  LanguageModelV3ToolResult,
  LanguageModelV3ToolResultOutput,
  LanguageModelV3Usage,
  SharedV3ProviderMetadata,
} from '@ai-sdk/provider';
import { convertToBase64 } from '@ai-sdk/provider-utils';
import type { ModelFailure } from '../core/model-failure.ts';
import type { Usage } from '../core/usage.ts';
import { classifyFailedToolCall, failureMessage } from './classify-error.ts';
import { copyAsJson, TooLargeError } from './json-copy.ts';
import type { PreparedRequest } from './prepare-request.ts';
import { isCallMarkup, onlyAnnouncesCall } from './quirks/call-markup.ts';
import { readFinish, type Finish } from './quirks/finish-reasons.ts';
import type { AssistantContent, FileData, FinishReason, StreamPart } from './quirks/specification-versions.ts';
import { splitUnopenedThought } from './quirks/think-tags.ts';
import { MAX_CALLS, type Reply, type ReplyOutcome, type ReplyToolCall } from './reply.ts';

type Part = AssistantContent[number];
type Block = Extract<Part, { type: 'text' | 'reasoning' }>;

/** A tool call whose input is still the text that the model wrote. */
type RawToolCall = Extract<Part, { type: 'tool-call' }> & { input: string };

/** Gathers streamed parts into those of an assistant message, by the same rules as the AI SDK's `streamText`. */
export class StreamedTurn {
  readonly parts: (Exclude<Part, { type: 'tool-call' }> | RawToolCall)[] = [];
  /** Calls whose input began to stream but never completed. */
  readonly unfinishedCalls = new Map<string, RawToolCall>();
  finish?: Extract<StreamPart, { type: 'finish' }>;
  readonly #openBlocks = new Map<string, Block>();

  /** Returns the answer text in the part, `''` for any other content, and `undefined` if it shows no progress. */
  add(part: StreamPart): string | undefined {
    this.#gather(part);
    switch (part.type) {
      case 'text-delta':
        if (part.delta === '') return undefined;
        return isCommentary(this.#openBlocks.get(blockKey(part))) ? '' : part.delta;
      case 'reasoning-delta':
      case 'tool-input-delta':
        return part.delta ? '' : undefined;
      case 'tool-call':
      case 'tool-result':
      case 'file':
      case 'reasoning-file':
        return '';
      default:
        return undefined;
    }
  }

  #gather(part: StreamPart): void {
    const providerOptions = 'providerMetadata' in part ? part.providerMetadata : undefined;
    switch (part.type) {
      case 'text-start':
      case 'reasoning-start':
        this.#startBlock(part).providerOptions = providerOptions;
        break;
      case 'text-delta':
      case 'reasoning-delta':
        this.#extendBlock(part, part.delta, providerOptions);
        break;
      case 'text-end':
      case 'reasoning-end':
        if (this.#openBlocks.has(blockKey(part))) this.#extendBlock(part, '', providerOptions);
        this.#openBlocks.delete(blockKey(part));
        break;
      case 'tool-input-start':
        if (part.providerExecuted) break;
        this.unfinishedCalls.set(part.id, {
          type: 'tool-call',
          toolCallId: part.id,
          toolName: part.toolName,
          input: '',
        });
        break;
      case 'tool-call': {
        const { type, toolCallId, toolName, input, providerExecuted } = part;
        this.unfinishedCalls.delete(toolCallId);
        this.parts.push({ type, toolCallId, toolName, input, providerExecuted, providerOptions });
        break;
      }
      case 'tool-result': {
        const { type, toolCallId, toolName } = part;
        if (!part.preliminary)
          this.parts.push({ type, toolCallId, toolName, output: toResultOutput(part), providerOptions });
        break;
      }
      case 'file':
      case 'reasoning-file':
        this.#addUntyped({
          type: part.type,
          data: toStoredFileData(part.data),
          mediaType: part.mediaType,
          providerOptions,
        });
        break;
      case 'custom':
        this.#addUntyped({ type: part.type, kind: part.kind, providerOptions });
        break;
      case 'finish':
        this.finish = part;
        break;
      default:
    }
  }

  #startBlock(part: { type: string; id: string }): Block {
    const block = { type: blockType(part), text: '' } as Block;
    this.#openBlocks.set(blockKey(part), block);
    this.parts.push(block);
    return block;
  }

  #extendBlock(part: { type: string; id: string }, text: string, metadata?: SharedV3ProviderMetadata): void {
    const block = this.#openBlocks.get(blockKey(part)) ?? this.#startBlock(part);
    block.text += text;
    block.providerOptions = metadata ?? block.providerOptions;
  }

  #addUntyped(part: object): void {
    this.parts.push(part as Block);
  }
}

/** OpenAI's models say what they are about to do in a message of its own, which is no part of the answer. */
function isCommentary(block: Pick<Block, 'providerOptions'> | undefined): boolean {
  return Object.values(block?.providerOptions ?? {}).some((options) => options?.phase === 'commentary');
}

function blockType(part: { type: string }): Block['type'] {
  return part.type.startsWith('text') ? 'text' : 'reasoning';
}

function blockKey(part: { type: string; id: string }): string {
  return `${blockType(part)}:${part.id}`;
}

function toResultOutput({ result, isError }: LanguageModelV3ToolResult): LanguageModelV3ToolResultOutput {
  if (isError) return { type: 'error-json', value: result };
  return typeof result === 'string' ? { type: 'text', value: result } : { type: 'json', value: result };
}

/** Base64, or the address of a file that the provider keeps. */
function toStoredFileData(data: FileData): string {
  if (typeof data === 'string' || data instanceof Uint8Array) return convertToBase64(data);
  return data.type === 'url' ? data.url.href : convertToBase64(data.data);
}

const ENDED_EARLY = "The model's stream ended before the reply was finished.";

const CUT_SHORT: Partial<Record<Finish, string>> = {
  length: 'Your reply was cut off by the length limit, so this call was not run. Try again with a shorter reply.',
  refusal: 'Your reply was cut off by the content filter, so this call was not run.',
};

/** Turns a stream that has ended into a reply, or into a failure if the reply is cut off, refused, empty or garbled. */
export function assembleReply(turn: StreamedTurn, request: PreparedRequest): ReplyOutcome {
  if (!turn.finish) return { failure: { kind: 'transient', message: ENDED_EARLY } };
  const { finishReason } = turn.finish;
  const finish = readFinish(finishReason);
  const { content: parts, toolCalls } = assembleParts(turn, CUT_SHORT[finish]);
  const content = splitUnopenedThought(parts);
  const usage = toUsage(turn.finish.usage);
  const reply: Reply = {
    content,
    text: content.map((part) => (part.type === 'text' && !isCommentary(part) ? part.text : '')).join(''),
    toolCalls,
    usage,
    unfinished: toolCalls.length === 0 && (finish === 'length' || finish === 'pause') ? finish : undefined,
    cappedBy: finish === 'length' ? request.cappedBy : undefined,
  };

  const failure = findFailure(reply, { finish, reason: describeReason(finishReason), request });
  if (failure) return { failure: { ...failure, message: failureMessage(failure.message), usage } };
  return { reply: JSON.parse(JSON.stringify(reply)) as Reply };
}

/**
 * Names the finish reason in the provider's own word. OpenAI says `stop` even after a refusal, so for `stop` the AI
 * SDK's unified reason is used.
 */
function describeReason({ unified, raw }: FinishReason): string {
  return `finish reason: ${raw == null || raw === 'stop' ? unified : raw}`;
}

function findFailure(
  reply: Reply,
  { finish, reason, request }: { finish: Finish; reason: string; request: PreparedRequest },
): ModelFailure | undefined {
  const hasText = reply.text.trim() !== '';
  const hasCalls = reply.toolCalls.length > 0;
  if (finish === 'early') return { kind: 'transient', message: ENDED_EARLY };
  if (finish === 'error') return { kind: 'transient', message: `The model's reply ended in an error (${reason}).` };
  if (finish === 'overflow') {
    return { kind: 'context_overflow', message: "The model's context window has no room left for a reply." };
  }
  if (finish === 'refusal' && !(hasText && hasCalls)) {
    return { kind: 'permanent', message: `The model refused to ${hasText ? 'finish its ' : ''}reply (${reason}).` };
  }

  const failedCall = (message: string): ModelFailure => ({ ...classifyFailedToolCall(request), message });
  if (hasCalls && request.areToolsOff) return failedCall('The model called a tool in a turn with tools off.');
  const hasAnyCall = reply.content.some(({ type }) => type === 'tool-call');
  if (finish === 'garbled_call' || (finish === 'calls' && !hasAnyCall)) {
    return failedCall(`The model tried to call a tool, and the call did not arrive (${reason}).`);
  }
  if (hasCalls || finish === 'pause') return undefined;
  if (isCallMarkup(reply.text, request.toolNames, { isCutShort: finish === 'length' })) {
    return failedCall('The model wrote a tool call as text, and the server did not read it as a call.');
  }
  if (request.areToolsOff && finish !== 'length' && onlyAnnouncesCall(reply.text)) {
    return failedCall('The model only said that it would use a tool, in a turn with tools off.');
  }
  if (!hasText) return { kind: 'empty', message: `The model replied with no text and no tool calls (${reason}).` };
  return undefined;
}

function assembleParts(turn: StreamedTurn, cutShort: string | undefined): Pick<Reply, 'content' | 'toolCalls'> {
  const { parts, excess } = withoutExcessCalls(
    cutShort ? [...turn.parts, ...turn.unfinishedCalls.values()] : turn.parts,
  );
  const uniqueId = uniqueIdAllocator(parts.flatMap((part) => (part.type === 'tool-call' ? [part.toolCallId] : [])));
  const content: AssistantContent = [];
  const toolCalls: ReplyToolCall[] = [];

  for (const part of parts) {
    if (part.type === 'tool-call') {
      const { input, problem } = parseToolInput(part.input);
      // The provider's own results refer to its calls by id, so those ids stay.
      const id = part.providerExecuted ? part.toolCallId : uniqueId(part.toolCallId);
      content.push({ ...part, toolCallId: id, input });
      const refusal = toolCalls.length === MAX_CALLS ? tooManyCalls(excess) : (cutShort ?? problem);
      if (!part.providerExecuted) toolCalls.push({ id, name: part.toolName, input, problem: refusal });
    } else if (part.type === 'text' || part.type === 'reasoning') {
      // Reasoning with no text still carries a signature or redacted data.
      if (part.text !== '' || part.type === 'reasoning') content.push({ ...part, text: part.text.toWellFormed() });
    } else {
      content.push(part);
    }
  }
  return { content, toolCalls };
}

/**
 * Drops the calls past the limit, except for the first, whose result tells the model that all of them were refused.
 * Keeping them all would cost the workflow an event for each. `excess` includes the one that is kept.
 */
function withoutExcessCalls(all: StreamedTurn['parts']): { parts: StreamedTurn['parts']; excess: number } {
  let calls = 0;
  const parts = all.filter((part) => part.type !== 'tool-call' || part.providerExecuted || ++calls <= MAX_CALLS + 1);
  return { parts, excess: calls - MAX_CALLS };
}

function tooManyCalls(excess: number): string {
  const which = excess === 1 ? 'This call was' : `This call and the ${excess - 1} after it were`;
  return `Make at most ${MAX_CALLS} calls at a time. ${which} not run.`;
}

/**
 * A model may give two calls the same id, or none, and results could then not be matched to calls. The first use of an
 * id keeps it, and a repeat gets a suffix that no other call in the turn has.
 */
function uniqueIdAllocator(modelIds: string[]): (id: string) => string {
  const taken = new Set(modelIds);
  const seen = new Set(['']);
  return (id) => {
    let unique = id;
    if (seen.has(id)) for (let suffix = 2; taken.has(unique); suffix++) unique = `${id || 'call'}_${suffix}`;
    seen.add(id);
    taken.add(unique);
    return unique;
  };
}

const MAX_INPUT_LENGTH = 4_000_000;

/** Reads a tool call's arguments. The input is always an object, because providers refuse anything else in history. */
function parseToolInput(text: string): { input: object; problem?: string } {
  if (text.trim() === '') return { input: {} };
  let value: unknown;
  try {
    if (text.length > MAX_INPUT_LENGTH) throw new TooLargeError(MAX_INPUT_LENGTH, 'characters');
    value = copyAsJson(JSON.parse(text));
  } catch (error) {
    if (!(error instanceof TooLargeError)) return unusableInput('were not valid JSON');
    return { input: {}, problem: `This call was not run, because of its input. ${error.message}` };
  }
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    return unusableInput('were not a JSON object');
  return { input: value };
}

function unusableInput(fault: string): { input: object; problem: string } {
  return { input: {}, problem: `The arguments ${fault}, so this call was not run. Try again with one JSON object.` };
}

export function toUsage({ inputTokens: input, outputTokens: output }: LanguageModelV3Usage): Usage {
  const inputTokens = input.total ?? 0;
  const outputTokens = output.total ?? 0;
  return {
    inputTokens,
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    ...(input.cacheRead ? { cachedInputTokens: input.cacheRead } : {}),
    ...(input.cacheWrite ? { cacheWriteTokens: input.cacheWrite } : {}),
    ...(output.reasoning ? { reasoningTokens: output.reasoning } : {}),
  };
}
