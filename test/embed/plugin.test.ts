import { AsyncLocalStorage } from 'node:async_hooks';
import { resolve } from 'node:path';
import { Client } from '@temporalio/client';
import type { Payload, PayloadCodec } from '@temporalio/common';
import { NativeConnection, Worker } from '@temporalio/worker';
import { expect, onTestFinished, test } from 'vitest';
import { defineAgent, TimeboxClient } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { timeboxPlugin } from '../../src/worker/index.ts';
import { callTo, toolOf } from '../runs/scripted-run.ts';
import { finishScriptedRun } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';

const flip = async (payloads: Payload[]) =>
  payloads.map((payload) => ({ ...payload, data: payload.data?.map((byte) => ~byte) }));
const codec: PayloadCodec = { encode: flip, decode: flip };

test("a host's worker keeps its workflows and its codec, and our client reads through the codec", async () => {
  const { address, taskQueue, store, client: plain } = await startHarness();
  const dataConverter = { payloadCodecs: [codec] };
  const connection = await NativeConnection.connect({ address });
  onTestFinished(() => connection.close());
  const client = new Client({ connection: plain.connection, dataConverter });
  const run = await new TimeboxClient({ client, store, taskQueue }).start('triage', {
    prompt: 'A secret.',
    budget: '10m',
  });
  expect(await run.status()).toMatchObject({ agent: 'triage', deadline: expect.any(String), workerUnavailable: true });

  const listWith = (each: Client) =>
    new TimeboxClient({ client: each, store }).list({ agent: 'triage', search: 'secret' });
  await expect.poll(() => listWith(client), { timeout: 30_000 }).toMatchObject([{ runId: run.id }]);
  expect(await listWith(plain)).toEqual([]);
  // Another application in the namespace, which has no codec, can still remove its own runs.
  const other = await finishScriptedRun([{ text: 'Done.' }]);
  await other.runs.remove(other.run.id);
  await expect(other.run.status()).rejects.toMatchObject({ code: 'unknown_run' });

  const model = scriptedModel(() => ({ text: 'Another secret.' }));
  const worker = await Worker.create({
    connection,
    taskQueue,
    dataConverter,
    workflowsPath: resolve('examples/host/workflows.ts'),
    activities: { page: async (team: string) => `Paged ${team}.` },
    plugins: [timeboxPlugin({ agents: [defineAgent({ name: 'triage', model })], store })],
  });
  const own = client.workflow.execute('handleTicket', { taskQueue, workflowId: taskQueue, args: ['Help.'] });
  expect(await worker.runUntil(Promise.all([run.output(), own]))).toEqual(['Another secret.', 'Paged on-call.']);

  const { events } = await plain.workflow.getHandle(run.id).fetchHistory();
  const [input] = events![0]!.workflowExecutionStartedEventAttributes!.input!.payloads!;
  expect(Buffer.from(input!.data!).toString()).not.toContain('secret');
});

test("a plugin's secrets are removed from its tools' outputs", async () => {
  const { address, taskQueue, store, runs } = await startHarness();
  const connection = await NativeConnection.connect({ address });
  onTestFinished(() => connection.close());
  const model = scriptedModel([callTo('say'), { text: 'Done.' }]);
  const agents = [{ name: 'door', model, tools: { say: toolOf(() => 'Say tulip.') } }];
  const plugins = [timeboxPlugin({ agents, store, secrets: ['tulip'] })];
  const run = await runs.start('door', { prompt: 'Go.' });
  const workflowsPath = resolve('examples/host/workflows.ts');
  await (await Worker.create({ connection, taskQueue, workflowsPath, plugins })).runUntil(run.output());
  expect(JSON.stringify(await run.transcript())).toContain('Say [redacted].');
});

test("an agent on a host's worker does not see the async state that the worker was started in", async () => {
  const { address, taskQueue, store, client } = await startHarness();
  const connection = await NativeConnection.connect({ address });
  onTestFinished(() => connection.close());
  const storage = new AsyncLocalStorage<string>();
  const model = scriptedModel(() => ({ text: storage.getStore() ?? 'nobody' }));
  const run = await new TimeboxClient({ client, store, taskQueue }).start('spy', { prompt: 'Who?' });
  const seen = await storage.run('alice', async () => {
    const plugins = [timeboxPlugin({ agents: [{ name: 'spy', model }], store })];
    const workflowsPath = resolve('examples/host/workflows.ts');
    return (await Worker.create({ connection, taskQueue, workflowsPath, plugins })).runUntil(run.output());
  });
  expect(seen).toBe('nobody');
});
