// A run's opening is its instructions and its prompt, which no compaction shortens. If a provider says that a request
// is too long, two parts of the opening can be shortened: the agent's `material`, and the reports of earlier phases in
// a brief.
import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { Brief } from '../src/contract/activities.ts';
import type { AttemptFailure } from '../src/core/events.ts';
import { clip, estimateTokens } from '../src/core/text.ts';
import { withMaterial, type Definition } from '../src/store/record-entries.ts';

/** If the material and the reports are shorter than this together, they are not what makes the request too long. */
const LEAST_ROOM = 400;
/**
 * If the run can be compacted instead, its opening is shortened only if it makes up at least this share of the request.
 */
const LEAST_SHARE_BESIDE_STEPS = 1 / 3;

export interface Opening {
  instructions?: string;
  /** Replaces the whole brief, at the start of the first of `messages`, with the shortened one. */
  withBrief(this: void, messages: LanguageModelV3Message[]): LanguageModelV3Message[];
  /** The material and the reports, as they are sent. */
  yielding: string;
}

/** Fits material and reports into `room` characters. Each has half, and whatever the other does not need. */
export function fitOpening(definition: Definition, brief: Brief | undefined, room = Infinity): Opening {
  const { text = '', reports: spans = [] } = brief ?? {};
  const reports = spans.map(([from, to]) => text.slice(from, to));
  const forMaterial = Math.max(room / 2, room - lengthOf(reports));
  const { instructions, shown } = withMaterial(definition, forMaterial);
  const fitted = clipLongest(reports, room - shown.length);

  let shortened = text;
  for (const [index, [from, to]] of [...spans.entries()].toReversed()) {
    shortened = shortened.slice(0, from) + fitted[index] + shortened.slice(to);
  }

  function withBrief(messages: LanguageModelV3Message[]): LanguageModelV3Message[] {
    const [first] = messages;
    const part = first?.role === 'user' ? first.content[0] : undefined;
    if (shortened === text || first?.role !== 'user' || part?.type !== 'text' || !part.text.startsWith(text)) {
      return messages;
    }
    const content = first.content.with(0, { ...part, text: shortened + part.text.slice(text.length) });
    return messages.with(0, { ...first, content });
  }
  return { instructions, withBrief, yielding: shown + fitted.join('') };
}

function lengthOf(texts: string[]): number {
  return texts.reduce((sum, { length }) => sum + length, 0);
}

/**
 * Fits `texts` into `room` characters. Only those that are longer than an even share are cut, so a short plan stays
 * whole beside a long report.
 */
function clipLongest(texts: string[], room: number): string[] {
  let left = room;
  for (const [index, length] of texts
    .map((text) => text.length)
    .sort((a, b) => a - b)
    .entries()) {
    const share = Math.max(1, Math.floor(left / (texts.length - index)));
    if (length > share) return texts.map((text) => clip(text, share));
    left -= length;
  }
  return texts;
}

/** After an overflow: how far to shorten the opening for the next request, or `undefined` if that would not help. */
export function shorterOpening(
  yielding: string,
  sent: LanguageModelV3Message[],
  { room = Infinity, compacts }: { room?: number; compacts: boolean },
): AttemptFailure['shorter'] {
  const length = Math.min(yielding.length, room);
  const canCompact = compacts && sent.some(({ role }) => role === 'assistant');
  if (length < LEAST_ROOM || (canCompact && length < LEAST_SHARE_BESIDE_STEPS * JSON.stringify(sent).length)) {
    return undefined;
  }
  return { room: Math.floor(length / 2), savedTokens: Math.floor(estimateTokens(yielding) / 2) };
}
