import { TimeboxError } from '../../core/errors.ts';
import type { RunResult } from '../../core/run-status.ts';

export const EXIT = {
  completed: 0,
  failed: 1,
  usage: 2,
  interrupted: 3,
  /** As `timeout(1)` has it. */
  deadline: 124,
  cancelled: 130,
  /** By SIGTERM, with the run left unfinished. */
  stopped: 143,
} as const;

const USAGE_ERRORS = new Set(['invalid_input', 'unknown_run', 'run_state', 'untrusted_launch']);

export function exitCodeOfResult({ status, reason }: RunResult<unknown>): number {
  return reason === 'max_wall_clock_exceeded' ? EXIT.deadline : EXIT[status];
}

export function exitCodeOfError(error: unknown): number {
  return error instanceof TimeboxError && USAGE_ERRORS.has(error.code) ? EXIT.usage : EXIT.failed;
}
