import type { VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { askAddress, listAddress, runAddress } from './address.ts';
import { useLoaded, type Loaded, type Reply } from './api.ts';
import { Button, Fold, hasSelection, Notice, Pending, Pill, useTitle } from './widgets.tsx';
import { clockText, count, standingOfEnded, timeOfDay, type Standing, type Tone } from './wording.ts';

type Row = Reply<'Row'>;

const REFRESH_MS = 2000;
const FILTERS = ['search', 'status', 'agent', 'label', 'since', 'until'];

const STATUSES: Record<Row['status'], [string, Tone]> = {
  running: ['running', 'live'],
  completed: ['answered', 'good'],
  interrupted: ['stopped at a limit', 'cut'],
  failed: ['failed', 'bad'],
  cancelled: ['cancelled', 'quiet'],
};

/** A page of runs that keeps itself up to date. `now` is the server's time, and stands still while the page is stale. */
interface Page extends Loaded<Reply<'Overview'>> {
  isStale: boolean;
  now: number;
}

function usePage(query: URLSearchParams): Page {
  const loaded = useLoaded<Reply<'Overview'>>(`/overview?${query.toString()}`, { everyMs: REFRESH_MS });
  const [, setTicks] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTicks((ticks) => ticks + 1), 1000);
    return () => clearInterval(timer);
  }, []);
  const ageMs = Date.now() - (loaded.loadedAt ?? Date.now());
  const isStale = loaded.error !== undefined;
  return { ...loaded, isStale, now: (loaded.value?.now ?? 0) + (isStale ? 0 : ageMs) };
}

export function RunList({ address }: { address: URLSearchParams }): VNode {
  const filters = new URLSearchParams([...address].filter(([name, value]) => FILTERS.includes(name) && value !== ''));
  const after = address.get('after');
  // Somebody who searches wants the run itself, and not the batch that it is of.
  const foldsBatches = !['search', 'status', 'label'].some((name) => filters.has(name));
  const page = usePage(
    withParameters(filters, { after, limit: address.get('limit'), batches: foldsBatches ? 'fold' : null }),
  );
  const { value, error, isStale, loadedAt } = page;
  const pageAt = (cursor: string | null): string =>
    listAddress(withParameters(filters, { limit: address.get('limit'), after: cursor }));
  const heading = useRef<HTMLHeadingElement>(null);
  useTitle('Runs');

  return (
    <>
      <h1 ref={heading} tabIndex={-1}>
        Runs
      </h1>
      <Filters filters={filters} />
      {value === undefined && (
        <div role="status">
          <Pending error={error} />
        </div>
      )}
      {value && <Rows key={address.toString()} page={page} filters={filters} />}
      {value?.rows.length === 0 &&
        (filters.size > 0 || after ? (
          <p class="card empty">
            No run matches. <a href={listAddress()}>Show all runs</a>
          </p>
        ) : (
          <p class="card empty">
            There are no runs yet. <a href={askAddress()}>Start the first</a>
          </p>
        ))}
      <nav
        class="row pages"
        aria-label="Pages"
        onClick={({ target }) => target instanceof HTMLAnchorElement && heading.current!.focus()}
      >
        {after && (
          <a class="button" href={pageAt(null)}>
            Newest
          </a>
        )}
        {value?.next && (
          <a class="button" href={pageAt(value.next)}>
            Older runs
          </a>
        )}
      </nav>
      <Notice>
        {value &&
          isStale &&
          `${error!.message} This list is as it was at ${timeOfDay(loadedAt!)}. The page keeps trying.`}
      </Notice>
    </>
  );
}

function withParameters(query: URLSearchParams, more: Record<string, string | null>): URLSearchParams {
  return new URLSearchParams([
    ...query,
    ...Object.entries(more).filter((entry): entry is [string, string] => !!entry[1]),
  ]);
}

