import { spawn } from 'node:child_process';
import { connect } from 'node:http2';
import { isPortFree, LOOPBACK } from './loopback.ts';
import { poll } from './poll.ts';

const START_TIMEOUT_MS = 60_000;
const PROBE_TIMEOUT_MS = 5000;

/** Together these cut the latency of an activity to a quarter, and let timers under a second fire on time. */
const TUNING = [
  ['--dynamic-config-value', 'system.enableActivityEagerExecution=true'],
  ['--dynamic-config-value', 'history.transferProcessorMaxPollRPS=2000'],
  ['--dynamic-config-value', 'history.timerProcessorMaxPollRPS=2000'],
  ['--dynamic-config-value', 'history.timerProcessorMaxTimeShift="20ms"'],
  // Otherwise a run that was removed is still there for up to a minute.
  ['--dynamic-config-value', 'history.transferProcessorEnsureCloseBeforeDelete=false'],
  ['--sqlite-pragma', 'journal_mode=WAL'],
].flat();

/** What distinguishes one dev server from another. */
export interface DevServerSettings {
  port: number;
  database: string;
  /** `false` gives a stock server. */
  tuned?: boolean;
  /** More of the server's dynamic configuration, each as `key=value`. */
  dynamicConfig?: string[];
}

/** A dev server that takes calls. */
export interface DevServerProcess {
  /** Says how the process ended. */
  exited: Promise<string>;
  /** Uses SIGKILL: all that the server acknowledged is already in SQLite, and a graceful stop takes seconds. */
  kill(): Promise<void>;
}

/** The Temporal CLI's arguments for a headless dev server with every port on loopback. */
export function devServerArguments({ port, database, tuned = true, dynamicConfig = [] }: DevServerSettings): string[] {
  const location = ['--ip', LOOPBACK, '--port', String(port), '--db-filename', database];
  const settings = dynamicConfig.flatMap((setting) => ['--dynamic-config-value', setting]);
  return ['server', 'start-dev', '--headless', ...location, ...(tuned ? TUNING : []), ...settings];
}

/** Starts a dev server as a child process. When this rejects, the child is gone. */
export async function spawnDevServer(
  options: DevServerSettings & { binary: string; output: 'inherit' | 'ignore'; signal?: AbortSignal },
): Promise<DevServerProcess> {
  const { binary, port, output, signal } = options;
  // Otherwise the port's owner would be taken for the new server.
  if (!(await isPortFree(port))) throw new Error(`port ${port} is in use`);

  const child = spawn(binary, devServerArguments(options), { stdio: ['ignore', output, output], windowsHide: true });
  let ending: string | undefined;
  const exited = new Promise<string>((resolve) => {
    child.once('error', (error) => resolve(error.message));
    child.once('exit', (code, killedBy) => resolve(`${binary} ended with ${killedBy ?? `exit code ${code}`}`));
  }).then((how) => (ending = how));
  const kill = async (): Promise<void> => {
    child.kill('SIGKILL');
    await exited;
  };

  try {
    // The server takes calls over a second before it prints that it has started.
    const serving = await poll(() => {
      signal?.throwIfAborted();
      if (ending) throw new Error(ending);
      return isServing(port);
    }, START_TIMEOUT_MS);
    if (!serving) throw new Error(`${binary} did not answer within ${START_TIMEOUT_MS / 1000} s`);
    return { exited, kill };
  } catch (error) {
    await kill();
    throw error;
  }
}

/**
 * An open port is not enough: for a moment the server refuses calls as "not healthy yet", and a worker that connects
 * then fails. So this makes the call that a worker connects with, by hand, which spares the keeper loading the SDK.
 */
function isServing(port: number): Promise<boolean> {
  const session = connect(`http://${LOOPBACK}:${port}`);
  const headers = {
    ':method': 'POST',
    ':path': '/temporal.api.workflowservice.v1.WorkflowService/GetSystemInfo',
    'content-type': 'application/grpc',
  };
  const emptyMessage = Buffer.alloc(5);
  return new Promise<boolean>((resolve) => {
    const fail = (): void => resolve(false);
    session
      .on('error', fail)
      .request(headers, { signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) })
      .on('trailers', (trailers) => resolve(trailers['grpc-status'] === '0'))
      .on('error', fail)
      .on('close', fail)
      .end(emptyMessage)
      .resume();
  }).finally(() => session.destroy());
}
