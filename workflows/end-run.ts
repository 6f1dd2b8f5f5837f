import {
  condition,
  ParentClosePolicy,
  proxyActivities,
  proxyLocalActivities,
  sleep,
  startChild,
  workflowInfo,
} from '@temporalio/workflow';
import type { Activities, ChildResult } from '../src/contract/activities.ts';
import { afterRunId } from '../src/contract/names.ts';
import { hasPassed, timeLeft } from '../src/core/budget.ts';
import { endingEvents } from '../src/core/ending.ts';
import type { LogTail } from '../src/core/events.ts';
import { partialWorkOf } from '../src/core/partial-work.ts';
import { draftOfAnswer } from '../src/core/phases.ts';
import type { RunStatus, RunTexts } from '../src/core/run-status.ts';
import type { StopCause } from '../src/core/stop-cause.ts';
import { afterAgentRun } from './after-run.ts';
import type { Run } from './run.ts';
import type { Origin } from './start-run.ts';

/** The longest that a slow store can delay a result past the deadline. */
const SEAL_GRACE_MS = 1000;
const LONGEST_SEAL_MS = 15_000;

type Sealed = Awaited<ReturnType<Activities['timeboxSealRecord']>>;

/**
 * Closes the log and returns the result. `afterAgentRun` runs the hooks, and stores the end of the log if the store is
 * too slow to wait for.
 */
export async function endRun(
  run: Run,
  stop: StopCause,
  origin: Origin | undefined,
): Promise<RunStatus<unknown> & Pick<ChildResult, 'handover' | 'answeredBy'>> {
  run.end(endingEvents(run.state, stop));
  if (run.state.round?.answer) run.texts = textsOfRounds(run);
  const { runId, agent, policy } = run.state;
  const tail = run.log.tail();
  const startAfterRun = (): Promise<unknown> =>
    startChild(afterAgentRun, {
      workflowId: afterRunId(runId),
      taskQueue: run.taskQueue,
      args: [{ tail, agent }],
      workflowTaskTimeout: workflowInfo().taskTimeoutMs,
      parentClosePolicy: ParentClosePolicy.ABANDON,
    }).catch(() => {});

  // A run that ended before it opened does not know whether its agent has hooks.
  const mayHaveHooks = policy === undefined ? stop.reason !== 'unknown_agent' : policy.hookTimeoutMs !== undefined;
  const [sealed] = await Promise.all([seal(run, tail, origin), mayHaveHooks && startAfterRun()]);
  if (sealed === undefined && !mayHaveHooks) await startAfterRun();

  const unsealed: RunTexts = { provisional: true, ...(run.texts.output === undefined && { abridged: true }) };
  const { warnings, ...texts }: Sealed = sealed ?? unsealed;
  if (sealed) run.storeError = undefined;
  const status = run.conclude(texts, warnings);
  return { ...status, ...(run.state.lineage && { handover: texts.handover, answeredBy: run.state.answeredBy }) };
}

/**
 * The texts of a run that has a round's answer. `run.texts` is lost at a continue-as-new, so the answer is taken from
 * the run's draft if that holds it.
 */
function textsOfRounds({ state, texts }: Run): RunTexts {
  if (state.stop!.reason !== null) return { partial: texts.partial };
  const draft = draftOfAnswer(state);
  return draft ? { output: draft.output, abridged: draft.abridged } : texts;
}

/** Stores the end of the log, and returns the run's texts, or `undefined` if that takes too long. */
async function seal(run: Run, tail: LogTail, origin: Origin | undefined): Promise<Sealed | undefined> {
  const { state, texts } = run;
  const unanswered = texts.output === undefined && { ...partialWorkOf(state), handOver: !!state.lineage };
  const request = { tail, agent: state.agent, ...unanswered };
  const graceMs = Math.min(Math.max(timeLeft(state.deadline, Date.now()), SEAL_GRACE_MS), LONGEST_SEAL_MS);
  const giveUpAt = Date.now() + graceMs;

  if (maySealLocally(run, origin)) {
    const local = proxyLocalActivities<Activities>({ startToCloseTimeout: graceMs, retry: { maximumAttempts: 1 } });
    const sealed = await local.timeboxSealRecord(request).catch(() => undefined);
    if (sealed || hasPassed(giveUpAt, Date.now())) return sealed;
  }

  const waitMs = timeLeft(giveUpAt, Date.now());
  const options = {
    scheduleToCloseTimeout: waitMs,
    startToCloseTimeout: Math.min(waitMs, 5000),
    retry: { initialInterval: 200 },
  };
  const sealing = run
    .acrossMoves((taskQueue) => proxyActivities<Activities>({ ...options, taskQueue }).timeboxSealRecord(request))
    .catch(() => undefined);
  if (!state.policy?.savesWork) return sealing;
  // If the store is known to be failing, the result waits for it only as long as it would after the deadline.
  const givenUp = condition(() => run.storeError !== undefined).then(() => sleep(SEAL_GRACE_MS));
  return Promise.race([sealing, givenUp.then(() => undefined)]);
}

/**
 * A local activity saves two rounds with the server, but runs before the server accepts this workflow task. If the task
 * then failed, the record would say that the run had ended while the workflow went on. So the ending must be one that
 * every later try at the task comes to as well.
 *
 * The workflow answers no query meanwhile, which a caller in another process takes for a dead worker. So this is only
 * for a host's own queue, whose caller is as a rule in the worker's process.
 */
function maySealLocally({ isEndCertain, state, storeError }: Run, origin: Origin | undefined): boolean {
  return isEndCertain && !!origin?.isHosted && state.policy?.maySealLocally === true && storeError === undefined;
}
