import { defineSignal, makeContinueAsNewFunc, proxyActivities, setHandler, sleep } from '@temporalio/workflow';
import type { Activities } from '../src/contract/activities.ts';
import { MOVE_SIGNAL } from '../src/contract/names.ts';
import type { LogTail } from '../src/core/events.ts';

interface AfterRunInput {
  tail: LogTail;
  agent: string;
}

const PATIENCE = '7 days';

/**
 * Does the work that must not delay a run's result: its hooks, and storing its end if the store was slow. `agentRun`
 * starts it when there is such work.
 */
export async function afterAgentRun(input: AfterRunInput): Promise<void> {
  const moved = new Promise<string>((resolve) => setHandler(defineSignal<[string]>(MOVE_SIGNAL), resolve));
  const taskQueue = await Promise.race([sealAndRunHooks(input), moved]);
  // The record says which hooks are over and how far a delivery has got, so starting again repeats none of them.
  if (taskQueue) await makeContinueAsNewFunc<typeof afterAgentRun>({ taskQueue })(input);
}

async function sealAndRunHooks({ tail, agent }: AfterRunInput): Promise<void> {
  const { heartbeatTimeoutMs, retryDeliveryForMs } = await proxyActivities<Activities>({
    startToCloseTimeout: '10s',
    scheduleToCloseTimeout: PATIENCE,
    retry: { initialInterval: '200ms', maximumInterval: '1m' },
  }).timeboxPrepareHooks({ tail, agent });

  // The activity limits each of the two hooks to at most 10 minutes by itself. So Temporal retries it only if its
  // worker dies.
  const hooks = proxyActivities<Activities>({
    startToCloseTimeout: '21m',
    scheduleToCloseTimeout: PATIENCE,
    heartbeatTimeout: heartbeatTimeoutMs || undefined,
    retry: { initialInterval: '200ms', maximumAttempts: 5 },
  }).timeboxRunHooks({ runId: tail.runId, agent });
  if (retryDeliveryForMs === undefined) return hooks;

  const request = { run: { runId: tail.runId, startedAt: tail.startedAt }, agent, retryForMs: retryDeliveryForMs };
  const both = [hooks, deliverWithRetries(request, heartbeatTimeoutMs)];
  // If one of the two fails, the workflow must stay open for the other.
  await Promise.allSettled(both);
  await Promise.all(both);
}

/**
 * The activity decides whether and when to try again. Temporal's own retries are for a dead worker or a failing store.
 */
async function deliverWithRetries(
  request: Parameters<Activities['timeboxDeliver']>[0],
  heartbeatTimeoutMs: number,
): Promise<void> {
  const activities = proxyActivities<Activities>({
    startToCloseTimeout: '11m',
    heartbeatTimeout: heartbeatTimeoutMs || undefined,
    retry: { initialInterval: '200ms', maximumInterval: '1m' },
  });
  for (;;) {
    const { retryInMs } = await activities.timeboxDeliver(request);
    if (retryInMs === undefined) return;
    await sleep(retryInMs);
  }
}
