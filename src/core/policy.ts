import type { Allowance, Prices } from './allowance.ts';

/**
 * The settings of an agent that the workflow's decisions depend on. They are read once, as the run opens, and hold for
 * the whole run. A field that is absent turns its feature off.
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
   * Set when a call may outlast its activity, and the workflow looks in the record for an outcome that was not reported
   * in time. It is absent in a run that the first release opened, since such a run's history has no such steps and must
   * still replay.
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
  /** A model that keeps failing is tried after its fallbacks for at most this many steps in a row. */
  longestRestSteps: 15,
  /**
   * How often a model is asked again after a reply that went past the size limit. Such a reply is slow and expensive.
   */
  runawayRetries: 1,
  /** For `reserve: 'auto'`. */
  reserve: {
    /** A long report, of some 3,500 words. */
    answerTokens: 5000,
    /** What such a report takes a hosted model, at 40 tokens a second. */
    leastMs: 120_000,
    /** A longer run has more to report. */
    leastShare: 0.05,
    /**
     * How many times a draft's duration is reserved. The answer is longer than a draft, and two replies to one request
     * often differ twofold in time.
     */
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
    /** The time that a later draft needs, as a multiple of the slowest draft so far. */
    overLastDraft: 1.5,
    shareOfLastPhase: 0.5,
  },
};

export type Tuning = typeof TUNING;

/** The constants for a run of rounds. They are copied into its history in the same way as `TUNING`. */
export const ROUND_TUNING = {
  /** A round starts only if this multiple of the previous round's time, tokens and cost is left. */
  overLastRound: 1.25,
  leastMs: 10_000,
  /**
   * A later round holds back this multiple of what its last phase took before, but at most `mostForAnswer` of the time
   * left.
   */
  overLastAnswer: 1.5,
  mostForAnswer: 0.8,
  /** The least length of an answer, as a share of that of the answer which it replaces. */
  leastLength: 0.5,
};

/** On a worker with few runs, a call whose worker has been silent for this long is taken for lost. */
export const USUAL_HEARTBEAT_TIMEOUT_MS = 5000;

/** Settings that a run's input may give, which override the agent's own. */
export interface RunSettings {
  /** In milliseconds. */
  reserve?: number | 'auto' | false;
  countdown?: boolean;
  draft?: boolean | 'auto';
}

/** Where a message that follows tool results goes: in a user message of its own, or at the end of the last result. */
export type MessagePlacement = 'user' | 'tool-result';
