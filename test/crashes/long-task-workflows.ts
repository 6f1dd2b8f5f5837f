import { CancellationScope, workflowInfo } from '@temporalio/workflow';

/**
 * Stays in one microtask of one workflow task for `busyMs` of wall clock. With `waitsForPause`, that time starts once the
 * clock has jumped, as it does when the process is paused.
 */
export async function longTask({ busyMs, waitsForPause }: { busyMs: number; waitsForPause?: boolean }) {
  // A scope turns Node's async hooks on in the workflows' thread, as those of a run do.
  await CancellationScope.cancellable(async () => {});
  const { now } = workflowInfo().unsafe;
  let last = now();
  console.log('In the task.');
  if (waitsForPause) for (let next = now(); next - last < 5000; next = now()) last = next;
  for (const start = now(); now() - start < busyMs;);
  return 'Done.';
}
