import { formatDuration, type RunResult } from '../index.ts';
import type { Notebook, Source } from './notebook.ts';

const MOST_UNCITED = 50;

/** The run's Markdown report. With no answer, it is what was gathered. No model has a hand in its list of sources. */
export function composeReport(result: RunResult, notebook: Notebook, isDraft = false): string {
  const citations = new Citations(notebook.sources);
  const isPartial = result.status !== 'completed';
  const body = isPartial ? partialBody(result, notebook, citations) : [citations.resolve(result.output ?? '').trim()];

  const uncited = notebook.sources.filter((source) => !citations.cited.includes(source));
  const others = uncited
    .slice(0, MOST_UNCITED)
    .map((source) => `- ${describeSource(source)}${isPartial ? excerptOf(source) : ''}`);
  if (uncited.length > MOST_UNCITED)
    others.push(`- And ${uncited.length - MOST_UNCITED} more, in the run's artifacts.`);

  return [
    ...body,
    ...section(
      'Sources',
      citations.cited.map((source, index) => `${index + 1}. ${describeSource(source)}`),
    ),
    ...section('Read but not cited', others),
    '---',
    footer(result, notebook, citations, isDraft),
  ].join('\n\n');
}

function partialBody(result: RunResult, { notes }: Notebook, citations: Citations): string[] {
  const { output, partial, workSoFar } = result;
  const unfinished = output ?? partial;
  return [
    '# Partial report',
    `${whyPartial(result)} This is what had been gathered.`,
    ...section(
      'Findings',
      notes.map((note) => `- ${citations.resolve(note).trim().replaceAll('\n', '\n  ')}`),
    ),
    ...(unfinished
      ? section('Unfinished text', quoted(unfinished, citations))
      : section('What the model last said', workSoFar?.said ? quoted(workSoFar.said, citations) : [])),
  ];
}

function whyPartial({ reason, truncated }: RunResult): string {
  if (truncated) return "The answer was truncated by a limit on the model's output.";
  const why = reason === 'max_wall_clock_exceeded' ? 'The deadline came' : `The run stopped (${reason})`;
  return `${why} before the answer was written.`;
}

/** As a quotation, text that breaks off inside a code block cannot swallow the rest of the report. */
function quoted(text: string, citations: Citations): string[] {
  return citations
    .resolve(text)
    .split('\n')
    .map((line) => `> ${line}`);
}

function section(title: string, lines: string[]): string[] {
  return lines.length === 0 ? [] : [`## ${title}`, lines.join('\n')];
}

function describeSource({ title, location, isExcerpt }: Source): string {
  const url = /^https?:/i.test(location) ? URL.parse(location) : null;
  const place = url ? `<${url.href}>` : escapeMarkdown(location);
  return `${title && title !== location ? `${escapeMarkdown(title)}, ` : ''}${place}${isExcerpt ? ' (passages from a search)' : ''}`;
}

function excerptOf({ text }: Source): string {
  return `\n  > ${escapeMarkdown(text)}`;
}

