import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import { z } from 'zod';
import { defineTool, type ArtifactReader, type Tool, type ToolContext } from '../index.ts';
import type { Reading } from '../tools/index.ts';

/** Something that the run really read. */
export interface Source extends Reading {
  /** What the model cites it by. It follows from the location, so parallel agents and retries agree on it. */
  key: string;
  savedAt: number;
}

/** What a run has gathered so far. It lives in the run's artifacts, so it survives a crash and a cutoff. */
export interface Notebook {
  notes: string[];
  sources: Source[];
}

const KEY_DIGITS = 6;
const EXCERPT_LENGTH = 400;
const CONCURRENT_READS = 32;

/**
 * Saves a reading as a source, and returns its label. An excerpt is saved under a name of its own: otherwise a search
 * that found a source again would overwrite the record that it was read in full.
 */
export async function cite(reading: Reading, { saveArtifact }: ToolContext): Promise<string> {
  const key = `S${createHash('sha256').update(reading.location).digest('hex').slice(0, KEY_DIGITS)}`;
  const text = reading.text.slice(0, EXCERPT_LENGTH).toWellFormed();
  const source: Source = { ...reading, key, text, savedAt: Date.now() };
  await saveArtifact(`sources/${key}${reading.isExcerpt ? '.found' : ''}.json`, JSON.stringify(source));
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

/** Notes and sources, each in the order in which they were saved. */
export async function readNotebook(artifacts: ArtifactReader): Promise<Notebook> {
  const names = await artifacts.list();
  async function readAll<Entry extends { savedAt: number }>(pattern: RegExp): Promise<Entry[]> {
    const entries = await pLimit(CONCURRENT_READS).map(
      names.filter((name) => pattern.test(name)),
      async (name) => JSON.parse(new TextDecoder().decode(await artifacts.read(name))) as Entry,
    );
    return entries.sort((a, b) => a.savedAt - b.savedAt);
  }

  const [notes, readings] = await Promise.all([
    readAll<{ finding: string; savedAt: number }>(/^notes\/[\da-f]+\.json$/),
    readAll<Source>(/^sources\/S[\da-f]+(\.found)?\.json$/),
  ]);
  const sources = new Map<string, Source>();
  for (const source of readings) if (!source.isExcerpt || !sources.has(source.key)) sources.set(source.key, source);
  return { notes: notes.map(({ finding }) => finding), sources: [...sources.values()] };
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
        // Thrown here, the error would read as the tool's own, and the model could conclude that nothing was done.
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
