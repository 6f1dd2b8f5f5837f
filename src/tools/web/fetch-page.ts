import type { Response } from 'undici';
import type { Format } from '../extract/extract.ts';
import { type Guard, guardedConnect } from './address-guard.ts';
import { BusyError } from './back-off.ts';
import { isPackagedDocument, mayBeReadable, pageFormat } from './page-format.ts';
import { readBody } from './read-body.ts';
import { isHttp } from './settings.ts';
import { describeRequestError, oneLine } from './web-text.ts';

const MAX_REDIRECTS = 5;
const MAX_TEXT_MEGABYTES = 5;
const MAX_DOCUMENT_MEGABYTES = 25;
const REDIRECTS = new Set([301, 302, 303, 307, 308]);
const ACCEPT = 'text/html,application/xhtml+xml,application/pdf,text/*;q=0.9,*/*;q=0.5';

export interface FetchOptions extends Guard {
  userAgent: string;
}

interface Download {
  /** Where the redirects ended. */
  url: string;
  bytes: Uint8Array;
  format: Format;
  charset: string | undefined;
}

/**
 * Downloads a page. The first request and each redirect open a connection of their own, through the guard. No proxy is
 * used: it would resolve the name again, and could reach a private address that the guard never saw.
 */
export async function fetchPage(start: URL, options: FetchOptions, signal: AbortSignal): Promise<Download> {
  let url = start;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const outcome = await requestOnce(url, options, signal).catch((error: unknown) => {
      signal.throwIfAborted();
      if (error instanceof BusyError) throw error;
      const redirected = redirects > 0 ? `, which redirects to ${url.href}` : '';
      throw new Error(`Could not read ${start.href}${redirected}: ${describeRequestError(error)}.`);
    });
    if (!(outcome instanceof URL)) return outcome;
    url = outcome;
  }
  throw new Error(`Could not read ${start.href}: it redirects more than ${MAX_REDIRECTS} times.`);
}

async function requestOnce(url: URL, options: FetchOptions, signal: AbortSignal): Promise<Download | URL> {
  const { Client, fetch } = await import('undici');
  const dispatcher = new Client(url.origin, {
    connect(_target, done) {
      guardedConnect(url, options).then(
        (socket) => done(null, socket),
        (error: Error) => done(error, null),
      );
    },
  });
  try {
    const headers = { accept: ACCEPT, 'user-agent': options.userAgent };
    const response = await fetch(url, { dispatcher, headers, redirect: 'manual', signal });
    const location = response.headers.get('location');
    if (!REDIRECTS.has(response.status) || location === null) return await readResponse(url, response);
    return redirectTarget(location, url);
  } finally {
    void dispatcher.destroy();
  }
}

function redirectTarget(location: string, from: URL): URL {
  try {
    // Headers are read as Latin-1, but servers send UTF-8 here.
    return pageUrl(Buffer.from(location, 'latin1').toString(), from);
  } catch (error) {
    throw new Error(`its redirect was refused. ${describeRequestError(error)}`);
  }
}

async function readResponse(url: URL, { ok, status, headers, body }: Response): Promise<Download> {
  if (status === 429) throw new BusyError(`${url.host} answered HTTP 429.`, Object.fromEntries(headers));
  if (!ok) throw new Error(`the server answered HTTP ${status}`);

  const contentType = headers.get('content-type') ?? '';
  const mediaType = contentType
    .replace(/[;,].*/, '')
    .trim()
    .toLowerCase();
  const name = fileName(url, headers.get('content-disposition'));
  const unreadable = `it is ${oneLine(mediaType, 100) || 'binary'}, and only HTML, PDF, text, Word, Excel, PowerPoint, ODT and EPUB can be read`;
  if (!mayBeReadable(mediaType, name)) throw new Error(unreadable);

  const bytes = await readBody(body, (start) =>
    isPackagedDocument(pageFormat(mediaType, name, start)) ? MAX_DOCUMENT_MEGABYTES : MAX_TEXT_MEGABYTES,
  );
  const format = pageFormat(mediaType, name, bytes);
  if (!format) throw new Error(unreadable);
  return { url: url.href, bytes, format, charset: /charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1] };
}

/** A download link such as `/get?id=7` gives its file's name in a header. Only the extension matters here. */
function fileName(url: URL, disposition: string | null): string {
  return /filename\*?\s*=\s*"?([^";]+)/i.exec(disposition ?? '')?.[1]?.trim() ?? url.pathname;
}

const MAX_URL_LENGTH = 4000;

/**
 * Parses a URL that may be fetched, and drops its fragment. Throws for any other URL, without quoting it, since it may
 * hold a password.
 */
export function pageUrl(text: string, base?: URL): URL {
  const url = URL.parse(text, base?.href);
  if (!url || !isHttp(url)) throw new Error('Only URLs that start with http:// or https:// can be read.');
  if (url.username || url.password) throw new Error('A URL with a user name or a password cannot be read.');
  url.hash = '';
  if (url.href.length > MAX_URL_LENGTH) throw new Error(`A URL over ${MAX_URL_LENGTH} characters cannot be read.`);
  return url;
}
