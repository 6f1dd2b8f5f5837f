import { subAgent, type Agent, type Store } from '../../src/index.ts';
import { scriptedModel } from '../support/scripted-provider/model.ts';
import { effectsIn } from '../support/worker-process-effects.ts';

export function createAgents({ providerUrl, effectsFile }: { providerUrl: string; effectsFile: string }): Agent[] {
  const { tool, heldHook } = effectsIn(effectsFile);
  const tools = {
    note: tool('note'),
    send: tool('send', { held: true }),
    upsert: tool('upsert', { held: true, idempotent: true }),
    look: tool('look', { idempotent: true }),
    block: tool('block', { blocks: true }),
    blockAgain: tool('blockAgain', { blocks: true, idempotent: true }),
  };
  const model = scriptedModel(providerUrl, 'anthropic');
  const sender = { name: 'sender', tools: { note: tools.note, send: { ...tool('send'), needsApproval: true } } };
  const prices = { [model.modelId]: { input: 1, output: 10 } };
  return [
    { name: 'priced', model, prices, tools: { ask: subAgent({ name: 'helper' }, { description: 'Helps.' }) } },
    { name: 'delegating', model, tools: { ask: subAgent(sender, { description: 'Sends.' }) } },
    { name: 'plain', model, tools, notice: false },
    { name: 'tidy', model, cleanup: heldHook, hookTimeout: '10m' },
    { name: 'hurried', model, tools, softRatio: 0.999_999 },
  ];
}

/** For a run named `pausing-…`, stops the process just after its first claim, and marks when it next turns to the call. */
export function wrapStore(store: Store): Store {
  let hasPaused = false;
  async function watch<Value>(key: string, using: Promise<Value>) {
    const value = await using;
    if (!key.includes('pausing-') || !key.includes('/tools/')) return value;
    if (hasPaused) await store.put('woke', Buffer.of());
    else if (value === true && key.includes('.attempt-1')) {
      hasPaused = true;
      await store.put('pausing', Buffer.of());
      process.kill(process.pid, 'SIGSTOP');
    }
    return value;
  }
  return {
    ...store,
    get: (key) => watch(key, store.get(key)),
    create: (key, data) => watch(key, store.create(key, data)),
  };
}
