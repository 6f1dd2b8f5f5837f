import { describe, expect, test } from 'vitest';
import type { Reading } from '../../../src/tools/extract/reading.ts';
import { webTools } from '../../../src/tools/web/web-tools.ts';
import { gate } from '../../runs/scripted-run.ts';
import { call, failureOf } from './call-tool.ts';
import { redirectTo, serve, typed } from './serve.ts';
import { braveError, KEY, numbered, SERVICES, standIn } from './stand-ins.ts';

const query = 'tea';
const titlesIn = (text: string) => text.match(/^Hit \d+/gm);

describe.each(SERVICES)('%s', (service) => {
  test('a result is a title, a URL and a snippet without markup', async () => {
    const { search } = await standIn(service);
    expect(await call(search, { query })).toMatch(/^Hit 1 <http\S+\/Hit_1>\nTea & Hit 1\n\n\[To read a result/);
  });

  test('pages follow each other with no gap and no repeat, and then end', async () => {
    const { search } = await standIn(service, { titles: numbered(15) });
    const first = await call(search, { query });
    expect(titlesIn(first)).toEqual(numbered(10));
    expect(first).toContain('call search_web with {"query":"tea","page":2}');

    const second = await call(search, { query, page: 2 });
    expect(titlesIn(second)).toEqual(numbered(15).slice(10));
    // SearXNG alone does not tell which page is the last.
    expect(second.includes('"page":3')).toBe(service === 'SearXNG');
    expect(await call(search, { query, page: 3 })).toBe('No more results.');
  });

  test('finding nothing is not an error', async () => {
    const { search } = await standIn(service, { titles: [] });
    expect(await call(search, { query })).toBe('No results. Try fewer or other words.');
  });

  test('a query arrives as the text that it is', async () => {
    const { search, requests } = await standIn(service);
    const odd = '茶 "C++" &format=xml#50%';
    await call(search, { query: odd });
    const { url, body } = requests[0]!;
    expect(url.searchParams.get('q') ?? url.searchParams.get('srsearch') ?? JSON.parse(body).query).toBe(odd);
  });

  test.each([
    ['a web page', typed('text/html', '<html>Sign in'), /was not \w+'s JSON\. Check \w+_URL\.$/],
    ['other JSON', { json: { ok: true } }, /was not \w+'s JSON/],
    ['a 404', { status: 404 }, /failed with HTTP 404\. Check \w+_URL\.$/],
    ['a 502', { status: 502, body: '<h1>Bad Gateway</h1>' }, /failed with HTTP 502\.$/],
    ['over 5 MB', { body: ' '.repeat(5_000_001) }, /over the limit of 5 MB/],
  ])('a reply that is %s is an error', async (_, reply, message) => {
    const { search, requests } = await standIn(service, { first: [reply] });
    await expect(call(search, { query })).rejects.toThrow(message);
    expect(requests).toHaveLength(1);
  });

  test('a dropped connection names the setting to check', async () => {
    const { search } = await standIn(service, { first: [(_, response) => void response.destroy()] });
    await expect(call(search, { query })).rejects.toThrow(/gave no usable reply: .+\. Check the network and \w+_URL/);
  });

  test('a redirect is not followed', async () => {
    const elsewhere = await serve({ json: {} });
    const { search } = await standIn(service, { first: [redirectTo(elsewhere.origin, 307)] });
    await expect(call(search, { query })).rejects.toThrow(/HTTP 307\. Check \w+_URL/);
    expect(elsewhere.requests).toEqual([]);
  });

  test('an abort ends a search that has no reply, with its reason', async () => {
    const controller = new AbortController();
    const reason = new Error('Time is up.');
    const { search } = await standIn(service, { first: [() => controller.abort(reason)] });
    await expect(call(search, { query }, { abortSignal: controller.signal })).rejects.toBe(reason);
  });
});

test.each([
  ['SearXNG', { status: 403, body: 'Forbidden' }, 'HTTP 403. Add json to search.formats'],
  ['SearXNG', { status: 500, json: { error: 'search error' } }, 'HTTP 500: search error.'],
  ['SearXNG', { json: { results: [], unresponsive_engines: [['bing', 'CAPTCHA']] } }, 'not answer (bing: CAPTCHA)'],
  ['Tavily', { status: 432, json: { detail: { error: 'Over the limit.' } } }, 'searching again will not help'],
  ['Tavily', { status: 433, json: { detail: { error: 'Over the limit.' } } }, 'pay-as-you-go limit is used up'],
  ['Brave', braveError(429, 'QUOTA_LIMITED', 'Quota exceeded'), 'searching again will not help'],
  ['Brave', braveError(402, 'USAGE_LIMIT_EXCEEDED', 'Limit reached'), 'searching again will not help'],
  ['Wikipedia', { json: { error: { code: 'badvalue', info: 'Bad value.' } } }, 'Wikipedia failed: Bad value.'],
  ['Wikipedia', { status: 403, body: 'Please set a user-agent' }, 'Set TIMEBOX_CONTACT'],
] as const)('%s is not asked again after %j, and the error says why', async (service, reply, message) => {
  const { search, requests } = await standIn(service, { first: [reply] });
  await expect(call(search, { query })).rejects.toThrow(message);
  expect(requests).toHaveLength(1);
});

test.each([
  ['Tavily', 'TAVILY_API_KEY'],
  ['Brave', 'BRAVE_API_KEY'],
] as const)('a key that %s refuses is named by its setting', async (service, name) => {
  const { search } = await standIn(service, { env: { [name]: 'wrong' } });
  await expect(call(search, { query })).rejects.toThrow(`Check ${name}.`);
});

test.each([
  ['Tavily', { status: 401, json: { detail: { error: `Bad key ${KEY}` } } }],
  ['Brave', braveError(422, 'SUBSCRIPTION_TOKEN_INVALID', `Bad key ${KEY}`)],
] as const)('a key that %s repeats is kept out of the error', async (service, reply) => {
  const { search, requests } = await standIn(service, { first: [reply] });
  const message = await failureOf(call(search, { query }));
  expect(message).toContain('Bad key [redacted]');
  expect(message + requests[0]!.url.href).not.toContain(KEY);
});

test('a login in SEARXNG_URL is sent as basic authentication, and is kept out of the error', async () => {
  const { host, requests } = await serve(({ headers }) => ({ status: 401, json: { error: headers.authorization } }));
  const { search_web } = webTools({ env: { SEARXNG_URL: `http://ada:p%40ss-w0rd@${host}/searx/` } });
  expect(await failureOf(call(search_web, { query }))).toBe(
    'SearXNG failed with HTTP 401: Basic [redacted]. Put the right user name and password in SEARXNG_URL.',
  );
  expect(requests[0]!.url.pathname).toBe('/searx/search');
  expect(requests[0]!.headers.authorization).toBe(`Basic ${btoa('ada:p@ss-w0rd')}`);
});

test('SearXNG is not sent the bangs that make it redirect', async () => {
  const { search, requests } = await standIn('SearXNG');
  await call(search, { query: '!!g wow!! !!!x !news' });
  expect(requests[0]!.url.searchParams.get('q')).toBe('g wow!! x !news');
});

test('results are cited as excerpts, on one line each, less repeats and what is not a web page', async () => {
  const results = [
    { url: 'https://site.test/a#one', title: 'A\n# \u001B[2J', content: 'x\r\ny' },
    { url: 'https://site.test/a#two', title: 'Again' },
    { url: 'javascript:alert(1)', title: 'Script' },
    { url: null, title: 'No URL' },
  ];
  const readings: Reading[] = [];
  const { search } = await standIn('SearXNG', {
    first: [{ json: { results, unresponsive_engines: [['bing', 'timeout']] } }],
    cite: async (reading) => `[S${readings.push(reading)}]`,
  });
  expect(await call(search, { query })).toContain('[S1] A # [2J <https://site.test/a>\nx y\n\n');
  expect(readings).toEqual([{ location: 'https://site.test/a', title: 'A # [2J', text: 'x y', isExcerpt: true }]);
});

test.each([
  ['Tavily', 2],
  ['Brave', 10],
] as const)('no page is offered after the last that %s serves', async (service, page) => {
  const { search } = await standIn(service, { titles: numbered(200) });
  const text = await call(search, { query, page });
  expect(titlesIn(text)).toHaveLength(10);
  expect(text).not.toContain('For more results');
});

test.each([
  ['Brave', 'a '.repeat(51), 'at most 50 words'],
  ['Tavily', 'a'.repeat(401), '400'],
  ['Wikipedia', 'a'.repeat(301), '300'],
] as const)('a query too long for %s is refused before it is sent', async (service, long, message) => {
  const { search, requests } = await standIn(service);
  await expect(call(search, { query: long })).rejects.toThrow(message);
  expect(requests).toEqual([]);
});

test("a Wikipedia title becomes its article's URL", async () => {
  const { search, origin } = await standIn('Wikipedia', { titles: ['AC/DC: 100% café?'] });
  expect(await call(search, { query })).toContain(`<${origin}/wiki/AC/DC:_100%25_caf%C3%A9%3F>`);
});

test('Wikipedia is told who to contact', async () => {
  const { search, requests } = await standIn('Wikipedia', { env: { TIMEBOX_CONTACT: 'ada@site.test' } });
  await call(search, { query });
  expect(requests[0]!.headers['user-agent']).toMatch(/^timebox-agent-bot\/\S+ \(ada@site\.test\)$/);
});

test('Wikipedia gets one request at a time', async () => {
  const { open, opened } = gate();
  const { search, requests } = await standIn('Wikipedia', { first: [() => opened.then(() => ({ status: 500 }))] });
  const both = Promise.allSettled([call(search, { query }), call(search, { query })]);
  await expect.poll(() => requests.length, { timeout: 60_000 }).toBeGreaterThan(0);
  // A search that starts later and is answered shows that the second has had its chance to arrive.
  await call((await standIn('Wikipedia')).search, { query });
  expect(requests).toHaveLength(1);
  open();
  expect((await both).map(({ status }) => status)).toEqual(['rejected', 'fulfilled']);
});
