import { isTag } from 'domhandler';
import { escapeUTF8 } from 'entities/escape';
import { Archive } from './archive.ts';
import type { Extracted, Source } from './extract.ts';
import { documentAsMarkdown } from './html-as-markdown.ts';
import { attribute, childrenNamed, descendantsNamed, firstNamed, localName, textIn, type Element } from './markup.ts';
import { joinParts, type Part } from './places.ts';
import { showNumber } from './show-number.ts';

/** Each slide with its tables, the data of its charts, its diagrams, its notes and its comments. */
export async function extractPptx({ bytes }: Source): Promise<Extracted> {
  const archive = await Archive.open(bytes, 'PowerPoint');
  const main = await archive.mainPart('ppt/presentation.xml');
  const presentation = firstNamed(await archive.readXml(main), 'presentation');
  if (!presentation) throw archive.invalid();
  const links = await archive.linksOf(main);
  const slides: Part[] = [];
  // A slide's file keeps its name when the slide is moved, so only this list gives the order.
  for (const entry of childrenNamed(childrenNamed(presentation, 'sldIdLst')[0], 'sldId')) {
    const id = entry.attributes.find(({ name }) => name.endsWith(':id'))?.value;
    const path = links.find((link) => link.id === id)?.path;
    if (path === undefined) throw archive.invalid();
    slides.push({ label: `slide ${slides.length + 1}`, text: documentAsMarkdown(await slideAsHtml(archive, path)) });
  }
  return joinParts(slides);
}

const LINKED_CONTENT = new Map<string, (part: Element) => string>([
  ['chart', chartAsHtml],
  ['diagramData', paragraphsAsHtml],
  ['notesSlide', (notes) => labelled('Notes', shapesAsHtml(firstNamed(notes, 'spTree')))],
  ['comments', commentsAsHtml],
]);

async function slideAsHtml(archive: Archive, path: string): Promise<string> {
  let html = shapesAsHtml(firstNamed(await archive.readXml(path), 'spTree'));
  const links = await archive.linksOf(path);
  for (const [kind, asHtml] of LINKED_CONTENT) {
    for (const link of links.filter((other) => other.kind === kind)) html += asHtml(await archive.readXml(link.path));
  }
  return html;
}

/** Placeholders that repeat on every slide. */
const MARGINS = new Set(['dt', 'ftr', 'hdr', 'sldNum']);

/** Shapes are stored from back to front, so the title is moved to the start. */
function shapesAsHtml(group: Element | undefined): string {
  const shapes = group?.children.filter(isTag) ?? [];
  return [...shapes.filter(isTitle), ...shapes.filter((shape) => !isTitle(shape))].map(shapeAsHtml).join('');
}

function shapeAsHtml(shape: Element): string {
  const name = localName(shape);
  if (name === 'grpSp') return shapesAsHtml(shape);
  // The same shape is stored once for new versions of PowerPoint and once for old ones.
  if (name === 'AlternateContent') return shapesAsHtml(childrenNamed(shape, 'Choice', 'Fallback')[0]);
  if (name === 'graphicFrame') return descendantsNamed(shape, 'tbl').map(tableAsHtml).join('');
  if (MARGINS.has(placeholderOf(shape))) return '';
  if (!isTitle(shape)) return paragraphsAsHtml(shape);
  const title = linesIn(shape).join(' ').replaceAll('<br>', ' ');
  return title && `<h2>${title}</h2>`;
}

function placeholderOf(shape: Element): string {
  return (localName(shape) === 'sp' && attribute(firstNamed(shape, 'ph'), 'type')) || '';
}

function isTitle(shape: Element): boolean {
  return ['title', 'ctrTitle'].includes(placeholderOf(shape));
}

function paragraphsAsHtml(parent: Element): string {
  return linesIn(parent)
    .map((line) => `<p>${line}</p>`)
    .join('');
}

/** The HTML of each paragraph that is not blank. */
function linesIn(parent: Element | undefined): string[] {
  return descendantsNamed(parent, 'p')
    .map((paragraph) =>
      descendantsNamed(paragraph, 't', 'br')
        .map((piece) => (localName(piece) === 'br' ? '<br>' : escapeUTF8(textIn(piece))))
        .join(''),
    )
    .filter((line) => line.replaceAll('<br>', '').trim() !== '');
}

function tableAsHtml(table: Element): string {
  const rows = childrenNamed(table, 'tr').map((row) =>
    childrenNamed(row, 'tc')
      .filter(({ attribs }) => ![attribs.hMerge, attribs.vMerge].some((flag) => flag === '1' || flag === 'true'))
      .map((cell) => {
        const { gridSpan = 1, rowSpan = 1 } = cell.attribs;
        return `<td colspan="${Number(gridSpan)}" rowspan="${Number(rowSpan)}">${linesIn(cell).join('<br>')}</td>`;
      }),
  );
  return tableOf(rows);
}

/** A chart keeps a copy of the values that it draws: here a row for each series and category. */
function chartAsHtml(chart: Element): string {
  const rows = descendantsNamed(chart, 'ser').flatMap((series) => {
    const name = textIn(firstNamed(childrenNamed(series, 'tx')[0], 'v'));
    const categories = pointsIn(childrenNamed(series, 'cat', 'xVal')[0]);
    const values = pointsIn(childrenNamed(series, 'val', 'yVal')[0]);
    return Array.from(values, ([index, value]) => [name, categories.get(index) ?? '', value]);
  });
  const cells = [['Series', 'Category', 'Value'], ...rows].map((row) =>
    row.map((text) => `<td>${escapeUTF8(text)}</td>`),
  );
  const titles = descendantsNamed(chart, 'title').flatMap((title) => linesIn(title));
  return `<p>Chart: ${titles.join(', ')}</p>${rows.length > 0 ? tableOf(cells) : ''}`;
}

/** Points by their index, in the chart's own number format, so that a date is not given as a count of days. */
function pointsIn(data: Element | undefined): Map<string | undefined, string> {
  const pattern = textIn(firstNamed(data, 'formatCode'));
  return new Map(
    descendantsNamed(firstNamed(data, 'lvl') ?? data, 'pt').map((point) => {
      const text = textIn(firstNamed(point, 'v'));
      const isNumber = pattern !== '' && text !== '' && Number.isFinite(Number(text));
      return [point.attribs.idx, isNumber ? showNumber(Number(text), pattern) : text];
    }),
  );
}

function commentsAsHtml(comments: Element): string {
  const plain = descendantsNamed(comments, 'text').map((text) => escapeUTF8(textIn(text)));
  return [...plain, ...linesIn(comments)].map((comment) => `<p>Comment: ${comment}</p>`).join('');
}

function labelled(label: string, html: string): string {
  return html.replace('<p>', `<p>${label}: `);
}

function tableOf(rows: string[][]): string {
  return `<table>${rows.map((cells) => `<tr>${cells.join('')}</tr>`).join('')}</table>`;
}
