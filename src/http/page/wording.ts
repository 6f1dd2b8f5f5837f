import { formatDuration } from '../../core/duration.ts';
import type { CutReason, Purpose } from '../../core/events.ts';
import { providerWait } from '../../core/retry.ts';
import type { RunStatus } from '../../core/run-status.ts';
import type { Stage, StopReason } from '../../core/stop-cause.ts';
import type { Reply } from './api.ts';
import { isAwaitingApproval, isOpen, type Run, type Span, type ToolCall } from './run-tree.ts';

/** The colour of a label. The label's text always says the same, so nothing depends on colour alone. */
export type Tone = 'live' | 'good' | 'cut' | 'bad' | 'ask' | 'quiet';

export interface Standing {
  text: string;
  tone: Tone;
}

/** For each reason to end: two or three words for a list, and what follows "The run" in a sentence. */
const ENDINGS: Record<StopReason, [label: string, sentence: string]> = {
  max_wall_clock_exceeded: ['Out of time', 'reached its deadline before it had an answer'],
  exceeded_max_steps: ['Out of steps', 'used all the steps that its agent allows before it had an answer'],
  token_budget_exhausted: ['Out of tokens', 'used all the tokens that it was allowed before it had an answer'],
  cost_budget_exhausted: ['At its cost limit', 'spent all that it was allowed to before it had an answer'],
  idle_timeout: ['Stalled', 'was stopped because it made no progress for too long'],
  truncated: ['Answer cut short', "stopped because a limit on the model's output cut its answer short"],
  llm_error: ['Model failed', 'failed because a call to its model ended in an error'],
  empty_reply: ['Empty replies', 'failed because the model kept giving empty replies'],
  invalid_tool_calls: ['Bad tool calls', 'failed because the model kept making tool calls that could not run'],
  invalid_output: ['Bad answer', "failed because the model's answer did not fit the agent's schema"],
  context_overflow: ['Too long', 'failed because its conversation grew too long for the model'],
  invalid_input: ['Bad input', 'failed because what it was started with could not be used'],
  unknown_agent: ['Unknown agent', 'failed because its worker does not have its agent'],
  store_error: ['Store failed', 'failed because its record could not be written'],
  worker_lost: ['Worker lost', 'failed because its worker was lost again and again during one call'],
  cancelled: ['Cancelled', 'was cancelled'],
  terminated: ['Terminated', 'was ended from outside, in Temporal'],
};

export const STAGES: Record<Stage, { label: string; doing: string }> = {
  model: { label: 'Model', doing: 'the model was working' },
  tools: { label: 'Tools', doing: 'tools were running' },
  children: { label: 'Sub-agents', doing: 'a sub-agent or a phase was working' },
  approvals: { label: 'Waiting for approval', doing: 'it waited for an approval' },
  backoff: { label: 'Waiting for the provider', doing: 'it waited for its provider' },
  rateLimit: { label: 'Waiting for a rate limit', doing: 'it waited for a rate limit' },
  worker: { label: 'Between calls, or no worker', doing: 'it waited for a worker' },
};

const PURPOSES: Record<Purpose, { name: string; doing: string }> = {
  step: { name: 'Model', doing: 'is deciding what to do next' },
  answer: { name: 'Last answer', doing: 'is writing its last answer, with tools off' },
  conclusion: { name: 'Conclusion', doing: 'has used its steps, and is concluding' },
  draft: { name: 'Draft', doing: 'is writing a draft' },
  compaction: { name: 'Summary', doing: 'is summing up the conversation to make room' },
};

const WAITS = { provider: 'Provider', rateLimit: 'Rate limit', worker: 'No worker', approval: 'Approval' };

const CUTS: Partial<Record<CutReason, string>> = {
  max_wall_clock_exceeded: 'at the deadline',
  reserve: 'to leave time for the answer',
  finish: 'by a request to finish',
  cancelled: 'by a cancellation',
  timeout: 'at its own timeout',
  approval_timeout: 'as nobody approved it in time',
  tools_off: 'as tools were off',
  idle_timeout: 'after too long with no progress',
  worker_lost: 'as its worker was lost',
};

export function count(amount: number, noun: string): string {
  return `${amount.toLocaleString('en')} ${noun}${amount === 1 ? '' : 's'}`;
}

