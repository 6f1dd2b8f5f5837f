import { randomUUID } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { RunSource } from '../../src/client/run-source.ts';
import { AgentDeadlineExceededError } from '../../src/index.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { temporalCli } from './temporal-cli.ts';

const PROVISIONAL = { provisional: true, workerUnavailable: true };
const ASKED = [{ role: 'user', content: [{ type: 'text', text: 'Go.' }] }];

test('a run whose worker has gone gives its status, time left, transcript and place in the list', async () => {
  await using provider = await startScriptedProvider([{ silent: true }, { silent: true }]);
  const { runs, startWorker } = await startHarness();
  const stop = await startWorker([{ name: 'a', model: provider.model() }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  await provider.waitForRequest();
  await stop();

  const [status, remainingMs, transcript, list] = await Promise.all([
    run.status(),
    run.remainingMs(),
    run.transcript(),
    runs.list(),
  ]);

  expect(status).toMatchObject({ status: 'running', agent: 'a', workerUnavailable: true });
  expect(remainingMs).toBeGreaterThanOrEqual(Date.parse(status.deadline!) - Date.now());
  expect(remainingMs).toBeLessThan(3_600_000);
  expect(transcript).toEqual(ASKED);
  expect(list.map(({ runId }) => runId)).toContain(run.id);
});

test('a run that no worker ever saw ends at its deadline for a caller, whichever client started it', async () => {
  const harness = await startHarness();
  const ours = await harness.runs.start('a', { prompt: 'Go.', budget: '1s' });
  const theirs = harness.runs.get(randomUUID());
  await temporalCli(harness).start(theirs.id, { agent: 'a', prompt: 'Go.', budget: '1s' });

  await Promise.all(
    [ours, theirs].map(async (run) => {
      const error = await run.output().catch((thrown) => thrown);
      expect(error).toBeInstanceOf(AgentDeadlineExceededError);
      expect(error.result).toMatchObject({ agent: 'a', status: 'interrupted', steps: 0, ...PROVISIONAL });
      expect(Date.parse(error.result.deadline) - Date.parse(error.result.startedAt)).toBe(1000);
      expect(await run.transcript()).toEqual(ASKED);
    }),
  );
});

test('callers of many runs that are all overdue are answered from the record, and add no query to the queue', async () => {
  const { runs, client } = await startHarness();
  const queries = vi.spyOn(client.workflowService, 'queryWorkflow');
  const deadline = new Date(Date.now() + 15_000);
  const results = await Promise.all(
    Array.from({ length: 30 }, async () => (await runs.start('a', { prompt: 'Go.', deadline })).result()),
  );
  expect(results).toMatchObject(results.map(() => ({ status: 'interrupted', ...PROVISIONAL })));
  expect(queries).not.toHaveBeenCalled();
});

test('the record alone does not end a run whose deadline was moved on since the caller last asked', async () => {
  await using provider = await startScriptedProvider(() => ({ silent: true }));
  const { runs, client, store, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model() }]);
  const run = await runs.start('a', { prompt: 'Go.', budget: '1h' });
  await provider.waitForRequest();
  const source = new RunSource(client, store, run.id);
  await source.describe();
  await run.extend('1h');
  for await (const { type } of run.events()) if (type === 'deadline_moved') break;

  const statusIn = (minutes: number) => {
    vi.setSystemTime(Date.now() + minutes * 60_000);
    return source
      .startReading({ firstMs: 60_000, restMs: 60_000 })()
      .finally(() => vi.useRealTimers());
  };
  expect(await statusIn(61)).toMatchObject({ status: 'running' });
  expect(await statusIn(121)).toMatchObject({ status: 'interrupted' });
});
