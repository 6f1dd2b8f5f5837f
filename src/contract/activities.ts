import type { Allowance, Prices } from '../core/allowance.ts';
import type {
  AttemptFailure,
  EventOf,
  LogTail,
  Purpose,
  RateLimitWait,
  ReplyFields,
  RunKey,
  Span,
  Watcher,
} from '../core/events.ts';
import type { Workaround } from '../core/model-failure.ts';
import type { PartialWork } from '../core/partial-work.ts';
import type { Nudge } from '../core/messages.ts';
import type { Policy } from '../core/policy.ts';
import type { RunState } from '../core/run-state.ts';
import type { RunResult, RunTexts } from '../core/run-status.ts';
import { clip } from '../core/text.ts';
import type { Usage } from '../core/usage.ts';

/** The longest text that goes into Temporal's history. A longer one is read from the record. */
const MAX_INLINE_LENGTH = 64_000;

/** A run's text as it may go into Temporal's history: whole if it is short, and otherwise cut and marked `abridged`. */
export function inlineText(field: 'output' | 'partial', value: unknown): RunTexts {
  const text = typeof value === 'string' ? value : JSON.stringify(value);
  if (text.length <= MAX_INLINE_LENGTH) return { [field]: value };
  return { [field]: clip(text, MAX_INLINE_LENGTH), abridged: true };
}

/** The type of the failure that says that a worker lacks the run's agent. */
export const UNKNOWN_AGENT = 'unknown_agent';

export interface CallRequest {
  tail: LogTail;
  agent: string;
  /** The call must be over by this instant, on the server's clock. */
  limit: number | null;
  watchers?: Watcher[];
}

export interface ModelRequest extends CallRequest {
  call: number;
  step: number;
  purpose: Purpose;
  /** Which of the agent's fallbacks to call, from 1. */
  fallback?: number;
  /** The call is cut at this instant, unless it is streaming the answer. */
  yieldAt?: number;
  /** About how long the request is. For a compaction, how long it may be. */
  contextTokens: number;
  /** After an overflow: how many characters of material and of earlier phases' reports it may have. */
  room?: number;
  /** The workarounds that this model has needed earlier in the run. */
  workarounds?: Workaround[];
  /** Set when replies to this request were of no use, so that it must not be sent again as it was. */
  nudge?: Nudge;
  /** For a turn with tools off: how long an answer there is time for. */
  words?: number;
  /** What is left to spend. */
  allowance?: Allowance;
  prices?: Prices;
  /** Set when the run has a fallback that it has not tried for this request. */
  mayFallBack?: boolean;
  /**
   * Set on a call's second activity, which may wait for a rate limit. The model's timeout counts from the wait's end.
   */
  afterWait?: { timeoutMs: number };
  /** 2 for the activity that has `afterWait`, and otherwise absent. */
  attempt?: number;
}

export interface ToolRequest extends CallRequest {
  id: string;
  attempt: number;
  /** For a child run: the run whose artifacts it shares. */
  rootId?: string;
}

/** When an activity began and when it had its outcome, on the server's clock. */
export interface Timed {
  startedAt: number;
  finishedAt: number;
}

/**
 * The answer in a draft or a final reply, or why it is invalid. `isDone` is false if the model ran out of steps and
 * only summed up.
 */
export type Answer = { isDone: boolean; texts: RunTexts } | { problem: string };

interface ReplySummary extends ReplyFields {
  type: 'reply';
  answer?: Answer;
}

/** Nothing was sent, since the model's rate limit has no room. */
export interface RateLimitedOutcome extends RateLimitWait {
  type: 'rate_limited';
}

/** After a wait for a rate limit, the `startedAt` of a reply or a failure is when the request was sent. */
export type ModelOutcome = Timed & { warnings?: string[] } & (
    | ReplySummary
    | { type: 'failure'; failure: AttemptFailure }
    | RateLimitedOutcome
    | { type: 'timeout'; sentAt?: number; usage?: Usage }
  );

export type ToolOutcome = Timed & { type: 'succeeded' | 'failed' | 'timeout'; tokens?: number; warnings?: string[] };

export type CallOutcome = ModelOutcome | ToolOutcome;

/** What an activity returns if a later activity has joined its call, and will report the outcome in its place. */
export interface Joined {
  type: 'joined';
}

/**
 * Identifies one attempt at a call. `call` is a model call's number or a tool call's id. A model call's `attempt` is 2
 * if it waits for a rate limit, and otherwise 1.
 */
export interface CallId {
  call: number | string;
  attempt: number;
}

export interface CallBounds extends Pick<ModelRequest, 'limit' | 'yieldAt'> {
  /** Counted from the call's start. */
  timeoutMs: number;
}

