import { renameSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readListedFile } from '../../../src/tools/documents/parse-document.ts';
import { temporaryFolder } from './temporary-folder.ts';

test.each([
  ['docs/a.md', 'private/a.md'],
  ['docs', 'private'],
])('a file is refused once %s is swapped for a link', (swapped, target) => {
  const folder = temporaryFolder({ 'docs/a.md': 'Soup.', 'private/a.md': 'hunter2' });
  const file = join(folder, 'docs/a.md');
  expect(readListedFile(file).toString()).toBe('Soup.');
  renameSync(join(folder, swapped), join(folder, 'old'));
  symlinkSync(join(folder, target), join(folder, swapped));
  expect(() => readListedFile(file)).toThrow(/ELOOP|was replaced/);
});