/** Text from a page or a file, on one line and with no meaning as Markdown or HTML. */
function escapeMarkdown(text: string): string {
  return text
    .replaceAll(/\s+/g, ' ')
    .trim()
    .replaceAll(/[\\`*_[\]<>&#|~]/g, String.raw`\$&`);
}

function footer(result: RunResult, { sources }: Notebook, { flagged }: Citations, isDraft: boolean): string {
  const startedAt = Date.parse(result.startedAt);
  const budget = result.deadline === null ? '' : ` of ${formatDuration(Date.parse(result.deadline) - startedAt)}`;
  return [
    `Time used: ${formatDuration(Date.parse(result.endedAt) - startedAt)}${budget}.`,
    `Tokens: ${result.usage.totalTokens.toLocaleString('en')}.`,
    isDraft ? 'This is a draft, written before the research was over.' : `Hurried: ${describeHurry(result)}.`,
    ...(sources.length === 0 ? ['No source was read.'] : []),
    ...(flagged > 0 ? [`Citations of something that was not read, marked [unverified]: ${flagged}.`] : []),
  ].join(' ');
}

function describeHurry({ status, forced, toolCalls }: RunResult): string {
  if (status !== 'completed') return 'yes, it did not finish';
  if (forced) return 'yes, the answer was forced';
  const short = toolCalls.filter((call) => call.runId !== undefined && (call.forced || call.state !== 'succeeded'));
  return short.length > 0 ? `yes, cut short: ${short.map(({ name }) => name).join(', ')}` : 'no';
}

const UNVERIFIED = '[unverified]';

const LABEL = String.raw`(?:S[\da-f]{4,8}|\^?S?\d{1,3}(?:[-–]\d{1,3})?)`;
/** In order: code, which is left alone; labels or bare numbers in brackets; a Markdown link; a bare URL or label. */
const CITATION = new RegExp(
  [
    '(?<code>```[^]*?```|`[^`\\n]*`)',
    String.raw`[\[【](?:sources?:? ?)?(?<labels>${LABEL}(?:[,;] ?${LABEL})*)[\]】](?:\([^\s()]*\))?`,
    String.raw`!?\[(?<text>[^\[\]\n]*)\]\((?<target>(?:[^\s()]|\([^\s()]*\))+)(?: "[^"\n]*")?\)`,
    String.raw`<?(?<url>https?://(?:[^\s<>()\[\]]|\([^\s<>()]*\))*[^\s<>(\[\].,;:!?'"*)](?:\([^\s<>()]*\))?)>?`,
    String.raw`\b(?<bare>S[\da-f]{6})\b`,
  ].join('|'),
  'gi',
);

/** A list of sources that the model wrote at the end. Ours replaces it. */
const OWN_LIST =
  /\n(?:#{1,6} +|\*\*)?(?:sources|references|bibliography):?(?:\*\*)?:? *\n(?:\s*(?:[-*[]|\d+\.).*(?:\n|$))+\s*$/i;

/** Numbers a report's citations in the order of their first use, and flags each of something that was not read. */
export class Citations {
  readonly cited: Source[] = [];
  /** How many citations were of something that the run did not read. */
  flagged = 0;
  readonly #sources: Source[];

  constructor(sources: Source[]) {
    this.#sources = sources;
  }

  /**
   * Replaces each citation in `text` by its number, or by `[unverified]`. The model cannot know our numbering, so a
   * bare number that it wrote would point at the wrong source, and is flagged too.
   */
  resolve(text: string): string {
    // The model's own list of sources is dropped, unless the text above it has no labels: the list then holds the only
    // citations.
    const body = text.replace(OWN_LIST, (list, at: number) => (/\bS[\da-f]{6}\b/.test(text.slice(0, at)) ? '' : list));
    return body.replaceAll(CITATION, (match: string, ...rest: unknown[]) => {
      const { code, labels, bare, text: anchor, target, url } = rest.at(-1) as Partial<Record<string, string>>;
      if (code !== undefined || target?.startsWith('#')) return match;
      if (target !== undefined) return `${this.resolve(anchor!)} ${this.#mark(this.#at(target))}`.trim();
      if (url !== undefined) return this.#mark(this.#at(url));
      return (labels ?? bare!)
        .split(/[,;] ?/)
        .map((label) => this.#mark(this.#labelled(label)))
        .join('');
    });
  }

  #labelled(label: string): Source | undefined {
    return this.#sources.find(({ key }) => key.toLowerCase() === label.replace('^', '').toLowerCase());
  }

  #at(location: string): Source | undefined {
    return this.#labelled(location) ?? this.#sources.find((source) => pageOf(source.location) === pageOf(location));
  }

  #mark(source: Source | undefined): string {
    if (source === undefined) {
      this.flagged += 1;
      return UNVERIFIED;
    }
    if (!this.cited.includes(source)) this.cited.push(source);
    return `[${this.cited.indexOf(source) + 1}]`;
  }
}

function pageOf(location: string): string {
  return (URL.parse(location)?.href ?? location).replace(/\/?(#.*)?$/, '');
}
