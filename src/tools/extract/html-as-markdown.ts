import { htmlToMarkdown } from '@mdream/js';
import { createPlugin } from '@mdream/js/plugins';
import type { Extracted } from './extract.ts';
import { unmergeCells } from './merged-cells.ts';

const NOT_TEXT = 'dialog button select textarea iframe object svg img noscript template'.split(' ');

/** Forms stay: some sites wrap the whole page in one. */
const NOT_CONTENT = [
  ...NOT_TEXT,
  ...'nav footer aside [hidden]'.split(' '),
  ...['navigation', 'banner', 'contentinfo', 'search'].map((role) => `[role="${role}"]`),
];

const CLEAN = { emptyLinks: true, emptyLinkText: true, redundantLinks: true, blankLines: true };

/** The content of a page: its `<main>` if it has one, without navigation, scripts or images. */
export function htmlAsMarkdown(html: string, url?: string): Extracted {
  let title: string | undefined;
  let base = url;
  const absoluteLinks = createPlugin({
    processAttributes({ name, attributes }) {
      if (attributes.href === undefined) return;
      attributes.href = URL.parse(attributes.href, base)?.href ?? attributes.href;
      if (name === 'base') base = attributes.href;
    },
  });
  const text = htmlToMarkdown(prepare(html), {
    clean: CLEAN,
    hooks: [absoluteLinks],
    plugins: {
      // With no <main> the plugin guesses, and drops all that precedes the first heading.
      isolateMain: /<main[\s>]/i.test(html),
      filter: { exclude: NOT_CONTENT },
      extraction: { title: ({ textContent }) => void (title ??= textContent.trim() || undefined) },
    },
  });
  return { title, text: tidy(text) };
}

/** All the text of a document's HTML. Unlike a web page, a book keeps its footnotes in `<aside>` and `<footer>`. */
export function documentAsMarkdown(html: string): string {
  return tidy(htmlToMarkdown(prepare(html), { clean: CLEAN, plugins: { filter: { exclude: NOT_TEXT } } }));
}

function prepare(html: string): string {
  return (/<table\b/i.test(html) ? unmergeCells(html) : html).replaceAll(/\r\n?/g, '\n');
}

/** A soft hyphen cannot be seen, but would make two words of one for a search. */
function tidy(markdown: string): string {
  return markdown.replaceAll('\u00AD', '').trim();
}
