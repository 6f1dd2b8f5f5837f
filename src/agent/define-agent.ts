import { asSchema } from '@ai-sdk/provider-utils';
import type { Prices } from '../core/allowance.ts';
import { parseDuration, type Duration } from '../core/duration.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { parseReserve } from '../core/reserve.ts';
import { quote, rootMessage } from '../core/text.ts';
import type { Agent, AgentDefinition, Tool, ToolDefinition } from './agent.ts';
import { isModel } from './model.ts';
import { isSdkOutput } from './output.ts';
import { describeStrayKeys, warnOfMisspelledKeys } from './stray-keys.ts';

/** Throws if `value` is not fit for the setting that `label` names. */
type Check = (value: any, label: string) => void;

function must(be: string, holds: (value: any) => boolean): Check {
  return (value, label) => {
    if (!holds(value)) throw invalidInput(`${label} must be ${be}.`);
  };
}

const NAME = /^[\w-]{1,64}$/;
const name = must('1 to 64 letters, digits, "_" or "-"', (value) => typeof value === 'string' && NAME.test(value));
const text = must('a string', (value) => typeof value === 'string');
const count = must('a whole number, at least 1', (value) => Number.isSafeInteger(value) && value >= 1);
const object = must('an object', (value) => typeof value === 'object' && value !== null && !Array.isArray(value));
const duration: Check = (value: Duration, label) => void parseDuration(value, label);
const flag = must('true or false', (value) => typeof value === 'boolean');
const hook = must('a function', (value) => typeof value === 'function');
const positive = must('a number above 0', (value) => Number.isFinite(value) && value > 0);
const price = must('a number, at least 0', (value) => Number.isFinite(value) && value >= 0);
const share = must('a number from 0 to 1', (value) => typeof value === 'number' && value >= 0 && value <= 1);

function model(value: unknown, label: string): void {
  // The AI SDK takes a string of this form for a model of its gateway.
  const isGatewayId = typeof value === 'string' && /^[\w.-]+\/[\w.:-]+$/.test(value);
  const example = isGatewayId ? `gateway(${quote(value)}), with gateway imported from 'ai'` : "openai('gpt-5')";
  must(`an AI SDK model object of ai 6 or 7, such as ${example}`, isModel)(value, label);
}

function instructions(value: unknown, label: string): void {
  if ([value].flat().some((message) => Object(message).role === 'system')) {
    throw invalidInput(
      `${label} must be a string. Give the content of the system message, or of several joined by blank lines. Timebox marks it for the prompt cache itself.`,
    );
  }
  if (typeof value !== 'function') text(value, label);
}

const schema = must(
  "a Zod or other Standard Schema, or the AI SDK's jsonSchema()",
  (value) => typeof value === 'function' || value?.['~standard'] || 'jsonSchema' in Object(value),
);

function listOf(check: Check): Check {
  return (items: unknown[], label) => {
    must('a list', Array.isArray)(items, label);
    for (const [index, item] of items.entries()) check(item, `${label}[${index}]`);
  };
}

function durationUpTo(longest: string): Check {
  return (value, label) =>
    must(`at most ${longest}`, () => parseDuration(value, label) <= parseDuration(longest, label))(value, label);
}

/** A run of phases makes no model call of its own, so these would have no effect on it. */
const SETTINGS_OF_A_PHASE = [
  'instructions',
  'material',
  'flagRepeats',
  'tools',
  'output',
  'maxSteps',
  'compaction',
  'notice',
  'softRatio',
  'draftAt',
] as const;

const TOOL_SETTINGS: (keyof Tool)[] = ['description', 'toModelOutput', 'timeout', 'idempotent', 'needsApproval'];

const CHECKS: Record<keyof Agent, Check> = {
  name,
  // A provider, such as `openai`, is a function too, but no router.
  model: (value, label) => (typeof value === 'function' && !('languageModel' in value)) || model(value, label),
  fallbacks: listOf(model),
  modelSettings: object,
  instructions,
  material: hook,
  reminder: (value, label) => typeof value === 'function' || text(value, label),
  flagRepeats: flag,
  tools(tools: Record<string, Tool>, label) {
    object(tools, label);
    for (const [toolName, tool] of Object.entries(tools)) checkTool(toolName, tool, `${label}[${quote(toolName)}]`);
  },
  output: (value, label) => isSdkOutput(value) || checkModelSchema(value, label),
  contextSchema: schema,
  phases(phases, label) {
    listOf((phase, place) => {
      object(phase?.agent, `${place}.agent`);
      positive(phase.share, `${place}.share`);
      const inRounds = must("'first' or 'later'", (value) => value === 'first' || value === 'later');
      if (phase.rounds !== undefined) inRounds(phase.rounds, `${place}.rounds`);
    })(phases, label);
    must('at least one phase', () => phases.length > 0)(phases, label);
    must('a list whose last phase is in every round', () => phases.at(-1).rounds === undefined)(phases, label);
  },
  repeat: hook,
  maxRounds: count,
  maxSteps: count,
  maxConcurrentTools: count,
  maxAttempts: count,
  modelTimeout: duration,
  firstContentTimeout: duration,
  stallTimeout: duration,
  toolTimeout: duration,
  maxToolOutputLength: must('a whole number, at least 100', (value) => Number.isSafeInteger(value) && value >= 100),
  softRatio: share,
  notice: must('some text, or false', (value) => value === false || (typeof value === 'string' && value.trim() !== '')),
  messagePlacement: must("'user' or 'tool-result'", (value) => value === 'user' || value === 'tool-result'),
  reserve: (value, label) => void parseReserve(value, label),
  countdown: flag,
  draft: must("true, false or 'auto'", (value) => typeof value === 'boolean' || value === 'auto'),
  draftAt: listOf(share),
  maxTokens: count,
  maxCost: positive,
  prices(prices: Prices, label) {
    object(prices, label);
    for (const [modelId, each] of Object.entries(prices)) {
      for (const kind of ['input', 'output'] as const) price(each?.[kind], `${label}[${quote(modelId)}].${kind}`);
      for (const kind of ['cachedInput', 'cacheWrite', 'reasoning'] as const) {
        if (each[kind] !== undefined) price(each[kind], `${label}[${quote(modelId)}].${kind}`);
      }
    }
  },
  idleTimeout: duration,
  approvalTimeout: duration,
  maxDepth: must('a whole number from 0 to 10', (value) => Number.isInteger(value) && value >= 0 && value <= 10),
  compaction: (value, label) => typeof value === 'boolean' || count(value?.contextWindow, `${label}.contextWindow`),
  report: hook,
  onComplete: hook,
  cleanup: hook,
  deliver: hook,
  retryDeliveryFor: durationUpTo('7 days'),
  hookTimeout: durationUpTo('10m'),
};

