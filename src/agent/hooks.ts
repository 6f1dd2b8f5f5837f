import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { RunResult } from '../core/run-status.ts';

/** What a hook is given, after its run has ended. */
export interface HookContext<Output = unknown, Context = any> {
  /** How the run ended. */
  result: RunResult<Output>;
  /** The `context` that the run was given. */
  context?: Context;
  /** Aborts at the agent's `hookTimeout`, and when its worker stops. */
  abortSignal: AbortSignal;
  /** Reads the run's whole conversation. */
  transcript(this: void): Promise<LanguageModelV3Message[]>;
  /** Waits, but rejects as soon as `abortSignal` aborts. */
  sleep(this: void, ms: number): Promise<void>;
}

/** What `deliver` is given at each attempt. */
export interface DeliveryContext<Output = unknown, Context = any> extends Required<HookContext<Output, Context>> {
  /** The same for every attempt at this run's delivery, and for no other run. The receiver drops repeats by it. */
  idempotencyKey: string;
  /** Counts from 1. */
  attempt: number;
  /** Ends the delivery as `gave_up`, for a failure that no retry would mend. It throws. */
  giveUp(this: void, reason: string | Error): never;
}

/** The hooks that run one after the other, in this order. `deliver` runs beside them. */
export const HOOKS_IN_TURN = ['onComplete', 'cleanup'] as const;

export const HOOK_NAMES = [...HOOKS_IN_TURN, 'deliver'] as const;

export type HookName = (typeof HOOK_NAMES)[number];

/** How a hook went. `unknown` means that its worker died while it ran. `deliver` is `running`, `retrying`, `finished` or `gave_up`. */
export interface HookOutcome {
  state: 'running' | 'finished' | 'failed' | 'timed_out' | 'unknown' | 'retrying' | 'gave_up';
  /** For `deliver`, that of the latest attempt that failed, until one succeeds. */
  error?: string;
  /** How many attempts at `deliver` have begun. The fields below are for `deliver` too, and are ISO instants. */
  attempts?: number;
  lastAttemptAt?: string;
  /** Set while it is `retrying`. */
  nextAttemptAt?: string;
  /** An attempt that fails after this is the last. */
  retryUntil?: string;
}

/** The files that a run and its children have saved. */
export interface ArtifactReader {
  /** Their names. */
  list(): Promise<string[]>;
  /** Returns `undefined` if no file has this name. */
  read(name: string): Promise<Uint8Array | undefined>;
}