/** As a clock shows it: `4:05` or `1:04:05`. */
export function clockText(ms: number): string {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const pad = (value: number): string => String(value).padStart(2, '0');
  return hours > 0 ? `${hours}:${pad(minutes)}:${pad(seconds % 60)}` : `${minutes}:${pad(seconds % 60)}`;
}

export function ageText(ms: number): string {
  return ms < 1000 ? 'just now' : `${formatDuration(ms)} ago`;
}

export function timeOfDay(instant: number | string): string {
  const date = new Date(instant);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, { dateStyle: isToday ? undefined : 'medium', timeStyle: 'short' });
}

export function questionOf({ prompt, resumedPrompt }: Pick<Reply<'Row'>, 'prompt' | 'resumedPrompt'>): string {
  return prompt ?? (resumedPrompt === undefined ? 'A resumed run' : `Resumed: ${resumedPrompt}`);
}

export function standingOfEnded({
  reason,
  forced,
  status,
}: Pick<Reply<'Row'>, 'reason' | 'forced' | 'status'>): Standing {
  if (reason === null) return { text: forced ? 'Forced answer' : 'Answered', tone: 'good' };
  const tone = status === 'failed' ? 'bad' : status === 'cancelled' ? 'quiet' : 'cut';
  return { text: ENDINGS[reason as StopReason]?.[0] ?? 'Ended', tone };
}

/** How a run ended and why, as one sentence. */
export function describeEnding(status: RunStatus<unknown>, root: Run): string {
  const { reason, cutStage, forced } = status;
  const took = formatDuration(Date.parse(status.endedAt!) - Date.parse(status.startedAt));
  if (reason !== null) {
    const during = cutStage ? `, while ${STAGES[cutStage].doing}` : '';
    return `After ${took}, the run ${ENDINGS[reason][1]}${during}.`;
  }
  if (forced) return `After ${took}, the run gave a forced answer, since ${whyForced(root)}.`;
  const spare = status.remainingMs ? `, with ${formatDuration(status.remainingMs)} to spare` : '';
  const asked = root.state?.finishing ? 'was asked to finish, and ' : '';
  return `The run ${asked}gave its answer after ${took}${spare}.`;
}

function whyForced({ state, latestCall, children }: Run): string {
  if (state?.finishing) return 'it was asked to finish';
  if (state?.policy?.phases && children.length > 0) return whyForced(children.at(-1)!);
  if (latestCall?.started.purpose === 'conclusion') return 'it had used all its steps';
  return 'only the time held back for the answer was left';
}

/** What a run that goes on is doing. A wait anywhere below it comes first, since that is what holds it up. */
export function describeActivity(run: Run): Standing {
  const wait = describeWait(run);
  if (wait) return wait;
  const { state, latestCall } = run;
  const doing = (text: string): Standing => ({ text, tone: 'live' });
  if (state === undefined) return { text: 'Waiting for a worker to take it up.', tone: 'quiet' };
  if (latestCall && isOpen(latestCall)) {
    const { purpose, step } = latestCall.started;
    const work = purpose === 'step' && latestCall.text !== '' ? 'is writing' : PURPOSES[purpose].doing;
    return doing(`Step ${step}: the model ${work}.`);
  }

  const running = openCallsOf(run).filter(({ hasStarted }) => hasStarted);
  const [first] = running;
  if (first === undefined) return doing(state.steps === 0 ? 'Starting.' : 'Between two calls.');
  if (running.length === 1 && first.child) return doing(`${nameOf(first)}. ${describeActivity(first.child).text}`);
  return doing(`Step ${state.steps}: running ${listNames(running)}.`);
}

function describeWait(run: Run): Standing | undefined {
  const open = openCallsOf(run);
  const asking = open.filter(isAwaitingApproval);
  if (asking.length > 0) return { text: `Waiting for you to approve ${listNames(asking)}.`, tone: 'ask' };
  if (run.wait?.cause === 'rateLimit') return { text: `Waiting for a rate limit. ${run.wait.text}`, tone: 'cut' };
  const error = (run.state && providerWait(run.state)?.error) ?? run.wait?.text;
  if (error !== undefined) return { text: `Waiting for the provider, after this error: ${error}`, tone: 'cut' };

  const below = open.flatMap((call) => {
    const wait = call.child && describeWait(call.child);
    return wait ? [{ ...wait, text: `${nameOf(call)}. ${wait.text}` }] : [];
  });
  return below.find(({ tone }) => tone === 'ask') ?? below[0];
}

