import { Client, Connection } from '@temporalio/client';
import { expect, onTestFinished, test } from 'vitest';
import { TimeboxError } from '../../src/core/errors.ts';
import { listProcesses } from '../../src/local-server/processes.ts';
import { startTimeSkippingServer } from '../../src/testing/test-server.ts';
import { startDevServer } from '../support/dev-server.ts';
import { outputOf, runWith, temporaryDirectory, withoutNetwork } from './sandbox.ts';

test('the time-skipping server skips 90 minutes, and teardown leaves no process', async ({ skip }) => {
  const environment = await startTimeSkippingServer().catch((error: unknown) => {
    if (error instanceof TimeboxError && !process.env.CI) return skip(error.message);
    throw error;
  });
  const port = environment.address.split(':')[1];
  const servers = async () =>
    (await listProcesses()).filter(({ command }) => new RegExp(`test-?server.* ${port}$`, 'i').test(command));
  try {
    const before = await environment.currentTimeMs();
    await environment.sleep('90m');
    expect((await environment.currentTimeMs()) - before).toBeGreaterThanOrEqual(90 * 60_000);
    expect(await servers()).toHaveLength(1);
  } finally {
    await environment.teardown();
  }
  expect(await servers()).toEqual([]);
});

test('with no Java and no download, the time-skipping server is reported as unavailable', async () => {
  const home = await temporaryDirectory();
  const code = 'await subject.startTimeSkippingServer().catch((error) => console.log(error.code, error.message))';
  const child = runWith('testing/test-server', code, { PATH: home, HOME: home, ...(await withoutNetwork()) });
  expect(await outputOf(child)).toMatch(/^test_server_unavailable .*java.*Install Maven and Java.*$/m);
});

test('a stock dev server keeps its address and its runs across a kill', async () => {
  const server = await startDevServer({ tuned: false });
  onTestFinished(() => server.stop());
  const connection = await Connection.connect({ address: server.address });
  onTestFinished(() => connection.close());
  const run = await new Client({ connection }).workflow.start('idle', { workflowId: 'run', taskQueue: 'nobody' });

  await server.kill();
  await server.restart();
  expect((await run.describe()).status.name).toBe('RUNNING');
});
