import {
  ApplicationFailure,
  CancellationScope,
  condition,
  defineQuery,
  defineSignal,
  defineUpdate,
  setHandler,
  upsertMemo,
  workflowInfo,
} from '@temporalio/workflow';
import {
  CONTROL,
  CUT_SIGNAL,
  MOVE_SIGNAL,
  MOVED_TO_FIELD,
  PROGRESS_SIGNAL,
  RATE_LIMIT_SIGNAL,
  REMAINING_QUERY,
  STATUS_QUERY,
  TROUBLE_SIGNAL,
  type Trouble,
} from '../src/contract/names.ts';
import { controlEvents, type Control } from '../src/core/control.ts';
import { TimeboxError } from '../src/core/errors.ts';
import type { EventBody } from '../src/core/events.ts';
import { remainingMsOf, type RunStatus } from '../src/core/run-status.ts';
import { noteSent } from './call-model.ts';
import type { Run } from './run.ts';
import { memoFor } from './start-run.ts';

/**
 * Sets the handlers for a run's queries, updates and signals. Each message is dealt with in the workflow task that
 * brings it.
 */
export function handleMessages(run: Run): void {
  failOvertakenQueries();
  setHandler(defineQuery<unknown>(STATUS_QUERY), () => run.queriedStatus());
  setHandler(defineQuery<unknown>(REMAINING_QUERY), () => remainingMsOf(run.state, run.clock.now()));
  setHandler(defineSignal(PROGRESS_SIGNAL), () => run.noteProgress());
  setHandler(defineSignal<[{ call: number; sentAt: number }]>(RATE_LIMIT_SIGNAL), (sent) => noteSent(run, { ...sent }));
  setHandler(defineSignal<[Trouble]>(TROUBLE_SIGNAL), (trouble) => {
    if ('warning' in trouble) run.warn([trouble.warning]);
    else run.storeError = trouble.storeError ?? undefined;
  });
  setHandler(defineSignal(CUT_SIGNAL), () => run.stop({ reason: 'cancelled' }));
  setHandler(defineSignal<[string]>(MOVE_SIGNAL), (taskQueue) => {
    if (typeof taskQueue !== 'string' || taskQueue === '' || taskQueue === run.taskQueue) return;
    run.moveTo(taskQueue);
    upsertMemo({ [MOVED_TO_FIELD]: taskQueue });
  });

  setHandler(
    defineUpdate<RunStatus<unknown>, [Control]>(CONTROL),
    async (control) => {
      await untilWorkflowIsIdle();
      applyControl(run, eventsOrRefusal(run, control, 'user'));
      return run.status(Date.now());
    },
    {
      validator(control: Control): void {
        if (mayRefuseInValidator(run)) eventsOrRefusal(run, control, 'user');
      },
    },
  );
  setHandler(defineSignal<[Control]>(CONTROL), (control) => {
    try {
      applyControl(run, eventsOrRefusal(run, control, 'parent'));
    } catch (error) {
      // A signal's sender cannot be given an error, and throwing here would fail the run.
      if (!(error instanceof ApplicationFailure)) throw error;
    }
  });
}

/**
 * Works around a fault in Temporal's SDK. A query that waited for a worker can arrive with history events that no
 * workflow task has processed yet. The SDK applies those events at the time of the previous task, and keeps the
 * resulting commands for the next task. The run would then act on an old clock, and its history would not replay.
 *
 * This is detected when the history has grown though the task's time and its stated history size have not. The size
 * alone is not enough, since the task after a retried one can state the same size. The test server states no size.
 *
 * The error is thrown as an unhandled rejection, which fails only that query and makes the worker drop the run from its
 * cache. If it were thrown inside the condition, promise callbacks would run after the run was dropped, and would crash
 * the worker.
 */
function failOvertakenQueries(): void {
  let before = { info: workflowInfo(), time: Date.now() };
  const isOvertaken = (): boolean => {
    const { info, time } = before;
    before = { info: workflowInfo(), time: Date.now() };
    const { historyLength, historySize } = workflowInfo();
    const isSameTask = Date.now() === time && historySize === info.historySize && historySize > 0;
    return isSameTask && historyLength > info.historyLength;
  };
  void CancellationScope.nonCancellable(async () => {
    await condition(isOvertaken);
    throw new Error('The run moved on while this query waited for a worker. Ask again.');
  });
}

/**
 * Whether a bad update may be refused by its validator, which keeps the update out of history. Such an update still
 * wakes any wait whose time is up, before the other events in its task. A replay has no such update, and would take the
 * events in another order. So while a wait may be due, the handler refuses the update instead.
 */
function mayRefuseInValidator(run: Run): boolean {
  return run.state.endedAt !== undefined || !run.isWorkOver();
}

/** More than the longest chain of waits in this workflow in which each one ends the next. */
const ROUNDS_UNTIL_IDLE = 10;

/**
 * Lets everything else in the workflow run until it is waiting. If the task before an update gave no commands, a worker
 * that does not have the run cached processes both together, while a replay processes them apart. The commands come in
 * the same order either way only if the update is applied last.
 */
async function untilWorkflowIsIdle(): Promise<void> {
  for (let round = 0; round < ROUNDS_UNTIL_IDLE; round++) await condition(() => true);
}

function applyControl(run: Run, events: EventBody[]): void {
  for (const event of events) run.emit(event);
  if (events.some(({ type }) => type === 'deadline_moved')) upsertMemo(memoFor(run.state));
}

function eventsOrRefusal(run: Run, control: Control, sender: 'user' | 'parent'): EventBody[] {
  try {
    return controlEvents(run.state, control, Date.now(), sender);
  } catch (error) {
    throw error instanceof TimeboxError ? ApplicationFailure.nonRetryable(error.message, error.code) : error;
  }
}
