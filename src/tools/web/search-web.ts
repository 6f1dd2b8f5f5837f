import pLimit from 'p-limit';
import type { ToolContext } from '../../agent/agent.ts';
import { proxiedFetch } from '../../models/proxied-fetch.ts';
import { credentialsIn, noteSecrets } from '../../models/known-secrets.ts';
import { noteRemovedFromOutput, redactJson } from '../../models/redact.ts';
import type { Cite } from '../extract/reading.ts';
import { BusyError, withBackOff } from './back-off.ts';
import { readBody } from './read-body.ts';
import {
  RESULTS_PER_PAGE,
  type SearchPage,
  type SearchReply,
  type SearchRequest,
  type SearchResult,
  type SearchService,
} from './search-service.ts';
import { isHttp } from './settings.ts';
import { describeRequestError, heading, oneLine } from './web-text.ts';

/** Brave serves no more than ten pages of results. */
export const LAST_SEARCH_PAGE = 10;

const SNIPPET_LENGTH = 500;
const TITLE_LENGTH = 200;

interface SearcherOptions {
  service: SearchService;
  userAgent: string;
  cite: Cite | undefined;
}

/** The `execute` of `search_web`. */
export function webSearcher({ service, userAgent, cite }: SearcherOptions) {
  const inTurn = pLimit(service.maxConcurrentRequests ?? Infinity);
  return async ({ query, page = 1 }: { query: string; page?: number }, context: ToolContext): Promise<string> => {
    const ask = () => askService(service, { query, page, userAgent }, context.abortSignal);
    const { results, hasMore } = await withBackOff(() => inTurn(ask), context);

    const blocks: string[] = [];
    for (const result of uniqueHttpResults(results).slice(0, RESULTS_PER_PAGE)) {
      const title = oneLine(result.title, TITLE_LENGTH) || undefined;
      const text = oneLine(result.snippet, SNIPPET_LENGTH);
      const label = await cite?.({ location: result.url, title, text, isExcerpt: true }, context);
      blocks.push(`${heading(label, title, result.url)}\n${text}`.trimEnd());
    }
    if (blocks.length === 0) return page === 1 ? 'No results. Try fewer or other words.' : 'No more results.';
    const more =
      hasMore && page < LAST_SEARCH_PAGE
        ? ` For more results, call search_web with ${JSON.stringify({ query, page: page + 1 })}.`
        : '';
    return [...blocks, `[To read a result, call read_page with its URL.${more}]`].join('\n\n');
  };
}

function uniqueHttpResults(results: SearchResult[]): SearchResult[] {
  const byUrl = new Map<string, SearchResult>();
  for (const result of results) {
    const url = URL.parse(result.url);
    if (!url || !isHttp(url)) continue;
    // `read_page` drops a URL's fragment. Dropping it here too makes a result and the page that is read from it one
    // source.
    url.hash = '';
    if (!byUrl.has(url.href)) byUrl.set(url.href, { ...result, url: url.href });
  }
  return [...byUrl.values()];
}

const MAX_REPLY_MEGABYTES = 5;

interface Question {
  query: string;
  page: number;
  userAgent: string;
}

/** Sends one search request. Anything but a page of results is thrown, as one line. */
async function askService(service: SearchService, question: Question, signal: AbortSignal): Promise<SearchPage> {
  const { name, urlSetting } = service;
  const request = service.request(question.query, question.page);
  const reply = await sendSearchRequest(request, question.userAgent, signal).catch((error: unknown) => {
    signal.throwIfAborted();
    throw new Error(
      `${name} gave no usable reply: ${describeRequestError(error)}. Check the network and ${urlSetting}.`,
    );
  });

  const { status, headers, json } = reply;
  const complaint = service.complaint(reply);
  if (status === 200 && !complaint) {
    const found = service.results(json, question.page);
    if (!found) throw new Error(`The reply was not ${name}'s JSON. Check ${urlSetting}.`);
    return found;
  }
  const isMisaimed = status === 404 || (status >= 300 && status < 400);
  const { detail, isBusy = status === 429, waitMs, fix = isMisaimed ? `Check ${urlSetting}.` : '' } = complaint ?? {};
  const said = detail ? `: ${oneLine(detail, 300).replace(/\.$/, '')}` : '';
  const message = `${name} failed${status === 200 ? '' : ` with HTTP ${status}`}${said}. ${fix}`.trimEnd();
  throw isBusy ? new BusyError(message, headers, waitMs) : new Error(message);
}

async function sendSearchRequest(request: SearchRequest, userAgent: string, signal: AbortSignal): Promise<SearchReply> {
  const { url, headers, json } = request;
  noteSecrets(credentialsIn(Object.entries(headers ?? {})));
  const response = await proxiedFetch(url, {
    ...(json && { method: 'POST', body: JSON.stringify(json) }),
    headers: {
      accept: 'application/json',
      'user-agent': userAgent,
      ...(json && { 'content-type': 'application/json' }),
      ...headers,
    },
    // A redirect could lead to a private address, and would carry a key there.
    redirect: 'manual',
    signal,
  });
  const body = await readBody(response.body, () => MAX_REPLY_MEGABYTES);
  return { status: response.status, headers: Object.fromEntries(response.headers), json: parseJson(body) };
}

function parseJson(body: Buffer): unknown {
  try {
    return redactJson(JSON.parse(new TextDecoder().decode(body)), noteRemovedFromOutput);
  } catch {
    return undefined;
  }
}
