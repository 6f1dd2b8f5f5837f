import type { RunResult } from '../../src/index.ts';
import type { Passage } from '../../src/research/notebook.ts';
import { buildReport } from '../../src/research/report.ts';

export const passage = (key: string, location: string, text: string, more: Partial<Passage> = {}): Passage => ({
  key,
  location,
  text,
  isExcerpt: false,
  savedAt: 1,
  ...more,
});

/** The report of a run that read `passages`, and ended as `result` says. */
export function reportOf(
  result: string | Partial<RunResult>,
  passages: Passage[],
  { notes = [] as string[], unreached = [] as string[] } = {},
) {
  const whole = {
    status: 'completed',
    startedAt: '2030-01-01T00:00:00Z',
    endedAt: '2030-01-01T00:12:30Z',
    deadline: '2030-01-01T00:20:00Z',
    usage: { totalTokens: 12_345 },
    toolCalls: [],
    ...(typeof result === 'string' ? { output: result } : result),
  } as RunResult;
  const sources = passages.filter(({ key }, index) => passages.findIndex((each) => each.key === key) === index);
  const read = async (wanted: Passage[]) => passages.filter(({ key }) => wanted.some((source) => source.key === key));
  return buildReport(whole, { notes, sources, read }, { unreached });
}
