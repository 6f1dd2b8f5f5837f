import type { TimeBounds } from './budget.ts';
import type {
  AttemptFailure,
  Draft,
  EventOf,
  Lineage,
  Purpose,
  QueuedMessage,
  RateLimitWait,
  RequestedCall,
  ToolResultState,
  Unfinished,
} from './events.ts';
import type { Workaround } from './model-failure.ts';
import type { Policy, RunSettings } from './policy.ts';
import type { Stage, StopCause } from './stop-cause.ts';
import { clip } from './text.ts';
import { NO_USAGE, type Usage } from './usage.ts';

type OpenState = 'queued' | 'awaiting_approval' | 'running';

export interface ToolCallStatus {
  id: string;
  name: string;
  state: OpenState | ToolResultState;
  /** For a sub-agent or a phase: its own run. */
  runId?: string;
  /** Set when that run's answer was forced. */
  forced?: true;
  /** Set when a later round's answer was too short to replace the one before it. */
  setAside?: true;
}

export interface OpenCall extends RequestedCall {
  id: string;
  state: OpenState;
  /** When its wait for approval times out. */
  expiresAt?: number;
  decision?: { approved: boolean; reason?: string };
}

/**
 * A tool call whose result a status may show. `text` is set for a child's report, which has no file in the parent's
 * record.
 */
export interface Finding {
  id: string;
  tool: string;
  text?: string;
}

/** How long a run's model calls have taken. */
export interface Latency {
  calls: number;
  sumOfLogs: number;
  slowestMs: number;
  /**
   * The model's speed of writing. A call's time also holds its wait for the first token, so every call understates the
   * speed, and the fastest call comes nearest.
   */
  tokensPerSecond?: number;
  /** The longest that a draft has taken. */
  draftMs?: number;
}

const NO_LATENCY: Latency = { calls: 0, sumOfLogs: 0, slowestMs: 0 };

/** An attempt that gave no reply. `fallback` is 0 for the agent's own model. */
export type FailedAttempt = AttemptFailure & { at: number; fallback: number };

/** By model: in how many calls in a row it has failed while another model replied, and the step of the latest. */
export type Misses = Record<number, { count: number; step: number }>;

export interface Spending {
  ms: number;
  tokens: number;
  cost: number;
}

/** Where a run of rounds stands. */
export interface Round {
  number: number;
  /** The index of the latest phase to start. */
  phase: number;
  /** What the run had spent as this round started, and as that phase did. */
  from: Spending;
  phaseFrom: Spending;
  /** Whether the user has said something that no last phase has seen. */
  hasNewMessage: boolean;
  /**
   * The latest answer, with which the run completes unless it gets another: the call that gave it, and what it took.
   */
  answer?: {
    call: string;
    step: number;
    round: number;
    length: number;
    forced?: true;
    /** Set once the user has said something after it. */
    isOutdated?: true;
    ofRound: Spending;
    ofPhase: Spending;
  };
}

/**
 * Where a run's wall clock went. The parts add up to its length: an instant counts once, however many calls overlap.
 */
export type TimeSpent = Record<`${Stage}Ms`, number>;

export interface TimeAccount {
  /** State that an earlier release carried over has no `rateLimitMs`. */
  spent: Omit<TimeSpent, 'rateLimitMs'> & Partial<TimeSpent>;
  /** The instant that `spent` reaches to. */
  until: number;
  lastOutage?: { from: number; to: number };
}

/**
 * What a run's events add up to. The workflow keeps it live; a reader of the record rebuilds it. Continue-as-new
 * carries it from one release to the next, so a field that is added must be optional.
 */
export interface RunState extends TimeBounds {
  runId: string;
  agent: string;
  settings?: RunSettings;
  resumes?: string;
  lineage?: Lineage;
  labels?: Record<string, string>;
  /** The start of the prompt. */
  prompt?: string;
  policy?: Policy;

