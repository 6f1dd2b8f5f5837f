import { randomUUID } from 'node:crypto';
import { namesOf, type SourceNames } from './citation-forms.ts';
import { SourceText, termsOfClaim, type Evidence } from './evidence.ts';
import { findCitations, type Found } from './find-citations.ts';
import type { Passage, Source } from './notebook.ts';
import { parseReport, type ParsedReport, type Range } from './parse-report.ts';
import { Sentences } from './sentences.ts';

/** A passage that a report cites. Its `number` is the one in the report's text. */
export interface CitedPassage extends Omit<Evidence, 'match'> {
  number: number;
  /** A URL, a document's name, or a tool's name and input. */
  location: string;
  title: string | null;
  /** Whether the run saw only what a search gave of this source. */
  isExcerpt: boolean;
}

/** One citation in a report's text. `from` and `to` are where its `[N]` stands in the Markdown, in UTF-16 units. */
export interface Citation extends Range, Pick<Evidence, 'match'> {
  number: number;
  sentence: string;
}

/** Something that a reader should check by hand. */
export interface Doubt {
  /**
   * `unverified`: it cites what was not read. `misquoted`: its cited sources lack the quoted words. `weak`: its source
   * has nothing like the sentence. `unclear`: it may be a citation, and was left as it was written.
   */
  kind: 'unverified' | 'misquoted' | 'weak' | 'unclear';
  /** The words in question, as the model wrote them. */
  text: string;
  sentence: string;
  /** The passages that the sentence cites, for `misquoted` and `weak`. */
  numbers: number[];
}

/** Returns all that was read of some sources. */
export type ReadPassages = (sources: Source[]) => Promise<Passage[]>;

const UNVERIFIED = '[unverified]';
/** A clause with fewer terms than this says too little to be matched without the rest of its sentence. */
const LEAST_CLAUSE_TERMS = 3;

/**
 * Checks the texts that go into one report, and numbers the passages that they cite in the order of their first use.
 */
export class CitationCheck {
  readonly passages: CitedPassage[] = [];
  readonly doubts: Doubt[] = [];
  readonly #sources: Source[];
  readonly #names: SourceNames;
  readonly #read: ReadPassages;
  readonly #texts = new Map<Source, Promise<SourceText>>();
  readonly #numbers = new Map<string, number>();
  readonly #citations: (Omit<Citation, keyof Range> & { written: string })[] = [];
  /**
   * A placeholder for a citation until the report is whole. It is random, so no model or source can have written it.
   */
  readonly #mark = randomUUID();
  readonly #question: string;
  #everything?: Promise<string>;

  constructor(sources: Source[], { read, question = '' }: { read: ReadPassages; question?: string }) {
    this.#sources = sources;
    this.#names = namesOf(sources);
    this.#read = read;
    this.#question = question;
  }

  isCited(source: Source): boolean {
    return this.#texts.has(source);
  }

