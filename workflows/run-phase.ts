import type { Activities, Brief, ChildResult } from '../src/contract/activities.ts';
import { timeLeft } from '../src/core/budget.ts';
import { lineageFor } from '../src/core/children.ts';
import { draftShareOfPhases, writesDrafts } from '../src/core/drafts.ts';
import type { EventBody, LogTail } from '../src/core/events.ts';
import { allowanceOfPhase, nextPhase, shareOfPhase, type PhaseTurn } from '../src/core/phases.ts';
import { toolCallId } from '../src/core/run-state.ts';
import type { RunTexts } from '../src/core/run-status.ts';
import { runRecordActivity, tryRecordActivityAtEnd } from './run-activity.ts';
import { runChild, type ChildOptions } from './run-child.ts';
import type { Run } from './run.ts';

/** How long a cancellation waits for a round's answer to become the draft. The agent's `report` may take 3 s of it. */
const ADOPTION_GRACE_MS = 4000;

/**
 * Runs the next phase on its share of the time that is left, so time that one phase does not use goes to those after
 * it. A phase that ends with no answer still reports its work to the next, and the run ends as its last phase does. A
 * request to finish skips to the last phase. In a run of rounds, the last phase's answer is kept instead, and the
 * phases may start again.
 */
export async function runPhase(run: Run): Promise<void> {
  for (const message of run.state.inbox) run.emit({ type: 'message', ...message });
  const chosen = await choosePhase(run);
  if (chosen === undefined) return run.isOver() ? undefined : run.stop({ reason: null });

  const { turn, brief } = chosen;
  const { phases, rounds, reserve, countdown } = run.policy;
  const isLast = turn.index === phases!.length - 1;
  const { agent } = phases![turn.index]!;
  const share = shareOfPhase(run.state, turn, draftShareOfPhases(run.state), Date.now());
  const draft = draftSettingOf(run, turn);
  const step = rounds ? run.state.steps + 1 : turn.index + 1;

  run.emit({ type: 'phase_started', step, name: agent, ...(rounds && { round: turn.round, phase: turn.index }) });
  const lineage = lineageFor(run.state, run.policy);
  const { ended, result } = await runChild(
    run,
    { id: toolCallId(step, 0), name: agent },
    { agent, prompt: brief.text, share },
    {
      lineage: { ...lineage, allowance: allowanceOfPhase(run.state, lineage.allowance), reports: brief.reports },
      settings: { reserve, countdown, draft },
      isCut: () => !isLast && run.state.finishing === true,
      toPassOn: controlsToPassOn(run),
    },
  );

  if (isLast && rounds && (turn.round > 1 || result?.reason === null)) return endRound(run, ended, result);
  if (result?.draft && (isLast ? result.reason !== null : draft)) await adoptDraft(run, result);
  if (isLast && result) {
    const { reason, error, forced, cutStage, endedAt } = result;
    run.stop({ reason, error: error ?? undefined, forced, stage: cutStage ?? undefined }, Date.parse(endedAt));
  }
  run.emit(ended);
  const text = 'text' in ended ? ended.text : undefined;
  if (isLast) run.stop({ reason: 'terminated', error: text });

  const hasAnswer = isLast && result?.output != null && run.state.stop?.reason === result.reason;
  const partial = result?.partial ?? (result ? text : run.texts.partial);
  run.texts = { ...(hasAnswer ? { output: result.output } : { partial }), abridged: result?.abridged };
}

/**
 * Returns `undefined` if the run is over, or its rounds are. A later round goes on only if the agent's `repeat` says
 * so.
 */
