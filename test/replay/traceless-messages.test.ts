// A query and a refused update leave nothing in history, so a run must do the same with them as without.
import { Worker } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { CONTROL, PROGRESS_SIGNAL, REMAINING_QUERY } from '../../src/contract/names.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { gate, statesOf, toolOf } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

/** Runs that wait for a tool and an approval, and whose workflows have lost their worker. Activities have their own. */
async function startUnattended(count: number) {
  const toolCalls = ['look', 'pay'].map((name) => ({ name, input: {} }));
  const [provider, harness] = await Promise.all([startScriptedProvider(() => ({ toolCalls })), startHarness()]);
  onTestFinished(() => provider.close());
  const { client, runs, startWorker } = harness;
  const looking = gate();
  const tools = { look: toolOf(() => looking.opened), pay: toolOf(() => 'Paid.', { needsApproval: true }) };
  const agents = [{ name: 'a', model: provider.model(), tools, approvalTimeout: '1h' }];
  const overrides = { enableNonLocalActivities: false, maxConcurrentWorkflowTaskPolls: 2 };
  const attend = (more = {}) => startWorker(agents, { overrides: { ...overrides, ...more } });
  const [stop] = await Promise.all([attend(), startWorker(agents, { overrides: { workflowBundle: undefined } })]);

  const started = Array.from({ length: count }, () => runs.start('a', { prompt: 'Go.', budget: '20s' }));
  const handles = (await Promise.all(started)).map(({ id }) => client.workflow.getHandle(id));
  const untilAll = (holds: (events: any[]) => boolean) =>
    Promise.all(
      handles.map((handle) =>
        expect.poll(async () => holds((await handle.fetchHistory()).events!), PATIENTLY).toBe(true),
      ),
    );
  // The opening, the model call and the log are done, and so is the workflow task after them.
  await untilAll(
    (events) =>
      events.filter((event) => event.activityTaskCompletedEventAttributes).length >= 3 &&
      !!events.at(-1).workflowTaskCompletedEventAttributes,
  );
  await stop();

  async function passDeadline() {
    looking.open();
    await untilAll((events) => events.some((event) => event.timerFiredEventAttributes));
  }
  async function expectWholeEndings() {
    for (const handle of handles) {
      const result = await handle.result();
      await Worker.runReplayHistory(
        { workflowBundle: await workflowBundle() },
        await handle.fetchHistory(),
        handle.workflowId,
      );
      expect(statesOf(result)).toEqual(['succeeded', 'not_started']);
    }
  }
  return { client, handles, attend, passDeadline, expectWholeEndings };
}

test('an approval that comes too late, in one task with a result and the deadline, costs neither that result nor the replay', async () => {
  const { client, handles, attend, passDeadline, expectWholeEndings } = await startUnattended(1);
  const handle = handles[0]!;
  await passDeadline();
  const control = { type: 'approve', call: '1.2' };
  const refusal = handle.executeUpdate(CONTROL, { args: [control], updateId: 'late' }).catch((error) => error.cause);
  const updateRef = { workflowExecution: { workflowId: handle.workflowId }, updateId: 'late' };
  await expect
    .poll(() => client.workflowService.pollWorkflowExecutionUpdate({ namespace: 'default', updateRef }), PATIENTLY)
    .toBeDefined();
  await attend();

  expect(await refusal).toMatchObject({ type: 'run_state', message: expect.stringContaining('has ended') });
  await expectWholeEndings();
});

test('a query that waits for a worker while the deadline passes leaves the run as it was', async () => {
  // The server picks at random between a run's query and its workflow task, so one run would not do.
  const { handles, attend, passDeadline, expectWholeEndings } = await startUnattended(6);
  const asked = Promise.all(handles.map((handle) => handle.query(REMAINING_QUERY).catch(({ message }) => message)));
  await passDeadline();
  await attend();

  for (const answer of await asked) expect(String(answer)).toMatch(/^0$|Ask again/);
  await expectWholeEndings();
});

test('a task that follows a retried one, and states the same size of history, is not taken for a late query', async () => {
  const { client, handles, attend, passDeadline, expectWholeEndings } = await startUnattended(1);
  const handle = handles[0]!;
  const service = client.workflowService;
  const taskQueue = { name: (await handle.describe()).taskQueue };
  await passDeadline();
  const { taskToken } = await client.withDeadline(Date.now() + 60_000, () =>
    service.pollWorkflowTaskQueue({ namespace: 'default', taskQueue }),
  );
  await service.respondWorkflowTaskFailed({ namespace: 'default', taskToken });

  // A codec runs inside the retried task, so its signal makes the server start the next as that one completes.
  let signalled: Promise<void> | undefined;
  const decode = (payloads: unknown[]) => (signalled ??= handle.signal(PROGRESS_SIGNAL)).then(() => payloads);
  await attend({ dataConverter: { payloadCodecs: [{ decode, encode: async (payloads: unknown[]) => payloads }] } });

  await expectWholeEndings();
  const events = (await handle.fetchHistory()).events!;
  const sizes = events.flatMap((event) => event.workflowTaskStartedEventAttributes?.historySizeBytes?.toString() ?? []);
  expect(new Set(sizes).size).toBeLessThan(sizes.length);
  expect(events.filter((event) => event.workflowTaskFailedEventAttributes)).toHaveLength(1);
});
