import { expect, onTestFinished, test, vi } from 'vitest';
import { systemClock } from '../../src/agent/clock.ts';

const DAY_MS = 24 * 3_600_000;

test('after the machine was suspended, the sleeps that are due end and the others go on', async () => {
  onTestFinished(() => void vi.useRealTimers());
  const stop = new AbortController();
  const short = systemClock.sleep(DAY_MS, stop.signal).then(() => 'short');
  const long = systemClock.sleep(40 * DAY_MS, stop.signal).then(() => 'long');

  vi.setSystemTime(Date.now() + 2 * DAY_MS);

  expect(await Promise.race([long, short])).toBe('short');
  stop.abort(new Error('Enough.'));
  await expect(long).rejects.toThrow('Enough.');
});
