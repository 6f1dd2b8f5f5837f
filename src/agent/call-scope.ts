import { AsyncLocalStorage } from 'node:async_hooks';
import type { Clock } from './clock.ts';

/** The time that a model or tool call runs in. */
export interface CallScope {
  /** Agrees with Temporal's clock, whatever the machine's says. */
  clock: Clock;
  abortSignal: AbortSignal;
  /** Set for a tool call. */
  toolName?: string;
  /** Time left for the run's work. */
  remainingMs(this: void): number;
  /** Time until `abortSignal` aborts. */
  callRemainingMs(this: void): number;
}

/** Holds the scope of the call in progress, for code that is given no argument by which to reach it. */
export const callScope = new AsyncLocalStorage<CallScope>();

/**
 * The time left for the work of the run that is calling: for model wrappers, middleware and code deep inside a tool.
 * `Infinity` without a deadline, and outside a run.
 */
export function remainingMs(): number {
  return callScope.getStore()?.remainingMs() ?? Infinity;
}
