import { GFM, parser } from '@lezer/markdown';

/** A stretch of a text, in UTF-16 units. */
export interface Range {
  from: number;
  to: number;
}

/** A link, an image or a bare address. */
export interface Link extends Range {
  kind: 'link' | 'image' | 'address';
  /** What the reader sees of a link or an image. */
  text: string;
  target: string;
}

/** What the citation check needs to know of a text's Markdown. Every range is one in the text as it was written. */
export interface ParsedReport {
  code: Range[];
  maths: Range[];
  html: Range[];
  links: Link[];
  /** The definitions of links and footnotes, such as `[1]: https://…`, by their names in lower case. */
  definitions: Map<string, Range & { target: string }>;
  /** Paragraphs, headings and table rows, in order. No sentence crosses from one into the next. */
  blocks: Range[];
  /** The marks that would close a code block which is still open at the end. */
  openFence?: string;
}

/** The rule for line breaks takes half a minute over 100,000 spaces, which a model in a loop can write. */
const markdown = parser.configure([GFM, { remove: ['HardBreak'] }]);

/**
 * By Pandoc's rule a dollar sign opens maths only before a character and closes it only after one, which rules out
 * prices.
 */
const MATHS =
  /\$\$[^$]{1,5000}\$\$|\$(?=\S)[^$\n]{1,500}(?<=\S)\$(?!\d)|\\\([^]{1,500}?\\\)|\\\[(?!\d+\\])[^]{1,2000}?\\]/g;
const FOOTNOTE = /^ {0,3}\[(\^[^\]\s]{1,40})]:(.*)$/gm;
/** Chinese and Japanese put no space after an address, so the parser takes the rest of the line for part of it. */
const AFTER_ADDRESS = /[\u3000-\u303F\uFF01-\uFF0F].*$/;

export function parseReport(text: string): ParsedReport {
  const parsed: ParsedReport = { code: [], maths: [], html: [], links: [], definitions: new Map(), blocks: [] };
  const slice = (range: Range | null | undefined): string => (range ? text.slice(range.from, range.to) : '');
  const nameIn = (label: string): string => label.slice(1, -1).trim().toLowerCase();
  const references: (Link & { name: string })[] = [];

  markdown.parse(text).iterate({
    enter({ name, from, to, node }) {
      if (/^(?:Paragraph|Task|TableRow|TableHeader|HTMLBlock|\w+Heading\d)$/.test(name))
        parsed.blocks.push({ from, to });
      switch (name) {
        case 'FencedCode': {
          const [opening, closing] = node.getChildren('CodeMark');
          if (!closing && node.parent?.name === 'Document') parsed.openFence = slice(opening);
          parsed.code.push({ from, to });
          return false;
        }
        case 'CodeBlock':
        case 'InlineCode':
          parsed.code.push({ from, to });
          return false;
        case 'HTMLBlock':
        case 'HTMLTag':
        case 'Comment':
        case 'CommentBlock':
          parsed.html.push({ from, to });
          return false;
        case 'LinkReference': {
          const target = slice(node.getChild('URL')).replace(/^<(.*)>$/, '$1');
          parsed.definitions.set(nameIn(slice(node.getChild('LinkLabel'))), { from, to, target });
          return false;
        }
        case 'Link':
        case 'Image': {
          const [opening, closing, parenthesis] = node.getChildren('LinkMark');
          const shown = slice({ from: opening!.to, to: closing!.from });
          const link = { kind: name === 'Link' ? 'link' : 'image', from, to, text: shown, target: '' } as const;
          const address = parenthesis && node.getChildren('URL').find((url) => url.from >= parenthesis.to);
          if (parenthesis) parsed.links.push({ ...link, target: slice(address).replace(/^<(.*)>$/, '$1') });
          else references.push({ ...link, name: nameIn(slice(node.getChild('LinkLabel'))) || shown.toLowerCase() });
          return true;
        }
        case 'Autolink':
          parsed.links.push({ kind: 'address', from, to, text: '', target: slice(node.getChild('URL')) });
          return false;
        case 'URL': {
          const target = slice({ from, to }).replace(AFTER_ADDRESS, '');
          const isBare = !parsed.links.some((link) => link.from <= from && to <= link.to);
          if (isBare) parsed.links.push({ kind: 'address', from, to: from + target.length, text: '', target });
          return false;
        }
        default:
          return true;
      }
    },
  });

  // The parser takes any text in brackets for a link. It is one only if its name is defined.
  for (const { name, ...link } of references) {
    const target = name.startsWith('^') ? undefined : parsed.definitions.get(name)?.target;
    const isDefinition = text[link.to] === ':' && /(?:^|\n) *$/.test(text.slice(Math.max(0, link.from - 4), link.from));
    if (target !== undefined && !isDefinition) parsed.links.push({ ...link, target });
  }
  const prose = blankOut(text, parsed.code);
  for (const { 0: line, 1: name, 2: target, index } of prose.matchAll(FOOTNOTE)) {
    parsed.definitions.set(name!.toLowerCase(), { from: index, to: index + line.length, target: target!.trim() });
  }
  parsed.maths = [...prose.matchAll(MATHS)].map(rangeOf);
  return parsed;
}

/** Stands for a character that a search is not to see. */
export const BLANK = '\u2591';

/** `text` with each of `ranges` filled in, so that it is as long as before. Ranges may overlap, and be in any order. */
export function blankOut(text: string, ranges: Range[], filler = BLANK): string {
  let result = '';
  for (const { from, to } of ranges.toSorted((a, b) => a.from - b.from)) {
    if (from > result.length) result += text.slice(result.length, from);
    result += filler.repeat(Math.max(0, to - result.length));
  }
  return result + text.slice(result.length);
}

export function rangeOf({ 0: match, index }: RegExpExecArray): Range {
  return { from: index, to: index + match.length };
}
