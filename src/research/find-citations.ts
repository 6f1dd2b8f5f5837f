import type { Source } from './notebook.ts';
import { BLANK, blank, rangeOf, type Link, type ParsedReport, type Range } from './parse-report.ts';

/**
 * Something in a model's text that is, or may be, a citation.
 *
 * - A `citation` is replaced by a number for each of its `sources`, or by a flag where one is `undefined`.
 * - What is `unclear` is left as it was written, and listed below the report.
 * - An `entry` is part of the model's own list of sources, which ours replaces.
 */
export interface Found extends Range {
  kind: 'citation' | 'unclear' | 'entry';
  sources: (Source | undefined)[];
  /** The words in the range that belong to the sentence, and stay. */
  before?: string;
  after?: string;
  /** If a source that was read holds all these words, the model may be quoting it. The finding is then of this kind, or none. */
  ifRead?: { words: string[]; kind?: 'unclear' };
}

type Verdict = Omit<Found, keyof Range> | undefined;

const UNVERIFIED: Verdict = { kind: 'citation', sources: [undefined] };
const UNCLEAR: Verdict = { kind: 'unclear', sources: [] };

/** One of our labels, or one that is a digit or two off. "Seceded" is the one English word of that shape. */
const LABEL = /(?<![a-z\d])S(?!eceded)(?:[\da-f]{6}|(?=[a-f]*\d)[\da-f]{4,8})(?![a-z\d])/gi;
const LOCATOR =
  /\b(?:pages?|pp?\.?|slides?|sheet|section|lines?|§) ?\d+(?: ?[-–] ?\d+)?(?: of \d+)?|\d+ ?ページ|†[^\]】]*/gi;
