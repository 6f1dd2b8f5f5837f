import type { Allowance, Prices } from './allowance.ts';

/**
 * The part of an agent that the workflow decides by. It is read once, as the run opens, and holds for the run. What is
 * absent is off.
 */
export interface Policy extends RunSettings {
  maxSteps: number;
  maxConcurrentTools: number;
  /** Requests to one model for one step, the first included. */
  maxAttempts: number;
  /** Set when a run with a deadline is to retry transient failures until then, however many attempts that takes. */
  isPatient?: true;
  modelTimeoutMs: number;
  softRatio: number;
  notice: string | null;
  messagePlacement: MessagePlacement;
  /** In place of `messagePlacement`, for the countdown. */
  countdownPlacement?: MessagePlacement;
  /** The shares of the budget at which drafts are due, in place of those in `tuning`. */
  draftAt?: readonly number[];
  /** The longest that a call's worker may be silent. It is longer on a busy worker, and 0 turns heartbeats off. */
  heartbeatTimeoutMs: number;
  /** How many levels of sub-agents there may be below this run. */
  maxDepth: number;
  /** How many models there are besides the first. */
  fallbacks?: number;
  allowance?: Allowance;
  prices?: Prices;
  idleTimeoutMs?: number;
  compaction?: { contextWindow?: number };
  phases?: { agent: string; share: number; rounds?: 'first' | 'later' }[];
  /** Set when the phases may repeat. `most` is how many rounds there may be. */
  rounds?: typeof ROUND_TUNING & { most: number };
  /** What ends each message that the run itself adds for the model. */
  reminder?: string;
  /** Set when the model is told of a tool call that it has made before. */
  flagsRepeats?: true;
  /** Set when the agent has a hook. */
  hookTimeoutMs?: number;
  /** Absent in a run that the first release opened. Such a run keeps that release's rules, so that it still replays. */
  tuning?: Tuning;
  /**
   * Set when a call may outlast its activity, and the record is asked about work that was not reported by its limit. It is
   * absent in a run that the first release opened, whose history has no such steps.
   */
  savesWork?: true;
  /** Set when the run's end needs none of the agent's code, so that a local activity may store it. */
  maySealLocally?: true;
}

/**
 * The constants that decide a run's timers. Each run has a copy in its history, so a later release can change one and
 * still replay the runs that are in flight.
 */
export const TUNING = {
  /** Between attempts at a provider that is down. */
  wait: { longestMs: 60_000, shareToDeadline: 1 / 8, shareToReserve: 1 / 2, shortenedToMs: 1000, jitter: 0.25 },
  /** The most steps in a row at which a model that keeps failing is not tried first. */
  longestRestSteps: 15,
  /** How often a model is asked again after a reply that went past the limit of size. Such a reply is slow and dear. */
  runawayRetries: 1,
  /** For `reserve: 'auto'`. */
  reserve: {
    /** A long report, of some 3,500 words. */
    answerTokens: 5000,
    /** What such a report takes a hosted model, at 40 tokens a second. */
    leastMs: 120_000,
    /** A longer run has more to report. */
    leastShare: 0.05,
    /** The answer has more to say than a draft had, and two replies to one request often differ twofold in time. */
    overDraft: 3,
    leastAfterDraftMs: 45_000,
  },
  draft: {
    at: [0.2, 0.6],
    /** With a shorter budget, `'auto'` spends the time on work. */
    leastAutoBudgetMs: 5 * 60_000,
    /** The time that a first draft needs before the reserve: a share of the budget, up to a limit. */
    untriedShare: 0.1,
    untriedMs: 60_000,
    /** The time that a later draft needs. */
    overLastDraft: 1.5,
    shareOfLastPhase: 0.5,
  },
};

export type Tuning = typeof TUNING;

/** The same for a run of rounds. */
export const ROUND_TUNING = {
  /** What must be left for a round to start, of time, tokens and cost, over what the round before it took. */
  overLastRound: 1.25,
  leastMs: 10_000,
  /** What a later round holds back for its last phase, over what that took before, and up to a share of the time left. */
  overLastAnswer: 1.5,
  mostForAnswer: 0.8,
  /** The least length of an answer, as a share of that of the answer which it replaces. */
  leastLength: 0.5,
};

/** On a worker with few runs, a call whose worker has been silent for this long is taken for lost. */
export const USUAL_HEARTBEAT_TIMEOUT_MS = 5000;

/** What a run's input may set, over its agent's own. */
export interface RunSettings {
  /** In milliseconds. */
  reserve?: number | 'auto' | false;
  countdown?: boolean;
  draft?: boolean | 'auto';
}

/** Where a message that follows tool results goes: in a user message of its own, or at the end of the last result. */
export type MessagePlacement = 'user' | 'tool-result';
