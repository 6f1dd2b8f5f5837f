import { expect, onTestFinished, test, vi } from 'vitest';
import { showProgress, type Runs } from '../../src/cli/output/progress.ts';
import type { EventBody } from '../../src/core/events.ts';

test("a phase's lines name its round, from the second on", async () => {
  const log = [1, 2].flatMap((round): EventBody[] => [
    { type: 'phase_started', step: round, name: 'write', round, phase: 0 },
    { type: 'tool_call_ended', id: `${round}.1`, name: 'write', state: 'succeeded' },
  ]);
  const runs = { get: () => ({ events: () => log.map((event) => ({ ...event, at: 0 })) }) } as unknown as Runs;
  const write = vi.spyOn(process.stderr, 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  await showProgress(runs, 'run', { signal: new AbortController().signal });

  expect(write.mock.calls.map(([line]) => /phase .*/.exec(String(line))?.[0])).toEqual([
    'phase 1 write: started',
    'phase 1 write: succeeded',
    'phase 2 write (round 2): started',
    'phase 2 write (round 2): succeeded',
  ]);
});
