import type { Usage } from '../core/usage.ts';
import { unlessDamaged, type JsonFile } from './folder.ts';
import type { RunRecord } from './run-record.ts';

/**
 * The estimate of what a model call has used so far. It is there once the request has been sent, and only for a run with
 * prices or a budget. It holds `null` if the provider refused the request.
 */
export function usageSoFar(record: RunRecord, call: number): JsonFile<Usage | null> {
  return record.folder.json(`model/${call}.usage`);
}

/** What a call used that gave its run no outcome: by its reply if that came after all, and otherwise by estimate. */
export async function readCallUsage(record: RunRecord, call: number): Promise<Usage | undefined> {
  const [reply, estimate] = await Promise.all([
    record.reply(call).read().catch(unlessDamaged),
    usageSoFar(record, call).read().catch(unlessDamaged),
  ]);
  return reply?.usage ?? estimate ?? undefined;
}