function openCallsOf({ state, toolCalls }: Run): ToolCall[] {
  return state?.openCalls.map(({ id }) => toolCalls.get(id)!) ?? [];
}

/** Such as `search ×3, read`. */
export function listNames(calls: ToolCall[]): string {
  const byName = [...Map.groupBy(calls, ({ name }) => name)];
  return byName.map(([name, { length }]) => (length > 1 ? `${name} ×${length}` : name)).join(', ');
}

export function nameOf(span: Span): string {
  if (span.kind === 'model') return PURPOSES[span.started.purpose].name;
  if (span.kind === 'wait') return `${WAITS[span.cause]}${span.call ? ` of ${span.call.name}` : ''}`;
  if (span.askedBy === undefined) return `Phase ${span.name}${(span.round ?? 1) > 1 ? `, round ${span.round}` : ''}`;
  return span.child ? `Sub-agent ${span.child.state?.agent ?? span.name}` : span.name;
}

/** The name with its place, for where it stands alone. */
export function titleOf(span: Span): string {
  if (span.kind === 'wait') return `Wait: ${nameOf(span)}`;
  const step = span.kind === 'model' ? span.started.step : span.askedBy?.started.step;
  return `${nameOf(span)}${step ? `, step ${step}` : ''}`;
}

/** Such as `Phase gather › Sub-agent reader`. It is empty for the run at the top. */
export function lineageOf({ call }: Run): string {
  return call ? placedIn(call.run, nameOf(call)) : '';
}

/** The name of something in `run`, after the phases and sub-agents that lead to it. */
export function placedIn(run: Run, name: string): string {
  return run.call ? `${lineageOf(run)} › ${name}` : name;
}

/** How a span stands. `isOver` is for a run whose end is known before its log has it. */
export function standingOf(span: Span, isOver: boolean): Standing {
  const isGoingOn = isOpen(span) && !isOver;
  if (span.kind === 'wait') {
    if (isGoingOn) return { text: 'Waiting', tone: span.cause === 'approval' ? 'ask' : 'live' };
    const decision = span.call?.decision;
    return { text: decision ? (decision.approved ? 'Approved' : 'Denied') : 'Over', tone: 'quiet' };
  }
  if (span.ended === undefined) {
    if (!isGoingOn) return { text: "Cut at the run's end", tone: 'cut' };
    if (span.kind === 'model' || span.hasStarted) return { text: 'Running', tone: 'live' };
    return isAwaitingApproval(span) ? { text: 'Needs approval', tone: 'ask' } : { text: 'Queued', tone: 'quiet' };
  }

  const { ended } = span;
  const cut = (what: string, reason?: string): Standing => ({
    text: `${what} ${whenCut(span.run, reason)}`,
    tone: 'cut',
  });
  if (ended.type === 'model_call_succeeded') return { text: 'Done', tone: 'good' };
  if (ended.type === 'model_call_failed') return { text: 'Failed', tone: 'bad' };
  if (ended.type === 'model_call_cut') return cut('Cut', ended.reason);
  const { state, reason, forced } = ended;
  if (state === 'succeeded') return { text: forced ? 'Forced answer' : 'Done', tone: 'good' };
  if (state === 'denied') return { text: 'Denied', tone: 'quiet' };
  if (state !== 'failed') return cut(state === 'unknown' ? 'Cut' : 'Not started', reason);
  if (reason === 'max_wall_clock_exceeded') return { text: 'Out of time', tone: 'cut' };
  if (reason !== undefined && reason in CUTS) return cut('Cut', reason);
  return { text: ENDINGS[reason as StopReason]?.[0] ?? 'Failed', tone: 'bad' };
}

/**
 * Says when or why a call was cut. A parent always stops a child by cancelling it, so for a cancelled child the
 * parent's reason is given. A child's deadline is earlier than the one on the screen, so it is called its share of the
 * time.
 */
function whenCut({ call }: Run, reason: string | undefined): string {
  if (call && reason === 'cancelled')
    return whenCut(call.run, call.ended?.reason ?? call.run.state?.stop?.reason ?? reason);
  if (call && reason === 'max_wall_clock_exceeded') return 'when its share of the time ran out';
  return CUTS[reason as CutReason] ?? "at the run's end";
}
