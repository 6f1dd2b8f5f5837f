import { invalidInput } from '../core/errors.ts';
import type { LogEvent } from '../core/events.ts';
import { quote, rootMessage } from '../core/text.ts';
import type { CallText } from '../store/call-text.ts';
import { WriteWatch } from '../store/live-writes.ts';
import { isUnreachable } from './reach-server.ts';
import { isOpen, type Description } from './run-description.ts';
import { unknownRun } from './run-errors.ts';
import type { RunSource } from './run-source.ts';

/** The next piece of the reply that model call `call` is writing. `at` is when it was read. */
interface TextEvent {
  type: 'text';
  call: number;
  text: string;
  at: number;
}

/** Something that happened in a run. Its `offset`, given to `events({ after })`, carries on from just after it. */
export type RunEvent = (LogEvent | TextEvent) & { offset: string };

export interface FollowOptions {
  /** The `offset` of the last event that the caller has. */
  after?: string;
  signal?: AbortSignal;
}

/** How many of the log's events have been given, and how much of the text of the latest model call. */
interface Position {
  events: number;
  characters: number;
}

const POLL_MS = 100;
const DESCRIBE_EVERY_MS = 2000;

/**
 * Yields a run's events, and each model call's text between the call's start and its end. Both are read from the
 * record.
 */
export async function* followEvents(source: RunSource, options: FollowOptions): AsyncGenerator<RunEvent, void> {
  for await (const event of followEventsWithPauses(source, { ...options, withPastText: true })) {
    if (event !== 'pause') yield event;
  }
}

/**
 * Like `followEvents`, but yields `pause` each time that it has caught up. Unless `withPastText` is set, it leaves out
 * the text of the calls that were over before it started, which would cost two reads for each.
 */
export async function* followEventsWithPauses(
  source: RunSource,
  { after, signal, withPastText = false }: FollowOptions & { withPastText?: boolean },
): AsyncGenerator<RunEvent | 'pause', void> {
  let givesText = withPastText;
  const position = parseOffset(after);
  const offset = (): string => `${position.events}.${position.characters}`;
  let seen = 0;
  let writing: { call: number; text: CallText } | undefined;

  async function* newText(at: number, hasEnded: boolean): AsyncGenerator<RunEvent, void> {
    if (writing === undefined || seen < position.events) return;
    const text = (await (hasEnded ? writing.text.read() : writing.text.poll())).slice(position.characters);
    if (!text) return;
    position.characters += text.length;
    yield { type: 'text', call: writing.call, text, at, offset: offset() };
  }

  for await (const event of followLog(source, signal)) {
    if (event === 'text' || event === 'disconnected') continue;
    if (event === 'quiet') {
      givesText = true;
      yield* newText(Date.now(), false);
      yield 'pause';
      continue;
    }
    if (endsCall(event)) {
      if (givesText || position.characters > 0) yield* newText(event.at, true);
      writing = undefined;
    }
    if (event.type === 'model_call_started')
      writing = { call: event.call, text: source.record.streamedText(event.call) };
    if (++seen <= position.events) continue;
    position.events = seen;
    if (event.type === 'model_call_started') position.characters = 0;
    yield { ...withoutContext(event), offset: offset() };
  }
}

/**
 * Yields the log up to `run_ended`, and `quiet` whenever it finds nothing new. It yields `text` each time that a model
 * in this process writes more, and `disconnected` if the caller has closed its connection to Temporal.
 */
export async function* followLog(
  source: RunSource,
  signal?: AbortSignal,
): AsyncGenerator<LogEvent | 'quiet' | 'text' | 'disconnected', void> {
  const { record } = source;
  const writes = new WriteWatch(record.folder);
  try {
    let batches = await record.countBatches();
    let events: LogEvent[] | undefined = await record.readBatches(0, batches);
    let given = 0;
    let askAt = 0;
    let settledAsk: ReturnType<typeof askIfClosed> | undefined;

    while (!signal?.aborted) {
      if (events !== undefined) {
        yield* events;
        if (events.at(-1)?.type === 'run_ended') return;
        given += events.length;
      } else {
        // A terminated workflow never logs `run_ended`, so Temporal is asked whether the run is closed. The answer is
        // not awaited, so that a slow server does not hold up the run's text.
        if (Date.now() >= askAt) {
          askAt = Infinity;
          const asking = askIfClosed(source, { hasLog: batches > 0 });
          void Promise.allSettled([asking]).then(() => void (settledAsk = asking));
        }
        const answer = await settledAsk;
        if (answer) [settledAsk, askAt] = [undefined, Date.now() + DESCRIBE_EVERY_MS];
        if (answer === 'disconnected') yield answer;
        const log = typeof answer === 'object' ? await source.log(answer.closed) : [];
        if (log.at(-1)?.type === 'run_ended') return yield* log.slice(given);
        yield 'quiet';
        const until = Date.now() + POLL_MS;
        while ((await writes.next(until)) === 'text') yield 'text';
      }
      events = await record.batch(batches).read();
      if (events !== undefined) batches += 1;
    }
  } finally {
    writes.stop();
  }
}

/** A run counts as open for as long as Temporal does not say otherwise, unless nothing at all is known of it. */
async function askIfClosed(
  source: RunSource,
  { hasLog }: { hasLog: boolean },
): Promise<'open' | 'disconnected' | { closed: Description | undefined }> {
  const seen = await source.describeIfReachable().catch((error: unknown): 'disconnected' | 'unreachable' => {
    if (isUnreachable(error)) throw error;
    return rootMessage(error) === 'Channel has been shut down' ? 'disconnected' : 'unreachable';
  });
  if (seen === 'disconnected') return seen;
  // The run may have started just after Temporal said that it has no such run. Its new log must not be taken for that
  // of a run which Temporal has forgotten.
  if (seen === undefined && !hasLog) {
    if ((await source.record.countBatches()) > 0) return 'open';
    throw unknownRun(source.runId);
  }
  return seen === 'unreachable' || isOpen(seen) ? 'open' : { closed: seen };
}

/**
 * Leaves the run's context out of an event. The context is for the agent's code, and events are often passed on to
 * browsers and logs.
 */
function withoutContext(event: LogEvent): LogEvent {
  if (event.type !== 'run_started') return event;
  const { context: _, ...started } = event;
  return started;
}

function endsCall({ type }: LogEvent): boolean {
  return type === 'model_call_succeeded' || type === 'model_call_failed' || type === 'model_call_cut';
}

export function parseOffset(offset: string = '0.0'): Position {
  const [, events, characters] = /^(\d{1,9})\.(\d{1,9})$/.exec(offset) ?? [];
  if (events === undefined) throw invalidInput(`${quote(offset)} is not an offset. Give the "offset" of an event.`);
  return { events: Number(events), characters: Number(characters) };
}
