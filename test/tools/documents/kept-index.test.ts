import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { buildIndex } from '../../../src/tools/documents/build-index.ts';
import { documentTools } from '../../../src/tools/documents/document-tools.ts';
import { KeptFiles } from '../../../src/tools/documents/kept-files.ts';
import { DocumentParser } from '../../../src/tools/documents/parse-document.ts';
import { searchDocuments } from '../../../src/tools/documents/search-and-read.ts';
import { ExtractorThread } from '../../../src/tools/extract/extract.ts';
import { pdfOf } from '../extract/sample-files.ts';
import { call } from './call-tool.ts';
import { ownHome } from './own-home.ts';
import { temporaryFolder } from './temporary-folder.ts';

const DAY_MS = 86_400_000;

afterEach(() => {
  vi.restoreAllMocks();
  vi.useRealTimers();
});

/** Indexes on this thread, where it can be seen how many files are read and how many of those are parsed. */
async function reindex(...paths: string[]) {
  const reads = vi.spyOn(DocumentParser.prototype, 'digestOf').mockClear();
  const parses = vi.spyOn(ExtractorThread.prototype, 'extract').mockClear();
  const skipped: string[] = [];
  const index = await buildIndex(paths, new KeptFiles(join(process.env.TIMEBOX_HOME!, 'index')), {
    onSkipped: (file, reason) => skipped.push(`${basename(file)}: ${reason}`),
    onWarning: (message) => expect.fail(message),
  });
  onTestFinished(() => index.close());
  const search = (query: string) =>
    searchDocuments(index, query, 10).readings.map(({ location, text }) => `${location}: ${text}`);
  return { read: reads.mock.calls.length, parsed: parses.mock.calls.length, skipped, search, index };
}

/** The times of a file that has only just been saved are not trusted. */
function letTimePass(ms = 10_000) {
  vi.setSystemTime(Date.now() + ms);
}

/** Node's arguments for a program that prints what a search for "rail" finds. */
function searchProgram(folder: string) {
  const built = createRequire(import.meta.url).resolve('#dist/src/tools/index.js');
  const program = `
    import { documentTools } from '${pathToFileURL(built).href}';
    const { search_documents } = documentTools([process.argv[1]]);
    console.log(await search_documents.execute({ query: 'rail' }, { abortSignal: new AbortController().signal }));`;
  return ['--input-type=module', '-e', program, folder];
}

test('the second time no file is read, and the kept index is not written again', async () => {
  const home = ownHome();
  const folder = temporaryFolder({ 'a.md': 'Soup.', 'b.pdf': await pdfOf(['Bread.']) });
  letTimePass();
  expect(await reindex(folder)).toMatchObject({ read: 2, parsed: 2 });
  const { ino } = fs.statSync(home.kept('keywords')[0]!);
  const again = await reindex(folder);
  expect(again).toMatchObject({ read: 0, parsed: 0 });
  expect(again.search('bread')).toEqual(['b.pdf: Bread.']);
  expect(home.kept('keywords').map((file) => fs.statSync(file).ino)).toEqual([ino]);
  expect(home.kept('working')).toEqual([]);
});

test('after edits, only those files are read, and the scores are those of a fresh index', async () => {
  const home = ownHome();
  const others = Object.fromEntries(['e', 'f', 'g', 'h'].map((name) => [`${name}.md`, 'Other words.']));
  const folder = temporaryFolder({ 'a.md': 'Hot soup.', 'b.md': 'Cold soup.', 'c.html': 'Gazpacho soup.', ...others });
  letTimePass();
  await reindex(folder);
  fs.writeFileSync(join(folder, 'b.md'), 'Bread.');
  fs.writeFileSync(join(folder, 'd.md'), 'More soup, and then some more.');
  fs.rmSync(join(folder, 'c.html'));
  const updated = await reindex(folder);
  expect(updated.read).toBe(2);
  expect(updated.search('soup')).toEqual(['a.md: Hot soup.', 'd.md: More soup, and then some more.']);
  expect(home.holds('Gazpacho soup')).toBe(false);
  ownHome();
  const scores = ({ index }: typeof updated) => [...index.scorePages(['soup']).values()];
  expect(scores(updated)).toEqual(scores(await reindex(folder)));
});

