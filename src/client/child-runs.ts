import { childRunId } from '../core/children.ts';
import type { ToolCallStatus } from '../core/run-state.ts';
import type { RunStatus } from '../core/run-status.ts';
import { addUsage } from '../core/usage.ts';
import type { RunSource } from './run-source.ts';

/**
 * A run's status, with what its running children have used, and what they are waiting for: their approvals, which are
 * named by their path, as `2.1:1.3`, and their provider or its rate limit.
 */
export async function statusWithChildren(source: RunSource): Promise<RunStatus<unknown>> {
  return withChildren(source, await source.status());
}

/** Like `statusWithChildren`, for a caller that already has the run's own `status`. */
export async function withChildren(source: RunSource, status: RunStatus<unknown>): Promise<RunStatus<unknown>> {
  const running = status.toolCalls.filter(({ runId, state }) => runId !== undefined && state === 'running');
  const children = (await Promise.all(running.map((call) => statusOfChild(source, call)))).flat();
  const all = [status, ...children];
  const warnings = [...new Set(all.flatMap((each) => each.warnings ?? []))];
  return {
    ...status,
    usage: children.reduce((sum, child) => addUsage(sum, child.usage), status.usage),
    approvals: all.flatMap(({ approvals }) => approvals),
    waiting: all.find(({ waiting }) => waiting)?.waiting ?? null,
    ...(warnings.length > 0 && { warnings }),
  };
}

/** The run that a path leads to, and the call's id there. */
export function ownerOf(source: RunSource, callPath: string): { owner: RunSource; call: string } {
  const trimmed = String(callPath).trim();
  const [, path, call] = /^([\d.:]+):([\d.]+)$/.exec(trimmed) ?? [];
  if (!path || !call) return { owner: source, call: trimmed };
  return { owner: source.sibling(childRunId(source.runId, path)), call };
}

async function statusOfChild(source: RunSource, { id, runId }: ToolCallStatus): Promise<RunStatus<unknown>[]> {
  // A child that has only just been asked for is not there yet.
  const status = await statusWithChildren(source.sibling(runId!)).catch(() => undefined);
  if (status === undefined) return [];
  return [
    { ...status, approvals: status.approvals.map((approval) => ({ ...approval, id: childRunId(id, approval.id) })) },
  ];
}