async function choosePhase(run: Run): Promise<{ turn: PhaseTurn; brief: Brief } | undefined> {
  const turn = nextPhase(run.state, Date.now());
  if (turn === undefined) return undefined;

  const { agent, deadline } = run.state;
  const phases = run.policy.phases!;
  const repeat = turn.round > 1 ? { agent, round: turn.round, phase: phases[turn.index]!.agent, deadline } : undefined;
  const briefed = await runRecordActivity(run, (activities, tail) =>
    activities.timeboxBriefPhase({ tail, repeat: repeat && { ...repeat, now: Date.now() }, givesBrief: true }),
  );
  if (briefed === undefined) return undefined;
  const brief = typeof briefed.value === 'string' ? { text: briefed.value } : briefed.value;
  // A request to finish may have come meanwhile.
  if (repeat === undefined) return { turn: nextPhase(run.state, Date.now())!, brief };

  run.warn(brief.warnings);
  if (!brief.isDeclined) return { turn, brief };
  // If the user has sent a message since the answer was written, the last phase runs once more to take it into account.
  const hasNewMessage = run.state.round!.hasNewMessage || run.state.inbox.length > 0;
  return hasNewMessage ? { turn: { ...turn, index: phases.length - 1 }, brief } : undefined;
}

/**
 * Whether a phase writes drafts. `'auto'` is resolved here, since a phase would go by its own share of the budget and
 * not by the whole. In a later round a phase writes no draft, because that would replace a whole answer with a part of
 * one.
 */
function draftSettingOf({ policy, state }: Run, { round }: PhaseTurn): boolean | undefined {
  if (round > 1) return false;
  return policy.draft === undefined ? undefined : writesDrafts(state);
}

/** Makes a round's answer the run's draft. A later round that has none ends the run, with the answer from before it. */
async function endRound(run: Run, ended: EventBody, result: ChildResult | undefined): Promise<void> {
  run.emit(ended);
  const { round, finishing, deadline, inbox } = run.state;
  const { number, answer } = round!;
  if (result === undefined || answer?.round !== number) {
    const why = result?.reason === null ? 'gave a shorter answer' : `ended with no answer (${result?.reason ?? 'cut'})`;
    run.warn([`Round ${number} ${why}, so the answer of round ${answer!.round} stands.`]);
    return run.stop({ reason: null });
  }

  run.texts = { output: result.output, abridged: result.abridged };
  // With no round to follow, a draft would only take time from the final report.
  const isFinal = (finishing && inbox.length === 0) || timeLeft(deadline, Date.now()) < run.policy.rounds!.leastMs;
  if (isFinal) run.stop({ reason: null });
  if (run.state.stop?.reason !== null) await adoptDraft(run, result, run.texts);
}

/**
 * Makes the phase's `answer`, or else its draft, the draft of the run. A cancelled run has no output, so if it is
 * cancelled just as a phase answers, that answer still becomes its draft. If the agent's `report` cannot run in time,
 * the draft is the answer as the phase wrote it.
 */
async function adoptDraft(run: Run, result: ChildResult, answer?: RunTexts): Promise<void> {
  const { runId: phaseId, agent: phase, draft, endedAt } = result;
  const adopt = (activities: Activities, tail: LogTail): ReturnType<Activities['timeboxAdoptDraft']> =>
    activities.timeboxAdoptDraft({ tail, agent: run.state.agent, phaseId, phase, answer, now: Date.now() });
  let adopted = (await runRecordActivity(run, adopt))?.value;
  if (!adopted && answer && run.state.stop?.reason === 'cancelled') {
    // Only the activity writes the file with a long draft's whole text. Without that file, an abridged draft could not
    // be read.
    adopted = (await tryRecordActivityAtEnd(run, adopt, ADOPTION_GRACE_MS)) ?? (answer.abridged ? undefined : answer);
  }
  if (!adopted) return;
  const { output, abridged, warnings } = adopted;
  run.warn(warnings);
  const writtenAt = Date.parse(answer ? endedAt : draft!.at);
  run.emit({ type: 'draft_written', output, abridged, step: run.state.steps, writtenAt });
}

/** Passes the user's messages, and a request to finish, on to the phase that is running. */
function controlsToPassOn(run: Run): ChildOptions['toPassOn'] {
  let knowsToFinish = run.state.finishing;
  return () => {
    const [message] = run.state.inbox;
    if (message) {
      return { control: { type: 'say', text: message.text }, take: () => run.emit({ type: 'message', ...message }) };
    }
    if (!run.state.finishing || knowsToFinish) return undefined;
    return { control: { type: 'finish' }, take: () => (knowsToFinish = true) };
  };
}
