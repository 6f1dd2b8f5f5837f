import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { askAddress, listAddress, withParameters } from './address.ts';
import { useLoaded } from './api.ts';
import { Rows, STATUSES, usePage } from './run-rows.tsx';
import { Button, Notice, Pending, useTitle } from './widgets.tsx';
import { timeOfDay } from './wording.ts';

const FILTERS = ['search', 'status', 'agent', 'label', 'since', 'until'];

export function RunList({ address }: { address: URLSearchParams }): VNode {
  const filters = new URLSearchParams([...address].filter(([name, value]) => FILTERS.includes(name) && value !== ''));
  const after = address.get('after');
  // Somebody who searches wants the run itself, and not the batch that it is of.
  const foldsBatches = !['search', 'status', 'label'].some((name) => filters.has(name));
  const page = usePage(
    withParameters(filters, { after, limit: address.get('limit'), batches: foldsBatches ? 'fold' : null }),
  );
  const { value, error, loadedAt } = page;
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
        {value && error
          ? `${error.message} This list is as it was at ${timeOfDay(loadedAt!)}. The page keeps trying.`
          : value?.temporalUnavailable &&
            'The server cannot reach Temporal. Open runs are shown as they last recorded themselves.'}
      </Notice>
    </>
  );
}

/**
 * The list's filters. The inputs are uncontrolled, so that a refresh of the list does not disturb typing. They are set
 * only when the address changes.
 */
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
