import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { z } from 'zod';
import type { Agent } from '../../agent/agent.ts';
import { invalidInput, TimeboxError } from '../../core/errors.ts';
import { clip, messageOf, quote } from '../../core/text.ts';
import { redact } from '../../models/redact.ts';
import { partsOf, type Messages } from '../../store/record-entries.ts';
import { fromUIMessage, withoutSecrets } from './from-ui-message.ts';
import { readModelMessage, type ApprovalPart } from './model-message.ts';
import type { UIMessage } from './ui-message.ts';

/** The largest conversation, as JSON with files in base64. No provider takes a larger request. */
const MAX_MB = 32;

/** One model message, and the message of the caller's that it came from. */
interface Entry {
  message: LanguageModelV3Message;
  approvals: ApprovalPart[];
  index: number;
  /** How an error names that message. */
  name: string;
}

/** What a caller's `messages` come to. */
export interface GivenConversation {
  /**
   * The requests for approval, and their answers, since the user's last message. If there are answers, the caller is
   * replying to a run that waits.
   */
  approvals: ApprovalPart[];
  /**
   * The requests and answers in the turn before. If the user wrote again without answering one, its run is still
   * waiting.
   */
  passedOver: ApprovalPart[];
  /** Whether the last message is one to which `useChat` adds the reply. */
  endsInReply: boolean;
  /** Checks the conversation as a whole, and returns it as the record keeps it. */
  toStored(): { messages: Messages; uiMessages?: UIMessage[] };
}

/** Reads `UIMessage`s or `ModelMessage`s. An error names the message that is at fault. */
export async function readConversation(given: unknown, agent: Agent | undefined): Promise<GivenConversation> {
  if (!Array.isArray(given) || given.length === 0) {
    throw invalidInput('messages must be a list of AI SDK messages, with at least one in it.');
  }
  checkSize(given);

  const entries: Entry[] = [];
  for (const [index, each] of given.entries()) {
    const name = `messages[${index}]${typeof each?.id === 'string' ? ` (id ${quote(each.id)})` : ''}`;
    try {
      const loose = isUIMessage(each) ? await fromUIMessage(each, { agent, isPast: index < given.length - 1 }) : [each];
      entries.push(...loose.map((message) => ({ ...readModelMessage(message), index, name })));
    } catch (error) {
      throw invalidInput(`${name} cannot be sent to a model: ${problemOf(error)}.`);
    }
  }

  const roles: unknown[] = given.map(({ role }) => role);
  const lastAsk = roles.lastIndexOf('user');
  const askBefore = roles.slice(0, Math.max(0, lastAsk)).lastIndexOf('user');
  const approvalsBetween = (from: number, to: number): ApprovalPart[] =>
    entries.filter(({ index }) => index > from && index < to).flatMap(({ approvals }) => approvals);
  return {
    approvals: approvalsBetween(lastAsk, Infinity),
    passedOver: approvalsBetween(askBefore, lastAsk),
    endsInReply: roles.at(-1) !== 'user' && roles.at(-1) !== 'system',
    toStored: () => ({
      messages: storedMessagesOf(entries, agent),
      uiMessages: given.every(isUIMessage) ? given.map(withoutSecrets) : undefined,
    }),
  };
}

function isUIMessage(message: any): message is UIMessage {
  return message?.parts !== undefined;
}

function problemOf(error: unknown): string {
  if (!(error instanceof z.ZodError)) return clip(redact(messageOf(error)), 500).replace(/\.$/, '');
  const { path, message } = error.issues[0]!;
  return `${path.length > 0 ? `at ${path.join('.')}` : 'as a whole'}, ${message.replace(/^I/, 'i')}`;
}

/**
 * Throws if the messages are too large. It stops counting at the limit, so that a huge or circular conversation is
 * refused quickly.
 */
