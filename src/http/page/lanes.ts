import type { Run, Span } from './run-tree.ts';

/** The stretch of time that the timeline shows, and the pixels that it has for it. */
export interface Scale {
  from: number;
  lengthMs: number;
  width: number;
}

/** A span, placed in pixels. */
export interface Bar {
  span: Span;
  left: number;
  right: number;
}

/** What one press opens: one bar, or several that are too thin to be pressed apart. */
export interface Target {
  bars: Bar[];
  left: number;
  right: number;
}

interface Lane {
  key: string;
  label: string;
  spans: Span[];
}

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const ROUND_MS = [1, 2, 5, 10, 15, 30]
  .map((n) => n * SECOND)
  .concat([1, 2, 5, 10, 15, 30, 60, 120, 360].map((n) => n * MINUTE));
/** The least that a finger can press. */
const TARGET_PX = 24;
const TICK_PX = 80;
const MOST_PARALLEL_LANES = 6;
/** A retry that follows at once is no wait. */
const LEAST_WAIT_MS = 100;

/** While a run goes on, its scale doubles whenever it is outgrown, so that its bars stand still in between. */
export function lengthToHold(elapsedMs: number): number {
  return 15 * SECOND * 2 ** Math.max(0, Math.ceil(Math.log2(elapsedMs / (15 * SECOND))));
}

/** Round times since the start, far enough apart for their labels. */
export function ticksOf({ lengthMs, width }: Scale): number[] {
  const leastMs = (lengthMs * TICK_PX) / width;
  const everyMs = ROUND_MS.find((ms) => ms >= leastMs) ?? Math.ceil(leastMs / ROUND_MS.at(-1)!) * ROUND_MS.at(-1)!;
  return Array.from(
    { length: Math.max(1, Math.floor((lengthMs - leastMs / 2) / everyMs) + 1) },
    (_, index) => index * everyMs,
  );
}

export function pixelOf(instant: number, { from, lengthMs, width }: Scale): number {
  return Math.min(Math.max(0, ((instant - from) / lengthMs) * width), width);
}

/** A run's own spans, in rows in which they do not overlap. Past six in parallel, they share the last row. */
export function lanesOf({ spans }: Run): Lane[] {
  const isShown = ({ kind, from, to }: Span): boolean => kind !== 'wait' || (to ?? Infinity) - from >= LEAST_WAIT_MS;
  const byKind = Object.groupBy(spans.filter(isShown), ({ kind }) => kind);
  return Object.entries({ Model: byKind.model, Tools: byKind.tool, Waits: byKind.wait }).flatMap(
    ([label, ofKind = []]) => {
      const rows: Span[][] = [];
      for (const span of ofKind.toSorted((a, b) => a.from - b.from)) {
        const free = rows.find((row) => (row.at(-1)!.to ?? Infinity) <= span.from);
        const row = free ?? rows[MOST_PARALLEL_LANES - 1];
        if (row) row.push(span);
        else rows.push([span]);
      }
      return rows.map((row, index) => ({ key: `${label} ${index}`, label: index === 0 ? label : '', spans: row }));
    },
  );
}

/**
 * Groups a lane's bars, so that it has a few dozen targets however many calls there are. The bar with `focusedKey`
 * always starts a target, since the element that has the focus must not be merged away when the scale changes.
 */
export function targetsOf(bars: Bar[], width: number, focusedKey: string | undefined): Target[] {
  const targets: Target[] = [];
  for (const bar of bars) {
    const last = targets.at(-1);
    const free = last ? last.left + TARGET_PX : 0;
    // A long bar that starts under the target before it has room for its own, further along.
    const left = Math.min(bar.right >= free + TARGET_PX ? Math.max(bar.left, free) : bar.left, width - TARGET_PX);
    if (last && left < free && bar.span.key !== focusedKey) {
      last.bars.push(bar);
      last.right = Math.max(last.right, bar.right);
    } else {
      if (last) last.right = Math.min(last.right, left);
      targets.push({ bars: [bar], left, right: Math.max(bar.right, left + TARGET_PX) });
    }
  }
  return targets;
}
