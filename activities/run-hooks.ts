import { Context } from '@temporalio/activity';
import { hookTimeoutMsOf } from '../src/agent/agent-limits.ts';
import type { Clock } from '../src/agent/clock.ts';
import { HOOKS_IN_TURN, type HookContext, type HookOutcome } from '../src/agent/hooks.ts';
import { parseContext } from '../src/agent/run-context.ts';
import type { RunResult } from '../src/core/run-status.ts';
import { redactedMessage } from '../src/models/redact.ts';
import { readContext, readStatus, readTranscript } from '../src/store/read-run.ts';
import { RunRecord } from '../src/store/run-record.ts';
import { startHeartbeats, unlessAborted } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type Hook = (given: Pick<HookContext, 'abortSignal' | 'sleep'>) => unknown;

/**
 * Runs an ended run's `onComplete` and `cleanup`, and records how each went. If the worker dies and this is retried, a
 * hook that had ended is skipped. So is an `onComplete` that had started, since it must not run twice.
 */
export async function runHooks(worker: WorkerState, request: { runId: string; agent: string }): Promise<void> {
  const { options } = worker;
  const agent = worker.findAgent(request.runId, request.agent);
  const timeoutMs = agent && hookTimeoutMsOf(agent);
  if (agent === undefined || timeoutMs === undefined || !HOOKS_IN_TURN.some((name) => agent[name])) return;

  const context = Context.current();
  const clock = await options.clockFor(context);
  const heartbeats = startHeartbeats(context, clock);
  try {
    const record = new RunRecord(options.store, request.runId);
    const { runContext, ...about } = await readEndedRun(record);

    for (const name of HOOKS_IN_TURN) {
      if (agent[name] === undefined || (name === 'onComplete' && about.result.status !== 'completed')) continue;
      const file = record.hook(name);
      const earlier = await file.read();
      if (earlier && earlier.state !== 'running') continue;
      if (earlier && name === 'onComplete') {
        await file.replace({ state: 'unknown' });
        continue;
      }
      await file.replace({ state: 'running' });
      const hook: Hook = async (given) =>
        agent[name]?.({ ...about, ...given, context: await parseContext(agent, runContext) });
      await file.replace(await runHook(hook, timeoutMs, clock, context.cancellationSignal));
    }
  } finally {
    heartbeats.stop();
  }
}

/** What every hook is told of its run. `runContext` has yet to go through the agent's schema. */
export async function readEndedRun(
  record: RunRecord,
): Promise<Pick<HookContext, 'result' | 'transcript'> & { runContext: unknown }> {
  const log = await record.readLog();
  const result = (await readStatus(record, log)) as RunResult<unknown>;
  return { result, transcript: () => readTranscript(record, log), runContext: await readContext(record) };
}

/** Rejects if the worker stops. The hook is then aborted, so that it does not run on beside its next attempt. */
export async function runHook(hook: Hook, timeoutMs: number, clock: Clock, stopped: AbortSignal): Promise<HookOutcome> {
  stopped.throwIfAborted();
  const [grace, over] = [new AbortController(), new AbortController()];
  const abortSignal = grace.signal;
  stopped.addEventListener('abort', () => grace.abort(stopped.reason), { signal: over.signal });
  clock.alarm(timeoutMs, over.signal).then(
    () => grace.abort(new DOMException('The time for this hook is up.', 'TimeoutError')),
    () => {},
  );
  try {
    await unlessAborted(Promise.resolve(hook({ abortSignal, sleep: (ms) => clock.sleep(ms, abortSignal) })), {
      abortSignal,
    });
    return { state: 'finished' };
  } catch (error) {
    stopped.throwIfAborted();
    return abortSignal.aborted ? { state: 'timed_out' } : { state: 'failed', error: redactedMessage(error) };
  } finally {
    over.abort();
  }
}
