import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { isChildId } from '../../core/children.ts';
import { formatDuration } from '../../core/duration.ts';
import { reserveMs } from '../../core/reserve.ts';
import { clip } from '../../core/text.ts';
import { describeCost } from '../../core/usage.ts';
import { listAddress, runAddress } from './address.ts';
import { Answer, useBestText } from './answer.tsx';
import { runPath, useLoaded, type Loaded, type Reply } from './api.ts';
import { Approvals } from './approvals.tsx';
import { SpanDrawer } from './call-details.tsx';
import { Controls, Messages } from './controls.tsx';
import { Ending } from './ending.tsx';
import { RunContext, useFollowedRun, useRun, type FollowedRun } from './follow-run.ts';
import { isOpen, type Span } from './run-tree.ts';
import { Timeline } from './timeline.tsx';
import { Transcript } from './transcript.tsx';
import { Button, Fold, Notice, Pending, Pill, useTitle } from './widgets.tsx';
import { Writing } from './writing.tsx';
import {
  ageText,
  clockText,
  count,
  describeActivity,
  describeEnding,
  questionOf,
  standingOfEnded,
  timeOfDay,
  type Standing,
} from './wording.ts';

export function RunView({ runId }: { runId: string }): VNode {
  const followed = useFollowedRun(runId);
  const [opened, open] = useState<Span[]>();
  const shown = useMemo(() => ({ followed, open }), [followed]);
  const { status, problem } = followed;

  if (status === undefined) return <NoRun runId={runId} code={problem?.code} pending={<Pending error={problem} />} />;
  return (
    <RunContext.Provider value={shown}>
      <KnownRun />
      {opened && <SpanDrawer spans={opened} onClose={() => open(undefined)} />}
    </RunContext.Provider>
  );
}

function NoRun({ runId, code, pending }: { runId: string; code?: string; pending: VNode }): VNode {
  useTitle(runId);
  return (
    <section class="card narrow stack" role="status">
      <h1>{code === 'unknown_run' ? 'Unknown run' : `Run ${runId}`}</h1>
      {code === 'unknown_run' ? (
        <p>
          There is no run with the id <code>{runId}</code>. It may have been removed, or belong to another server.{' '}
          <a href={listAddress()}>See all runs</a>
        </p>
      ) : (
        pending
      )}
    </section>
  );
}

/** The view of a run. Controls come before the sections that grow, so that an update never moves a control. */
function KnownRun(): VNode {
  const { followed } = useRun();
  const [wasSeenOpen] = useState(followed.endedAt === undefined);
  const best = useBestText();
  const warnings = new Set([...followed.tree.runs.values()].flatMap(({ state }) => state?.warnings ?? []));
  return (
    <>
      <Heading />
      <section class="card glance" aria-label="State">
        <Clock />
        <Activity best={best} />
        {wasSeenOpen && <Controls />}
      </section>
      <Approvals />
      <Messages />
      {followed.endedAt !== undefined && <Ending />}
      {warnings.size > 0 && (
        <Fold class="card warnings" summary={count(warnings.size, 'warning')} startsOpen>
          {() => [...warnings].map((text) => <p key={text}>{text}</p>)}
        </Fold>
      )}
      <Timeline />
      <Writing />
      <Answer best={best} />
      <Transcript />
      <OutageNotice />
    </>
  );
}

function Heading(): VNode {
  const { tree, status } = useRun().followed;
  const { runId, agent, labels = {}, startedAt, prompt: start = null } = status!;
  const { prompt, started } = tree.root;
  const request = useLoaded<Reply<'RunRequest'>>(start === null ? runPath(runId, '/request') : undefined);
  const question = questionOf({ prompt: start, resumedPrompt: request.value?.resumedPrompt });
  const parentId = isChildId(runId) && runId.slice(0, runId.lastIndexOf(':'));
  return (
    <header class="heading">
      <h1 dir="auto">{question}</h1>
      <p class="row about">
        <span>{agent}</span>
        <span>{runId}</span>
        <span>Started {timeOfDay(startedAt)}</span>
        {parentId && <a href={runAddress(parentId)}>Part of {parentId}</a>}
        {started?.resumes && <a href={runAddress(started.resumes)}>Resumes {started.resumes}</a>}
        {Object.entries(labels).map(([key, value]) => (
          <a key={key} class="chip" href={listAddress({ label: `${key}=${value}` })}>
            {key}={value}
          </a>
        ))}
      </p>
      {prompt && prompt.trim() !== start && (
        <Fold summary="The whole question">{() => <pre dir="auto">{prompt}</pre>}</Fold>
      )}
    </header>
  );
}

