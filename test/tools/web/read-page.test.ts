import { once } from 'node:events';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Cite, Reading } from '../../../src/tools/extract/reading.ts';
import { splitPages, typedUrl } from '../../../src/tools/web/read-page.ts';
import { webTools } from '../../../src/tools/web/web-tools.ts';
import { docxOf, paragraph, pdfOf, pptxOf, shape } from '../extract/sample-files.ts';
import { call, virtualTime } from './call-tool.ts';
import { type Handler, redirectTo, type Reply, serve, typed } from './serve.ts';

async function site(handler: Handler | Reply, cite?: Cite) {
  const server = await serve(handler);
  const { read_page } = webTools({ env: {}, allowHosts: [server.host], cite });
  const read = (path = '/', page = 1, context = {}) => call(read_page, { url: server.origin + path, page }, context);
  return { ...server, read };
}

test('HTML becomes Markdown with absolute links and no scripts or styles', async () => {
  const html = `<title>Tea</title><style>p{color:red}</style><script>track()</script>
    <h1>Brewing</h1><p>Use <a href="../water">soft water</a>.</p>`;
  const { read, origin } = await site(typed('text/html', html));
  expect(await read('/a/b/tea#top')).toBe(
    `Tea <${origin}/a/b/tea>, page 1 of 1\nTea\n\n# Brewing\n\nUse [soft water](${origin}/a/water).\n\n[The end.]`,
  );
});

test.each(['application/pdf', 'application/octet-stream', 'text/html'])('a PDF served as %s is read', async (type) => {
  const { read } = await site(typed(type, await pdfOf(['Tea at five.', 'Cake at six.'])));
  expect(await read()).toMatch(/Tea at five\.[^]*Cake at six\./);
});

test('a web page served as a PDF is read as a web page', async () => {
  const { read } = await site(typed('application/pdf', '<!DOCTYPE html><h1>Sign in</h1>'));
  expect(await read()).toContain('\n# Sign in\n');
});

test.each([
  ['its header', 'text/html; charset=Shift_JIS', Buffer.from('<p>\x93\xFA\x96\x7B', 'latin1'), '日本'],
  ['a meta tag', 'text/html', Buffer.from('<meta charset="gbk"><p>\xD6\xD0\xCE\xC4', 'latin1'), '中文'],
  ['a byte order mark', 'text/html; charset=utf-8', Buffer.from('\uFEFF<p>thé', 'utf16le'), 'thé'],
  ['a quoted header', 'text/plain; charset="windows-1252"', Buffer.from('caf\xE9 \x805', 'latin1'), 'café €5'],
  ['nothing', 'text/html', Buffer.from('<p>thé 茶'), 'thé 茶'],
  ['an unknown name', 'text/html; charset=nonsense', Buffer.from('<p>thé 茶'), 'thé 茶'],
])('a page whose encoding is given by %s is decoded', async (_, type, body, text) => {
  const { read } = await site(typed(type, body));
  expect(await read()).toContain(`\n${text}\n`);
});

test('a long text comes in pages from one download, and each is cited as it is read', async () => {
  const readings: Reading[] = [];
  const [a, b] = ['a'.repeat(6000), 'b'.repeat(6000)];
  const { read, origin, requests } = await site(typed('text/plain', `${a}\n\n${b}`), async (reading) => {
    readings.push(reading);
    return '[S1]';
  });
  const url = `${origin}/`;
  expect(await read()).toBe(
    `[S1] <${url}>, page 1 of 2\n${a}\n\n[To read on, call read_page with {"url":"${url}","page":2}.]`,
  );
  expect(await read('/', 2)).toBe(`[S1] <${url}>, page 2 of 2\n${b}\n\n[The end.]`);
  await expect(read('/', 3)).rejects.toThrow('has no page 3. Its last page is 2.');
  expect(readings).toEqual([a, b].map((text) => ({ location: url, text, isExcerpt: false })));
  expect(requests).toHaveLength(1);
});

test('each page of text is cited with the places that it is in', async () => {
  const readings: Reading[] = [];
  const [a, b] = ['a'.repeat(6000), 'b'.repeat(6000)];
  const { read } = await site(typed('text/markdown', `\n\n# Tea\n\n${a}\n\n${b}\n\n# Soup\nHot.`), async (reading) => {
    readings.push(reading);
    return '[S1]';
  });
  await read();
  await read('/', 2);
  expect(readings.map(({ places }) => places)).toEqual([
    [{ from: 0, label: 'Tea' }],
    [
      { from: 0, label: 'Tea' },
      { from: readings[1]?.text.indexOf('# Soup'), label: 'Soup' },
    ],
  ]);
});

const word = Buffer.from(docxOf(paragraph('Tea at five.')));

test.each([
  ['its media type', '/get', typed('application/vnd.openxmlformats-officedocument.wordprocessingml.document', word)],
  ['its URL', '/a.pptx', typed('application/zip', Buffer.from(pptxOf([shape('Tea at five.')])))],
  [
    'the name of its download',
    '/get',
    { headers: { 'content-disposition': 'attachment; filename="a.docx"' }, body: word },
  ],
  ['its first bytes', '/a.docx', typed('text/html', '<p>Tea at five.')],
  [
    'its URL and its start',
    '/a.ipynb',
    typed('text/plain', '{"cells":[{"cell_type":"markdown","source":"Tea at five."}]}'),
  ],
])('a document is read in the format given by %s', async (_, path, reply) => {
  const { read } = await site(reply);
  expect(await read(path)).toContain('\nTea at five.\n');
});

