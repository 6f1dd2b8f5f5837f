import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { Client, Connection } from '@temporalio/client';
import { defineAgent, directoryStore, startTimebox, type Model, type Store } from 'timebox-agent';
import { z } from 'zod';
import { bytesUnder, historyBytes, validity, work } from './shared.ts';
import type { Settings, Subject } from './subject.ts';

export async function createSubject(
  { modelUrl, address, directory }: Settings,
  own: { model?: Model; store?: Store } = {},
): Promise<Subject> {
  process.env.TEMPORAL_ADDRESS = address;
  const timebox = await startTimebox({ store: own.store ?? directoryStore(directory) });
  // Each run has an agent object of its own, as in a service that makes one for each request.
  const newAgent = () =>
    defineAgent({
      name: 'bench',
      model: own.model ?? createOpenAICompatible({ name: 'scripted', baseURL: modelUrl })('scripted'),
      tools: { work: { inputSchema: z.object({ bytes: z.number(), isDeaf: z.boolean() }), execute: work } },
      maxSteps: 10_000,
    });

  return {
    async run({ id, budgetMs, isUninspected }) {
      const run = await timebox.start(newAgent(), { id, prompt: id, budget: budgetMs });
      const { deadline, error, provisional, workSoFar } = await run.result();
      const learnedAt = Date.now();
      const ending = {
        deadline: Date.parse(deadline!),
        learnedAt,
        error: error ?? undefined,
        isProvisional: provisional,
        hasWork: workSoFar !== null,
      };
      if (isUninspected) return ending;
      const parts = (await run.transcript()).flatMap<{ type: string }>(({ content }) =>
        Array.isArray(content) ? content : [],
      );
      const count = (kind: string) => parts.filter(({ type }) => type === kind).length;
      return { ...ending, transcript: validity(count('tool-call'), count('tool-result')) };
    },
    recover: (id) => timebox.attach(newAgent(), id),
    async stored(id) {
      const client = new Client({ connection: await Connection.connect({ address }) });
      return { historyBytes: await historyBytes(client, id), otherBytes: await bytesUnder(directory) };
    },
  };
}
