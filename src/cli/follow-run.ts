import { setTimeout as sleep } from 'node:timers/promises';
import type { RunHandle } from '../client/run-handle.ts';
import { TimeboxError } from '../core/errors.ts';
import type { RunResult } from '../core/run-status.ts';
import { rootMessage } from '../core/text.ts';
import type { Host } from '../host/host.ts';
import { onInterrupts } from './interrupts.ts';
import { commandLine } from './output/command-line.ts';
import { EXIT } from './output/exit-codes.ts';
import { showProgress } from './output/progress.ts';
import { showHooks, showResult, writeOutFile } from './output/result.ts';
import { note } from './output/terminal.ts';

/** A result can overtake the run's last events. One that is provisional has none to wait for. */
const LAST_EVENTS_TIMEOUT_MS = 1000;

interface FollowOptions {
  json?: boolean;
  outFile?: string;
  /** Set when the run's worker is elsewhere, so that its hooks do not need this process. */
  isOnlyWatched?: boolean;
}

/**
 * Shows a run's progress and then its result, and stays for its hooks. SIGTERM leaves the run for `attach`. The signals
 * are taken before `begin` is called, so that none falls between the run's start and its being followed.
 */
export async function followRun(
  { runs, connected }: Host,
  begin: () => Promise<RunHandle<unknown>>,
  { json, outFile, isOnlyWatched }: FollowOptions,
): Promise<void> {
  const terminated = new Promise<undefined>((resolve) => process.on('SIGTERM', () => resolve(undefined)));
  const beginning = begin();
  let result: RunResult<unknown> | undefined;
  takeInterrupts(beginning, () => result !== undefined);
  const run = await beginning;

  const watching = new AbortController();
  const isLive = process.stderr.isTTY && process.env.TERM !== 'dumb';
  const onEvent = isLive ? (await import('./live/live-view.ts')).showLiveView(run, watching.signal) : undefined;
  const progress = showProgress(runs, run.id, { signal: watching.signal, onEvent });
  try {
    result = await Promise.race([run.result(), terminated]);
    if (result && !result.provisional) await Promise.race([progress, sleep(LAST_EVENTS_TIMEOUT_MS)]);
  } finally {
    watching.abort();
  }
  if (result) {
    showResult(result, json);
    if (outFile !== undefined) await writeOutFile(outFile, run, result);
    if (!isOnlyWatched) await Promise.race([showHooks(run, result, connected), terminated]);
    return;
  }

  note(`Stopped. The run is unfinished, and any budget runs on. To carry it on: ${commandLine('attach', run.id)}`);
  process.exitCode = EXIT.stopped;
}

/** The first Ctrl-C asks for the answer, the second cancels, and the third leaves. */
function takeInterrupts(beginning: Promise<RunHandle<unknown>>, isOver: () => boolean): void {
  const leave = (): never => process.exit(EXIT.cancelled);
  let isWaitingForHooks = false;

  function send(control: 'finish' | 'cancel', message: string): void {
    if (isWaitingForHooks) leave();
    isWaitingForHooks = isOver();
    if (isWaitingForHooks) return note('The run has ended. Press Ctrl-C again to leave at once.');
    note(message);
    beginning
      .then((run): Promise<unknown> => run[control]())
      .catch((error: unknown) => {
        const hasEnded = error instanceof TimeboxError && error.code === 'run_state';
        if (!hasEnded) note(`Cannot ${control} the run: ${rootMessage(error)}`);
      });
  }

  onInterrupts([
    () => send('finish', 'Asking for the answer now. Press Ctrl-C again to cancel.'),
    () => send('cancel', 'Cancelling. Press Ctrl-C again to leave at once.'),
    leave,
  ]);
}
