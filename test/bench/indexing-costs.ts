import { execFileSync } from 'node:child_process';
import { appendFileSync, mkdtempSync, readdirSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { writeCorpus } from './documents-corpus.ts';

const [FILES, MEGABYTES] = [10_000, 200];

/** What it costs until generated documents are searchable: in a new home, again, and after one file is edited. */
export async function indexingCosts() {
  const scratch = mkdtempSync(join(tmpdir(), 'timebox-bench-'));
  const [folder, home] = [join(scratch, 'documents'), join(scratch, 'home')];
  // Each has a process of its own, whose peak memory is the figure.
  const measure = () =>
    JSON.parse(
      execFileSync('jiti', ['test/bench/documents-main.ts', folder], {
        encoding: 'utf8',
        env: { ...process.env, TIMEBOX_HOME: home },
      }),
    );
  try {
    writeCorpus(folder, FILES, MEGABYTES);
    const [first, unchanged] = [measure(), measure()];
    appendFileSync(join(folder, 'needle.md'), ' It left at dusk.');
    const oneEdited = measure();
    const files = readdirSync(home, { recursive: true, encoding: 'utf8' }).map((name) => statSync(join(home, name)));
    return { first, unchanged, oneEdited, keptMB: Math.round(files.reduce((sum, { size }) => sum + size, 0) / 1e6) };
  } finally {
    rmSync(scratch, { recursive: true });
  }
}
