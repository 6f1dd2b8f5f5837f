// Errors that an agent's code throws where no call can catch them. Only Timebox's own processes use this: a program that
// embeds the library keeps its own handlers.
import { createRequire } from 'node:module';
import { inspect } from 'node:util';
import { callScope } from '../agent/call-scope.ts';
import type { Activities } from '../contract/activities.ts';
import { TimeboxError } from '../core/errors.ts';
import { clip, quote, rootMessage } from '../core/text.ts';
import { redact } from '../models/redact.ts';

/** How every report of a stray error begins. */
export const STRAY_ERROR = 'Unhandled error';

const REPORTS_PER_MINUTE = 5;
const MESSAGE_LENGTH = 500;
const ACTIVITY_SOURCES: Partial<Record<string, string>> = {
  timeboxCallModel: 'a model call',
  timeboxRunHooks: 'a hook',
  timeboxDeliver: 'a hook',
} satisfies Partial<Record<keyof Activities, string>>;

interface StrayErrorHandlers {
  /** Gets a message with no key in it. */
  report(this: void, message: string): void;
  /** Must end the process. */
  onFatal(this: void, error: Error): void;
}

/**
 * Keeps one run's forgotten `await`, or a throw from its timer, from ending the process that all runs share. Two kinds of
 * error stay fatal: the failure of a worker, whose runs would otherwise wait unseen, and an exception from outside every
 * activity, which may have left Timebox or Temporal half way through its own work.
 */
export function outliveStrayErrors({ report, onFatal }: StrayErrorHandlers): void {
  const reported = new Map<string | undefined, { since: number; count: number }>();

  function reportUnlessFlood(error: unknown, source: string | undefined): void {
    const now = performance.now();
    const last = reported.get(source);
    const minute = last && now - last.since < 60_000 ? last : { since: now, count: 0 };
    reported.set(source, minute);
    const from = source === undefined ? '' : ` in ${source}`;
    if (++minute.count <= REPORTS_PER_MINUTE) report(`${STRAY_ERROR}${from}: ${describe(error)}`);
    else if (minute.count === REPORTS_PER_MINUTE + 1) report(`${STRAY_ERROR}s${from} are left out for up to a minute.`);
  }

  process.on('unhandledRejection', (error) => {
    if (error instanceof TimeboxError && error.code === 'worker_failed') onFatal(error);
    else reportUnlessFlood(error, currentSource());
  });
  process.on('uncaughtException', (error) => {
    const source = currentSource();
    if (source === undefined) onFatal(error instanceof TimeboxError ? error : new Error(describe(error)));
    else reportUnlessFlood(error, source);
  });
}

/** Node calls the handlers in the async state of the code that failed, and that tells whose code it was. */
function currentSource(): string | undefined {
  const toolName = callScope.getStore()?.toolName;
  if (toolName !== undefined) return `tool ${quote(toolName)}`;
  // Loaded late, so that the command's help and usage errors do not wait for Temporal.
  const temporal = createRequire(import.meta.url)('@temporalio/activity') as typeof import('@temporalio/activity');
  const activityType = temporal.asyncLocalStorage.getStore()?.info.activityType;
  return activityType && (ACTIVITY_SOURCES[activityType] ?? "an agent's code");
}

/** It must not throw, whatever was thrown: an error in a handler of these errors ends the process. */
function describe(error: unknown): string {
  try {
    const isPlain = error instanceof Error || typeof error === 'string';
    const message = clip(redact(isPlain ? rootMessage(error) : inspect(error)), MESSAGE_LENGTH);
    const frames = error instanceof Error ? error.stack?.match(/(?<=^ +)at .*:\d+\)?$/gm) : undefined;
    const frame = frames?.find((line) => !/\bnode(?::|_modules)/.test(line));
    return frame === undefined ? message : `${message} [${clip(redact(frame), MESSAGE_LENGTH)}]`;
  } catch {
    return 'a value that cannot be shown';
  }
}