  /**
   * Returns `text` with a mark for each citation of something that was read, and a flag for each other. The rest is as
   * it was.
   */
  async check(text: string): Promise<{ marked: string; openFence?: string }> {
    const parsed = parseReport(text);
    const found = await this.#withoutQuotedFromSources(findCitations(text, parsed, this.#names));
    const citations = found.filter(({ kind }) => kind === 'citation');
    const sentences = new Sentences(text, parsed, citations);
    // These are read at once, since the run may be out of time.
    await Promise.all(
      citations.flatMap(({ sources }) => sources.filter((source) => !!source).map((source) => this.#textOf(source))),
    );

    const numbersOf = new Map<Found, number[]>();
    let [marked, at] = ['', 0];
    for (const each of found) {
      const written = text.slice(each.from, each.to);
      const doubt = { text: written.trim(), sentence: sentences.around(each), numbers: [] };
      if (each.kind === 'unclear') {
        this.doubts.push({ kind: 'unclear', ...doubt });
        continue;
      }
      if (each.sources.includes(undefined)) {
        this.doubts.push({
          kind: 'unverified',
          ...doubt,
          ...(each.kind === 'entry' && { text: doubt.text.split('\n').at(-1)!, sentence: '' }),
        });
      }
      const marks: string[] = [];
      for (const source of each.kind === 'citation' ? new Set(each.sources) : []) {
        const citation = source && (await this.#cite(source, each, { sentences, parsed }));
        if (citation) numbersOf.set(each, [...(numbersOf.get(each) ?? []), citation.number]);
        marks.push(citation ? `${this.#mark}${this.#citations.length - 1};` : UNVERIFIED);
      }
      marked += text.slice(at, each.from) + [each.before, marks.join(''), each.after].filter(Boolean).join(' ');
      at = each.to;
    }
    await this.#checkQuotations(sentences, numbersOf);
    return { marked: marked + text.slice(at), openFence: parsed.openFence };
  }

  /** Puts the numbers in place of the marks, in a report that is made of checked texts. */
  finish(marked: string): { markdown: string; citations: Citation[] } {
    const [first, ...rest] = marked.split(this.#mark);
    let markdown = first!;
    const citations = rest.map((part) => {
      const { written, ...citation } = this.#citations[Number.parseInt(part, 10)]!;
      const from = markdown.length;
      markdown += written + part.slice(part.indexOf(';') + 1);
      return { ...citation, from, to: from + written.length };
    });
    return { markdown, citations };
  }

  async #withoutQuotedFromSources(found: Found[]): Promise<Found[]> {
    if (!found.some(({ ifRead }) => ifRead)) return found;
    const everything = await (this.#everything ??= this.#read(this.#sources).then((passages) =>
      [this.#question, ...passages.map(({ title = '', text }) => `${title}\n${text}`)].join('\n'),
    ));
    const wasRead = new Set(
      [...new Set(found.flatMap(({ ifRead }) => ifRead?.words ?? []))].filter((word) => everything.includes(word)),
    );
    return found.flatMap((each) => {
      if (!each.ifRead?.words.every((word) => wasRead.has(word))) return each;
      return each.ifRead.kind ? { ...each, kind: each.ifRead.kind, sources: [] } : [];
    });
  }

  #textOf(source: Source): Promise<SourceText> {
    const text = this.#texts.get(source) ?? this.#read([source]).then((passages) => new SourceText(passages));
    this.#texts.set(source, text);
    return text;
  }

  async #cite(
    source: Source,
    found: Found,
    { sentences, parsed }: { sentences: Sentences; parsed: ParsedReport },
  ): Promise<{ number: number }> {
    const text = await this.#textOf(source);
    const [clause, sentence] = [sentences.clauseBefore(found), sentences.around(found)];
    const quoted = sentences.quotedBy(found);
    const ofClause = termsOfClaim(clause).size >= LEAST_CLAUSE_TERMS ? text.evidenceFor(clause, quoted) : undefined;
    const { match, ...evidence } = ofClause?.match === 'matched' ? ofClause : text.evidenceFor(sentence, quoted);

    const key = JSON.stringify([source.key, evidence.place, evidence.quotation]);
    const { location, title = null, isExcerpt } = source;
    const number =
      this.#numbers.get(key) ??
      this.passages.push({ number: this.passages.length + 1, location, title, isExcerpt, ...evidence });
    this.#numbers.set(key, number);
    if (match === 'weak') this.doubts.push({ kind: 'weak', text: '', sentence, numbers: [number] });
    // If the model defined a link such as `[1]: URL`, a plain `[1]` would become a link to that address. A citation in
    // the place of `[^LABEL]` in `[^LABEL]: URL` would itself become such a definition. So these brackets are escaped.
    const isDefinition = [...parsed.definitions.values()].some(({ from }) => from === found.from);
    const written = isDefinition || parsed.definitions.has(String(number)) ? `\\[${number}\\]` : `[${number}]`;
    this.#citations.push({ number, sentence, match, written });
    return { number };
  }

  async #checkQuotations(sentences: Sentences, numbersOf: Map<Found, number[]>): Promise<void> {
    for (const { words, citations, ...range } of sentences.quotations) {
      const sources = citations.flatMap((citation) => citation.sources).filter((source) => !!source);
      const texts = await Promise.all(sources.map((source) => this.#textOf(source)));
      const isTitle = sources.some(({ title }) => title?.toLowerCase().includes(words.toLowerCase()));
      if (texts.length === 0 || isTitle || texts.some((text) => text.says(words))) continue;
      const numbers = [...new Set(citations.flatMap((citation) => numbersOf.get(citation) ?? []))];
      this.doubts.push({ kind: 'misquoted', text: words, sentence: sentences.around(range), numbers });
    }
  }
}
