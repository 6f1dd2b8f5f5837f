import { test } from 'vitest';
import { calling, setScene } from './scene.ts';

const CUT = { status: 'interrupted', reason: 'max_wall_clock_exceeded' };

test.concurrent('with its worker dead a run is still readable, and a late worker ends it the same way', async (context) => {
  const { expect } = context;
  const script = [calling('note'), { text: 'So far', end: 'hang' } as const];
  const { runs, client, provider, startWorker, textIsStored, shortBudget } = await setScene(context, script);
  const worker = await startWorker();
  const run = await runs.start('plain', { prompt: 'Go.', budget: shortBudget() });
  await textIsStored(run.id, 2);
  await worker.kill();

  const told = await run.result();
  expect(told).toMatchObject({ ...CUT, partial: 'So far', steps: 1, remainingMs: 0, workerUnavailable: true });
  const transcript = await run.transcript();
  expect(transcript.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);

  await startWorker();
  await client.workflow.getHandle(run.id).result();
  const { workerUnavailable: _, provisional: _provisional, ...same } = told;
  // Only a worker can tell when the last one died.
  expect(await run.result()).toEqual({ ...same, endedAt: expect.any(String), time: expect.any(Object) });
  expect(await run.transcript()).toEqual(transcript);
  expect(provider.requests).toHaveLength(2);
});

test.concurrent('cleanup outlives its worker, though no worker saw the run before its deadline', async (context) => {
  const { expect } = context;
  const { runs, client, effects, startWorker } = await setScene(context, []);
  const run = await runs.start('tidy', { prompt: 'Go.', budget: '1s' });
  await run.result();
  const worker = await startWorker();
  await effects.waitFor(1);
  await worker.kill();

  effects.release();
  await startWorker();
  await client.workflow.getHandle(run.id).result();
  expect(await run.hooks({ wait: true })).toEqual({ cleanup: { state: 'finished' } });
  expect(effects.read()).toHaveLength(2);
});

test.concurrent('a worker paused past the deadline starts nothing when it wakes', async (context) => {
  const { expect } = context;
  let reply!: () => void;
  const hold = new Promise<void>((resolve) => (reply = resolve));
  const { runs, client, provider, effects, startWorker, shortBudget } = await setScene(context, [
    { hold, ...calling('note') },
  ]);
  const worker = await startWorker();
  const run = await runs.start('plain', { prompt: 'Go.', budget: shortBudget() });
  await provider.waitForRequest();

  worker.signal('SIGSTOP');
  reply();
  await run.result();
  worker.signal('SIGCONT');

  expect(await client.workflow.getHandle(run.id).result()).toMatchObject({ ...CUT, steps: 0 });
  await worker.kill('SIGTERM');
  expect(effects.read()).toEqual([]);
  expect(provider.requests).toHaveLength(1);
});

test.concurrent.for([
  ['ahead', 600_000],
  ['behind', -600_000],
] as const)('a worker ten minutes %s keeps to the server’s deadline', async ([, offsetMs], context) => {
  const { expect } = context;
  const { runs, client, provider, effects, startWorker, shortBudget } = await setScene(context, [
    calling('note'),
    { silent: true },
  ]);
  await startWorker(offsetMs);
  const run = await runs.start('plain', { prompt: 'Go.', budget: shortBudget() });

  await client.workflow.getHandle(run.id).result();
  const result = await run.result();

  expect(result).toMatchObject({ ...CUT, steps: 1, toolCalls: [{ state: 'succeeded' }] });
  expect(effects.read()[0]!.remainingMs).toBeGreaterThan(0);
  expect(effects.read()[0]!.remainingMs).toBeLessThan(Date.parse(result.deadline!) - Date.parse(result.startedAt));
  expect(provider.requests).toHaveLength(2);
  await provider.requests[1]!.closed;
});
