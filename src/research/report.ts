import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration, type Agent, type RunHandle, type RunResult, type RunStatus } from '../index.ts';
import { CitationCheck, type Citation, type CitedPassage, type Doubt, type ReadPassages } from './check-citations.ts';
import { readNotebook, type Notebook, type Source } from './notebook.ts';
import { fillPhrase, languageOf, wordsIn, type Words } from './report-words.ts';

/** A research report as data. It holds all that its Markdown says of its citations. */
export interface Report {
  /** The text that the run gave. */
  markdown: string;
  /** The language of the parts that code wrote, as a tag such as `en`. */
  language: string;
  /** Each citation in `markdown`, in order. */
  citations: Citation[];
  /** The passages that are cited, in the order of their numbers. */
  passages: CitedPassage[];
  /** What a reader should check by hand, the surest faults first. */
  doubts: Doubt[];
  /** What was planned and not investigated. */
  unreached: string[];
}

const FILE_NAMES = { final: 'report.json', draft: 'draft-report.json' };
const MOST_LISTED = 50;
const EXCERPT_LENGTH = 400;
const SHOWN_LENGTH = 200;
/** The run may be out of time, and its text must not wait long for a store that is slow. */
const SAVE_PATIENCE_MS = 1000;
/** The surest faults come first. */
const DOUBT_ORDER: Doubt['kind'][] = ['misquoted', 'unverified', 'weak', 'unclear'];

/** The research agent's `report` hook. It saves the report as data too. */
export async function writeReport(
  { result, artifacts, isDraft = false, saveArtifact }: Parameters<NonNullable<Agent['report']>>[0],
  { unreached = [] }: { unreached?: string[] } = {},
): Promise<string> {
  const report = await buildReport(result, await readNotebook(artifacts), { isDraft, unreached });
  const saving = saveArtifact?.(FILE_NAMES[isDraft ? 'draft' : 'final'], JSON.stringify(report)).catch(() => {});
  await Promise.race([saving, sleep(SAVE_PATIENCE_MS, undefined, { ref: false })]);
  return report.markdown;
}

/**
 * The best report that a research run has so far, as data: that of its answer, else of its latest draft, else its
 * partial report. Returns `undefined` if it has none, as for a result that no worker has confirmed. A caller that has
 * the run's `status` can give it, and gets the report that goes with that.
 */
export async function readReport(run: RunHandle<unknown>, status?: RunStatus<unknown>): Promise<Report | undefined> {
  const [{ output, draft, partial }, names] = await Promise.all([status ?? run.status(), run.artifacts()]);
  const saved = await Promise.all(
    Object.values(FILE_NAMES)
      .filter((name) => names.includes(name))
      .map(async (name) => parseOrNothing(await run.readArtifact(name))),
  );
  // A resumed run starts with the files of the run before it, so a saved report counts only if this run's text contains
  // it. The text may be longer, if an agent that wraps this one has added to it.
  const text = output ?? draft?.output ?? partial;
  if (typeof text !== 'string') return undefined;
  const report = saved.find((each) => each?.markdown && text.includes(each.markdown));
  if (report === undefined) return undefined;
  const at = text.indexOf(report.markdown);
  const citations = report.citations.map((each) => ({ ...each, from: at + each.from, to: at + each.to }));
  return { ...report, markdown: text, citations };
}

/** Another agent's tool may have saved something else under the same name. */
function parseOrNothing(data: Uint8Array): Report | undefined {
  try {
    return JSON.parse(new TextDecoder().decode(data)) as Report;
  } catch {
    return undefined;
  }
}

/**
 * Builds the report from a run's answer, or from what it had gathered if it has none. The list of sources and their
 * quotations are made by code, and not by a model.
 */
export async function buildReport(
  result: RunResult,
  notebook: Notebook & { read: ReadPassages },
  { isDraft = false, unreached = [] }: { isDraft?: boolean; unreached?: string[] } = {},
): Promise<Report> {
  const question = result.prompt ?? '';
  const isPartial = result.status !== 'completed';
  const language = languageOf(isPartial ? question : (result.output ?? ''));
  const words = wordsIn(language);
  const check = new CitationCheck(notebook.sources, { read: notebook.read, question });
  const body = isPartial ? await partialBody(result, notebook, check, words) : [await answerOf(result, check)];

  const doubts = check.doubts.toSorted((a, b) => DOUBT_ORDER.indexOf(a.kind) - DOUBT_ORDER.indexOf(b.kind));
  const uncited = notebook.sources.filter((source) => !check.isCited(source));
  const describeUncited = (source: Source): string =>
    describeSource(source, words) + (isPartial ? `\n  > ${escapeMarkdown(source.text.slice(0, EXCERPT_LENGTH))}` : '');
  const { markdown, citations } = check.finish(
    [
      ...body,
      ...section(words.unreached, listOf(unreached.map(escapeMarkdown), words)),
      ...section(
        words.sources,
        check.passages.map((passage) => describePassage(passage, words)),
      ),
      ...section(words.toCheck, listOf([...new Set(doubts.map((doubt) => describeDoubt(doubt, words)))], words)),
      ...section(words.uncited, listOf(uncited.map(describeUncited), words)),
    ].join('\n\n'),
  );

  const flagged = doubts.filter(({ kind, sentence }) => kind === 'unverified' && sentence !== '').length;
  const unchecked = citations.filter(({ match }) => match === 'unchecked').length;
  const footer = [
    ...describeEffort(result, words),
    isDraft ? words.isDraft : describeHurry(result, words),
    ...(notebook.sources.length === 0 ? [words.noSource] : []),
    ...(flagged > 0 ? [fillPhrase(words.flagged, flagged)] : []),
    ...(unchecked > 0 ? [fillPhrase(words.unchecked, unchecked)] : []),
  ].join(' ');
  return {
    markdown: `${markdown}\n\n---\n\n${footer}`,
    language,
    citations,
    passages: check.passages,
    doubts,
    unreached,
  };
}

