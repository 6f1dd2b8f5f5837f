import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { callTo, gate, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { createActivities } from '../../activities/index.ts';
import { systemClock } from '../../src/agent/clock.ts';
import { resolverOf } from '../../src/worker/plugin.ts';

const BUDGET_MS = 8000;

/** A run whose tool waits to be let go, and whose joining activities all land on a worker that does not have the call. */
async function extendOnAnotherWorker() {
  const [started, released, aborted] = [gate(), gate(), gate()];
  const slow = toolOf(async (_, { abortSignal }) => {
    abortSignal.addEventListener('abort', aborted.open);
    started.open();
    await released.opened;
    return 'Found it.';
  });
  const provider = await startScriptedProvider([callTo('slow'), { text: 'Done.' }]);
  const { runs, store, startWorker } = await startHarness();
  const agents = [{ name: 'a', model: provider.model(), tools: { slow } }];
  const other = createActivities({ resolver: resolverOf(agents), store, clockFor: async () => systemClock });
  const toOther: ActivityInterceptorsFactory = ({ info }) => ({
    inbound: {
      execute: (input, next) =>
        info.activityType === 'timeboxJoinCall' ? other.timeboxJoinCall(input.args[0] as never) : next(input),
    },
  });
  await startWorker(agents, { overrides: { interceptors: { activity: [toOther] } } });

  const run = await runs.start('a', { prompt: 'Go.', budget: BUDGET_MS });
  await started.opened;
  const { startedAt } = await run.extend('1h');
  // Past the old deadline, and past the time for which a holder that gives no sign is waited for.
  await systemClock.sleep(Date.parse(startedAt) + BUDGET_MS + 6000 - Date.now());
  return { run, released, aborted, [Symbol.asyncDispose]: () => provider.close() };
}

test('a call goes on after an extension, though another worker waits for it', async () => {
  await using scene = await extendOnAnotherWorker();
  scene.released.open();
  expect(await scene.run.result()).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });
});

test('such a call is still aborted by a cancel', async () => {
  await using scene = await extendOnAnotherWorker();
  await scene.run.cancel();
  await scene.aborted.opened;
  expect(await scene.run.result()).toMatchObject({ status: 'cancelled', toolCalls: [{ state: 'unknown' }] });
});