function checkSize(messages: unknown[]): void {
  const unread: unknown[] = [messages];
  for (let bytes = 0; unread.length > 0;) {
    const value = unread.pop();
    if (typeof value === 'string') bytes += value.length;
    else if (value instanceof ArrayBuffer || ArrayBuffer.isView(value)) bytes += (value.byteLength * 4) / 3;
    else if (typeof value === 'object' && value !== null) {
      for (const [name, member] of Object.entries(value)) {
        bytes += name.length + 4;
        unread.push(member);
      }
    }
    if (bytes > MAX_MB * 1024 * 1024) {
      const fix = 'Leave out the oldest, or give large files by their address.';
      throw new TimeboxError('too_large', `The messages are over ${MAX_MB} MB. ${fix}`);
    }
  }
}

function storedMessagesOf(entries: Entry[], agent: Agent | undefined): Messages {
  const opening = entries.findIndex(({ message }) => message.role !== 'system');
  const turns = opening === -1 ? [] : entries.slice(opening);
  const ask = turns.findLast(({ message }) => message.role === 'user');
  if (ask === undefined) throw invalidInput('messages holds no message of the user. Add one.');
  if (ask.message.content.length === 0) throw invalidInput(`${ask.name} is empty. Say what the agent should do.`);
  const withFile = agent?.phases && turns.find(({ message }) => partsOf(message).some(({ type }) => type === 'file'));
  if (withFile)
    throw invalidInput(`${withFile.name} holds a file, and phases are briefed in text. Let a tool read it.`);

  const filled = turns.filter(({ message }) => message.content.length > 0);
  checkCalls(filled);
  const all = withAlternatingRoles(filled.map(({ message }) => message));
  if (all.at(-1)!.role === 'assistant') {
    const { name } = filled.at(-1)!;
    throw invalidInput(`${name} is the assistant's, and the last. End with a message of the user, or a tool's result.`);
  }
  const system = entries.slice(0, opening).flatMap(({ message }) => (message.content as string) || []);
  const asked = partsOf(ask.message).flatMap((part) => (part.type === 'text' ? [part.text] : []));
  return { all, asks: asked.length > 0 ? [asked.join('\n\n')] : [], ...(system.length > 0 && { system }) };
}

/** Every provider wants each call answered once, before anyone speaks again, and no result without its call. */
function checkCalls(entries: Entry[]): void {
  const unanswered = new Map<string, string>();
  const checkAnswered = (): void => {
    for (const [id, name] of unanswered) {
      throw invalidInput(
        `${name} has the tool call ${quote(id)}, and no result follows. Add one, or leave the call out.`,
      );
    }
  };

  for (const [position, { message, name }] of entries.entries()) {
    const isSameTurn = message.role === 'assistant' && entries[position - 1]?.message.role === 'assistant';
    if (message.role !== 'tool' && !isSameTurn) checkAnswered();
    for (const part of partsOf(message)) {
      if (part.type === 'tool-call' && !part.providerExecuted) {
        const id = part.toolCallId;
        if (unanswered.has(id))
          throw invalidInput(`${name} has two tool calls ${quote(id)}. Give each an id of its own.`);
        unanswered.set(id, name);
      } else if (message.role === 'tool' && part.type === 'tool-result' && !unanswered.delete(part.toolCallId)) {
        const why = 'which answers no call just before it. Add the call, or leave the result out.';
        throw invalidInput(`${name} has a result for ${quote(part.toolCallId)}, ${why}`);
      }
    }
  }
  checkAnswered();
}

/** Many providers and chat templates refuse two messages of one role in a row, and a system message after the start. */
function withAlternatingRoles(messages: LanguageModelV3Message[]): LanguageModelV3Message[] {
  const joined: LanguageModelV3Message[] = [];
  for (const given of messages) {
    const message: LanguageModelV3Message =
      given.role === 'system' ? { role: 'user', content: [{ type: 'text', text: given.content }] } : given;
    const last = joined.at(-1);
    if (last?.role !== message.role) joined.push(message);
    else joined[joined.length - 1] = { ...message, content: [...partsOf(last), ...partsOf(message)] as never };
  }
  return joined;
}
