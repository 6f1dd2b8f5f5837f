import { setTimeout } from 'node:timers/promises';
import { test } from 'vitest';
import { startDevServer } from '../support/dev-server.ts';
import { calling, setScene } from './scene.ts';

test.concurrent('a waiting caller gets the answer after kill -9 of the server, and no call repeats', async (context) => {
  const { expect } = context;
  const server = await startDevServer();
  context.onTestFinished(() => server.stop());
  const script = [calling('note'), calling('send'), { text: 'Done.' }];
  const { runs, provider, effects, startWorker } = await setScene(context, script, server.address);
  await startWorker();
  const run = await runs.start('plain', { prompt: 'Go.', budget: '10m' });
  const result = run.result();
  await effects.waitFor(2);

  await server.kill();
  effects.release();
  await server.restart();

  const toolCalls = [{ state: 'succeeded' }, { state: 'succeeded' }];
  expect(await result).toMatchObject({ status: 'completed', output: 'Done.', toolCalls });
  expect(effects.read().map(({ tool }) => tool)).toEqual(['note', 'send']);
  expect(provider.requests).toHaveLength(3);
});

test.concurrent('with the server gone, the deadline still aborts the call and frees the caller', async (context) => {
  const { expect } = context;
  const server = await startDevServer();
  context.onTestFinished(() => server.stop());
  const scene = await setScene(context, [{ text: 'So far', end: 'hang' }], server.address);
  await scene.startWorker();
  const run = await scene.runs.start('plain', { prompt: 'Go.', budget: scene.shortBudget() });
  const result = run.result();
  await scene.textIsStored(run.id, 1);

  await server.kill();

  expect(await result).toMatchObject({ status: 'interrupted', partial: 'So far', workerUnavailable: true });
  await scene.provider.requests[0]!.closed;
});

test.concurrent('a stock server cuts a run off too', async (context) => {
  const { expect } = context;
  const server = await startDevServer({ tuned: false });
  context.onTestFinished(() => server.stop());
  const scene = await setScene(context, [{ text: 'So far', end: 'hang' }], server.address);
  await scene.startWorker();
  const run = await scene.runs.start('plain', { prompt: 'Go.', budget: scene.shortBudget() });

  await scene.client.workflow.getHandle(run.id).result();

  expect(await run.result()).toMatchObject({ reason: 'max_wall_clock_exceeded', partial: 'So far' });
  expect(scene.provider.requests).toHaveLength(1);
  await scene.provider.requests[0]!.closed;
});

test('what was stored in time counts, though the server was down across the deadline', async (context) => {
  const { expect } = context;
  const server = await startDevServer();
  context.onTestFinished(() => server.stop());
  let reply!: () => void;
  const hold = new Promise<void>((resolve) => (reply = resolve));
  const { runs, client, provider, effects, startWorker, shortBudget } = await setScene(
    context,
    ({ messages }) => (messages[0]!.text === 'Send.' ? calling('send') : { hold, text: 'Done.' }),
    server.address,
  );
  const worker = await startWorker();
  const deadline = new Date(Date.now() + shortBudget());
  const started = await Promise.all(['Answer.', 'Send.'].map((prompt) => runs.start('plain', { prompt, deadline })));
  await Promise.all([effects.waitFor(1), provider.waitForRequest(2)]);

  await server.kill();
  reply();
  effects.release();
  await setTimeout(deadline.getTime() + 500 - Date.now());
  // Otherwise the worker might still get its reports in before the server has seen the time.
  await worker.kill();
  await server.restart();
  await startWorker();

  expect(await Promise.all(started.map(({ id }) => client.workflow.getHandle(id).result()))).toMatchObject([
    { status: 'completed', output: 'Done.' },
    { status: 'interrupted', toolCalls: [{ state: 'succeeded' }] },
  ]);
  expect(provider.requests).toHaveLength(2);
});
