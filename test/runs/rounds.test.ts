import { Worker } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { defineAgent } from '../../src/index.ts';
import { readAsEnded } from '../../src/store/read-unsealed.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { summarize } from '../../src/store/run-summary.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { startDevServer } from '../support/dev-server.ts';
import { startHarness } from '../support/harness.ts';

test('the answer of a round outlasts continue-as-new, and is what a reader with no worker gets', async () => {
  const server = await startDevServer({ dynamicConfig: ['limit.historyCount.suggestContinueAsNew=20'] });
  onTestFinished(() => server.stop());
  const { client, runs, store, startWorker } = await startHarness({ address: server.address });
  const model = scriptedModel((_, index) => (index < 5 ? { text: `Reply ${index + 1}.` } : { error: { status: 400 } }));
  const agent = defineAgent({
    name: 'rounds',
    model,
    phases: [
      { agent: { name: 'find' }, share: 1 },
      { agent: { name: 'write' }, share: 1 },
    ],
    repeat: () => true,
    report: ({ result }) => `Report: ${result.output}`,
  });
  await startWorker([agent]);

  const run = await runs.start(agent, { prompt: 'Go.', budget: '90m' });
  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Report: Reply 4.', steps: 6 });

  let parts = 0;
  for (let runId: string | null | undefined = ''; typeof runId === 'string'; parts++) {
    const history = await client.workflow.getHandle(run.id, runId || undefined).fetchHistory();
    await Worker.runReplayHistory({ workflowBundle: await workflowBundle() }, history, run.id);
    runId = history.events?.[0]?.workflowExecutionStartedEventAttributes?.continuedExecutionRunId || null;
  }
  expect(parts).toBeGreaterThan(2);

  // The log as a worker that died in the last round would have left it, with no final report.
  const record = new RunRecord(store, run.id);
  const log = await record.readLog();
  const unsealed = log.slice(
    0,
    log.findLastIndex(({ type }) => type === 'phase_started'),
  );
  await store.remove(`${record.folder.path}/report.json`);
  const cut = { cause: { reason: 'max_wall_clock_exceeded' as const }, at: Date.now() };
  expect(await readAsEnded(record, summarize(unsealed), cut)).toMatchObject({
    status: 'completed',
    output: 'Report: Reply 4.',
  });
});
