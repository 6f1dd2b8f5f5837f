import { allowanceLeft, smallerAllowance } from './allowance.ts';
import type { ChildCall, Lineage, Watcher } from './events.ts';
import type { Policy } from './policy.ts';
import { workLimit } from './reserve.ts';
import type { RunState } from './run-state.ts';

/** Progress is reported at most this many times in an idle timeout, so that history stays small. */
export const REPORTS_PER_IDLE_TIMEOUT = 10;

const REPORT_BACK_MS = { least: 2000, most: 10_000 };

export function childRunId(parentId: string, callId: string): string {
  return `${parentId}:${callId}`;
}

/** Names a call for the run at the top: `2.1:1.3` is call 1.3 of the child at `2.1`. The top run's own `runPath` is empty. */
export function callPath(runPath: string, callId: string): string {
  return runPath === '' ? callId : childRunId(runPath, callId);
}

export function isChildId(runId: string): boolean {
  return /:\d+\.\d+$/.test(runId);
}

/** The run at the top of a child's parents, or else the run itself. */
export function rootRunId(runId: string): string {
  return runId.replace(/(?::\d+\.\d+)+$/, '');
}

/** The time that a child is given to hand its work over, out of the `leftMs` that its parent has. */
export function reportBackMs(leftMs: number): number {
  return Math.min(Math.max(leftMs / 50, REPORT_BACK_MS.least), REPORT_BACK_MS.most, leftMs / 3);
}

/** The earlier of a child's own deadline and its parent's limit, less time to report back. */
export function childDeadline(parent: RunState, { budgetMs, share = 1 }: ChildCall, startedAt: number): number | null {
  const leftMs = Math.max(0, (workLimit(parent) ?? Infinity) - startedAt);
  const allowedMs = Math.min(budgetMs ?? Infinity, share * (leftMs - reportBackMs(leftMs)));
  return allowedMs === Infinity ? null : startedAt + Math.floor(allowedMs);
}

export function watchersOf({ runId, lineage, policy }: RunState): Watcher[] {
  const own = policy?.idleTimeoutMs ? [{ runId, everyMs: policy.idleTimeoutMs / REPORTS_PER_IDLE_TIMEOUT }] : [];
  return [...(lineage?.watchers ?? []), ...own];
}

/** Children that are open together share what is left to spend. A phase is no level deeper than its run. */
export function lineageFor(parent: RunState, policy: Policy): Lineage {
  const siblings = parent.openCalls.filter(({ child }) => child).length;
  return {
    rootId: parent.lineage?.rootId ?? parent.runId,
    maxDepth: policy.phases ? policy.maxDepth : policy.maxDepth - 1,
    watchers: watchersOf(parent),
    allowance: allowanceLeft(policy.allowance ?? {}, parent.usage, siblings),
    prices: policy.prices,
    finishing: parent.finishing,
    answeredBy: parent.answeredBy,
    reminder: policy.reminder,
  };
}

/** An agent's policy, within what its parent allows. */
export function inheritPolicy(policy: Policy, lineage: Lineage | undefined): Policy {
  if (lineage === undefined) return policy;
  const allowance = smallerAllowance(policy.allowance, lineage.allowance);
  return {
    ...policy,
    maxDepth: Math.min(policy.maxDepth, lineage.maxDepth),
    ...(Object.keys(allowance).length > 0 && { allowance }),
    ...(lineage.reminder && { reminder: policy.reminder ?? lineage.reminder }),
    ...(lineage.prices && { prices: { ...lineage.prices, ...policy.prices } }),
  };
}
