import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { Worker } from '@temporalio/worker';
import { expect, test } from 'vitest';
import { systemClock } from '../../src/agent/clock.ts';
import { newOwnQueue } from '../../src/host/take-over.ts';
import { TimeboxClient, type Agent, type Store } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { runWith } from '../local-server/sandbox.ts';
import { startHarness } from '../support/harness.ts';
import { batchesOf, cachedRun, memoryStore } from '../support/made-up-runs.ts';

const BUDGET_MS = 8000;
/** A call's own alarm races the deadline's timer. With the worker's clock this far ahead, the call reports first. */
const AHEAD_MS = 5000;
const clockFor = async () => ({ ...systemClock, now: () => Date.now() + AHEAD_MS });
const hanging: Agent = { name: 'a', model: scriptedModel(() => new Promise(() => {})) };
const CUT = { status: 'interrupted', reason: 'max_wall_clock_exceeded' };

async function onHostQueue() {
  const harness = await startHarness();
  const { client, store } = harness;
  const [taskQueue, id] = [newOwnQueue(), randomUUID()];
  const workflow = client.workflow.getHandle(id);
  return {
    ...harness,
    taskQueue,
    start: () => new TimeboxClient({ client, store, taskQueue }).start('a', { id, prompt: 'Go.', budget: BUDGET_MS }),
    outcome: async () => {
      const result = await workflow.result();
      const history = await workflow.fetchHistory();
      await Worker.runReplayHistory({ workflowBundle: await workflowBundle() }, history, id);
      const activities = history.events!.flatMap((event) => event.activityTaskScheduledEventAttributes ?? []);
      const types = (await new RunRecord(store, id).readLog()).map(({ type }) => type);
      return {
        result,
        sealActivities: activities.filter(({ activityType }) => activityType!.name === 'timeboxSealRecord').length,
        logFromItsEnd: types.slice(types.indexOf('run_ended')),
      };
    },
  };
}

test.for([
  ['in the task that cuts it', {}, 0],
  ['by an activity if its agent has a report', { report: () => 'Nothing.' }, 1],
] as const)('a hosted run whose model call is cut at the deadline is sealed %s', async ([, more, sealActivities]) => {
  const { taskQueue, startWorker, start, outcome } = await onHostQueue();
  await startWorker([{ ...hanging, ...more }], { taskQueue, clockFor });
  await start();
  expect(await outcome()).toMatchObject({ result: CUT, sealActivities, logFromItsEnd: ['run_ended'] });
});

test('an activity takes over from a local seal that fails', async () => {
  const { store, taskQueue, startWorker, start, outcome } = await onHostQueue();
  let failures = 0;
  const failingOnce: Store = {
    ...store,
    create: (key, data) =>
      Buffer.from(data).includes('"run_ended"') && failures++ === 0
        ? Promise.reject(new Error('The disk is busy.'))
        : store.create(key, data),
  };
  await startWorker([hanging], { taskQueue, clockFor, store: failingOnce });
  await start();
  expect(await outcome()).toMatchObject({ result: CUT, sealActivities: 1 });
});

test('a run ends once if its worker dies between a local seal and the end of that task', async () => {
  const { address, directory, taskQueue, startWorker, start, outcome } = await onHostQueue();
  const child = runWith(
    'worker/create-worker',
    `const { NativeConnection } = await import('@temporalio/worker');
     const { directoryStore } = await import('timebox-agent');
     const { scriptedModel } = await import('timebox-agent/testing');
     const { systemClock } = await import('#dist/src/agent/clock.js');
     subject.installQuietRuntime();
     const store = directoryStore(${JSON.stringify(directory)});
     const create = (key, data) =>
       store.create(key, data).finally(() => data.includes('"run_ended"') && process.kill(process.pid, 'SIGKILL'));
     const worker = await subject.createWorker({
       connection: await NativeConnection.connect({ address: '${address}' }),
       taskQueue: '${taskQueue}',
       agents: [{ name: 'a', model: scriptedModel(() => new Promise(() => {})) }],
       store: { ...store, create },
       clockFor: async () => ({ ...systemClock, now: () => Date.now() + ${AHEAD_MS} }),
     });
     console.log('ready');
     await worker.run();`,
  );
  await once(child.stdout!, 'data');
  await start();
  await once(child, 'exit');

  await startWorker([hanging], { taskQueue });
  expect(await outcome()).toMatchObject({ result: CUT, sealActivities: 0, logFromItsEnd: ['run_ended'] });
});

test('nothing follows a stored ending, even if the task is tried again and cuts its batches differently', async () => {
  const { store } = memoryStore();
  const key = { runId: 'run', startedAt: 1000 };
  const first = batchesOf({ ...key, end: 'failed' });
  const second = first.toSpliced(-1, 0, [{ type: 'finish_requested', at: 2000 }]);

  for (const batches of [first, second])
    await cachedRun(store, 'run').write({ ...key, length: batches.length, batches });

  expect(await new RunRecord(store, 'run').readLog()).toEqual(JSON.parse(JSON.stringify(first.flat())));
});
