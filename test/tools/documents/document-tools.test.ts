import { execFile, execFileSync } from 'node:child_process';
import { rmSync, symlinkSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { documentTools } from '../../../src/tools/documents/document-tools.ts';
import type { Reading } from '../../../src/tools/extract/reading.ts';
import { docxOf, paragraph, pdfOf } from '../extract/sample-files.ts';
import { call } from './call-tool.ts';
import { temporaryFolder } from './temporary-folder.ts';

async function outputOfProgram(body: string): Promise<string> {
  const built = createRequire(import.meta.url).resolve('#dist/src/tools/documents/document-tools.js');
  const program = `import { documentTools } from '${pathToFileURL(built).href}'; ${body}`;
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', program], {
    cwd: temporaryFolder({ 'a.md': 'Parcels go by rail.' }),
    timeout: 60_000,
  });
  return stdout;
}

test('calls made while the index is being built each get their own answer', async () => {
  const tools = documentTools([temporaryFolder({ 'notes/a.md': 'Parcels go by rail.', 'b.md': 'Soup.' })]);
  expect(
    await Promise.all([
      call(tools.search_documents, { query: 'How is a parcel sent?' }),
      call(tools.read_document, { name: 'b.md' }),
    ]),
  ).toEqual(['[notes/a.md, page 1]\nParcels go by rail.', '[b.md, page 1 of 1]\nSoup.\n\n[End of document.]']);
});

test('a missing path is refused at once', () => {
  expect(() => documentTools([join(temporaryFolder(), 'absent')])).toThrow(
    expect.objectContaining({ code: 'invalid_input', message: expect.stringContaining('absent') }),
  );
});

test('an aborted call stops waiting, and a later one is still answered', async () => {
  const { search_documents } = documentTools([temporaryFolder()]);
  const controller = new AbortController();
  const waiting = call(search_documents, { query: 'rail' }, controller.signal);
  controller.abort(new Error('out of time'));
  await expect(waiting).rejects.toThrow('out of time');
  expect(await call(search_documents, { query: 'rail' })).toBe('There are no documents to search.');
});

test('no name or link reaches a file that is hidden or outside the given paths', async () => {
  const folder = temporaryFolder({ 'secret.txt': 'hunter2', 'docs/.env': 'hunter2', 'docs/a.md': 'Soup.' });
  symlinkSync('../secret.txt', join(folder, 'docs/out.txt'));
  symlinkSync('.env', join(folder, 'docs/env.txt'));
  symlinkSync('..', join(folder, 'docs/up'));
  const tools = documentTools([join(folder, 'docs')]);
  for (const name of ['../secret.txt', join(folder, 'secret.txt'), 'out.txt', 'up/secret.txt', '.env', 'env.txt']) {
    await expect(call(tools.read_document, { name })).rejects.toThrow('No document is named');
  }
  expect(await call(tools.search_documents, { query: 'hunter2' })).toContain('No passage matches');
});

test('what cannot be read is named and skipped, and the rest is searched', async () => {
  const folder = temporaryFolder({
    'a.md': 'Soup.',
    'backup.zip': 'x',
    program: new Uint8Array(64),
    'bomb.docx': docxOf(' '.repeat(51_000_000)),
    'cut.docx': docxOf(paragraph('Soup.')).subarray(0, 99),
    'cut.pdf': (await pdfOf(['Soup.'])).subarray(0, 99),
    'locked.pdf': await pdfOf(['Soup.'], { userPassword: 'x' }),
    'scan.pdf': await pdfOf(['']),
  });
  symlinkSync('.', join(folder, 'loop'));
  execFileSync('mkfifo', [join(folder, 'pipe')]);
  const skipped: Record<string, string> = {};
  const tools = documentTools([folder], { onSkipped: (file, reason) => (skipped[basename(file)] = reason) });
  expect(await call(tools.search_documents, { query: 'soup' })).toBe('[a.md, page 1]\nSoup.');
  expect(skipped).toEqual({
    loop: 'it is a link, and links are not followed',
    'backup.zip': 'it is not text, or a kind of document that can be read',
    'bomb.docx': 'it unpacks to more than 50 MB',
    'cut.docx': 'it is not a valid Word file',
    'cut.pdf': 'it is not a valid PDF',
    'locked.pdf': 'it is encrypted with a password',
    'scan.pdf': 'it holds no text; if it is a scan, run OCR on it first',
    pipe: 'it is not a regular file',
    program: 'it is not a text file: it holds NUL bytes',
  });
});

test('a file swapped for a link after indexing still reads as it was', async () => {
  const folder = temporaryFolder({ 'secret.txt': 'hunter2', 'docs/a.md': 'Soup.' });
  const tools = documentTools([join(folder, 'docs')]);
  await call(tools.search_documents, { query: 'soup' });
  rmSync(join(folder, 'docs/a.md'));
  symlinkSync('../secret.txt', join(folder, 'docs/a.md'));
  expect(await call(tools.read_document, { name: 'a.md' })).toContain('Soup.');
});

