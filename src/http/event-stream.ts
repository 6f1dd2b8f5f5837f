import { setImmediate } from 'node:timers/promises';
import type { Context } from 'hono';
import { streamSSE, type SSEStreamingApi } from 'hono/streaming';
import { parseOffset } from '../client/follow-events.ts';
import { followTree, parseTreeOffset } from '../client/follow-tree.ts';
import { isReachable } from '../client/reach-server.ts';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunSource } from '../client/run-source.ts';
import { within } from '../client/within.ts';
import { hasEnded } from '../core/run-status.ts';
import { rootMessage } from '../core/text.ts';
import { redact } from '../models/redact.ts';
import type { StreamedStatus } from './schemas.ts';

/** Proxies drop a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;
/** How often a tree's stream gives the time, and looks at the run's status. */
const PULSE_MS = 2000;

/** Sends a run's events as server-sent events, which carry on from `Last-Event-ID`. */
export async function streamEvents(context: Context, run: RunHandle<unknown>): Promise<Response> {
  const after = offsetOf(context);
  parseOffset(after);
  const { status, provisional } = await run.status();
  const gone = new AbortController();
  const events = run.events({ after, signal: gone.signal });
  const first = events.next();
  // An EventSource reconnects whenever a stream ends, until it is told that there is nothing more.
  if (status !== 'running' && !provisional && (await first).done) return context.body(null, 204);

  return streamSSE(context, async (stream) => {
    stream.onAbort(() => gone.abort());
    const keepAlive = setInterval(() => void stream.write(':\n\n'), KEEP_ALIVE_MS);
    try {
      for (let next = await first; !next.done; next = await events.next()) {
        await stream.writeSSE({ id: next.value.offset, data: JSON.stringify(next.value) });
      }
    } finally {
      clearInterval(keepAlive);
    }
  });
}

/**
 * Sends the events of a run and its children, and three named messages. `status` follows the events that had happened
 * by the start, and comes again when it tells what no event can: that a worker or the store is away or back, or how the
 * run ended. `time` is the server's clock, and shows that the stream is alive. `failure` says why the stream is about
 * to close.
 */
export async function streamTree(context: Context, source: RunSource): Promise<Response> {
  const from = parseTreeOffset(offsetOf(context));
  const first = await readStatus(source);

  return streamSSE(context, async (stream) => {
    const over = new AbortController();
    const { signal } = over;
    stream.onAbort(() => over.abort());
    const { send, untilSent } = gatheringWrites(stream);
    const sendTime = (): void => send('event: time', Date.now());
    const pulse = setInterval(sendTime, PULSE_MS);
    const [caughtUp, logEnded] = [latch(), latch()];

    async function sendStatuses(): Promise<void> {
      await caughtUp.opened;
      for await (const status of followStatus(source, { first, logEnded: logEnded.opened, signal })) {
        send('event: status', status);
      }
    }

    try {
      sendTime();
      const following = followTree(source, from, {
        signal,
        onCaughtUp: caughtUp.open,
        onEvent(event) {
          send(`id: ${event.offset}`, event);
          if (event.type === 'run_ended' && event.path === '') logEnded.open();
        },
      });
      await Promise.all([following.then(caughtUp.open), sendStatuses()]);
    } catch (error) {
      send('event: failure', redact(rootMessage(error)));
    } finally {
      over.abort();
      clearInterval(pulse);
      await untilSent();
    }
  });
}

/**
 * Yields `first`, and then a new status whenever the run ends, or a worker, Temporal or the store goes away or comes
 * back. It stops after the final one.
 */
async function* followStatus(
  source: RunSource,
  { first, logEnded, signal }: { first: StreamedStatus; logEnded: Promise<true>; signal: AbortSignal },
): AsyncGenerator<StreamedStatus, void> {
  const standingOf = (run: StreamedStatus): string =>
    JSON.stringify([run.status, run.provisional, run.workerUnavailable, run.temporalUnavailable, run.storeError]);
  let given = first;
  let wake: Promise<unknown> = logEnded;
  yield first;

  while (!hasEnded(given) || given.provisional) {
    if (await within(PULSE_MS, wake)) wake = new Promise(() => {});
    if (signal.aborted) return;
    let status = await readStatus(source);
    // A worker that is busy, or that has just moved the run on, can miss one query.
    if (status.workerUnavailable && !given.workerUnavailable) status = await readStatus(source);
    if (standingOf(status) !== standingOf(given)) yield (given = status);
  }
}

async function readStatus(source: RunSource): Promise<StreamedStatus> {
  const status = await source.status();
  return status.workerUnavailable && !(await isReachable(source.client))
    ? { ...status, temporalUnavailable: true }
    : status;
}

/**
 * Sends the messages that come together in one write. A long run opens with thousands, and a write for each is slow.
 */
function gatheringWrites(stream: SSEStreamingApi): {
  send(this: void, field: string, data: unknown): void;
  untilSent(this: void): Promise<unknown>;
} {
  const unsent: string[] = [];
  let sent: Promise<unknown> = Promise.resolve();
  return {
    send(field, data) {
      if (unsent.push(`${field}\ndata: ${JSON.stringify(data)}\n\n`) > 1) return;
      sent = sent.then(() => setImmediate()).then(() => stream.write(unsent.splice(0).join('')));
    },
    untilSent: () => sent,
  };
}

function offsetOf(context: Context): string | undefined {
  return context.req.header('Last-Event-ID') || context.req.query('after');
}

function latch(): { opened: Promise<true>; open(this: void): void } {
  let open!: () => void;
  const opened = new Promise<true>((resolve) => (open = () => resolve(true)));
  return { opened, open };
}
