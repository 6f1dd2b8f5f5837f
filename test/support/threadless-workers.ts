import { Worker } from '@temporalio/worker';
import { vi } from 'vitest';

/**
 * Has this file's workers run workflows on the main thread. A worker's own thread loads Temporal's SDK again, which costs
 * more than most tests do. The workers of `startTimebox` and of the command are tested with their threads.
 */
export function withoutWorkflowThreads() {
  // oxlint-disable-next-line typescript/unbound-method -- It is called on the class that the caller used.
  const { create } = Worker;
  if (vi.isMockFunction(create)) return;
  vi.spyOn(Worker, 'create').mockImplementation(function (this: typeof Worker, options) {
    return create.call(this, { ...options, debugMode: true });
  });
}
