import { styleText } from 'node:util';
import truncate from 'cli-truncate';
import { createLogUpdate } from 'log-update';
import type { BatchResult } from '../../client/batch-result.ts';
import type { Batch, BatchStatus } from '../../client/batch.ts';
import { timeLeft } from '../../core/budget.ts';
import { formatDuration } from '../../core/duration.ts';
import { clip, quote } from '../../core/text.ts';
import { addUsage, describeCost, NO_USAGE } from '../../core/usage.ts';
import { note, oneLine, print, setFooter } from '../output/terminal.ts';
import type { ResultRow } from './results-file.ts';

const FRAME_MS = 200;
const BAR_CELLS = { least: 10, most: 40 };
/** Room for the figures beside the bar. */
const FIGURES_COLUMNS = 62;

/** Shows a batch on stderr: as a bar on a terminal, and elsewhere as a line for each result. */
export class BatchProgress {
  readonly #rows: ResultRow[] = [];
  readonly #update?: ReturnType<typeof createLogUpdate>;
  readonly #frames?: NodeJS.Timeout;
  #status: BatchStatus;
  #isClosed = false;

  constructor(batch: Batch<unknown>, status: BatchStatus) {
    this.#status = status;
    if (!process.stderr.isTTY || process.env.TERM === 'dumb') return;
    const update = (this.#update = createLogUpdate(process.stderr, { showCursor: true }));
    setFooter({ clear: () => update.clear(), draw: () => this.#draw() });
    this.#frames = setInterval(async () => {
      this.#status = await batch.status();
      this.#draw();
    }, FRAME_MS);
  }

  /** Under a bar, only a failure gets a line. Inputs that never started get none: there may be thousands. */
  add(row: ResultRow): void {
    const count = this.#rows.push(row);
    if (row.reason === 'stopped' || row.reason === 'not_started' || (this.#update && row.kind === 'answer')) return;
    const name = `Line ${row.line}${row.id === null ? '' : ` (${quote(row.id)})`}`;
    note(`[${count}/${this.#status.total}] ${name}: ${describe(row)}`);
  }

  /** Writes to stdout, which may be the terminal that has the bar. */
  print(text: string): void {
    this.#update?.clear();
    print(text);
    this.#draw();
  }

  close(): void {
    this.#isClosed = true;
    clearInterval(this.#frames);
    setFooter(undefined);
    this.#update?.clear();
  }

  #draw(): void {
    if (this.#update === undefined || this.#isClosed) return;
    const { total, running, deadline } = this.#status;
    const columns = process.stderr.columns || 80;
    const width = Math.min(Math.max(columns - FIGURES_COLUMNS, BAR_CELLS.least), BAR_CELLS.most);
    const bar = '█'.repeat(Math.floor((width * this.#rows.length) / total)).padEnd(width, '░');
    const leftMs = timeLeft(deadline === null ? null : Date.parse(deadline), Date.now());
    const figures = [
      `${this.#rows.length}/${total}`,
      `${this.#rows.filter(({ kind }) => kind === 'answer').length} answered`,
      `${running} running`,
      leftMs === Infinity ? 'no deadline' : `${leftMs < 1000 ? '0s' : formatDuration(leftMs)} left`,
    ];
    const shown = process.env.NO_COLOR ? bar : styleText('green', bar, { validateStream: false });
    this.#update(truncate(`${shown} ${figures.join(' · ')}`, columns - 1));
  }
}

/** A result for a person to read: the question on a line, then the answer or why there is none. */
export function formatRow(row: ResultRow): string {
  const { line, prompt, kind, output } = row;
  const heading = `--- ${line}: ${clip(oneLine(typeof prompt === 'string' ? prompt : quote(prompt)), 100)}`;
  const text = typeof output === 'string' ? output.trimEnd() : JSON.stringify(output, null, 2);
  const body = [...(kind === 'answer' ? [] : [`(${describe(row)})`]), ...(kind === 'none' ? [] : [text])];
  return `${[heading, ...body].join('\n')}\n\n`;
}

/** The counts of a batch's results, and what they cost. */
export function summarize(results: BatchResult<unknown>[]): string {
  const counts = new Map<string, number>([['answered', 0]]);
  for (const { kind, reason } of results) {
    const name = kind === 'answer' ? 'answered' : kind === 'draft' ? 'with a draft' : `with no answer (${reason})`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
  }
  const usage = results.reduce((sum, { run }) => addUsage(sum, run?.usage), NO_USAGE);
  const cost = usage.cost === undefined ? '' : `, costing ${describeCost(usage)}`;
  return `${[...counts].map(([name, count]) => `${count} ${name}`).join(', ')}. ${usage.totalTokens} tokens${cost}.`;
}

function describe({ kind, reason, error }: ResultRow): string {
  if (kind === 'answer') return 'answered';
  return kind === 'draft' ? `a draft, ${reason}` : `no answer, ${reason}: ${error}`;
}
