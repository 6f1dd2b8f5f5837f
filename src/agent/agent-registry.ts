import { invalidInput } from '../core/errors.ts';
import type { Agent } from './agent.ts';
import { checkAgent } from './define-agent.ts';
import { isModel } from './model.ts';
import { agentOf } from './sub-agent.ts';

/** What a sub-agent or a phase with no model takes from the agent above it. */
const INHERITED = ['model', 'fallbacks', 'modelSettings', 'messagePlacement'] as const;

/** The agents that a worker has, by name: those given, and their sub-agents and phases. */
export function registerAgents(agents: readonly Agent[]): Map<string, Agent> {
  const given = new Map<string, Agent>();
  const registry = new Map<string, Agent>();

  function add(agent: Agent, parent?: Agent): void {
    checkAgent(agent);
    const { name } = agent;
    const complete =
      agent.model === undefined && parent ? { ...inheritedFrom(parent), ...withoutBlanks(agent) } : agent;
    if (given.has(name)) {
      // The top agent may be a copy, with another model, of the one that its own tools name.
      const isTop = parent && agent.tools && agents.some((top) => top.name === name && top.tools === agent.tools);
      if (isTop || (given.get(name) === agent && registry.get(name)!.model === complete.model)) return;
      throw invalidInput(`Two agents are named "${name}", or one takes two models. Give each a name of its own.`);
    }
    if (complete.model === undefined && !complete.phases)
      throw invalidInput(`Agent "${name}" has no model. Give it one.`);
    checkPrices(complete, parent);

    given.set(name, agent);
    registry.set(name, complete);
    for (const phase of agent.phases ?? []) add(phase.agent, complete);
    for (const tool of Object.values(agent.tools ?? {})) if (tool.subAgent) add(agentOf(tool.subAgent), complete);
  }

  for (const agent of agents) add(agent);
  return registry;
}

function inheritedFrom(parent: Agent): Partial<Agent> {
  return Object.fromEntries(INHERITED.map((setting) => [setting, parent[setting]]));
}

function withoutBlanks(agent: Agent): Agent {
  return Object.fromEntries(Object.entries(agent).filter(([, value]) => value !== undefined)) as Agent;
}

/** A model that a router picks, or a child's, is checked when it is called. */
function checkPrices({ name, maxCost, prices = {}, model, fallbacks = [] }: Agent, parent?: Agent): void {
  if (maxCost === undefined || parent !== undefined) return;
  const unpriced = [model, ...fallbacks].filter(isModel).find(({ modelId }) => !Object.hasOwn(prices, modelId));
  if (unpriced) throw invalidInput(`Agent "${name}" has a maxCost. Add "${unpriced.modelId}" to its prices.`);
}
