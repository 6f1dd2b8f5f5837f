import { randomUUID } from 'node:crypto';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { inject, type TestContext } from 'vitest';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { startScriptedProvider, type Script } from '../support/scripted-provider.ts';
import { effectsIn } from '../support/worker-process-effects.ts';
import { spawnWorker, type WorkerProcess } from '../support/worker-process.ts';

const LEAST_BUDGET_MS = 6000;

/** A client, a scripted provider and worker processes. Cleaning up goes through `context`, so tests may overlap. */
export async function setScene(context: TestContext, script: Script, address = inject('temporalAddress')) {
  const directory = await mkdtemp(join(tmpdir(), 'timebox-crash-'));
  const [provider, connection] = await Promise.all([startScriptedProvider(script), Connection.connect({ address })]);
  const client = new Client({ connection });
  const store = directoryStore(directory);
  const taskQueue = randomUUID();
  const settings = { providerUrl: provider.url, effectsFile: join(directory, 'effects') };
  const workers: WorkerProcess[] = [];
  let startUpMs = 0;

  context.onTestFinished(async () => {
    await Promise.all(workers.map((worker) => worker.kill()));
    await Promise.all([provider.close(), connection.close()]);
    await rm(directory, { recursive: true, force: true });
  });

  return {
    client,
    store,
    provider,
    effects: effectsIn(settings.effectsFile),
    runs: new TimeboxClient({ client, store, taskQueue }),
    startWorker: async (clockOffsetMs?: number) => {
      const agents = new URL('agents.ts', import.meta.url).href;
      const spawnedAt = Date.now();
      const worker = spawnWorker({ address, taskQueue, directory, agents, settings, clockOffsetMs });
      workers.push(worker);
      await worker.ready;
      startUpMs = Date.now() - spawnedAt;
      return worker;
    },
    /** Enough to reach the call that a test wants cut. A worker's start-up shows how busy the machine is. */
    shortBudget: () => LEAST_BUDGET_MS + startUpMs,
    textIsStored: async (runId: string, call: number) => {
      const file = new RunRecord(store, runId).streamedText(call);
      await context.expect.poll(() => file.read(), { timeout: 60_000 }).not.toBe('');
    },
  };
}

export function calling(...names: string[]) {
  return { toolCalls: names.map((name) => ({ name })) };
}
