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

/** Takes a run's queries, updates and signals. Each is dealt with in the workflow task that brings it. */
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
      // A signal has nobody to refuse, and a failure here would fail the run.
      if (!(error instanceof ApplicationFailure)) throw error;
    }
  });
}

/**
 * A query that waited for a worker can bring events that no workflow task has taken yet. Temporal's SDK applies them at the
 * time of the task before, and keeps the outcome for the next task, so the run would act on an old clock and never replay.
 * Such events are known by a history that is longer, though the time and the size that each task states are the same. The
 * size alone would not do, since the task after a retried one can repeat it. The test server states no size.
 *
 * An unhandled rejection fails that query alone, and makes the worker forget the run. An error thrown inside the condition
 * would leave promise callbacks to run once the run is forgotten, and those end the worker.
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
 * An update that its validator refuses is left out of history. It still wakes the waits whose time is up, ahead of the
 * other events in its task, which a replay would not do. So while a wait may be due, the handler refuses it instead.
 */
function mayRefuseInValidator(run: Run): boolean {
  return run.state.endedAt !== undefined || !run.isWorkOver();
}

/** More than any chain of waits in this workflow takes to come to rest. */
const ROUNDS_UNTIL_IDLE = 10;

/**
 * A worker that has no cache merges an update into the task before it, if that gave no commands, while a replay keeps
 * the two apart. The commands come in the same order either way only if the update finds the workflow at rest.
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
