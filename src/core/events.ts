import type { Allowance, Exhausted, Prices } from './allowance.ts';
import type { ModelFailure } from './model-failure.ts';
import type { Policy, RunSettings } from './policy.ts';
import type { EndStatus, StopCause, StopReason } from './stop-cause.ts';
import type { Usage } from './usage.ts';

/** A run with an idle timeout, which is to be told of progress in itself or its children every `everyMs`. */
export interface Watcher {
  runId: string;
  everyMs: number;
}

/** What a child run takes from its parent. */
export interface Lineage {
  /** The run at the top, whose artifacts all below it share. */
  rootId: string;
  maxDepth: number;
  watchers: Watcher[];
  allowance: Allowance;
  prices?: Prices;
  /** Set when the child is to take its last turn at once. */
  finishing?: boolean;
  /**
   * The providers' addresses that have answered, so that a failure to connect to one is taken for an outage and not for
   * a typo.
   */
  answeredBy?: string[];
  reminder?: string;
  /** For a phase: where its prompt has the reports of earlier phases, which may be shortened. */
  reports?: Span[];
}

/** A part of a text, from one index up to another. */
export type Span = [from: number, to: number];

/**
 * Why a reply with no tool calls is not the end of the model's turn. The turn goes on after a provider's `pause`, and
 * after the provider's own limit on `length`. It cannot after a cap that the user set, or that a budget did.
 */
export type Unfinished = 'pause' | 'length' | 'user_cap' | Exhausted;

/** The best answer that a run had at some point of its work. */
export interface Draft {
  output: unknown;
  at: number;
  /** How many steps had been taken. */
  step: number;
  /** Set when `output` is too long for Temporal's history, and is cut short. The record has it whole. */
  abridged?: true;
}

/** How a tool call ended. `unknown` means that it was started and its effect is not known. */
export type ToolResultState = 'succeeded' | 'failed' | 'denied' | 'not_started' | 'unknown';

/** Why a call ended with no result of its own. */
export type CutReason = StopReason | 'timeout' | 'reserve' | 'finish' | 'approval_timeout' | 'tools_off';

/**
 * Only a `step` may call tools. An `answer` is forced by the reserve or by request, and a `conclusion` by `maxSteps`. A
 * `draft` is the best answer so far, after which the work goes on.
 */
export type Purpose = 'step' | 'answer' | 'conclusion' | 'draft' | 'compaction';

/** A call that is a run of its own: a sub-agent or a phase. */
export interface ChildCall {
  agent: string;
  prompt: string;
  budgetMs?: number;
  /** Of the time that the parent has left. */
  share?: number;
}

/** A tool call that a reply asked for, without its input, which stays in the record. */
export interface RequestedCall {
  name: string;
  timeoutMs: number;
  idempotent?: true;
  /** Why it cannot run, in words for the model. */
  problem?: string;
  /** Set when it needs approval. `input` is JSON, cut short if it is long. */
  approval?: { input: string; timeoutMs?: number };
  child?: ChildCall;
}

/** A failed attempt at a model call. */
export interface AttemptFailure extends Omit<ModelFailure, 'kind'> {
  kind: ModelFailure['kind'] | 'worker_lost' | Exhausted;
  /** The origin that the request went to, or the model's id if it did not go over HTTP. */
  address?: string;
  /**
   * Set when no request was made, since the provider had just refused another run's. It is not counted as an attempt.
   */
  isUnsent?: true;
  /**
   * Set on an overflow if the next request is to have only `room` characters of material and of earlier phases'
   * reports.
   */
  shorter?: { room: number; savedTokens: number };
}

/** What holds a call back: one of the options of `rateLimit`, or the slowing down after a 429. */
export type RateLimitCause = 'maxConcurrent' | 'requestsPerMinute' | 'tokensPerMinute' | '429';

/** A call's wait for a rate limit. `model` is the model's id, and `cause` is what held the call as the wait began. */
export interface RateLimitWait {
  model: string;
  cause: RateLimitCause;
}

/** A message that waits for the end of a step: the user's, the news of more time, or what is wrong with an answer. */
export interface QueuedMessage {
  kind: 'steer' | 'extension' | 'correction';
  text: string;
}

/**
 * What can happen in a run. Model calls are numbered from 1, each attempt counted. A tool call's id is its step and
 * its place in the reply, as in `3.1`. A phase is a step with one call.
 */
