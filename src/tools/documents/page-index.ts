import sqlite, { type Database, type Statement } from 'node-sqlite3-wasm';
import { digestOf } from './kept-files.ts';
import type { Page } from './pages.ts';
import { indexedForm, TOKENIZER } from './search-terms.ts';

/** Raise this when the tables, the terms or the cutting of pages change. Indexes on disk are then built again. */
export const INDEX_VERSION = 1;

/** How much FTS5 gathers before it writes a segment. More slows each term's lookup; less makes the index larger. */
const SEGMENT_BYTES = 4_000_000;

/** Merging costs more than an agent's few searches gain, so it waits for this many segments of one size. */
const SEGMENTS_TO_MERGE = 64;

/** The texts have a table of their own, so that listing the pages does not read them. */
const TABLES = `
  PRAGMA auto_vacuum = FULL;
  CREATE TABLE documents (name TEXT PRIMARY KEY, entry TEXT NOT NULL) WITHOUT ROWID;
  CREATE TABLE pages (id INTEGER PRIMARY KEY, name TEXT NOT NULL, number INTEGER NOT NULL, digest TEXT NOT NULL);
  CREATE INDEX pages_in_order ON pages (name, number);
  CREATE TABLE texts (id INTEGER PRIMARY KEY, places TEXT NOT NULL, text BLOB NOT NULL);
  CREATE VIRTUAL TABLE terms USING fts5(name, subject, text, content='', tokenize="${TOKENIZER}");
  INSERT INTO terms (terms, rank)
    VALUES ('hashsize', ${SEGMENT_BYTES}), ('automerge', 0), ('crisismerge', ${SEGMENTS_TO_MERGE});
`;

/** No other connection writes to the file, and a half-written one is never kept, so it needs no journal. */
const SETTINGS = `
  PRAGMA locking_mode = EXCLUSIVE;
  PRAGMA journal_mode = OFF;
  PRAGMA synchronous = OFF;
  PRAGMA secure_delete = ON;
  PRAGMA cache_size = -16000;
`;

/** What the index knows of a file, whether or not it could be read. */
export interface DocumentEntry {
  /** The file's size, times and identity when it was read. Absent if it could change again without changing these. */
  stamp?: string;
  /** Of its bytes and of the way that they were read. */
  digest: string;
  /** Of its text. */
  length: number;
  title?: string;
  subject: string;
  /** What a warning calls each secret that was taken out of its text. */
  removedSecrets?: string[];
  /** Why it could not be read, and when that was found. It then has no pages. */
  failure?: { reason: string; at: number };
}

export interface PageKey {
  id: number;
  name: string;
  number: number;
  /** Of its text and its document's subject. */
  digest: string;
}

/** The pages of documents in a SQLite database, ranked with BM25. */
export class PageIndex {
  readonly #database: Database;
  readonly #statements = new Map<string, Statement>();
  readonly #entries = new Map<string, DocumentEntry>();
  #pages: PageKey[] | undefined;

  /** With no file it is in memory. A file must be this process's own, and be empty or hold an index. */
  constructor(file?: string) {
    this.#database = new sqlite.Database(file);
    this.#database.exec(SETTINGS);
    if (!this.#database.get('SELECT 1 FROM sqlite_schema')) this.#database.exec(TABLES);
    const rows = this.#rows<[string, DocumentEntry]>('name, json(entry)', 'documents');
    for (const [name, entry] of rows) this.#entries.set(name, entry);
  }

  /** By document name. */
  get entries(): ReadonlyMap<string, DocumentEntry> {
    return this.#entries;
  }

  /** Every page, in the order of names and numbers. */
  get pages(): PageKey[] {
    return (this.#pages ??= this.#rows<[number, string, number, string]>(
      'id, name, number, digest',
      '(SELECT * FROM pages ORDER BY name, number)',
    ).map(([id, name, number, digest]) => ({ id, name, number, digest })));
  }

  readPage({ id, number }: Pick<PageKey, 'id' | 'number'>): Page {
    const { places, text } = this.#prepared('SELECT places, text FROM texts WHERE id = ?').all([id])[0]!;
    return { number, text: Buffer.from(text as Uint8Array).toString(), places: JSON.parse(places as string) };
  }

  /** Adds a document, in place of any of that name. */
  put(name: string, entry: DocumentEntry, pages: Page[]): void {
    this.remove(name);
    this.putEntry(name, entry);
    for (const { number, text, places } of pages) {
      // Bytes are copied into WebAssembly much faster than the driver encodes a string.
      const bytes = Buffer.from(text);
      const page = [name, number, digestOf(entry.subject, bytes)];
      const id = this.#write('INSERT INTO pages (name, number, digest) VALUES (?, ?, ?)', page);
      this.#write('INSERT INTO texts VALUES (?, ?, ?)', [id, JSON.stringify(places), bytes]);
      const terms = [id, ...indexedColumns(name, entry.subject, text)];
      this.#write('INSERT INTO terms (rowid, name, subject, text) VALUES (?, ?, ?, ?)', terms);
    }
  }

