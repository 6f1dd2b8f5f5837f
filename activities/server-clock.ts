import type { Context } from '@temporalio/activity';
import { optionalTsToMs } from '@temporalio/common';
import { systemClock, type Clock } from '../src/agent/clock.ts';

/**
 * If an activity seems to have been queued for longer than this, or for a negative time, the worker's clock may be
 * wrong.
 */
const USUAL_QUEUE_MS = 500;
const CLOCK_NOISE_MS = 50;
const TRUSTED_FOR_MS = 30_000;
const MEASURE_TIMEOUT_MS = 4000;

/**
 * Returns a function that gives each activity a clock set to the server's time, since a deadline is an instant on the
 * server's clock. The server is asked for the time only when an activity's timestamp disagrees with the worker's clock.
 */
export function serverClocks(): (context: Context) => Promise<Clock> {
  let offsetMs = 0;
  let checkedAt = -Infinity;

  return async (context) => {
    const receivedAt = Date.now();
    const queuedMs = receivedAt + offsetMs - context.info.currentAttemptScheduledTimestampMs;
    const isStale = Math.abs(receivedAt - checkedAt) > TRUSTED_FOR_MS;
    // Asking also shows whether Temporal gave the activity up while this worker was paused.
    const mayBeGivenUp = queuedMs > (context.info.heartbeatTimeoutMs || Infinity);
    if (mayBeGivenUp || queuedMs < -CLOCK_NOISE_MS || (queuedMs > USUAL_QUEUE_MS && (isStale || offsetMs !== 0))) {
      offsetMs = await context.client.withDeadline(receivedAt + MEASURE_TIMEOUT_MS, () => measureOffset(context));
      checkedAt = receivedAt;
    }
    const ownOffsetMs = offsetMs;
    return { ...systemClock, now: () => Date.now() + ownOffsetMs };
  };
}

/**
 * Measures how far the server's clock is ahead, by sending a heartbeat and reading the time that the server put on it.
 * The activity's start time cannot be used: if the worker was paused since then, the pause would pass for an error of
 * its clock.
 */
async function measureOffset({ client, info }: Context): Promise<number> {
  const { namespace } = client.options;
  const sentAt = Date.now();
  await client.workflowService.recordActivityTaskHeartbeat({ namespace, taskToken: info.taskToken });
  const roundTripMs = Date.now() - sentAt;

  const execution = info.workflowExecution;
  const { pendingActivities } = await client.workflowService.describeWorkflowExecution({ namespace, execution });
  const pending = pendingActivities.find(({ activityId }) => activityId === info.activityId);
  const stampedAt = optionalTsToMs(pending?.lastHeartbeatTime);
  if (stampedAt === undefined) throw new Error('Temporal gave this call up before the worker started it.');

  const offsetMs = stampedAt - sentAt;
  return offsetMs >= -CLOCK_NOISE_MS && offsetMs <= roundTripMs + CLOCK_NOISE_MS ? 0 : offsetMs;
}
