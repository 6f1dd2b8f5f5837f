import type { Client } from '@temporalio/client';

type WorksOn = (runId: string) => boolean;

const workers = new WeakMap<Client, Set<WorksOn>>();

/**
 * Tells the run handles that use `client` which runs this very process works on. Such a run's worker is alive for as long
 * as its caller is, however busy it may be. Returns the function to call when the worker stops.
 */
export function addOwnWorker(client: Client, worksOn: WorksOn): () => void {
  const known = workers.get(client) ?? new Set();
  workers.set(client, known.add(worksOn));
  return () => void known.delete(worksOn);
}

export function hasOwnWorker({ client, runId }: { client: Client; runId: string }): boolean {
  return [...(workers.get(client) ?? [])].some((worksOn) => worksOn(runId));
}
