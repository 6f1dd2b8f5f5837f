import { timeLeft } from './budget.ts';
import type { RateLimitCause, RateLimitWait } from './events.ts';
import { reserveMs } from './reserve.ts';
import { providerWait } from './retry.ts';
import type { RunState, TimeSpent, ToolCallStatus } from './run-state.ts';
import { timeSpentBy } from './time-account.ts';
import { statusOf, type EndStatus, type Stage, type StopReason } from './stop-cause.ts';
import type { Usage } from './usage.ts';

/**
 * Where a run stands. Instants are ISO strings. Timebox always sets `prompt`, `labels`, `draft`, `workSoFar`, `waiting`
 * and `time.rateLimitMs`. They are optional so that a status which a test builds by hand can leave them out.
 */
export interface RunStatus<Output = string> {
  runId: string;
  agent: string;
  /** The first 200 characters of the prompt, ending in `…` where it is cut. `null` for a run resumed with no prompt. */
  prompt?: string | null;
  /** What the run was labelled with at its start. A child has none. */
  labels?: Record<string, string>;
  status: 'running' | EndStatus;
  /** Why the run ended, unless it completed. */
  reason: StopReason | null;
  /** What went wrong, for a run that failed, or that was cut while it waited for its provider. */
  error: string | null;
  /** The answer. After `exceeded_max_steps`, the model's summary of what is known and what remains, as text. */
  output: Output | null;
  /** Whether the answer came from a last turn with tools off. */
  forced: boolean;
  /** For a run that ended with no answer: the last text that the model wrote, as far as it got. */
  partial: string | null;
  /** Set when `partial` is the start of an answer that a limit on the model's output cut short. */
  truncated?: true;
  /** The latest draft: a whole answer from the work of the first `step` steps. */
  draft?: { output: Output; at: string; step: number } | null;
  /** For a run that ended with no answer, if it did any work. */
  workSoFar?: WorkSoFar | null;
  /**
   * Set while the run waits for a provider that is failing, or for a rate limit. In the second case it has `rateLimit`,
   * and `error` says the same in words.
   */
  waiting?: { since: string; error: string; rateLimit?: RateLimitWait } | null;
  /** The store's error, for as long as the run's record cannot be written. */
  storeError?: string;
  /** What the user should know of the run's providers, tools and callbacks. Each is here once. */
  warnings?: string[];
  startedAt: string;
  deadline: string | null;
  endedAt: string | null;
  /** Time to the deadline, or `null` without one. It stops counting when the run ends. */
  remainingMs: number | null;
  /** The time that is held back for the last answer. */
  reserveMs: number;
  /** Where the run's time has gone. The parts add up to its length. */
  time: Omit<TimeSpent, 'rateLimitMs'> & Partial<TimeSpent>;
  /** What the run was waiting for when its deadline or its idle timeout came. */
  cutStage: Stage | null;
  /** How many steps the run has taken. In a run of phases, each phase is one. */
  steps: number;
  /**
   * The tokens used, those of children included. A run handle also adds those of children that are still running. If
   * the agent has `prices`, it has the `cost`.
   */
  usage: Usage;
  /** Every call of a tool, a sub-agent or a phase, in order. */
  toolCalls: ToolCallStatus[];
  /** The calls that wait for approval. `input` is JSON, which ends in `…` where it is cut short. */
  approvals: { id: string; name: string; input: string }[];
  /** Set on Temporal's copy when it leaves out old tool calls or a long text. A run handle fills them in. */
  abridged?: true;
  /** Set on an ending that is not final yet, since it is not in the record. Its texts may still change. */
  provisional?: true;
  /** Set when no worker answered, so that this was read from the record. */
  workerUnavailable?: true;
}

/** The end of a run's transcript, with long texts cut short. */
export interface WorkSoFar {
  /** The latest text of a reply that the model finished. */
  said: string | null;
  /** The latest results of tools, oldest first. */
  found: { tool: string; text: string }[];
}

