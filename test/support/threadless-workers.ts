import { Worker } from '@temporalio/worker';
import { vi } from 'vitest';

/** The SDK protects the method that makes a worker's sandbox for workflows. */
const workerClass = Worker as unknown as { createWorkflowCreator: (typeof Worker)['createWorkflowCreator'] };
type Sandbox = ReturnType<typeof workerClass.createWorkflowCreator>;

/** Modules are loaded anew for each file, so the sandboxes that outlast them are kept on the process. */
const sandboxes = ((process as { sandboxes?: Map<string, Sandbox> }).sandboxes ??= new Map<string, Sandbox>());

/**
 * Has this file's workers and replays run workflows on the main thread, in a sandbox that those with the same bundle and
 * activities share. A thread loads Temporal's SDK again, and a new sandbox compiles the bundle again, which together cost
 * more than most tests do. The workers of `startTimebox` and of the command are tested with their own threads.
 */
export function withoutWorkflowThreads() {
  const { createWorkflowCreator: create } = workerClass;
  if (vi.isMockFunction(create)) return;
  vi.spyOn(workerClass, 'createWorkflowCreator').mockImplementation(async (bundle, options, logger) => {
    const key = [...options.activities.keys(), bundle.code].join();
    const threadless = { ...options, debugMode: true, isolateExecutionTimeoutMs: undefined as never };
    if (!sandboxes.has(key)) sandboxes.set(key, create.call(Worker, bundle, threadless, logger));
    const sandbox = await sandboxes.get(key)!;
    return { createWorkflow: (workflow) => sandbox.createWorkflow(workflow), destroy: async () => {} };
  });
}