test('each format is recognised by its extension, in any case', async () => {
  const folder = temporaryFolder({
    'a.PDF': await pdfOf(['Apple']),
    'b.docx': docxOf(paragraph('Banana')),
    'c.htm': '<h1>Cherry</h1>',
    'd.csv': 'fruit;kg\nDate;2',
    'e.json': '"\\u0045lder"',
  });
  const { search_documents } = documentTools([folder]);
  const queries = ['apple', 'banana', 'cherry', 'date', 'elder'];
  expect(await Promise.all(queries.map((query) => call(search_documents, { query })))).toEqual([
    '[a.PDF, page 1]\nApple',
    '[b.docx, page 1]\nBanana',
    '[c.htm, page 1]\n# Cherry',
    '[d.csv, page 1]\nfruit | kg\nfruit: Date | kg: 2',
    '[e.json, page 1]\n"Elder"',
  ]);
});

test('each passage and page is cited, and its label starts its heading', async () => {
  const readings: Reading[] = [];
  const folder = temporaryFolder({
    'a.md': 'Soup.',
    'b.pdf': await pdfOf(['Soup is hot.'], { info: { Title: 'Menu' } }),
  });
  const tools = documentTools([folder], { cite: async (reading) => `[S${readings.push(reading)}]` });
  expect(await call(tools.search_documents, { query: 'soup' })).toBe(
    '[S1] a.md, page 1\nSoup.\n\n[S2] b.pdf, page 1\nSoup is hot.',
  );
  expect(await call(tools.read_document, { name: 'a.md' })).toMatch(/^\[S3\] a\.md, page 1 of 1\n/);
  expect(readings).toEqual([
    { location: 'a.md', text: 'Soup.', isExcerpt: true },
    { location: 'b.pdf', title: 'Menu', text: 'Soup is hot.', places: [{ from: 0, label: 'page 1' }], isExcerpt: true },
    { location: 'a.md', text: 'Soup.', isExcerpt: false },
  ]);
});

test('a PDF is searched and read by its own pages, blank ones included', async () => {
  const readings: Reading[] = [];
  const folder = temporaryFolder({ 'a.pdf': await pdfOf(['Soup.', '', 'Zeppelins land.', 'Bread.']) });
  const tools = documentTools([folder], { cite: async (reading) => `[S${readings.push(reading)}]` });
  expect(await call(tools.search_documents, { query: 'zeppelin' })).toBe('[S1] a.pdf, page 3\nZeppelins land.');
  expect(await call(tools.read_document, { name: 'a.pdf', page: 3 })).toMatch(
    /^\[S2\] a\.pdf, page 3 of 4\nZeppelins land\.\n\n.*"page":4/,
  );
  expect(await call(tools.read_document, { name: 'a.pdf', page: 2 })).toMatch(/Page 2 of a\.pdf has no text.*"page":3/);
  expect(readings.map(({ places }) => places)).toEqual([
    [{ from: 0, label: 'page 3' }],
    [{ from: 0, label: 'page 3' }],
  ]);
});

test('a later page is under the heading that began before it, and has its own at their offsets', async () => {
  const readings: Reading[] = [];
  const folder = temporaryFolder({ 'a.md': `# Days\n\n${'Nothing happened. '.repeat(400)}\n\n## Nights\n\nOwls.` });
  const tools = documentTools([folder], { cite: async (reading) => `[S${readings.push(reading)}]` });
  await call(tools.read_document, { name: 'a.md', page: 2 });
  expect(readings[0]!.places).toEqual([
    { from: 0, label: 'Days' },
    { from: readings[0]!.text.indexOf('## Nights'), label: 'Nights' },
  ]);
});

test.each([
  [undefined, 10],
  [3, 3],
])('with maxResults %s a search gives %i documents', async (maxResults, count) => {
  const folder = temporaryFolder(Object.fromEntries(Array.from({ length: 12 }, (_, at) => [`${at}.md`, 'Soup.'])));
  const reply = await call(documentTools([folder], { maxResults }).search_documents, { query: 'soup' });
  expect(new Set(reply.match(/^\[.+\]$/gm)).size).toBe(count);
});

test.each([
  [{ maxResults: 0 }, 'maxResults must be a whole number from 1 to 100'],
  [{ maxResults: 2.5 }, 'maxResults must be a whole number'],
  [{ embed: 'openai/text-embedding-3-small' as never }, 'embed must be an AI SDK embedding model object'],
])('the option %j is refused at once', (options, message) => {
  expect(() => documentTools([temporaryFolder()], options)).toThrow(message);
});

test('closing fails the call that waits and every later one', async () => {
  const controller = new AbortController();
  const { search_documents } = documentTools([temporaryFolder()], { signal: controller.signal });
  const waiting = call(search_documents, { query: 'rail' });
  controller.abort();
  await expect(waiting).rejects.toThrow('The documents are closed.');
  await expect(call(search_documents, { query: 'rail' })).rejects.toThrow('The documents are closed.');
});

test('a program that never calls the tools ends by itself', async () => {
  expect(await outputOfProgram(`documentTools(['.']);`)).toBe('');
});

test('a program ends by itself though its embedding model never answers', async () => {
  const output = await outputOfProgram(`
    const embed = { specificationVersion: 'v3', provider: 'own', modelId: 'deaf', doEmbed: () => new Promise(() => {}) };
    const { search_documents } = documentTools(['.'], { embed });
    console.log(await search_documents.execute({ query: 'rail' }, { abortSignal: new AbortController().signal }));
  `);
  expect(output).toContain('Parcels go by rail.');
});

test('a program lives until its call is answered, and then ends by itself', async () => {
  const output = await outputOfProgram(`
    const { search_documents } = documentTools(['.']);
    console.log(await search_documents.execute({ query: 'rail' }, { abortSignal: new AbortController().signal }));
  `);
  expect(output).toContain('Parcels go by rail.');
});