function Clock(): VNode {
  const { followed } = useRun();
  const { deadline, endedAt, problem, tree } = followed;
  const startedAt = Date.parse(followed.status!.startedAt);
  const now = followed.now();
  const isCounting = endedAt === undefined && deadline !== null;
  const heldMs = isCounting && tree.root.state ? reserveMs(tree.root.state) : 0;
  return (
    <div class={problem && endedAt === undefined ? 'clock stale' : 'clock'}>
      <p role="timer">
        <strong>{clockText(isCounting ? deadline - now : now - startedAt)}</strong> {isCounting ? 'left' : 'used'}
      </p>
      {deadline !== null && (
        <progress aria-label="Budget used" max={Math.max(1, deadline - startedAt)} value={now - startedAt} />
      )}
      <small class="faint">
        {deadline === null ? 'No deadline' : `Deadline ${timeOfDay(deadline)}`}
        {heldMs > 0 && `, with ${formatDuration(heldMs)} held back for the answer`}
      </small>
    </div>
  );
}

function Activity({ best }: { best: Loaded<Reply<'BestText'>> }): VNode {
  const { followed } = useRun();
  const { status, tree, endedAt, isLive } = followed;
  const { root } = tree;
  const activity = describeActivity(root);
  const standing = endedAt === undefined ? standingNow(activity, followed) : standingOfEnded(status!);
  const sentence =
    endedAt === undefined ? `${isLive ? '' : 'When last heard of: '}${activity.text}` : describeEnding(status!, root);
  useTitle(`${standing.text}: ${clip(status!.prompt ?? root.id, 60)}`);

  const usage = endedAt === undefined ? root.usage : status!.usage;
  const cost = describeCost(usage);
  const { text, section } = describeBestText(best, followed);

  return (
    <div class="activity">
      <p class="row">
        <span role="status">
          <Pill {...standing} />
        </span>
        <span class="row about">
          <span>
            {count(
              endedAt === undefined ? (root.state?.steps ?? 0) : status!.steps,
              root.state?.policy?.phases ? 'phase' : 'step',
            )}
          </span>
          <span>{`${usage.estimated ? 'about ' : ''}${count(usage.totalTokens, 'token')}`}</span>
          {cost && <span>cost {cost}</span>}
        </span>
      </p>
      <p class={endedAt === undefined ? 'sentence changing' : 'sentence'} title={sentence}>
        {sentence}
      </p>
      <p>
        <Button class="link" isDisabled={!section} onPress={() => document.getElementById(section!)?.focus()}>
          {text}
        </Button>
      </p>
    </div>
  );
}

const NOUNS = {
  answer: 'answer',
  summary: 'summary',
  draft: 'draft',
  truncated: 'fragment',
  partial: 'fragment',
  work: 'work so far',
};

/** What there is to read, and the id of the section that has it. */
function describeBestText(
  { value: best, isOutdated }: Loaded<Reply<'BestText'>>,
  followed: FollowedRun,
): { text: string; section?: string } {
  const { writer } = followed.tree;
  if (followed.endedAt !== undefined) {
    if (best === undefined || isOutdated) return { text: 'Its text has not come yet' };
    return best ? { text: `Read the ${NOUNS[best.kind]}`, section: 'answer' } : { text: 'It left no text' };
  }
  if (best?.draft) {
    return {
      text: `Best so far: a draft from ${ageText(followed.now() - Date.parse(best.draft.at))}`,
      section: 'answer',
    };
  }
  if (writer === undefined) return { text: 'No answer or draft yet' };
  return {
    text: isOpen(writer) && followed.isLive ? 'Read what is being written' : 'Read the latest text',
    section: 'writing',
  };
}

function standingNow({ tone }: Standing, { problem, status }: FollowedRun): Standing {
  if (problem || status!.temporalUnavailable) return { text: 'Not live', tone: 'quiet' };
  if (status!.workerUnavailable) return { text: 'No worker', tone: 'bad' };
  if (tone === 'ask') return { text: 'Needs your approval', tone };
  return { text: tone === 'live' ? 'Running' : 'Waiting', tone };
}

/** Says who is away: the server, Temporal, the worker or the store. */
function OutageNotice(): VNode {
  const { status, problem, heardAt, endedAt } = useRun().followed;
  const { workerUnavailable, temporalUnavailable, storeError, provisional } = status!;

  function describe(): string | undefined {
    if (problem && (endedAt === undefined || provisional)) {
      return `${problem.message} This is how the run stood at ${timeOfDay(heardAt)}.${problem.isFinal ? '' : ' The page keeps trying.'}`;
    }
    if (storeError) return `The run's record cannot be written, so this page may be behind. ${storeError}`;
    if (!workerUnavailable) return undefined;
    const recorded = 'This is what the run last recorded, and its deadline stands.';
    if (temporalUnavailable) return `The server cannot reach Temporal. ${recorded}`;
    return `No worker is answering for this run. ${recorded} Start its worker again, or use timebox attach.`;
  }
  return <Notice>{describe()}</Notice>;
}
