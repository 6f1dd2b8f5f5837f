// An activity stores its outcome before the workflow logs it. If the worker or the server is down, the record can so
// hold an answer that the log does not mention. These functions add the events that the workflow would have logged,
// without writing anything. They follow the rules of call-model.ts, run-tools.ts and run-phase.ts in workflows/.
import pLimit from 'p-limit';
import { outputText } from '../agent/message-text.ts';
import { isMetered } from '../core/allowance.ts';
import { hasPassed } from '../core/budget.ts';
import { causeOfAnswer, endingEvents } from '../core/ending.ts';
import type { EventBody, LogEvent } from '../core/events.ts';
import { CARRY_ON_MESSAGE } from '../core/messages.ts';
import { draftOfAnswer, isInLastPhase } from '../core/phases.ts';
import { lastTurnReason } from '../core/reserve.ts';
import type { OpenCall, RunState } from '../core/run-state.ts';
import type { RunResult } from '../core/run-status.ts';
import type { StopCause } from '../core/stop-cause.ts';
import { estimateTokens } from '../core/text.ts';
import type { Usage } from '../core/usage.ts';
import { CONCURRENT_READS, unlessDamaged } from './folder.ts';
import { statusFromSummary } from './read-run.ts';
import { eventFieldsOf } from './record-entries.ts';
import type { RunRecord } from './run-record.ts';
import { extendSummary, readSummary, type Summary } from './run-summary.ts';

/** How a run ends unless its record holds an answer from before `at`. */
export interface Cut {
  cause: StopCause;
  at: number;
}

/** The outcomes that were stored before the cut and are not in the log, as events. */
interface Arrived {
  events: LogEvent[];
  /** Set when that ends the run. */
  end?: Cut;
  /** For a run of phases: how its open phase ends. */
  phase?: RunResult<unknown>;
  /** What the calls that stay open have used: a model call by its number, and a child by its call's id. */
  used?: Record<number | string, Usage | undefined>;
}

/** The events that the next worker will add to a log, up to `run_ended`. */
export async function readUnloggedEvents(record: RunRecord, summary: Summary, cut: Cut): Promise<LogEvent[]> {
  if (summary.state.endedAt !== undefined) return [];
  return withEnd(summary, await readArrived(record, summary.state, cut), cut);
}

/**
 * The result that the next worker will give a run, except that the agent's `report` is not applied. A run that has
 * ended keeps its result.
 */
export async function readAsEnded(record: RunRecord, summary: Summary, cut: Cut): Promise<RunResult<unknown>> {
  if (summary.state.endedAt !== undefined) return (await statusFromSummary(record, summary)) as RunResult<unknown>;
  const arrived = await readArrived(record, summary.state, cut);
  const ended = extendSummary(summary, withEnd(summary, arrived, cut));
  const result = (await statusFromSummary(record, ended)) as RunResult<unknown>;
  // No worker is there to run the agent's `report`. A round's answer went through it when it became the draft, so the
  // draft is returned.
  if (result.reason === null && draftOfAnswer(ended.state)) return { ...result, output: result.draft!.output };
  const { phase, end } = arrived;
  // `result` took its texts from the open phase's log, which may lack that phase's last outcomes too. `phase` includes
  // them.
  if (phase === undefined || result.output !== null) return result;
  if (end && phase.output !== null) return { ...result, output: phase.output, partial: null, workSoFar: null };
  return { ...result, workSoFar: phase.workSoFar ?? result.workSoFar };
}

function withEnd(summary: Summary, { events, end, used = {} }: Arrived, cut: Cut): LogEvent[] {
  const { cause, at } = end ?? cut;
  const ending = endingEvents(extendSummary(summary, events).state, cause).map((event) => {
    const usage =
      event.type === 'model_call_cut' ? used[event.call] : event.type === 'tool_call_ended' && used[event.id];
    return usage ? { ...event, usage } : event;
  });
  return [...events, ...withTime(ending, at)];
}