  /** Changes what is known of a file, and leaves its pages. */
  putEntry(name: string, entry: DocumentEntry): void {
    this.#write('REPLACE INTO documents VALUES (?, ?)', [name, JSON.stringify(entry)]);
    this.#entries.set(name, entry);
  }

  remove(name: string): void {
    const entry = this.#entries.get(name);
    if (entry === undefined) return;
    const pages = this.#prepared('SELECT id, number FROM pages WHERE name = ? ORDER BY id').all([name]);
    for (const page of pages as { id: number; number: number }[]) {
      // FTS5 holds no text, so it must be told the words to forget. Its counts then equal those of a fresh index.
      const terms = [page.id, ...indexedColumns(name, entry.subject, this.readPage(page).text)];
      this.#write("INSERT INTO terms (terms, rowid, name, subject, text) VALUES ('delete', ?, ?, ?, ?)", terms);
      this.#write('DELETE FROM texts WHERE id = ?', [page.id]);
    }
    this.#write('DELETE FROM pages WHERE name = ?', [name]);
    this.#write('DELETE FROM documents WHERE name = ?', [name]);
    this.#entries.delete(name);
  }

  /** Writes the changes so far to the file. Each commit makes FTS5 write a segment, so there should be few. */
  commit(): void {
    if (this.#database.inTransaction) this.#database.exec('COMMIT');
  }

  close(): void {
    for (const statement of this.#statements.values()) statement.finalize();
    this.#statements.clear();
    this.#database.close();
  }

  /** The BM25 score of each page that has any of the terms, by page id. Its document's name and subject count too. */
  scorePages(terms: string[]): Map<number, number> {
    if (terms.length === 0) return new Map();
    // FTS5 refuses to rank inside an aggregate, and `LIMIT` keeps SQLite from merging the two queries.
    const matches = '(SELECT rowid AS id, -bm25(terms) AS score FROM terms WHERE terms MATCH ? LIMIT -1)';
    return new Map(this.#rows<[number, number]>('id, score', matches, [terms.join(' OR ')]));
  }

  /** For each passage, the sum of the weights of the terms that it has. A term weighs more the fewer pages have it. */
  scorePassages(terms: string[], passages: string[]): number[] {
    const scores = passages.map(() => 0);
    const scratch = new sqlite.Database();
    try {
      scratch.exec(`CREATE VIRTUAL TABLE passages USING fts5(text, content='', tokenize="${TOKENIZER}"); BEGIN`);
      for (const [row, text] of passages.entries()) {
        scratch.run('INSERT INTO passages (rowid, text) VALUES (?, ?)', [row, Buffer.from(indexedForm(text))]);
      }
      for (const term of terms) {
        const { count } = this.#prepared('SELECT count(*) AS count FROM terms WHERE terms MATCH ?').all([term])[0]!;
        const weight = Math.log((this.pages.length + 1) / (Number(count) + 0.5));
        for (const { rowid } of scratch.all('SELECT rowid FROM passages WHERE passages MATCH ?', [term])) {
          scores[Number(rowid)]! += weight;
        }
      }
      return scores;
    } finally {
      scratch.close();
    }
  }

  /** The driver is slow for each value that it hands over, so many rows are fetched as one JSON text. */
  #rows<Row>(columns: string, source: string, values: string[] = []): Row[] {
    const sql = `SELECT CAST(json_group_array(json_array(${columns})) AS BLOB) AS json FROM ${source}`;
    return JSON.parse(Buffer.from(this.#database.get(sql, values)!.json as Uint8Array).toString());
  }

  /** Returns the id of the last row inserted. */
  #write(sql: string, values: (string | number | Uint8Array)[]): number {
    if (!this.#database.inTransaction) this.#database.exec('BEGIN');
    this.#pages = undefined;
    return Number(this.#prepared(sql).run(values).lastInsertRowid);
  }

  #prepared(sql: string): Statement {
    if (!this.#statements.has(sql)) this.#statements.set(sql, this.#database.prepare(sql));
    return this.#statements.get(sql)!;
  }
}

function indexedColumns(...texts: string[]): Buffer[] {
  return texts.map((text) => Buffer.from(indexedForm(text)));
}

/** Whether an error came from the database, as when its file is damaged or its disk is full. */
export function isDatabaseError(error: unknown): boolean {
  return error instanceof sqlite.SQLite3Error;
}
