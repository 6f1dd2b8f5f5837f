import { TimeboxError } from '../core/errors.ts';
import type { RunResult } from '../core/run-status.ts';
import { quote } from '../core/text.ts';

/** A run ended with no answer. `code` is its reason, and `result` holds what it had done. */
export class AgentRunError extends TimeboxError {
  override readonly name: string = 'AgentRunError';
  readonly result: RunResult<unknown>;

  constructor(result: RunResult<unknown>, message: string) {
    super(result.reason ?? result.status, message);
    this.result = result;
  }
}

/** A run was cut off at its deadline. Like the platform's own timeouts, it has the name `TimeoutError`. */
export class AgentDeadlineExceededError extends AgentRunError {
  override readonly name: string = 'TimeoutError';
}

/** A run's state rules the request out: its id is taken, or it has ended. */
export class RunStateError extends TimeboxError {
  override readonly name: string = 'RunStateError';

  constructor(message: string) {
    super('run_state', message);
  }
}

/** The error to throw for a run that ended with no answer. */
export function runErrorOf(result: RunResult<unknown>): AgentRunError {
  const { runId, status, reason, error, deadline, draft } = result;
  if (reason === 'max_wall_clock_exceeded') {
    const cut = `Run ${quote(runId)} had no answer by its deadline, ${deadline}.`;
    const held = draft ? 'Its latest draft is in "result.draft".' : 'Its work so far is in "result".';
    return new AgentDeadlineExceededError(result, `${cut} ${held}${error ? ` ${error}` : ''}`);
  }
  return new AgentRunError(result, `Run ${quote(runId)} ended as ${status} (${reason}).${error ? ` ${error}` : ''}`);
}

export function unknownRun(runId: string): TimeboxError {
  return new TimeboxError('unknown_run', `There is no run ${quote(runId)}. Check the id against the list of runs.`);
}

export function takenId(runId: string): RunStateError {
  return new RunStateError(`There is already a run ${quote(runId)}. Attach to it, or use another id.`);
}
