import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { MEMO_FIELD, RUN_WORKFLOW } from '../../src/contract/names.ts';
import { abridge } from '../../src/core/run-state.ts';
import { TimeboxClient } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { summarize, writeSummary } from '../../src/store/run-summary.ts';
import { startHarness } from '../support/harness.ts';
import { batchesOf, memoryStore, watched } from '../support/made-up-runs.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

const STEPS = 2900;

/** A run that falls due after 2,900 steps, and has just continued as new. Its summary is some batches behind its log. */
async function startLongRun() {
  const { client, taskQueue, startWorker } = await startHarness();
  const { store } = memoryStore();
  const [runId, startedAt, deadline] = [randomUUID(), Date.now() - 60_000, Date.now()];
  const batches = batchesOf({ runId, startedAt, agent: 'a', steps: STEPS, end: 'open' });
  Object.assign(batches[0]![0]!, { deadline });
  const record = new RunRecord(store, runId);
  await record.createHeader(startedAt);
  for (const [index, batch] of batches.entries()) await record.batch(index).replace(batch);
  await writeSummary(record, { ...summarize(batches.slice(0, -10).flat()), batches: batches.length - 10 });
  await record.streamedText(STEPS + 1).writePiece(0, 'So far');

  const carried = { state: abridge(summarize(batches.flat()).state), log: { length: batches.length, batches: [] } };
  const memo = { [MEMO_FIELD]: { agent: 'a', startedAt, deadline } };
  await client.workflow.start(RUN_WORKFLOW, {
    workflowId: runId,
    taskQueue,
    memo,
    args: [{ agent: 'a' }, { carried }],
  });
  const caller = watched(store);
  return {
    run: new TimeboxClient({ client, store: caller.store }).get(runId),
    requests: caller.requests,
    end: async () => {
      await using provider = await startScriptedProvider([]);
      await startWorker([{ name: 'a', model: provider.model() }], { store });
      await client.workflow.getHandle(runId).result();
    },
  };
}

test.for(['no worker', 'a worker'])(
  'with %s, a run cut after 2,900 steps has all its calls, from a few reads',
  async (kind) => {
    const { run, requests, end } = await startLongRun();
    if (kind === 'a worker') await end();

    for (const read of [() => run.result(), () => run.status()]) {
      requests.length = 0;
      const status = await read();
      expect(status).toMatchObject({ reason: 'max_wall_clock_exceeded', steps: STEPS, partial: 'So far' });
      expect(status.abridged).toBeUndefined();
      expect(status.toolCalls.map(({ id }) => id)).toEqual(Array.from({ length: STEPS }, (_, step) => `${step + 1}.1`));
      expect(requests.length).toBeLessThan(100);
    }
  },
);
