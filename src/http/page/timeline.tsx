import type { VNode } from 'preact';
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { noticeAt, reserveMs, workLimit } from '../../core/reserve.ts';
import { clip } from '../../core/text.ts';
import { useRun, type FollowedRun } from './follow-run.ts';
import { lanesOf, lengthToHold, pixelOf, targetsOf, ticksOf, type Bar, type Scale } from './lanes.ts';
import { isOpen, type Run, type Span } from './run-tree.ts';
import { Pill } from './widgets.tsx';
import { clockText, count, describeActivity, nameOf, standingOf, titleOf, type Standing } from './wording.ts';

/** In a larger tree, the children that have ended start closed. */
const MOST_RUNS_SHOWN_OPEN = 6;
const LABELLED_PX = 48;
const TASK_LENGTH = 300;
const FILLS = {
  model: 'Model',
  tools: 'Tool',
  children: 'Sub-agent or phase',
  approvals: 'Approval',
  backoff: 'Other wait',
  cut: 'Cut',
  bad: 'Failed',
};

export function Timeline(): VNode {
  const { followed } = useRun();
  const { tree, deadline, endedAt } = followed;
  const [showsBudget, setShowsBudget] = useState(false);
  const [width, setWidth] = useState(600);
  const axis = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    const measure = (): void => setWidth((before) => axis.current!.clientWidth || before);
    const observer = new ResizeObserver(measure);
    observer.observe(axis.current!);
    measure();
    return () => observer.disconnect();
  }, []);

  const from = Date.parse(followed.status!.startedAt);
  const usedMs = Math.max(1, followed.now() - from);
  const budgetMs = Math.max(usedMs, (deadline ?? Infinity) - from);
  const fittedMs = endedAt === undefined ? Math.min(lengthToHold(usedMs), budgetMs) : usedMs;
  const scale = { from, lengthMs: showsBudget && deadline !== null ? budgetMs : fittedMs, width };
  const marks = marksOf(followed).filter(({ at }) => at > from && at <= from + scale.lengthMs);

  return (
    <section class="card">
      <header class="row spread">
        <h2>Timeline</h2>
        {deadline !== null && (
          <label class="row">
            <input type="checkbox" checked={showsBudget} onChange={() => setShowsBudget(!showsBudget)} /> Whole budget
          </label>
        )}
      </header>
      <div class="timeline">
        <div class="lane" aria-hidden="true">
          <span />
          <div ref={axis} class="axis">
            {ticksOf(scale).map((ms) => (
              <span key={ms} style={{ left: `${pixelOf(from + ms, scale)}px` }}>
                {clockText(ms)}
              </span>
            ))}
          </div>
        </div>
        <RunLanes run={tree.root} scale={scale} depth={0} />
        {tree.root.spans.length + tree.root.children.length === 0 && <p class="faint">It has made no call.</p>}
        <div class="marks" aria-hidden="true">
          {[...marks, ...(followed.isLive ? [{ name: 'now', at: followed.now() }] : [])].map(({ name, at }) => (
            <span key={name} class={`mark ${name}`} style={{ left: `${pixelOf(at, scale)}px` }} />
          ))}
        </div>
      </div>
      <ul class="row legend" aria-label="Key">
        {Object.entries(FILLS).map(([fill, label]) => (
          <li key={fill}>
            <span class={`swatch fill-${fill}`} /> {label}
          </li>
        ))}
        {marks.map(({ name, label, at }) => (
          <li key={name}>
            <span class={`mark ${name}`} /> {label} {clockText(at - from)}
          </li>
        ))}
      </ul>
    </section>
  );
}

function marksOf({ tree, deadline }: FollowedRun): { name: string; label: string; at: number }[] {
  const { state } = tree.root;
  return [
    { name: 'notice-at', label: 'Told to wrap up at', at: state && noticeAt(state) },
    { name: 'reserve-at', label: 'Tools off at', at: state && reserveMs(state) > 0 ? workLimit(state) : null },
    { name: 'deadline-at', label: 'Deadline at', at: deadline },
  ].flatMap(({ at, ...mark }) => (at ? [{ ...mark, at }] : []));
}

interface LanesProps {
  run: Run;
  scale: Scale;
  depth: number;
}

function RunLanes({ run, scale, depth }: LanesProps): VNode {
  return (
    <ul class="branches" style={{ '--depth': depth }}>
      {lanesOf(run).map(({ key, label, spans }) => (
        <li key={key} class="lane">
          <span class="name faint">{label}</span>
          <Track spans={spans} scale={scale} />
        </li>
      ))}
      {run.children.map((child) => (
        <Child key={child.path} run={child} scale={scale} depth={depth} />
      ))}
    </ul>
  );
}