/** The fields are the browser's own, so that no update disturbs them. They are set only when the address changes. */
function Filters({ filters }: { filters: URLSearchParams }): VNode {
  const form = useRef<HTMLFormElement>(null);
  const agents = useLoaded<string[]>('/agents').value ?? [];
  const status = filters.getAll('status').join();
  const labels = filters.getAll('label');

  useLayoutEffect(() => {
    for (const name of FILTERS) {
      const field = form.current!.elements.namedItem(name) as HTMLInputElement;
      field.value = name === 'label' ? '' : filters.getAll(name).join(name === 'status' ? ',' : ' ');
    }
  }, [filters.toString()]);

  function submit(event: Event): void {
    event.preventDefault();
    const typed = [...new FormData(form.current!)].map(([name, value]) => [name, (value as string).trim()]);
    const kept = labels.map((label) => ['label', label]);
    location.hash = listAddress(new URLSearchParams([...kept, ...typed.filter(([, value]) => value !== '')]));
  }

  return (
    <form ref={form} class="filters" role="search" onSubmit={submit}>
      <label class="field wide">
        Search questions
        <input name="search" type="search" />
      </label>
      <label class="field">
        State
        <select name="status" onChange={submit}>
          <option value="">any</option>
          {Object.entries(STATUSES).map(([value, [text]]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
          {status !== '' && !(status in STATUSES) && <option value={status}>{status}</option>}
        </select>
      </label>
      <label class="field">
        Agent
        <input name="agent" list="agents" />
      </label>
      <datalist id="agents">
        {agents.map((name) => (
          <option key={name} value={name} />
        ))}
      </datalist>
      <label class="field">
        Label
        <input name="label" placeholder="key=value" />
      </label>
      <label class="field">
        Since
        <input name="since" placeholder="2h" />
      </label>
      <label class="field">
        Until
        <input name="until" placeholder="2030-01-31" />
      </label>
      <Button>Filter</Button>
      {filters.size > 0 && (
        <p class="row chosen">
          {labels.map((label) => (
            <a
              key={label}
              class="chip"
              aria-label={`Remove the label ${label}`}
              href={listAddress(
                new URLSearchParams([...filters].filter(([name, value]) => name !== 'label' || value !== label)),
              )}
            >
              {label} ×
            </a>
          ))}
          <a href={listAddress()}>Clear the filters</a>
        </p>
      )}
    </form>
  );
}

/** A row that drops out of the page stays for as long as the user has the focus, a selection or an open fold in it. */
function Rows({ page, filters }: { page: Page; filters: URLSearchParams }): VNode {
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
  const { runId, prompt, agent, labels, startedAt, endedAt, deadline } = row;
  const spent = formatDuration((endedAt ? Date.parse(endedAt) : now) - Date.parse(startedAt));
  const left = deadline ? `${clockText(Date.parse(deadline) - now)} left` : `${spent} so far`;
  const standing = endedAt
    ? standingOfEnded(row)
    : stale
      ? { text: stale, tone: 'quiet' as const }
      : standingOfOpen(row);
  return (
    <div class="run">
      <a class="question" href={runAddress(runId)} dir="auto">
        {prompt ?? 'Resumed with no new message'}
      </a>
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
      </span>
      <span class="state row">
        {approvals > 0 && !stale && <Pill text={`${approvals} waiting for your approval`} tone="ask" />}
        {Object.entries(STATUSES).map(([status, [text, tone]]) => {
          const amount = counts[status as Row['status']];
          if (amount === undefined) return null;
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
  return <Fold summary={summary}>{() => <BatchRuns id={id} />}</Fold>;
}

function BatchRuns({ id }: { id: string }): VNode {
  const filters = new URLSearchParams({ label: `batch=${id}` });
  const page = usePage(filters);
  if (page.value === undefined) return <Pending error={page.error} />;
  return (
    <>
      <Rows page={page} filters={filters} />
      {page.value.next && <a href={listAddress(filters)}>These are its newest runs. List and filter them all</a>}
    </>
  );
}
