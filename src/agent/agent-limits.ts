import { parseDuration, type Duration } from '../core/duration.ts';
import { TIME_BUDGET_NOTICE } from '../core/messages.ts';
import { ROUND_TUNING, TUNING, type Policy } from '../core/policy.ts';
import { parseReserve } from '../core/reserve.ts';
import type { Agent, Tool } from './agent.ts';
import { HOOK_NAMES } from './hooks.ts';

/** An agent's settings as the workflow gets them, with the defaults filled in. A run keeps the policy that it opened with. */
export function policyOf(agent: Agent, heartbeatTimeoutMs: number): Policy {
  return {
    maxSteps: agent.maxSteps ?? 250,
    maxConcurrentTools: agent.maxConcurrentTools ?? 8,
    maxAttempts: agent.maxAttempts ?? 5,
    isPatient: agent.maxAttempts === undefined || undefined,
    modelTimeoutMs: parseDuration(agent.modelTimeout ?? '10m', 'modelTimeout'),
    softRatio: agent.softRatio ?? 0.2,
    notice: agent.notice === false ? null : (agent.notice ?? TIME_BUDGET_NOTICE),
    messagePlacement: agent.messagePlacement ?? 'user',
    countdownPlacement: agent.messagePlacement ?? 'tool-result',
    heartbeatTimeoutMs,
    maxDepth: agent.maxDepth ?? 3,
    reserve: agent.reserve === undefined ? undefined : parseReserve(agent.reserve),
    countdown: agent.countdown,
    draft: agent.draft,
    draftAt: agent.draftAt,
    fallbacks: agent.fallbacks?.length,
    allowance: (agent.maxTokens ?? agent.maxCost) ? { tokens: agent.maxTokens, cost: agent.maxCost } : undefined,
    prices: agent.prices,
    idleTimeoutMs: optionalMs(agent.idleTimeout, 'idleTimeout'),
    compaction: agent.compaction === true ? {} : agent.compaction || undefined,
    phases: agent.phases?.map(({ agent: { name }, share, rounds }) => ({ agent: name, share, rounds })),
    rounds: agent.repeat && roundsOf(agent),
    flagsRepeats: agent.flagRepeats || undefined,
    hookTimeoutMs: hookTimeoutMsOf(agent),
    tuning: TUNING,
    savesWork: true,
    maySealLocally: !(agent.report ?? agent.phases ?? hookTimeoutMsOf(agent)) || undefined,
  };
}

/** `undefined` for an agent with no hook. */
export function hookTimeoutMsOf(agent: Agent): number | undefined {
  return HOOK_NAMES.some((name) => agent[name]) ? parseDuration(agent.hookTimeout ?? '30s', 'hookTimeout') : undefined;
}

/** `undefined` for an agent with no `deliver` hook. */
export function retryDeliveryForMsOf(agent: Agent | undefined): number | undefined {
  return agent?.deliver && parseDuration(agent.retryDeliveryFor ?? '24h', 'retryDeliveryFor');
}

export function contentLimitsOf(agent: Agent): { firstContentTimeoutMs?: number; stallTimeoutMs?: number } {
  return {
    firstContentTimeoutMs: optionalMs(agent.firstContentTimeout, 'firstContentTimeout'),
    stallTimeoutMs: optionalMs(agent.stallTimeout, 'stallTimeout'),
  };
}

export function toolTimeoutMsOf(agent: Agent, tool: Tool): number {
  return parseDuration(tool.timeout ?? agent.toolTimeout ?? '5m', 'timeout');
}

export function maxToolOutputLengthOf(agent: Agent): number {
  return agent.maxToolOutputLength ?? 32_000;
}

export function optionalMs(duration: Duration | undefined, name: string): number | undefined {
  return duration === undefined ? undefined : parseDuration(duration, name);
}

/** A structured answer has passed its schema, and may be better for being shorter, as a list of open faults is. */
function roundsOf(agent: Agent): Policy['rounds'] {
  return { ...ROUND_TUNING, ...(hasStructuredAnswer(agent) && { leastLength: 0 }), most: agent.maxRounds ?? 10 };
}

function hasStructuredAnswer({ phases, output }: Agent): boolean {
  return phases ? hasStructuredAnswer(phases.at(-1)!.agent) : output !== undefined;
}
