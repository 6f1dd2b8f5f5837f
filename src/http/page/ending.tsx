import type { VNode } from 'preact';
import { isChildId } from '../../core/children.ts';
import { formatDuration } from '../../core/duration.ts';
import type { RunStatus } from '../../core/run-status.ts';
import type { Stage } from '../../core/stop-cause.ts';
import { describeCost } from '../../core/usage.ts';
import { askAddress } from './address.ts';
import { useRun } from './follow-run.ts';
import type { Run, Span } from './run-tree.ts';
import { Button } from './widgets.tsx';
import { placedIn, STAGES, standingOf, titleOf } from './wording.ts';

const MOST_CUTS_LISTED = 5;
const PHASE_FILLS = 4;

/** What was cut, where the time went and what it cost, for a run that has ended. */
export function Ending(): VNode {
  const { status, tree } = useRun().followed;
  const { runId, error, provisional } = status!;
  return (
    <section class="card ending">
      <header class="row spread">
        <h2>How it ended</h2>
        {!isChildId(runId) && (
          <p class="row">
            <a class="button" href={askAddress({ how: 'resume', runId })}>
              Resume
            </a>
            {tree.root.started?.messages === undefined && (
              <a class="button" href={askAddress({ how: 'again', runId })}>
                Ask again
              </a>
            )}
          </p>
        )}
      </header>
      {error && <pre class="error">{error}</pre>}
      {provisional && <p>No worker has stored this ending yet, so it is read from the record and may still change.</p>}
      <div class="columns">
        <Cuts />
        <TimeSpent status={status!} />
        <Cost status={status!} />
      </div>
    </section>
  );
}

function Cuts(): VNode {
  const { followed, open } = useRun();
  const cuts = callsOf(followed.tree.root).filter((span) => standingOf(span, true).tone === 'cut');
  const latest = cuts.slice(-MOST_CUTS_LISTED);
  return (
    <div>
      <h3>What was cut</h3>
      {cuts.length === 0 && <p class="faint">No call was cut.</p>}
      <ul class="cuts">
        {latest.map((span) => (
          <li key={span.key}>
            <Button class="link" onPress={() => open([span])}>
              {placedIn(span.run, titleOf(span))}
            </Button>
            <small class="faint">
              {standingOf(span, true).text}.
              {span.kind === 'tool' && span.hasStarted && !span.child && ' It may have had its effect.'}
            </small>
          </li>
        ))}
      </ul>
      {cuts.length > latest.length && (
        <Button class="link" onPress={() => open(cuts)}>
          See all {cuts.length}
        </Button>
      )}
    </div>
  );
}

/** A run's calls in their order, with those of a child after the call that started it. */
function callsOf({ steps }: Run): Span[] {
  return [...steps.values()].flatMap(({ items }) =>
    items.flatMap((item) => {
      if (item.kind === 'message') return [];
      return item.kind === 'tool' && item.child ? [item, ...callsOf(item.child)] : [item];
    }),
  );
}

/** A run of phases spends all its time on them, so it is given by phase. */
function TimeSpent({ status: { time } }: { status: RunStatus<unknown> }): VNode {
  const { followed } = useRun();
  const phases = followed.tree.root.children.map(({ call }) => call!).filter(({ askedBy }) => askedBy === undefined);
  const byPhase = [...Map.groupBy(phases, ({ name }) => name)].map(([name, calls], index) => {
    const ms = calls.reduce((sum, call) => sum + followed.endOf(call) - call.from, 0);
    return { stage: `phase-${index % PHASE_FILLS}`, label: `Phase ${name}`, ms };
  });
  const byStage = Object.entries(STAGES)
    .map(([stage, { label }]) => ({ stage, label, ms: time[`${stage as Stage}Ms`] ?? 0 }))
    .filter(({ stage, ms }) => ms > 0 && (stage !== 'children' || byPhase.length === 0));
  const parts = [...byPhase, ...byStage.sort((a, b) => b.ms - a.ms)];
  return (
    <div>
      <h3>Where the time went</h3>
      <div class="shares" aria-hidden="true">
        {parts.map(({ stage, label, ms }) => (
          <span key={label} class={`fill-${stage}`} style={{ flexGrow: ms }} />
        ))}
      </div>
      <dl class="figures">
        {parts.map(({ stage, label, ms }) => (
          <div key={label}>
            <dt>
              <span class={`swatch fill-${stage}`} /> {label}
            </dt>
            <dd>{formatDuration(ms)}</dd>
          </div>
        ))}
      </dl>
    </div>
  );
}

function Cost({ status: { usage } }: { status: RunStatus<unknown> }): VNode {
  const cost = describeCost(usage);
  const figures = {
    'Tokens in': usage.inputTokens.toLocaleString('en'),
    'Of them, from the cache': usage.cachedInputTokens?.toLocaleString('en'),
    'Tokens out': usage.outputTokens.toLocaleString('en'),
    'Of them, reasoning': usage.reasoningTokens?.toLocaleString('en'),
    Cost: cost,
  };
  return (
    <div>
      <h3>What it cost</h3>
      <dl class="figures">
        {Object.entries(figures).map(
          ([name, figure]) =>
            figure && (
              <div key={name}>
                <dt>{name}</dt>
                <dd>{figure}</dd>
              </div>
            ),
        )}
      </dl>
      <small class="faint">
        {usage.estimated && 'Some of these tokens are estimated. '}
        {cost === undefined ? 'Give the agent prices to see a cost.' : "The cost is by the agent's prices."}
      </small>
    </div>
  );
}
