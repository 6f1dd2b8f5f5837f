import { createHash } from 'node:crypto';
import type { LanguageModelV3ToolResultOutput } from '@ai-sdk/provider';
import { outputText } from '../agent/message-text.ts';

/** A longer text is no query, and is compared as it is. */
const LONGEST_QUERY = 1000;
/** Short results, such as "Saved.", are alike without being repeats. */
const SHORTEST_TELLING_RESULT = 200;
const FILLERS = new Set(['a', 'an', 'the', 'of', 'in', 'on', 'for', 'about', 'and', 'is', 'are', 'please', 'の', 'は']);

let segmenter: Intl.Segmenter | undefined;

/**
 * Counts how often a run has made the same tool call. Two calls are the same if their inputs are equal, or if they give
 * the same long result, or if their inputs are alike and they give the same result. Alike inputs alone are not enough,
 * since "Oslo to Rome" has the same words as "Rome to Oslo".
 */
export class RepeatedCalls {
  readonly #seen = new Map<string, { times: number; hasSucceeded: boolean }>();

  /** Counts a call. Returns how many times it has now been made, or `undefined` if the model need not be told. */
  note(name: string, input: unknown, output: LanguageModelV3ToolResultOutput): number | undefined {
    const succeeded = !output.type.startsWith('error');
    const text = outputText(output);
    const isTelling = succeeded && output.type !== 'content' && text.length >= SHORTEST_TELLING_RESULT;
    const result = keyOf(output);
    const keys = [
      keyOf([name, 'input', mapTexts(input, (same) => same)]),
      keyOf([name, 'gist', mapTexts(input, gistOf), result]),
      ...(isTelling ? [keyOf([name, 'result', text])] : []),
    ];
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

/** An input with its fields in order, and each of its strings put through `change`. */
function mapTexts(input: unknown, change: (text: string) => unknown): unknown {
  if (typeof input === 'string') return change(input);
  if (typeof input !== 'object' || input === null) return input;
  if (Array.isArray(input)) return input.map((each) => mapTexts(each, change));
  const fields = Object.entries(input).sort(([a], [b]) => (a < b ? -1 : 1));
  return fields.map(([name, value]) => [name, mapTexts(value, change)]);
}

/** A query without its case, punctuation, fillers and word order. A path or a long text stays as it is. */
function gistOf(text: string): string | string[] {
  return text.length > LONGEST_QUERY || /^\S*\/\S*$/.test(text) ? text : wordsOf(text);
}

function wordsOf(query: string): string[] {
  segmenter ??= new Intl.Segmenter('en', { granularity: 'word' });
  // "C++" and "C#" are not "C".
  const words = [...segmenter.segment(query.normalize('NFKC').toLowerCase())]
    .filter(({ segment, isWordLike }) => (isWordLike || /[\p{S}#]/u.test(segment)) && !FILLERS.has(segment))
    .map(({ segment }) => segment.replace(/(?<=[a-z]{3})s$/, ''));
  return words.length === 0 ? [query] : [...new Set(words)].sort();
}
