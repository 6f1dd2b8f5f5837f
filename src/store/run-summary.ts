import { createHash } from 'node:crypto';
import { applyEvents } from '../core/apply-event.ts';
import { endingEvents } from '../core/ending.ts';
import type { LogEvent } from '../core/events.ts';
import { initialState, type RunState, type ToolCallStatus } from '../core/run-state.ts';
import type { StopCause } from '../core/stop-cause.ts';
import type { RunRecord } from './run-record.ts';

/** All that a status needs of a run's events. */
export interface Summary {
  state: RunState;
  lastEventAt: number;
  /** For a run of phases: the whole text of the latest phase's report. */
  lastReport?: string;
}

/** The summary of the first `batches` batches of a stored log. */
export interface LogSummary extends Summary {
  batches: number;
}

/**
 * A summary as it is stored. A long run has thousands of tool calls, most of which differ only in their ids, so each
 * kind is written once.
 */
interface PackedSummary extends LogSummary {
  calls: { ids: string[]; kinds: Omit<ToolCallStatus, 'id'>[]; kindOf: number[] };
}

/** Raise it when the same events fold to another state. Summaries of any other version are ignored, and made again. */
const SUMMARY_VERSION = 2;
const BATCHES_PER_SUMMARY = 16;
/**
 * Summaries are written so seldom that on average they repeat at most this many tool calls for each batch of the log.
 */
const TOOL_CALLS_PER_BATCH = 250;

export function summarize(log: LogEvent[]): Summary {
  const [first] = log;
  if (first?.type !== 'run_started') throw new Error('A log opens with run_started.');
  return extendSummary({ state: initialState(first), lastEventAt: first.at }, log);
}

export function extendSummary(summary: Summary, events: LogEvent[]): Summary {
  const state = applyEvents(summary.state, events);
  const reports = state.policy?.phases
    ? events.flatMap((event) =>
        event.type === 'tool_call_ended' && event.usage && event.state !== 'unknown' ? [event.text] : [],
      )
    : [];
  return {
    state,
    lastEventAt: events.at(-1)?.at ?? summary.lastEventAt,
    lastReport: reports.length > 0 ? reports.at(-1) : summary.lastReport,
  };
}

/** The summary as it would be had the workflow ended the run for `cause`. One that has its end stays as it is. */
export function endSummary(summary: Summary, cause: StopCause, at: number): Summary {
  if (summary.state.endedAt !== undefined) return summary;
  const ending = endingEvents(summary.state, cause).map((event) => ({ ...event, at }));
  return extendSummary(summary, ending);
}

/** Adds the next batches of a log. With no summary, they are its first. */
export function withBatches(summary: LogSummary | undefined, batches: LogEvent[][]): LogSummary {
  const events = batches.flat();
  return {
    ...(summary ? extendSummary(summary, events) : summarize(events)),
    batches: (summary?.batches ?? 0) + batches.length,
  };
}

/**
 * Whether a log that grows from `from` batches to `to` needs a new summary. A summary lists every tool call, so at a
 * fixed interval the bytes written would grow with the square of a run's length. A very long run writes fewer.
 */
export function isSummaryDue(from: number, to: number, summary: Summary | undefined): boolean {
  const toolCalls = summary?.state.toolCalls.length ?? 0;
  const every = BATCHES_PER_SUMMARY * (1 + Math.floor(toolCalls / TOOL_CALLS_PER_BATCH / BATCHES_PER_SUMMARY));
  return Math.floor(to / every) > Math.floor(from / every);
}

/**
 * Sums up the whole log so far, from the stored summary and the batches after it. Returns `undefined` for an empty log.
 * Where the summary is missing or damaged, as in a record of format 1, the log is read whole and a summary is left for
 * the next reader.
 */
export async function readSummary(record: RunRecord): Promise<LogSummary | undefined> {
  const stored = await readStoredSummary(record);
  if (stored) return stored.state.endedAt === undefined ? withLaterBatches(record, stored) : stored;

  const batches = await record.countBatches();
  if (batches === 0) return undefined;
  const summary = { ...summarize(await record.readBatches(0, batches)), batches };
  if (summary.state.endedAt !== undefined || batches > BATCHES_PER_SUMMARY) await repairSummary(record, summary);
  return summary;
}

