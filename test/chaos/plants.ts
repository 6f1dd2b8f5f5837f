// Faults that are planted under Timebox on purpose, to show that the judge finds what it is there to find.
import type { LanguageModelV3, LanguageModelV3StreamPart } from '@ai-sdk/provider';
import type { Agent, Store } from '../../src/index.ts';
import type { SetPiece } from './plan.ts';

export interface Plant {
  /** The run or batch in which the fault is sure to show. */
  setPiece: SetPiece;
  /** Changes the store of the workers and the callers. */
  spoilStore?: (store: Store) => Store;
  spoilAgent?: (agent: Agent) => Agent;
  /** The caller asks Temporal for the result, and Temporal is down across the deadline. */
  waitsForTemporal?: true;
}

export const PLANTS = {
  /** The store loses the claims that keep a tool from starting twice. */
  claims: { setPiece: 'crash', spoilStore: losing('.attempt-') },
  /** The provider's package reports every reply as finished, whatever stopped it. */
  fragment: {
    setPiece: 'fragments',
    spoilAgent: (agent) => ({ ...agent, model: alwaysFinishing(agent.model as LanguageModelV3) }),
  },
  /** The store takes the reply that holds a draft, and gives it back without the draft. */
  draft: { setPiece: 'draft', spoilStore: losingDrafts },
  /** A run gives its provider up at the first failure. */
  impatient: { setPiece: 'overload', spoilAgent: (agent) => ({ ...agent, maxAttempts: 1 }) },
  late: { setPiece: 'silence', waitsForTemporal: true },
  /** The store loses what it is told of batches, so the same call runs every input again. */
  batch: { setPiece: 'batch', spoilStore: losing('batches/') },
} satisfies Record<string, Plant>;

export type PlantName = keyof typeof PLANTS;

export const plantOf = (name: PlantName | undefined): Plant | undefined => name && PLANTS[name];

function losing(partOfKey: string) {
  return (store: Store): Store => ({
    ...store,
    create: async (key, data) => key.includes(partOfKey) || store.create(key, data),
  });
}

function losingDrafts(store: Store): Store {
  return {
    ...store,
    async create(key, data) {
      const isNew = await store.create(key, data);
      const { answer: _, ...reply } = /\/model\/\d+\.json$/.test(key) && JSON.parse(Buffer.from(data).toString());
      if (reply.purpose !== 'draft') return isNew;
      await store.put(key, Buffer.from(JSON.stringify(reply)));
      return false;
    },
  };
}

function alwaysFinishing(model: LanguageModelV3): LanguageModelV3 {
  const finishReason = { unified: 'stop', raw: 'stop' } as const;
  async function doStream(...call: Parameters<LanguageModelV3['doStream']>) {
    const { stream, ...rest } = await model.doStream(...call);
    const finishing = new TransformStream<LanguageModelV3StreamPart, LanguageModelV3StreamPart>({
      transform: (part, out) => out.enqueue(part.type === 'finish' ? { ...part, finishReason } : part),
    });
    return { ...rest, stream: stream.pipeThrough(finishing) };
  }
  return Object.assign(Object.create(model), { doStream });
}