export type EventBody =
  | {
      type: 'run_started';
      runId: string;
      agent: string;
      deadline: number | null;
      settings?: RunSettings;
      /** The run whose conversation this one continues. */
      resumes?: string;
      lineage?: Lineage;
      labels?: Record<string, string>;
      /** For the agent's own code. A child has none here, and reads that of the run at the top. */
      context?: unknown;
      /** For a run that starts from a conversation: the name that the record has it under. */
      messages?: string;
      /** For such a run: the start of the user's last message. */
      prompt?: string;
      /** The span that the run was started in, as a W3C `traceparent`. */
      traceparent?: string;
    }
  | { type: 'agent_opened'; policy: Policy; contextTokens: number }
  | ({ type: 'message_queued' } & QueuedMessage)
  | {
      type: 'message';
      kind: 'prompt' | 'resume' | 'notice' | 'countdown' | 'carry_on' | QueuedMessage['kind'];
      text: string;
    }
  | { type: 'deadline_moved'; deadline: number }
  | { type: 'finish_requested' }
  | { type: 'model_call_started'; call: number; step: number; purpose: Purpose; fallback?: number; timeoutMs: number }
  | {
      type: 'model_call_succeeded';
      call: number;
      model: string;
      usage: Usage;
      toolCalls: RequestedCall[];
      elapsedMs: number;
      contextTokens: number;
      /** The origin that the request went to, or the model's id if it did not go over HTTP. */
      address?: string;
      unfinished?: Unfinished;
      /** Set when the reply has no text. */
      isSilent?: true;
      /**
       * The whole reply, if its activity could not store it. The worker that stores this event writes the reply to its
       * file first, and then stores the event without this field.
       */
      unstored?: unknown;
    }
  | { type: 'model_call_failed'; call: number; failure: AttemptFailure }
  /** `usage` is there if the request had been sent, and the run has prices or a budget. */
  | { type: 'model_call_cut'; call: number; reason: CutReason; usage?: Usage }
  /** A call that has started cannot be sent yet. The wait lasts until `rate_limit_passed`, or the end of the call. */
  | ({ type: 'waiting_for_rate_limit'; call: number } & RateLimitWait)
  | { type: 'rate_limit_passed'; call: number; sentAt: number }
  /** The provider has been failing `since` that instant, and is asked again at `retryAt`. */
  | { type: 'waiting_for_provider'; since: number; error: string; retryAt: number }
  /** The run goes on without a draft or a compaction that failed. */
  | { type: 'model_call_skipped'; purpose: Purpose }
  /** `writtenAt` is set when a phase wrote the draft some time before. */
  | ({ type: 'draft_written'; writtenAt?: number } & Omit<Draft, 'at'>)
  /** Something that the user should know of a provider, a tool or a callback. A run has each one once. */
  | { type: 'warning'; text: string }
  /** In a run of rounds, `round` counts from 1, and `phase` is the place in the agent's `phases`, from 0. */
  | { type: 'phase_started'; step: number; name: string; round?: number; phase?: number }
  | { type: 'approval_requested'; id: string; name: string; input: string }
  | { type: 'approval_decided'; id: string; approved: boolean; reason?: string }
  | { type: 'tool_call_started'; id: string; name: string; timeoutMs?: number; runId?: string }
  | {
      type: 'tool_call_ended';
      id: string;
      name: string;
      state: ToolResultState;
      reason?: CutReason | 'invalid_call';
      /**
       * The result's text, if the workflow wrote it, as for a call that was cut. A tool's own result is in the record.
       */
      text?: string;
      /** About how long the tool's own result is. */
      tokens?: number;
      /** What a child spent. */
      usage?: Usage;
      /** Set when a child's answer was forced. */
      forced?: true;
      /** The providers' addresses that answered a child's requests. */
      answeredBy?: string[];
    }
  /**
   * No worker worked on the run between these instants. The event is logged after the outage, when a worker is back.
   */
  | { type: 'outage'; from: number; to: number }
  | ({ type: 'run_ended'; status: EndStatus } & StopCause);

/** One entry of a run's log. The workflow makes them, so they have one order. `at` is in epoch milliseconds. */
export type LogEvent = EventBody & { at: number };

export type EventOf<Type extends LogEvent['type']> = Extract<LogEvent, { type: Type }>;

/** The fields of a `model_call_succeeded` event that come from the reply itself. */
export type ReplyFields = Omit<EventOf<'model_call_succeeded'>, 'type' | 'at' | 'call' | 'elapsedMs'>;

/** Identifies one run. */
export interface RunKey {
  runId: string;
  /** Tells this run from an earlier one with the same id. */
  startedAt: number;
}

/**
 * The end of a run's log, which may not be in the store yet. An activity stores the tail before it does its own work.
 */
export interface LogTail extends RunKey {
  /** How many batches the whole log has. */
  length: number;
  /** The last batches. A batch never changes, so writing one twice is harmless. */
  batches: LogEvent[][];
}
