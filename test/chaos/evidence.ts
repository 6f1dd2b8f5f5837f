import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { ModelMessage } from '@ai-sdk/provider-utils';
import { WorkflowNotFoundError, type Client } from '@temporalio/client';
import { defaultPayloadConverter } from '@temporalio/common';
import { historyToJSON } from '@temporalio/common/lib/proto-utils';
import { Worker } from '@temporalio/worker';
import pLimit from 'p-limit';
import { awaitHooks } from '../../src/client/after-run.ts';
import { RunSource } from '../../src/client/run-source.ts';
import { rootMessage } from '../../src/core/text.ts';
import type { RunResult, Store, TimeboxClient } from '../../src/index.ts';
import { outputText } from '../../src/agent/message-text.ts';
import { folderName, RunRecord } from '../../src/store/run-record.ts';
import { installQuietRuntime } from '../../src/worker/create-worker.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { readJsonLines } from '../support/json-lines.ts';
import type { Message } from '../support/scripted-provider.ts';
import type { Callers } from './callers.ts';
import type { Injected } from './faults.ts';
import { inputOf, type Effect, type Evidence, type StoredDraft } from './judge.ts';
import { optionsOf, rootOf, type Label } from './plan.ts';
import { ownMessages, type Provider } from './provider.ts';
import type { filesIn } from './worker-parts.ts';

/** With no fault left, a run past its deadline needs only a worker's attention. */
const PATIENCE_MS = 120_000;
const CONCURRENT_READS = 20;
/** The longest that a run's last look in its record takes, and so how far from that look its log may put it. */
const LAST_LOOK_MS = 5000;

/** All that saw something of a campaign's runs. */
export interface Witnesses {
  client: Client;
  runs: TimeboxClient;
  store: Store;
  /** The ids of the workflows that Temporal was asked to start. */
  asked: Set<Label>;
  callers: Callers;
  provider: Provider;
  injected: Injected[];
  files: ReturnType<typeof filesIn>;
}

/** Waits for every run and child to end, and puts together what is known of each. */
export async function gatherEvidence(witnesses: Witnesses): Promise<Evidence[]> {
  const { client, callers, provider, injected, files } = witnesses;
  const endings = new Map<Label, Evidence['ending']>();
  const readEndings = (labels: Label[]) =>
    pLimit(CONCURRENT_READS).map(labels, async (label) => {
      // A batch may give a start up, and a parent that ends just as it asks for a child may never start it.
      if (await exists(client, label)) endings.set(label, await endingOf(label, witnesses));
    });
  await readEndings([...witnesses.asked]);
  const calls = [...endings.values()].flatMap((ending) => (typeof ending === 'string' ? [] : ending.result.toolCalls));
  await readEndings(calls.flatMap(({ runId }) => runId ?? []));

  const storedAt = new Map(readJsonLines<[string, number]>(files.results));
  const effects = readJsonLines<Effect>(files.effects);
  for (const effect of effects) effect.storedAt = storedAt.get(effect.execution);
  const drafts = readJsonLines<StoredDraft>(files.drafts);
  const refusals = injected.filter(({ kind }) => kind === 'provider refuses connections');

  const labels = new Set([...callers.waits.keys(), ...endings.keys(), ...provider.exchanges.map(({ label }) => label)]);
  return pLimit(CONCURRENT_READS).map(labels, async (label) => {
    const { startedAt, deadline } = await boundsOf(rootOf(label), witnesses);
    return {
      label,
      deadline,
      ending: endings.get(label) ?? 'neither Temporal nor a parent knows of it',
      told: toldOf(label, deadline, callers),
      requests: provider.exchanges.filter((exchange) => exchange.label === label),
      effects: effects.filter(({ call }) => call.slice(0, call.lastIndexOf(':')) === label),
      drafts: drafts.filter(({ folder }) => folder === folderName(label)),
      wasRefused: refusals.some(({ from, to }) => from < deadline && to > startedAt),
    };
  });
}

function exists(client: Client, label: Label) {
  const unlessUnknown = (error: unknown) => (error instanceof WorkflowNotFoundError ? false : Promise.reject(error));
  return client.workflow.getHandle(label).describe().then(Boolean, unlessUnknown);
}

/** A run of a batch is started with a deadline, which may be no later than the batch's. */
async function boundsOf(root: Label, { client, callers }: Witnesses) {
  const handle = client.workflow.getHandle(root);
  const startedAt = (await handle.describe()).startTime.getTime();
  const batch = callers.batches.find(({ id }) => inputOf(id, root) !== undefined);
  if (batch === undefined) return { startedAt, deadline: startedAt + optionsOf(root).budget };
  const { input } = (await handle.fetchHistory()).events![0]!.workflowExecutionStartedEventAttributes!;
  const { deadline } = defaultPayloadConverter.fromPayload<{ deadline: string }>(input!.payloads![0]!);
  return { startedAt, deadline: Math.min(Date.parse(deadline), batch.deadline) };
}

function toldOf(label: Label, deadline: number, { waits, batches }: Callers): Evidence['told'] {
  const { told, since = 0 } = waits.get(label) ?? {};
  // A start that meets an outage can return after the run's deadline.
  if (told) return typeof told === 'string' ? told : { ...told, lateMs: told.at - Math.max(deadline, since) };
  for (const { id, results } of batches) {
    const given = typeof results === 'string' ? undefined : results.find(({ index }) => index === inputOf(id, label));
    if (given?.run) return { result: given.run };
  }
  return undefined;
}

/** How a run ended, by Temporal's word and by its record's. */
async function endingOf(label: Label, { client, runs, store, injected }: Witnesses): Promise<Evidence['ending']> {
  try {
    return await client.withDeadline(Date.now() + PATIENCE_MS, async () => {
      const result: RunResult = await client.workflow.getHandle(label).result();
      // A handle would not wait after a result that names the store's fault, and the log is still to be sealed then.
      await awaitHooks(new RunSource(client, store, label));
      const log = await new RunRecord(store, label).readLog();
      const abandonedCalls = log.flatMap((event) => {
        if (event.type !== 'model_call_failed' && event.type !== 'model_call_cut') return [];
        const wasStoreFailing = injected.some(
          ({ kind, from, to }) =>
            kind === 'store fails' && from < event.at + LAST_LOOK_MS && event.at < to + LAST_LOOK_MS,
        );
        return event.at < Date.parse(result.deadline!) || wasStoreFailing ? event.call : [];
      });
      return {
        result,
        transcript: ownMessages((await runs.get(label).transcript()).flatMap(flatten)),
        terminalEvents: log.filter(({ type }) => type === 'run_ended').length,
        abandonedCalls,
      };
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
