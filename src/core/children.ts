import { allowanceLeft, smallerAllowance } from './allowance.ts';
import type { ChildCall, Lineage, Watcher } from './events.ts';
import type { Policy } from './policy.ts';
import { workLimit } from './reserve.ts';
import type { RunState } from './run-state.ts';

/**
 * A run with an idle timeout is signalled at most this many times in each timeout, since every signal adds to its
 * history.
 */
export const REPORTS_PER_IDLE_TIMEOUT = 10;

const REPORT_BACK_MS = { least: 2000, most: 10_000 };

export function childRunId(parentId: string, callId: string): string {
  return `${parentId}:${callId}`;
}

/**
 * Names a call for the run at the top: `2.1:1.3` is call 1.3 of the child at `2.1`. The top run's own `runPath` is
 * empty.
 */
export function callPath(runPath: string, callId: string): string {
  return runPath === '' ? callId : childRunId(runPath, callId);
}

export function isChildId(runId: string): boolean {
  return /:\d+\.\d+$/.test(runId);
}

/** The id of the top-level run that a child belongs to. For a top-level run, that is its own id. */
export function rootRunId(runId: string): string {
  return runId.replace(/(?::\d+\.\d+)+$/, '');
}

/** How long before its parent's limit a child must end, so that its result still reaches the parent in time. */
export function reportBackMs(leftMs: number): number {
  return Math.min(Math.max(leftMs / 50, REPORT_BACK_MS.least), REPORT_BACK_MS.most, leftMs / 3);
}

/** A child's deadline: the end of its own budget or of its share of the parent's time, whichever comes first. */
export function childDeadline(parent: RunState, { budgetMs, share = 1 }: ChildCall, startedAt: number): number | null {
  const leftMs = Math.max(0, (workLimit(parent) ?? Infinity) - startedAt);
  const allowedMs = Math.min(budgetMs ?? Infinity, share * (leftMs - reportBackMs(leftMs)));
  return allowedMs === Infinity ? null : startedAt + Math.floor(allowedMs);
}

export function watchersOf({ runId, lineage, policy }: RunState): Watcher[] {
  const own = policy?.idleTimeoutMs ? [{ runId, everyMs: policy.idleTimeoutMs / REPORTS_PER_IDLE_TIMEOUT }] : [];
  return [...(lineage?.watchers ?? []), ...own];
}

/**
 * What a child takes from `parent`. Children that run at the same time get equal parts of the allowance that is left. A
 * phase does not count as a level of depth.
 */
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

/** A child's policy: its agent's own, narrowed to the depth and the allowance that its parent gives it. */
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
