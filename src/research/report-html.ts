import MarkdownIt from 'markdown-it';
import type { CitedPassage } from './check-citations.ts';
import { wordsIn, type Words } from './report-words.ts';
import type { Report } from './report.ts';

const POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";
const TITLE_LENGTH = 100;
const { escapeHtml } = new MarkdownIt().utils;

/**
 * The styles of the downloaded file, which must stand alone. The page's report.css has similar rules, but those use the
 * page's colours and undo its base styles, so the two are kept apart.
 */
const STYLE = `
:root { color-scheme: light dark; --accent: light-dark(#0b57a4, #8cc2ff); --line: light-dark(#d5d8dc, #474c53); }
body { max-width: 44rem; margin: 2.5rem auto; padding: 0 1.25rem; font: 1.0625rem/1.6 system-ui, sans-serif; overflow-wrap: anywhere; }
h1, h2, h3 { line-height: 1.25; break-after: avoid; }
a { color: var(--accent); }
li { margin: 0.3em 0; }
code { font-size: 0.9em; }
pre { padding: 0.75rem; border: 1px solid var(--line); border-radius: 6px; overflow-x: auto; }
blockquote { margin-inline: 0; padding-inline-start: 1rem; border-inline-start: 3px solid var(--line); }
table { display: block; overflow-x: auto; border-collapse: collapse; overflow-wrap: normal; }
th, td { padding: 0.3rem 0.6rem; border: 1px solid var(--line); }
hr { border: 0; border-top: 1px solid var(--line); margin-top: 2rem; }
button { padding: 0; border: 0; background: none; color: var(--accent); font: inherit; cursor: pointer; }
button:hover { text-decoration: underline; }
button.weak { text-decoration: underline wavy light-dark(#a34700, #ffb066); }
aside { box-sizing: border-box; width: min(42rem, 94vw); max-height: 80vh; padding: 1rem 1.25rem; border: 1px solid var(--line); border-radius: 10px; }
aside::backdrop { background: rgb(0 0 0 / 0.35); }
aside header { display: flex; justify-content: space-between; align-items: start; gap: 1rem; }
aside header button { flex: none; }
aside blockquote { margin-bottom: 0; white-space: pre-line; }
mark { background: light-dark(#fff0a8, #5c4d00); color: inherit; }
@media print {
  :root { color-scheme: light; }
  body { max-width: none; margin: 0; font-size: 11pt; }
  aside { display: none; }
  pre { white-space: pre-wrap; }
  table { display: table; }
  li, tr { break-inside: avoid; }
}`;

/**
 * A report as one HTML file, with no script and no outside request. Each citation is a button that opens its passage. A
 * report with only its `markdown` gives the text alone.
 */
export function reportAsHtml(report: Pick<Report, 'markdown'> & Partial<Report>): string {
  const { title, text, passages } = renderReport(report);
  return `<!doctype html>
<html lang="${escapeHtml(report.language ?? 'en')}">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${POLICY}">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${escapeHtml(title)}</title>
<style>${STYLE}</style>
</head>
<body>
<main dir="auto">
${text}</main>
${passages}
</body>
</html>
`;
}

/** A report's `text` as HTML, and the `passages` that its citations open. The `title` is plain text. */
export function renderReport(report: Pick<Report, 'markdown'> & Partial<Report>): {
  title: string;
  text: string;
  passages: string;
} {
  const { markdown, citations = [], passages = [], language = 'en' } = report;
  // HTML in the text stays text. An image would be a request, to a host of the model's choice, that nobody clicked.
  const renderer = new MarkdownIt({ html: false, linkify: true }).disable('image');
  renderer.validateLink = (url) => /^https?:\/\//i.test(url);
  // A name such as notes.md would otherwise be taken for a site in Moldova.
  renderer.linkify.set({ fuzzyLink: false });
  // A wide table scrolls sideways, which a keyboard can do only if the table takes the focus.
  renderer.renderer.rules.table_open = () => '<table tabindex="0">\n';

  // The text may have a `[1]` that is no citation, so real citations go through the renderer as random placeholders. A
  // citation may follow an address with no space between, so each placeholder is set in wide bars, which end an
  // address.
  const mark = crypto.randomUUID().replaceAll('-', '');
  const marks = new RegExp(`｜${mark}-(\\d+)｜`, 'g');
  const marked = citations.map(
    ({ from }, index) => `${markdown.slice(citations[index - 1]?.to ?? 0, from)}｜${mark}-${index}｜`,
  );
  const source = marked.join('') + markdown.slice(citations.at(-1)?.to ?? 0);
  renderer.renderer.rules.text = (tokens, at) =>
    escapeHtml(tokens[at]!.content).replaceAll(marks, (_, index: string) => {
      const { number, match } = citations[Number(index)]!;
      return `<button popovertarget="passage-${number}"${match === 'weak' ? ' class="weak"' : ''}>[${number}]</button>`;
    });
  return {
    title: /[\p{L}\p{N}].*/u.exec(source.replaceAll(marks, ''))?.[0].trim().slice(0, TITLE_LENGTH).toWellFormed() ?? '',
    text: renderer.render(source).replaceAll(marks, (_, index: string) => `[${citations[Number(index)]!.number}]`),
    passages: passages.map((passage) => passageAsHtml(passage, wordsIn(language))).join('\n'),
  };
}

function passageAsHtml({ number, title, location, place, quotation, context }: CitedPassage, words: Words): string {
  const url = /^https?:/i.test(location) ? URL.parse(location) : null;
  const page = /^page (\d+)$/.exec(place ?? '')?.[1];
  if (url && page) url.hash = `page=${page}`;
  const parts = [
    title && title !== location && `<strong>${escapeHtml(title)}</strong>`,
    url ? `<a href="${escapeHtml(url.href)}">${escapeHtml(location)}</a>` : escapeHtml(location),
    place && place !== title && escapeHtml(place),
  ];
  const id = `passage-${number}`;
  return `<aside id="${id}" popover>
<header><span>[${number}] ${parts.filter(Boolean).join(', ')}</span><button popovertarget="${id}" popovertargetaction="hide">${words.close}</button></header>
<blockquote dir="auto">${escapeHtml(context.before)}<mark>${escapeHtml(quotation)}</mark>${escapeHtml(context.after)}</blockquote>
</aside>`;
}
