import { sentenceStarts } from './evidence.ts';
import type { Found } from './find-citations.ts';
import { blankOut, rangeOf, type ParsedReport, type Range } from './parse-report.ts';

const MOST_SENTENCE_LENGTH = 1000;
/** A straight mark after a Latin letter or a digit is an apostrophe or means inches, and opens nothing. */
const QUOTED = new RegExp(
  [
    String.raw`(?<![\p{sc=Latin}\p{N}])"(?=\S)[^"]{1,600}"`,
    String.raw`(?<![\p{L}\p{N}])['‘](?=\p{L})(?:[^'‘’]|['’](?=\p{L})){1,600}['’](?![\p{L}\p{N}])`,
    '[“„”][^“„”]{1,600}[“”]',
    '[«»][^«»]{1,600}[«»]',
    '「[^「」]{1,600}」',
  ].join('|'),
  'gu',
);
/** Stands for a citation in the text that sentences are read from. */
const GAP = '\u200B';
/** Each quotation is looked for in the sources of this many citations at most. Only a model in a loop writes more. */
const MOST_VOUCHING = 20;

interface Sentence extends Range {
  citations: Found[];
  /** What it has in quotation marks. */
  quoted: string[];
}

/** The sentences of a model's text, and which citations belong to each. */
export class Sentences {
  /**
   * What the text has in quotation marks, with the citations that vouch for it: its sentence's, or else its
   * paragraph's.
   */
  readonly quotations: (Range & { words: string; citations: Found[] })[] = [];
  readonly #text: string;
  readonly #sentences: Sentence[] = [];

  constructor(text: string, { blocks, code, html }: ParsedReport, citations: Found[]) {
    // A link's words are part of its sentence.
    const kept = citations.map(
      ({ from, to, before = '' }, index) =>
        text.slice(citations[index - 1]?.to ?? 0, from) + before.padEnd(to - from, GAP),
    );
    this.#text = kept.join('') + text.slice(citations.at(-1)?.to ?? 0);
    // With citations turned into spaces, one that follows a full stop belongs to the sentence before it.
    const spaced = this.#text.replaceAll(GAP, ' ');
    const prose = blankOut(spaced, [...code, ...html], ' ');

    const paragraphs = blocks.map(({ from, to }) => {
      const quoted = [...prose.slice(from, to).matchAll(QUOTED)].map(rangeOf);
      const starts = sentenceStarts(
        blankOut(
          spaced.slice(from, to),
          quoted.map((each) => ({ from: each.from + 1, to: each.to - 2 })),
          'x',
        ),
      );
      const sentences = starts
        .map((start, index) => ({
          from: from + start,
          to: from + (starts[index + 1] ?? to - from),
          citations: [],
          quoted: [],
        }))
        .filter((sentence) => hasWords(spaced.slice(sentence.from, sentence.to).replace(/^\W*sources?/i, '')));
      for (const sentence of sentences) this.#sentences.push(sentence);
      return { sentences, quoted: quoted.map((each) => ({ from: from + each.from, to: from + each.to })) };
    });
    for (const citation of citations) this.#sentenceAt(citation)?.citations.push(citation);

    const citationsIn = (index: number): Found[] =>
      paragraphs[index]?.sentences.flatMap((sentence) => sentence.citations) ?? [];
    for (const [index, { quoted }] of paragraphs.entries()) {
      // A quotation that is set off as a block is often cited in the line that leads to it.
      const isSetOff = /> *$/.test(text.slice(blocks[index - 1]?.to, blocks[index]!.from));
      const inParagraph = citationsIn(isSetOff && citationsIn(index).length === 0 ? index - 1 : index);
      for (const range of quoted) {
        const words = plain(spaced.slice(range.from + 1, range.to - 1));
        const sentence = this.#sentenceAt(range);
        const vouching = sentence?.citations.length ? sentence.citations : inParagraph;
        sentence?.quoted.push(words);
        this.quotations.push({ ...range, words, citations: vouching.slice(0, MOST_VOUCHING) });
      }
    }
  }

  /** The sentence that a citation is for, or that a range is in, as plain text. */
  around(range: Range): string {
    const { from, to } = this.#sentenceAt(range) ?? range;
    const start = Math.max(from, Math.min(range.from, to) - MOST_SENTENCE_LENGTH / 2);
    return plain(this.#text.slice(start, Math.min(to, start + MOST_SENTENCE_LENGTH)));
  }

  /** The words since the sentence's last citation. In "A [1], while B [2]", the second source is only for B. */
  clauseBefore(citation: Range): string {
    const from = Math.max(this.#sentenceAt(citation)?.from ?? citation.from, citation.from - MOST_SENTENCE_LENGTH);
    return plain(
      this.#text
        .slice(from, citation.to)
        .split(new RegExp(`${GAP}+`))
        .findLast(hasWords) ?? '',
    );
  }

  quotedBy(citation: Range): string[] {
    return this.#sentenceAt(citation)?.quoted.slice(0, MOST_VOUCHING) ?? [];
  }

  /**
   * The last sentence that starts at or before `from`. So a citation on a line of its own, as after a list, belongs to
   * the sentence before it.
   */
  #sentenceAt({ from }: Range): Sentence | undefined {
    return this.#sentences.findLast((sentence) => sentence.from <= from);
  }
}

function hasWords(text: string): boolean {
  return /[\p{L}\p{N}]/u.test(text);
}

/** A sentence with no citations, and none of Markdown's marks for emphasis, headings and tables. */
function plain(text: string): string {
  const words = text.replaceAll(/\s+/g, ' ').replaceAll(new RegExp(` ?${GAP}+|\\*\\*`, 'g'), '');
  return words
    .replace(/^[#>| ]+/, '')
    .replace(/ ?\| ?$/, '')
    .trim()
    .toWellFormed();
}