  steps: number;
  usage: Usage;
  time: TimeAccount;
  latency: Latency;
  progressAt: number;
  finishing?: boolean;
  finishAskedAt?: number;

  inbox: QueuedMessage[];
  noticed: boolean;
  /**
   * The notice is due in the last part of the time from this instant to the deadline. If the run is extended after its
   * notice, this moves to the extension, so that a new notice follows.
   */
  noticeFrom: number;
  /** Whether this step has had its countdown. */
  counted: boolean;

  /** The latest model call, and the number of the latest that replied. */
  modelCall: { number: number; purpose: Purpose; fallback: number; isOpen: boolean };
  lastReply: number;
  /** Set while the open model call waits for a rate limit. */
  rateLimitWait?: RateLimitWait & { since: number };
  /** The latest call whose reply had text. */
  lastSaid?: number;
  /** The latest tool calls that found something. */
  findings?: Finding[];
  /** The failed attempts since the last reply. */
  failures: FailedAttempt[];
  misses?: Misses;
  /** The workarounds that each model has needed, by its `fallback` number. */
  workarounds?: Record<number, Workaround[]>;
  /** The providers' addresses that have answered this run, its parents or its children, even with an error. */
  answeredBy?: string[];
  warnings?: string[];
  /** Set while the model's turn goes on after a reply. `pieces` counts the replies that an output limit has cut. */
  unfinished?: { why: Unfinished; call: number; pieces: number };
  draft?: Draft;
  /** When the latest draft was written, cut or skipped, and after which step. */
  lastDraftTry?: { at: number; step: number };
  round?: Round;
  /** How many replies in a row held no call that could run. */
  invalidReplies: number;
  invalidOutputs: number;

  /** About how long the next request will be. */
  contextTokens: number;
  /** How many requests have been too long for the model since the last step. */
  overflows: number;
  compacted: boolean;
  /** After an overflow: how many characters of material and of earlier phases' reports a request may have. */
  room?: number;

  toolCalls: ToolCallStatus[];
  /** The calls that have no result yet. */
  openCalls: OpenCall[];
  /** Set once `toolCalls` has lost its oldest entries. */
  abridged?: true;

  stop?: StopCause;
  endedAt?: number;
}

export function initialState({ type: _, context: _context, at, ...started }: EventOf<'run_started'>): RunState {
  return {
    ...started,
    startedAt: at,
    steps: 0,
    usage: NO_USAGE,
    time: openAccount(at),
    latency: NO_LATENCY,
    progressAt: at,
    finishing: started.lineage?.finishing,
    answeredBy: started.lineage?.answeredBy,
    inbox: [],
    noticed: false,
    noticeFrom: at,
    counted: false,
    modelCall: { number: 0, purpose: 'step', fallback: 0, isOpen: false },
    lastReply: 0,
    failures: [],
    invalidReplies: 0,
    invalidOutputs: 0,
    contextTokens: 0,
    overflows: 0,
    compacted: false,
    toolCalls: [],
    openCalls: [],
  };
}

function openAccount(at: number): TimeAccount {
  return { spent: { modelMs: 0, toolsMs: 0, childrenMs: 0, approvalsMs: 0, backoffMs: 0, workerMs: 0 }, until: at };
}

const SHOWN_PROMPT_LENGTH = 200;

/** As much of a prompt as a status shows. */
export function promptStart(prompt: string | null | undefined): string | undefined {
  return prompt ? clip(prompt.trim(), SHOWN_PROMPT_LENGTH) : undefined;
}

export function toolCallId(step: number, index: number): string {
  return `${step}.${index + 1}`;
}

const KEPT_TOOL_CALLS = 100;

/** Drops old tool calls, so that what Temporal holds stays small however long the run. Call it between steps. */
export function abridge(state: RunState): RunState {
  if (state.toolCalls.length <= KEPT_TOOL_CALLS) return state;
  return { ...state, toolCalls: state.toolCalls.slice(-KEPT_TOOL_CALLS), abridged: true };
}
