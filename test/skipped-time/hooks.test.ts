import { expect, inject, onTestFinished, test, vi } from 'vitest';
import type { HookContext } from '../../src/agent/hooks.ts';
import { startTimebox } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { gate } from '../runs/scripted-run.ts';
import { eventsOf, expectCutoff, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const done = { text: 'Done.' };
const finished = { state: 'finished' };
const forEver = () => new Promise(() => {});

test('after an answer, onComplete gets the result and the transcript, and then cleanup runs', async () => {
  const seen: unknown[] = [];
  const { start } = await setUp([done], {
    onComplete: async ({ result, transcript }) => seen.push(result.output, (await transcript()).length),
    cleanup: ({ result }) => seen.push(result.status),
  });
  expect(await (await start()).hooks({ wait: true })).toEqual({ onComplete: finished, cleanup: finished });
  expect(seen).toEqual(['Done.', 2, 'completed']);
});

test.each([
  ['llm_error', { error: { status: 401 } }],
  ['cancelled', working(200)],
])('after %s, only cleanup runs', async (reason, turn) => {
  const [onComplete, cleanup] = [vi.fn<() => void>(), vi.fn<(context: HookContext) => void>()];
  const { start } = await setUp([turn], { onComplete, cleanup });
  const run = await start();
  if (reason === 'cancelled') await run.cancel();

  expect(await run.hooks({ wait: true })).toEqual({ cleanup: finished });
  expect(cleanup.mock.calls).toMatchObject([[{ result: { reason } }]]);
  expect(onComplete).not.toHaveBeenCalled();
});

test("a cutoff's result does not wait for cleanup, and onComplete never runs", async () => {
  const { open, opened } = gate();
  const onComplete = vi.fn<() => void>();
  const { start } = await setUp([working(200)], { onComplete, cleanup: () => opened, hookTimeout: '10m' });
  const run = await start();

  expectCutoff(await run.result());
  open();
  expect(await run.hooks({ wait: true })).toEqual({ cleanup: finished });
  expect(onComplete).not.toHaveBeenCalled();
});

test('a hook that throws or overruns is recorded, and changes no result', async () => {
  const { start } = await setUp([done], {
    onComplete: () => Promise.reject(new Error('Disk full.')),
    cleanup: forEver,
    hookTimeout: '1s',
  });
  const run = await start();
  expect(await run.hooks({ wait: true })).toEqual({
    onComplete: { state: 'failed', error: 'Disk full.' },
    cleanup: { state: 'timed_out' },
  });
  expect(await run.output()).toBe('Done.');
});

test.each([
  ['onComplete', 'unknown', 1],
  ['cleanup', 'finished', 2],
])('%s is aborted when its worker stops, and ends up %s', async (name, state, runs) => {
  const { open, opened } = gate();
  const signals: AbortSignal[] = [];
  const hook = ({ abortSignal }: HookContext) => {
    open();
    return signals.push(abortSignal) === 1 && forEver();
  };
  const { env, start } = await setUp([done], { [name]: hook, hookTimeout: '10m', outages: true });
  const run = await start();
  await Promise.all([opened, run.result()]);
  await env.stopWorker();
  expect(signals[0]?.aborted).toBe(true);
  await env.startWorker();

  expect(await run.hooks({ wait: true })).toEqual({ [name]: { state } });
  expect(signals).toHaveLength(runs);
});

test('cleanup runs for a run that no worker saw before its deadline', async () => {
  const { env, start } = await setUp([], { cleanup() {}, outages: true });
  await env.stopWorker();
  const run = await start();
  await env.sleep('2h');
  await env.startWorker();
  expect(await run.hooks({ wait: true })).toEqual({ cleanup: finished });
});

test('closing a Timebox waits for the hooks of a run that has ended', async () => {
  vi.stubEnv('TEMPORAL_ADDRESS', inject('temporalAddress'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const after = vi.fn<() => void>();
  const cleanup = ({ sleep }: HookContext) => sleep(1000).then(after);
  await using timebox = await startTimebox({ home: await temporaryDirectory() });
  await eventsOf(await timebox.start({ name: 'tidy', model: scriptedModel([done]), cleanup }, { prompt: 'Go.' }));

  await timebox.close();
  expect(after).toHaveBeenCalledOnce();
});
