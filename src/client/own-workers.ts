import type { Client } from '@temporalio/client';

interface OwnWorker {
  worksOn(runId: string): boolean;
  /**
   * Resolves when the worker stores the run's end, or lets the run go. It is `undefined` if the worker would not know.
   */
  endOf?(runId: string): Promise<void> | undefined;
}

const workers = new WeakMap<Client, Set<OwnWorker>>();

/**
 * Tells the run handles that use `client` which runs have their worker in this process. A handle need not ask whether
 * such a worker is alive, however busy it is. Returns the function to call when the worker stops.
 */
export function addOwnWorker(client: Client, worker: OwnWorker): () => void {
  const known = workers.get(client) ?? new Set();
  workers.set(client, known.add(worker));
  return () => void known.delete(worker);
}

export function ownWorkerOf({ client, runId }: { client: Client; runId: string }): OwnWorker | undefined {
  return [...(workers.get(client) ?? [])].find((worker) => worker.worksOn(runId));
}
