import { AsyncLocalStorage } from 'node:async_hooks';
import { channel } from 'node:diagnostics_channel';
import type { LanguageModelV3CallOptions } from '@ai-sdk/provider';
import type { Model } from '../agent/model.ts';
import { withBoundedBody } from './bounded-body.ts';
import { credentialsIn, noteProviderKeys, noteSecrets } from './known-secrets.ts';
import { proxiedFetch } from './proxied-fetch.ts';
import type { StreamPart } from './quirks/specification-versions.ts';

/**
 * Sends the request and returns the parts of its stream. A model may ignore `abortSignal`, so an abort also cancels the
 * stream. `onAddress` is called with the origin of each HTTP request that the model makes, before a connection is
 * tried.
 */
export async function sendRequest(
  model: Model,
  call: Omit<LanguageModelV3CallOptions, 'abortSignal' | 'prompt'> & { prompt: object[] },
  { abortSignal, onAddress }: { abortSignal: AbortSignal; onAddress?(this: void, origin: string): void },
): Promise<AsyncIterable<StreamPart>> {
  noteProviderKeys(Object.entries(call.headers ?? {}));
  const options = { ...call, abortSignal };
  const { stream } = await withModelTransport(() => model.doStream(options as never), onAddress);

  const reader = (stream as ReadableStream<StreamPart>).getReader();
  const cancel = (): void => void reader.cancel(abortSignal.reason).catch(() => {});
  if (abortSignal.aborted) cancel();
  else abortSignal.addEventListener('abort', cancel);
  return readParts(reader, onAddress);
}

async function* readParts(
  reader: ReadableStreamDefaultReader<StreamPart>,
  onAddress?: (origin: string) => void,
): AsyncGenerator<StreamPart> {
  for (;;) {
    // A model may send its HTTP request only when its stream is first read, so each read needs the transport too.
    const { done, value } = await withModelTransport(() => reader.read(), onAddress);
    if (done) return;
    yield value;
  }
}

interface UndiciRequest {
  method: string;
  origin: string | URL;
  path: string;
  /** Names and values in turn. Before undici 6 it is one string of header lines. */
  headers: unknown[] | string;
  headersTimeout?: number;
  bodyTimeout?: number;
}

interface RequestScope {
  isForModel: boolean;
  interceptsFetch: boolean;
  onAddress?(this: void, origin: string): void;
}

const requestScope = new AsyncLocalStorage<RequestScope>();
const fetchWrappers = new WeakSet<typeof fetch>();

// The channel is the one place that sees a request from any model object, whichever `fetch` or dispatcher it holds.
const requestCreated = channel('undici:request:create');
let subscribed = false;

/**
 * Runs `work` as `withoutHttpTimeouts` does, and calls `onAddress` with the origin of each HTTP request. Requests made
 * with the global `fetch` also go through the environment's proxy, and get a body that is sure to end.
 */
export function withModelTransport<T>(work: () => T, onAddress?: (origin: string) => void): T {
  wrapGlobalFetch();
  return runInScope({ isForModel: true, interceptsFetch: true, onAddress }, work);
}

/**
 * Runs `work` so that the HTTP requests it starts have undici's 300 s header and body limits off, and their
 * credentials known to `redact`. The program's other requests are left as they are.
 */
export function withoutHttpTimeouts<T>(work: () => T): T {
  return runInScope({ isForModel: false, interceptsFetch: false }, work);
}

function runInScope<T>(scope: RequestScope, work: () => T): T {
  if (!subscribed) requestCreated.subscribe(onRequestCreated);
  subscribed = true;
  return requestScope.run(scope, work);
}

/**
 * Wraps the global `fetch`, so that a model's requests get the proxy and a bounded body. A model object cannot be given
 * another `fetch` once it is made, but looks up the global one for each request. The diagnostics channel cannot change
 * a route or a body. A global dispatcher would replace the program's own, and would see only compressed bytes.
 *
 * A test library may replace `fetch` at any time, so each call wraps the one that it finds. The wrapper is a `Proxy` so
 * that a mock keeps its methods.
 */
function wrapGlobalFetch(): void {
  if (fetchWrappers.has(globalThis.fetch)) return;
  globalThis.fetch = new Proxy(globalThis.fetch, {
    apply(send, receiver, values: Parameters<typeof fetch>) {
      const scope = requestScope.getStore();
      return scope?.interceptsFetch ? fetchForModel(scope, send, ...values) : Reflect.apply(send, receiver, values);
    },
  });
  fetchWrappers.add(globalThis.fetch);
}

async function fetchForModel(
  { onAddress }: RequestScope,
  send: typeof fetch,
  input: string | URL | Request,
  init?: RequestInit,
): Promise<Response> {
  const url = URL.parse(input instanceof Request ? input.url : String(input));
  if (!url || !/^https?:$/.test(url.protocol)) return send(input, init);
  onAddress?.(url.origin);
  const callerSignal = init?.signal ?? (input instanceof Request ? input.signal : undefined);
  // If a test has put a spy around an earlier wrapper of ours, `send` leads back into that wrapper. The inner scope
  // turns interception off, so that the request is not proxied and bounded twice.
  return runInScope({ isForModel: true, interceptsFetch: false }, () =>
    withBoundedBody((signal) => proxiedFetch(input, { ...init, signal }, send), callerSignal),
  );
}

function onRequestCreated(message: unknown): void {
  const scope = requestScope.getStore();
  if (!scope) return;
  const { request } = message as { request: UndiciRequest };
  const fields = [...headerEntries(request.headers), ...new URLSearchParams(request.path.split('?')[1])];
  if (scope.isForModel) noteProviderKeys(fields);
  else noteSecrets(credentialsIn(fields));
  // A CONNECT asks a proxy for a tunnel. It is not addressed to the model and has no reason to be slow, so it keeps its
  // timeouts.
  if (request.method === 'CONNECT') return;
  request.headersTimeout = 0;
  request.bodyTimeout = 0;
  // A model that holds a `fetch` of its own bypasses `fetchForModel`, so the address is reported here too. A request to
  // a proxy has the target's whole URL as its path.
  scope.onAddress?.((URL.parse(request.path) ?? new URL(request.origin)).origin);
}

function headerEntries(headers: UndiciRequest['headers']): [string, string][] {
  const flat = typeof headers === 'string' ? headers.split('\r\n').flatMap((line) => line.split(': ', 2)) : headers;
  return flat.flatMap((name, index) => (index % 2 === 0 ? [[String(name), String(flat[index + 1])]] : []));
}