export interface JoinRequest {
  run: RunKey;
  id: CallId;
  bounds: CallBounds;
  /**
   * Until this instant an earlier activity still sends heartbeats for the call, so the call's worker is taken to be
   * alive.
   */
  attendedUntil?: number;
}

/** What a run tells its parent. */
export type ChildResult = RunResult<unknown> & Pick<RunTexts, 'handover'> & Pick<RunState, 'answeredBy'>;

/** The prompt for a phase. */
export interface Brief {
  text: string;
  /** Where it has the reports of earlier phases. The rest is what the user said. */
  reports?: Span[];
  /** Set when the agent's `repeat` was asked whether to go on, and did not return true. */
  isDeclined?: boolean;
  warnings?: string[];
}

/**
 * The activities that a worker registers. Their names have a prefix, since the worker may have the user's own
 * activities too.
 */
export interface Activities {
  /** Stores the agent's instructions and tools in the record, and copies in the run that this one `resumes`. */
  timeboxOpenRun(request: {
    tail: LogTail;
    agent: string;
    resumes?: string;
    rootId?: string;
  }): Promise<Pick<EventOf<'agent_opened'>, 'policy' | 'contextTokens'>>;
  timeboxCallModel(request: ModelRequest): Promise<ModelOutcome | Joined>;
  timeboxRunTool(request: ToolRequest): Promise<ToolOutcome | Joined>;
  /** Waits for a call that an earlier activity began. Returns `absent` if no live worker has it. */
  timeboxJoinCall(request: JoinRequest): Promise<CallOutcome | Joined | (Timed & { type: 'absent' })>;
  /**
   * Reads a call's outcome from the record. This and the next two write nothing, so they are safe as local activities.
   */
  timeboxReadOutcome(request: { run: RunKey; id: CallId }): Promise<CallOutcome | null>;
  /** What a model call has used that gave no outcome, or `null` if its request was not sent. */
  timeboxReadCallUsage(request: { run: RunKey; id: CallId }): Promise<Usage | null>;
  /** What a child that was cut would have told its parent, by its record. */
  timeboxReadChild(request: { runId: string; deadline: number | null; now: number }): Promise<ChildResult | null>;
  /** Looks in the record for the reply to a call whose activity never reported. */
  timeboxRecoverModelCall(request: { tail: LogTail; call: number }): Promise<ModelOutcome | null>;
  /**
   * Looks for the result of a tool call whose activity never reported. Once this has returned `not_started`, that
   * attempt can no longer start, unless the tool is idempotent.
   */
  timeboxRecoverToolCall(request: {
    tail: LogTail;
    id: string;
    attempt: number;
  }): Promise<ToolOutcome | 'started' | 'not_started'>;
  /**
   * Returns the prompt for a phase: the task, and what the phases before it reported. A workflow of an earlier release
   * does not send `givesBrief`, and gets the text alone, as its history has it.
   */
  timeboxBriefPhase(request: {
    tail: LogTail;
    givesBrief?: true;
    /** For a phase of a later round: what the agent's `repeat` is to be asked about. */
    repeat?: { agent: string; round: number; phase: string; deadline: number | null; now: number };
  }): Promise<Brief | string>;
  timeboxWriteLog(request: { tail: LogTail }): Promise<void>;
  /**
   * Makes the draft of the phase that is run `phaseId` the run's own. Returns `null` if it is no answer for the run.
   */
  timeboxAdoptDraft(request: {
    tail: LogTail;
    agent: string;
    phaseId: string;
    phase: string;
    /** The phase's answer, if that is to be the draft. */
    answer?: RunTexts;
    now: number;
  }): Promise<(RunTexts & { warnings?: string[] }) | null>;
  /**
   * Stores the report and the end of the log. Returns the partial work that the request points to, and the child's
   * handover if `handOver` is set.
   */
  timeboxSealRecord(
    request: { tail: LogTail; agent: string; handOver?: boolean } & Partial<PartialWork>,
  ): Promise<RunTexts & { warnings?: string[] }>;
  /**
   * Seals the record if the run could not, and returns the settings for the hooks' activities. The workflow cannot take
   * those from the run's policy, since a run that never opened has none.
   */
  timeboxPrepareHooks(request: {
    tail: LogTail;
    agent: string;
  }): Promise<Pick<Policy, 'heartbeatTimeoutMs'> & { retryDeliveryForMs?: number }>;
  timeboxRunHooks(request: { runId: string; agent: string }): Promise<void>;
  /** Makes one attempt at the agent's `deliver` hook. Returns the wait before the next, if there is to be one. */
  timeboxDeliver(request: { run: RunKey; agent: string; retryForMs: number }): Promise<{ retryInMs?: number }>;
}
