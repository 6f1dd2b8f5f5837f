import { LRUCache } from 'lru-cache';
import type { ToolContext } from '../../agent/agent.ts';
import { head } from '../../core/text.ts';
import { extractInThread } from '../extract/extract.ts';
import { placesBetween } from '../extract/places.ts';
import type { Cite, Place } from '../extract/reading.ts';
import { withBackOff } from './back-off.ts';
import { fetchPage, pageUrl, type FetchOptions } from './fetch-page.ts';
import { describeRequestError, heading, oneLine } from './web-text.ts';

const CACHE_MS = 10 * 60_000;
const CACHE_CHARACTERS = 20_000_000;
const TITLE_LENGTH = 200;

interface Article {
  url: string;
  title: string | undefined;
  pages: string[];
  /** With offsets into the pages joined together. */
  places: Place[];
}

/** The `execute` of `read_page`. An article is kept for a while, so that reading on downloads nothing. */
export function pageReader({ cite, ...options }: FetchOptions & { cite: Cite | undefined }) {
  const articles = new LRUCache<string, Article>({
    max: 500,
    ttl: CACHE_MS,
    maxSize: CACHE_CHARACTERS,
    sizeCalculation: ({ pages }) => pages.reduce((sum, page) => sum + page.length, 0),
  });
  return async (input: { url: string; page?: number }, context: ToolContext): Promise<string> => {
    const asked = typedUrl(input.url);
    let article = articles.get(asked.href);
    if (!article) {
      article = await loadArticle(asked, options, context);
      articles.set(asked.href, article).set(article.url, article);
    }

    const { url, title, pages } = article;
    const { page = 1 } = input;
    const text = pages[page - 1]?.trimEnd();
    if (text === undefined) throw new Error(`${url} has no page ${page}. Its last page is ${pages.length}.`);
    const from = pages.slice(0, page - 1).reduce((sum, earlier) => sum + earlier.length, 0);
    const places = placesBetween(article.places, from, from + text.length);
    const reading = { location: url, title, text, ...(places.length > 0 && { places }), isExcerpt: false };
    const label = await cite?.(reading, context);
    const next =
      page < pages.length ? `To read on, call read_page with ${JSON.stringify({ url, page: page + 1 })}.` : 'The end.';
    return `${heading(label, title, url)}, page ${page} of ${pages.length}\n${text}\n\n[${next}]`;
  };
}

/** A URL as a model writes one: perhaps in angle brackets, or without its scheme. */
export function typedUrl(text: string): URL {
  const bare = text.trim().replace(/^<(.*)>$/, '$1');
  return pageUrl(/^[\w-]+(?:\.[\w-]+)+(?::\d+)?(?:[/?#]|$)/.test(bare) ? `https://${bare}` : bare);
}

async function loadArticle(url: URL, options: FetchOptions, context: ToolContext): Promise<Article> {
  const { abortSignal } = context;
  const download = await withBackOff(() => fetchPage(url, options, abortSignal), context);
  const {
    title,
    text,
    places = [],
  } = await extractInThread(download, abortSignal).catch((error: unknown) => {
    abortSignal.throwIfAborted();
    throw new Error(`Could not read ${url.href}: ${describeRequestError(error)}.`);
  });
  if (text.trim() === '') throw new Error(`${url.href} has no text. It may be a scan, or need JavaScript.`);
  return {
    url: download.url,
    title: oneLine(title, TITLE_LENGTH) || undefined,
    pages: splitPages(text.trim()),
    places: placesBetween(places, text.length - text.trimStart().length, text.length),
  };
}

const PAGE_LENGTH = 8000;

/** Pages that join to give `text` again. Each ends at a paragraph, a line or a word if its second half has one. */
export function splitPages(text: string): string[] {
  const pages: string[] = [];
  for (let rest = text; rest !== '';) {
    const page = rest.length <= PAGE_LENGTH ? rest : upToBreak(head(rest, PAGE_LENGTH));
    pages.push(page);
    rest = rest.slice(page.length);
  }
  return pages;
}

function upToBreak(text: string): string {
  const ends = ['\n\n', '\n', ' '].map((gap) => text.lastIndexOf(gap) + gap.length);
  return text.slice(
    0,
    ends.find((end) => end > PAGE_LENGTH / 2),
  );
}
