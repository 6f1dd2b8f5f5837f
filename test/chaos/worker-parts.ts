// What each worker process of a campaign loads: the agents, and a store that fails when told and notes what it took.
import { randomUUID } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { subAgent } from '#dist/src/agent/sub-agent.js';
import type { Agent, Store, Tool } from '../../src/index.ts';
import { scriptedModel } from '../support/scripted-provider/model.ts';
import { isDiskFull } from './disk.ts';
import type { Effect, StoredDraft } from './judge.ts';
import { DRAFT_AT } from './plan.ts';
import { plantOf, type PlantName } from './plants.ts';

export interface Settings {
  url: string;
  /** Where the files below are. It is not on the disk that gets full. */
  directory: string;
  plant?: PlantName;
}

/** The files through which the campaign and its workers talk. Workers append lines of JSON to all but the last. */
export const filesIn = (directory: string) => ({
  effects: join(directory, 'effects.jsonl'),
  /** A tool's output, and when the store took it. */
  results: join(directory, 'results.jsonl'),
  drafts: join(directory, 'drafts.jsonl'),
  /** The key of a write that the kernel refused with ENOSPC. */
  refusedWrites: join(directory, 'refused-writes.jsonl'),
  /** The store fails for as long as this is not empty. */
  storeFault: join(directory, 'store-fault'),
});

const note = (file: string, line: unknown) => appendFileSync(file, `${JSON.stringify(line)}\n`);

export function createAgents({ url, directory, plant }: Settings): Agent[] {
  const files = filesIn(directory);
  const tool = (name: string, settings: Partial<Tool> = {}): Tool => ({
    inputSchema: z.object({ prompt: z.string(), ms: z.number(), crashes: z.boolean().optional() }),
    async execute({ prompt: call, ms, crashes }, { sleep, idempotencyKey }) {
      const effect: Effect = { tool: name, call, at: Date.now(), idempotencyKey, execution: randomUUID() };
      const isFatal = crashes && !readFileSync(files.effects, 'utf8').includes(`"${call}"`);
      note(files.effects, effect);
      if (isFatal) process.kill(process.pid, 'SIGKILL');
      await sleep(ms);
      return effect.execution;
    },
    ...settings,
  });
  const tools = {
    mail: tool('mail'),
    look: tool('look', { idempotent: true }),
    pay: tool('pay', { needsApproval: true }),
  };
  const common: Omit<Agent, 'name'> = {
    instructions: ({ runId }) => runId,
    modelTimeout: '6s',
    approvalTimeout: '8s',
    softRatio: 0.5,
    draftAt: DRAFT_AT,
  };
  const ask = subAgent({ name: 'helper', tools, draft: true, ...common }, { description: 'Helps.' });
  const agent = {
    name: 'chaos',
    model: scriptedModel(url),
    tools: { ...tools, ask },
    maxConcurrentTools: 2,
    ...common,
  };
  return [plantOf(plant)?.spoilAgent?.(agent) ?? agent];
}

export function wrapStore(store: Store, { directory, plant }: Settings): Store {
  const files = filesIn(directory);
  function check() {
    if (readFileSync(files.storeFault, 'utf8')) throw Object.assign(new Error('EIO: i/o error'), { code: 'EIO' });
  }
  /** A fault that begins in mid-call fails a write that did happen. */
  async function checked<Value>(key: string, use: () => Promise<Value>) {
    check();
    const value = await use().catch((error: unknown) => {
      if (isDiskFull(error)) note(files.refusedWrites, key);
      throw error;
    });
    check();
    return value;
  }
  async function create(key: string, data: Uint8Array) {
    const read = () => JSON.parse(Buffer.from(data).toString());
    const isNew = await checked(key, async () => {
      const isCreated = await store.create(key, data);
      const output = isCreated && key.includes('/tools/') && read().output;
      if (output) note(files.results, [output.value, Date.now()]);
      return isCreated;
    });
    const [, folder, call] = /^runs\/(.+)\/model\/(\d+)\.json$/.exec(key) ?? [];
    if (folder !== undefined && read().purpose === 'draft') {
      const draft: StoredDraft = { folder, call: Number(call), text: read().answer.output, at: Date.now() };
      note(files.drafts, draft);
    }
    return isNew;
  }
  const watched: Store = {
    ...store,
    get: (key) => checked(key, () => store.get(key)),
    list: (folder) => checked(folder, () => store.list(folder)),
    put: (key, data) => checked(key, () => store.put(key, data)),
    create,
  };
  return plantOf(plant)?.spoilStore?.(watched) ?? watched;
}
