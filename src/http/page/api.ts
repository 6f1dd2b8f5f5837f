import { useEffect, useState } from 'preact/hooks';
import type { z } from 'zod';
import type * as schemas from '../schemas.ts';

/** The type of one of the API's replies, by the name of its schema. */
export type Reply<Name extends keyof typeof schemas> = z.infer<(typeof schemas)[Name]>;

/** The server's own error, or one with the code `away` if it did not answer. */
export class Refusal extends Error {
  readonly code: string;
  readonly field?: string;

  constructor({ code, message, field }: Reply<'Failure'>['error']) {
    super(message);
    this.code = code;
    this.field = field;
  }

  /** Whether the same request would be refused again, however long one waited. */
  get isFinal(): boolean {
    return !['away', 'unauthorized', 'server_unreachable', 'store_error', 'internal'].includes(this.code);
  }
}

export const SERVER_AWAY = new Refusal({ code: 'away', message: 'The server does not answer.' });
export const RETRY_MS = 1500;

const TOKEN = 'timebox-token';
/** Longer than the server waits for a worker to take a control. */
const PATIENCE_MS = 30_000;
/**
 * A server that hangs gives no error, so a polled request is shown as failing after this long. A list with a run that
 * has no worker takes some seconds.
 */
const SLOW_MS = 10_000;
const HIDDEN_REST_MS = 30_000;

/** Dispatches `unauthorized` when the server asks for its token, and `signed-in` when it has taken one. */
export const session = new EventTarget();

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN) !== null;

/** Keeps the token if the server takes it, and otherwise throws. */
export async function signIn(token: string): Promise<void> {
  // A header cannot carry other characters, and the browser's error would pass for a lost connection.
  if (/[^\x20-\xFF]/.test(token)) throw new Refusal({ code: 'unauthorized', message: 'The token is wrong.' });
  await request('/agents', { token });
  sessionStorage.setItem(TOKEN, token);
  session.dispatchEvent(new Event('signed-in'));
}

export function runPath(runId: string, rest = ''): string {
  return `/runs/${encodeURIComponent(runId)}${rest}`;
}

interface RequestOptions {
  /** Makes it a POST. */
  body?: object;
  signal?: AbortSignal;
  token?: string | null;
}

/** Sends a request to the API. Throws a `Refusal` unless it succeeds. */
export async function request(path: string, options: RequestOptions = {}): Promise<Response> {
  const { body, signal = AbortSignal.timeout(PATIENCE_MS), token = sessionStorage.getItem(TOKEN) } = options;
  const response = await fetch(`/api${path}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    ...(body && { method: 'POST', body: JSON.stringify(body) }),
    signal,
  }).catch(() => Promise.reject(SERVER_AWAY));
  if (response.ok) return response;

  // A proxy answers for a server that is down, and not in the API's form.
  const failure: Partial<Reply<'Failure'>> | null = await response.json().catch(() => null);
  if (!failure?.error?.code) throw SERVER_AWAY;
  // A request that was sent before the user signed in says nothing of the new token.
  const isCurrent = token === sessionStorage.getItem(TOKEN);
  if (response.status === 401 && isCurrent) session.dispatchEvent(new Event('unauthorized'));
  throw new Refusal(failure.error);
}

export async function readJson<Value>(path: string, options?: RequestOptions): Promise<Value> {
  return (await request(path, options)).json().catch(() => Promise.reject(SERVER_AWAY));
}

/** Saves what a route gives. A plain link could not carry the token. */
export async function download(path: string, name: string): Promise<void> {
  saveFile(await (await request(path)).blob(), name);
}

export function saveFile(content: Blob, name: string): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** Waits for `ms`, and longer in a hidden tab. It ends early if the user signs in or comes back to the tab. */
export function pause(ms: number): Promise<void> {
  return new Promise((resolve) => {
    const woken = new AbortController();
    const wake = (): void => {
      woken.abort();
      resolve();
    };
    setTimeout(wake, document.hidden ? Math.max(ms, HIDDEN_REST_MS) : ms);
    session.addEventListener('signed-in', wake, { signal: woken.signal });
    document.addEventListener('visibilitychange', wake, { signal: woken.signal });
  });
}

export interface Loaded<Value> {
  value?: Value;
  /** Why the latest request failed. An earlier `value` stays beside it. */
  error?: Refusal;
  /** When `value` came, by this browser's clock. */
  loadedAt?: number;
  /** Set while `value` is that of an earlier `version`. */
  isOutdated?: boolean;
}

/**
 * Reads a route, and again whenever `version` changes or `everyMs` has passed. It keeps trying while the server is
 * away. With no `path` it reads nothing.
 */
export function useLoaded<Value>(
  path: string | undefined,
  { version, everyMs }: { version?: unknown; everyMs?: number } = {},
): Loaded<Value> {
  const [loaded, setLoaded] = useState<Loaded<Value> & { path?: string; version?: unknown }>({});
  useEffect(() => {
    let isWanted = true;
    function show(outcome: typeof loaded): void {
      if (isWanted) setLoaded((before) => ({ ...(before.path === path && before), ...outcome, path }));
    }
    async function load(from: string): Promise<void> {
      while (isWanted) {
        const slow = setTimeout(() => everyMs !== undefined && show({ error: SERVER_AWAY }), SLOW_MS);
        const outcome: Loaded<Value> = await readJson<Value>(from).then(
          (value) => ({ value, error: undefined, loadedAt: Date.now(), version }),
          (error: Refusal) => ({ error }),
        );
        clearTimeout(slow);
        show(outcome);
        if (outcome.error ? outcome.error.isFinal : everyMs === undefined) return;
        await pause(outcome.error ? RETRY_MS : everyMs!);
      }
    }
    if (path !== undefined) void load(path);
    return () => void (isWanted = false);
  }, [path, version, everyMs]);
  return loaded.path === path ? { ...loaded, isOutdated: loaded.version !== version } : {};
}
