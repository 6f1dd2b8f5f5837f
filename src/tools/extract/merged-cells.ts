import { Element, isTag, Text } from 'domhandler';
import { DomUtils } from 'htmlparser2';
import { childrenNamed, descendantsNamed, parseMarkup } from './markup.ts';

/** A page that is laid out with a table has whole articles in merged cells, and those should not be said twice. */
const MAX_REPEATED_LENGTH = 200;
const MAX_COLUMNS = 256;

/**
 * Rewrites tables so that every row has one cell for each column. Markdown has no merged cells, so the cells beside one
 * would otherwise slide under the wrong header. A merged cell's words are repeated in each cell that it covers.
 */
export function unmergeCells(html: string): string {
  const root = parseMarkup(html, {});
  const changed = descendantsNamed(root, 'table').toReversed().filter(unmergeTable);
  return changed.length > 0 ? DomUtils.getOuterHTML(root.children, { encodeEntities: 'utf8' }) : html;
}

/** Returns whether the table had to be changed. */
function unmergeTable(table: Element): boolean {
  const rows = straighten(table);
  const grid = layOut(rows);
  const width = grid.reduce((widest, slots) => Math.max(widest, slots.length), 0);
  const isPlain = (row: Element) => childrenNamed(row, 'td', 'th').length === width;
  if (rows.every(isPlain) && !grid.flat().some((cell) => 'colspan' in cell.attribs)) return false;

  const repeats = new Map<Element, string>();
  for (const [index, row] of rows.entries()) {
    const slots = Array.from({ length: width }, (_, column) => grid[index]?.[column]);
    // A cell across the whole table is a title or a note, and belongs to no column.
    const isBanner = width > 1 && slots.every((cell) => cell === slots[0]);
    row.children = slots.map((cell, column) => {
      if (!cell) return new Element('td', {});
      const repeat = repeats.get(cell);
      if (repeat !== undefined) return new Element(cell.name, {}, [new Text(isBanner && column > 0 ? '' : repeat)]);
      const words = wordsIn(cell).replaceAll(/\s+/g, ' ').trim();
      repeats.set(cell, words.length > MAX_REPEATED_LENGTH ? '' : words);
      delete cell.attribs.colspan;
      delete cell.attribs.rowspan;
      return cell;
    });
  }
  return true;
}

const SECTIONS = new Set(['thead', 'tbody', 'tfoot']);

/**
 * Puts each section directly in the table, each row in its section and each cell in its row, and returns the rows. HTML
 * may leave out end tags, and after `<td><b>1<td>2` the parser has the second cell inside the first.
 */
function straighten(table: Element): Element[] {
  const rows: Element[] = [];
  let section = table;
  let row: Element | undefined;
  // Not recursion: a table of thousands of such rows is nested thousands deep, and would overflow the stack.
  const pending = table.children.splice(0).toReversed();
  for (let node = pending.pop(); node; node = pending.pop()) {
    if (isTag(node)) {
      if (SECTIONS.has(node.name)) [node.parent, section, row] = [table, node, undefined];
      if (node.name === 'tr') [node.parent, row] = [section, node];
      if (node === row) rows.push(row);
      if (row && ['td', 'th'].includes(node.name)) node.parent = row;
      if (node.name !== 'table') for (const child of node.children.splice(0).toReversed()) pending.push(child);
    }
    node.parent?.children.push(node);
  }
  return rows;
}

/** The cell that covers each column of each row. */
function layOut(rows: Element[]): Element[][] {
  const grid = rows.map((): Element[] => []);
  for (const [index, row] of rows.entries()) {
    let column = 0;
    for (const cell of childrenNamed(row, 'td', 'th')) {
      while (grid[index]?.[column]) column++;
      // Pages write `colspan="1000"` to mean the rest of the row.
      const colspan = span(cell.attribs.colspan);
      const end = column + (colspan >= 99 || column + colspan > MAX_COLUMNS ? 1 : colspan);
      const lastRow =
        cell.attribs.rowspan === '0'
          ? rows.findLastIndex(({ parent }) => parent === row.parent)
          : index + span(cell.attribs.rowspan) - 1;
      for (const slots of grid.slice(index, lastRow + 1)) {
        for (let covered = column; covered < end; covered++) slots[covered] ??= cell;
      }
      column = end;
    }
  }
  return grid;
}

function span(value = ''): number {
  return Math.max(1, Number.parseInt(value, 10) || 1);
}

function wordsIn(element: Element): string {
  if (['script', 'style'].includes(element.name) || 'hidden' in element.attribs) return '';
  const words = element.children.map((child) => (isTag(child) ? wordsIn(child) : DomUtils.textContent(child))).join('');
  return ['br', 'p', 'div', 'li', 'td', 'th'].includes(element.name) ? ` ${words} ` : words;
}
