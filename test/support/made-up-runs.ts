import { CachedRun } from '../../activities/cached-run.ts';
import { policyOf } from '../../src/agent/agent-limits.ts';
import type { EventBody, LogEvent } from '../../src/core/events.ts';
import { NO_USAGE } from '../../src/core/usage.ts';
import { RunIndex } from '../../src/store/run-index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import type { Store } from '../../src/store/store.ts';

export interface MadeUpRun {
  runId: string;
  startedAt: number;
  agent?: string;
  prompt?: string;
  labels?: Record<string, string>;
  /** Steps of one tool call each, before the answer. */
  steps?: number;
  end?: 'completed' | 'failed' | 'open';
}

/** The batches of a run's log, as the workflow cuts them: one as it opens, two for each step, and one at its end. */
export function batchesOf(run: MadeUpRun): LogEvent[][] {
  const { runId, startedAt, agent = 'clerk', prompt = 'Go.', labels, steps = 0, end = 'completed' } = run;
  const ask = (call: number): EventBody => ({
    type: 'model_call_started',
    call,
    step: call,
    purpose: 'step',
    timeoutMs: 1000,
  });
  const reply = (call: number, names: string[]): EventBody => ({
    type: 'model_call_succeeded',
    call,
    model: 'scripted',
    usage: { ...NO_USAGE, inputTokens: 10, totalTokens: 10 },
    toolCalls: names.map((name) => ({ name, timeoutMs: 1000 })),
    elapsedMs: 1,
    contextTokens: call,
    isSilent: true,
  });
  const batches: EventBody[][] = [
    [
      { type: 'run_started', runId, agent, deadline: null, labels },
      { type: 'message', kind: 'prompt', text: prompt },
    ],
    [{ type: 'agent_opened', policy: policyOf({ name: agent }, 0), contextTokens: 1 }, ask(1)],
  ];
  for (let step = 1; step <= steps; step++) {
    const call = { id: `${step}.1`, name: 'look_up' };
    batches.push([reply(step, [call.name]), { type: 'tool_call_started', ...call }]);
    batches.push([{ type: 'tool_call_ended', ...call, state: 'succeeded', text: 'Found.' }, ask(step + 1)]);
  }
  if (end === 'completed') batches.push([reply(steps + 1, []), { type: 'run_ended', status: end, reason: null }]);
  if (end === 'failed') batches.push([{ type: 'run_ended', status: end, reason: 'llm_error' }]);
  return batches.map((batch, index) => batch.map((event) => ({ ...event, at: startedAt + index })));
}

/** A run as one worker holds it. */
export function cachedRun(store: Store, runId: string) {
  return new CachedRun(new RunRecord(store, runId), RunIndex.of(store));
}

/** Writes a run's record with a worker's own code, for more runs or steps than there is time to play. */
export async function recordAsWorker(store: Store, run: MadeUpRun) {
  const { runId, startedAt } = run;
  const cached = cachedRun(store, runId);
  await storeAnswer(cached.record, run);
  for (const [index, batch] of batchesOf(run).entries()) {
    await cached.write({ runId, startedAt, length: index + 1, batches: [batch] });
  }
}

/** Writes it as the first release did: in format 1, with no summary, and unknown to the index. */
export async function recordAsReleased(store: Store, run: MadeUpRun) {
  const { runId, startedAt } = run;
  const record = new RunRecord(store, runId);
  await record.folder.json('run').replace({ format: 1, runId, startedAt });
  await storeAnswer(record, run);
  for (const [index, batch] of batchesOf(run).entries()) await record.batch(index).replace(batch);
}

async function storeAnswer(record: RunRecord, { steps = 0, end = 'completed' }: MadeUpRun) {
  if (end !== 'completed') return;
  const reply = { purpose: 'step', content: [], toolCalls: [], answer: { output: 'Done.', isDone: true } };
  await record.folder.json(`model/${steps + 1}`).replace(reply);
}

export interface StoreRequest {
  method: 'get' | 'create' | 'put' | 'list' | 'remove';
  key: string;
  /** Read or written. */
  bytes: number;
}

/** The same store as another process would have it, with the five released methods alone and a log of their calls. */
export function watched(inner: Store) {
  const requests: StoreRequest[] = [];
  const note = (method: StoreRequest['method'], key: string, data?: Uint8Array) =>
    requests.push({ method, key, bytes: data?.length ?? 0 });
  const store: Store = {
    location: inner.location,
    get: (key) => inner.get(key).then((data) => (note('get', key, data), data)),
    create: (key, data) => (note('create', key, data), inner.create(key, data)),
    put: (key, data) => (note('put', key, data), inner.put(key, data)),
    list: (folder) => (note('list', folder), inner.list(folder)),
    remove: (folder) => (note('remove', folder), inner.remove(folder)),
  };
  const bytesOf = (...methods: StoreRequest['method'][]) =>
    requests.reduce((sum, { method, bytes }) => sum + (methods.includes(method) ? bytes : 0), 0);
  return { store, requests, bytesOf };
}

/** A user's own store, which like S3 has keys and no folders. */
export function memoryStore() {
  const files = new Map<string, Uint8Array>();
  const namesUnder = new Map<string, Set<string>>();
  function put(key: string, data: Uint8Array) {
    files.set(key, new Uint8Array(data));
    for (const { index } of key.matchAll(/\//g)) {
      const folder = key.slice(0, index);
      namesUnder.set(folder, (namesUnder.get(folder) ?? new Set()).add(key));
    }
  }
  const keysUnder = (folder: string) => [...(namesUnder.get(folder) ?? [])].filter((key) => files.has(key));
  const store: Store = {
    location: 'memory',
    get: async (key) => files.get(key),
    create: async (key, data) => !files.has(key) && (put(key, data), true),
    put: async (key, data) => put(key, data),
    list: async (folder) => [...new Set(keysUnder(folder).map((key) => key.slice(folder.length + 1).split('/')[0]!))],
    remove: async (folder) => keysUnder(folder).forEach((key) => files.delete(key)),
  };
  const keysHolding = (text: string) =>
    [...files].filter(([, data]) => Buffer.from(data).includes(text)).map(([key]) => key);
  return { store, files, keysHolding };
}
