import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { BATCH_LABEL } from '../../contract/names.ts';
import { formatDuration } from '../../core/duration.ts';
import { listAddress, runAddress, withParameters } from './address.ts';
import { useLoaded, type Loaded, type Reply } from './api.ts';
import { Fold, hasSelection, Pending, Pill } from './widgets.tsx';
import { clockText, count, questionOf, standingOfEnded, timeOfDay, type Standing, type Tone } from './wording.ts';

type Row = Reply<'Row'>;

const REFRESH_MS = 2000;

/** What the user had open in the list, and the link that they left it by, so that going back finds the same place. */
const openBatches = new Set<string>();
let leftBy: { address: string; runId: string; top: number } | undefined;

export const STATUSES: Record<Row['status'], [string, Tone]> = {
  running: ['running', 'live'],
  completed: ['answered', 'good'],
  interrupted: ['stopped at a limit', 'cut'],
  failed: ['failed', 'bad'],
  cancelled: ['cancelled', 'quiet'],
};

/**
 * A page of runs that keeps itself up to date. `now` is the server's time, and stands still while the server is away.
 */
interface Page extends Loaded<Reply<'Overview'>> {
  isStale: boolean;
  now: number;
}

export function usePage(query: URLSearchParams): Page {
  const loaded = useLoaded<Reply<'Overview'>>(`/overview?${query.toString()}`, { everyMs: REFRESH_MS });
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  const ageMs = Date.now() - (loaded.loadedAt ?? Date.now());
  const isStale = loaded.error !== undefined || loaded.value?.temporalUnavailable === true;
  return { ...loaded, isStale, now: (loaded.value?.now ?? 0) + (loaded.error ? 0 : ageMs) };
}

/** A row that drops out of the page stays for as long as the user has the focus, a selection or an open fold in it. */
export function Rows({ page, filters }: { page: Page; filters: URLSearchParams }): VNode {
  const list = useRef<HTMLUListElement>(null);
  const shown = useRef<Row[]>([]);
  const { rows } = page.value!;
  const gone = shown.current.filter(({ runId }, place) => {
    const item = list.current!.children[place] as HTMLElement;
    const isInUse = item.matches(':focus-within, :has(details[open])') || hasSelection(item);
    return isInUse && !rows.some((row) => row.runId === runId);
  });
  shown.current = [...rows, ...gone].sort((a, b) => b.startedAt.localeCompare(a.startedAt));

  return (
    <ul ref={list} class="runs" hidden={shown.current.length === 0}>
      {shown.current.map((row) => {
        const stale = gone.includes(row) ? 'No longer in this list' : page.isStale ? 'Was running' : undefined;
        return (
          <li key={row.runId} class={!stale && (row.batch ?? row).approvals > 0 ? 'asks' : undefined}>
            {row.batch ? (
              <BatchRow row={row} stale={stale} />
            ) : (
              <RunRow row={row} now={page.now} stale={stale} filters={filters} />
            )}
          </li>
        );
      })}
    </ul>
  );
}

/** `stale` is what to say in place of a state that may no longer be true. */
function RunRow({
  row,
  now,
  stale,
  filters,
}: {
  row: Row;
  now: number;
  stale?: string;
  filters: URLSearchParams;
}): VNode {
  const { runId, agent, labels, startedAt, endedAt, deadline } = row;
  const spent = formatDuration((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt));
  const left = deadline ? `${clockText(Date.parse(deadline) - now)} left` : `${spent} so far`;
  const standing = endedAt
    ? standingOfEnded(row)
    : stale
      ? { text: stale, tone: 'quiet' as const }
      : standingOfOpen(row);
  return (
    <div class="run">
      <RunLink row={row} />
      <span class="state">
        <Pill {...standing} />
        {endedAt && row.reason !== null && row.hasDraft && <small class="faint"> with a draft</small>}
      </span>
      <span class="time">{endedAt ? `took ${spent}` : stale ? '' : left}</span>
      <span class="row about">
        <span>{timeOfDay(startedAt)}</span>
        <span>{agent}</span>
        <span>{runId}</span>
        {Object.entries(labels).map(([key, value]) => {
          const label = `${key}=${value}`;
          const narrowed = filters.has('label', label) ? filters : withParameters(filters, { label });
          return (
            <a key={key} class="chip" href={listAddress(narrowed)}>
              {label}
            </a>
          );
        })}
      </span>
    </div>
  );
}

function RunLink({ row }: { row: Row }): VNode {
  const { runId } = row;
  const link = useRef<HTMLAnchorElement>(null);
  const top = (): number => link.current!.getBoundingClientRect().top;
  useLayoutEffect(() => {
    if (leftBy?.runId !== runId || leftBy.address !== location.hash) return;
    link.current!.focus({ preventScroll: true });
    scrollBy(0, top() - leftBy.top);
    leftBy = undefined;
  }, []);
  return (
    <a
      ref={link}
      class="question"
      href={runAddress(runId)}
      dir="auto"
      onClick={() => (leftBy = { address: location.hash, runId, top: top() })}
    >
      {questionOf(row)}
    </a>
  );
}

function standingOfOpen({ workerUnavailable, approvals, waitsFor }: Row): Standing {
  if (workerUnavailable) return { text: 'No worker', tone: 'bad' };
  if (approvals > 0) return { text: 'Needs your approval', tone: 'ask' };
  if (waitsFor === null) return { text: 'Running', tone: 'live' };
  return { text: waitsFor === 'provider' ? 'Waits for its provider' : 'Waits for a rate limit', tone: 'cut' };
}

function BatchRow({ row, stale }: { row: Row; stale?: string }): VNode {
  const { id, counts, approvals } = row.batch!;
  const total = Object.values(counts).reduce((sum, amount) => sum + amount, 0);
  const summary = (
    <span class="run batch">
      <span class="question">
        Batch {id}: {count(total, 'run')}
        {counts.running ? ' so far' : ''}
      </span>
      <span class="state row">
        {approvals > 0 && !stale && <Pill text={`${approvals} waiting for your approval`} tone="ask" />}
        {Object.entries(STATUSES).map(([status, [text, tone]]) => {
          const amount = (counts[status as Row['status']] ?? 0) - (status === 'running' && !stale ? approvals : 0);
          if (amount === 0) return null;
          const isUnsure = status === 'running' && stale !== undefined;
          return (
            <Pill key={status} text={`${amount} ${isUnsure ? 'were ' : ''}${text}`} tone={isUnsure ? 'quiet' : tone} />
          );
        })}
      </span>
      <span class="row about">
        <span>{timeOfDay(row.startedAt)}</span>
        <span>{row.agent}</span>
      </span>
    </span>
  );
  return (
    <Fold
      summary={summary}
      startsOpen={openBatches.has(id)}
      onToggle={(isOpen) => (isOpen ? openBatches.add(id) : openBatches.delete(id))}
    >
      {() => <BatchRuns id={id} />}
    </Fold>
  );
}

function BatchRuns({ id }: { id: string }): VNode {
  const filters = new URLSearchParams({ label: `${BATCH_LABEL}=${id}` });
  const page = usePage(filters);
  if (page.value === undefined) return <Pending error={page.error} />;
  return (
    <>
      <Rows page={page} filters={filters} />
      {page.value.next && <a href={listAddress(filters)}>These are its newest runs. List and filter them all</a>}
    </>
  );
}
