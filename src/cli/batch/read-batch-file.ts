// Turns a file of questions into the inputs of a batch. A row that cannot be used still counts, as an input with an error.
import { extname } from 'node:path';
import papa from 'papaparse';
import { MAX_BATCH_INPUTS, type BatchInput } from '../../client/batch-request.ts';
import { withLabel } from '../../contract/run-input.ts';
import { invalidInput, TimeboxError } from '../../core/errors.ts';
import { messageOf, quote } from '../../core/text.ts';
import { readWholeText, STDIN } from '../commands/read-input.ts';

export type BatchFormat = 'jsonl' | 'csv' | 'lines';

const MAX_MEGABYTES = 50;
const FORMAT_BY_EXTENSION: Record<string, BatchFormat> = {
  '.jsonl': 'jsonl',
  '.ndjson': 'jsonl',
  '.json': 'jsonl',
  '.csv': 'csv',
  '.tsv': 'csv',
};
/** The first of these that a file has is its prompt. */
const PROMPT_NAMES = ['prompt', 'question', 'prompts', 'questions'];
/** A column for one key of the context, or for one label. */
const ONE_KEY = /^(context|labels?)\s*\.\s*(.+)$/is;
/** Excel's way to declare the delimiter. */
const SEPARATOR_LINE = /^"?sep=(.)"?.*/i;
/** A list that was copied from a chat may still be inside Markdown's fence. */
const CODE_FENCE = /^(\s*)```\w*(\n.*\n)```\s*$/s;
const DELIMITERS = [',', ';', '\t', '|'];
/** For a file of one column, whose commas belong to its questions. No text holds this character. */
const NO_DELIMITER = '\0';
/** The header is looked for among this many rows, since a sheet may start with titles and notes. */
const OPENING_ROWS = 20;

export interface BatchRow {
  /** Where the row starts in the file, from 1. In a JSON array, its place. */
  line: number;
  input: Exclude<BatchInput, string> | TimeboxError;
  id?: unknown;
  prompt?: unknown;
  /** The fields that mean nothing to a run, such as an expected answer. They are copied to the row's result. */
  extra: Record<string, unknown>;
}

export interface BatchFile {
  rows: BatchRow[];
  /** Of a CSV file that has one. */
  delimiter?: string;
}

