import { randomUUID } from 'node:crypto';
import { test } from 'vitest';
import { calling, setScene } from './scene.ts';

test.concurrent.for([
  ['block', 1],
  ['block', 2],
  ['blockAgain', 1],
  ['blockAgain', 2],
] as const)(
  'the tool %s blocks the event loop, with %i workers, and its one result is used',
  async ([name, count], context) => {
    const { expect } = context;
    const { runs, provider, effects, startWorker } = await setScene(context, [calling(name), { text: 'Done.' }]);
    await Promise.all(Array.from({ length: count }, () => startWorker()));
    const run = await runs.start('plain', { prompt: 'Go.', budget: '10m' });

    expect(await run.result()).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });
    expect(effects.read()).toHaveLength(1);
    expect(provider.requests).toHaveLength(2);
  },
);

test.concurrent('a worker that was paused goes on with its model call', async (context) => {
  const { expect } = context;
  let reply!: () => void;
  const hold = new Promise<void>((resolve) => (reply = resolve));
  const { runs, client, provider, startWorker } = await setScene(context, [{ hold, text: 'Done.' }]);
  const worker = await startWorker();
  const run = await runs.start('plain', { prompt: 'Go.', budget: '10m' });
  await provider.waitForRequest();

  worker.signal('SIGSTOP');
  const pending = async () => (await client.workflow.getHandle(run.id).describe()).raw.pendingActivities;
  await expect.poll(pending, { timeout: 60_000 }).toEqual([]);
  worker.signal('SIGCONT');
  await expect.poll(pending, { timeout: 60_000 }).toMatchObject([{ activityType: { name: 'timeboxJoinCall' } }]);
  reply();

  expect(await run.output()).toBe('Done.');
  expect(provider.requests).toHaveLength(1);
});

test.concurrent('a worker that was paused as it claimed a call does not start it once another has its result', async (context) => {
  const { expect } = context;
  const { runs, store, effects, startWorker } = await setScene(context, [calling('look'), { text: 'Done.' }]);
  const paused = await startWorker();
  const run = await runs.start('plain', { id: `pausing-${randomUUID()}`, prompt: 'Go.', budget: '10m' });
  await expect.poll(() => store.get('pausing'), { timeout: 60_000 }).toBeDefined();
  await startWorker();
  expect(await run.result()).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });

  paused.signal('SIGCONT');
  await expect.poll(() => store.get('woke'), { timeout: 60_000 }).toBeDefined();
  await paused.kill('SIGTERM');
  expect(effects.read()).toHaveLength(1);
});
