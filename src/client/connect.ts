import type { Client } from '@temporalio/client';
import { TimeboxError } from '../core/errors.ts';
import { defaultStore, homeDirectory } from '../home/directories.ts';
import { leaseLocalServer } from '../local-server/local-server.ts';
import { LOOPBACK } from '../local-server/loopback.ts';
import type { Store } from '../store/store.ts';
import { connectionSettings, type ConnectionSettings } from './connection-settings.ts';
import type { Interceptor } from './guard-retries.ts';

const CONNECT_TIMEOUT_MS = 5000;

/** Where a process finds Temporal and the records. */
export interface ConnectOptions {
  /** Where the local server and the records are kept. Default: `TIMEBOX_HOME`, else the user's data directory. */
  home?: string;
  /** Default: `TIMEBOX_STORE`, else a directory under `home`. */
  store?: Store;
  /** Called with a line of text during slow set-up, such as the first download of Temporal's server. */
  onProgress?: (line: string) => void;
}

export interface Connected {
  client: Client;
  store: Store;
  settings: ConnectionSettings;
  close(): Promise<void>;
}

/**
 * Connects to the server that `TEMPORAL_ADDRESS` names, or else to the local one, which it starts if need be. With
 * `isLazy`, for a caller that can do without the server, one that is out of reach shows only at the first request.
 */
export async function connect(options: ConnectOptions = {}, { isLazy = false } = {}): Promise<Connected> {
  const { home = homeDirectory(), store = defaultStore(home), onProgress } = options;
  const named = connectionSettings();
  let refusal: Interceptor | undefined;
  const doWithout = (error: Error): undefined => void (refusal = failingInterceptor(error));
  const [lease, { Client, Connection }, { unreachableError }] = await Promise.all([
    named ? undefined : leaseLocalServer({ home, onProgress }).catch(isLazy ? doWithout : undefined),
    import('@temporalio/client'),
    import('./reach-server.ts'),
  ]);
  const settings = named ?? { address: lease?.address ?? LOOPBACK, namespace: 'default' };
  const { address, namespace } = settings;

  const interceptors = refusal && [refusal];
  const connection = Connection.lazy({ ...settings, interceptors, connectTimeout: CONNECT_TIMEOUT_MS });
  const close = async (): Promise<void> => {
    await connection.close();
    await lease?.release();
  };
  try {
    if (!isLazy) await connection.ensureConnected();
  } catch (cause) {
    await close();
    throw unreachableError(address, cause);
  }
  return { client: new Client({ connection, namespace }), store, settings, close };
}

/** Fails every request before it is sent, for a local server that did not start. */
function failingInterceptor(cause: Error): Interceptor {
  return () => {
    throw new TimeboxError('server_unreachable', cause.message, { cause });
  };
}
