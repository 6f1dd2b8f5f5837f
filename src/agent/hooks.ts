import type { LanguageModelV3Message } from '@ai-sdk/provider';
import type { RunResult } from '../core/run-status.ts';

/** What a hook is given, after its run has ended. */
export interface HookContext<Output = unknown, Context = any> {
  result: RunResult<Output>;
  /** The `context` that the run was given. */
  context: Context;
  /** Aborts at the agent's `hookTimeout`, and when its worker stops. */
  abortSignal: AbortSignal;
  transcript(this: void): Promise<LanguageModelV3Message[]>;
  /** Waits, but rejects as soon as `abortSignal` aborts. */
  sleep(this: void, ms: number): Promise<void>;
}

/** In the order in which they run. */
export const HOOK_NAMES = ['onComplete', 'cleanup'] as const;

export type HookName = (typeof HOOK_NAMES)[number];

/** How a hook went. `unknown` means that its worker died while it ran. */
export interface HookOutcome {
  state: 'running' | 'finished' | 'failed' | 'timed_out' | 'unknown';
  error?: string;
}

/** The files that a run and its children have saved. */
export interface ArtifactReader {
  list(): Promise<string[]>;
  read(name: string): Promise<Uint8Array | undefined>;
}
