/** The header is looked for among this many rows, since a sheet may start with titles and notes. */
export const OPENING_ROWS = 20;

/** Cells that are merged into one. Every column of every row that it covers holds this same object. */
interface MergedCell {
  text: string;
}

export type Row = (string | MergedCell)[];

/**
 * A line for each row, with every value under its column's name, so that any passage can be read alone. No row may be
 * blank.
 */
export function labelRows(rows: Row[]): string {
  const { first, last } = findHeader(rows.slice(0, OPENING_ROWS));
  const names = columnNames(rows.slice(first, last + 1));
  return [
    ...rows.slice(0, first).map((row) => formatRow(row, [])),
    formatRow(names, []),
    ...rows.slice(last + 1).map((row) => formatRow(row, names)),
  ].join('\n');
}

/** The first row that fills more than half the columns, with any rows that group its columns or divide them. */
function findHeader(rows: Row[]): { first: number; last: number } {
  const filled = rows.map((row) => valuesOf(row).length);
  let first = Math.max(
    0,
    filled.findIndex((count) => count > Math.max(...filled) / 2),
  );
  let last = first;
  while (groupsColumns(rows[first - 1], rows[first])) first--;
  while (groupsColumns(rows[last], rows[last + 1])) last++;
  if (first === last && isHeaderBelow(rows.slice(first))) last++;
  return { first, last };
}

/** Whether `upper` holds headings such as "2024", each merged across columns that `lower` names, such as "Q1" and "Q2". */
function groupsColumns(upper: Row = [], lower: Row = []): boolean {
  const isWide = (column: number) => continues(upper, column) || continues(upper, column + 1);
  const isTitle = valuesOf(upper).length === 1 && isWide(lower.findIndex((cell) => textOf(cell) !== ''));
  const divides = upper.some((_, column) => continues(upper, column) && !continues(lower, column));
  // A value under a heading of one column shows that the lower row is data.
  const hasData = upper.some(
    (cell, column) => textOf(cell) !== '' && !isWide(column) && lower[column] !== cell && textOf(lower[column]) !== '',
  );
  return divides && !isTitle && !hasData;
}

/**
 * Whether the first row leaves a column unnamed, and the second is all words above a row with figures. A header of two
 * rows looks like that when it is saved as CSV, which has no merged cells.
 */
function isHeaderBelow([upper = [], lower = [], data = []]: Row[]): boolean {
  const start = upper.findIndex((cell) => textOf(cell) !== '');
  const hasGap = lower.some(
    (cell, column) =>
      column > start &&
      textOf(cell) !== '' &&
      !continues(lower, column) &&
      (textOf(upper[column]) === '' || continues(upper, column)),
  );
  return hasGap && !lower.some(isFigure) && data.some((cell, column) => isFigure(cell) && textOf(lower[column]) !== '');
}

function isFigure(cell: Row[number]): boolean {
  return /^\P{L}*$/u.test(textOf(cell)) && /\d/.test(textOf(cell));
}

function columnNames(header: Row[]): string[] {
  const width = Math.max(0, ...header.map((row) => row.length));
  return Array.from({ length: width }, (_, column) =>
    [...new Set(header.map((row) => textOf(row[column])))].filter((name) => name !== '').join(' / '),
  );
}

function formatRow(row: Row, names: string[]): string {
  return row
    .flatMap((cell, column) => {
      const text = textOf(cell);
      if (text === '' || continues(row, column)) return [];
      const covered = typeof cell === 'string' ? [names[column]] : names.filter((_, other) => row[other] === cell);
      const name = [...new Set(covered)].filter(Boolean).join(', ');
      // A cell that is merged across the whole table is a heading or a note, and belongs to no column.
      const isBanner = covered.length > 1 && names.every((other, at) => other === '' || row[at] === cell);
      return name === '' || isBanner ? text : `${name}: ${text}`;
    })
    .join(' | ');
}

/** Whether this column is merged with the one to its left. */
function continues(row: Row, column: number): boolean {
  return typeof row[column] === 'object' && row[column] === row[column - 1];
}

function valuesOf(row: Row): Row {
  return row.filter((cell, column) => textOf(cell) !== '' && !continues(row, column));
}

export function textOf(cell: Row[number] = ''): string {
  return typeof cell === 'string' ? cell : cell.text;
}
