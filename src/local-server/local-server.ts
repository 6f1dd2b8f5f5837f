import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { closeSync, openSync, renameSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { TimeboxError } from '../core/errors.ts';
import { failureReason } from './failure-reason.ts';
import { isKeeperRunning, readKeeperState, type KeeperMessage, type KeeperState } from './keeper-protocol.ts';
import { LOOPBACK } from './loopback.ts';
import { poll } from './poll.ts';
import { prepareServerFiles, type ServerFiles } from './server-files.ts';
import { findTemporalBinary } from './temporal-binary.ts';

const ACQUIRE_TIMEOUT_MS = 30_000;
const RETRY_PAUSE_MS = 1000;

/** A share in the local server. While it is held, the server is kept running at `address`. */
export interface LocalServerLease {
  address: string;
  /** For the last holder, resolves once no process is left. Never rejects, and may be called again. */
  release(): Promise<void>;
}

interface LeaseRequest {
  files: ServerFiles;
  onProgress?: (line: string) => void;
  /** The port that this holder's connections already use. */
  heldPort?: number;
}

/** Joins the Temporal dev server of `home`, starting it if no other process has. */
export async function leaseLocalServer(options: {
  home: string;
  onProgress?: (line: string) => void;
}): Promise<LocalServerLease> {
  const request = { files: await prepareServerFiles(options.home), onProgress: options.onProgress };
  const lease = await acquireLease(request);
  const releasing = new AbortController();
  const held = holdUntilReleased(lease, { ...request, heldPort: lease.serverPort }, releasing.signal);
  return {
    address: `${LOOPBACK}:${lease.serverPort}`,
    release() {
      releasing.abort();
      return held;
    },
  };
}

/**
 * Holds a lease until `releasing` aborts, and takes a new one whenever the keeper dies. A keeper that dies leaves its
 * server running, and only a keeper may stop a server. So a dead keeper is replaced even during the release.
 */
async function holdUntilReleased(first: KeeperLease, request: LeaseRequest, releasing: AbortSignal): Promise<void> {
  const releaseRequested = new Promise((resolve) => releasing.addEventListener('abort', resolve));
  let lease: KeeperLease | undefined = first;
  while (lease) {
    await Promise.race([lease.ended, releaseRequested]);
    if (releasing.aborted && (await lease.release())) return;
    lease = await reacquireLease(request, releasing);
  }
}

async function reacquireLease(request: LeaseRequest, releasing: AbortSignal): Promise<KeeperLease | undefined> {
  let reported: string | undefined;
  do {
    try {
      return await acquireLease(request);
    } catch (error) {
      const reason = failureReason(error);
      if (reason !== reported) request.onProgress?.(reason);
      reported = reason;
      await sleep(RETRY_PAUSE_MS, undefined, { signal: releasing }).catch(() => {});
    }
  } while (!releasing.aborted);
  return undefined;
}

async function acquireLease(request: LeaseRequest): Promise<KeeperLease> {
  try {
    const lease = await poll(() => tryToAcquireLease(request), ACQUIRE_TIMEOUT_MS);
    if (!lease) throw new Error(`the keeper named in ${request.files.state} does not answer`);
    return lease;
  } catch (error) {
    if (error instanceof TimeboxError) throw error;
    throw new TimeboxError(
      'local_server_failed',
      `The local Temporal server did not start (${failureReason(error)}). ` +
        `See ${request.files.log}, or set TEMPORAL_ADDRESS to use another server.`,
      { cause: error },
    );
  }
}

async function tryToAcquireLease({ files, onProgress, heldPort }: LeaseRequest): Promise<KeeperLease | undefined> {
  const running = await runningKeeper(files);
  if (running) return requestLease(running);

  const launch = await launchKeeper({ files, heldPort, binary: await findTemporalBinary({ onProgress }) });
  try {
    const keeper = await runningKeeper(files);
    return keeper && (await requestLease(keeper));
  } finally {
    launch.detach();
  }
}

async function runningKeeper(files: ServerFiles): Promise<KeeperState | undefined> {
  const state = await readKeeperState(files.state);
  return state && (await isKeeperRunning(state)) ? state : undefined;
}

const ANSWER_TIMEOUT_MS = 100_000;
const EXIT_TIMEOUT_MS = 15_000;

/** A lease from one keeper, good for as long as that keeper lives. */
interface KeeperLease {
  serverPort: number;
  /** Resolves when the connection closes, for any reason. */
  ended: Promise<void>;
  /**
   * Releasing the last lease waits for the keeper to exit. Resolves with `false` if the keeper had died, leaving its
   * server.
   */
  release(): Promise<boolean>;
}

/** Resolves once the server is ready, or with `undefined` when this keeper is on its way out. */
async function requestLease(keeper: KeeperState): Promise<KeeperLease | undefined> {
  const socket = connect(keeper.leasePort, LOOPBACK);
  const ended = new Promise<void>((resolve) => socket.once('close', () => resolve()));
  const lines = createInterface({ input: socket })[Symbol.asyncIterator]();

  async function receive(timeoutMs: number): Promise<KeeperMessage | undefined> {
    const timer = setTimeout(() => socket.destroy(new Error('the keeper is silent')), timeoutMs);
    try {
      const { done, value } = await lines.next();
      return done ? undefined : JSON.parse(value);
    } catch {
      socket.destroy();
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  async function release(): Promise<boolean> {
    socket.end();
    const farewell = await receive(EXIT_TIMEOUT_MS);
    if (farewell?.type !== 'released') return false;
    if (farewell.last) await poll(async () => !(await isKeeperRunning(keeper)), EXIT_TIMEOUT_MS);
    return true;
  }

  // A socket error also closes the socket, which `ended` and `receive` act on. The listener only keeps it from being
  // thrown.
  socket.on('error', () => {});
  const answer = await receive(ANSWER_TIMEOUT_MS);
  if (answer?.type === 'ready') return { serverPort: keeper.serverPort, ended, release };
  if (answer?.type !== 'failed') return undefined;
  await release();
  throw new Error(answer.reason);
}

const MAX_LOG_BYTES = 5_000_000;

/** Enough to run a program. Keys and `TEMPORAL_*` settings stay with the holder. */
const INHERITED_VARIABLES = ['PATH', 'HOME', 'TMPDIR', 'SystemRoot', 'USERPROFILE', 'APPDATA', 'TEMP'];

/**
 * Launches a keeper, and resolves once it is in charge or has found another that is. Until `detach` is called or this
 * process dies, the keeper waits for its first lease.
 */
function launchKeeper(options: { files: ServerFiles; binary: string; heldPort?: number }): Promise<{ detach(): void }> {
  const { files, binary, heldPort } = options;
  const script = createRequire(import.meta.url).resolve('#dist/src/local-server/keeper.js');
  const args = [script, randomUUID(), files.directory, binary, ...(heldPort ? [String(heldPort)] : [])];
  const log = openLog(files.log);
  const keeper = spawn(process.execPath, args, {
    // Outside the terminal's process group, Ctrl-C does not reach the keeper or the server.
    detached: true,
    cwd: files.directory,
    env: Object.fromEntries(INHERITED_VARIABLES.map((name) => [name, process.env[name]])),
    stdio: ['ignore', log, log, 'ipc'],
    windowsHide: true,
  });
  closeSync(log);

  const detach = (): void => {
    if (keeper.connected) keeper.disconnect();
    keeper.unref();
  };
  return new Promise((resolve, reject) => {
    keeper.on('error', reject);
    keeper.once('message', () => resolve({ detach }));
    keeper.once('exit', (code, signal) => {
      if (code === 0) resolve({ detach });
      else reject(new Error(`its keeper ended with ${signal ?? `exit code ${code}`}`));
    });
  });
}

function openLog(path: string): number {
  try {
    if (statSync(path).size > MAX_LOG_BYTES) renameSync(path, `${path}.old`);
  } catch {
    // There is no log yet, or another launcher has just moved it.
  }
  return openSync(path, 'a', 0o600);
}