async function answerOf({ output }: RunResult, check: CitationCheck): Promise<string> {
  const { marked, openFence } = await check.check(output ?? '');
  // Spaces at the start of the first line may make it code.
  const text = marked.replace(/^\s*\n/, '').trimEnd();
  return openFence ? `${text}\n${openFence}` : text;
}

async function partialBody(
  result: RunResult,
  { notes }: Notebook,
  check: CitationCheck,
  words: Words,
): Promise<string[]> {
  const { output, partial, workSoFar, reason, truncated } = result;
  const findings: string[] = [];
  for (const note of notes) findings.push(`- ${(await check.check(note)).marked.trim().replaceAll('\n', '\n  ')}`);

  const unfinished = output ?? partial;
  const last = unfinished || workSoFar?.said;
  // As a quotation, text that breaks off inside a code block cannot swallow the rest of the report.
  const quoted = last ? (await check.check(last)).marked.split('\n').map((line) => `> ${line}`) : [];
  const stopped =
    reason === 'max_wall_clock_exceeded' ? words.deadlineCame : fillPhrase(words.runStopped, String(reason));
  return [
    `# ${words.partialReport}`,
    `${truncated ? words.truncated : stopped} ${words.gathered}`,
    ...section(words.findings, findings),
    ...section(unfinished ? words.unfinished : words.lastSaid, quoted),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : [`## ${title}`, lines.join('\n')];
}

function listOf(items: string[], words: Words): string[] {
  const rest = items.length > MOST_LISTED ? [fillPhrase(words.more, items.length - MOST_LISTED)] : [];
  return [...items.slice(0, MOST_LISTED), ...rest].map((item) => `- ${item}`);
}

function describePassage(passage: CitedPassage, words: Words): string {
  const { number, quotation } = passage;
  return `${number}. ${describeSource(passage, words)}: ${quotation ? `“${escapeMarkdown(quotation)}”` : words.noPassage}`;
}

function describeSource(
  {
    title,
    location,
    isExcerpt,
    place,
  }: { title?: string | null; location: string; isExcerpt: boolean; place?: string | null },
  words: Words,
): string {
  const url = /^https?:/i.test(location) ? URL.parse(location) : null;
  const parts = [
    title && title !== location && escapeMarkdown(title),
    url ? `<${url.href}>` : escapeMarkdown(location),
    place && place !== title && escapeMarkdown(place),
  ];
  return `${parts.filter(Boolean).join(', ')}${isExcerpt ? ` (${words.fromSearch})` : ''}`;
}

function describeDoubt({ kind, text, sentence, numbers }: Doubt, words: Words): string {
  const shown = (whole: string): string =>
    escapeMarkdown(whole.length > SHOWN_LENGTH ? `${whole.slice(0, SHOWN_LENGTH)}…` : whole);
  const cited = numbers.map((number) => ` \\[${number}\\]`).join('');
  // In a code span, an address that the model made up is no link.
  const asCode = `\`${text
    .slice(0, SHOWN_LENGTH)
    .replaceAll(/[\s`]+/g, ' ')
    .toWellFormed()}\``;
  if (kind === 'unverified' || kind === 'unclear') return `${words[kind]}: ${asCode}`;
  return `${words[kind]}: “${shown(kind === 'weak' ? sentence : text)}”${cited}`;
}

/** Text from a page or a file, on one line and with no meaning as Markdown or HTML. */
function escapeMarkdown(text: string): string {
  return text
    .toWellFormed()
    .replaceAll(/\s+/g, ' ')
    .trim()
    .replaceAll(/[\\`*_[\]<>&#|~$]|^[-+]/g, String.raw`\$&`)
    .replace(/(?<=^\d+)[.)](?= )/, String.raw`\$&`);
}

function describeEffort({ startedAt, endedAt, deadline, usage }: RunResult, words: Words): string[] {
  const since = (instant: string): string => formatDuration(Date.parse(instant) - Date.parse(startedAt));
  return [
    deadline === null
      ? fillPhrase(words.timeUsed, since(endedAt))
      : fillPhrase(words.timeUsedOf, since(endedAt), since(deadline)),
    fillPhrase(words.tokens, usage.totalTokens.toLocaleString('en')),
  ];
}

function describeHurry({ status, forced, toolCalls }: RunResult, words: Words): string {
  if (status !== 'completed') return words.notFinished;
  if (forced) return words.forced;
  const short = toolCalls.filter((call) => call.runId !== undefined && (call.forced || call.state !== 'succeeded'));
  return short.length > 0
    ? fillPhrase(words.cutShort, [...new Set(short.map(({ name }) => name))].join(', '))
    : words.notHurried;
}
