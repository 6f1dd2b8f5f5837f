import stopword from 'stopword';

const UNSPACED_SCRIPTS = ['Han', 'Hiragana', 'Katakana', 'Hangul', 'Thai', 'Lao', 'Khmer', 'Myanmar']
  .map((script) => `\\p{scx=${script}}`)
  .join('');
const UNSPACED_RUN = new RegExp(`([${UNSPACED_SCRIPTS}]+)`, 'gu');
/** Those scripts' letters all lie in these ranges, which are many times faster to rule out. */
const MAYBE_UNSPACED = /[\u0E00-\u1FFF\u2E80-\uFFFF]/;
const WORD = /[\p{L}\p{N}\p{M}]+/gu;
const IDEOGRAPH = /\p{sc=Han}/u;

/** The library's list lacks some of the words that questions are made of. */
const STOP_WORDS = new Set([...stopword.eng, 'does', 'when', 'why', 'whom', 'whose', 's', 't']);

/** Every term is one more scan of the index, and a search cannot be interrupted. */
const MAX_QUERY_TERMS = 64;

/** FTS5's tokenizer: splits words as `WORD` does, ignores case and accents, and stems English. */
export const TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'";

/** Text as it is indexed: in scripts written without spaces, each character becomes a word. */
export function indexedForm(text: string): string {
  const normal = text.normalize('NFKC');
  if (!MAYBE_UNSPACED.test(normal)) return normal;
  return normal.replaceAll(UNSPACED_RUN, (run) => ` ${Array.from(run).join(' ')} `);
}

/**
 * The telling terms of a question, each as an FTS5 phrase. Only letters and digits get through, so a question is never
 * read as query syntax.
 */
export function searchTerms(question: string): string[] {
  const words = question.normalize('NFKC').toLowerCase().match(WORD) ?? [];
  const terms = [...new Set(words.flatMap(termsOf))];
  const telling = terms.filter((term) => !STOP_WORDS.has(term));
  return (telling.length > 0 ? telling : terms).slice(0, MAX_QUERY_TERMS).map((term) => `"${term}"`);
}

function termsOf(word: string): string[] {
  // Splitting on a capturing group leaves the runs at the odd positions.
  return word
    .split(UNSPACED_RUN)
    .flatMap((part, position) => (position % 2 === 1 ? unspacedTerms(part) : [part]))
    .filter((term) => term !== '');
}

/** With no word boundaries to go by, each adjacent pair may be a word, and so may each ideograph. */
function unspacedTerms(run: string): string[] {
  const characters = Array.from(run);
  if (characters.length === 1) return characters;
  const pairs = characters.slice(1).map((character, previous) => `${characters[previous]} ${character}`);
  return [...pairs, ...characters.filter((character) => IDEOGRAPH.test(character))];
}
