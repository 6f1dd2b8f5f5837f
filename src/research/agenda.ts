// What each round set out to investigate, and what became of it. The `report` hooks of the planner, the reviewer and
// the investigators write it to the run's artifacts as each ends, so no model has to keep it, and it survives a cutoff.
// Research runs that are sub-agents of one run share its artifacts, so each keeps its agenda in a folder of its own.
import { createHash } from 'node:crypto';
import type { Agent, ArtifactReader, RunResult } from '../index.ts';
import { plainText, shareFound } from './likeness.ts';
import { readNotebook } from './notebook.ts';
import { partOf, readParts, type Part } from './read-parts.ts';

type Ended = Required<Parameters<NonNullable<Agent['report']>>[0]>;
type Repeating = Parameters<NonNullable<Agent['repeat']>>[0];

/** A research run, or one of its children. */
export interface Run {
  runId: string;
  artifacts: ArtifactReader;
}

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
  /** The run of the phase that sent it. */
  leadId: string;
  prompt: string;
  /** Whether it ended by itself, and was not cut or hurried. */
  isWhole: boolean;
}

const LONGEST_QUESTION = 2000;
/** A review that has no list and is shorter than this is taken to say "none" in some language. */
const SHORTEST_PROSE_REVIEW = 40;
const NO_GAPS = /^\W*(?:none|no (?:\w+ )?gaps?)\W*$/i;
const LIST_ITEM_OR_INDENTED = /^(?:[-*+•] |\s)/;
const HEADING = /^#|[:：][*_\s]*$/;
const PART_NUMBERS = /^\W*parts? *(\d+(?:(?: *(?:,|&|and|parts?))+ *\d+)*)/i;
/**
 * A prompt is matched to a part if it holds at least this much of the part's title, and nearly as much as of the
 * best-matching title.
 */
const LIKENESS = { least: 0.4, ofBest: 0.95 };

/** The planner's `report`. A plan with no list is one part. */
export async function notePlan(run: Ended): Promise<string> {
  const plan = run.result.output ?? run.result.partial ?? '';
  const listed = readParts(plan);
  const parts = listed.length > 0 ? listed : [partOf(plan.replaceAll('\n', ' ')) ?? []].flat();
  const question = run.prompt.slice(0, LONGEST_QUESTION);
  const known = await countKnown(run.artifacts);
  return addToAgenda(run, parentOf(run), 'round', { question, parts, investigated: [], known });
}

/**
 * The reviewer's `report`. The next agenda has the gaps that no earlier agenda had, and the parts that were not
 * reached.
 */
export async function noteReview(run: Ended): Promise<string> {
  const { question, parts, open, investigated } = await readAgenda(parentOf(run));
  const had = new Set([...investigated, ...parts.map(({ title }) => title)].map(plainText));
  const { named, isUnclear } = readReview((run.result.output ?? '').trim());
  const gaps = named.filter(({ title }) => !NO_GAPS.test(title) && !had.has(plainText(title)));
  return addToAgenda(run, parentOf(run), 'round', {
    question,
    parts: [...gaps, ...open],
    investigated: [...investigated, ...parts.filter((part) => !open.includes(part)).map(({ title }) => title)],
    known: await countKnown(run.artifacts),
    isUnclear,
  });
}

/**
 * Reads the gaps from a review. A reviewer may list what is good and then close with "NONE", and only the questions in
 * such a list are gaps. A "none" that is a list item, or is under a heading such as "Unsupported claims:", applies to
 * that section alone.
 */
function readReview(review: string): { named: Part[]; isUnclear: boolean } {
  const lines = review.split('\n').filter((line) => line.trim() !== '');
  if (NO_GAPS.test(lines[0] ?? '')) return { named: [], isUnclear: false };
  const listed = readParts(review);
  const [last = '', before = ''] = lines.toReversed();
  const isOfOnePart = listed.length > 0 && (LIST_ITEM_OR_INDENTED.test(last) || HEADING.test(before));
  if (NO_GAPS.test(last) && !isOfOnePart)
    return { named: listed.filter(({ title }) => /[?？؟]/.test(title)), isUnclear: false };
  return { named: listed, isUnclear: listed.length === 0 && review.length >= SHORTEST_PROSE_REVIEW };
}

