import { formatDuration } from '../../core/duration.ts';
import type { RunStatus } from '../../core/run-status.ts';
import { clip } from '../../core/text.ts';
import { describeCost } from '../../core/usage.ts';
import { commandLine } from './command-line.ts';
import { oneLine } from './terminal.ts';

const LISTED_QUESTION_LENGTH = 60;

type Field = [label: string, value: string | null];

export function formatStatus(status: RunStatus<unknown>): string {
  const { runId, prompt = null, labels = {}, remainingMs, usage, output, draft = null, waiting = null } = status;
  const isStalled = status.status === 'running' && status.workerUnavailable;
  const fields: Field[] = [
    ['run', runId],
    ['agent', status.agent],
    ['question', prompt && asLine(prompt)],
    ...Object.entries(labels).map(([key, value]): Field => ['label', asLine(`${key}=${value}`)]),
    ['status', describeState(status)],
    ['provisional', status.provisional ? describeProvisional(status) : null],
    ['error', status.error],
    ['store error', status.storeError ?? null],
    [
      'waiting',
      waiting && `for ${waiting.rateLimit ? 'a rate limit' : 'its provider'}, since ${waiting.since}: ${waiting.error}`,
    ],
    ...(status.warnings ?? []).map((text): Field => ['warning', text]),
    ['worker', isStalled ? `none answers; to carry the run on: ${commandLine('attach', runId)}` : null],
    ['started', status.startedAt],
    ['deadline', status.deadline ?? 'none'],
    ['ended', status.endedAt],
    ['remaining', remainingMs === null ? null : formatDuration(remainingMs)],
    ['reserve', status.reserveMs > 0 ? formatDuration(status.reserveMs) : null],
    ['time', describeTime(status)],
    ['cut during', status.cutStage && inWords(status.cutStage)],
    ['steps', String(status.steps)],
    ['tokens', describeTokens(usage)],
    ['cost', describeCost(usage) ?? null],
    ['tool calls', countToolCalls(status)],
    ...status.approvals.flatMap(({ id, name, input }): Field[] => [
      ['approval', `${id} ${name} ${input}`],
      ['', `to approve: ${commandLine('approve', runId, id)}`],
    ]),
    ['forced', status.forced ? 'yes, in a last turn with tools off' : null],
    ['output', output === null ? null : asText(output)],
    ['drafted', draft && describeDraft(status)],
    ['draft', draft && output === null ? asText(draft.output) : null],
    [status.truncated ? 'truncated' : 'partial', status.partial],
  ];
  return alignColumns(fields.filter((field): field is [string, string] => field[1] !== null));
}

export function formatList(statuses: RunStatus<unknown>[]): string {
  const rows = statuses.map((status) => [
    status.runId,
    status.agent,
    status.startedAt,
    String(status.steps),
    describeListed(status),
    clip(asLine(status.prompt ?? '-'), LISTED_QUESTION_LENGTH),
  ]);
  return alignColumns([['RUN', 'AGENT', 'STARTED', 'STEPS', 'STATUS', 'QUESTION'], ...rows]);
}

function describeListed(status: RunStatus<unknown>): string {
  if (status.status === 'running' && status.workerUnavailable) return 'running (no worker)';
  return `${describeState(status)}${status.provisional ? ', provisional' : ''}`;
}

/** A user's text as one line, without the marks that would break it or turn the rest of it round. */
function asLine(text: string): string {
  return oneLine(text.replaceAll(/[\p{Zl}\p{Zp}]/gu, ' ').replaceAll(/[\u202a-\u202e\u2066-\u2069]/g, ''));
}

export function describeState({ status, reason }: RunStatus<unknown>): string {
  return reason === null || reason === status ? status : `${status} (${reason})`;
}

/** Why an ending is not final, for one that is provisional. */
export function describeProvisional({ runId, workerUnavailable }: RunStatus<unknown>): string {
  if (!workerUnavailable) return 'the ending is not in the record yet, so its text may still change.';
  return `no worker answered, so it was read from the record. To make it final: ${commandLine('attach', runId)}`;
}

/** When the draft was written, for a run that has one. */
export function describeDraft({ draft, startedAt }: RunStatus<unknown>): string {
  const { at, step } = draft!;
  return `written ${formatDuration(Date.parse(at) - Date.parse(startedAt))} into the run, after step ${step}, at ${at}`;
}

export function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function describeTokens(usage: RunStatus['usage']): string {
  const { inputTokens, cachedInputTokens, outputTokens, reasoningTokens, estimated } = usage;
  const input = `${inputTokens} in${cachedInputTokens ? ` (${cachedInputTokens} cached)` : ''}`;
  const output = `${outputTokens} out${reasoningTokens ? ` (${reasoningTokens} reasoning)` : ''}`;
  return `${input}, ${output}${estimated ? ', partly estimated' : ''}`;
}

function describeTime({ time }: RunStatus<unknown>): string | null {
  const parts = Object.entries(time).filter(([, ms]) => ms > 0);
  return parts.map(([part, ms]) => `${inWords(part.replace(/Ms$/, ''))} ${formatDuration(ms)}`).join(', ') || null;
}

function inWords(stage: string): string {
  return stage.replaceAll(/[A-Z]/g, (capital) => ` ${capital.toLowerCase()}`);
}

function countToolCalls({ toolCalls }: RunStatus<unknown>): string {
  const counts = new Map<string, number>();
  for (const { state } of toolCalls) counts.set(state, (counts.get(state) ?? 0) + 1);
  return [...counts].map(([state, count]) => `${count} ${state}`).join(', ') || 'none';
}

function alignColumns(rows: string[][]): string {
  const widths = rows[0]!.map((_, column) => rows.reduce((width, row) => Math.max(width, row[column]!.length), 0));
  const pad = (cell: string, column: number, row: string[]): string =>
    column === row.length - 1 ? cell : cell.padEnd(widths[column]!);
  return rows.map((row) => row.map(pad).join('  ')).join('\n');
}
