import type { EventOf } from './events.ts';
import type { Finding, RunState } from './run-state.ts';
import { clip } from './text.ts';

/** Where in its record a run with no answer has its work. With this, a run's end reads a few files however long it was. */
export interface PartialWork {
  /** The model calls that were attempts at the last turn, latest first. */
  partialOf: number[];
  /** The reply that holds the earlier pieces of that turn, if an output limit cut it. */
  continues?: number;
  lastSaid?: number;
  findings?: Finding[];
}

/** What a status shows of the work goes into Temporal's history. The transcript has the rest. */
export const SHOWN_WORK = { findings: 10, findingLength: 1500, saidLength: 4000 };

/** An outage may have thousands of attempts, and a run's end has no time to look through them all. */
const MOST_READ_ATTEMPTS = 200;

export function partialWorkOf({
  modelCall: { number },
  lastReply,
  unfinished,
  lastSaid,
  findings,
  policy,
}: RunState): PartialWork {
  // The only model calls of a run of phases are its drafts. Its partial text is its latest phase's.
  const count = number === 0 || policy?.phases ? 0 : Math.min(Math.max(1, number - lastReply), MOST_READ_ATTEMPTS);
  const continues = unfinished?.pieces ? unfinished.call : undefined;
  const attempts = Array.from({ length: count }, (_, back) => number - back);
  return { partialOf: attempts.filter((call) => call !== continues), continues, lastSaid, findings };
}

/** A child that was cut has failed, and still reports what it found. Only a child's ending has `usage`. */
export function withFinding(
  findings: Finding[] = [],
  { id, name, state, text, usage }: EventOf<'tool_call_ended'>,
): Finding[] {
  if (state !== 'succeeded' && usage === undefined) return findings;
  const finding = { id, tool: name, text: text && clip(text, SHOWN_WORK.findingLength) };
  return [...findings, finding].slice(-SHOWN_WORK.findings);
}
