import sqlite, { type Database, type Statement } from 'node-sqlite3-wasm';
import stopword from 'stopword';

const PASSAGES_PER_PAGE = 10;

/** How much FTS5 gathers before it writes a segment. More slows each term's lookup; less makes the index larger. */
const SEGMENT_BYTES = 4_000_000;

/** Merging segments costs more than an agent's few searches would gain, so it waits for the most that FTS5 allows. */
const MAX_SEGMENTS = 1999;

/**
 * Encodes bytes that are needed only for an insert. `Buffer.from` would take them from the same pool as the stored
 * passages, which would keep them in memory.
 */
const ENCODER = new TextEncoder();

interface Passage {
  name: string;
  page: number;
  text: string;
}

/** UTF-8 outside the heap is half the size of a string with one curly quote in it, and is never scanned for garbage. */
type StoredPassage = Omit<Passage, 'text'> & { bytes: Buffer };

/** Documents, held in memory as pages of passages and ranked with BM25. */
export class PassageIndex {
  readonly #database: Database = new sqlite.Database();
  readonly #insert: Statement;
  /** A passage's position here is its row in the database, which holds only terms. */
  readonly #passages: StoredPassage[] = [];
  readonly #documents = new Map<string, StoredPassage[]>();
  readonly #titles = new Map<string, string | undefined>();

  constructor() {
    // Every commit would make FTS5 write a segment. The index never outlives the process, so the transaction is opened
    // here and never committed.
    this.#database.exec(`
      CREATE VIRTUAL TABLE terms USING fts5(name, text, content='', tokenize="${TOKENIZER}");
      INSERT INTO terms (terms, rank)
        VALUES ('hashsize', ${SEGMENT_BYTES}), ('automerge', 0), ('crisismerge', ${MAX_SEGMENTS});
      BEGIN;
    `);
    this.#insert = this.#database.prepare('INSERT INTO terms (rowid, name, text) VALUES (?, ?, ?)');
  }

  get documentCount(): number {
    return this.#documents.size;
  }

  names(): string[] {
    return [...this.#documents.keys()];
  }

  title(name: string): string | undefined {
    return this.#titles.get(name);
  }

  /** Returns `undefined` for a name that is not a document's. */
  pageCount(name: string): number | undefined {
    return this.#documents.get(name)?.at(-1)?.page;
  }

  pageText(name: string, page: number): string {
    const passages = this.#documents.get(name) ?? [];
    return passages
      .filter((passage) => passage.page === page)
      .map(({ bytes }) => bytes.toString())
      .join('');
  }

  add(name: string, content: string, title?: string): void {
    const first = this.#passages.length;
    // Bytes are copied into WebAssembly much faster than the driver encodes a string.
    const indexedName = ENCODER.encode(indexedForm(name));
    for (const text of splitPassages(content)) {
      const row = this.#passages.length;
      const bytes = Buffer.from(text);
      const indexed = indexedForm(text);
      this.#insert.run([row, indexedName, indexed === text ? bytes : ENCODER.encode(indexed)]);
      this.#passages.push({ name, page: Math.floor((row - first) / PASSAGES_PER_PAGE) + 1, bytes });
    }
    this.#documents.set(name, this.#passages.slice(first));
    this.#titles.set(name, title);
  }

  /** The passages that best match a question, best first. Their documents' names count too. */
  search(question: string, limit: number): Passage[] {
    const expression = matchExpression(question);
    if (expression === undefined) return [];
    return this.#database
      .all('SELECT rowid FROM terms WHERE terms MATCH ? ORDER BY bm25(terms), rowid LIMIT ?', [expression, limit])
      .flatMap(({ rowid }) => this.#passages[Number(rowid)] ?? [])
      .map(({ name, page, bytes }) => ({ name, page, text: bytes.toString() }));
  }
}

export const MAX_PASSAGE_LENGTH = 600;

/** Where a passage may end, best first. */
const BOUNDARIES = ['\n\n', '.\n', '. ', '。', '\n', ' '];

/** Cuts a text into short passages that, joined, are exactly the text. */
export function* splitPassages(text: string): Generator<string> {
  let start = 0;
  while (text.length - start > MAX_PASSAGE_LENGTH) {
    const passage = upToBoundary(text.slice(start, start + MAX_PASSAGE_LENGTH));
    yield passage;
    start += passage.length;
  }
  yield text.slice(start);
}

function upToBoundary(window: string): string {
  for (const boundary of BOUNDARIES) {
    const at = window.lastIndexOf(boundary);
    if (at >= window.length / 2) return window.slice(0, at + boundary.length);
  }
  // Half a surrogate pair would not survive being stored as UTF-8.
  return window.isWellFormed() ? window : window.slice(0, -1);
}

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
const TOKENIZER = "porter unicode61 remove_diacritics 2 categories 'L* N* M*'";

/** Text as it is indexed: in scripts written without spaces, each character becomes a word. */
function indexedForm(text: string): string {
  const normal = text.normalize('NFKC');
  if (!MAYBE_UNSPACED.test(normal)) return normal;
  return normal.replaceAll(UNSPACED_RUN, (run) => ` ${Array.from(run).join(' ')} `);
}

/**
 * An FTS5 expression that matches any telling term of a question, or undefined if it has no terms.
 * Only letters and digits get through, so a question is never read as query syntax.
 */
function matchExpression(question: string): string | undefined {
  const words = question.normalize('NFKC').toLowerCase().match(WORD) ?? [];
  const terms = [...new Set(words.flatMap(termsOf))];
  if (terms.length === 0) return undefined;
  const telling = terms.filter((term) => !STOP_WORDS.has(term));
  return (telling.length > 0 ? telling : terms)
    .slice(0, MAX_QUERY_TERMS)
    .map((term) => `"${term}"`)
    .join(' OR ');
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
