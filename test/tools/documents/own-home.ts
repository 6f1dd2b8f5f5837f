import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';

/** Gives the test an empty `TIMEBOX_HOME`. */
export function ownHome() {
  const path = mkdtempSync(join(tmpdir(), 'timebox-home-'));
  vi.stubEnv('TIMEBOX_HOME', path);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(path, { recursive: true, maxRetries: 5 });
  });
  function kept(kind: 'keywords' | 'parsed' | 'vectors' | 'working') {
    const folder = join(path, 'index', kind);
    return existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : [];
  }
  const allKept = () => [...kept('keywords'), ...kept('parsed'), ...kept('vectors')];
  return { path, kept, allKept, holds: (text: string) => allKept().some((file) => readFileSync(file).includes(text)) };
}
