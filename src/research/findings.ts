import { z } from 'zod';
import { defineTool, type Tool } from '../index.ts';
import { parentOf, readAgenda, type Run } from './agenda.ts';
import { plainText, shareFound } from './likeness.ts';
import { readNotebook } from './notebook.ts';

const LABEL = /\bS[\da-f]{6}\b/g;
/**
 * The length of one page of `read_findings`. The longest finding fits in it, and it still fits in a small model's
 * context window.
 */
const PAGE_LENGTH = 5000;
const LONGEST_TITLE = 200;

/**
 * The notebook as entries for a model, best first: the findings, and then the sources that none of them cites. It comes
 * from the artifacts, so the writer has it even if the investigation was cut before it reported.
 */
export async function rankedFindings(run: Run): Promise<string[]> {
  const [{ notes, sources }, { question, known }] = await Promise.all([readNotebook(run.artifacts), agendaFor(run)]);
  const byLabel = new Map(sources.map((source) => [source.key, source]));
  const distinct = new Map(notes.map((note) => [plainText(note), note]));
  const findings = [...distinct.values()].map((note, index) => {
    const cited = [...new Set(note.match(LABEL))].flatMap((label) => byLabel.get(label) ?? []);
    const support = cited.length === 0 ? 0 : cited.some(({ isExcerpt }) => !isExcerpt) ? 2 : 1;
    return { note, cited, support, isNew: index >= known.findings, relevance: shareFound(question, note), turn: 0 };
  });

  // Sources take turns, so that one that gave many findings does not crowd out the rest.
  const turns = new Map<string, number>();
  for (const finding of findings.sort((a, b) => b.support - a.support || b.relevance - a.relevance)) {
    const key = `${finding.isNew} ${finding.cited[0]?.key}`;
    turns.set(key, (finding.turn = (turns.get(key) ?? 0) + 1));
  }
  // The draft that is being revised has the findings of earlier rounds already.
  findings.sort((a, b) => +b.isNew - +a.isNew || Math.sign(b.support) - Math.sign(a.support) || a.turn - b.turn);

  const unnamed = new Set(sources);
  const entries = findings.map(({ note, cited }) => {
    const firstCited = cited.filter((source) => unnamed.delete(source));
    return [`Finding: ${JSON.stringify(note)}`, ...firstCited.map(describeSource)].join('\n');
  });
  return [...entries, ...[...unnamed].sort((a, b) => +!!a.isExcerpt - +!!b.isExcerpt).map(describeSource)];
}

/**
 * The agenda of the research run. `run` is usually the writer, a phase of that run. But the research run also uses the
 * writer's material for its own draft, and `run` is then the research run itself.
 */
async function agendaFor(run: Run): ReturnType<typeof readAgenda> {
  const own = await readAgenda(run);
  return own.question === '' ? readAgenda(parentOf(run)) : own;
}

function describeSource({ key, title, location }: { key: string; title?: string; location: string }): string {
  return `Source: [${key}] ${JSON.stringify((title ?? location).slice(0, LONGEST_TITLE).toWellFormed())}`;
}

export const readFindings: Tool = defineTool({
  description: 'Read the findings and sources that were not shown to you.',
  inputSchema: z.object({
    after: z.int().min(0).default(0).describe('How many entries to skip, such as the number that you were shown'),
    about: z.string().max(1000).optional().describe('A topic, to have the entries that are most like it first'),
  }),
  idempotent: true,
  async execute({ after, about }, context) {
    const ranked = (await rankedFindings(context)).map((text) => ({
      text,
      share: about ? shareFound(about, text) : 0,
    }));
    const rest = ranked.sort((a, b) => b.share - a.share).slice(after);
    if (rest.length === 0) return `There are no more entries. There are ${ranked.length} in all.`;
    let left = PAGE_LENGTH;
    const page = rest.filter(({ text }, index) => (left -= text.length) >= 0 || index === 0);
    const end = after + page.length;
    const next = end < ranked.length ? ` For more, call again with "after": ${end}.` : '';
    return `${page.map(({ text }) => text).join('\n')}\n\n[Entries ${after + 1} to ${end} of ${ranked.length}.${next}]`;
  },
});
