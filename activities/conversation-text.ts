// Writes a conversation out as plain text of bounded length: for a compaction, for a child's parent, and for a phase.
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { Brief } from '../src/contract/activities.ts';
import { MAX_PROMPT_LENGTH } from '../src/contract/run-input.ts';
import type { Span } from '../src/core/events.ts';
import { clip, estimateTokens } from '../src/core/text.ts';
import { outputText, withText } from '../src/agent/message-text.ts';
import { partsOf, type Messages } from '../src/store/record-entries.ts';

const HANDOVER_LENGTH = 16_000;
const SHORTEST_ENTRY = 200;

const COMPACTION_REQUEST =
  'Below is the log of an agent at work, which has grown too long. Summarise it, so that the agent can carry on from ' +
  'the summary alone. Keep every finding with its source, what was tried in vain, and what remains to be done.';

/**
 * The request for a summary of the conversation. The conversation is sent as text, since providers refuse thinking
 * blocks and tool calls without all that came before them. Each overflow halves the text, even if it was already within
 * `mostTokens`, so that the same request is never sent twice.
 */
export function compactionPrompt(
  context: LanguageModelV3Message[],
  overflows: number,
  mostTokens: number,
): LanguageModelV3Message[] {
  const { older } = splitLatestStep(context);
  const tokens = Math.min(mostTokens, estimateTokens(entriesOf(older).join('\n\n')) * 2 ** (1 - overflows));
  return withText([], `${COMPACTION_REQUEST}\n\n${joinWithin(entriesOf(older), charactersFor(tokens, older))}`, 'user');
}

/** The text that replaces a compacted conversation: what the user asked, the summary, and the latest step as it was. */
export function compactedText(messages: Messages, summary: string, tokens: number): string {
  const { latest } = splitLatestStep(messages.compacted ?? messages.all);
  const step =
    latest.length > 0
      ? [`The latest step:\n\n${joinWithin(entriesOf(latest), charactersFor(tokens / 2, latest))}`]
      : [];
  return [...messages.asks, `A summary of the work so far:\n\n${summary}`, ...step].join('\n\n');
}

/** For a parent: what a child did after its prompt, and the text that it was writing. */
export function handoverOf(messages: LanguageModelV3Message[], partial: string | null): string {
  const entries = entriesOf(messages.filter(({ role }) => role !== 'user'));
  const isNew = partial !== null && !entries.includes(`Agent: ${partial}`);
  return joinWithin(isNew ? [...entries, `Agent, cut short: ${partial}`] : entries, HANDOVER_LENGTH);
}

/** For a phase: what the user said, and what the phases before it reported. */
export function briefOf(messages: LanguageModelV3Message[]): Brief {
  const entries = messages.flatMap((message) => {
    const isReport = message.role === 'assistant';
    return partsOf(message).flatMap((part) => {
      if (part.type === 'file') return { isReport, text: `[A file (${part.mediaType}), which cannot be shown here.]` };
      if (part.type !== 'text') return [];
      // A phase's report already has a title. An answer in the messages that the run was started with has none, so it
      // is given one.
      const isUntitled = isReport && !/^\[.+\]\n/.test(part.text);
      return { isReport, text: isUntitled ? `[An earlier answer]\n${part.text}\n[End of that answer]` : part.text };
    });
  });
  const whole = entries.map((entry) => entry.text);
  const clipped = clipEach(whole, MAX_PROMPT_LENGTH);
  const text = joinWithin(whole, MAX_PROMPT_LENGTH);

  // Counted from the end, since a brief that is too long loses its start.
  const reports: Span[] = [];
  for (let index = entries.length - 1, to = text.length; index >= 0 && to > 0; index--) {
    const from = Math.max(0, to - clipped[index]!.length);
    if (entries[index]!.isReport) reports.unshift([from, to]);
    to = from - 2;
  }
  return { text, reports };
}

function splitLatestStep(context: LanguageModelV3Message[]): Record<'older' | 'latest', LanguageModelV3Message[]> {
  const replies = context.flatMap(({ role }, index) => (role === 'assistant' ? [index] : []));
  const at = replies.length > 1 ? replies.at(-1)! : context.length;
  return { older: context.slice(0, at), latest: context.slice(at) };
}

function entriesOf(messages: LanguageModelV3Message[]): string[] {
  return messages.flatMap((message) =>
    partsOf(message).flatMap((part) => {
      if (part.type === 'text') return `${message.role === 'user' ? 'User' : 'Agent'}: ${part.text}`;
      if (part.type === 'tool-call') return `Call: ${part.toolName} ${JSON.stringify(part.input)}`;
      return part.type === 'tool-result' ? `Result of ${part.toolName}: ${outputText(part.output)}` : [];
    }),
  );
}

/** How many characters of these messages' text make about `tokens` tokens. */
function charactersFor(tokens: number, messages: LanguageModelV3Message[]): number {
  const text = entriesOf(messages).join('\n\n');
  return Math.max(2, Math.floor((tokens * text.length) / Math.max(1, estimateTokens(text))));
}

/** Joins entries within `length`. The longest are shortened first, and then the oldest are left out. */
function joinWithin(entries: string[], length: number): string {
  const text = clipEach(entries, length).join('\n\n');
  return text.length <= length ? text : `…${text.slice(1 - length)}`.toWellFormed();
}

function clipEach(entries: string[], length: number): string[] {
  const sizeAt = (cap: number): number => entries.reduce((sum, entry) => sum + Math.min(entry.length, cap) + 2, -2);
  let cap = length;
  while (cap > SHORTEST_ENTRY && sizeAt(cap) > length) cap = Math.floor(cap * 0.9);
  return entries.map((entry) => clip(entry, cap));
}
