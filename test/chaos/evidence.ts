import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ModelMessage } from '@ai-sdk/provider-utils';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { Worker } from '@temporalio/worker';
import { awaitHooks } from '../../src/client/after-run.ts';
import { RunSource } from '../../src/client/run-source.ts';
import { rootMessage } from '../../src/core/text.ts';
import type { RunResult, Store, TimeboxClient } from '../../src/index.ts';
import { outputText } from '../../src/agent/message-text.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { installQuietRuntime } from '../../src/worker/create-worker.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import type { Message } from '../support/scripted-provider.ts';
import type { Evidence } from './judge.ts';
import type { Label } from './plan.ts';

/** With no fault left, a run past its deadline needs only a worker's attention. */
const PATIENCE_MS = 120_000;

/** How a run ended, by Temporal's word and by its record's. */
export async function endingOf(
  label: Label,
  { client, runs, store }: { client: Client; runs: TimeboxClient; store: Store },
): Promise<Evidence['ending']> {
  try {
    return await client.withDeadline(Date.now() + PATIENCE_MS, async () => {
      const result: RunResult = await client.workflow.getHandle(label).result();
      // A handle would not wait after a result that names the store's fault, and the log is still to be sealed then.
      await awaitHooks(new RunSource(client, store, label));
      const log = await new RunRecord(store, label).readLog();
      const transcript = (await runs.get(label).transcript()).flatMap(flatten);
      return { result, transcript, terminalEvents: log.filter(({ type }) => type === 'run_ended').length };
    });
  } catch (error) {
    return rootMessage(error);
  }
}

/** A history that does not replay would have stranded its run, had its worker been lost at that point. */
export async function replayFaults(client: Client, labels: Label[]) {
  async function* histories() {
    for (const workflowId of labels)
      yield { workflowId, history: await client.workflow.getHandle(workflowId).fetchHistory() };
  }
  installQuietRuntime();
  const replays = Worker.runReplayHistories({ workflowBundle: await workflowBundle() }, histories());
  const faults = [];
  for await (const { workflowId, error } of replays)
    if (error) faults.push(`${workflowId} does not replay: ${error.message}`);
  return faults;
}

export async function keepHistory(client: Client, label: Label, directory: string) {
  const history = await client.workflow.getHandle(label).fetchHistory();
  await writeFile(join(directory, `${encodeURIComponent(label)}.history.json`), historyToJSON(history));
}

function flatten({ role, content }: ModelMessage): Message[] {
  if (typeof content === 'string') return [{ role, text: content }];
  const parts = [...content];
  const texts = parts.flatMap((part) => (part.type === 'text' ? part.text : []));
  if (role === 'user') return texts.map((text) => ({ role, text }));
  const toolCalls = parts.flatMap((part) =>
    part.type === 'tool-call' ? { id: part.toolCallId, name: part.toolName, input: part.input } : [],
  );
  if (role === 'assistant') return [{ role, text: texts.join(''), toolCalls }];
  return parts.flatMap((part) =>
    part.type === 'tool-result' ? { role, toolCallId: part.toolCallId, text: outputText(part.output as never) } : [],
  );
}
