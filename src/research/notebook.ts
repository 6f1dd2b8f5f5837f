import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { z } from 'zod';
import { defineTool, type ArtifactReader, type Tool, type ToolContext } from '../index.ts';
import type { Reading } from '../tools/index.ts';

/** One text that a tool gave the model. */
export interface Passage extends Reading {
  /** What the model cites its source by. It follows from the location, so parallel agents and retries agree on it. */
  key: string;
  savedAt: number;
}

/**
 * A document or a page that the run has read. One of its passages stands for it: one that was read in full, if there is
 * any.
 */
export type Source = Passage;

/** What a run has gathered so far. It lives in the run's artifacts, so it survives a crash and a cutoff. */
export interface Notebook {
  notes: string[];
  sources: Source[];
}

const KEY_DIGITS = 6;
/** A tool's output may be far longer, but the model is given it a page at a time and seldom reads this far. */
const MOST_PASSAGE_LENGTH = 1_000_000;
const CONCURRENT_READS = 32;
/** The first release kept one file for a source, with no digest in its name and only the start of the text. */
const PASSAGE_FILE = /^sources\/(S[\da-f]+)(?:-[\da-f]+)?(\.found)?\.json$/;
const NOTE_FILE = /^notes\/[\da-f]+\.json$/;

/** Saves a reading as a passage of its source, and returns the source's label. The same text is saved only once. */
export async function cite(reading: Reading, { saveArtifact }: ToolContext): Promise<string> {
  const digest = (text: string, digits: number): string =>
    createHash('sha256').update(text).digest('hex').slice(0, digits);
  const key = `S${digest(reading.location, KEY_DIGITS)}`;
  const text = reading.text.slice(0, MOST_PASSAGE_LENGTH).toWellFormed();
  const passage: Passage = { ...reading, key, text, savedAt: Date.now() };
  await saveArtifact(
    `sources/${key}-${digest(text, 10)}${reading.isExcerpt ? '.found' : ''}.json`,
    JSON.stringify(passage),
  );
  return `[${key}]`;
}

export const saveFinding: Tool = defineTool({
  description: 'Save a finding. Only saved findings are sure to reach the report.',
  inputSchema: z.object({
    finding: z.string().min(1).max(4000).describe('The fact in full, followed by the label of each source for it'),
  }),
  idempotent: true,
  async execute({ finding }, { saveArtifact, idempotencyKey }) {
    await saveArtifact(`notes/${idempotencyKey.slice(0, 12)}.json`, JSON.stringify({ finding, savedAt: Date.now() }));
    return 'Saved.';
  },
});

/**
 * Reads the notes and the sources, each in the order in which they were saved. A long run has thousands of passages, so
 * only one is read for each source, and `read` returns the rest on request.
 */
export async function readNotebook(
  artifacts: ArtifactReader,
): Promise<Notebook & { read(this: void, sources: Source[]): Promise<Passage[]> }> {
  const names = await artifacts.list();
  const inTurn = pLimit(CONCURRENT_READS);
  async function readAll<Entry extends { savedAt: number }>(files: string[]): Promise<Entry[]> {
    const entries = await inTurn.map(
      files,
      async (name) => JSON.parse(new TextDecoder().decode(await artifacts.read(name))) as Entry,
    );
    return entries.sort((a, b) => a.savedAt - b.savedAt);
  }

  const filesByKey = new Map<string, string[]>();
  for (const name of names) {
    const [, key, isExcerpt] = PASSAGE_FILE.exec(name) ?? [];
    const others = filesByKey.get(key!) ?? [];
    if (key) filesByKey.set(key, isExcerpt ? [...others, name] : [name, ...others]);
  }
  const [notes, sources] = await Promise.all([
    readAll<{ finding: string; savedAt: number }>(names.filter((name) => NOTE_FILE.test(name))),
    readAll<Source>([...filesByKey.values()].map(([first]) => first!)),
  ]);
  const read = (wanted: Source[]): Promise<Passage[]> =>
    readAll(wanted.flatMap(({ key }) => filesByKey.get(key) ?? []));
  return { notes: notes.map(({ finding }) => finding), sources, read };
}

const MOST_INPUT_LENGTH = 200;
const UNUSABLE = 'unusable';

type Output = { type: string; value: unknown };

/** Makes each result of a tool that knows nothing of citations, such as an MCP server's, a source. */
export function citedTool(name: string, tool: Tool): Tool {
  if (tool.execute === undefined) return tool;
  return {
    ...tool,
    async execute(input, context) {
      let value = await tool.execute!(input, context);
      if (Symbol.asyncIterator in Object(value)) for await (const item of value as AsyncIterable<unknown>) value = item;
      let output: Output;
      try {
        output = ((await tool.toModelOutput?.({ toolCallId: context.toolCallId, input, output: value })) ?? {
          type: 'text',
          value: typeof value === 'string' ? value : JSON.stringify(value ?? null, withBigIntsAsText),
        }) as Output;
      } catch (error) {
        // If the error were thrown here, the model would take it for the tool's own, and could conclude that the call
        // had no effect. `toModelOutput` throws it instead.
        return { type: UNUSABLE, value: error };
      }
      if (output.type.startsWith('error')) return output;

      const parts = partsOf(output);
      const location = `${name} ${JSON.stringify(input).slice(0, MOST_INPUT_LENGTH).toWellFormed()}`;
      const label = await cite(
        { location, text: parts.map(({ text }) => text ?? '').join('\n'), isExcerpt: false },
        context,
      );
      if (output.type === 'content') return { type: 'content', value: [{ type: 'text', text: label }, ...parts] };
      return { type: 'text', value: `${label}\n${parts[0]!.text}` };
    },
    toModelOutput({ output }) {
      if (output.type === UNUSABLE) throw output.value;
      return output;
    },
  };
}

function withBigIntsAsText(_name: string, value: unknown): unknown {
  return typeof value === 'bigint' ? String(value) : value;
}

function partsOf({ type, value }: Output): { text?: string }[] {
  if (type === 'content') return value as { text?: string }[];
  return [{ text: typeof value === 'string' ? value : JSON.stringify(value) }];
}