async function readArrived(record: RunRecord, state: RunState, cut: Cut): Promise<Arrived> {
  if (state.openCalls.length === 0) return readReply(record, state, cut.at);
  const running = state.openCalls.filter((call) => call.state === 'running');
  const all = await pLimit(CONCURRENT_READS).map(running, (call) =>
    call.child ? readChild(record, state, call, cut) : readResult(record, call, cut.at),
  );
  const used = Object.fromEntries(all.flatMap((arrived) => Object.entries(arrived.used ?? {})));
  // A phase is the only call of its step.
  return { ...all[0], used, events: all.flatMap(({ events }) => events).sort((a, b) => a.at - b.at) };
}

async function readReply(record: RunRecord, state: RunState, limit: number): Promise<Arrived> {
  const { number: call, isOpen } = state.modelCall;
  const reply = isOpen ? await record.reply(call).read().catch(unlessDamaged) : undefined;
  if (reply === undefined || hasPassed(limit, reply.finishedAt)) {
    const isCounted = isOpen && isMetered(state.policy ?? {});
    return { events: [], used: { [call]: isCounted ? await record.readCallUsage(call) : undefined } };
  }

  const { answer, finishedAt: at } = reply;
  const events: EventBody[] = [
    ...(state.rateLimitWait ? [{ type: 'rate_limit_passed' as const, call, sentAt: reply.startedAt }] : []),
    ...(reply.warnings ?? []).flatMap((text) =>
      state.warnings?.includes(text) ? [] : { type: 'warning' as const, text },
    ),
    { type: 'model_call_succeeded', call, ...eventFieldsOf(reply), elapsedMs: at - reply.startedAt },
  ];
  if (reply.purpose === 'draft' && answer && 'output' in answer) {
    events.push({ type: 'draft_written', output: answer.output, step: state.steps });
    if (!state.policy?.phases) events.push({ type: 'message', kind: 'carry_on', text: CARRY_ON_MESSAGE });
  }
  const isWorkOver = lastTurnReason(state, at) !== undefined;
  const cause = answer && reply.purpose !== 'draft' ? causeOfAnswer(state, answer, { isWorkOver }) : undefined;
  return { events: withTime(events, at), end: cause && { cause, at } };
}

async function readResult(record: RunRecord, { id, name }: OpenCall, limit: number): Promise<Arrived> {
  const result = await record.result(id).read().catch(unlessDamaged);
  if (result === undefined || hasPassed(limit, result.finishedAt)) return { events: [] };
  const tokens = estimateTokens(outputText(result.output));
  return { events: [{ type: 'tool_call_ended', id, name, state: result.state, tokens, at: result.finishedAt }] };
}

/** A child's answer is its call's result. The last phase's ending is also the run's, and so is its draft. */
async function readChild(record: RunRecord, state: RunState, { id, name }: OpenCall, cut: Cut): Promise<Arrived> {
  const runId = state.toolCalls.findLast((call) => call.id === id)?.runId;
  const child = runId === undefined ? undefined : record.sibling(runId);
  const summary = child && (await readSummary(child).catch(unlessDamaged));
  if (child === undefined || summary === undefined) return { events: [] };

  const result = await readAsEnded(child, summary, cut);
  const { reason, error, output, forced, usage, draft } = result;
  const at = Math.min(Date.parse(result.endedAt), cut.at);
  const isInTime = at < cut.at;
  const phases = state.policy?.phases;
  const isLastPhase = isInLastPhase(state);

  const events: EventBody[] = [];
  if (isLastPhase && draft && reason !== null) {
    events.push({ type: 'draft_written', output: draft.output, step: state.steps, writtenAt: Date.parse(draft.at) });
  }
  if (isInTime && reason === null) {
    const text = typeof output === 'string' ? output : JSON.stringify(output);
    events.push({ type: 'tool_call_ended', id, name, state: 'succeeded', text, usage, forced: forced || undefined });
  }
  const endsRun = isLastPhase && isInTime && reason !== cut.cause.reason;
  const end = endsRun ? { cause: { reason, error: error ?? undefined, forced }, at } : undefined;
  return { events: withTime(events, at), end, phase: phases && result, used: { [id]: usage } };
}

function withTime(events: EventBody[], at: number): LogEvent[] {
  return events.map((event) => ({ ...event, at }));
}
