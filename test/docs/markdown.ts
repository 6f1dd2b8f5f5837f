// Reads the manual's pages as a renderer would, so that a `#` or a link inside a block of code does not count.
import { readFileSync } from 'node:fs';
import MarkdownIt from 'markdown-it';

type Token = ReturnType<typeof markdown.parse>[number];

/** A table's cell, a heading or a paragraph. `code` holds the parts that are in backticks. */
export interface Text {
  text: string;
  code: string[];
}

export interface Table {
  /** The headings that it is under, from the page's title down. */
  headings: string[];
  /** The last paragraph before it. */
  intro: Text;
  /** Each row's cells, without the header's row. */
  rows: Text[][];
}

export interface Page {
  headings: string[];
  tables: Table[];
  /** Everything in backticks. */
  code: string[];
  /** The targets of its links and images. */
  links: string[];
}

const markdown = new MarkdownIt({ html: true });

export function readPage(path: string): Page {
  const page: Page = { headings: [], tables: [], code: [], links: [] };
  const tokens = markdown.parse(readFileSync(path, 'utf8'), {});
  let headings: string[] = [];
  let intro: Text = { text: '', code: [] };

  for (const [index, token] of tokens.entries()) {
    page.links.push(...[token, ...(token.children ?? [])].flatMap(linksOf));
    if (token.type === 'table_open') page.tables.push({ headings, intro, rows: [] });
    if (token.type === 'tr_open' && tokens[index + 1]!.type === 'td_open') page.tables.at(-1)!.rows.push([]);
    if (token.type !== 'inline') continue;

    const content = textOf(token);
    const opening = tokens[index - 1]!;
    page.code.push(...content.code);
    if (opening.type === 'paragraph_open') intro = content;
    if (opening.type === 'td_open') page.tables.at(-1)!.rows.at(-1)!.push(content);
    if (opening.type === 'heading_open') {
      headings = [...headings.slice(0, Number(opening.tag[1]) - 1), content.text];
      page.headings.push(content.text);
    }
  }
  return page;
}

function textOf({ children }: Token): Text {
  const words = children!.filter(({ type }) => type === 'text' || type === 'code_inline');
  return {
    text: words.map(({ content }) => content).join(''),
    code: words.filter(({ type }) => type === 'code_inline').map(({ content }) => content),
  };
}

function linksOf(token: Token): string[] {
  if (token.type.startsWith('html_'))
    return [...token.content.matchAll(/\b(?:href|src)="(.*?)"/g)].map(([, url]) => url!);
  const url = token.attrGet('href') ?? token.attrGet('src');
  return url === null ? [] : [String(url)];
}

/** The rows of every table under a heading, at any depth. */
export function rowsUnder(page: Page, heading: string): Text[][] {
  return page.tables.filter(({ headings }) => headings.includes(heading)).flatMap(({ rows }) => rows);
}

/** What the first column under a heading names, sorted. */
export function namesUnder(page: Page, heading: string): string[] {
  return rowsUnder(page, heading)
    .flatMap(([first]) => namesIn(first!))
    .sort();
}

/** The names in backticks. For `sleep(ms)` that is `sleep`. */
export function namesIn({ code }: Text): string[] {
  return code.map((name) => name.replace(/\(.*/, ''));
}
