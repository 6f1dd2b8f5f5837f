import type { LogEvent } from './events.ts';
import type { RunState, TimeAccount, TimeSpent } from './run-state.ts';
import type { Stage } from './stop-cause.ts';

/** A shorter wait for a worker counts as part of the call. */
export const LEAST_OUTAGE_MS = 1000;

function stageOf({ modelCall, openCalls, failures, rateLimitWait }: RunState): Stage {
  if (modelCall.isOpen) return rateLimitWait ? 'rateLimit' : 'model';
  const running = openCalls.filter(({ state }) => state === 'running');
  if (running.length > 0) return running.every(({ child }) => child) ? 'children' : 'tools';
  if (openCalls.some(({ state }) => state === 'awaiting_approval')) return 'approvals';
  return failures.length > 0 && failures.at(-1)?.kind !== 'worker_lost' ? 'backoff' : 'worker';
}

/** The stage that a run was in at `instant`, which is at or shortly before now. */
export function stageAt(state: RunState, instant: number): Stage {
  const { from = Infinity, to = 0 } = state.time.lastOutage ?? {};
  return from <= instant - LEAST_OUTAGE_MS && to >= instant ? 'worker' : stageOf(state);
}

export function timeSpentBy(state: RunState, now: number): TimeSpent {
  const { until } = state.time;
  const spent = { ...state.time.spent, rateLimitMs: state.time.spent.rateLimitMs ?? 0 };
  const part = `${stageOf(state)}Ms` as const;
  return { ...spent, [part]: spent[part] + Math.max(0, now - until) };
}

/**
 * Adds the time up to `event` to the stage that the run was in. An outage is logged only once it is over, when its time
 * has already been added to that stage, so the time is then moved to `workerMs`.
 */
export function accountTime(state: RunState, event: LogEvent): TimeAccount {
  // The workflow hears that a rate limit has let a request through some time after it was sent, or only with the reply.
  // The time since the request was sent is the model's.
  const at = event.type === 'rate_limit_passed' ? Math.min(event.sentAt, event.at) : event.at;
  const time = { ...state.time, spent: timeSpentBy(state, at), until: Math.max(state.time.until, at) };
  if (event.type !== 'outage') return time;

  // Parallel calls each report the same outage.
  const { spent, lastOutage } = time;
  const newMs = event.to - Math.max(event.from, lastOutage?.to ?? 0);
  if (newMs <= 0) return time;
  const part = `${stageOf(state)}Ms` as const;
  const movedMs = Math.min(newMs, spent[part]);
  const reduced = { ...spent, [part]: spent[part] - movedMs };
  return {
    ...time,
    spent: { ...reduced, workerMs: reduced.workerMs + movedMs },
    lastOutage: { from: event.from, to: event.to },
  };
}
