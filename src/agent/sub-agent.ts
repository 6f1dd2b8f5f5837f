import { jsonSchema } from '@ai-sdk/provider-utils';
import type { Duration } from '../core/duration.ts';
import type { Agent, Tool } from './agent.ts';
import { warnOfMisspelledKeys } from './stray-keys.ts';

/** A prompt goes through Temporal's history. */
const MAX_PROMPT_LENGTH = 20_000;

const inputSchema = jsonSchema<{ prompt: string }>(
  {
    type: 'object',
    properties: { prompt: { type: 'string', description: 'The whole task. The agent sees nothing else.' } },
    required: ['prompt'],
    additionalProperties: false,
  },
  {
    validate(input) {
      const { prompt } = input as { prompt?: unknown };
      return typeof prompt === 'string' && prompt.trim() !== '' && prompt.length <= MAX_PROMPT_LENGTH
        ? { success: true, value: { prompt } }
        : { success: false, error: new Error(`"prompt" must be text, of at most ${MAX_PROMPT_LENGTH} characters.`) };
    },
  },
);

/** Options of {@link subAgent}. */
interface SubAgentOptions extends Pick<Tool<typeof inputSchema>, 'needsApproval'> {
  /** Tells the calling model what this agent is for. */
  description: string;
  /** The most time that one call gets. It never gets more than its parent has. */
  budget?: Duration;
}

/** An agent as a tool. Each call is a child run. Pass a function for an agent that calls itself. */
export function subAgent(agent: Agent | (() => Agent), { budget, ...options }: SubAgentOptions): Tool {
  warnOfMisspelledKeys(options, ['budget'], 'subAgent');
  return { ...options, inputSchema, subAgent: { agent, budget } };
}

/** The agent that a sub-agent's tool runs. */
export function agentOf({ agent }: NonNullable<Tool['subAgent']>): Agent {
  return typeof agent === 'function' ? agent() : agent;
}
