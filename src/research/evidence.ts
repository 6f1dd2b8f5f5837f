import stopword from 'stopword';
import type { Passage } from './notebook.ts';

/** The part of a source that best matches a claim. */
export interface Evidence {
  /** The page, slide, sheet or heading that the quotation begins in. */
  place: string | null;
  /**
   * Empty if nothing that was read shares a word with the claim. `context.after` is then the start of what was read.
   */
  quotation: string;
  /** What the tool gave just before the quotation, and just after it. */
  context: { before: string; after: string };
  /**
   * `weak` if the source has too few of the claim's words. `unchecked` if words cannot tell: the claim has none to go
   * by, or is in another script than the source.
   */
  match: 'matched' | 'weak' | 'unchecked';
}

/** A sentence of a passage, or a piece of a long one. */
interface Piece {
  passage: Passage;
  from: number;
  to: number;
  terms: Set<string>;
  /** Its words and numbers alone, once they have been asked for. */
  words?: string;
}

const MOST_QUOTED = 320;
const CONTEXT_LENGTH = 500;
/** A second sentence is quoted only if the two match this much better than the best one alone. */
const WORTH_A_SECOND = 1.2;
/** A citation is weak if the quotation and its neighbours hold a smaller share of the claim's terms than this. */
const LEAST_SHARE = 0.25;
/** Words that begin alike for this long count as one, which stands in for a stemmer in any language. */
const STEM_LENGTH = 5;

const UNSPACED = String.raw`\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\p{scx=Thai}`;
const WORD = new RegExp(
  String.raw`([[${UNSPACED}]&&[\p{L}\p{M}]]+)|\d+(?:[.,]\d+)*|[[\p{L}\p{M}]--[${UNSPACED}]]+`,
  'gv',
);
const ENGLISH = [...stopword.eng, ...'does when why not its will may according source'.split(' ')];
/**
 * A claim is matched without the common words of its language, which is taken to be the one that it has the most of.
 */
const COMMON_WORDS = [
  ENGLISH,
  ...(['deu', 'fra', 'spa', 'ita', 'porBr', 'nld', 'swe', 'pol', 'rus', 'tur'] as const).map((code) => stopword[code]),
].map((words) => new Set(words));
/** A word, a character of a script with no spaces, or a number with its sign and its decimal point. */
const TOKEN = new RegExp(
  String.raw`(?:(?<![\p{L}\p{N}])-)?\d+(?:[.,]\d+)*|[[${UNSPACED}]&&\p{L}]|[[\p{L}\p{M}]--[${UNSPACED}]]+`,
  'gv',
);
const SCRIPTS = [
  /[a-z]/gi,
  /\p{sc=Cyrillic}/gu,
  /\p{sc=Greek}/gu,
  /\p{sc=Arabic}/gu,
  /\p{sc=Hebrew}/gu,
  /\p{sc=Devanagari}/gu,
  new RegExp(`[${UNSPACED}]`, 'gu'),
];

