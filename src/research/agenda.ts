// What each round set out to investigate, and what became of it. The `report` hooks of the planner, the reviewer and the
// investigators write it to the run's artifacts as each ends, so no model has to keep it, and it survives a cutoff.
import { createHash } from 'node:crypto';
import type { Agent, ArtifactReader, RunResult } from '../index.ts';
import { plainText, shareFound } from './likeness.ts';
import { readNotebook } from './notebook.ts';
import { partOf, readParts, type Part } from './read-parts.ts';

type Ended = Parameters<NonNullable<Agent['report']>>[0];
type Repeating = Parameters<NonNullable<Agent['repeat']>>[0];

/** How much the notebook holds. */
interface Known {
  findings: number;
  sources: number;
}

/** One round's agenda. The lead knows its parts by their places, from 1. */
interface Agenda {
  question: string;
  parts: Part[];
  /** The titles of the parts that earlier rounds investigated. */
  investigated: string[];
  /** As the round began. */
  known: Known;
  /** Set when the review was prose, in which code cannot tell a gap from praise. */
  isUnclear?: boolean;
}

interface Investigation {
  prompt: string;
  /** Whether it ended by itself, and was not cut or hurried. */
  isWhole: boolean;
}

const LONGEST_QUESTION = 2000;
/** A review that is shorter, and has no list, says "none" in some language. */
const SHORTEST_PROSE_REVIEW = 40;
const NO_GAPS = /^\W*(?:none|no (?:\w+ )?gaps?)\W*$/i;
const PART_NUMBERS = /^\W*parts? *(\d+(?:(?: *(?:,|&|and|parts?))+ *\d+)*)/i;
/** How much of a part's title a prompt must have, outright and beside the title that it has most of. */
const LIKENESS = { least: 0.4, ofBest: 0.95 };

/** The planner's `report`. A plan with no list is one part. */
export async function notePlan(run: Ended): Promise<undefined> {
  const plan = run.result.output ?? run.result.partial ?? '';
  const listed = readParts(plan);
  const parts = listed.length > 0 ? listed : [partOf(plan.replaceAll('\n', ' ')) ?? []].flat();
  const question = run.prompt.slice(0, LONGEST_QUESTION);
  await save(run, 'round', { question, parts, investigated: [], known: await countKnown(run.artifacts) });
}

/** The reviewer's `report`. A gap that was on an agenda before is not new, and what was not reached is carried over. */
export async function noteReview(run: Ended): Promise<undefined> {
  const review = (run.result.output ?? '').trim();
  const { question, parts, open, investigated } = await readAgenda(run.artifacts);
  const had = new Set([...investigated, ...parts.map(({ title }) => title)].map(plainText));
  const saysNone = NO_GAPS.test(review.split('\n')[0]!);
  const named = saysNone ? [] : readParts(review);
  const gaps = named.filter(({ title }) => !NO_GAPS.test(title) && !had.has(plainText(title)));
  await save(run, 'round', {
    question,
    parts: [...gaps, ...open],
    investigated: [...investigated, ...parts.filter((part) => !open.includes(part)).map(({ title }) => title)],
    known: await countKnown(run.artifacts),
    isUnclear: !saysNone && named.length === 0 && review.length >= SHORTEST_PROSE_REVIEW,
  });
}

/** An investigator's `report`. */
export async function noteInvestigation(run: Ended): Promise<undefined> {
  const { status, forced } = run.result;
  await save(run, 'investigation', { prompt: run.prompt, isWhole: status === 'completed' && !forced });
}

async function save(run: Ended, kind: string, entry: Agenda | Investigation): Promise<void> {
  if (!run.isDraft) await run.saveArtifact(`agenda/${placeOf(run.result)}.${kind}.json`, JSON.stringify(entry));
}

/** Names sort by when their runs started, on the server's clock. So a round's investigations follow its agenda. */
function placeOf({ startedAt, runId }: RunResult): string {
  return `${Date.parse(startedAt)}-${createHash('sha256').update(runId).digest('hex').slice(0, 8)}`;
}

/** The latest round's agenda, with the parts that are `open`: no investigation of them has come to its own end. */
export async function readAgenda(artifacts: ArtifactReader): Promise<Agenda & { open: Part[] }> {
  const names = (await artifacts.list()).filter((name) => /^agenda\/[\da-f-]+\.\w+\.json$/.test(name)).sort();
  const latest = names.findLastIndex((name) => name.endsWith('.round.json'));
  if (latest === -1) return { question: '', parts: [], open: [], investigated: [], known: { findings: 0, sources: 0 } };

  const read = async (name: string): Promise<unknown> =>
    JSON.parse(new TextDecoder().decode(await artifacts.read(name)));
  const [agenda, ...investigations] = (await Promise.all(names.slice(latest).map(read))) as [
    Agenda,
    ...Investigation[],
  ];
  return { ...agenda, open: openParts(agenda.parts, investigations) };
}

/** What was planned, or named as a gap, and not reached. An agenda that cannot be read must not cost the report. */
export function unreachedParts(artifacts: ArtifactReader): Promise<string[]> {
  return readAgenda(artifacts).then(
    ({ open }) => open.map(({ title }) => title),
    () => [],
  );
}

/**
 * A lead may put a part in other words, or in another language, and leave out its number. If there are enough such
 * investigations for all the parts that none is known to be of, those count as reached. With fewer, nothing tells which.
 */
function openParts(parts: Part[], investigations: Investigation[]): Part[] {
  const matched = investigations.map(({ prompt, isWhole }) => ({ isWhole, of: partsAskedFor(prompt, parts) }));
  const unclaimed = parts.filter((part) => !matched.some(({ of }) => of.includes(part)));
  const spare = matched.filter(({ isWhole, of }) => isWhole && of.length === 0).length;
  const reached = [
    ...matched.flatMap(({ isWhole, of }) => (isWhole ? of : [])),
    ...(spare >= unclaimed.length ? unclaimed : []),
  ];
  return parts.filter((part) => !reached.includes(part));
}

function partsAskedFor(prompt: string, parts: Part[]): Part[] {
  const numbers = PART_NUMBERS.exec(prompt)?.[1]!.match(/\d+/g) ?? [];
  const numbered = numbers.flatMap((number) => parts[Number(number) - 1] ?? []);
  if (numbered.length > 0) return numbered;
  const shares = parts.map(({ title }) => shareFound(title, prompt));
  const least = Math.max(LIKENESS.least, LIKENESS.ofBest * Math.max(...shares));
  return parts.filter((_, index) => shares[index]! >= least);
}

async function countKnown(artifacts: ArtifactReader): Promise<Known> {
  const { notes, sources } = await readNotebook(artifacts);
  return { findings: new Set(notes.map(plainText)).size, sources: sources.length };
}

/**
 * The agent's `repeat`. There is an investigation only if something is open, and a revision, or a review of it, only if
 * the round found something new. A run with no deadline has no time to use up, and so has one round.
 */
export async function isWorthGoingOn({ phase, artifacts, remainingMs }: Repeating): Promise<boolean> {
  if (remainingMs === Infinity) return false;
  const { open, isUnclear = false, known } = await readAgenda(artifacts);
  if (phase === 'investigate') return open.length > 0 || isUnclear;
  const now = await countKnown(artifacts);
  // Some models never save a finding, and only report. What they read is then the one sign of progress.
  return now.findings > 0 ? now.findings > known.findings : now.sources > known.sources;
}
