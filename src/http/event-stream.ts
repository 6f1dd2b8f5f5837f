import type { Context } from 'hono';
import { streamSSE } from 'hono/streaming';
import { parseOffset } from '../client/follow-events.ts';
import type { RunHandle } from '../client/run-handle.ts';

/** Proxies drop a connection that is silent for long. */
const KEEP_ALIVE_MS = 15_000;

/** Sends a run's events as server-sent events, which carry on from `Last-Event-ID`. */
export async function streamEvents(context: Context, run: RunHandle<unknown>): Promise<Response> {
  const after = context.req.header('Last-Event-ID') || context.req.query('after');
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
