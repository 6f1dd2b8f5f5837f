import {
  allHandlersFinished,
  CancellationScope,
  condition,
  makeContinueAsNewFunc,
  workflowInfo,
} from '@temporalio/workflow';
import type { RunInput } from '../src/contract/run-input.ts';
import { hasPassed, timeLeft } from '../src/core/budget.ts';
import { nextMove, type Move } from '../src/core/next-move.ts';
import { reserveMs, workLimit } from '../src/core/reserve.ts';
import type { RunResult } from '../src/core/run-status.ts';
import { idleLimit } from '../src/core/ending.ts';
import { backOff, callModel } from './call-model.ts';
import { endRun } from './end-run.ts';
import { handleMessages } from './handlers.ts';
import { keepLogWritten } from './run-activity.ts';
import { runPhase } from './run-phase.ts';
import { runTools } from './run-tools.ts';
import { Run } from './run.ts';
import { memoFor, openRun, startRun, type Origin } from './start-run.ts';

/**
 * Runs one agent on one prompt. The workflow completes however the run ends, the deadline and a cancellation included,
 * and its result says how. The second argument is Timebox's own, for hosts, child runs and continue-as-new.
 */
export async function agentRun<Output = string>(input: RunInput, origin?: Origin): Promise<RunResult<Output>> {
  const run = new Run(startRun(input, origin));
  handleMessages(run);
  CancellationScope.current().cancelRequested.catch(() => run.stop({ reason: 'cancelled' }));

  // A cancellation only sets the stop cause. If it cancelled the activities directly, the end of the log would never be
  // stored.
  return CancellationScope.nonCancellable(async () => {
    watchLimits(run);
    void keepLogWritten(run);

    while (run.state.stop === undefined) {
      const move = nextMove(run.state, Date.now());
      // A run continues as new only between calls. A run of rounds may make no model call of its own, so it does so
      // before a phase.
      const isAtRest = move.type === 'call_model' || (move.type === 'run_phase' && run.state.round !== undefined);
      if (isAtRest && shouldContinueAsNew(run)) await continueAsNew(run);
      await makeMove(move, run, origin);
    }
    return (await endRun(run, run.state.stop, origin)) as RunResult<Output>;
  });
}

async function makeMove(move: Move, run: Run, origin: Origin | undefined): Promise<void> {
  switch (move.type) {
    case 'open':
      return openRun(run, origin);
    case 'add_message':
      return run.emit({ type: 'message', ...move.message });
    case 'call_model':
      return callModel(run, move);
    case 'run_tools':
      return runTools(run);
    case 'run_phase':
      return runPhase(run);
    case 'back_off':
      return backOff(run, move);
    case 'skip_call':
      return run.emit({ type: 'model_call_skipped', purpose: move.purpose });
    case 'stop':
      return run.stop(move.cause);
  }
}

/**
 * A run goes on as a new workflow when its history is long, and when it has been moved, to leave its old task queue.
 */
function shouldContinueAsNew(run: Run): boolean {
  const { continueAsNewSuggested, taskQueue } = workflowInfo();
  return (continueAsNewSuggested || run.taskQueue !== taskQueue) && allHandlersFinished();
}

function continueAsNew(run: Run): Promise<never> {
  // Left to itself, Temporal carries over the memo that the run was started with, which lacks the deadline.
  const options = { memo: { ...workflowInfo().memo, ...memoFor(run.state) }, taskQueue: run.taskQueue };
  return makeContinueAsNewFunc<typeof agentRun>(options)({ agent: run.state.agent }, { carried: run.carry() });
}

/**
 * Starts a timer for the deadline, the reserve and the idle timeout. The timers only wake the workflow: every wait
 * checks the time itself when it is woken.
 */
function watchLimits(run: Run): void {
  void wakeAt(run, () => run.state.deadline);
  void wakeAt(run, () => (reserveMs(run.state) > 0 ? workLimit(run.state) : null));
  void wakeAt(run, () => idleLimit(run.state));
}

/**
 * Keeps a timer set for `instant`, which may move. The timer is set from the start, because Temporal by default fires a
 * timer of under a second late. It is replaced at once only if the instant comes nearer. An idle limit recedes with
 * every step, and replacing its timer each time would fill the history.
 */
async function wakeAt(run: Run, instant: () => number | null): Promise<void> {
  while (!mayCancelTimers(run)) {
    const at = instant();
    if (at === null || hasPassed(at, Date.now())) await condition(() => instant() !== at);
    else await condition(() => (instant() ?? Infinity) < at || mayCancelTimers(run), timeLeft(at, Date.now()));
  }
}

/**
 * Whether an ended run may cancel its timers. A call's own alarm often ends the run just before the deadline's timer
 * fires, and that timer would then cost one more workflow task. But the test server hangs if a timer is cancelled as it
 * fires, so there the timers stay. A run on the test server is known by having no heartbeats.
 */
function mayCancelTimers({ state: { endedAt, policy } }: Run): boolean {
  return endedAt !== undefined && policy?.savesWork === true && policy.heartbeatTimeoutMs > 0;
}
