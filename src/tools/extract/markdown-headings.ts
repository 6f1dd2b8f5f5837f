import { parser, Strikethrough } from '@lezer/markdown';
import { decodeHTMLStrict } from 'entities/decode';
import { head } from '../../core/text.ts';
import type { Extracted } from './extract.ts';
import type { Place } from './reading.ts';

/** Headings are found by blocks alone, which saves parsing the links and emphasis of every paragraph. */
const blockParser = parser.configure({
  remove: ['Escape', 'Entity', 'InlineCode', 'HTMLTag', 'Emphasis', 'HardBreak', 'Link', 'Image', 'LinkEnd'],
});
const headingParser = parser.configure(Strikethrough);

/** To a Markdown parser, the last lines of front matter are a heading that `---` underlines. */
const FRONT_MATTER = /^---[ \t]*\n(?=\S)[^]*?\n(?:---|\.\.\.)[ \t]*(?:\n|$)/;

const MAX_HEADING_LENGTH = 2000;
const MAX_LABEL_LENGTH = 120;

/** Adds a place for each heading of a Markdown text. */
export function withHeadingPlaces(extracted: Extracted): Extracted {
  const start = FRONT_MATTER.exec(extracted.text)?.[0].length ?? 0;
  const body = extracted.text.slice(start);
  const places: Place[] = [];
  blockParser.parse(body).iterate({
    enter({ name, from, to }) {
      if (!name.includes('Heading')) return;
      const label = headingWords(head(body.slice(from, to), MAX_HEADING_LENGTH));
      if (label !== '') places.push({ from: start + from, label });
    },
  });
  return places.length > 0 ? { ...extracted, places } : extracted;
}

/** What a reader sees of a heading: no marks, link targets, tags or `{#anchor}`. */
function headingWords(heading: string): string {
  let words = '';
  let position = 0;
  headingParser.parse(heading).iterate({
    enter({ name, from, to, node }) {
      const source = heading.slice(from, to);
      // `[2024]` parses as a link, but with no target it is shown with its brackets.
      if (name === 'Link' && !node.getChild('URL') && !node.getChild('LinkLabel')) return false;
      if (name === 'URL' && node.parent?.name === 'Autolink') return false;
      const isHidden = /Mark$|^(?:URL|LinkTitle|LinkLabel|Image|HTMLTag|Comment)$/.test(name);
      if (!isHidden && name !== 'Escape' && name !== 'Entity') return true;
      words += heading.slice(position, from);
      if (name === 'Escape') words += source.slice(1);
      if (name === 'Entity') words += decodeHTMLStrict(source);
      if (/^<br\b/i.test(source)) words += ' ';
      position = to;
      return false;
    },
  });
  words = (words + heading.slice(position)).replaceAll(/\s+/g, ' ').trim();
  // Documentation sites end each heading with a link to itself, drawn as ¶ or #.
  words = words.replace(/ ?(?:\{#[^{}]*\}|¶| #)$/, '');
  return words.length > MAX_LABEL_LENGTH ? `${head(words, MAX_LABEL_LENGTH - 1).trimEnd()}…` : words;
}
