import { inject, onTestFinished, vi } from 'vitest';
import { startTimebox } from '../../src/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';

/** A Timebox in this process, on the shared dev server. It closes with the test. */
export async function startOwnTimebox(home?: string) {
  vi.stubEnv('TEMPORAL_ADDRESS', inject('temporalAddress'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const timebox = await startTimebox({ home: home ?? (await temporaryDirectory()) });
  onTestFinished(() => timebox.close());
  return timebox;
}