export async function readBatchFile(path: string, format?: BatchFormat): Promise<BatchFile> {
  const source = path === STDIN ? 'the questions from stdin' : `"${path}"`;
  const tooLong = `it is over ${MAX_MEGABYTES} MB. Split it into several batches`;
  const whole = await readWholeText(path, { source, tooLong, maxBytes: MAX_MEGABYTES * 1e6 });
  const text = whole.replace(CODE_FENCE, '$1$2');
  const refuse = (why: string): never => {
    throw invalidInput(`Cannot read ${source}: ${why}`);
  };
  if (text.trim() === '') refuse('it is empty. Give a question a line, JSONL or CSV.');

  const guessed = /^\s*(\{\s*"|\[\s*\{)/.test(text) ? 'jsonl' : 'lines';
  const read = { jsonl: readJsonLines, csv: readCsv, lines: readLines };
  const file = read[format ?? FORMAT_BY_EXTENSION[extname(path).toLowerCase()] ?? guessed](text, refuse);
  if (file.rows.length === 0) refuse('it has no questions.');
  if (file.rows.length > MAX_BATCH_INPUTS) {
    refuse(`it has ${file.rows.length} questions, and a batch takes ${MAX_BATCH_INPUTS}. Split it.`);
  }
  return file;
}

type Refuse = (why: string) => never;

function filledLines(text: string): { line: number; text: string }[] {
  return text.split('\n').flatMap((each, at) => (each.trim() === '' ? [] : { line: at + 1, text: each.trim() }));
}

function readLines(text: string): BatchFile {
  return { rows: filledLines(text).map(({ line, text: prompt }) => rowOf(line, [['prompt', prompt]])) };
}

function readJsonLines(text: string, refuse: Refuse): BatchFile {
  if (text.trimStart().startsWith('[')) {
    const values = parseJson(text, (why) =>
      refuse(`it starts as a JSON array, but is not JSON (${why}).`),
    ) as unknown[];
    return { rows: values.map((value, at) => rowOfJson(at + 1, value)) };
  }
  const rows = filledLines(text).map(({ line, text: json }) => {
    try {
      return rowOfJson(line, JSON.parse(json));
    } catch (error) {
      const why = `The line is not JSON (${messageOf(error)}). Write it like {"prompt": "TEXT"}, on one line.`;
      return { line, input: invalidInput(why), prompt: json, extra: {} };
    }
  });
  const [first] = rows;
  if (rows.every(({ input }) => input instanceof TimeboxError)) {
    refuse(`no line can be used. Line ${first!.line}: ${messageOf(first!.input)}`);
  }
  return { rows };
}

function rowOfJson(line: number, value: unknown): BatchRow {
  const isObject = typeof value === 'object' && value !== null && !Array.isArray(value);
  return rowOf(line, isObject ? Object.entries(value) : [['prompt', value]]);
}

function readCsv(whole: string, refuse: Refuse): BatchFile {
  const text = whole.replace(SEPARATOR_LINE, '');
  const declared = SEPARATOR_LINE.exec(whole)?.[1];
  const header = findHeader(text, declared === undefined ? DELIMITERS : [declared]);
  if (header === undefined) {
    return refuse(
      `it has no column named "prompt" or "question". Its first line is ${quote(filledLines(text)[0]?.text ?? '')}. ` +
        'Name the column in a header row, or for a question a line add --format lines.',
    );
  }
  const { names, delimiter } = header;
  const twice = names.find((name, at) => name !== '' && names.findIndex((other) => isSameName(other, name)) < at);
  if (twice !== undefined) refuse(`it has two columns named ${quote(twice)}. Rename one.`);

  const rows = parseCsv(text, delimiter).flatMap(({ line, cells, hasBadQuote }): BatchRow | [] => {
    if (line <= header.line || cells.every((cell) => cell === '')) return [];
    // An open quote swallows the rows after it, so nothing that follows can be trusted.
    if (hasBadQuote)
      refuse(`a quote on line ${line} is not closed. Put the cell in quotes, and double each quote in it.`);
    const fields = names.map((name, at): [string, string] => [name || `column ${at + 1}`, cells[at] ?? '']);
    const row = rowOf(
      line,
      fields.filter(([, cell], at) => names[at] !== '' || cell !== ''),
      { areCells: true },
    );
    if (cells.slice(names.length).every((cell) => cell === '')) return row;
    const why = `The row has ${cells.length} cells, and the header ${names.length}. Put a cell that holds ${quote(delimiter)} in quotes.`;
    return { ...row, input: invalidInput(why) };
  });
  return { rows, delimiter: DELIMITERS.find((known) => known === delimiter) };
}

/** The header is the first row that names a prompt. The parser's own guess at a delimiter is misled by commas in prose. */
function findHeader(
  text: string,
  delimiters: string[],
): { line: number; names: string[]; delimiter: string } | undefined {
  const opening = text.split('\n', OPENING_ROWS).join('\n');
  const [header] = delimiters
    .flatMap((delimiter) => parseCsv(opening, delimiter).map(({ line, cells }) => ({ line, names: cells, delimiter })))
    .filter(({ names }) => names.some((name) => PROMPT_NAMES.includes(name.toLowerCase())))
    .sort((a, b) => a.line - b.line || b.names.length - a.names.length);
  return header?.names.length === 1 ? { ...header, delimiter: NO_DELIMITER } : header;
}

function parseCsv(text: string, delimiter: string): { line: number; cells: string[]; hasBadQuote: boolean }[] {
  const rows: ReturnType<typeof parseCsv> = [];
  let line = 1;
  let from = 0;
  papa.parse<string[]>(text, {
    delimiter,
    newline: '\n',
    step({ data, errors, meta: { cursor } }) {
      rows.push({ line, cells: data.map((cell) => cell.trim()), hasBadQuote: errors.length > 0 });
      line += text.slice(from, cursor).split('\n').length - 1;
      from = cursor;
    },
  });
  return rows;
}

/** Sorts a row's fields by their names, in any case. Those of a CSV file `areCells`: text, which is empty if left out. */
function rowOf(line: number, fields: [string, unknown][], { areCells = false } = {}): BatchRow {
  const find = (wanted: string): [string, unknown] | undefined => fields.find(([name]) => isSameName(name, wanted));
  const named = [PROMPT_NAMES.map(find).find(Boolean), find('id'), find('context'), find('labels')];
  const [prompt, id, context, labels] = named.map((field) => (areCells && field?.[1] === '' ? undefined : field?.[1]));
  const others = fields.filter((field) => !named.includes(field));
  const row = { line, id, prompt, extra: Object.fromEntries(others.filter(([name]) => !ONE_KEY.test(name))) };

  function withKeys(kind: 'context' | 'label', whole: unknown): unknown {
    const keys = others.flatMap(([name, value]) => {
      const [, of = '', key] = ONE_KEY.exec(name) ?? [];
      return of.toLowerCase().startsWith(kind) && value !== '' ? [[key, value]] : [];
    });
    if (keys.length === 0) return whole;
    if (whole != null && (typeof whole !== 'object' || Array.isArray(whole))) {
      throw invalidInput(
        `The ${kind} is not an object, so it cannot have the key ${quote(keys[0]![0])}. Keep one of them.`,
      );
    }
    return { ...whole, ...Object.fromEntries(keys) };
  }

  try {
    if (named[0] === undefined)
      throw invalidInput('There is no "prompt" or "question". Write it like {"prompt": "TEXT"}.');
    const input = {
      prompt,
      context: withKeys('context', areCells ? contextOfCell(context as string | undefined) : context),
      labels: withKeys('label', areCells ? labelsOfCell(labels as string | undefined) : labels),
    };
    return { ...row, input: input as BatchRow['input'] };
  } catch (error) {
    if (!(error instanceof TimeboxError)) throw error;
    return { ...row, input: error };
  }
}

/** A cell that starts as JSON must be JSON. Any other is a context of plain text. */
function contextOfCell(cell: string | undefined): unknown {
  if (cell === undefined || !/^[{[]/.test(cell)) return cell;
  return parseJson(cell, (why) => {
    throw invalidInput(
      `The context is not JSON (${why}). Write it like {"userId": "u1"}, or use a column context.userId.`,
    );
  });
}

function labelsOfCell(cell: string | undefined): unknown {
  if (cell === undefined) return undefined;
  if (cell.startsWith('{')) {
    return parseJson(cell, (why) => {
      throw invalidInput(`The labels are not JSON (${why}). Write them like team=search, tier=free.`);
    });
  }
  const pairs = cell.split(/[,;\n]/).map((pair) => pair.trim());
  return pairs.filter(Boolean).reduce(withLabel, {});
}

function parseJson(text: string, refuse: Refuse): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    return refuse(messageOf(error));
  }
}

function isSameName(a: string, b: string): boolean {
  return a.trim().toLowerCase() === b.toLowerCase();
}
