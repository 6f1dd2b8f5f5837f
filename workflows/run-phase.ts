import type { ChildResult } from '../src/contract/activities.ts';
import { lineageFor } from '../src/core/children.ts';
import { draftShareOfPhases, writesDrafts } from '../src/core/drafts.ts';
import { toolCallId } from '../src/core/run-state.ts';
import { useRecord } from './run-activity.ts';
import { runChild, type ChildOptions } from './run-child.ts';
import type { Run } from './run.ts';

/**
 * Runs the next phase, on its share of the time that is left: so what one does not use goes to those after it. A phase
 * that ends badly hands over what it has, and the last one's ending is the run's. A request to finish skips to that.
 */
export async function runPhase(run: Run): Promise<void> {
  for (const message of run.state.inbox) run.emit({ type: 'message', ...message });
  const brief = await useRecord(run, (activities, tail) => activities.timeboxBriefPhase({ tail }));
  if (brief === undefined) return;

  const phases = run.policy.phases!;
  const index = run.state.finishing ? phases.length - 1 : run.state.steps;
  const isLast = index === phases.length - 1;
  const { agent, share } = phases[index]!;
  const sharesLeft = phases
    .slice(index)
    .reduce((sum, phase) => sum + phase.share, isLast ? 0 : draftShareOfPhases(run.state));
  // A phase would judge `'auto'` by its own share of the budget, and not by the whole.
  const draft = run.policy.draft === undefined ? undefined : writesDrafts(run.state);

  run.emit({ type: 'phase_started', step: index + 1, name: agent });
  const { ended, result } = await runChild(
    run,
    { id: toolCallId(index + 1, 0), name: agent },
    { agent, prompt: brief.value, share: share / sharesLeft },
    {
      lineage: lineageFor(run.state, run.policy),
      settings: { reserve: run.policy.reserve, countdown: run.policy.countdown, draft },
      isCut: () => !isLast && run.state.finishing === true,
      toPassOn: passingOn(run),
    },
  );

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

async function adoptDraft(run: Run, { runId: phaseId, agent: phase, draft }: ChildResult): Promise<void> {
  const adopted = await useRecord(run, (activities, tail) =>
    activities.timeboxAdoptDraft({ tail, agent: run.state.agent, phaseId, phase, now: Date.now() }),
  );
  if (!adopted?.value) return;
  const { output, abridged, warnings } = adopted.value;
  run.warn(warnings);
  run.emit({ type: 'draft_written', output, abridged, step: run.state.steps, writtenAt: Date.parse(draft!.at) });
}

/** The user's messages, and a request to finish, are for the phase that is running. */
function passingOn(run: Run): ChildOptions['toPassOn'] {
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
