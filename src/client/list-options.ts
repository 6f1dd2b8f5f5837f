import { checkLabels } from '../contract/run-input.ts';
import { parseInstant } from '../core/budget.ts';
import { parseDuration } from '../core/duration.ts';
import { invalidInput } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { searchWords } from '../store/run-index.ts';

/** Which runs to list. A run must pass every filter that is given. */
export interface ListOptions {
  /** A status, or several of which a run may have any. */
  status?: RunStatus['status'] | RunStatus['status'][];
  /** The agent's name. */
  agent?: string;
  /** Labels that a run must all have, with these values. */
  labels?: Record<string, string>;
  /**
   * Runs that started then or later: a date, an ISO instant with a time zone, a day in UTC, or a time ago such as
   * `'2h'`.
   */
  since?: Date | string;
  /** Runs that started before then, in the same forms. A day, such as `'2030-01-31'`, is included whole. */
  until?: Date | string;
  /** Words that the prompt must all hold, in any order and case, whole or as parts of its words. */
  search?: string;
  /** For the next page: the last status of this one. Its `runId` will also do, unless that run has been removed. */
  after?: Pick<RunStatus, 'runId' | 'startedAt'> | string;
  /** The most runs to return. Default: 50. */
  limit?: number;
}

/** A place in the list, which is ordered by start and then by id. */
export interface ListPosition {
  runId: string;
  startedAt: number;
}

/** `ListOptions`, checked. */
export interface ListQuery {
  statuses?: RunStatus['status'][];
  agent?: string;
  labels: [key: string, value: string][];
  since: number;
  until: number;
  words: string[];
  /** A string is a run's id, or what `cursorOf` returns. */
  after?: ListPosition | string;
  limit: number;
  /** Of a batch's runs that pass the other filters, keeps only the first. `statuses` then applies to that one. */
  foldsBatches?: boolean;
}

const OPTIONS = ['status', 'agent', 'labels', 'since', 'until', 'search', 'after', 'limit'];
const STATUSES: RunStatus['status'][] = ['running', 'completed', 'interrupted', 'failed', 'cancelled'];
const DAY_MS = 24 * 60 * 60_000;

export function parseListOptions(options: ListOptions): ListQuery {
  const stray = Object.keys(options).find((option) => !OPTIONS.includes(option));
  if (stray !== undefined) throw invalidInput(`A list has no option ${quote(stray)}. Use ${OPTIONS.join(', ')}.`);
  const { status, agent, labels, search, after, limit = 50 } = options;
  if (!(limit >= 1)) throw invalidInput(`limit ${quote(limit)} is not a number of runs. Give 1 or more.`);
  if (agent != null && (typeof agent !== 'string' || agent === '')) {
    throw invalidInput(`agent ${quote(agent)} is not a name. Give the name of an agent.`);
  }
  if (labels != null) checkLabels(labels);

  const since = options.since == null ? -Infinity : parseTime(options.since, 'since');
  const until = options.until == null ? Infinity : parseTime(options.until, 'until');
  if (since > until) {
    throw invalidInput(`since ${quote(options.since)} is later than until ${quote(options.until)}. Swap them.`);
  }
  return {
    statuses: status == null ? undefined : parseStatuses([status].flat()),
    agent: agent ?? undefined,
    labels: Object.entries(labels ?? {}),
    since,
    until,
    words: search == null ? [] : parseSearch(search),
    after: after == null ? undefined : parseAfter(after),
    limit: Math.floor(limit),
  };
}

/** A position in the list as text. Unlike a run's id, it still works after that run has been removed. */
export function cursorOf({ runId, startedAt }: Pick<RunStatus, 'runId' | 'startedAt'>): string {
  return `${Date.parse(startedAt)}:${runId}`;
}

/** Returns `undefined` for text that `cursorOf` did not make. */
export function parseCursor(cursor: string): ListPosition | undefined {
  const [, startedAt, runId] = /^(\d{1,15}):(.+)$/s.exec(cursor) ?? [];
  return runId === undefined ? undefined : { runId, startedAt: Number(startedAt) };
}

function parseStatuses(statuses: RunStatus['status'][]): RunStatus['status'][] {
  if (statuses.length > 0 && statuses.every((status) => STATUSES.includes(status))) return statuses;
  const wrong = statuses.find((status) => !STATUSES.includes(status)) ?? statuses;
  throw invalidInput(`${quote(wrong)} is not a status. Use ${STATUSES.join(', ')}.`);
}

function parseTime(time: Date | string, name: 'since' | 'until'): number {
  if (time instanceof Date && !Number.isNaN(time.getTime())) return time.getTime();
  const text = typeof time === 'string' ? time.trim() : '';
  try {
    if (/^\d{4}-\d\d-\d\d$/.test(text)) return parseInstant(`${text}T00:00Z`, name) + (name === 'until' ? DAY_MS : 0);
    if (/^\d{4}-/.test(text)) return parseInstant(text, name);
    return Date.now() - parseDuration(text.replace(/\s+ago$/i, ''), name);
  } catch {
    throw invalidInput(
      `${name} ${quote(time)} is not a time. Give a day like 2030-01-31, an instant with its zone like 2030-01-31T17:00Z, or a time ago like 2h, of up to 365 days.`,
    );
  }
}

/** An empty search, as from an empty box in a form, asks for every run. */
function parseSearch(search: string): string[] {
  const words = typeof search === 'string' ? searchWords(search) : [];
  if (words.length > 0 || (typeof search === 'string' && search.trim() === '')) return words;
  throw invalidInput(`search ${quote(search)} has no words. Give words of the prompt; punctuation is not searched.`);
}

function parseAfter(after: NonNullable<ListOptions['after']>): ListPosition | string {
  if (typeof after === 'string') return after;
  const startedAt = Date.parse(after.startedAt);
  if (typeof after.runId === 'string' && !Number.isNaN(startedAt)) return { runId: after.runId, startedAt };
  throw invalidInput(`after ${quote(after)} is no place in the list. Give the last status of a page, or its runId.`);
}