/** A phase or a sub-agent: its name, state and task, its bar, and under those its own lanes. */
function Child({ run, scale, depth }: LanesProps): VNode {
  const { followed } = useRun();
  const call = run.call!;
  // A phase's task is its run's. Its prompt goes on with the reports of the phases before it.
  const task = clip((call.askedBy ? run.prompt : (call.run.prompt ?? run.prompt)) ?? '', TASK_LENGTH);
  const [isExpanded, setExpanded] = useState(isOpen(call) || followed.tree.runs.size <= MOST_RUNS_SHOWN_OPEN);
  return (
    <li class="child">
      <div class="child-heading">
        <button type="button" class="twisty" aria-expanded={isExpanded} onClick={() => setExpanded(!isExpanded)}>
          {nameOf(call)}
        </button>
        <Pill {...standingOfChild(run, followed)} />
        <span class="task faint" dir="auto" title={task}>
          {task}
        </span>
      </div>
      <div class="lane">
        <span />
        <Track spans={[call]} scale={scale} />
      </div>
      {isExpanded && <RunLanes run={run} scale={scale} depth={depth + 1} />}
    </li>
  );
}

function standingOfChild(run: Run, { isLive, endedAt }: FollowedRun): Standing {
  const standing = standingOf(run.call!, endedAt !== undefined);
  if (standing.tone !== 'live') return standing;
  if (!isLive) return { text: 'Was running', tone: 'quiet' };
  const { tone } = describeActivity(run);
  if (tone === 'live') return { text: `Running, step ${run.latestCall?.started.step ?? 1}`, tone };
  return { text: tone === 'ask' ? 'Needs approval' : 'Waiting', tone };
}

/**
 * One row of bars. They are drawn as one path for each colour, with buttons over them, so that thousands of calls make
 * only a few elements. The row is one stop for the Tab key, and the arrow keys move along it.
 */
function Track({ spans, scale }: { spans: Span[]; scale: Scale }): VNode {
  const { followed, open } = useRun();
  const [focusedKey, setFocusedKey] = useState<string>();
  const isOver = followed.endedAt !== undefined;
  const bars = spans.map((span) => ({
    span,
    left: pixelOf(span.from, scale),
    right: pixelOf(followed.endOf(span), scale),
  }));
  const targets = targetsOf(bars, scale.width, focusedKey);
  const byFill = Object.groupBy(bars, ({ span }) => fillOf(span, isOver));

  function describe(span: Span): string {
    const took = formatDuration(followed.endOf(span) - span.from);
    return `${titleOf(span)}: ${standingOf(span, isOver).text}. From ${clockText(span.from - scale.from)}, for ${took}`;
  }

  return (
    <div class="track" onKeyDown={moveFocus}>
      <svg aria-hidden="true">
        {Object.keys(FILLS).map((fill) => (
          <path key={fill} class={`fill-${fill}`} d={pathOfBars(byFill[fill as keyof typeof FILLS] ?? [], scale)} />
        ))}
      </svg>
      {targets.map(({ bars: held, left, right }, index) => {
        const [{ span, ...first }] = held as [Bar];
        const label =
          held.length === 1
            ? describe(span)
            : `${count(held.length, span.kind === 'wait' ? 'wait' : 'call')}, from ${titleOf(span)}`;
        return (
          <button
            key={span.key}
            type="button"
            class="bar"
            style={{ left: `${left}px`, width: `${Math.max(1, right - left)}px` }}
            tabIndex={(focusedKey === undefined ? index === 0 : span.key === focusedKey) ? 0 : -1}
            aria-label={label}
            title={label}
            onFocus={() => setFocusedKey(span.key)}
            onClick={() => open(held.map((bar) => bar.span))}
          >
            {held.length === 1 && first.right - left >= LABELLED_PX && labelOf(span, followed)}
          </button>
        );
      })}
    </div>
  );
}

/** The row's name says that a step is the model's, and the heading above a child's bar names the child. */
function labelOf(span: Span, followed: FollowedRun): string {
  if (span.kind === 'model' && span.started.purpose === 'step') return `Step ${span.started.step}`;
  return span.kind === 'tool' && span.child ? formatDuration(followed.endOf(span) - span.from) : nameOf(span);
}

function moveFocus(event: KeyboardEvent): void {
  const bars = [...(event.currentTarget as HTMLElement).querySelectorAll('button')];
  const at = bars.indexOf(event.target as HTMLButtonElement);
  const next = { ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: bars.length - 1 }[event.key];
  if (next === undefined) return;
  event.preventDefault();
  bars[next]?.focus();
}

function fillOf(span: Span, isOver: boolean): keyof typeof FILLS {
  const { tone } = standingOf(span, isOver);
  if (tone === 'cut' || tone === 'bad') return tone;
  if (span.kind === 'wait') return span.cause === 'approval' ? 'approvals' : 'backoff';
  return span.kind === 'model' ? 'model' : span.child ? 'children' : 'tools';
}

/** A bar is at least two pixels wide, and one that its neighbour already covers is left out. */
function pathOfBars(bars: Bar[], { width }: Scale): string {
  let covered = -Infinity;
  const boxes = bars.map(({ left, right }) => {
    const [from, to] = [Math.round(Math.min(left, width - 2)), Math.round(right) - 1];
    if (from < covered && to <= covered) return '';
    covered = Math.max(to, from + 2);
    return `M${from} 0H${covered}V24H${from}Z`;
  });
  return boxes.join('');
}