/** A full stop ends no sentence before a small letter, or after an initial or a usual abbreviation. */
const SENTENCE_END =
  /[.!?](?<!\b(?:\p{Lu}|Mrs?|Ms|Dr|St|vs|al|Fig|No|pp?|e\.g|i\.e)\.)["'”’)*_]*\s+(?!\s|\p{Ll})|[。！？][」』”]?\s*|\n\s*\n\s*|\n(?=[-*#|]|\d+\. )|\n(?<=^#.{1,200}\n)/gmu;

/** Where each sentence of a text begins. */
export function sentenceStarts(text: string): number[] {
  return [0, ...[...text.matchAll(SENTENCE_END)].map(({ 0: end, index }) => index + end.length)].filter(
    (at) => at === 0 || at < text.length,
  );
}

/** The words of a claim that are worth matching: all but the common words of its language. */
export function termsOfClaim(claim: string): Set<string> {
  const words = claim.toLowerCase().match(/\p{L}+/gu) ?? [];
  const counts = COMMON_WORDS.map((common) => words.filter((word) => common.has(word)).length);
  return termsOf(claim, COMMON_WORDS[counts.indexOf(Math.max(...counts))]);
}

/**
 * The words of a text, in a form that can be compared. Scripts with no spaces give each pair of characters. The
 * document search splits words in another way, which has to match SQLite's tokenizer. Here a number must keep its
 * decimal point, and words are stemmed without SQLite.
 */
function termsOf(text: string, leftOut?: Set<string>): Set<string> {
  const terms = new Set<string>();
  for (const [word, unspaced] of text.normalize('NFKC').toLowerCase().matchAll(WORD)) {
    if (unspaced) {
      const pairs = Array.from(word, (character, at) => character + (word[at + 1] ?? '')).slice(
        0,
        word.length - 1 || 1,
      );
      // Pairs of hiragana are mostly grammar.
      for (const pair of pairs) if (/\P{sc=Hiragana}/u.test(pair)) terms.add(pair);
    } else if (/^\d/.test(word)) terms.add(word.replaceAll(',', ''));
    else if (word.length > 1 && !leftOut?.has(word)) terms.add(word.replace(/(?<=...)s$/, '').slice(0, STEM_LENGTH));
  }
  return terms;
}

/** All that was read of one source. */
export class SourceText {
  readonly #passages: Passage[];
  readonly #pieces: Piece[];
  /** For each term, the places in `#pieces` that hold it. */
  readonly #holders = new Map<string, number[]>();
  #words?: string[];

  constructor(passages: Passage[]) {
    this.#passages = passages;
    this.#pieces = passages.flatMap(piecesOf);
    for (const [index, { terms }] of this.#pieces.entries()) {
      for (const term of terms) {
        if (this.#holders.has(term)) this.#holders.get(term)!.push(index);
        else this.#holders.set(term, [index]);
      }
    }
  }

  /**
   * Whether the source has these words in this order, whatever their case and punctuation. A gap may stand for any
   * text.
   */
  says(quoted: string): boolean {
    this.#words ??= this.#passages.map(({ text }) => wordsOf(text));
    const parts = quoted
      .replaceAll(/\[(\p{L})\](?=\p{L})/gu, '$1')
      .split(/…|\.{3}|\[[^\]]*]/)
      .map(wordsOf)
      .filter((part) => part.trim() !== '');
    return this.#words.some((text) => {
      let at = 0;
      return parts.every((part) => {
        const found = text.indexOf(part, at);
        at = found + part.length - 1;
        return found !== -1;
      });
    });
  }

  /**
   * `quoted` is what the claim has in quotation marks. A piece that holds such words is the one that the reader wants.
   */
  evidenceFor(claim: string, quoted: string[] = []): Evidence {
    const terms = [...termsOfClaim(claim)].filter((term) => this.#holders.has(term));
    const holders = new Set(terms.flatMap((term) => this.#holders.get(term)!));
    const exact = quoted
      .filter((words) => this.says(words))
      .map(wordsOf)
      .filter((words) => words.trim() !== '');
    const holdsQuoted = (pieces: Piece[]): boolean => {
      const text = pieces
        .map((piece) => (piece.words ??= wordsOf(textOf([piece]))))
        .join('')
        .replaceAll('  ', ' ');
      return exact.some((words) => text.includes(words));
    };
    const scoreOf = (pieces: Piece[]): number => {
      const shared = terms.filter((term) => pieces.some((piece) => piece.terms.has(term)));
      const score = shared.reduce(
        (sum, term) => sum + Math.log(1 + this.#pieces.length / this.#holders.get(term)!.length),
        0,
      );
      const isQuoted = exact.length > 0 && holdsQuoted(pieces);
      return (score * (isQuoted ? 10 : 1)) / (pieces.length > 1 ? WORTH_A_SECOND : 1);
    };

    let best = { at: 0, pieces: this.#pieces.slice(0, 1), score: 0 };
    for (const at of [...holders].sort((a, b) => a - b)) {
      const [piece, next] = this.#pieces.slice(at, at + 2) as [Piece, Piece?];
      const fits =
        next?.passage === piece.passage && next.to - piece.from <= MOST_QUOTED && placeOf(next) === placeOf(piece);
      for (const pieces of fits ? [[piece], [piece, next]] : [[piece]]) {
        const score = scoreOf(pieces);
        if (score > best.score) best = { at, pieces, score };
      }
    }

    const [first, last] = [best.pieces[0], best.pieces.at(-1)];
    if (!first || !last) return { place: null, quotation: '', context: { before: '', after: '' }, match: 'unchecked' };
    const { text } = first.passage;
    // Nothing matched. Quoting the source's first sentence would look like evidence, and its page like the page of the
    // fact, so neither is given.
    if (best.score === 0 && this.#pieces.length > 1) {
      const after = text.slice(0, 2 * CONTEXT_LENGTH).toWellFormed();
      return { place: null, quotation: '', context: { before: '', after }, match: matchOf(claim, after) };
    }
    const before = text.slice(Math.max(0, first.from - CONTEXT_LENGTH), first.from).toWellFormed();
    const after = text.slice(last.to, last.to + CONTEXT_LENGTH).toWellFormed();
    return {
      place: placeOf(first),
      quotation: textOf(best.pieces).replaceAll(/\s+/g, ' ').replace(/^#+ /, ''),
      context: {
        before: first.from > CONTEXT_LENGTH ? before.replace(/^\S{0,30}/, '…') : before,
        after: last.to + CONTEXT_LENGTH < text.length ? after.replace(/\S{0,30}$/, '…') : after,
      },
      match: matchOf(claim, `${first.passage.title ?? ''} ${before}${textOf(best.pieces)}${after}`),
    };
  }
}

function matchOf(claim: string, around: string): Evidence['match'] {
  const [terms, near] = [termsOfClaim(claim), termsOf(around)];
  const shared = [...terms].filter((term) => near.has(term)).length;
  if (terms.size === 0) return 'unchecked';
  if (shared >= Math.min(2, Math.ceil(terms.size / 3)) && shared / terms.size >= LEAST_SHARE) return 'matched';
  return scriptOf(claim) === scriptOf(around) ? 'weak' : 'unchecked';
}

/** A character of a script with no spaces says about as much as three letters. */
function scriptOf(text: string): number {
  const counts = SCRIPTS.map((script) => (text.match(script)?.length ?? 0) * (script === SCRIPTS.at(-1) ? 3 : 1));
  return counts.indexOf(Math.max(...counts));
}

function piecesOf(passage: Passage): Piece[] {
  const { text, places = [] } = passage;
  const starts = [...new Set([...sentenceStarts(text), ...places.map(({ from }) => from)])].sort((a, b) => a - b);
  const pieces: Piece[] = [];
  for (const [index, start] of starts.entries()) {
    const end = starts[index + 1] ?? text.length;
    for (let from = start, to = start; from < end; from = to) {
      to = end - from <= MOST_QUOTED ? end : from + breakIn(text.slice(from, from + MOST_QUOTED));
      const words = text.slice(from, to);
      const lead = words.length - words.trimStart().length;
      if (words.trim() !== '')
        pieces.push({ passage, from: from + lead, to: from + words.trimEnd().length, terms: termsOf(words) });
    }
  }
  return pieces;
}

/**
 * Where to split a stretch that is too long to quote. Text with no full stops is mostly the rows of a table, so that is
 * split after its first line, unless the line is very short.
 */
function breakIn(text: string): number {
  const isRows = /^.{20,}\n.*[:|]/.test(text);
  const at = isRows ? text.indexOf('\n') : Math.max(text.lastIndexOf('\n'), text.lastIndexOf(' '));
  return at > 0 ? at + 1 : text.length - (text.isWellFormed() ? 0 : 1);
}

function textOf(pieces: Piece[]): string {
  return pieces[0]!.passage.text.slice(pieces[0]!.from, pieces.at(-1)!.to);
}

function placeOf({ passage, from }: Piece): string | null {
  return passage.places?.findLast((place) => place.from <= from)?.label ?? null;
}

/** Each word and number has a space on both sides, so that "safe" is not found in "unsafe", nor 5 in -5 or in 1.5. */
function wordsOf(text: string): string {
  return ` ${(text.normalize('NFKC').toLowerCase().replaceAll('−', '-').match(TOKEN) ?? []).join(' ')} `;
}
