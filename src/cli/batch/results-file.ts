import { stat } from 'node:fs/promises';
import { extname } from 'node:path';
import papa from 'papaparse';
import writeFileAtomic from 'write-file-atomic';
import type { BatchResult } from '../../client/batch-result.ts';
import { printableText } from '../../client/best-text.ts';
import { invalidInput } from '../../core/errors.ts';
import type { BatchFile, BatchRow } from './read-batch-file.ts';

const FORMAT_BY_EXTENSION: Record<string, 'csv' | 'jsonl'> = { '.csv': 'csv', '.jsonl': 'jsonl', '.ndjson': 'jsonl' };
const COLUMNS = [
  'line',
  'id',
  'prompt',
  'kind',
  'output',
  'reason',
  'error',
  'partial',
  'tokens',
  'cost',
  'estimated',
  'runId',
] as const;
/** The parser's own pattern misses a formula of several lines, one after a space, and the full-width signs. */
const FORMULA = /^(\s*[=+\-@＝＋－＠]|[\t\r\n])/;
/** Without it Excel reads UTF-8 as the machine's old code page. */
const BYTE_ORDER_MARK = '\uFEFF';
const SAVE_EVERY_MS = 500;
/** A large file is written less often, so that it takes at most this share of the time. */
const SHARE_FOR_SAVING = 0.1;

/** What the command writes of one input. */
export type ResultRow = Record<(typeof COLUMNS)[number], unknown> &
  Pick<BatchResult, 'index' | 'kind' | 'reason' | 'error'> & { line: number; extra?: BatchRow['extra'] };

export function resultRowOf(result: BatchResult<unknown>, { line, id, prompt, extra }: BatchRow): ResultRow {
  const { index, kind, output, reason, error, run } = result;
  return {
    index,
    line,
    id: id ?? null,
    prompt: prompt ?? null,
    kind,
    output,
    reason,
    error,
    partial: (kind === 'none' && run && printableText(run)) || null,
    tokens: run?.usage.totalTokens ?? null,
    cost: run?.usage.cost ?? null,
    estimated: run?.usage.estimated ?? null,
    runId: run?.runId ?? null,
    ...(Object.keys(extra).length > 0 && { extra }),
  };
}

/** Refuses, before any time is spent, a name that says no format and one that would replace the questions. */
export async function checkResultsPath(path: string, questionsPath: string): Promise<void> {
  if (formatOf(path) === undefined)
    throw invalidInput(`--out "${path}" must end in .csv or .jsonl, to say its format.`);
  const [out, questions] = await Promise.all([path, questionsPath].map((each) => stat(each).catch(() => undefined)));
  if (out && out.ino === questions?.ino && out.dev === questions.dev) {
    throw invalidInput('--out names the file of questions, which carrying the batch on needs. Give another.');
  }
}

/**
 * The results so far, in the order of the inputs. The file is replaced whole and never appended to. So neither a crash
 * nor a second process on the same batch can leave a row twice, or half of one.
 */
export class ResultsFile {
  readonly #path: string;
  readonly #questions: BatchFile;
  readonly #leastRows: number;
  readonly #rows: ResultRow[] = [];
  #saving: Promise<unknown> = Promise.resolve();
  #timer?: NodeJS.Timeout;
  #pauseMs = SAVE_EVERY_MS;

  /** A batch that is carried on already has `leastRows` in its file, which is left alone until they have been read again. */
  constructor(path: string, questions: BatchFile, leastRows: number) {
    this.#path = path;
    this.#questions = questions;
    this.#leastRows = leastRows;
  }

  add(row: ResultRow): void {
    if (this.#rows.push(row) < this.#leastRows) return;
    // A write that fails, as when a spreadsheet has the file open, is tried again. Only the last one must succeed.
    this.#timer ??= setTimeout(() => void this.save().catch(() => {}), this.#pauseMs);
  }

  save(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const saving = this.#saving.then(async () => {
      if (this.#rows.length < this.#leastRows) return;
      const from = performance.now();
      await writeFileAtomic(this.#path, this.#text());
      this.#pauseMs = Math.max(SAVE_EVERY_MS, (performance.now() - from) / SHARE_FOR_SAVING);
    });
    this.#saving = saving.catch(() => {});
    return saving;
  }

  #text(): string {
    const rows = this.#rows.toSorted((a, b) => a.index - b.index);
    if (formatOf(this.#path) === 'jsonl') return rows.map((row) => `${JSON.stringify(row)}\n`).join('');

    const extras = [...new Set(this.#questions.rows.flatMap(({ extra }) => Object.keys(extra)))];
    const isTaken = (name: string): boolean => COLUMNS.some((own) => own.toLowerCase() === name.toLowerCase());
    const header = [...COLUMNS, ...extras.map((name) => (isTaken(name) ? `input.${name}` : name))];
    const cells = rows.map((row) => {
      const extra = new Map(Object.entries(row.extra ?? {}));
      return [...COLUMNS.map((name) => row[name]), ...extras.map((name) => extra.get(name))].map(cellOf);
    });
    // Someone whose spreadsheet saves semicolons has one that expects them.
    const delimiter = this.#questions.delimiter === ';' ? ';' : ',';
    const quotes = (cell: unknown): boolean => typeof cell === 'string' && /[,;\t]/.test(cell);
    return `${BYTE_ORDER_MARK}${papa.unparse([header, ...cells], { delimiter, quotes, escapeFormulae: FORMULA })}\r\n`;
  }
}

function cellOf(value: unknown): unknown {
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : value;
}

function formatOf(path: string): 'csv' | 'jsonl' | undefined {
  return FORMAT_BY_EXTENSION[extname(path).toLowerCase()];
}
