import {
  ADDRESS,
  LABEL,
  LOCATOR,
  MAY_NAME_A_WORK,
  lookupKeyOf,
  readBracket,
  VENDOR_MARK,
  VENDOR_NAME,
  WHOLE_LABEL,
  type SourceNames,
} from './citation-forms.ts';
import type { Source } from './notebook.ts';
import { readOwnList, type OwnList } from './own-list.ts';
import { BLANK, blankOut, rangeOf, type Link, type ParsedReport, type Range } from './parse-report.ts';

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
  /**
   * If a source that was read holds all these words, the model may be quoting it. The finding is then of this kind, or
   * none.
   */
  ifRead?: { words: string[]; kind?: 'unclear' };
}

type Verdict = Omit<Found, keyof Range>;

const UNVERIFIED: Verdict = { kind: 'citation', sources: [undefined] };
const UNCLEAR: Verdict = { kind: 'unclear', sources: [] };

const SQUARE = /\\?[[【［](?:[^[\]【】［］\n]|[[【][^[\]【】\n]{0,80}[\]】]){1,200}[\]】］]/g;
const INNER_SQUARE = /\[[^[\]\n]{1,80}]/g;
const ROUND = /[(（][^()（）\n]{1,200}[)）]/g;
/** Words after which a number in brackets is a value, as in "the result is [1]", and not a citation. */
const BEFORE_VALUE =
  /(?:[=:∈→はがを是为]|\b(?:in|is|are|was|be|of|to|as|at|by|from|and|or|the|(?:return|give|equal|print|output|dimension)s?|shape|size|range|array|list|index))\s*$/i;
/** A model counts its sources from 1, so a larger number in brackets is more likely a value. */
const MOST_LIKELY_NUMBER = 50;

/** Finds the citations in a model's Markdown, in order. No two overlap. */
export function findCitations(text: string, parsed: ParsedReport, names: SourceNames): Found[] {
  return new CitationSearch(text, parsed, names).run();
}

/**
 * Searches for the surest kinds of citation first. What one search finds is blanked out, so that the next cannot find
 * it again.
 */
class CitationSearch {
  readonly #text: string;
  readonly #parsed: ParsedReport;
  readonly #names: SourceNames;
  readonly #ownList: OwnList;
  readonly #found: Found[] = [];
  #unread: string;

  constructor(text: string, parsed: ParsedReport, names: SourceNames) {
    this.#text = text;
    this.#unread = text;
    this.#parsed = parsed;
    this.#names = names;
    this.#ownList = readOwnList(text, parsed, names);
  }

  run(): Found[] {
    const { code, links, html, maths, definitions } = this.#parsed;
    const linksOf = (kind: Link['kind']): Link[] => links.filter((link) => link.kind === kind);
    this.#lookAt(this.#ownList.entries, ({ source }) => ({ kind: 'entry', sources: [source] }));
    this.#lookAt(linksOf('image'), (link) => this.#judgeImage(link));
    this.#lookAt(linksOf('link'), (link) => this.#judgeLink(link));
    this.#lookAt(code, (range) => this.#judgeCode(range));

    this.#unread = blankOut(this.#unread, code);
    this.#lookFor(ROUND, (inside) => this.#judgeLabels(inside, { isRound: true }));
    for (const pattern of [SQUARE, INNER_SQUARE]) this.#lookFor(pattern, (inside) => this.#judgeLabels(inside));
    this.#lookFor(LABEL, (_, { from, to }) => this.#judgeBareLabel(this.#text.slice(from, to)));
    const requests = html.flatMap((range) => requestsIn(this.#text, range));
    this.#lookAt(requests, ({ target }) => ({ ...UNVERIFIED, ifRead: { words: [target] } }));

    // Inside HTML, maths and links, only a label is taken for a citation. Labels have been found by now, so these
    // ranges are blanked out.
    const heads = [...definitions].map(([name, { from }]) => ({
      from,
      to: this.#text.indexOf(':', from + name.length),
    }));
    this.#unread = blankOut(this.#unread, [...html, ...maths, ...heads, ...linksOf('link'), ...linksOf('image')]);
    this.#lookFor(VENDOR_MARK, () => UNVERIFIED);
    this.#lookFor(ROUND, (inside, range) => this.#judgeNames(inside, range, { isRound: true }));
    this.#lookFor(SQUARE, (inside, range) => this.#judgeNames(inside, range) ?? this.#judgeNumbers(inside, range));
    this.#lookAt(linksOf('address'), (link) => this.#judgeLink(link));
    this.#lookFor(MAY_NAME_A_WORK, () => UNCLEAR);
    return this.#found.sort((a, b) => a.from - b.from);
  }

  /** `judge` is given a match without its first and last character, which are mostly its brackets. */
  #lookFor(pattern: RegExp, judge: (inside: string, range: Range) => Verdict | undefined): void {
    const inside = ({ from, to }: Range): string => this.#unread.slice(from, to).replaceAll(/^\\?.|\\?.$/g, '');
    this.#lookAt([...this.#unread.matchAll(pattern)].map(rangeOf), (range) => judge(inside(range).trim(), range));
  }

  #lookAt<Item extends Range>(items: Item[], judge: (item: Item) => Verdict | undefined): void {
    const count = this.#found.length;
    for (const item of items) {
      const { from, to } = item;
      const verdict = this.#unread.slice(from, to).includes(BLANK) ? undefined : judge(item);
      if (verdict) this.#found.push({ from, to, ...verdict });
    }
    this.#unread = blankOut(this.#unread, this.#found.slice(count));
  }

