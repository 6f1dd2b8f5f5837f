import { randomBytes } from 'node:crypto';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Client } from '@temporalio/client';
import type { Outcome, Task, WorkInput } from './subject.ts';

/** Every Temporal subject has these, which are Timebox's own. */
export const WORKER_SETTINGS = {
  stickyQueueScheduleToStartTimeout: '1s',
  maxConcurrentActivityTaskExecutions: 50_000,
} as const;

/** The one tool. Its text is random, so that nothing can store it in less. */
export async function work({ bytes, isDeaf }: WorkInput): Promise<string> {
  return isDeaf ? new Promise(() => {}) : randomBytes(bytes / 2).toString('hex');
}

export function validity(calls: number, results: number): Outcome['transcript'] {
  return calls === results ? 'valid' : 'invalid';
}

export async function bytesUnder(directory: string) {
  const sizes = (await readdir(directory, { recursive: true })).map((name) => stat(join(directory, name)));
  return (await Promise.all(sizes)).reduce((sum, file) => sum + (file.isFile() ? file.size : 0), 0);
}

/** Of every part, if the workflow continued as new. */
export async function historyBytes(client: Client, id: string) {
  let bytes = 0;
  for await (const { runId } of client.workflow.list({ query: `WorkflowId = "${id}"` })) {
    bytes += (await client.workflow.getHandle(id, runId).describe()).historySize!;
  }
  return bytes;
}

/** Runs a workflow whose result is its transcript's validity, if it has any. */
export async function runWorkflow(
  client: Client,
  type: string,
  taskQueue: string,
  id: string,
  task: Task,
): Promise<Outcome> {
  const handle = await client.workflow.start(type, { taskQueue, workflowId: id, args: [task] });
  const deadline = (await handle.describe()).startTime.getTime() + (task.budgetMs ?? 0);
  const ending = await handle.result().then(
    (transcript: Outcome['transcript']) => ({ transcript }),
    (error: Error) => ({ transcript: 'none' as const, error: error.message }),
  );
  return { ...ending, learnedAt: Date.now(), deadline };
}
