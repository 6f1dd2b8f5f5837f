import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { expect, inject, test, vi } from 'vitest';
import { directoryStore, subAgent, TimeboxClient, type Agent } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { runWith, temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, statesOf, toolOf } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { eventsOf } from '../support/events-of.ts';
import { startHarness } from '../support/harness.ts';
import { startOwnTimebox } from './own-timebox.ts';

/** Starts runs in another process. It prints a line, and hangs, wherever the run's code calls `hang`. */
async function startElsewhere(code: string, hangs: number) {
  const home = await temporaryDirectory();
  const child = runWith(
    'index',
    `const { scriptedModel } = await import('timebox-agent/testing');
     const { z } = await import('zod');
     const hang = () => (console.log('hanging'), new Promise(() => {}));
     const timebox = await subject.startTimebox();
     ${code}`,
    { ...process.env, TIMEBOX_HOME: home, TEMPORAL_ADDRESS: inject('temporalAddress') },
  );
  let said = '';
  child.stdout!.on('data', (data) => (said += data));
  await expect.poll(() => said, PATIENTLY).toBe('hanging\n'.repeat(hangs));
  return { home, child, kill: () => (child.kill('SIGKILL'), once(child, 'exit')) };
}

const hangingIn = (id: string) =>
  `await timebox.start({ name: 'a', model: scriptedModel(hang) }, { id: '${id}', prompt: 'Go.', budget: '1h', context: '${id}' });`;

/** Calls a tool that says who ran it and for which context, and then answers. */
function agentOf(user: string, calls: string[]): Agent<string> {
  const note = toolOf((_, { context }) => String(calls.push(`${user} ${context}`)));
  return { name: 'a', model: scriptedModel([callTo('note'), { text: user }]), tools: { note } };
}

test('attach takes one run of a killed process and leaves its others, and each keeps its context', async () => {
  const [first, second] = [randomUUID(), randomUUID()];
  const { home, kill } = await startElsewhere(hangingIn(first) + hangingIn(second), 2);
  await kill();
  const calls: string[] = [];
  const [alice, bob, { client }] = await Promise.all([startOwnTimebox(home), startOwnTimebox(home), startHarness()]);
  const { taskQueue } = await client.workflow.getHandle(first).describe();

  expect(await (await alice.attach(agentOf('alice', calls), first)).output()).toBe('alice');
  expect(await bob.get(second).status()).toMatchObject({ status: 'running', steps: 0 });
  expect(await (await bob.attach(agentOf('bob', calls), second)).output()).toBe('bob');
  expect(calls).toEqual([`alice ${first}`, `bob ${second}`]);

  const moved = await client.workflow.getHandle(first).describe();
  expect(moved.taskQueue).not.toBe(taskQueue);
  const { events } = await client.workflow.getHandle(first).fetchHistory();
  const earlier = events![0]!.workflowExecutionStartedEventAttributes!.continuedExecutionRunId!;
  const history = await client.workflow.getHandle(first, earlier).fetchHistory();
  await expect(
    Worker.runReplayHistory({ workflowBundle: await workflowBundle() }, history, first),
  ).resolves.toBeUndefined();
});

test('attach leaves a run with its process while that lives, and takes over when it is killed', async () => {
  const id = randomUUID();
  const { home, kill } = await startElsewhere(hangingIn(id), 1);
  const [timebox, { client }] = await Promise.all([startOwnTimebox(home), startHarness()]);
  const run = await timebox.attach(agentOf('alice', []), id);
  const { events } = await client.workflow.getHandle(id).fetchHistory();
  expect(events!.filter((event) => event.workflowExecutionSignaledEventAttributes)).toEqual([]);

  await kill();
  expect(await run.output()).toBe('alice');
});

test('attach takes a run from a process that is paused', async () => {
  const id = randomUUID();
  const { home, child } = await startElsewhere(hangingIn(id), 1);
  child.kill('SIGSTOP');
  expect(await (await (await startOwnTimebox(home)).attach(agentOf('alice', []), id)).output()).toBe('alice');
});

test('children go with their parent, and a tool that may have run is not run again', async () => {
  const id = randomUUID();
  const { home, kill } = await startElsewhere(
    `const tools = { pay: { inputSchema: z.object({}), execute: hang } };
     const child = { name: 'child', model: scriptedModel([{ toolCalls: [{ name: 'pay' }] }]), tools };
     const model = scriptedModel([{ toolCalls: [{ name: 'ask', input: { prompt: 'Pay.' } }] }]);
     const ask = subject.subAgent(child, { description: 'Pays.' });
     await timebox.start({ name: 'lead', model, tools: { ask } }, { id: '${id}', prompt: 'Go.' });`,
    1,
  );
  await kill();
  let payments = 0;
  const child = {
    name: 'child',
    model: scriptedModel([{ text: 'Unsure.' }]),
    tools: { pay: toolOf(() => payments++) },
  };
  const lead = {
    name: 'lead',
    model: scriptedModel([{ text: 'Done.' }]),
    tools: { ask: subAgent(child, { description: 'Pays.' }) },
  };
  const timebox = await startOwnTimebox(home);

  const result = await (await timebox.attach(lead, id)).result();
  expect(result).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });
  expect(statesOf(await timebox.get(`${id}:1.1`).status())).toEqual(['unknown']);
  expect(payments).toBe(0);
});

test('attach runs the cleanup that a kill cut short', async () => {
  const id = randomUUID();
  const { home, kill } = await startElsewhere(
    `await timebox.start({ name: 'a', model: scriptedModel([{ text: 'Done.' }]), cleanup: hang }, { id: '${id}', prompt: 'Go.', context: 7 });`,
    1,
  );
  await kill();
  const cleaned: unknown[] = [];
  const agent = { name: 'a', model: scriptedModel([]), cleanup: ({ context }: any) => cleaned.push(context) };
  const run = await (await startOwnTimebox(home)).attach(agent, id);
  expect(await run.hooks({ wait: true })).toEqual({ cleanup: { state: 'finished' } });
  expect(cleaned).toEqual([7]);
});

test.each(['in mid-call', 'before any worker saw it'])(
  'a run that was left %s on a task queue of the first release is carried on',
  async (when) => {
    const [home, { client, startWorker }] = await Promise.all([temporaryDirectory(), startHarness()]);
    const place = { taskQueue: `timebox-own-${randomUUID()}`, store: directoryStore(join(home, 'records')) };
    const { id } = await new TimeboxClient({ client, ...place }).start('a', { prompt: 'Go.', budget: '1h' });
    if (when === 'in mid-call') {
      const model = scriptedModel([{ after: '1h' }]);
      const stop = await startWorker([{ name: 'a', model }], place);
      await vi.waitUntil(() => model.requests.length > 0, PATIENTLY);
      await stop();
    }

    const run = await (await startOwnTimebox(home)).attach(agentOf('alice', []), id);
    expect(await run.output()).toBe('alice');
    expect((await eventsOf(run)).filter(({ type }) => type === 'run_started')).toHaveLength(1);
  },
);
