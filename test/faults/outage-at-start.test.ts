import { randomUUID } from 'node:crypto';
import { Worker } from '@temporalio/worker';
import { expect, inject, onTestFinished, test } from 'vitest';
import { TimeboxClient } from '../../src/index.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { startHarness } from '../support/harness.ts';
import { startRelay } from '../support/relay.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

test('a start that reaches Temporal with less time left than its reserve answers at once', async () => {
  await using provider = await startScriptedProvider([{ text: 'Done.' }]);
  const { client, runs, taskQueue, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model() }]);
  const options = { prompt: 'Go.', deadline: new Date(Date.now() + 3_600_000).toISOString(), reserve: '2h' };
  await expect(runs.start('a', options)).rejects.toThrow(/leaves no time for work/);

  // This is what Temporal gets from a caller whose reserve still fitted when an outage began.
  const workflowId = randomUUID();
  await client.workflow.start('agentRun', { workflowId, taskQueue, args: [{ agent: 'a', ...options }] });
  expect(await runs.get(workflowId).result()).toMatchObject({ status: 'completed', output: 'Done.', forced: true });
});

test('a history in which the first release refused such a start still replays', async () => {
  await using provider = await startScriptedProvider([]);
  const { client, taskQueue, startWorker } = await startHarness();
  await startWorker([{ name: 'a', model: provider.model() }]);
  // With a budget the workflow still fails in its first task, as the release's did with a deadline.
  const input = { agent: 'a', prompt: 'Go.', reserve: '2h' };
  const workflowId = randomUUID();
  const handle = await client.workflow.start('agentRun', { workflowId, taskQueue, args: [{ ...input, budget: '1h' }] });
  await expect(handle.result()).rejects.toMatchObject({ cause: { type: 'invalid_input' } });

  const history = await handle.fetchHistory();
  const deadline = new Date(Date.now() + 3_600_000).toISOString();
  const [payload] = history.events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads!;
  payload!.data = Buffer.from(JSON.stringify({ ...input, deadline }));
  const replaying = Worker.runReplayHistory({ workflowBundle: await workflowBundle() }, history, workflowId);
  await expect(replaying).resolves.toBeUndefined();
});

test('a batch that is called again while Temporal is down gives the results that its store has', async () => {
  await using provider = await startScriptedProvider(() => ({ silent: true }));
  const direct = await startHarness();
  const relay = await startRelay(Number(inject('temporalAddress').split(':')[1]));
  onTestFinished(relay.close);
  const { client } = await startHarness({ address: `127.0.0.1:${relay.port}` });
  const runs = new TimeboxClient({ client, store: direct.store, taskQueue: direct.taskQueue });
  const stopWorker = await direct.startWorker([{ name: 'a', model: provider.model() }]);

  // One batch's run loses its worker in mid-call, and the other's never has one. Both results are provisional.
  const begun = () => runs.map('a', ['begun'], { budget: '4s' }).results();
  const untouched = () => runs.map('a', ['untouched'], { budget: '1s' }).results();
  const waiting = begun();
  await provider.waitForRequest();
  await stopWorker();
  const [[first]] = await Promise.all([waiting, untouched()]);
  expect(first!.run).toMatchObject({ provisional: true });

  relay.set('drop');
  expect(await Promise.all([begun(), untouched()])).toMatchObject([
    [{ kind: 'none', reason: 'max_wall_clock_exceeded', run: { runId: first!.run!.runId } }],
    [{ kind: 'none', reason: 'not_started', error: expect.stringContaining('Cannot reach Temporal') }],
  ]);
});
