import pLimit from 'p-limit';
import { applyEventAbridging } from '../core/apply-event.ts';
import { callPath } from '../core/children.ts';
import { invalidInput } from '../core/errors.ts';
import type { LogEvent } from '../core/events.ts';
import { initialState, type RunState } from '../core/run-state.ts';
import { searchPatternOf } from '../core/text.ts';
import { CONCURRENT_READS } from '../store/folder.ts';
import type { RunRecord } from '../store/run-record.ts';
import { readModelCall, readOpening, readToolResult } from './transcript-parts.ts';

/** A step that holds the text that was searched for. `path` leads to its run, and is empty for the one at the top. */
interface Match {
  path: string;
  step: number;
  excerpt: string;
}

const MOST_MATCHES = 200;
const LONGEST_SEARCH = 500;
const AROUND_MATCH = 80;

/** The first steps that hold `text`, whatever its case and spacing. A child's steps follow the step that started it. */
export async function searchTranscript(
  record: RunRecord,
  text: string,
): Promise<{ matches: Match[]; hasMore: boolean }> {
  if (text.trim() === '' || text.length > LONGEST_SEARCH) {
    throw invalidInput(`Give the text to find, of 1 to ${LONGEST_SEARCH} characters.`);
  }
  const matches = await searchRun(record, '', searchPatternOf(text));
  return { matches: matches.slice(0, MOST_MATCHES), hasMore: matches.length > MOST_MATCHES };
}

async function searchRun(record: RunRecord, path: string, pattern: RegExp): Promise<Match[]> {
  const found = await pLimit(CONCURRENT_READS).map(withSteps(await record.readLog()), async ({ event, step }) => {
    const excerpt = excerptOf((await textsOf(record, event)).join('\n'), pattern);
    return { event, step, excerpt };
  });

  const matches: Match[] = [];
  const matchedSteps = new Set<number>();
  for (const { event, step, excerpt } of found) {
    if (matches.length > MOST_MATCHES) break;
    if (excerpt !== undefined && !matchedSteps.has(step)) {
      matches.push({ path, step, excerpt });
      matchedSteps.add(step);
    }
    if (event.type !== 'tool_call_started' || event.runId === undefined) continue;
    matches.push(...(await searchRun(record.sibling(event.runId), callPath(path, event.id), pattern)));
  }
  return matches;
}

/** Pairs each event with its step. A message belongs to the step whose model call first reads it. */
function withSteps(log: LogEvent[]): { event: LogEvent; step: number }[] {
  let state: RunState;
  return log.map((event) => {
    if (event.type === 'run_started') state = initialState(event);
    const step = event.type === 'run_started' ? 0 : 'id' in event ? Number.parseInt(event.id) : state.steps + 1;
    state = applyEventAbridging(state, event);
    return { event, step };
  });
}

async function textsOf(record: RunRecord, event: LogEvent): Promise<string[]> {
  switch (event.type) {
    case 'run_started':
      return (await readOpening(record)).map(({ text }) => text);
    case 'message':
      return [event.text];
    case 'model_call_started': {
      const { prompt = '', reasoning, text, toolCalls } = await readModelCall(record, event.call);
      return [text, ...toolCalls.flatMap(({ name, input }) => [name, ...keysAndValuesOf(input)]), reasoning, prompt];
    }
    case 'model_call_failed':
      return [event.failure.message];
    case 'tool_call_ended':
      return [event.text ?? (await readToolResult(record, event.id))?.text ?? ''];
    default:
      return [];
  }
}

/** The keys and values in a tool's input. Its JSON would not do, since that escapes quotation marks and line breaks. */
function keysAndValuesOf(input: unknown): string[] {
  if (typeof input !== 'object' || input === null) return [String(input)];
  return Array.isArray(input) ? input.flatMap(keysAndValuesOf) : Object.entries(input).flat().flatMap(keysAndValuesOf);
}

function excerptOf(text: string, pattern: RegExp): string | undefined {
  const match = pattern.exec(text);
  if (match === null) return undefined;
  const [from, to] = [Math.max(0, match.index - AROUND_MATCH), match.index + match[0].length + AROUND_MATCH];
  const around = text.slice(from, to).toWellFormed().replaceAll(/\s+/g, ' ');
  return `${from > 0 ? '…' : ''}${around}${to < text.length ? '…' : ''}`;
}
