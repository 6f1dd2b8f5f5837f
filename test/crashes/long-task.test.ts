import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { PATIENTLY } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';
import type { longTask } from './long-task-workflows.ts';

/** Longer than the SDK's own limit on workflow code, which is 5 s. */
const TOO_LONG_MS = 6000;

const JITI = fileURLToPath(new URL('../../node_modules/jiti/lib/jiti-cli.mjs', import.meta.url));
const MAIN = fileURLToPath(new URL('long-task-main.ts', import.meta.url));

let code: string;
beforeAll(async () => {
  const workflowsPath = fileURLToPath(new URL('long-task-workflows.ts', import.meta.url));
  ({ code } = await bundleWorkflowCode({ workflowsPath, logger: new DefaultLogger('ERROR') }));
});

async function startLongTask(options: Parameters<typeof longTask>[0]) {
  const { client, address, taskQueue, directory } = await startHarness();
  const codePath = join(directory, 'bundle.js');
  await writeFile(codePath, code);
  const worker = spawn(process.execPath, [JITI, MAIN, JSON.stringify({ address, taskQueue, directory, codePath })]);
  let output = '';
  for (const stream of [worker.stdout, worker.stderr]) stream.on('data', (data: Buffer) => (output += String(data)));
  const closed = once(worker, 'close');
  onTestFinished(async () => {
    worker.kill('SIGKILL');
    await closed;
  });

  const workflow = await client.workflow.start<typeof longTask>('longTask', {
    args: [options],
    taskQueue,
    workflowId: taskQueue,
    workflowTaskTimeout: '2m',
  });
  await expect.poll(() => output, PATIENTLY).toContain('In the task.');
  return { worker, outcome: () => Promise.race([workflow.result(), closed.then(() => `The worker ended: ${output}`)]) };
}

test('a worker outlives a pause in the middle of a workflow task', async () => {
  const { worker, outcome } = await startLongTask({ waitsForPause: true, busyMs: 500 });
  worker.kill('SIGSTOP');
  await sleep(TOO_LONG_MS);
  worker.kill('SIGCONT');
  expect(await outcome()).toBe('Done.');
});

test('a worker outlives a slow workflow task', async () => {
  const { outcome } = await startLongTask({ busyMs: TOO_LONG_MS });
  expect(await outcome()).toBe('Done.');
});
