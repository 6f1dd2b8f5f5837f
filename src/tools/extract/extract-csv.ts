import papa from 'papaparse';
import { extractText } from './extract-text.ts';
import type { Extracted, Source } from './extract.ts';
import { labelRows, OPENING_ROWS } from './label-rows.ts';

/** Excel's way to declare the delimiter. */
const SEPARATOR_LINE = /^"?sep=(.)"?.*\n/i;
const DELIMITERS = ['\t', ';', '|', ','];

/** A line for each row, with every value under its column's name, so that any passage can be read alone. */
export function extractCsv(source: Source): Extracted {
  const { text } = extractText(source);
  const body = text.replace(SEPARATOR_LINE, '');
  const rows = parse(body, SEPARATOR_LINE.exec(text)?.[1] ?? likeliestDelimiter(body));
  return { text: labelRows(rows) };
}

/** A value such as `"Big" pipe` would make one cell of the rest of the file, so quotation marks are then taken as text. */
function parse(text: string, delimiter: string, quoteChar = '"'): string[][] {
  const { data, errors } = papa.parse<string[]>(text, {
    delimiter,
    quoteChar,
    newline: '\n',
    skipEmptyLines: 'greedy',
    transform: (value) => value.trim(),
  });
  const hasStrayQuote =
    errors.some(({ code }) => code === 'InvalidQuotes') && errors.some(({ code }) => code === 'MissingQuotes');
  return hasStrayQuote ? parse(text, delimiter, '\0') : data;
}

/**
 * Returns the delimiter that splits the most rows into the same number of columns. The parser's own guess is misled by
 * title rows and decimal commas.
 */
function likeliestDelimiter(text: string): string {
  const opening = text.split('\n', OPENING_ROWS).join('\n');
  const scores = DELIMITERS.map((delimiter) => {
    const widths = parse(opening, delimiter).map((row) => row.length);
    return Math.max(0, ...widths.map((width) => (width > 1 ? widths.filter((other) => other === width).length : 0)));
  });
  return DELIMITERS[scores.indexOf(Math.max(...scores))] ?? ',';
}