/** Never throws: the log holds all that a summary does, and a reader's store may be read-only. */
export async function writeSummary(record: RunRecord, summary: LogSummary): Promise<void> {
  const json = Buffer.from(JSON.stringify(pack(summary)));
  const data = Buffer.concat([prefixOf(json), json, Buffer.from('}')]);
  await record.folder.store.put(keyOf(record), data).catch(() => {});
}

/**
 * Stores a summary that a reader had to rebuild. If the run was removed in the meantime, the summary would keep its
 * prompt in the store, so it is then overwritten.
 */
async function repairSummary(record: RunRecord, summary: LogSummary): Promise<void> {
  await writeSummary(record, summary);
  if (await isOfLog(record, summary)) return;
  await record.folder.store.put(keyOf(record), Buffer.from('null')).catch(() => {});
}

async function readStoredSummary(record: RunRecord): Promise<LogSummary | undefined> {
  const data = await record.folder.store.get(keyOf(record)).catch(() => undefined);
  if (data === undefined) return undefined;
  const json = data.subarray(PREFIX_LENGTH, -1);
  if (!prefixOf(json).equals(data.subarray(0, PREFIX_LENGTH))) return undefined;
  const summary = unpack(JSON.parse(new TextDecoder().decode(json)) as PackedSummary);
  return summary.state.runId === record.runId && (await isOfLog(record, summary)) ? summary : undefined;
}

/**
 * Whether the log has the last batch that a summary covers. A summary can be stored before that batch is, or remain
 * after its log was removed.
 */
async function isOfLog(record: RunRecord, { batches, lastEventAt }: LogSummary): Promise<boolean> {
  return (await record.batch(batches - 1).read())?.at(-1)?.at === lastEventAt;
}

/** Listing a long log would cost more than reading its end, so this asks for batches until one is not there. */
async function withLaterBatches(record: RunRecord, summary: LogSummary): Promise<LogSummary> {
  const later: LogEvent[][] = [];
  for (let count = 2; ; count = Math.min(2 * count, 8)) {
    const next = summary.batches + later.length;
    const read = await Promise.all(Array.from({ length: count }, (_, offset) => record.batch(next + offset).read()));
    const last = read.findLastIndex((batch) => batch !== undefined);
    // A batch that is missing before one that is there was either written in between, or is lost.
    for (let offset = 0; offset <= last; offset++)
      later.push(read[offset] ?? (await record.batch(next + offset).require()));
    if (last < count - 1) return withBatches(summary, later);
  }
}

function pack({ state, ...summary }: LogSummary): PackedSummary {
  const calls: PackedSummary['calls'] = { ids: [], kinds: [], kindOf: [] };
  const places = new Map<string, number>();
  for (const { id, ...kind } of state.toolCalls) {
    const key = JSON.stringify(kind);
    if (!places.has(key)) places.set(key, calls.kinds.push(kind) - 1);
    calls.ids.push(id);
    calls.kindOf.push(places.get(key)!);
  }
  return { ...summary, state: { ...state, toolCalls: [] }, calls };
}

function unpack({ state, calls: { ids, kinds, kindOf }, ...summary }: PackedSummary): LogSummary {
  const toolCalls = ids.map((id, index) => ({ id, ...kinds[kindOf[index]!]! }));
  return { ...summary, state: { ...state, toolCalls } };
}

function keyOf({ folder }: RunRecord): string {
  return `${folder.path}/summary.json`;
}

/** What the file holds before the summary itself. The hash catches damage that leaves the file valid JSON. */
function prefixOf(json: Uint8Array): Buffer {
  const hash = createHash('sha256').update(json).digest('hex');
  return Buffer.from(`{"version":${SUMMARY_VERSION},"sha256":"${hash}","summary":`);
}

const PREFIX_LENGTH = prefixOf(new Uint8Array()).length;
