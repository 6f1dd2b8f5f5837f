import { CONTROL } from '../contract/names.ts';
import type { Control } from '../core/control.ts';
import { TimeboxError } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { isOpen } from './run-description.ts';
import { RunStateError } from './run-errors.ts';
import type { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';

/** Long enough for a dead worker's runs to pass to a live one. */
const UPDATE_TIMEOUT_MS = 15_000;

/** Sends a control as a workflow update, and gives the run's status just after it. */
export async function sendControl({ client, runId }: RunSource, control: Control): Promise<RunStatus<unknown>> {
  try {
    return await client.withDeadline(Date.now() + UPDATE_TIMEOUT_MS, () =>
      client.workflow.getHandle(runId).executeUpdate<RunStatus<unknown>, [Control]>(CONTROL, { args: [control] }),
    );
  } catch (error) {
    if (isTemporalError(error, 'WorkflowUpdateRPCTimeoutOrCancelledError')) {
      const message = `No worker answered for run ${quote(runId)}. Attach to it or start one, then check its status: the request may yet apply.`;
      throw new TimeboxError('worker_unavailable', message);
    }
    if (!(isTemporalError(error, 'WorkflowUpdateFailedError') && isTemporalError(error.cause, 'ApplicationFailure')))
      throw error;
    const { type, message } = error.cause;
    throw type === 'invalid_input' ? new TimeboxError(type, message) : new RunStateError(message);
  }
}

/** Sends something to a live run. Throws `RunStateError` if the run has ended, even as it is being sent. */
export async function whileOpen<Value>(source: RunSource, send: () => Promise<Value>): Promise<Value> {
  try {
    if (isOpen(await source.describe())) return await send();
  } catch (error) {
    if (!isTemporalError(error, 'WorkflowNotFoundError')) throw error;
  }
  const { status } = await source.status();
  throw new RunStateError(`Run ${quote(source.runId)} has already ended (${status}). Resume it, or start a new run.`);
}
