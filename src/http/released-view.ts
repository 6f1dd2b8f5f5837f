import type { LogEvent } from '../core/events.ts';
import { noticeAt } from '../core/reserve.ts';
import { stateOf } from '../store/read-run.ts';
import type { RunRecord } from '../store/run-record.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { readBestText } from './record-routes.ts';

interface Bar {
  kind: 'model' | 'tool' | 'child' | 'approval' | 'outage';
  label: string;
  outcome: string;
  from: number;
  to: number | null;
  runId?: string;
}

interface Lanes {
  lanes: { label: string; depth: number; runId?: string; bars: Bar[] }[];
  /** The text so far of the first model call that is open. */
  writing: string | null;
}

/**
 * The reply of `/page/runs/ID`, which the first release served for its page. Today's page does not use it, and it reads
 * a run's whole log each time. It stays as it is for the programs that were written against that release.
 */
export async function releasedViewOf(run: RunHandle<unknown>, record: RunRecord): Promise<object> {
  const [status, log] = await Promise.all([run.status(), record.readLog()]);
  const { lanes, writing } = await readLanes(record, log);
  return {
    status,
    now: Date.now(),
    events: log.length,
    noticeAt: log.length > 0 ? noticeAt(stateOf(log)) : null,
    lanes,
    writing: status.status === 'running' ? writing : null,
    reportHtml: (await readBestText(run, status))?.html ?? null,
  };
}

/** A run's calls as rows of bars that do not overlap, with each child's rows below its own bar. */
async function readLanes(record: RunRecord, log: LogEvent[], depth = 0): Promise<Lanes> {
  const bars = barsOf(log);
  const lanes = (['outage', 'model', 'approval', 'tool'] as const).flatMap((kind) =>
    pack(bars.filter((bar) => bar.kind === kind)).map((row) => ({ label: kind, depth, bars: row })),
  );
  const children = await Promise.all(
    bars
      .filter(({ kind }) => kind === 'child')
      .map(async (bar) => {
        const child = record.sibling(bar.runId!);
        const below = await readLanes(child, await child.readLog(), depth + 1);
        return { ...below, lanes: [{ label: bar.label, runId: bar.runId, depth, bars: [bar] }, ...below.lanes] };
      }),
  );

  const latest = log.findLast((event) => event.type === 'model_call_started');
  const isWriting = bars.findLast(({ kind }) => kind === 'model')?.to === null;
  const own = isWriting ? await record.callText(latest!.call) : null;
  return {
    lanes: [...lanes, ...children.flatMap((child) => child.lanes)],
    writing: own ?? children.find(({ writing }) => writing)?.writing ?? null,
  };
}

function barsOf(log: LogEvent[]): Bar[] {
  const bars = new Map<string, Bar>();
  const open = (key: string, from: number, bar: Pick<Bar, 'kind' | 'label' | 'runId'>): unknown =>
    bars.has(key) || bars.set(key, { ...bar, from, to: null, outcome: 'running' });
  const close = (key: string, to: number, outcome: string): unknown =>
    bars.get(key)?.to === null && Object.assign(bars.get(key)!, { to, outcome });

  for (const event of log) {
    const { type, at } = event;
    if (type === 'model_call_started') {
      const label = event.purpose === 'step' ? `step ${event.step}` : event.purpose;
      open(`model ${event.call}`, at, { kind: 'model', label });
    } else if (type === 'model_call_succeeded') close(`model ${event.call}`, at, 'succeeded');
    else if (type === 'model_call_failed') close(`model ${event.call}`, at, `failed (${event.failure.kind})`);
    else if (type === 'model_call_cut') close(`model ${event.call}`, at, `cut (${event.reason})`);
    else if (type === 'approval_requested') open(`approval ${event.id}`, at, { kind: 'approval', label: event.name });
    else if (type === 'approval_decided') close(`approval ${event.id}`, at, event.approved ? 'approved' : 'denied');
    else if (type === 'tool_call_started') {
      open(`tool ${event.id}`, at, { kind: event.runId ? 'child' : 'tool', label: event.name, runId: event.runId });
    } else if (type === 'tool_call_ended') {
      const outcome = event.reason ? `${event.state} (${event.reason})` : event.state;
      for (const kind of ['approval', 'tool']) close(`${kind} ${event.id}`, at, outcome);
    } else if (type === 'outage') {
      open(`outage ${event.to}`, event.from, { kind: 'outage', label: 'no worker' });
      close(`outage ${event.to}`, event.to, 'over');
    }
  }
  return [...bars.values()];
}

function pack(bars: Bar[]): Bar[][] {
  const rows: Bar[][] = [];
  for (const bar of bars) {
    const row = rows.find((placed) => (placed.at(-1)!.to ?? Infinity) <= bar.from);
    if (row) row.push(bar);
    else rows.push([bar]);
  }
  return rows;
}