test.each([
  ['straight after it was indexed', 0],
  ['long after', 10_000],
])('an edit that keeps the size and the modification time is seen %s', async (_, ms) => {
  ownHome();
  const file = join(temporaryFolder({ 'a.md': 'At noon.' }), 'a.md');
  fs.utimesSync(file, 1000, 1000);
  letTimePass(ms);
  await reindex(file);
  fs.writeFileSync(file, 'At dusk.');
  fs.utimesSync(file, 1000, 1000);
  expect((await reindex(file)).search('noon dusk')).toEqual(['a.md: At dusk.']);
});

test('a file that had only just been saved is compared by its bytes, until its times can be trusted', async () => {
  ownHome();
  const folder = temporaryFolder({ 'a.md': 'Soup.' });
  letTimePass(0);
  await reindex(folder);
  letTimePass();
  expect(await reindex(folder)).toMatchObject({ read: 1, parsed: 0 });
  expect(await reindex(folder)).toMatchObject({ read: 0 });
});

test('a PDF is not parsed again under a new name or in an overlapping folder, which finds only its own', async () => {
  ownHome();
  const folder = temporaryFolder({ 'inner/a.pdf': await pdfOf(['Soup.']), 'b.md': 'More soup.' });
  letTimePass();
  await reindex(folder);
  fs.renameSync(join(folder, 'inner/a.pdf'), join(folder, 'inner/c.pdf'));
  const [whole, inner] = [await reindex(folder), await reindex(join(folder, 'inner'))];
  expect([whole.parsed, inner.parsed]).toEqual([0, 0]);
  expect(whole.search('soup').toSorted()).toEqual(['b.md: More soup.', 'inner/c.pdf: Soup.']);
  expect(inner.search('soup')).toEqual(['c.pdf: Soup.']);
});

test('a file that could not be read is named each time, and tried again after a day or a change', async () => {
  ownHome();
  const folder = temporaryFolder({ 'a.pdf': 'not a PDF' });
  const skipped = ['a.pdf: it is not a valid PDF'];
  letTimePass();
  expect(await reindex(folder)).toMatchObject({ parsed: 1, skipped });
  expect(await reindex(folder)).toMatchObject({ parsed: 0, skipped });
  letTimePass(2 * DAY_MS);
  expect(await reindex(folder)).toMatchObject({ parsed: 1, skipped });
  fs.writeFileSync(join(folder, 'a.pdf'), await pdfOf(['Soup.']));
  expect((await reindex(folder)).search('soup')).toEqual(['a.pdf: Soup.']);
});

test.each<[string, (bytes: Buffer) => Buffer]>([
  ['emptied', () => Buffer.alloc(0)],
  ['cut short', (bytes) => bytes.subarray(0, bytes.length / 2)],
  ['overwritten', (bytes) => bytes.fill(7)],
  ['changed in one letter', (bytes) => bytes.fill('P', bytes.indexOf('Soup.'), bytes.indexOf('Soup.') + 1)],
])('kept files that were %s are made again', async (_, damage) => {
  const home = ownHome();
  const folder = temporaryFolder({ 'a.html': 'Soup.' });
  letTimePass();
  await reindex(folder);
  for (const file of home.allKept()) fs.writeFileSync(file, damage(fs.readFileSync(file)));
  expect((await reindex(folder)).search('soup')).toEqual(['a.html: Soup.']);
  expect(await reindex(folder)).toMatchObject({ read: 0 });
});

test('an index that is damaged while it is open is built again', async () => {
  const home = ownHome();
  const folder = temporaryFolder({ 'a.md': 'Soup.' });
  await call(documentTools([folder]).search_documents, { query: 'soup' });
  const { search_documents } = documentTools([folder]);
  await call(search_documents, { query: '' });
  fs.truncateSync(home.kept('keywords')[0]!);
  expect(await call(search_documents, { query: 'soup' })).toBe('[a.md, page 1]\nSoup.');
});

test('processes that index the same folder at once all answer, and leave one whole index', async () => {
  const home = ownHome();
  const notes = Array.from({ length: 100 }, (_, at) => [`${at}.txt`, `Note ${at}.`]);
  const folder = temporaryFolder({ ...Object.fromEntries(notes), 'z.md': 'By rail.' });
  const outputs = await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, searchProgram(folder))));
  for (const output of outputs) expect(output).toEqual({ stdout: '[z.md, page 1]\nBy rail.\n', stderr: '' });
  expect([home.kept('keywords').length, home.kept('working').length]).toEqual([1, 0]);
  expect(await reindex(folder)).toMatchObject({ parsed: 0 });
});

