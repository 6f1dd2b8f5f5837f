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
  /** The call gives way at this instant, unless it is streaming the answer. */
  yieldAt?: number;
  /** About how long the request is. For a compaction, how long it may be. */
  contextTokens: number;
  /** After an overflow: how many characters of material and of earlier phases' reports it may have. */
  room?: number;
  /** What this model has needed earlier in the run. */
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
  /** Set on a call's second activity, which may wait for a rate limit. The model's timeout counts from the wait's end. */
  afterWait?: { timeoutMs: number };
  /** 2 for that activity. */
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

/** What a draft, or a reply that ends the work, amounts to. `isDone` is false for a hand-over summary. */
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

/** What an activity returns when another has taken its place as the one that waits for a call. */
export interface Joined {
  type: 'joined';
}

/** `call` is a model call's number, whose `attempt` is 2 if it waits for a rate limit and otherwise 1, or a tool call's id. */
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
  /** Until this instant an earlier activity attends the call, so its worker need give no other sign of life. */
  attendedUntil?: number;
}

/** What a run tells its parent. */
export type ChildResult = RunResult<unknown> & Pick<RunTexts, 'handover'> & Pick<RunState, 'answeredBy'>;

/** The prompt for a phase. */
export interface Brief {
  text: string;
  /** Where it has the reports of earlier phases. The rest is what the user said. */
  reports?: Span[];
  /** Set when the agent's `repeat` was asked, and did not say to go on. */
  isDeclined?: boolean;
  warnings?: string[];
}

/** The activities that a worker registers. The names carry a prefix because they share a worker with its host's. */
export interface Activities {
  /** Fixes the agent's instructions and tools in the record, and copies in the run that it `resumes`. */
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
  /** The outcome that the record has for a call. It writes nothing, so it is safe as a local activity, as are the next two. */
  timeboxReadOutcome(request: { run: RunKey; id: CallId }): Promise<CallOutcome | null>;
  /** What a model call has used that gave no outcome, or `null` if its request was not sent. */
  timeboxReadCallUsage(request: { run: RunKey; id: CallId }): Promise<Usage | null>;
  /** What a child that was cut would have told its parent, by its record. */
  timeboxReadChild(request: { runId: string; deadline: number | null; now: number }): Promise<ChildResult | null>;
  /** Looks in the record for the reply to a call whose activity never reported. */
  timeboxRecoverModelCall(request: { tail: LogTail; call: number }): Promise<ModelOutcome | null>;
  /** The same for a tool call. After `not_started`, that attempt can no longer start unless the tool is idempotent. */
  timeboxRecoverToolCall(request: {
    tail: LogTail;
    id: string;
    attempt: number;
  }): Promise<ToolOutcome | 'started' | 'not_started'>;
  /**
   * Gives the prompt for a phase: the task, and what the phases before it handed over. An earlier release asks without
   * `givesBrief`, and its histories hold the text alone.
   */
  timeboxBriefPhase(request: {
    tail: LogTail;
    givesBrief?: true;
    /** For a phase of a later round: what the agent's `repeat` is to be asked about. */
    repeat?: { agent: string; round: number; phase: string; deadline: number | null; now: number };
  }): Promise<Brief | string>;
  timeboxWriteLog(request: { tail: LogTail }): Promise<void>;
  /** Makes the draft of the phase that is run `phaseId` the run's own. Returns `null` if it is no answer for the run. */
  timeboxAdoptDraft(request: {
    tail: LogTail;
    agent: string;
    phaseId: string;
    phase: string;
    /** The phase's answer, if that is to be the draft. */
    answer?: RunTexts;
    now: number;
  }): Promise<(RunTexts & { warnings?: string[] }) | null>;
  /** Writes the report and the end of the log. Returns the partial work that is pointed to, and a hand-over if asked. */
  timeboxSealRecord(
    request: { tail: LogTail; agent: string; handOver?: boolean } & Partial<PartialWork>,
  ): Promise<RunTexts & { warnings?: string[] }>;
  /** Seals the record too, and says how to watch the hooks: a run that never opened has no policy to go by. */
  timeboxPrepareHooks(request: {
    tail: LogTail;
    agent: string;
  }): Promise<Pick<Policy, 'heartbeatTimeoutMs'> & { retryDeliveryForMs?: number }>;
  timeboxRunHooks(request: { runId: string; agent: string }): Promise<void>;
  /** Makes one attempt at the agent's `deliver` hook. Returns the wait before the next, if there is to be one. */
  timeboxDeliver(request: { run: RunKey; agent: string; retryForMs: number }): Promise<{ retryInMs?: number }>;
}
