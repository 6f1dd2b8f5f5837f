import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { inject, onTestFinished } from 'vitest';
import { addOwnWorker } from '../../src/client/own-workers.ts';
import { directoryStore, TimeboxClient, type Agent } from '../../src/index.ts';
import { createWorker, installQuietRuntime, type CreateWorkerOptions } from '../../src/worker/create-worker.ts';
import { withoutWorkflowThreads } from './threadless-workers.ts';

/** A client on a real dev server, with a task queue and a store of its own. It all ends with the test. */
export async function startHarness({ address = inject('temporalAddress') } = {}) {
  installQuietRuntime();
  withoutWorkflowThreads();
  const directory = await mkdtemp(join(tmpdir(), 'timebox-store-'));
  const store = directoryStore(directory);
  const taskQueue = randomUUID();
  const [connection, native] = await Promise.all([
    Connection.connect({ address }),
    NativeConnection.connect({ address }),
  ]);
  const client = new Client({ connection });
  const stops: (() => Promise<void>)[] = [];

  onTestFinished(async () => {
    await Promise.all(stops.map((stop) => stop()));
    await Promise.all([connection.close(), native.close()]);
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  });

  /** Starts a worker in this process, and gives the function that stops it. */
  async function startWorker(agents: Agent[], options: Partial<CreateWorkerOptions> = {}) {
    const worker = await createWorker({ connection: native, taskQueue, agents, store, ...options });
    const running = worker.run();
    const stopWorkingHere = addOwnWorker(client, { worksOn: () => true });
    const stop = () => {
      stopWorkingHere();
      if (worker.getState() === 'RUNNING') worker.shutdown();
      return running;
    };
    stops.push(stop);
    return stop;
  }

  const runs = new TimeboxClient({ client, store, taskQueue });
  return { address, client, store, directory, taskQueue, runs, startWorker };
}
