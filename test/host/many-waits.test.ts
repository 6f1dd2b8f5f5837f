import { expect, inject, onTestFinished, test, vi } from 'vitest';
import { openHost } from '../../src/host/start-timebox.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { gate } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';

/** A host on which over a hundred callers already wait, and a run that is waited for after them. */
async function crowdedHost(budget?: string) {
  vi.stubEnv('TEMPORAL_ADDRESS', inject('temporalAddress'));
  onTestFinished(() => void vi.unstubAllEnvs());
  const host = await openHost({ home: await temporaryDirectory() });
  const { client } = host.connected;
  const start = async (opened: Promise<void>, options = {}) => {
    const asked = gate();
    const model = scriptedModel(() => (asked.open(), opened.then(() => ({ text: 'Done.' }))));
    const run = await host.start<string>({ name: 'a', model }, { prompt: 'Go.', ...options });
    await asked.opened;
    return run;
  };

  const [mayAnswer, crowdMayAnswer] = [gate(), gate()];
  const crowded = await start(crowdMayAnswer.opened);
  const crowd = Promise.all(Array.from({ length: 100 }, () => crowded.result()));
  onTestFinished(async () => {
    crowdMayAnswer.open();
    await crowd;
    await host.close().finally(() => host.connected.close());
  });

  const run = await start(mayAnswer.opened, { budget });
  const polls = vi.spyOn(client.workflow, 'result');
  const result = run.result();
  return { client, run, result, mayAnswer, polled: () => polls.mock.calls.map(([id]) => id) };
}

test('past a hundred waits, a caller makes no long poll until its own worker has ended the run', async () => {
  const { run, result, mayAnswer, polled } = await crowdedHost();
  expect(await run.status()).toMatchObject({ status: 'running' });
  expect(polled()).toEqual([]);

  mayAnswer.open();
  expect(await result).toMatchObject({ status: 'completed', output: 'Done.' });
  expect(polled()).toEqual([run.id]);
});

test('such a caller learns of a termination, of which no worker is told', async () => {
  const { client, run, result } = await crowdedHost();
  await client.workflow.getHandle(run.id).terminate();
  expect(await result).toMatchObject({ reason: 'terminated' });
});

test('such a caller learns of a deadline that was brought forward', async () => {
  const { run, result } = await crowdedHost('1h');
  await run.setDeadline(new Date(Date.now() + 2000));
  expect(await result).toMatchObject({ reason: 'max_wall_clock_exceeded' });
});

test('a run that has completed is read with no long poll, which a server that is at its limit of them refuses', async () => {
  const { client, runs, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: scriptedModel([{ text: 'Done.' }]) }]);
  const run = await runs.start('a', { prompt: 'Go.' });
  await run.result();
  const reads = vi.spyOn(client.workflowService, 'getWorkflowExecutionHistory');

  expect(await runs.get(run.id).result()).toMatchObject({ status: 'completed', output: 'Done.' });
  expect(reads.mock.calls.map(([request]) => Boolean(request.waitNewEvent))).toEqual([false]);
});