  /** Real labels that are alone in backticks are a citation all the same. */
  #judgeCode({ from, to }: Range): Verdict | undefined {
    const written = this.#text.slice(from, to);
    const verdict = /^`\[[\w, [\]]+]`$/.test(written) ? this.#judgeLabels(written.slice(2, -2)) : undefined;
    return verdict?.sources.every(Boolean) && !verdict.after ? verdict : undefined;
  }

  #judgeLabels(inside: string, { isRound = false } = {}): Verdict | undefined {
    const { labels, named, unknown, rest } = readBracket(inside, this.#names);
    const sources = labels.map((label) => this.#names.get(lookupKeyOf(label)));
    // If the brackets hold other words too, they are left alone here. The later search for bare labels replaces only
    // the label.
    if (labels.length === 0 || (rest !== '' && (isRound || !inside.replace(/^\W+/, '').startsWith(labels[0]!))))
      return undefined;
    if (!sources.some(Boolean)) {
      // With no square brackets, or with another length than ours, it may be a part's number.
      if (rest !== '' || (isRound && !inside.includes('['))) return undefined;
      if (!labels.some((label) => WHOLE_LABEL.test(label))) return { ...UNCLEAR, ifRead: { words: labels } };
    }
    const all = [...sources, ...named, ...unknown.map(() => undefined)];
    return { kind: 'citation', sources: all, after: rest === '' ? undefined : `(${rest})` };
  }

  #judgeBareLabel(label: string): Verdict | undefined {
    const source = this.#names.get(lookupKeyOf(label));
    if (source) return { kind: 'citation', sources: [source] };
    return WHOLE_LABEL.test(label) ? { ...UNCLEAR, ifRead: { words: [label] } } : undefined;
  }

  /**
   * Flags a remote image, unless a source gave its address. A viewer fetches images without a click, so a malicious
   * page could tell the model to leak what it knows through an image's address.
   */
  #judgeImage({ text, target }: Link): Verdict | undefined {
    const isLocal = /^(?:data:|(?![/\\]{2})[^:&\\]*$)/i.test(target);
    return isLocal ? undefined : { ...UNVERIFIED, before: text, ifRead: { words: [target] } };
  }

  #judgeLink(link: Link): Verdict | undefined {
    const { kind, text, target } = link;
    const byLabel = this.#judgeLabels(text);
    if (byLabel) return byLabel;
    const isMark = /^[\\[^]*(?:\d{1,3}|source ?\d*)[\\\]]*$/i.test(text);
    const isOnlyMark = isMark && this.#endsClaim(link) && !BEFORE_VALUE.test(this.#before(link));
    const source = this.#names.get(lookupKeyOf(target));
    const shown = kind === 'address' ? this.#text.slice(link.from, link.to) : text;
    if (source) return { kind: 'citation', sources: [source], before: isOnlyMark ? undefined : shown };
    if (!/^(?:https?:)?\/\//i.test(target)) return undefined;
    const ifRead = { words: [target.replace(/\/$/, '')] };
    return isOnlyMark ? { ...UNVERIFIED, ifRead: { ...ifRead, kind: 'unclear' } } : { ...UNCLEAR, ifRead };
  }

  /** Files, addresses or authors, in brackets. */
  #judgeNames(inside: string, range: Range, { isRound = false } = {}): Verdict | undefined {
    if (VENDOR_NAME.test(inside)) return !isRound || this.#endsClaim(range) ? UNVERIFIED : UNCLEAR;
    const { named, unknown, rest } = readBracket(inside, this.#names);
    const isSaidToBeSource = /^(?:sources?|出典|来源) ?[:：]/i.test(inside);
    if (rest !== '' || named.length + unknown.length === 0) return isSaidToBeSource ? UNCLEAR : undefined;

    const words = unknown.flat();
    const hasAuthor = unknown.some((each) => each.length > 1);
    const isAddress = ADDRESS.test(inside.replaceAll(/^<|>$/g, ''));
    // In round brackets, a file's name or an address is more often what the sentence is about.
    const isCitation = !isRound || isSaidToBeSource || hasAuthor || inside.search(LOCATOR) !== -1;
    if (named.length > 0) {
      return isCitation || isAddress
        ? { kind: 'citation', sources: [...named, ...unknown.map(() => undefined)] }
        : undefined;
    }
    if (!isCitation)
      return isAddress || /\.(?:pdf|docx?)$/i.test(inside) ? { ...UNCLEAR, ifRead: { words } } : undefined;
    if (!isSaidToBeSource && !hasAuthor && !this.#endsClaim(range)) return UNCLEAR;
    return { ...UNVERIFIED, ifRead: { words, kind: isAddress ? undefined : 'unclear' } };
  }

  /**
   * Judges a number in brackets. The model cannot know the numbers that the report will give its sources, so one that
   * it wrote itself would point at the wrong source.
   */
  #judgeNumbers(inside: string, range: Range): Verdict | undefined {
    const names = inside
      .replace(/^\[(\d+)]$/, '$1')
      .replaceAll(LOCATOR, '')
      .replace(/, *$/, '')
      .split(/[,;–-] ?/);
    if (!names.every((name) => /^\^?S?[1-9]\d{0,2}$/.test(name))) return undefined;
    const numbers = names.map((name) => Number(name.replace(/\D+/, '')));
    const isLikely = new Set(numbers).size === numbers.length && Math.max(...numbers) <= MOST_LIKELY_NUMBER;

    const before = this.#before(range);
    const isFootnote = inside.startsWith('^');
    const isAtClaimEnd = this.#endsClaim(range);
    const mayBeValue = !isFootnote && (!isLikely || BEFORE_VALUE.test(before));
    const mayBeIndex = !isFootnote && /[\w)](?:\[\w*])*$/.test(before.replaceAll(/\[S\w+]/g, ' '));
    const own = /[-–]/.test(inside) ? [undefined] : numbers.map((number) => this.#ownList.byNumber.get(String(number)));
    if (own.every(Boolean) && !mayBeValue && (isAtClaimEnd || !mayBeIndex)) return { kind: 'citation', sources: own };

    if (isFootnote) return this.#parsed.definitions.has(inside) ? UNCLEAR : UNVERIFIED;
    if (mayBeIndex) return isAtClaimEnd && names.length === 1 ? UNCLEAR : undefined;
    if (names.length > 1) return mayBeValue || !isAtClaimEnd ? undefined : UNCLEAR;
    return isAtClaimEnd && !mayBeValue ? UNVERIFIED : UNCLEAR;
  }

  #before({ from }: Range, length = 20): string {
    return this.#text.slice(Math.max(0, from - length), from);
  }

  /**
   * Whether words come before the range in its line, and the end of a clause comes after it or after its neighbours.
   */
  #endsClaim(range: Range): boolean {
    const before = this.#before(range, 200).replace(/^[^]*[\n|]/, '');
    const after = this.#text.slice(range.to, range.to + 200).replace(/^(?: ?[[【][^\]】\n]{1,20}[\]】])*/, '');
    const followsSentence = /[.!?。]["”]? ?(?:\[[^\]]{1,20}] ?)*$/.test(before);
    return /\p{L}/u.test(before) && (followsSentence || /^[*_ ]*(?:[.,;!?)](?:\s|$)|[。、，|\r\n]|$)/.test(after));
  }
}

/** The addresses in HTML that a viewer would fetch by itself: those in any tag but a link. */
function requestsIn(text: string, { from, to }: Range): (Range & { target: string })[] {
  return [...text.slice(from, to).matchAll(/<(?!a\b)[a-z][^<>]*>/gi)].flatMap((tag) =>
    [...tag[0].matchAll(/(?<!xmlns(?::\w+)?=["']?(?:https?:)?)(?:https?(?::|&#)|\/\/)[^\s"'<>)]+/gi)].map(
      ({ 0: target, index }) => {
        const at = from + tag.index + index;
        return { from: at, to: at + target.length, target };
      },
    ),
  );
}