test('what a process had indexed before it was killed is not parsed again', async () => {
  const home = ownHome();
  const text = 'Nothing of note happened. '.repeat(20);
  const folder = temporaryFolder(Object.fromEntries(Array.from({ length: 400 }, (_, at) => [`${at}.txt`, text])));
  // The process runs in short turns, so that a save falls due before it has finished, however fast the machine is.
  const child = spawn(process.execPath, searchProgram(folder));
  onTestFinished(() => void child.kill('SIGKILL'));
  const hasBegun = () => home.kept('working').length > 0;
  await expect.poll(hasBegun, { timeout: 60_000, interval: 2 }).toBe(true);
  while (home.kept('keywords').length === 0) {
    child.kill('SIGSTOP');
    await new Promise((resolve) => setTimeout(resolve, 100));
    child.kill('SIGCONT');
    await new Promise((resolve) => setTimeout(resolve, 10));
  }
  child.kill('SIGKILL');
  await once(child, 'close');
  const { parsed, index } = await reindex(folder);
  expect(parsed).toBeGreaterThan(0);
  expect(parsed).toBeLessThan(400);
  expect(index.pages).toHaveLength(400);
});

test.each([
  ['cannot be written to', 'touch "$TIMEBOX_HOME/index"'],
  ['has no room', 'ulimit -f 200'],
])('with a home that %s, the search answers and says why nothing is kept', async (_, prepare) => {
  const home = ownHome();
  const folder = temporaryFolder({ 'a.txt': 'Nothing happened. '.repeat(30_000), 'z.md': 'By rail.' });
  const shell = ['-c', `${prepare}; exec "$@"`, 'sh', process.execPath, ...searchProgram(folder)];
  const { stdout, stderr } = await promisify(execFile)('sh', shell);
  expect(stdout).toBe('[z.md, page 1]\nBy rail.\n');
  expect(stderr).toMatch(/cannot be kept in .*set TIMEBOX_HOME/);
  expect(home.kept('working')).toEqual([]);
});

test('only its owner can read what is kept, which holds no secret and has its places moved to match', async () => {
  const home = ownHome();
  vi.stubEnv('OPENAI_API_KEY', 'a1b2c3d4e5f6a7b8c9d0');
  const folder = temporaryFolder({ 'a.html': '<h1>Key</h1><p>a1b2c3d4e5f6a7b8c9d0</p><h1>Soup</h1>' });
  const [reading] = searchDocuments((await reindex(folder)).index, 'soup', 1).readings;
  expect(reading!.text).toBe('# Key\n[redacted]\n# Soup');
  expect(home.holds('a1b2c3d4e5f6a7b8c9d0')).toBe(false);
  const modes = home.allKept().flatMap((file) => [file, dirname(file)].map((path) => fs.statSync(path).mode & 0o777));
  expect(modes).toEqual([0o600, 0o700, 0o600, 0o700]);

  fs.writeFileSync(join(folder, 'a.md'), '# Key\n\na1b2c3d4e5f6a7b8c9d0\n\n# Bread');
  const reply = searchDocuments((await reindex(folder)).index, 'bread', 1);
  expect(reply.readings[0]!.places!.at(-1)).toEqual({
    from: reply.readings[0]!.text.indexOf('# Bread'),
    label: 'Bread',
  });
  expect(reply.removedSecrets).toEqual(['OPENAI_API_KEY']);
});

test("what has not been used for a month is removed, as are a killed process's working files", async () => {
  const home = ownHome();
  const [unused, used] = [temporaryFolder({ 'a.html': 'Soup.' }), temporaryFolder({ 'a.md': 'Bread.' })];
  await reindex(unused);
  await reindex(used);
  fs.writeFileSync(join(home.path, 'index/working/left'), 'x');
  const longAgo = new Date(Date.now() - 31 * DAY_MS);
  for (const file of [...home.allKept(), ...home.kept('working')]) fs.utimesSync(file, longAgo, longAgo);
  await call(documentTools([used]).search_documents, { query: 'bread' });
  await expect.poll(() => home.allKept().length + home.kept('working').length, { timeout: 60_000 }).toBe(1);
  expect([home.holds('Soup.'), home.holds('Bread.')]).toEqual([false, true]);
});