test('pages lose nothing, keep to their length and split no character', () => {
  const run = fc.tuple(fc.constantFrom('a', ' ', '\n', '😀', 'word '), fc.nat(9000));
  fc.assert(
    fc.property(fc.array(run, { maxLength: 6 }), (runs) => {
      const text = runs.map(([unit, count]) => unit.repeat(count)).join('');
      const pages = splitPages(text);
      expect(pages.join('')).toBe(text);
      expect(pages.filter((page) => page.length > 8000 || !page.isWellFormed())).toEqual([]);
    }),
  );
});

test.each([
  ['a missing page', { status: 404 }, 'the server answered HTTP 404'],
  ['an image', typed('image/png', 'PNG'), 'it is image/png, and only HTML, PDF, text, Word'],
  ['an unlabelled binary', { body: Buffer.from([1, 0, 2]) }, 'it is binary'],
  ['a broken PDF', typed('application/pdf', '%PDF-1.7 and no more'), /^Could not read .*PDF/],
  ['a page drawn by scripts', typed('text/html', '<div></div><script>draw()</script>'), 'has no text'],
  ['a redirect to a file', redirectTo('file:///none'), 'its redirect was refused. Only URLs that start with http'],
])('%s is an error that says so', async (_, reply, message) => {
  const { read } = await site(reply);
  await expect(read()).rejects.toThrow(message);
});

test('a download that is cut short is not passed off as the page', async () => {
  const { read } = await site((_, response) => {
    response.writeHead(200, { 'content-length': 100 }).write('Half', () => response.destroy());
  });
  await expect(read()).rejects.toThrow('Could not read');
});

test.each([
  ['<html>', 5],
  ['%PDF-1.7', 25],
])('an endless body that starts with %s is dropped at %i MB', async (start, megabytes) => {
  let closed: Promise<unknown> | undefined;
  const { read } = await site((_, response) => {
    closed = once(response, 'close');
    const more = () => response.write(Buffer.alloc(1e6, 'a'));
    response.on('drain', more).write(start);
    more();
  });
  await expect(read()).rejects.toThrow(`it is over the limit of ${megabytes} MB`);
  await closed;
});

test('the size limit counts bytes after decompression', async () => {
  const { read } = await site({ headers: { 'content-encoding': 'gzip' }, body: gzipSync(Buffer.alloc(6e6, 'a')) });
  await expect(read()).rejects.toThrow('it is over the limit of 5 MB');
});

test('five redirects of any kind are followed and the last URL is the source, but six are not', async () => {
  const { read, origin } = await site(({ url }) => {
    const left = Number(url.pathname.slice(1));
    return left === 0 ? { body: 'Here.' } : redirectTo(String(left - 1), [301, 302, 303, 307, 308][left % 5]);
  });
  expect(await read('/5')).toContain(`<${origin}/0>, page 1 of 1\nHere.`);
  await expect(read('/6')).rejects.toThrow('it redirects more than 5 times');
});

test('a redirect written in UTF-8 is followed', async () => {
  const location = Buffer.from('/thé').toString('latin1');
  const { read, requests } = await site(({ url }) => (url.pathname === '/' ? redirectTo(location) : { status: 404 }));
  await expect(read()).rejects.toThrow('404');
  expect(requests[1]!.url.pathname).toBe('/th%C3%A9');
});

test('a busy site is waited for only while the wait fits', async () => {
  const { read } = await site({ status: 429, headers: { 'retry-after': '20' } });
  const { context, sleepsMs } = virtualTime(30_000);
  await expect(read('/', 1, context)).rejects.toThrow('HTTP 429. A wait of 20 s does not fit');
  expect(sleepsMs).toEqual([20_000]);
});

test('an abort ends a stalled download with its reason, and closes the connection', async () => {
  const controller = new AbortController();
  const reason = new Error('Time is up.');
  let closed: Promise<unknown> | undefined;
  const { read } = await site((_, response) => {
    closed = once(response, 'close');
    response.write('<html>', () => controller.abort(reason));
  });
  await expect(read('/', 1, { abortSignal: controller.signal })).rejects.toBe(reason);
  await closed;
});

test.each([' <https://site.test/a> ', 'site.test/a', 'https://site.test/a#b'])('%j is understood as a URL', (text) => {
  expect(typedUrl(text).href).toBe('https://site.test/a');
});

test.each([
  ['another scheme', 'ftp://site.test/', /^Only URLs that start with http/],
  ['a password', 'https://ada:hunter2@site.test/', /^A URL with a user name or a password cannot be read\.$/],
  ['too many characters', `https://site.test/${'a'.repeat(4000)}`, /over 4000 characters/],
])('a URL with %s is refused', (_, text, message) => {
  expect(() => typedUrl(text)).toThrow(message);
});
