import { LONGEST_DURATION_MS, parseDuration, type Duration } from './duration.ts';
import { invalidInput } from './errors.ts';
import { quote } from './text.ts';

/** The instants that bound a run, in milliseconds since the epoch. */
export interface TimeBounds {
  startedAt: number;
  deadline: number | null;
}

/** The time that one call is given. Every number is whole and at least 1: Temporal reads 0 as "no timeout". */
export interface ClampedTimeout {
  /** The time for the call once a worker has started it. */
  timeoutMs: number;
  /** The time for the call together with its wait in the task queue. Absent if the run has no deadline. */
  totalMs?: number;
}

const ISO_INSTANT = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?)$/;

/** Reads an ISO instant. One with no time zone is refused, since client and worker may be in different zones. */
export function parseInstant(instant: string, name: string): number {
  const [, date, time, zone = ''] = ISO_INSTANT.exec(String(instant).trim().toUpperCase()) ?? [];
  const offset = zone === 'Z' ? zone : `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}`;
  const ms = date === undefined ? NaN : Date.parse(`${date}T${time}${offset}`);
  // Date.parse rolls 30 February over into March.
  if (Number.isNaN(ms) || new Date(`${date}T00:00Z`).toISOString().slice(0, 10) !== date) {
    throw invalidInput(
      `${name} ${quote(instant)} is not an instant. Give a date, a time and a zone, like 2030-01-31T17:00:00Z or 2030-01-31T17:00+01:00.`,
    );
  }
  return ms;
}

/** The deadline that a budget or an instant sets for a run that Temporal accepted at `startedAt`. */
export function resolveDeadline(limit: { budget?: Duration; deadline?: string }, startedAt: number): number | null {
  if (limit.budget != null && limit.deadline != null) throw invalidInput('Give a budget or a deadline, not both.');
  if (limit.budget != null) return startedAt + parseDuration(limit.budget, 'budget');
  if (limit.deadline == null) return null;
  const deadline = parseInstant(limit.deadline, 'deadline');
  if (deadline - startedAt > LONGEST_DURATION_MS) {
    throw invalidInput(`deadline ${quote(limit.deadline)} is too far ahead. Give one within 365 days.`);
  }
  return deadline;
}

/** Whole milliseconds until `limit`: never negative, and `Infinity` where there is no limit. */
export function timeLeft(limit: number | null, now: number): number {
  return limit === null ? Infinity : Math.max(0, Math.floor(limit - now));
}

export function hasPassed(limit: number | null, now: number): boolean {
  return timeLeft(limit, now) === 0;
}

/** Shortens a call's timeout to the time that is left before `limit`. Returns `'expired'` if none is left. */
export function clampTimeout(timeoutMs: number, limit: number | null, now: number): ClampedTimeout | 'expired' {
  const leftMs = timeLeft(limit, now);
  if (leftMs === 0) return 'expired';
  const clamped = Math.max(1, Math.floor(Math.min(timeoutMs, leftMs)));
  return limit === null ? { timeoutMs: clamped } : { timeoutMs: clamped, totalMs: leftMs };
}

/** Whether less than `softRatio` of the budget is left. */
export function isNearlyOver({ startedAt, deadline }: TimeBounds, softRatio: number, now: number): boolean {
  return deadline !== null && timeLeft(deadline, now) < softRatio * (deadline - startedAt);
}
