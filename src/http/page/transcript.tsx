import { Component, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.ts';
import { runPath, useLoaded, type Reply } from './api.ts';
import {
  Marked,
  MESSAGE_NAMES,
  ModelOutput,
  SearchContext,
  SpanHeading,
  TextPart,
  ToolDetails,
} from './call-details.tsx';
import { useRun } from './follow-run.ts';
import type { Run, Step } from './run-tree.ts';
import { Button, Fold, Pending, Pill } from './widgets.tsx';
import { count, listNames, nameOf, placedIn, standingOf, type Standing } from './wording.ts';

/**
 * Steps are drawn in groups of this many. The browser skips the layout of a group that is off the screen, which is
 * cheaper than doing so for each step.
 */
const STEPS_IN_GROUP = 50;
const ROLES: Record<string, string> = {
  system: 'Instructions',
  user: 'User',
  assistant: 'Model',
  tool: 'Tool results',
};

/** The run's steps as folds. The events give their headings, and a step's texts are read when it is opened. */
export function Transcript(): VNode {
  const { root } = useRun().followed.tree;
  const [typed, setTyped] = useState('');
  const [search, setSearch] = useState({ text: '' });

  function submit(event: Event): void {
    event.preventDefault();
    setSearch({ text: typed.trim() });
  }

  return (
    <section class="card transcript">
      <header class="row spread">
        <h2>Transcript</h2>
        <form class="joined" role="search" onSubmit={submit}>
          <input
            type="search"
            aria-label="Search the transcript"
            placeholder="Search the transcript"
            value={typed}
            onInput={({ currentTarget: { value } }) => {
              setTyped(value);
              if (value === '') setSearch({ text: '' });
            }}
          />
          <Button>Search</Button>
        </form>
      </header>
      {search.text !== '' && <Matches search={search} />}
      <div hidden={search.text !== ''}>
        <Steps run={root} />
      </div>
    </section>
  );
}

function Matches({ search }: { search: { text: string } }): VNode {
  const { root, runs } = useRun().followed.tree;
  const path = runPath(root.id, `/search?text=${encodeURIComponent(search.text.toWellFormed())}`);
  const { value, error } = useLoaded<Reply<'Matches'>>(path, { version: search });
  const found = value?.matches.length
    ? `Found in ${value.hasMore ? 'more than ' : ''}${count(value.matches.length, 'step')}.`
    : 'No step has that text.';
  return (
    <SearchContext.Provider value={search.text}>
      <div role="status">{value ? <p>{found}</p> : <Pending error={error} />}</div>
      {value?.matches.map(({ path: runAt, step: number, excerpt }) => {
        const run = runs.get(runAt);
        const step = run?.steps.get(number);
        if (run === undefined || (number > 0 && step === undefined)) return null;
        const summary = (
          <span class="match">
            <strong>{placedIn(run, number === 0 ? 'Before the first step' : `Step ${number}`)}</strong>{' '}
            <span class="faint" dir="auto">
              <Marked text={excerpt} />
            </span>
          </span>
        );
        return (
          <Fold key={`${runAt} ${number}`} class="listed" summary={summary}>
            {() => (step ? <StepItems step={step} /> : <Opening run={run} />)}
          </Fold>
        );
      })}
    </SearchContext.Provider>
  );
}

function Steps({ run }: { run: Run }): VNode {
  const isOver = (useRun().followed.endedAt ?? run.endedAt) !== undefined;
  const groups = Map.groupBy(run.steps.values(), ({ number }) => Math.floor(number / STEPS_IN_GROUP));
  return (
    <>
      <Fold class="listed" summary={<span class="faint">Instructions, and any earlier conversation</span>}>
        {() => <Opening run={run} />}
      </Fold>
      {[...groups].map(([group, steps]) => (
        <div key={group} class={groups.size > 1 ? 'steps many' : 'steps'}>
          {steps.map((step) => (
            <StepFold key={step.number} step={step} version={step.version} isOver={isOver} />
          ))}
        </div>
      ))}
    </>
  );
}

interface StepProps {
  step: Step;
  version: number;
  isOver: boolean;
}

class StepFold extends Component<StepProps> {
  /** A step that has a child at work changes with that child's events, and not with its own. */
  override shouldComponentUpdate({ step, version, isOver }: StepProps): boolean {
    const hasChild = step.items.some((item) => item.kind === 'tool' && item.child);
    return hasChild || version !== this.props.version || isOver !== this.props.isOver;
  }

  override render({ step, isOver }: StepProps): VNode {
    const calls = step.items.filter((item) => item.kind !== 'message');
    const tools = calls.filter((call) => call.kind === 'tool');
    const own = calls.filter((call) =>
      call.kind === 'model' ? call.started.purpose !== 'step' : call.askedBy === undefined,
    );
    const said = step.items.some((item) => item.kind === 'message' && item.event.kind === 'steer');
    const names = [
      said && 'your message',
      ...new Set(own.map(nameOf)),
      listNames(tools.filter(({ askedBy }) => askedBy)),
    ];
    const retried: Standing = { text: 'Retried', tone: 'quiet' };
    const lastAnswered = calls.findLastIndex(({ ended }) => ended?.type === 'model_call_succeeded');
    const unusual = calls
      .map((call, index) =>
        index < lastAnswered && call.ended?.type === 'model_call_failed' ? retried : standingOf(call, isOver),
      )
      .findLast(({ tone }) => tone !== 'good' && tone !== 'live');
    const ends = calls.map(({ to }) => to ?? NaN);
    const tookMs = Math.max(...ends) - (calls[0]?.from ?? NaN);
    const summary = (
      <span class="step">
        <strong>Step {step.number}</strong>
        <span class="names">{names.filter(Boolean).join(', ') || (calls.length > 0 ? 'Model' : 'Message')}</span>
        {unusual && <Pill {...unusual} />}
        <small class="faint">{tookMs >= 0 && formatDuration(tookMs)}</small>
      </span>
    );
    return (
      <Fold class="listed" summary={summary}>
        {() => <StepItems step={step} />}
      </Fold>
    );
  }
}

function StepItems({ step }: { step: Step }): VNode {
  return (
    <>
      {step.items.map((item) =>
        item.kind === 'message' ? (
          <TextPart key={item.key} name={MESSAGE_NAMES[item.event.kind]} text={item.event.text} />
        ) : (
          <div key={item.key} class="call">
            <SpanHeading span={item} />
            {item.kind === 'model' ? <ModelOutput call={item} /> : <ToolDetails call={item} />}
            {item.kind === 'tool' && item.child && (
              <Fold summary="Its own steps">{() => <Steps run={item.child!} />}</Fold>
            )}
          </div>
        ),
      )}
    </>
  );
}

function Opening({ run }: { run: Run }): VNode {
  const isOpened = run.state?.policy !== undefined;
  const { value, error } = useLoaded<Reply<'Opening'>>(runPath(run.id, '/opening'), { version: isOpened });
  if (value === undefined) return <Pending error={error} />;
  return (
    <>
      {value.length === 0 && <p class="faint">There are none.</p>}
      {value.map(({ role, text }, index) => (
        <TextPart key={index} name={ROLES[role] ?? role} text={text} />
      ))}
    </>
  );
}
