import type { RunStatus } from '../../core/run-status.ts';
import { read, request } from './api.ts';
import { badge, byId, clockText, element, show } from './dom.ts';
import { drawTimeline } from './timeline.ts';
import { renderTranscript, type Message } from './transcript.ts';
import type { RunView } from './view.ts';

const TICK_MS = 250;

let latest: { view: RunView; clockOffsetMs: number } | undefined;
let recordShown = '';

const apiPath = (id: string, rest: string): string => `/api/runs/${encodeURIComponent(id)}/${rest}`;

/** Shows one run, and says whether it is over. */
export async function showRun(id: string, signal: AbortSignal): Promise<boolean> {
  const view = await read<RunView>(`/page/runs/${encodeURIComponent(id)}`);
  const { status, reportHtml, writing } = view;
  const isOver = status.status !== 'running';
  await showRecord(id, JSON.stringify([id, status.startedAt, view.events, isOver, status.provisional]), signal);
  signal.throwIfAborted();

  latest = { view, clockOffsetMs: view.now - Date.now() };
  byId('run').hidden = false;
  byId('controls').hidden = isOver;
  byId('writing-part').hidden = !writing;
  byId('report-part').hidden = reportHtml === null;
  show(byId('title'), [id, status.status], () => [id, ' ', badge(status)]);
  show(byId('facts'), factsOf(status), (facts) => [facts]);
  show(byId('approvals'), isOver ? [] : status.approvals, (approvals) => approvals.map(renderApproval));
  show(byId('writing'), writing ?? '', (text) => [text]);
  show(byId('report-title'), titleOf(status), (title) => [title]);
  show(byId('report'), reportHtml ?? '', (html) => [Object.assign(element('div'), { innerHTML: html })]);
  tick();
  return isOver && !status.provisional;
}

export function takeControls(): void {
  const onSubmit = (name: string, field: string): void =>
    byId(name).addEventListener('submit', (event) => {
      event.preventDefault();
      const form = event.target as HTMLFormElement;
      void send(name, { [field]: new FormData(form).get(field) }).then((isTaken) => isTaken && form.reset());
    });
  onSubmit('extend', 'by');
  onSubmit('say', 'text');
  for (const name of ['finish', 'cancel']) byId(name).addEventListener('click', () => void send(name, {}));
  setInterval(tick, TICK_MS);
}

async function send(control: string, body: object): Promise<boolean> {
  const refusal = await request(apiPath(latest!.view.status.runId, control), body).then(
    () => '',
    (error: Error) => error.message,
  );
  byId('refusal').textContent = refusal;
  return refusal === '';
}

function tick(): void {
  if (latest === undefined || byId('run').hidden) return;
  const { view, clockOffsetMs } = latest;
  const { startedAt, deadline, endedAt } = view.status;
  const now = endedAt === null ? Date.now() + clockOffsetMs : Date.parse(endedAt);
  const isCounting = endedAt === null && deadline !== null;
  const text = isCounting
    ? `${clockText(Date.parse(deadline) - now)} left`
    : `${clockText(now - Date.parse(startedAt))} used`;
  show(byId('countdown'), text, () => [text]);
  drawTimeline(view, now);
}

async function showRecord(id: string, version: string, signal: AbortSignal): Promise<void> {
  if (version === recordShown) return;
  const [messages, names] = await Promise.all([
    read<Message[]>(apiPath(id, 'transcript')),
    read<string[]>(apiPath(id, 'artifacts')),
  ]);
  signal.throwIfAborted();
  recordShown = version;
  show(byId('transcript'), messages, renderTranscript);
  byId('files-part').hidden = names.length === 0;
  show(byId('files'), [id, names], () => names.map((name) => element('li', {}, downloadButton(id, name))));
}

/** A plain link could not carry the token. */
function downloadButton(id: string, name: string): HTMLElement {
  async function download(): Promise<void> {
    const file = await (await request(apiPath(id, `artifacts/${encodeURIComponent(name)}`))).blob();
    const href = URL.createObjectURL(file);
    element('a', { href, download: name }).click();
    URL.revokeObjectURL(href);
  }
  return element('button', { id: `file-${name}`, className: 'plain', onclick: download }, name);
}

function renderApproval({ id: call, name, input }: RunStatus['approvals'][number]): HTMLElement {
  const button = (control: string, label: string): HTMLElement =>
    element(
      'button',
      { id: `${control}-${call}`, ariaLabel: `${label} ${name} ${call}`, onclick: () => send(control, { call }) },
      label,
    );
  const asked = element('span', {}, element('strong', {}, name), ' asks to run with ', element('code', {}, input));
  return element('li', {}, asked, button('approve', 'Approve'), button('deny', 'Deny'));
}

function titleOf({ status, output, draft }: RunStatus<unknown>): string {
  if (status === 'completed') return 'Answer';
  return draft && output === null ? `Draft, from after step ${draft.step}` : 'Partial work';
}

function factsOf(status: RunStatus<unknown>): string {
  const {
    agent,
    steps,
    usage,
    forced,
    error,
    waiting,
    warnings = [],
    storeError,
    provisional,
    workerUnavailable,
  } = status;
  const effort = `${steps} ${steps === 1 ? 'step' : 'steps'} · ${usage.totalTokens.toLocaleString()} tokens`;
  const cost = usage.cost?.toLocaleString(undefined, { maximumSignificantDigits: usage.cost < 1 ? 3 : 5 });
  const awaited = waiting?.rateLimit ? 'a rate limit' : 'its provider';
  const wait =
    waiting && `waiting for ${awaited} since ${new Date(waiting.since).toLocaleTimeString()}: ${waiting.error}`;
  return [
    agent,
    effort,
    cost && `cost ${usage.estimated ? 'about ' : ''}${cost}`,
    usage.unpricedTokens && `${usage.unpricedTokens.toLocaleString()} tokens have no price`,
    forced && 'forced answer',
    provisional && 'provisional',
    workerUnavailable && 'no worker answers',
    storeError && `its record cannot be written: ${storeError}`,
    wait,
    error,
    ...warnings,
  ]
    .filter(Boolean)
    .join(' · ');
}
