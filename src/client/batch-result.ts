import type { RunResult } from '../core/run-status.ts';
import type { StopReason } from '../core/stop-cause.ts';
import type { BatchInput } from './batch-request.ts';
import { runErrorOf } from './run-errors.ts';

/**
 * Why an input has no run: the deadline came first, the batch was stopped, the input is invalid, or the run was
 * deleted.
 */
type NoRunReason = 'not_started' | 'stopped' | 'invalid_input' | 'removed';

/** What became of one input: an answer, a draft, or why it has neither. */
export type BatchResult<Output = string> = {
  /** The input's place in the list, from 0. */
  index: number;
  /** The input's own `id`, if it has one. */
  id: string | number | null;
  input: BatchInput;
} & Outcome<Output>;

export type Outcome<Output = unknown> =
  | { kind: 'answer'; output: Output; reason: null; error: null; run: RunResult<Output> }
  | { kind: 'draft'; output: Output; reason: StopReason; error: string; run: RunResult<Output> }
  | { kind: 'none'; output: null; reason: StopReason | NoRunReason; error: string; run: RunResult<Output> | null };

const WHY_NO_RUN = {
  not_started: "The batch's deadline came before this input's turn.",
  stopped: "The batch was stopped before this input's turn.",
  removed: 'The run that had the result has been removed.',
};

export function outcomeOfRun(run: RunResult<unknown>): Outcome {
  if (run.status === 'completed') return { kind: 'answer', output: run.output, reason: null, error: null, run };
  const reason = run.reason!;
  const cut = `There was no answer within this input's share of the time.${run.error ? ` ${run.error}` : ''}`;
  const error = reason === 'max_wall_clock_exceeded' ? cut : (run.error ?? runErrorOf(run).message);
  return run.draft
    ? { kind: 'draft', output: run.draft.output, reason, error, run }
    : { kind: 'none', output: null, reason, error, run };
}

export function outcomeWithoutRun(reason: NoRunReason, error?: string): Outcome {
  return { kind: 'none', output: null, reason, error: error ?? WHY_NO_RUN[reason as 'stopped'], run: null };
}
