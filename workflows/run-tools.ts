import type { CallBounds, ToolOutcome } from '../src/contract/activities.ts';
import { clampTimeout } from '../src/core/budget.ts';
import { lineageFor } from '../src/core/children.ts';
import { cutToolCall, refuseToolCall } from '../src/core/ending.ts';
import type { EventBody } from '../src/core/events.ts';
import { denialMessage } from '../src/core/messages.ts';
import { workLimit } from '../src/core/reserve.ts';
import { MAX_LOST_ATTEMPTS } from '../src/core/retry.ts';
import type { OpenCall } from '../src/core/run-state.ts';
import { requestFieldsOf, attemptCall, runRecordActivity } from './run-activity.ts';
import { runChild } from './run-child.ts';
import type { Run } from './run.ts';

const TOO_DEEP = 'Sub-agents cannot go any deeper. Do this part yourself.';

/**
 * Runs a step's tool calls, and logs exactly one result for each. They start in the order in which the model made them,
 * `maxConcurrentTools` at a time. A call that waits for approval does not hold up the others.
 */
export async function runTools(run: Run): Promise<void> {
  const inSlot = limitConcurrency(run.policy.maxConcurrentTools);
  const lineage = lineageFor(run.state, run.policy);

  async function execute(call: OpenCall): Promise<EventBody> {
    if (call.child === undefined) return runTool(run, call);
    return (await runChild(run, call, call.child, { lineage, isCut: () => run.isWorkOver() })).ended;
  }

  await Promise.all(
    run.state.openCalls.map(async (call) => {
      const problem = call.problem ?? (call.child && lineage.maxDepth < 0 ? TOO_DEEP : undefined);
      if (problem !== undefined) return run.emit(refuseToolCall(call, problem));
      const refusal = call.approval && (await awaitApproval(run, call, call.approval));
      if (refusal) return run.emit(refusal);
      await inSlot(async () => run.emit(await execute(call)));
    }),
  );
}

/** Runs tasks first come, first served, `slots` at a time. */
function limitConcurrency(slots: number): (task: () => Promise<void>) => Promise<void> {
  const waiting: (() => void)[] = [];
  let free = slots;
  return async (task) => {
    if (free > 0) free -= 1;
    else await new Promise<void>((resolve) => waiting.push(resolve));
    await task();
    const next = waiting.shift();
    if (next) next();
    else free += 1;
  };
}

/** Runs one tool call, and returns its result. It is tried again only if it never started, or is idempotent. */
async function runTool(run: Run, call: OpenCall): Promise<EventBody> {
  const { id, name } = call;
  const rootId = run.state.lineage?.rootId;
  const isCut = (): boolean => run.isWorkOver();
  const bounds = (): CallBounds => ({ limit: workLimit(run.state), timeoutMs: call.timeoutMs });
  let started = false;
  const cut = (): EventBody => cutToolCall(call, started, run.cutReason());

  for (let attempt = 1; attempt <= MAX_LOST_ATTEMPTS; attempt++) {
    const limit = workLimit(run.state);
    const time = clampTimeout(call.timeoutMs, limit, Date.now());
    if (time === 'expired' || isCut()) return cut();

    const startedBefore: boolean = started;
    started = true;
    run.emit({ type: 'tool_call_started', id, name, timeoutMs: time.timeoutMs });
    const tried = await attemptCall(run, { id: { call: id, attempt }, bounds, isCut }, (activities, tail) =>
      activities.timeboxRunTool({ tail, ...requestFieldsOf(run), id, attempt, limit, rootId }),
    );
    if (tried.type === 'cut') return cut();
    if (tried.type === 'reported') return endedEventOf(run, call, tried.outcome);
    // The call's activity was lost. Finding out what became of the call takes time, which must not come out of the
    // reserve.
    if (isCut()) return cut();

    const found = await runRecordActivity(run, (activities, tail) =>
      activities.timeboxRecoverToolCall({ tail, id, attempt }),
    );
    if (found === undefined) return cut();
    if (typeof found.value === 'object') return endedEventOf(run, call, found.value);
    if (found.value === 'not_started' && !call.idempotent) started = startedBefore;
    else if (tried.timedOut) return cutToolCall(call, true, 'timeout');
    else if (!call.idempotent) break;
  }
  return cutToolCall(call, started, 'worker_lost');
}

function endedEventOf(run: Run, call: OpenCall, { type, tokens, warnings }: ToolOutcome): EventBody {
  run.warn(warnings);
  if (type === 'timeout') return cutToolCall(call, true, 'timeout');
  return { type: 'tool_call_ended', id: call.id, name: call.name, state: type, tokens };
}

/** Waits for a person's decision. Returns `undefined` if the call may run, and otherwise its result. */
async function awaitApproval(
  run: Run,
  call: OpenCall,
  { input, timeoutMs }: NonNullable<OpenCall['approval']>,
): Promise<EventBody | undefined> {
  const { id, name } = call;
  const decision = (): OpenCall['decision'] => run.state.openCalls.find((open) => open.id === id)?.decision;

  if (!run.isWorkOver()) {
    run.emit({ type: 'approval_requested', id, name, input });
    const until = timeoutMs === undefined ? null : Date.now() + timeoutMs;
    await run.waitUntil(() => decision() !== undefined || run.isWorkOver(), until);
  }

  const decided = decision();
  if (decided === undefined) return cutToolCall(call, false, run.isWorkOver() ? run.cutReason() : 'approval_timeout');
  if (decided.approved) return undefined;
  return { type: 'tool_call_ended', id, name, state: 'denied', text: denialMessage(decided.reason) };
}
