import type { Client, Connection, ConnectionOptions } from '@temporalio/client';

export type Interceptor = NonNullable<ConnectionOptions['interceptors']>[number];
type Call = ReturnType<Parameters<Interceptor>[1]>;

/** gRPC's code, which is not retried. */
const CANCELLED = 1;

const guarded = new WeakSet<Interceptor>();

/**
 * Makes it safe to close a connection while one of its requests waits to be retried.
 *
 * Temporal's client retries from a timer that cannot be cancelled. On a closed connection the retry throws where
 * nothing can catch it, and the process crashes. That is likely here: a caller who was answered from the record leaves
 * such requests behind, and may close the connection next. The connection can be the user's own, so its interceptors
 * are wrapped in place. They work as before, except that a retry which would have thrown fails its request.
 */
export function guardRetries(client: Client): void {
  const interceptors = (client.connection as Partial<Connection>).options?.interceptors ?? [];
  for (const [index, interceptor] of interceptors.entries()) {
    if (!guarded.has(interceptor)) guarded.add((interceptors[index] = withSafeRetries(interceptor)));
  }
}

function withSafeRetries(interceptor: Interceptor): Interceptor {
  return (options, nextCall) => {
    let attempts = 0;
    return interceptor(options, (callOptions) => {
      if (attempts++ === 0) return nextCall(callOptions);
      try {
        return nextCall(callOptions);
      } catch (error) {
        return failedCall((error as Error).message);
      }
    });
  };
}

function failedCall(details: string): Call {
  const call: Pick<Call, 'start' | 'sendMessage' | 'halfClose'> = {
    start: (metadata, listener) => listener?.onReceiveStatus?.({ code: CANCELLED, details, metadata }),
    sendMessage() {},
    halfClose() {},
  };
  return call as Call;
}
