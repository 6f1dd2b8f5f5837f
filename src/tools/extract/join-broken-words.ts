const PAGE_BREAK = '\f';
const SOFT_HYPHEN = '\u00AD';

const WORD = /[\p{L}\p{M}\d]+(?:-[\p{L}\p{M}\d]+)*/gu;

/** A word, a hyphen at the end of its line, and the rest of the word with any punctuation that follows it. */
const BROKEN_WORD =
  /(?<![\p{L}\p{M}\d-])([\p{L}\p{M}\d][\p{L}\p{M}\d-]*)([-\u00AD]) *([\n\f]) *([\p{L}\p{M}\d]+(?:-[\p{L}\p{M}\d]+)*)((?:(?![-\u00AD]\s)\S)*)(?:[ \n]|(?=\f)|$)/gu;

/** English words that start or end a hyphenated compound far more often than they are a syllable. */
const FIRST_HALVES = new Set('self well cross half ill high low long short large small real open'.split(' '));
const SECOND_HALVES = new Set(
  'based known related specific dependent oriented driven level scale term free like aware friendly up'.split(' '),
);
const SUFFIXES =
  /^(?:e[rdn]s?|est|ings?|ly|ish(?:ly|ness)?|ness(?:es)?|less|i[sz](?:e[sd]?|ing|ations?)|is[mt]\w*|it(?:y|ies)|ages?)$/;

/** After these a hyphen stands for a word that is yet to come, as in "pre- and post-war". */
const CONJUNCTIONS = new Set(['and', 'or', 'to', 'und', 'oder', 'bzw']);

/**
 * Makes whole the words that a PDF's pages break at a line's end, and spells out ligatures such as ﬁ, so that a search
 * finds them. A word moves up to the line and the page that it starts on.
 */
export function joinBrokenWords(pages: string[]): string[] {
  const text = pages
    .map((page) => page.replaceAll(PAGE_BREAK, '\n').trim())
    .join(PAGE_BREAK)
    .replaceAll(/[\uFB00-\uFB06]/g, (ligature) => ligature.normalize('NFKC'))
    .replaceAll(/[\u2010\u2011]/g, '-');
  const vocabulary = new Set(text.replaceAll(BROKEN_WORD, ' ').toLowerCase().match(WORD));
  return text
    .replaceAll(BROKEN_WORD, (whole, start: string, hyphen: string, gap: string, end: string, punctuation: string) => {
      // A page often opens with a running head or its number, which is not the rest of the word.
      if (gap === PAGE_BREAK && !/^\p{Ll}/u.test(end)) return whole;
      const joint = hyphen === SOFT_HYPHEN ? '' : jointBetween(start, end, vocabulary);
      return joint === undefined ? whole : `${start}${joint}${end}${punctuation}${gap}`;
    })
    .replaceAll(SOFT_HYPHEN, '')
    .split(PAGE_BREAK);
}

/**
 * Nothing in a PDF tells "exam-ine" from "well-known", so the best evidence is how the document spells the word
 * elsewhere. Returns `undefined` if the two are separate words.
 */
function jointBetween(start: string, end: string, vocabulary: Set<string>): '' | '-' | undefined {
  const isUsed = (word: string) => vocabulary.has(word.toLowerCase());
  const left = start.slice(start.lastIndexOf('-') + 1);
  const [right = ''] = end.split('-');
  if (left === '') return undefined;
  if (/\d$/.test(left) || /^\d/.test(right)) return /\p{L}/u.test(start) || /^\p{Ll}/u.test(end) ? '-' : undefined;
  if (isUsed(start + end)) return '';
  if (isUsed(`${start}-${end}`)) return '-';
  if (isUsed(left + right)) return '';
  const isInCompound = left !== start || right !== end;
  if (CONJUNCTIONS.has(end) && !isInCompound) return undefined;
  // A capital starts a new word, as in "non-European", and follows an abbreviation, as in "DNA-binding".
  if (left.length === 1 || /\p{Ll}-\p{Lu}|\p{Lu}{2}-\p{Ll}/u.test(`${left}-${right}`)) return '-';
  if (SUFFIXES.test(right)) return '';
  if (FIRST_HALVES.has(left.toLowerCase()) || (SECOND_HALVES.has(right) && !/^(?:un|in|dis|a)$/i.test(left)))
    return '-';
  // "state-of-the-art" is broken at one of its own hyphens, since typesetters avoid adding another.
  if (isInCompound) return '-';
  return [left, right].every((half) => half.length > 3 && isUsed(half)) ? '-' : '';
}
