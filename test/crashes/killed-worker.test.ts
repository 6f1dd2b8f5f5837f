import { test } from 'vitest';
import { USUAL_HEARTBEAT_TIMEOUT_MS } from '../../src/core/policy.ts';
import { TIME_BUDGET_NOTICE } from '../../src/index.ts';
import { eventsOf } from '../support/events-of.ts';
import { calling, setScene } from './scene.ts';

test.concurrent('after kill -9 in a model call, only that call is made again, byte for byte', async (context) => {
  const { expect } = context;
  const thinking = { text: 'First a note. \u{1F914}', signature: 'c2ln+/bmVk==' };
  const { runs, provider, effects, startWorker } = await setScene(context, [
    { thinking, redactedThinking: 'b3BhcXVl', ...calling('note') },
    { text: 'Half an ans', end: 'hang' },
    { text: 'Done.' },
  ]);
  const worker = await startWorker();
  const run = await runs.start('hurried', { prompt: 'Go.', budget: '10m' });
  const cut = await provider.waitForRequest(2);
  const { deadline } = await run.status();

  await worker.kill();
  await startWorker();

  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Done.', steps: 2, deadline });
  expect(provider.requests.slice(2).map(({ rawBody }) => rawBody)).toEqual([cut.rawBody]);
  expect(cut.body.messages[1].content.slice(0, 2)).toEqual([
    { type: 'thinking', thinking: thinking.text, signature: thinking.signature },
    { type: 'redacted_thinking', data: 'b3BhcXVl' },
  ]);
  expect(cut.messages.filter(({ text }) => text === TIME_BUDGET_NOTICE)).toHaveLength(1);
  expect(effects.read()).toHaveLength(1);
  const events = await eventsOf(run);
  expect(events.filter((event) => event.type === 'message').map(({ kind }) => kind)).toEqual(['prompt', 'notice']);
  expect(events.filter(({ type }) => type === 'run_ended')).toHaveLength(1);
});

test.concurrent.for(['SIGKILL', 'SIGTERM'] as const)(
  'after %s among tools, only an idempotent one runs again, with the same key',
  async (signal, context) => {
    const { expect } = context;
    const script = [calling('note'), calling('send', 'upsert'), { text: 'Done.' }];
    const { runs, provider, effects, startWorker } = await setScene(context, script);
    const worker = await startWorker();
    const run = await runs.start('plain', { prompt: 'Go.' });
    await effects.waitFor(3);

    await worker.kill(signal);
    effects.release();
    await startWorker();

    const { status, toolCalls } = await run.result();
    expect(status).toBe('completed');
    expect(toolCalls.map(({ state }) => state)).toEqual(['succeeded', 'unknown', 'succeeded']);
    const keysOf = (name: string) => effects.read().flatMap((each) => (each.tool === name ? each.idempotencyKey : []));
    expect(['note', 'send', 'upsert'].map((name) => keysOf(name).length)).toEqual([1, 1, 2]);
    expect(new Set(keysOf('upsert')).size).toBe(1);
    expect(keysOf('upsert')).not.toContain(keysOf('send')[0]);
    expect(provider.requests).toHaveLength(3);
    expect(provider.requests[2]!.messages.at(-2)!.text).toMatch(/unknown|not known/i);
  },
);

test.concurrent('SIGTERM in a model call is not a cancel, and the next worker carries on', async (context) => {
  const { expect } = context;
  const { runs, provider, startWorker } = await setScene(context, [{ silent: true }, { text: 'Done.' }]);
  const worker = await startWorker();
  const run = await runs.start('plain', { prompt: 'Go.', budget: '10m' });
  await provider.waitForRequest();

  expect(await worker.kill('SIGTERM')).toBe(0);
  await startWorker();

  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Done.' });
});

test.concurrent('a workflow task that its worker never finishes is given up sooner than a call is', async (context) => {
  const { expect } = context;
  const { runs, client, startWorker } = await setScene(context, [{ text: 'Done.' }]);
  const run = await runs.start('plain', { prompt: 'Go.', budget: '10m' });
  const { taskQueue } = await client.workflow.getHandle(run.id).describe();
  const task = await client.withDeadline(Date.now() + 60_000, () =>
    client.workflowService.pollWorkflowTaskQueue({ namespace: 'default', taskQueue: { name: taskQueue } }),
  );
  await startWorker();

  expect(await run.output()).toBe('Done.');
  const { startToCloseTimeout } = task.history!.events![1]!.workflowTaskScheduledEventAttributes!;
  expect(Number(startToCloseTimeout!.seconds) * 1000).toBeLessThan(USUAL_HEARTBEAT_TIMEOUT_MS);
});
