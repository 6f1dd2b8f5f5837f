import { spawn } from 'node:child_process';
import { isListening, isPortFree, LOOPBACK } from './loopback.ts';
import { poll } from './poll.ts';

const START_TIMEOUT_MS = 60_000;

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

/** A dev server that accepts connections. */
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
    // The server answers as soon as it listens, over a second before it prints that it has started.
    const listening = await poll(() => {
      signal?.throwIfAborted();
      if (ending) throw new Error(ending);
      return isListening(port);
    }, START_TIMEOUT_MS);
    if (!listening) throw new Error(`${binary} did not listen within ${START_TIMEOUT_MS / 1000} s`);
    return { exited, kill };
  } catch (error) {
    await kill();
    throw error;
  }
}