/** The status of a run that has ended. */
export interface RunResult<Output = string> extends RunStatus<Output> {
  status: EndStatus;
  endedAt: string;
}

/** The texts of a run, which live in the record and not in its state. */
export interface RunTexts extends Partial<
  Pick<RunStatus<unknown>, 'output' | 'partial' | 'workSoFar' | 'abridged' | 'provisional'>
> {
  /** For the parent of a child that has no answer: a digest of the child's work so far. */
  handover?: string;
  /** The draft's whole output, if the state holds only its start. */
  draft?: unknown;
}

export function remainingMsOf({ deadline, endedAt }: RunState, now: number): number | null {
  return deadline === null ? null : timeLeft(deadline, endedAt ?? now);
}

export function toStatus(state: RunState, texts: RunTexts, now: number): RunStatus<unknown> {
  const stop = state.endedAt === undefined ? undefined : state.stop;
  const { draft, unfinished } = state;
  const isTruncated = stop !== undefined && (stop.reason === 'truncated' || (unfinished?.pieces ?? 0) > 0);
  const isAbridged = state.abridged || texts.abridged || (draft?.abridged && texts.draft === undefined);
  return {
    runId: state.runId,
    agent: state.agent,
    prompt: state.prompt ?? null,
    labels: state.labels ?? {},
    status: stop ? statusOf(stop) : 'running',
    reason: stop?.reason ?? null,
    error: stop?.error ?? null,
    output: texts.output ?? null,
    forced: stop?.forced ?? false,
    partial: texts.partial ?? null,
    ...(isTruncated && { truncated: true }),
    draft: draft
      ? { output: texts.draft ?? draft.output, at: new Date(draft.at).toISOString(), step: draft.step }
      : null,
    workSoFar: texts.workSoFar ?? null,
    waiting: stop ? null : waitingOf(state),
    ...(state.warnings && { warnings: state.warnings }),
    startedAt: new Date(state.startedAt).toISOString(),
    deadline: toIso(state.deadline),
    endedAt: toIso(state.endedAt ?? null),
    remainingMs: remainingMsOf(state, now),
    reserveMs: reserveMs(state),
    time: timeSpentBy(state, state.endedAt ?? now),
    cutStage: stop?.stage ?? null,
    steps: state.steps,
    usage: state.policy?.prices && state.usage.totalTokens === 0 ? { ...state.usage, cost: 0 } : state.usage,
    toolCalls: state.toolCalls,
    approvals: state.openCalls
      .filter((call) => call.state === 'awaiting_approval')
      .map(({ id, name, approval }) => ({ id, name, input: approval!.input })),
    ...(isAbridged && { abridged: true }),
    ...(texts.provisional && { provisional: true }),
  };
}

function waitingOf(state: RunState): RunStatus['waiting'] {
  if (state.rateLimitWait) {
    const { since, ...rateLimit } = state.rateLimitWait;
    return { since: new Date(since).toISOString(), error: describeRateLimitWait(rateLimit), rateLimit };
  }
  const wait = providerWait(state);
  return wait ? { since: new Date(wait.since).toISOString(), error: wait.error } : null;
}

export function hasEnded<Output>(status: RunStatus<Output>): status is RunResult<Output> {
  return status.status !== 'running';
}

function toIso(instant: number | null): string | null {
  return instant === null ? null : new Date(instant).toISOString();
}

const RATE_LIMIT_CAUSES: Record<RateLimitCause, string> = {
  maxConcurrent: 'is at its limit of concurrent requests',
  requestsPerMinute: 'is at its limit of requests a minute',
  tokensPerMinute: 'is at its limit of tokens a minute',
  '429': 'is slowed down, since its provider answered with HTTP 429',
};

/** Why a call waits, as a sentence. */
export function describeRateLimitWait({ model, cause }: RateLimitWait): string {
  return `The model "${model}" ${RATE_LIMIT_CAUSES[cause]}.`;
}
