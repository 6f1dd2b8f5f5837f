import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { spawnDevServer, type DevServerSettings } from '../../src/local-server/dev-server-process.ts';
import { findFreePort, LOOPBACK } from '../../src/local-server/loopback.ts';
import { listProcesses } from '../../src/local-server/processes.ts';
import { findTemporalBinary } from '../../src/local-server/temporal-binary.ts';

export interface DevServer {
  address: string;
  /** The `temporal` CLI. */
  binary: string;
  /** SIGKILL. */
  kill(): Promise<void>;
  /** SIGSTOP: the server takes connections, and answers nothing. */
  pause(): Promise<void>;
  /** Kills the server if it is running, and starts it on the same port and file. */
  restart(): Promise<void>;
  /** Kills the server and removes its file. */
  stop(): Promise<void>;
}

/** A real dev server on a free loopback port and a temporary SQLite file. `tuned: false` gives a stock one. */
export async function startDevServer(
  settings: Pick<DevServerSettings, 'tuned' | 'dynamicConfig'> = {},
): Promise<DevServer> {
  const binary = await findTemporalBinary();
  const directory = await mkdtemp(join(tmpdir(), 'timebox-server-'));
  const port = await findFreePort();
  const options = { ...settings, binary, port, database: join(directory, 'temporal.db'), output: 'ignore' } as const;
  const address = `${LOOPBACK}:${port}`;
  let server = await spawnDevServer(options);

  return {
    address,
    binary,
    kill: () => server.kill(),
    async pause() {
      const own = (await listProcesses()).find(({ command }) => command.includes(options.database));
      process.kill(own!.pid, 'SIGSTOP');
      // The signal takes a moment to stop every thread, and the server answers until it has.
      while (await isAnswering(address));
    },
    async restart() {
      await server.kill();
      server = await spawnDevServer(options);
    },
    async stop() {
      await server.kill();
      await rm(directory, { recursive: true, force: true });
    },
  };
}

async function isAnswering(address: string) {
  const connection = await Connection.connect({ address, connectTimeout: 250 }).catch(() => undefined);
  await connection?.close();
  return connection !== undefined;
}
