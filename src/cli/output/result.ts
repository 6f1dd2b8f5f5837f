import { areHooksHeldUp, awaitHooksButNotRetries } from '../../client/after-run.ts';
import { bestText, printableText } from '../../client/best-text.ts';
import type { Connected } from '../../client/connect.ts';
import type { RunHandle } from '../../client/run-handle.ts';
import { RunSource } from '../../client/run-source.ts';
import { formatDuration } from '../../core/duration.ts';
import type { RunResult } from '../../core/run-status.ts';
import { rootMessage } from '../../core/text.ts';
import { describeCost } from '../../core/usage.ts';
import { saveAnswer } from '../../host/out-file.ts';
import { unlessServerIsLost } from '../connections.ts';
import { commandLine } from './command-line.ts';
import { EXIT, exitCodeOfResult } from './exit-codes.ts';
import { describeDraft, describeProvisional, describeState } from './status.ts';
import { note, print, printJson } from './terminal.ts';

/** Prints how a run ended, and sets the exit code. */
export function showResult(result: RunResult<unknown>, json = false): void {
  const { runId, status, error, steps, usage } = result;
  const took = formatDuration(Date.parse(result.endedAt) - Date.parse(result.startedAt));
  const cost = describeCost(usage);
  const tokens = `${usage.estimated ? 'about ' : ''}${usage.totalTokens} tokens`;
  const effort = `${steps} ${steps === 1 ? 'step' : 'steps'}, ${tokens}${cost ? `, cost ${cost}` : ''}`;
  const forced =
    status === 'completed' && result.forced ? ' The answer was forced, in a last turn with tools off.' : '';
  note(`Run ${runId} ${describeState(result)} after ${took}: ${effort}.${forced}${error ? ` ${error}` : ''}`);
  if (result.storeError) note(`The run's record cannot be written: ${result.storeError}`);
  if (result.provisional) note(`This result is provisional: ${describeProvisional(result)}`);
  if (status !== 'completed')
    note(`${describeText(result)} To see the work so far: ${commandLine('transcript', runId)}`);
  // A resumed run has no deadline unless it is given one, so the hint for a run that had a deadline gives one.
  const resume = commandLine(result.deadline ? 'resume --budget 10m' : 'resume', runId);
  if (status === 'interrupted') note(`To go on from it: ${resume}`);

  process.exitCode = exitCodeOfResult(result);
  const text = printableText(result);
  if (json) printJson(result);
  else if (text !== undefined) print(text);
}

/** On failure it prints the reason and sets the exit code, and does not throw. */
export async function writeOutFile(path: string, run: RunHandle<unknown>, result: RunResult<unknown>): Promise<void> {
  try {
    note((await saveAnswer(path, run, result)) ? `Saved to ${path}.` : `There is no text, so ${path} is not written.`);
  } catch (error) {
    note(`${rootMessage(error)} To save it elsewhere: ${commandLine('attach', result.runId, '--out', 'FILE')}`);
    process.exitCode = EXIT.failed;
  }
}

function describeText(result: RunResult<unknown>): string {
  switch (bestText(result)?.kind) {
    case 'summary':
      return "The text is the model's hand-over summary.";
    case 'draft':
      return `The text is a draft, ${describeDraft(result)}.`;
    case 'truncated':
      return 'The text is partial: it is the start of an answer that was truncated.';
    case 'partial':
      return 'The text is partial.';
    case 'work':
      return 'There is no answer. The text is partial: it is what the model last said, and what its tools found.';
    default:
      return 'There is no answer.';
  }
}

const QUIET_WAIT_MS = 1000;

/** Waits for an ended run's hooks, which their own timeouts bound, and names those that did not finish. It waits for no retry of a delivery. */
export async function showHooks(
  run: RunHandle<unknown>,
  result: RunResult<unknown>,
  connected: Connected,
): Promise<void> {
  if (areHooksHeldUp(result)) return;
  const slow = setTimeout(() => note("Waiting for the agent's hooks."), QUIET_WAIT_MS);
  const waiting = awaitHooksButNotRetries(new RunSource(connected.client, connected.store, run.id));
  const undelivered = await unlessServerIsLost(connected, waiting).finally(() => clearTimeout(slow));
  if (undelivered === undefined)
    return note(`Temporal does not answer. To run any hooks that are left: ${commandLine('attach', run.id)}`);
  for (const [name, { state, error }] of Object.entries(await run.hooks())) {
    if (state !== 'finished') note(`Hook ${name}: ${state}.${error ? ` ${error}` : ''}`);
  }
  for (const id of undelivered) note(`Run ${id} is not delivered yet. To try again: ${commandLine('attach', run.id)}`);
}
