import { styleText } from 'node:util';
import truncate from 'cli-truncate';
import { timeLeft } from '../../core/budget.ts';
import { formatDuration } from '../../core/duration.ts';
import { noticeAt, reserveMs, workLimit } from '../../core/reserve.ts';
import type { RunState } from '../../core/run-state.ts';
import { describeCost } from '../../core/usage.ts';
import { oneLine } from '../output/terminal.ts';
import type { Approval, RunBoard, Wait } from './run-board.ts';

interface Frame {
  now: number;
  columns: number;
  hasColour: boolean;
  /** The approval that `y` or `n` would answer. */
  asked?: Approval;
}

const MOST_WAITS = 6;
const BAR_CELLS = { least: 10, most: 60 };
/** Room for the figures beside the bar. */
const FIGURES_COLUMNS = 34;

/** The lines of the live view. */
export function drawBoard(board: RunBoard, frame: Frame): string[] {
  const { root } = board;
  if (root === undefined) return [];
  const { now, columns, hasColour, asked } = frame;
  const paint = (style: Parameters<typeof styleText>[0], text: string): string =>
    hasColour ? styleText(style, text, { validateStream: false }) : text;

  const waits = board.waits();
  const usage = board.usage();
  const cost = describeCost(usage);
  const tokens = `${usage.totalTokens.toLocaleString('en')} tokens${cost ? ` · cost ${cost}` : ''}`;
  const marks = marksOf(root);
  const tone = marks.some(({ at }) => at <= now) ? 'yellow' : 'green';
  const time =
    root.deadline === null
      ? `${inSeconds(now - root.startedAt)} used, no deadline`
      : `${paint(tone, drawBar(root, root.deadline, frame))} ${paint('bold', `${inSeconds(timeLeft(root.deadline, now))} left`)}`;
  const legend = marks.map(({ name, at }) => `${name[0]!.toUpperCase()} ${name} at ${inSeconds(at - root.startedAt)}`);

  const lines = [
    `${time} · ${tokens}${root.draft ? ` · draft ${inSeconds(now - root.draft.at)} old` : ''}`,
    paint('dim', [...legend, 'Ctrl-C: answer now'].join(' · ')),
    ...waits.slice(0, MOST_WAITS).map((wait) => drawWait(wait, frame)),
    ...(waits.length > MOST_WAITS ? [`  and ${waits.length - MOST_WAITS} more`] : []),
  ].map((line) => truncate(line, columns - 1));
  // What is to be approved is never cut to fit the line.
  return asked
    ? [...lines, paint('yellow', oneLine(`Run ${asked.id} ${asked.name} with ${asked.input}? [y/n]`))]
    : lines;
}

function marksOf(state: RunState): { name: string; at: number }[] {
  const marks = { notice: noticeAt(state), reserve: reserveMs(state) > 0 ? workLimit(state) : null };
  return Object.entries(marks).flatMap(([name, at]) =>
    at === null ? [] : { name, at: Math.max(at, state.startedAt) },
  );
}

function drawBar(state: RunState, deadline: number, { now, columns }: Frame): string {
  const width = Math.min(Math.max(columns - FIGURES_COLUMNS, BAR_CELLS.least), BAR_CELLS.most);
  const cellOf = (at: number): number =>
    Math.floor((width * (at - state.startedAt)) / Math.max(1, deadline - state.startedAt));
  const cells = Array.from({ length: width }, (_, cell): string => (cell < cellOf(now) ? '█' : '░'));
  for (const { name, at } of marksOf(state)) {
    const cell = Math.min(cellOf(at), width - 2);
    cells[cells[cell] === 'N' ? cell + 1 : cell] = name[0]!.toUpperCase();
  }
  return cells.join('');
}

function drawWait({ label, since, text, error }: Wait, { now, columns }: Frame): string {
  const head = `  ${oneLine(label)} (${inSeconds(now - since)})`;
  if (error) return `${head}: ${oneLine(error)}`;
  const room = columns - head.length - 3;
  if (!text || room < 1) return head;
  return `${head}: ${truncate(oneLine(text.slice(-2 * columns).toWellFormed()), room, { position: 'start' })}`;
}

function inSeconds(ms: number): string {
  return ms < 500 ? '0s' : formatDuration(1000 * Math.round(ms / 1000));
}
