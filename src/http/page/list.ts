import type { RunStatus } from '../../core/run-status.ts';
import { read } from './api.ts';
import { badge, byId, clockText, element, runLink, show } from './dom.ts';

/** Shows the latest runs. Gives false, since another may always start. */
export async function showList(signal: AbortSignal): Promise<false> {
  const statuses = await read<RunStatus<unknown>[]>('/api/runs');
  signal.throwIfAborted();
  byId('list').hidden = false;
  byId('no-runs').hidden = statuses.length > 0;
  show(byId('rows'), statuses, () => statuses.map(row));
  return false;
}

function row(status: RunStatus<unknown>): HTMLElement {
  const { runId, prompt, agent, startedAt, remainingMs, steps, approvals } = status;
  const cells = [
    runLink(runId),
    element('span', { className: 'question', title: prompt ?? '' }, prompt ?? ''),
    agent,
    new Date(startedAt).toLocaleString(),
    String(steps),
    status.status === 'running' && remainingMs !== null ? clockText(remainingMs) : '',
    element('span', {}, badge(status), approvals.length > 0 ? ' waits for approval' : ''),
  ];
  return element('tr', {}, ...cells.map((cell) => element('td', {}, cell)));
}