/** An investigator's `report`. */
export async function noteInvestigation(run: Ended): Promise<string> {
  const { status, forced } = run.result;
  const lead = parentOf(run);
  const isWhole = status === 'completed' && !forced;
  return addToAgenda(run, parentOf(lead), 'investigation', { leadId: lead.runId, prompt: run.prompt, isWhole });
}

/** Adds to the agenda of `research`, and returns the model's own text, which these reports leave as it is. */
async function addToAgenda(run: Ended, research: Run, kind: string, entry: Agenda | Investigation): Promise<string> {
  const { result, isDraft, saveArtifact } = run;
  if (!isDraft)
    await saveArtifact(`${folderOf(research)}${sortableNameOf(result)}.${kind}.json`, JSON.stringify(entry));
  return result.output ?? result.partial ?? '';
}

/** The run that started this one. For a phase, that is the research run. */
export function parentOf({ runId, artifacts }: Run): Run {
  return { runId: runId.replace(/:\d+\.\d+$/, ''), artifacts };
}

function folderOf({ runId }: Run): string {
  return `agenda/${digestOf(runId)}/`;
}

/** Names sort by when their runs started, on the server's clock. So a round's investigations follow its agenda. */
function sortableNameOf({ startedAt, runId }: RunResult): string {
  return `${Date.parse(startedAt)}-${digestOf(runId)}`;
}

function digestOf(runId: string): string {
  return createHash('sha256').update(runId).digest('hex').slice(0, 12);
}

/**
 * A research run's latest agenda, with the parts that are `open`: no investigation of them has come to its own end. The
 * investigations of `ignoredLeads` do not count.
 */
export async function readAgenda(research: Run, ignoredLeads: string[] = []): Promise<Agenda & { open: Part[] }> {
  const { artifacts } = research;
  const folder = folderOf(research);
  const names = (await artifacts.list()).filter((name) => name.startsWith(folder)).sort();
  const latest = names.findLastIndex((name) => name.endsWith('.round.json'));
  if (latest === -1) return { question: '', parts: [], open: [], investigated: [], known: { findings: 0, sources: 0 } };

  const read = async (name: string): Promise<unknown> =>
    JSON.parse(new TextDecoder().decode(await artifacts.read(name)));
  const [agenda, ...investigations] = (await Promise.all(names.slice(latest).map(read))) as [
    Agenda,
    ...Investigation[],
  ];
  const counted = investigations.filter(({ leadId }) => !ignoredLeads.includes(leadId));
  return { ...agenda, open: openParts(agenda.parts, counted) };
}

/**
 * The titles of the parts that were planned, or named as gaps, and not reached. If a later round was not written up,
 * the answer has nothing of its investigations, so they do not count. In a partial report they do, since that lists all
 * findings. If the agenda cannot be read, the list is empty and the report is still written.
 */
export function unreachedParts({ result, artifacts }: Pick<Ended, 'result' | 'artifacts'>): Promise<string[]> {
  const { status, toolCalls: phases } = result;
  const answer = phases.findLastIndex(
    ({ name, state, setAside }) => name === 'write' && state === 'succeeded' && !setAside,
  );
  const later = status === 'completed' && answer !== -1 ? phases.slice(answer + 1) : [];
  return readAgenda(
    { runId: result.runId, artifacts },
    later.flatMap(({ runId }) => runId ?? []),
  ).then(
    ({ open }) => open.map(({ title }) => title),
    () => [],
  );
}

/**
 * The parts that no finished investigation covers. A lead may reword or translate a part and leave out its number, so
 * that its investigation matches no part. If there are at least as many such investigations as unmatched parts, those
 * parts count as reached. With fewer, there is no telling which, so they all stay open.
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
export async function isWorthGoingOn({ runId, phase, artifacts, remainingMs }: Repeating): Promise<boolean> {
  if (remainingMs === Infinity) return false;
  const { open, isUnclear = false, known } = await readAgenda({ runId, artifacts });
  if (phase === 'investigate') return open.length > 0 || isUnclear;
  const now = await countKnown(artifacts);
  // Some models never save a finding, and only report. What they read is then the one sign of progress.
  return now.findings > 0 ? now.findings > known.findings : now.sources > known.sources;
}
