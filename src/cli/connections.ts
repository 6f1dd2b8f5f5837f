import { setTimeout as sleep } from 'node:timers/promises';
import type { Connected, ConnectOptions } from '../client/connect.ts';
import type { TimeboxClient } from '../client/timebox-client.ts';
import type { Host } from '../host/host.ts';
import { note } from './output/terminal.ts';

/** A worker whose server is gone would wait for it. The local server stops by itself once this process has. */
const CLOSE_TIMEOUT_MS = 10_000;
/** How long a command that has printed its result stays for a server that answers nothing. */
const SILENCE_MS = 1000;

/** The hosts that have been waited for in vain once. */
const abandoned = new WeakSet<Host>();

/** Lends `use` a client, with no worker. If it `onlyReads`, the record can stand in for a server that is out of reach. */
export async function withRuns<Value>(
  use: (runs: TimeboxClient, connected: Connected) => Promise<Value>,
  { onlyReads = false } = {},
): Promise<Value> {
  const { connect } = await import('../client/connect.ts');
  const connecting = connect({ onProgress: note }, { isLazy: onlyReads });
  const [connected, client] = await Promise.all([connecting, import('../client/timebox-client.ts')]);
  return use(new client.TimeboxClient(connected), connected).finally(() => inTime(connected.close()));
}

/** Lends `read` a client that answers from the record when Temporal is out of reach. */
export function readRuns<Value>(read: (runs: TimeboxClient) => Promise<Value>): Promise<Value> {
  return withRuns(read, { onlyReads: true });
}

/** Lends `use` a host, so that this process can work on runs. */
export async function withHost<Value>(
  { isLazy, ...options }: ConnectOptions & { graceMs?: number; isLazy?: boolean },
  use: (host: Host) => Promise<Value>,
): Promise<Value> {
  const { openHost } = await import('../host/start-timebox.ts');
  const host = await openHost({ ...options, onProgress: note }, { isLazy });
  return use(host).finally(() => closeHost(host, options.graceMs).finally(() => inTime(host.connected.close())));
}

/** Closes a host. Once calls in flight have had their grace, a server that is silent is not waited for. */
export async function closeHost(host: Host, graceMs = 0): Promise<void> {
  if (abandoned.has(host)) return;
  const closing = host.close().then(() => true);
  const givenUp = sleep(graceMs).then(() => unlessServerIsLost(host.connected, closing, SILENCE_MS));
  if (!(await Promise.race([closing, givenUp, sleep(graceMs + CLOSE_TIMEOUT_MS)]))) abandoned.add(host);
}

/** Waits for work that needs the server, and returns `undefined` if that falls silent first. */
export async function unlessServerIsLost<Value>(
  { client }: Connected,
  work: Promise<Value>,
  silenceMs?: number,
): Promise<Value | undefined> {
  const { isUnreachable, whileReachable } = await import('../client/reach-server.ts');
  try {
    return await whileReachable(client, () => work, silenceMs === undefined ? undefined : () => silenceMs);
  } catch (error) {
    if (!isUnreachable(error)) throw error;
    return undefined;
  }
}

/** Waits for something to close, but not for a server that is gone. */
export async function inTime(closing: Promise<unknown>, graceMs = 0): Promise<void> {
  await Promise.race([closing, sleep(graceMs + CLOSE_TIMEOUT_MS)]);
}
