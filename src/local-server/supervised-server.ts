import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { devServerArguments, spawnDevServer, type DevServerProcess } from './dev-server-process.ts';
import { failureReason } from './failure-reason.ts';
import { isPortFree, LOOPBACK } from './loopback.ts';
import { poll } from './poll.ts';
import { listProcesses } from './processes.ts';
import { runProgram } from './run-program.ts';
import type { ServerFiles } from './server-files.ts';

const RETENTION = '365d';
const RESTART_PAUSE_MS = 100;
const RETRY_PAUSE_MS = 1000;

interface ServerSetup {
  binary: string;
  files: ServerFiles;
  port: number;
}

/** A dev server that is started again, on the same port, whenever it ends. */
export interface SupervisedServer {
  /** The outcome of the latest start. */
  ready(): Promise<unknown>;
  /** Resolves when no server process is left. */
  stop(): Promise<void>;
}

/** Starts the server and keeps it running until `stop`. */
export function superviseServer(setup: ServerSetup): SupervisedServer {
  const stopping = new AbortController();
  const { signal } = stopping;
  let latest: Promise<DevServerProcess>;

  async function keepRunning(): Promise<void> {
    while (!signal.aborted) {
      // A server can end as it starts for a passing reason: it picks its inner ports itself, and one may be taken first.
      latest = startServer(setup, signal).catch((error: unknown) =>
        signal.aborted ? Promise.reject(error) : startServer(setup, signal),
      );
      const { reason, pauseMs } = await latest.then(
        async ({ exited }) => ({ reason: await exited, pauseMs: RESTART_PAUSE_MS }),
        (error: unknown) => ({ reason: failureReason(error), pauseMs: RETRY_PAUSE_MS }),
      );
      if (!signal.aborted) console.error(`${new Date().toISOString()} The server is down: ${reason}`);
      await sleep(pauseMs, undefined, { signal }).catch(() => {});
    }
  }
  const running = keepRunning();

  return {
    ready: () => latest,
    async stop() {
      stopping.abort();
      await (await latest.catch(() => undefined))?.kill();
      await running;
      await killStrayServers({ port: setup.port, database: setup.files.database });
    },
  };
}

async function startServer({ binary, files, port }: ServerSetup, signal: AbortSignal): Promise<DevServerProcess> {
  const { database } = files;
  await killStrayServers({ port, database });
  const rival = await findServerOf(database);
  if (rival !== undefined) throw new Error(`process ${rival} is already serving ${database}; stop it first`);

  // Temporal creates its tables only in a file that does not exist, so one left half made would never work.
  const isNew = existsSync(files.unfinishedMarker) || !existsSync(database);
  if (isNew) {
    await writeFile(files.unfinishedMarker, '');
    for (const suffix of ['', '-wal', '-shm', '-journal']) await rm(database + suffix, { force: true });
  }

  const server = await spawnDevServer({ binary, port, database, output: 'inherit', signal });
  try {
    if (isNew) {
      await extendRetention(binary, port);
      // No holder has been told of this database yet, so none can lose a run to the removal above.
      await rm(files.unfinishedMarker);
    }
    return server;
  } catch (error) {
    await server.kill();
    throw error;
  }
}

async function extendRetention(binary: string, port: number): Promise<void> {
  const target = ['--address', `${LOOPBACK}:${port}`, '--namespace', 'default', '--command-timeout', '30s'];
  await runProgram(binary, ['operator', 'namespace', 'update', ...target, '--retention', RETENTION]);
}

const EXIT_TIMEOUT_MS = 5000;

/**
 * Kills the servers that were started with exactly these settings and have lost their parent: a killed keeper's, or
 * the one behind a wrapper script. Returns once their port is free.
 */
export async function killStrayServers(settings: { port: number; database: string }): Promise<void> {
  const ours = ` ${devServerArguments(settings).join(' ')}`;
  const strays = (await listProcesses()).filter(({ command }) => command.endsWith(ours));
  if (strays.length === 0) return;
  for (const { pid } of strays) {
    try {
      process.kill(pid, 'SIGKILL');
    } catch {
      // It ended by itself in the meantime.
    }
  }
  await poll(async () => (await findServerOf(settings.database)) === undefined, EXIT_TIMEOUT_MS);
  await poll(() => isPortFree(settings.port), EXIT_TIMEOUT_MS);
}

/** The process id of a dev server that has this database open, whoever started it. */
async function findServerOf(database: string): Promise<number | undefined> {
  const spellings = [` --db-filename ${database} `, ` --db-filename=${database} `, ` -f ${database} `];
  return (await listProcesses()).find(
    ({ command }) => command.includes(' start-dev ') && spellings.some((flag) => `${command} `.includes(flag)),
  )?.pid;
}
