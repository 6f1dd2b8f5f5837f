import type { EventOf } from './events.ts';
import type { Finding, RunState } from './run-state.ts';
import { clip } from './text.ts';

/**
 * Says which files of the record hold the work of a run that has no answer. Ending the run then takes a few reads,
 * however long the run was.
 */
export interface PartialWork {
  /** The model calls that were attempts at the last turn, latest first. */
  partialOf: number[];
  /** The reply that holds the earlier pieces of that turn, if an output limit cut it. */
  continues?: number;
  lastSaid?: number;
  findings?: Finding[];
}

/**
 * Limits on the work that a status shows, since a status goes into Temporal's history. The transcript has all of it.
 */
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

/**
 * Adds a tool call's result to the latest findings if the call succeeded. A child counts even if it failed, since a
 * child that was cut still reports what it found. A child's event is known by its `usage`.
 */
export function withFinding(
  findings: Finding[] = [],
  { id, name, state, text, usage }: EventOf<'tool_call_ended'>,
): Finding[] {
  if (state !== 'succeeded' && usage === undefined) return findings;
  const finding = { id, tool: name, text: text && clip(text, SHOWN_WORK.findingLength) };
  return [...findings, finding].slice(-SHOWN_WORK.findings);
}