const LEAD_IN = /^\s*(?:sources?|refs?|see(?: also)?|cf\.|from|出典|来源)(?:\s*[:：]|\s)\s*/i;
const BETWEEN_LABELS = /\\?[[\]【】［］]|[`^,;、，；&]|\band\b/g;

const SQUARE = /\\?[[【［](?:[^[\]【】［］\n]|[[【][^[\]【】\n]{0,80}[\]】]){1,200}[\]】］]/g;
const ROUND = /[(（][^()（）\n]{1,200}[)）]/g;
/** The marks that hosted assistants cite with, which a model copies from its training. */
const VENDOR_MARK = /\uE200cite\uE202[^\uE201]{1,200}\uE201|:?contentReference\[oaicite:\d+]\{index=\d+}/g;
const VENDOR_NAME =
  /^(?:\d+(?::\d+)?†.*|(?:source|citation|cite|oaicite|doc|ref)[ :_]*\d+(?:, ?\d+)*|turn\d+[a-z]+\d+)$/i;
const DOCUMENT_NAME = /^[^\s/][^\n]{0,120}\.(?:pdf|docx?|xlsx?|pptx?|odt|epub|ipynb|md|txt|csv|html?)$/i;

const AUTHOR = String.raw`\p{Lu}[\p{L}'’-]+`;
const YEAR = String.raw`(?:1[89]|20)\d\d`;
const ET_AL = new RegExp(
  String.raw`^(?:e\.g\.,? )?(?:\p{L}+ ){0,2}?(${AUTHOR}(?= et al)|\p{sc=Han}{1,4}(?=[ら等]))(?: et al\.?|[ら等])[,，、]? ?(${YEAR})[a-z]?(?:$|[,;])`,
  'u',
);
const MONTH = 'January|February|March|April|May|June|July|August|September|October|November|December';
const AUTHOR_AND_YEAR = new RegExp(
  String.raw`^(?!${MONTH})${AUTHOR}(?:,| (?:and|&) ${AUTHOR},?) ${YEAR}[a-z]?(?:$|[,;])`,
  'u',
);
const AUTHORS_IN_PROSE = new RegExp(String.raw`\b${AUTHOR} et al\.?,? \(${YEAR}[a-z]?\)`, 'gu');

/** What a value follows, as in "the result is [1]", and a citation at the end of a claim does not. */
const BEFORE_VALUE =
  /(?:[=:∈→]|\b(?:in|is|are|was|be|of|to|as|at|by|from|and|or|the|returns?|gives?|equals?|shape|size|range|array|list|index))\s*$/i;
const LIST_TITLE =
  /^(?:#{1,6} +)?[*_]*(?:sources|references|bibliography|citations|works cited|参考文献|出典)[:：*_ ]*$/im;

export type SourceNames = ReadonlyMap<string, Source>;

/** All that a model may call a source by: its label, its location, and its file's name if no other source has that. */
export function namesOf(sources: Source[]): SourceNames {
  const byFile = new Map<string, Source | undefined>();
  for (const source of sources) {
    const file = nameOf(source.location.slice(source.location.lastIndexOf('/') + 1));
    if (DOCUMENT_NAME.test(file)) byFile.set(file, byFile.has(file) ? undefined : source);
  }
  return new Map([
    ...[...byFile].filter((entry): entry is [string, Source] => entry[1] !== undefined),
    ...sources.flatMap((source) => [source.location, source.key].map((name) => [nameOf(name), source] as const)),
  ]);
}

/** Finds the citations in a model's Markdown, in order. No two overlap. */
export function findCitations(text: string, parsed: ParsedReport, sources: SourceNames): Found[] {
  return new CitationSearch(text, parsed, sources).run();
}

/** Looks for the surest kinds first. What one look has found is blanked out, so that the next cannot find it again. */
class CitationSearch {
  readonly #text: string;
  readonly #parsed: ParsedReport;
  readonly #byName: SourceNames;
  /** The sources to which the model has given numbers of its own, in its list or its footnotes. */
  readonly #byNumber = new Map<string, Source>();
  readonly #found: Found[] = [];
  #unread: string;

  constructor(text: string, parsed: ParsedReport, byName: SourceNames) {
    this.#text = text;
    this.#parsed = parsed;
    this.#byName = byName;
    // A label alone in backticks is a citation all the same.
    const labelInCode = ({ from, to }: Range): boolean =>
      /^`\[\w+]`$/.test(text.slice(from, to)) && this.#byName.has(nameOf(text.slice(from + 2, to - 2)));
    for (const range of parsed.code.filter(labelInCode))
      this.#add(range, this.#judgeLabels(text.slice(range.from, range.to)));
    this.#unread = blank(text, parsed.code);
  }

  run(): Found[] {
    const { links, html, maths, definitions } = this.#parsed;
    this.#readOwnList();
    this.#lookAt(
      links.filter(({ kind }) => kind === 'image'),
      (link) => this.#judgeLink(link),
    );
    this.#lookAt(
      links.filter(({ kind }) => kind === 'link'),
      (link) => this.#judgeLink(link),
    );
    this.#lookFor(ROUND, (inside) => this.#judgeLabels(inside, { isRound: true }));
    this.#lookFor(SQUARE, (inside) => this.#judgeLabels(inside));
    this.#lookFor(LABEL, (_, { from, to }) => this.#judgeBareLabel(this.#text.slice(from, to)));
    this.#lookAt(
      html.flatMap((range) => requestsIn(this.#text, range)),
      ({ target }) => ({ ...UNVERIFIED!, ifRead: { words: [target] } }),
    );

    // Only a label is sure enough to be taken for a citation inside these.
    const heads = [...definitions].map(([name, { from }]) => ({
      from,
      to: this.#text.indexOf(':', from + name.length),
    }));
    this.#unread = blank(this.#unread, [
      ...html,
      ...maths,
      ...heads,
      ...links.filter(({ kind }) => kind !== 'address'),
    ]);
    this.#lookFor(VENDOR_MARK, () => UNVERIFIED);
    this.#lookFor(AUTHORS_IN_PROSE, () => UNCLEAR);
    this.#lookFor(ROUND, (inside, range) => this.#judgeName(inside, range, { isRound: true }));
    this.#lookFor(SQUARE, (inside, range) => this.#judgeName(inside, range) ?? this.#judgeNumbers(inside, range));
    this.#lookAt(
      links.filter(({ kind }) => kind === 'address'),
      (link) => this.#judgeLink(link),
    );
    return this.#found.sort((a, b) => a.from - b.from);
  }

  #lookFor(pattern: RegExp, judge: (inside: string, range: Range) => Verdict): void {
    const matches = [...this.#unread.matchAll(pattern)].map(rangeOf);
    this.#lookAt(matches, (range) =>
      judge(
        this.#unread
          .slice(range.from, range.to)
          .replace(/^\\?.|\\?.$/g, '')
          .trim(),
        range,
      ),
    );
  }

  #lookAt<Item extends Range>(items: Item[], judge: (item: Item) => Verdict): void {
    const count = this.#found.length;
    for (const item of items)
      if (!this.#unread.slice(item.from, item.to).includes(BLANK) || this.#isOpenLink(item))
        this.#add(item, judge(item));
    this.#unread = blank(this.#unread, this.#found.slice(count));
  }

  /** A link's text may hold code, which is blanked out, and yet not have been found by an earlier look. */
  #isOpenLink(item: Range): boolean {
    return (
      'kind' in item && item.kind !== 'address' && !this.#found.some(({ from, to }) => from < item.to && item.from < to)
    );
  }

  #add({ from, to }: Range, verdict: Verdict): void {
    if (verdict) this.#found.push({ from, to, ...verdict });
  }

  #judgeLabels(inside: string, { isRound = false } = {}): Verdict {
    const labels = inside.match(LABEL) ?? [];
    const sources = labels.map((label) => this.#byName.get(nameOf(label)));
    const words = inside
      .replace(LEAD_IN, '')
      .replaceAll(LABEL, '')
      .replaceAll(LOCATOR, '')
      .replaceAll(/\\?[[\]【】［］]/g, '');
    const rest = words.replace(/^[\s,;:、]+|[\s,;:、]+$/g, '');
    const isFiller = rest.replaceAll(BETWEEN_LABELS, '').trim() === '' || this.#byName.has(nameOf(rest));
    if (labels.length === 0 || (isRound && !isFiller)) return undefined;
    // With no square brackets and no such source, it may be a part's number.
    if (sources.every((source) => !source) && (isRound ? !inside.includes('[') : !isFiller)) return undefined;
    return { kind: 'citation', sources, after: isFiller ? undefined : `(${rest})` };
  }

  #judgeBareLabel(label: string): Verdict {
    const source = this.#byName.get(nameOf(label));
    if (source) return { kind: 'citation', sources: [source] };
    return /^S[\da-f]{6}$/.test(label) ? { ...UNCLEAR!, ifRead: { words: [label] } } : undefined;
  }

  #judgeLink({ kind, text, target, from, to }: Link): Verdict {
    const byLabel = kind === 'link' ? this.#judgeLabels(text) : undefined;
    if (byLabel) return byLabel;
    const isWordOfSentence =
      BEFORE_VALUE.test(this.#text.slice(Math.max(0, from - 20), from)) || !this.#endsClaim({ from, to });
    const isOnlyMark = /^[\\[^]*(?:\d{1,3}|source ?\d*)[\\\]]*$/i.test(text) && !isWordOfSentence;
    const source = kind === 'image' ? undefined : this.#byName.get(nameOf(target));
    const shown = kind === 'address' ? this.#text.slice(from, to) : text;
    if (source) return { kind: 'citation', sources: [source], before: isOnlyMark ? undefined : shown };
    if (!/^(?:https?:)?\/\//i.test(target)) return undefined;

    const ifRead = { words: [target.replace(/\/$/, '')] };
    // A viewer fetches an image by itself, and a page that the model read could have it put what it knows in the address.
    if (kind === 'image') return { ...UNVERIFIED!, before: text, ifRead };
    return isOnlyMark ? { ...UNVERIFIED!, ifRead: { ...ifRead, kind: 'unclear' } } : { ...UNCLEAR!, ifRead };
  }

  /** A file, an address or an author, in brackets. */
  #judgeName(inside: string, range: Range, { isRound = false } = {}): Verdict {
    const name = inside
      .replace(LEAD_IN, '')
      .replaceAll(LOCATOR, '')
      .replace(/^<|[>\s,;]+$/g, '');
    const isSaidToBeSource = /^(?:sources?|出典|来源) ?[:：]/i.test(inside);
    const isAddress = /^https?:\/\/\S+$/i.test(name);
    // In round brackets, a file's name is more often what the sentence is about.
    const isCitation = !isRound || isAddress || isSaidToBeSource || inside.search(LOCATOR) !== -1;
    const source = this.#byName.get(nameOf(name));
    if (source) return isCitation ? { kind: 'citation', sources: [source] } : undefined;
    if (!isRound && VENDOR_NAME.test(inside)) return UNVERIFIED;

    const [, author, year] = ET_AL.exec(inside.replace(LEAD_IN, '')) ?? [];
    if (author) return { ...UNVERIFIED!, ifRead: { words: [author, year!], kind: 'unclear' } };
    if (isAddress) {
      const ifRead = { words: [name.replace(/\/$/, '')] };
      return { ...(isSaidToBeSource || !isRound ? UNVERIFIED! : UNCLEAR!), ifRead };
    }
    if (DOCUMENT_NAME.test(name) && isCitation) {
      const isSure = isSaidToBeSource || this.#endsClaim(range);
      return isSure ? { ...UNVERIFIED!, ifRead: { words: [name], kind: 'unclear' } } : UNCLEAR;
    }
    return isSaidToBeSource || AUTHOR_AND_YEAR.test(inside) || (!isRound && /^@\w+\d{4}/.test(inside))
      ? UNCLEAR
      : undefined;
  }

  /** The model cannot know our numbers, so one that it wrote would point at the wrong source. */
  #judgeNumbers(inside: string, range: Range): Verdict {
    const names = inside.split(/[,;–-] ?/);
    if (!names.every((name) => /^\^?S?[1-9]\d{0,2}$/.test(name))) return undefined;
    const numbers = names.map((name) => Number(name.replace(/\D+/, '')));
    if (numbers.some((number, index) => number <= (numbers[index - 1] ?? 0))) return undefined;

    const before = this.#text.slice(Math.max(0, range.from - 20), range.from);
    const isFootnote = inside.startsWith('^');
    const isAtClaimEnd = this.#endsClaim(range);
    const mayBeValue = !isFootnote && BEFORE_VALUE.test(before);
    const mayBeIndex = !isFootnote && /[\w)](?:\[\w*])*$/.test(before.replaceAll(/\[S\w+]/g, ' '));
    const own = /[-–]/.test(inside) ? [undefined] : numbers.map((number) => this.#byNumber.get(String(number)));
    if (own.every(Boolean) && !mayBeValue && (isAtClaimEnd || !mayBeIndex)) return { kind: 'citation', sources: own };

    if (isFootnote) return this.#parsed.definitions.has(inside) ? UNCLEAR : UNVERIFIED;
    if (mayBeIndex) return isAtClaimEnd && names.length === 1 ? UNCLEAR : undefined;
    if (names.length > 1) return mayBeValue || !isAtClaimEnd ? undefined : UNCLEAR;
    return isAtClaimEnd && !mayBeValue ? UNVERIFIED : UNCLEAR;
  }

  /** Whether words come before the range in its line, and the end of a clause comes after it or after its neighbours. */
  #endsClaim({ from, to }: Range): boolean {
    const before = this.#text.slice(Math.max(0, from - 200), from).replace(/^[^]*[\n|]/, '');
    const after = this.#text.slice(to, to + 200).replace(/^(?: ?[[【][^\]】\n]{1,20}[\]】])*/, '');
    const followsSentence = /[.!?。]["”]? ?(?:\[[^\]]{1,20}] ?)*$/.test(before);
    return /\p{L}/u.test(before) && (followsSentence || /^[*_ ]*(?:[.,;!?)](?:\s|$)|[。、，|\r\n]|$)/.test(after));
  }

  /**
   * Reads the list of sources that a model may put at the end, and its footnotes. The list goes only if all of it looks like
   * sources and the text has citations without it: "References" can also be a report's last topic.
   */
  #readOwnList(): void {
    const titleAt = [...this.#unread.matchAll(new RegExp(LIST_TITLE, 'gim'))].at(-1);
    const listAt = titleAt ? titleAt.index + titleAt[0].length : this.#text.length;
    const lines = [...this.#unread.slice(listAt).matchAll(/\S.*/g)].map((line) => ({
      from: listAt + line.index,
      to: listAt + rangeOf(line).to,
    }));
    const isEntry = ({ from, to }: Range): boolean =>
      /^(?:[-*+[]|\d+[.)])/.test(this.#text.slice(from, to)) &&
      (this.#sourceIn({ from, to }) !== undefined ||
        new RegExp(String.raw`https?://|\b${YEAR}\b|\.pdf\b|\[S\w+]`).test(this.#text.slice(from, to)));
    const isList = lines.length > 0 && lines.every(isEntry);
    const body = this.#unread.slice(0, isList ? titleAt!.index : undefined);

    const footnotes = [...this.#parsed.definitions].filter(
      ([name, { from }]) => name.startsWith('^') && from < body.length,
    );
    for (const range of [...(isList ? lines : []), ...footnotes.map(([, range]) => range)]) {
      const [, number] = /^[-*+ ]*\[?\^?(\d+)[\].)]/.exec(this.#text.slice(range.from, range.to)) ?? [];
      const source = this.#sourceIn(range);
      if (number && source) this.#byNumber.set(number, source);
    }
    const cites = (number: string): boolean => new RegExp(String.raw`\[\^?${number}[\],]`).test(body);
    const isCitedAbove =
      body.match(LABEL)?.some((label) => this.#byName.has(nameOf(label))) || [...this.#byNumber.keys()].some(cites);
    if (!isList || !isCitedAbove) return;
    const entries = lines.map(({ to }, index) => ({ from: lines[index - 1]?.to ?? titleAt!.index, to }));
    this.#lookAt(entries, (range) => ({ kind: 'entry', sources: [this.#sourceIn(range)] }));
  }

  #sourceIn({ from, to }: Range): Source | undefined {
    const line = this.#text.slice(from, to);
    const links = this.#parsed.links.filter((link) => link.from >= from && link.to <= to);
    const names = [
      ...(line.match(LABEL) ?? []),
      ...links.map(({ target }) => target),
      ...line.split(/[\s,:;()[\]*]+(?!\/)/),
      ...(line.match(/https?:\S+/) ?? []),
    ];
    return names.map((name) => this.#byName.get(nameOf(name))).find(Boolean);
  }
}

/** The addresses in HTML that a viewer would fetch by itself. */
function requestsIn(text: string, { from, to }: Range): (Range & { target: string })[] {
  const addresses = text
    .slice(from, to)
    .matchAll(/(?<=(?:\b(?:src|srcset|poster|data|background) ?= ?|url\()["']?)(?:https?:)?\/\/[^\s"'<>)]+/gi);
  return [...addresses].map(({ 0: target, index }) => ({
    from: from + index,
    to: from + index + target.length,
    target,
  }));
}

/** The form in which a label, a file's name or an address is looked up. */
function nameOf(written: string): string {
  const url = /^https?:/i.test(written) ? URL.parse(written) : null;
  return (url?.href.replace(/\/?(#.*)?$/, '') ?? written).normalize('NFC').toLowerCase();
}
