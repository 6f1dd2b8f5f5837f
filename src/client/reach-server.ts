// Tells a server that is slow from one that is gone. Temporal's client retries a dead server for 20 s and waits for a
// paused one for ever, and a plain timeout would also fail the long polls and the slow requests of a healthy one.
import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Connection } from '@temporalio/client';
import { TimeboxError } from '../core/errors.ts';
import { grpcCodeOf, isTemporalError } from './temporal-errors.ts';
import { within } from './within.ts';

/**
 * How long the server may be silent before a caller gives up on it. That depends on what the caller can fall back on:
 * an answer, a record, or nothing.
 */
export const SILENCE_MS = { withAnswer: 200, withRecord: 750, withNothing: 5000 };

/** The first ping is sent only once a request has taken `least`. Later pings are further apart, up to `most`. */
const PING_AFTER_MS = { least: 100, most: 1000 };
const PING_TIMEOUT_MS = 10_000;
/** gRPC's CANCELLED, DEADLINE_EXCEEDED, RESOURCE_EXHAUSTED and UNAVAILABLE. */
const OUTAGE_CODES = new Set<number | undefined>([1, 4, 8, 14]);

/** Callers that ask at about the same time share a ping, so that a slow server is not made slower. */
const pings = new WeakMap<Client, { sentAt: number; answered: Promise<true> }>();

/** Whether Temporal answers within a second. It tells an outage of the server from one of a run's worker. */
export async function isReachable(client: Client): Promise<boolean> {
  return (await within(1000, ping(client))) ?? false;
}

/** Resolves once the server has answered a request that costs it nothing. If it does not, this stays pending. */
export function ping(client: Client): Promise<true> {
  const latest = pings.get(client);
  if (latest && performance.now() - latest.sentAt < PING_AFTER_MS.least) return latest.answered;

  const send = (): Promise<unknown> =>
    client.withDeadline(Date.now() + PING_TIMEOUT_MS, () => client.workflowService.getSystemInfo({}));
  const answered = new Promise<true>((resolve) => {
    // The signal of the caller that happens to send the ping must not cancel it for the others.
    client.withAbortSignal(new AbortController().signal, send).then(
      () => resolve(true),
      (error: unknown) => grpcCodeOf(error) !== undefined && !isOutage(error) && resolve(true),
    );
  });
  pings.set(client, { sentAt: performance.now(), answered });
  return answered;
}

/**
 * Waits for a request for as long as the server answers pings. `silenceMs` is called only once a ping is late.
 *
 * @throws TimeboxError `server_unreachable` if the server is silent for that long, or the request fails for an outage.
 */
export async function whileReachable<Value>(
  client: Client,
  request: () => Promise<Value>,
  silenceMs: () => number | Promise<number> = () => SILENCE_MS.withNothing,
): Promise<Value> {
  const settled = new AbortController();
  // Temporal's client leaves a listener on the signal for every request.
  setMaxListeners(0, settled.signal);
  const { address } = (client.connection as Partial<Connection>).options ?? {};

  async function watch(): Promise<never> {
    for (let pauseMs = PING_AFTER_MS.least; ; pauseMs = Math.min(2 * pauseMs, PING_AFTER_MS.most)) {
      await sleep(pauseMs, undefined, { signal: settled.signal });
      const answered = ping(client);
      if (await within(SILENCE_MS.withAnswer, answered)) continue;
      settled.signal.throwIfAborted();
      if (!(await within((await silenceMs()) - SILENCE_MS.withAnswer, answered))) throw unreachableError(address);
    }
  }

  try {
    return await Promise.race([client.withAbortSignal(settled.signal, request), watch()]);
  } catch (error) {
    if (isOutage(error)) throw unreachableError(address, error);
    throw isTemporalError(error, 'ServiceError') && isUnreachable(error.cause) ? error.cause : error;
  } finally {
    settled.abort();
  }
}

export function unreachableError(address: string | undefined, cause?: unknown): TimeboxError {
  const isNamed = Boolean(process.env.TEMPORAL_ADDRESS);
  const fix = isNamed ? 'Check TEMPORAL_ADDRESS, or unset it to use a local server.' : 'Try again.';
  const message = `Cannot reach Temporal${address ? ` at ${address}` : ''}. ${fix}`;
  return new TimeboxError('server_unreachable', message, { cause });
}

export function isUnreachable(error: unknown): boolean {
  return error instanceof TimeboxError && error.code === 'server_unreachable';
}

/** Whether a request failed in a way that says nothing of the request, and may be sent again. */
export function isOutage(error: unknown): boolean {
  const cause = isTemporalError(error, 'ServiceError') ? error.cause : error;
  return OUTAGE_CODES.has(grpcCodeOf(cause));
}
