// Each tool and hook appends a line to the file `effects`. Those that wait do so until there is a file `released`.
import { appendFileSync, existsSync } from 'node:fs';
import { openai } from '@ai-sdk/openai';
import { defineAgent, defineTool, subAgent, type Agent } from 'timebox-agent';
import { z } from 'zod';

const inputSchema = z.object({ what: z.string() });
const effect = (what: string) => appendFileSync('effects', `${what}\n`);

const note = defineTool({
  inputSchema,
  async execute({ what }, { saveArtifact }) {
    await saveArtifact(`notes/${what}.txt`, `Note on ${what}.`);
    effect(what);
    return `Noted ${what}.`;
  },
});

const send = defineTool({
  inputSchema,
  async execute({ what }, { sleep }) {
    effect(what);
    while (!existsSync('released')) await sleep(50);
    return `Sent ${what}.`;
  },
});

const tools = { note, send, resend: { ...send, idempotent: true }, pay: { ...note, needsApproval: true } };

const common = {
  model: openai.chat('scripted'),
  reserve: 'auto',
  countdown: true,
  onComplete: ({ result }) => effect(`${result.runId} completed`),
} satisfies Partial<Agent>;

const helper = defineAgent({ name: 'helper', instructions: 'helper', tools });
const phase = (name: string) => ({ agent: defineAgent({ name, instructions: name, tools }), share: 1 });

export const agents: Record<string, Agent<string>> = {
  loop: defineAgent({ ...common, name: 'loop', instructions: 'loop', tools }),
  children: defineAgent({
    ...common,
    name: 'children',
    instructions: 'children',
    tools: { ask: subAgent(helper, { description: 'Helps.', budget: '20m' }) },
  }),
  phases: defineAgent({ ...common, name: 'phases', phases: [phase('first'), phase('second'), phase('third')] }),
  approval: defineAgent({ ...common, name: 'approval', instructions: 'approval', tools }),
};
