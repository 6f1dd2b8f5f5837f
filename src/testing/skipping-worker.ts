import type { Context } from '@temporalio/activity';
import type { ActivityInterceptors } from '@temporalio/worker';
import { createWorker, type CreateWorkerOptions } from '../worker/create-worker.ts';
import { withoutAsyncState } from '../worker/plugin.ts';
import type { BusyWorkflows } from './busy-workflows.ts';
import type { ServerTime } from './server-time.ts';
import { SkippingClock } from './skipping-clock.ts';

interface SkippingWorkerOptions extends CreateWorkerOptions {
  /** Once it is true, a delivery that fails is not tried again, since a day of retries is hundreds of attempts. */
  isClosing(this: void): boolean;
  /** Called when a run's end has been stored. The run does not complete until this has resolved. */
  onSealed(this: void, runId: string): Promise<void>;
}

/** Starts a worker whose calls keep the test server's time, and gives the function that stops it. */
export async function startSkippingWorker(
  time: ServerTime,
  busy: BusyWorkflows,
  { isClosing, onSealed, ...options }: SkippingWorkerOptions,
): Promise<() => Promise<void>> {
  const clocks = new Map<Context, SkippingClock>();
  let locksBack: Promise<unknown> = Promise.resolve();

  // The server releases an activity's lock as it reports, so the lock must be back by then. Other activities wait too,
  // or a run could end before its aborted call reports, and that call's lock would be held for ever.
  const stopClock = (context: Context): ActivityInterceptors => ({
    inbound: {
      execute: (input, next) =>
        busy.during(
          context.info.workflowExecution?.workflowId,
          next(input).finally(() => {
            const clock = clocks.get(context);
            clocks.delete(context);
            return (locksBack = locksBack.then(() => clock?.stop()));
          }),
        ),
    },
  });

  const watchEndings = ({ info }: Context): ActivityInterceptors => ({
    inbound: {
      async execute(input, next) {
        const outcome = await next(input);
        if (info.activityType === 'timeboxSealRecord') await onSealed(info.workflowExecution!.workflowId);
        return isClosing() && info.activityType === 'timeboxDeliver' ? {} : outcome;
      },
    },
  });

  const worker = await createWorker({
    ...options,
    // Heartbeats are throttled in real time, so any long skip would outlast their timeout.
    heartbeatTimeoutMs: 0,
    async clockFor(context) {
      const clock = await SkippingClock.start(time);
      clocks.set(context, clock);
      return clock;
    },
    // The call's clock goes on lifting one lock, which is the new activity's from now on.
    onJoin(context, clock) {
      void clocks.get(context)?.stop();
      for (const [earlier, each] of clocks) if (each === clock) clocks.delete(earlier);
      clocks.set(context, clock as SkippingClock);
    },
    overrides: { interceptors: { activity: [stopClock, watchEndings] }, ...options.overrides },
  });
  const running = withoutAsyncState(() => worker.run());
  return async () => {
    // An aborted call reports when it was last alive, so its clock must know of the time that was skipped meanwhile.
    await Promise.allSettled([...clocks.values()].map((clock) => clock.catchUp()));
    if (worker.getState() === 'RUNNING') worker.shutdown();
    return running;
  };
}
