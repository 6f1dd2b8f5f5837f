import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { readPage } from './markdown.ts';

test('every relative link in the manual leads to a file, and to a heading if it names one', () => {
  const paths = [
    'README.md',
    'CHANGELOG.md',
    ...filesUnder('docs').filter((path) => path.endsWith('.md')),
    ...filesUnder('examples').filter((path) => basename(path) === 'README.md'),
  ];
  const links = paths.flatMap((from) => readPage(from).links.map((link) => ({ from, link })));
  const relative = links.filter(({ link }) => !URL.canParse(link));
  const anchors = new Map<string, string[]>();

  const broken = relative.filter(({ from, link }) => {
    const [file, anchor] = decodeURIComponent(link).split('#');
    const target = file ? join(dirname(from), file) : from;
    if (!existsSync(target)) return true;
    if (anchor === undefined) return false;
    if (!anchors.has(target)) anchors.set(target, anchorsOf(readPage(target).headings));
    return !anchors.get(target)!.includes(anchor);
  });

  expect(relative).not.toEqual([]);
  expect(broken.map(({ from, link }) => `${from}: ${link}`)).toEqual([]);
});

/** An example may have installed packages of its own, whose pages are not ours. */
function filesUnder(folder: string): string[] {
  return readdirSync(folder, { withFileTypes: true })
    .filter(({ name }) => name !== 'node_modules')
    .flatMap((entry) => (entry.isDirectory() ? filesUnder(join(folder, entry.name)) : join(folder, entry.name)));
}

/** GitHub's anchors: in lower case, with no punctuation, hyphens for spaces, and a number after a repeat. */
function anchorsOf(headings: string[]): string[] {
  const slugs = headings.map((text) =>
    text
      .toLowerCase()
      .replaceAll(/[^\p{L}\p{N}_ -]/gu, '')
      .replaceAll(' ', '-'),
  );
  return slugs.map((slug, index) => {
    const repeats = slugs.slice(0, index).filter((earlier) => earlier === slug).length;
    return repeats === 0 ? slug : `${slug}-${repeats}`;
  });
}
