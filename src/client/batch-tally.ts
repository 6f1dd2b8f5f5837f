import type { Client } from '@temporalio/client';
import pLimit from 'p-limit';
import type { RunStatus } from '../core/run-status.ts';
import { CONCURRENT_READS } from '../store/folder.ts';
import { RunIndex, type IndexEntry } from '../store/run-index.ts';
import type { Store } from '../store/store.ts';
import { placeInBatch } from './batch-request.ts';
import { newestFirst, statusOrNothing } from './list-runs.ts';
import { RunSource } from './run-source.ts';

/** How a batch stands, by the latest run of each input that a worker has started on. */
interface BatchTally {
  id: string;
  counts: Partial<Record<RunStatus['status'], number>>;
  /** How many of those runs wait for approval. */
  approvals: number;
}

/**
 * Maps the id of each of `runs` that belongs to a batch to the tally of that batch. Ended runs are counted from the
 * index alone.
 */
export async function tallyBatches(
  { client, store }: { client: Client; store: Store },
  runs: RunStatus<unknown>[],
): Promise<Map<string, BatchTally>> {
  const tallies = new Map<string, BatchTally>();
  const index = RunIndex.of(store);
  let entries: IndexEntry[] | undefined;

  for (const { runId, labels } of runs) {
    const id = placeInBatch(labels)?.batch;
    if (id === undefined) continue;
    entries ??= (await index.entries()).sort(newestFirst).reverse();
    const ofBatch = entries.filter((entry) => placeInBatch(entry.labels)?.batch === id);
    const latest = [...new Map(ofBatch.map((entry) => [placeInBatch(entry.labels)!.index, entry])).values()];
    const known = [...latest.filter(({ end }) => end), ...(await index.refresh(latest.filter(({ end }) => !end)))];

    const tally: BatchTally = { id, counts: {}, approvals: 0 };
    await pLimit(CONCURRENT_READS).map(known, async (entry) => {
      const run = entry.end ?? (await statusOrNothing(new RunSource(client, store, entry.runId), true));
      if (run === undefined) return;
      tally.counts[run.status] = (tally.counts[run.status] ?? 0) + 1;
      if ('approvals' in run && run.approvals.length > 0) tally.approvals += 1;
    });
    tallies.set(runId, tally);
  }
  return tallies;
}