/** Checks an agent's settings, and types each tool's input from its schema. */
export function defineAgent<Output = string, Schemas = Record<string, any>, Context = any>(
  agent: AgentDefinition<Output, Schemas, Context>,
): Agent<Output, Record<string, any>, Context> {
  checkAgent(agent as Agent);
  return agent as Agent<Output>;
}

/** Types a tool's input from its schema, for a tool that is written apart from its agent. */
export function defineTool<Schema, Context = any>(tool: ToolDefinition<Schema, Context>): Tool<Schema, Context> {
  return tool;
}

/** Refuses an agent that could not run as written, such as one with a misspelt setting. One error names all such settings. */
export function checkAgent(agent: Agent): void {
  object(agent, 'An agent');
  if ('version' in agent && agent.version === 'agent-v1') {
    throw invalidInput(
      "This is an AI SDK agent, such as a ToolLoopAgent, which runs a loop of its own. Pass its settings to defineAgent({ name: '…', model, instructions, tools }) instead.",
    );
  }
  const misnamed = problemWith(name, agent.name, "An agent's name");
  const who = misnamed.length > 0 ? 'The agent' : `Agent "${agent.name}"`;
  const problems = [
    ...misnamed,
    ...describeStrayKeys(agent, Object.keys(CHECKS), 'An agent has no setting'),
    ...Object.entries(agent)
      .filter(([setting, value]) => setting !== 'name' && value !== undefined && Object.hasOwn(CHECKS, setting))
      .flatMap(([setting, value]) => problemWith(CHECKS[setting as keyof Agent], value, `${who}: ${setting}`)),
  ];
  if (problems.length > 0) throw invalidInput(listProblems(problems));
  if (agent.report && agent.output) throw invalidInput(`Agent "${agent.name}" has a report and an output. Keep one.`);
  if (agent.repeat && !agent.phases)
    throw invalidInput(`Agent "${agent.name}" has a repeat. Give it phases to repeat.`);
  if (!agent.repeat && (agent.maxRounds !== undefined || agent.phases?.some(({ rounds }) => rounds))) {
    throw invalidInput(`Agent "${agent.name}" has settings for rounds. Give it a repeat, which says when to go on.`);
  }
  const misplaced = agent.phases && SETTINGS_OF_A_PHASE.find((setting) => agent[setting] !== undefined);
  if (misplaced) throw invalidInput(`Agent "${agent.name}" has phases. Set ${misplaced} on a phase's agent instead.`);
}

function problemWith(check: Check, value: unknown, label: string): string[] {
  try {
    check(value, label);
    return [];
  } catch (error) {
    if (error instanceof TimeboxError) return [error.message];
    throw error;
  }
}

/** They are numbered, since the command prints an error on one line. */
function listProblems(problems: string[]): string {
  if (problems.length === 1) return problems[0]!;
  return [
    `${problems.length} settings need a change:`,
    ...problems.map((problem, index) => `(${index + 1}) ${problem}`),
  ].join('\n');
}

function checkTool(toolName: string, tool: Tool & { type?: string }, label: string): void {
  name(toolName, `${label}: the name`);
  object(tool, label);
  warnOfMisspelledKeys(tool, TOOL_SETTINGS, label);
  checkModelSchema(tool.inputSchema, `${label}.inputSchema`);
  if (typeof tool.execute !== 'function' && tool.type !== 'provider' && tool.subAgent === undefined) {
    throw invalidInput(
      `${label} needs an execute function, since a run has no client-side tools. To ask a person first, add needsApproval. To take a final value, set the agent's output.`,
    );
  }
  if (tool.timeout !== undefined) duration(tool.timeout, `${label}.timeout`);
  if (tool.subAgent?.budget !== undefined) duration(tool.subAgent.budget, `${label}: budget`);
  if (typeof tool.needsApproval !== 'function') flag(tool.needsApproval ?? false, `${label}.needsApproval`);
}

/** Left to the run, a schema that cannot be converted would look like an outage and be retried. */
function checkModelSchema(value: Tool['inputSchema'], label: string): void {
  schema(value, label);
  try {
    void asSchema(value).jsonSchema;
  } catch (error) {
    throw invalidInput(`${label} is a schema that a model cannot be given: ${rootMessage(error)}`);
  }
}
