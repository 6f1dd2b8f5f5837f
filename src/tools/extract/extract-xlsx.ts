import { cellRef, readXls, readXlsx, type CellValue, type Sheet, type Workbook } from 'hucre/xlsx';
import { Archive, ENCRYPTED, invalidFile, isOffice97 } from './archive.ts';
import type { Extracted, Source } from './extract.ts';
import { labelRows, textOf, type Row } from './label-rows.ts';
import { attribute, descendantsNamed } from './markup.ts';
import { joinParts } from './places.ts';
import { showNumber } from './show-number.ts';

/** Each sheet under its name, as a line for each row. */
export async function extractXlsx({ bytes }: Source): Promise<Extracted> {
  const workbook = await readWorkbook(bytes);
  const sheets = workbook.sheets.map((sheet) => {
    const content = [...shownTables(sheet, workbook).map(labelRows), ...notesOn(sheet, workbook)]
      .filter(Boolean)
      .join('\n\n');
    return { label: `sheet ${sheet.name}`, text: content && `## ${sheet.name}\n\n${content}` };
  });
  return { title: workbook.properties?.title?.trim() || undefined, ...joinParts(sheets) };
}

async function readWorkbook(bytes: Uint8Array): Promise<Workbook> {
  if (isOffice97(bytes)) return readXls(bytes).catch(explainFailure);
  const archive = await Archive.open(bytes, 'Excel');
  const charts = await chartSheetNames(archive);
  const parts = await archive.repackXml(dropBlankCells);
  return readXlsx(parts, { readStyles: true, sheets: ({ name }) => !charts.has(name) }).catch(explainFailure);
}

/** A tab that is only a chart has no cells, and the reader refuses the whole workbook if it is asked for one. */
async function chartSheetNames(archive: Archive): Promise<Set<string | undefined>> {
  const main = await archive.mainPart('xl/workbook.xml');
  const links = (await archive.linksOf(main)).filter(({ kind }) => /^(?:chart|dialog|xl\w*Macro)sheet$/.test(kind));
  const sheets = descendantsNamed(await archive.readXml(main), 'sheet');
  const charts = sheets.filter((sheet) => links.some(({ id }) => id === attribute(sheet, 'id')));
  return new Set(charts.map(({ attribs }) => attribs.name));
}

/**
 * A cell that has only a colour or a border is stored too. One of those in a far corner would have the reader fill in
 * millions of cells on the way to it. A cell without an address stays, since it fixes the column of the next.
 */
function dropBlankCells(xml: Buffer): Buffer {
  return Buffer.from(xml.toString('latin1').replaceAll(/<c r="[^<>]*(?:\/>|><\/c>)(?=<c r="|<\/row>)/g, ''), 'latin1');
}

function explainFailure(cause: Error): never {
  if (/encrypt|password/i.test(cause.message)) throw new Error(ENCRYPTED, { cause });
  if (/ spans \d+ rows/.test(cause.message)) {
    throw new Error('a sheet spans too many cells; delete any stray values far from its table', { cause });
  }
  throw invalidFile('Excel', cause);
}

/** The tables of a sheet, without their blank rows. */
function shownTables({ rows, cells, merges = [] }: Sheet, { dateSystem }: Workbook): Row[][] {
  const shown = rows.map((values, row): Row =>
    values.map((value, column) => {
      const cell = cells?.get(`${row},${column}`);
      // A program that writes a workbook often leaves its formulas for Excel to work out.
      if (value === null) return cell?.formula ? `=${cell.formula}` : '';
      return showValue(value, cell?.style?.numFmt, dateSystem).replaceAll(/\s+/g, ' ').trim();
    }),
  );
  const hasContent = shown.map((row) => row.some((cell) => cell !== ''));
  for (const { startRow, endRow, startCol, endCol } of merges) {
    const merged = { text: textOf(shown[startRow]?.[startCol]) };
    if (merged.text === '') continue;
    for (const row of shown.slice(startRow, endRow + 1)) row.fill(merged, startCol, endCol + 1);
  }
  return tableStarts(rows).map((start, index, starts) =>
    shown.slice(start, starts[index + 1]).filter((_, row) => hasContent[start + row]),
  );
}

/**
 * A sheet may hold one table below another, and the second must not take the first one's header. A table starts after a
 * blank row if, between two rows with figures, it opens with a row of words alone.
 */
function tableStarts(rows: CellValue[][]): number[] {
  const starts = [0];
  let gap: number | undefined;
  let isAfterFigures = false;
  for (const [index, row] of rows.entries()) {
    const count = row.filter((value) => value !== null && value !== '').length;
    if (count === 0) gap = index;
    if (count < 2) continue;
    const isHeader = !hasFigures(row) && rows.slice(index + 1, index + 3).some(hasFigures);
    if (gap !== undefined && isAfterFigures && isHeader) starts.push(gap);
    gap = undefined;
    isAfterFigures = hasFigures(row);
  }
  return starts;
}

function hasFigures(row: CellValue[]): boolean {
  return row.some((value) => typeof value === 'number' || value instanceof Date);
}

function showValue(value: CellValue, pattern: string | undefined, dateSystem: Workbook['dateSystem']): string {
  if (typeof value === 'number') return showNumber(value, pattern);
  if (value instanceof Date) return showDate(value, pattern, dateSystem);
  return typeof value === 'boolean' ? String(value).toUpperCase() : String(value);
}

const DAY_MS = 86_400_000;

function showDate(date: Date, pattern: string | undefined, dateSystem: Workbook['dateSystem']): string {
  const days = (date.getTime() - Date.UTC(1899, 11, 30)) / DAY_MS;
  // Excel counts a 29 February 1900 that never was, so its earlier days are numbered one lower.
  const serial = days < 61 ? days - 1 : days;
  const plain = serial < 1 ? 'hh:mm:ss' : Number.isInteger(serial) ? 'yyyy-mm-dd' : 'yyyy-mm-dd hh:mm:ss';
  // A duration such as [h]:mm counts from the workbook's day 0, which old Macs put in 1904.
  const offset = dateSystem === '1904' && /\[(?:h+|m+|s+)\]/i.test(pattern ?? '') ? 1462 : 0;
  return showNumber(serial - offset, pattern ?? plain);
}

function notesOn({ cells = new Map(), threadedComments = [], textBoxes = [] }: Sheet, { persons }: Workbook): string[] {
  const comments = threadedComments.map(({ ref, personId, text }) => ({
    ref,
    author: persons?.find(({ id }) => id === personId)?.displayName,
    text,
  }));
  const threaded = new Set(comments.map(({ ref }) => ref));
  for (const [key, { comment }] of cells) {
    if (!comment) continue;
    const ref = cellRef(...(key.split(',').map(Number) as [number, number]));
    // Excel stores each thread a second time as a plain note, for its older versions.
    if (!threaded.has(ref)) comments.push({ ref, author: comment.author, text: comment.text });
  }
  return [
    ...textBoxes.map(({ text }) => text),
    ...comments.map(
      ({ ref, author, text }) => `Comment${ref ? ` on ${ref}` : ''}${author ? ` by ${author}` : ''}: ${text}`,
    ),
  ];
}
