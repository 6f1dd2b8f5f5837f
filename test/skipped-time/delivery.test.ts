import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import type { DeliveryContext } from '../../src/agent/hooks.ts';
import { subAgent } from '../../src/index.ts';
import { gate } from '../runs/scripted-run.ts';
import { asking, MINUTE, scriptedAgent, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const done = { text: 'Done.' };
const down = () => Promise.reject(new Error('The receiver is down.'));
const deliveryOf = async (run: Awaited<ReturnType<Awaited<ReturnType<typeof setUp>>['start']>>) =>
  (await run.hooks({ wait: true })).deliver;

test('a delivery outlasts minutes of failures under one key, and delays neither the result nor the other hooks', async () => {
  const order: unknown[] = [];
  const keys = new Set<string>();
  const { open, opened } = gate();
  const { start } = await setUp([done], {
    onComplete: () => order.push('onComplete'),
    cleanup: () => order.push('cleanup'),
    async deliver({ attempt, idempotencyKey, result, context }) {
      await opened;
      keys.add(idempotencyKey);
      order.push(attempt < 10 ? attempt : [result.output, context]);
      return new Response(null, { status: attempt < 10 ? 503 : 204 });
    },
  });
  const run = await start({ context: 7 });
  const { endedAt } = await run.result();
  await expect
    .poll(() => run.hooks(), { timeout: 20_000 })
    .toMatchObject({ cleanup: { state: 'finished' }, deliver: { state: 'running' } });
  open();

  const delivery = await deliveryOf(run);
  expect(delivery).toEqual({
    state: 'finished',
    attempts: 10,
    lastAttemptAt: expect.any(String),
    retryUntil: expect.any(String),
  });
  expect(Date.parse(delivery!.lastAttemptAt!) - Date.parse(endedAt)).toBeGreaterThan(6 * MINUTE);
  expect(order).toEqual(['onComplete', 'cleanup', 1, 2, 3, 4, 5, 6, 7, 8, 9, ['Done.', 7]]);
  expect(keys.size).toBe(1);
});

test.each([
  ['max_wall_clock_exceeded', working(200)],
  ['llm_error', { error: { status: 401 } }],
  ['cancelled', working(200)],
])('a run that ends with %s is delivered', async (reason, turn) => {
  const deliver = vi.fn<(context: DeliveryContext) => void>();
  const run = await (await setUp([turn], { deliver })).start();
  if (reason === 'cancelled') await run.cancel();
  expect(await deliveryOf(run)).toMatchObject({ state: 'finished', attempts: 1 });
  expect(deliver.mock.calls).toMatchObject([[{ result: { reason } }]]);
});

test('a run that no worker saw before its deadline is delivered', async () => {
  const { env, start } = await setUp([], { deliver() {}, outages: true });
  await env.stopWorker();
  const run = await start();
  await env.sleep('2h');
  await env.startWorker();
  expect(await deliveryOf(run)).toMatchObject({ state: 'finished' });
});

test.each([
  ['is delivered by a hook that needs none', () => {}, { state: 'finished' }],
  [
    'never reaches a hook',
    ({ context }: DeliveryContext) => context,
    { state: 'gave_up', error: expect.stringContaining('does not fit') },
  ],
])('a run whose context does not fit %s', async (_, deliver, outcome) => {
  const { env } = await setUp([], { deliver, contextSchema: z.string() });
  const run = await env.start('scripted', { prompt: 'Go.', context: 7 });
  expect(await deliveryOf(run)).toMatchObject({ ...outcome, attempts: 1 });
});

test('at its limit a delivery gives up, and no key in its errors reaches the record or history', async () => {
  vi.stubEnv('RECEIVER_API_KEY', 'f3a9c1d07b5e48268d1c');
  onTestFinished(() => void vi.unstubAllEnvs());
  const deliver = () => Promise.reject(new Error(`Refused ${process.env.RECEIVER_API_KEY}.`));
  const { env, start } = await setUp([done], { deliver, retryDeliveryFor: '1m' });
  const run = await start();

  const delivery = (await deliveryOf(run))!;
  expect(delivery).toMatchObject({ state: 'gave_up', error: 'Refused [redacted].' });
  expect(delivery.attempts).toBeGreaterThan(1);
  expect(Math.abs(Date.parse(delivery.lastAttemptAt!) - Date.parse(delivery.retryUntil!))).toBeLessThan(MINUTE / 2);
  expect(JSON.stringify(await env.client.workflow.getHandle(`${run.id}:after`).fetchHistory())).not.toContain(
    'Refused',
  );
});

test('an attempt that overruns is retried, and giveUp ends the retries', async () => {
  const { start } = await setUp([done], {
    hookTimeout: '1m',
    // The sleep lets time skip to the timeout, whose abort the hook then ignores.
    deliver: ({ attempt, giveUp, sleep }) =>
      attempt === 1 ? sleep(10 * MINUTE).catch(() => new Promise(() => {})) : giveUp('It is gone.'),
  });
  expect(await deliveryOf(await start())).toMatchObject({ state: 'gave_up', attempts: 2, error: 'It is gone.' });
});

test('an attempt whose worker stops is made again, even past the limit, but that one only once', async () => {
  const deliver = vi.fn<() => Promise<void>>(() => new Promise(() => {}));
  const { env, start } = await setUp([done], { deliver, hookTimeout: '10m', retryDeliveryFor: '1m', outages: true });
  const run = await start();
  for (const attempts of [1, 2]) {
    await vi.waitUntil(() => deliver.mock.calls.length === attempts, 30_000);
    await env.stopWorker();
    await env.sleep('2m');
    await env.startWorker();
  }
  expect(await deliveryOf(run)).toMatchObject({
    state: 'gave_up',
    attempts: 2,
    error: expect.stringContaining('worker stopped'),
  });
});

test('a sub-agent is delivered by its own hook, under its own key', async () => {
  const keys = new Map<string, string>();
  const deliver = ({ result, idempotencyKey }: DeliveryContext) => keys.set(idempotencyKey, result.agent);
  const ask = subAgent(scriptedAgent('helper', [done], { deliver }).agent, { description: 'Helps.' });
  await deliveryOf(await (await setUp([asking('Help.'), done], { tools: { ask }, deliver })).start());
  expect([...keys.values()].sort()).toEqual(['helper', 'scripted']);
});

test('closing a test environment does not sit out a day of retries', async () => {
  const deliver = vi.fn<typeof down>(down);
  const { env, start } = await setUp([done], { deliver });
  const run = await start();
  await expect
    .poll(() => run.hooks(), { timeout: 20_000 })
    .toMatchObject({ deliver: { state: 'retrying', error: 'The receiver is down.' } });
  await env.close();
  expect(deliver.mock.calls.length).toBeLessThan(10);
});
