import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { listDocuments, LISTING_LIMITS } from '../../../src/tools/documents/list-documents.ts';
import { temporaryFolder } from './temporary-folder.ts';

function names(...paths: string[]): string[] {
  return listDocuments(paths).documents.map(({ name }) => name);
}

test('hidden files, hidden folders and node_modules are left out', () => {
  const folder = temporaryFolder({ 'a.md': '', 'b/c.md': '', '.env': '', '.git/HEAD': '', 'b/node_modules/d.js': '' });
  expect(names(folder)).toEqual(['a.md', 'b/c.md']);
});

test('images, audio, video and lock files are passed over without being reported', () => {
  const files = ['a.JPG', 'b.heic', 'c.svg', 'd.mp3', 'e.mov', '~$menu.docx', 'Thumbs.db', 'f.png/g.ts'];
  const { documents, skipped } = listDocuments([temporaryFolder(Object.fromEntries(files.map((name) => [name, ''])))]);
  expect(documents.map(({ name }) => name)).toEqual(['f.png/g.ts']);
  expect(skipped).toEqual([]);
});

test('an image that is given by name is reported', () => {
  const file = join(temporaryFolder({ 'scan.png': '' }), 'scan.png');
  expect(listDocuments([file]).skipped).toEqual([{ file, reason: expect.stringContaining('it is an image') }]);
});

test('each kind of document has its format, and an old one is skipped with the format to save it in', () => {
  const files = ['a.XLSX', 'b.xls', 'c.pptx', 'd.odt', 'e.epub', 'f.ipynb', 'g.md', 'h.doc', 'i.ppt'];
  const { documents, skipped } = listDocuments([temporaryFolder(Object.fromEntries(files.map((name) => [name, ''])))]);
  expect(documents.map(({ format }) => format)).toEqual(['xlsx', 'xlsx', 'pptx', 'odt', 'epub', 'ipynb', 'markdown']);
  expect(skipped.map(({ reason }) => reason)).toEqual([
    '.doc files cannot be read; save it as .docx',
    '.ppt files cannot be read; save it as .pptx',
  ]);
});

test('a single file goes by its own name', () => {
  expect(names(join(temporaryFolder({ 'a/b.md': '' }), 'a/b.md'))).toEqual(['b.md']);
});

test('files of the same name under different paths are told apart', () => {
  const folder = temporaryFolder({ 'old/docs/a.md': '', 'new/docs/a.md': '' });
  expect(names(join(folder, 'old/docs'), join(folder, 'new/docs'))).toEqual(['old/docs/a.md', 'new/docs/a.md']);
});

test('a file under two of the paths is listed once', () => {
  const folder = temporaryFolder({ 'a/b.md': '' });
  expect(names(folder, join(folder, 'a'), join(folder, 'a/b.md'))).toEqual(['a/b.md']);
});

test('a given path may itself be a link to a hidden folder', () => {
  const folder = temporaryFolder({ '.notes/a.md': '' });
  symlinkSync('.notes', join(folder, 'link'));
  expect(names(join(folder, 'link'))).toEqual(['a.md']);
});

test('a file over the size limit is skipped with the limit', () => {
  const folder = temporaryFolder({ 'big.log': 'x'.repeat(1_000_001) });
  expect(listDocuments([folder], { ...LISTING_LIMITS, maxFileBytes: 1_000_000 })).toEqual({
    documents: [],
    skipped: [{ file: join(folder, 'big.log'), reason: 'it is larger than 1 MB' }],
  });
});

test('too many files, or too much text, is refused with the limit', () => {
  const folder = temporaryFolder({ 'a.md': 'x'.repeat(600_000), 'b.md': 'x'.repeat(600_000) });
  expect(() => listDocuments([folder], { ...LISTING_LIMITS, maxEntries: 2 })).toThrow('2 files and folders');
  expect(() => listDocuments([folder], { ...LISTING_LIMITS, maxTotalBytes: 1_000_000 })).toThrow('limit of 1 MB');
});
