import { createHash } from 'node:crypto';
import type { LanguageModelV3ToolResultOutput } from '@ai-sdk/provider';
import { outputText } from '../agent/message-text.ts';

/** A longer text is no query, and is compared as it is. */
const LONGEST_QUERY = 1000;
/** Short results, such as "Saved.", are alike without being repeats. */
const SHORTEST_TELLING_RESULT = 200;
const FILLERS = new Set(['a', 'an', 'the', 'of', 'in', 'on', 'for', 'about', 'and', 'is', 'are', 'please', 'の', 'は']);

let segmenter: Intl.Segmenter | undefined;

/** Counts a run's tool calls, taking two for the same if they differ only trivially, or if they give the same result. */
export class RepeatedCalls {
  readonly #seen = new Map<string, { times: number; hasSucceeded: boolean }>();

  /** Notes a call. Returns how many times it has now been made, or `undefined` if that calls for no remark. */
  note(name: string, input: unknown, output: LanguageModelV3ToolResultOutput): number | undefined {
    const succeeded = !output.type.startsWith('error');
    const text = outputText(output);
    const isTelling = succeeded && output.type !== 'content' && text.length >= SHORTEST_TELLING_RESULT;
    const keys = [keyOf([name, 'input', gistOf(input)]), ...(isTelling ? [keyOf([name, 'result', text])] : [])];
    const earlier = keys.flatMap((key) => this.#seen.get(key) ?? []);
    const times = 1 + Math.max(0, ...earlier.map((seen) => seen.times));
    const hadSucceeded = earlier.some((seen) => seen.hasSucceeded);
    for (const key of keys) this.#seen.set(key, { times, hasSucceeded: hadSucceeded || succeeded });
    // One more try at a call that failed is reasonable.
    return hadSucceeded || times > 2 ? times : undefined;
  }
}

function keyOf(value: unknown): string {
  return createHash('sha256').update(JSON.stringify(value)).digest('base64');
}

/** An input without its trivia: the order of its fields and, in a query, case, punctuation, fillers and word order. */
function gistOf(input: unknown): unknown {
  if (typeof input === 'string')
    return input.length > LONGEST_QUERY || /^\S*\/\S*$/.test(input) ? input : wordsOf(input);
  if (typeof input !== 'object' || input === null) return input;
  if (Array.isArray(input)) return input.map(gistOf);
  const fields = Object.entries(input).sort(([a], [b]) => (a < b ? -1 : 1));
  return fields.map(([name, value]) => [name, gistOf(value)]);
}

function wordsOf(query: string): string[] {
  segmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
  // "C++" and "C#" are not "C".
  const words = [...segmenter.segment(query.normalize('NFKC').toLowerCase())]
    .filter(({ segment, isWordLike }) => (isWordLike || /[\p{S}#]/u.test(segment)) && !FILLERS.has(segment))
    .map(({ segment }) => segment.replace(/(?<=[a-z]{3})s$/, ''));
  return words.length === 0 ? [query] : [...new Set(words)].sort();
}
