import type { Agent } from '../agent/agent.ts';
import { isModel } from '../agent/model.ts';
import { unknownRun } from '../client/run-errors.ts';
import type { RunOptions } from '../client/run-options.ts';
import type { Price, Prices } from '../core/allowance.ts';
import { resolveDeadline, timeLeft } from '../core/budget.ts';
import { formatDuration } from '../core/duration.ts';
import { invalidInput } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { PROVIDERS, providerNameOf } from '../models/providers.ts';
import { chooseMethod, METHODS } from '../research/method.ts';
import { RunRecord } from '../store/run-record.ts';
import type { Store } from '../store/store.ts';
import { readMcpConfig } from '../tools/mcp/mcp-config.ts';
import { searchServiceName } from '../tools/web/choose-service.ts';
import {
  LAUNCH_FORMAT,
  readLaunch,
  untrustedLaunch,
  type Launch,
  type ModelSpec,
  type StoredLaunch,
} from './launch.ts';
import { loadAgentFile, loadModel } from './load-code.ts';

/** What the user has said of a launch, with absolute paths. What is absent comes from an earlier run, a server or a default. */
export interface LaunchChoices extends Partial<Omit<Launch, 'format' | 'web'>> {
  cwd: string;
  web?: boolean;
  allowHosts?: string[];
  /** The address of whichever named model the run ends up with. */
  baseUrl?: string;
  /** The price of whichever model the run ends up with. */
  modelPrice?: Price;
  /** For an agent that has no model of its own. */
  defaultModel?: ModelSpec;
  /** Set when the user vouches for the launch of the run that this one goes on from. */
  trust?: boolean;
}

/** A run that the command has been asked for. It is plain JSON, so that a server can be sent it. */
export interface RunRequest {
  options: RunOptions & { id: string; deadline?: string };
  choices: LaunchChoices;
}

/** Returns a model for a run that has none. It is asked last, once all else is known to be usable. */
export type LastResortModel = () => Promise<ModelSpec>;

/** Fills in the defaults, and pins whatever could differ in another process, such as a provider's address. */
export async function planLaunch(
  choices: LaunchChoices,
  time: Pick<RunRequest['options'], 'budget' | 'deadline'> = {},
  lastResort: LastResortModel = refuseWithoutModel,
): Promise<Launch> {
  const {
    cwd,
    agentFile,
    files = [],
    allowHosts = [],
    mcpFile,
    mcpCwd,
    outFile,
    web = isWebImplied(choices),
  } = choices;
  if (choices.method && agentFile) throw invalidInput('--method is for the built-in agent, and this run has its own.');
  if (!web && allowHosts.length > 0) throw invalidInput('--allow-host is for the web. Leave out it or --no-web.');
  if (choices.embed && files.length === 0) {
    throw invalidInput('--embed is for searching documents. Add --files PATH, or leave it out.');
  }
  const model = await chooseModel(choices, lastResort);
  const launch: Launch = {
    format: LAUNCH_FORMAT,
    cwd,
    agentFile,
    files,
    embed: choices.embed && pinAddress(choices.embed, model),
    web: web ? { allowHosts } : undefined,
    mcpFile,
    mcpCwd,
    outFile,
    model,
    fallbacks: choices.fallbacks?.map((fallback) => pinAddress(fallback, model)),
    limits: choices.limits,
    prices: await choosePrices(choices, model),
    rateLimit: choices.rateLimit,
  };
  if (agentFile) return launch;
  // With nothing to search, there is nothing to plan or to hand out.
  if (listSources(launch).length === 0) return { ...launch, method: 'small' };
  const method = choices.method ?? chooseMethod(await loadModel(model!, { requireKey: false }), budgetMsOf(time));
  return { ...launch, method };
}

/** Gives a request to resume a run that run's launch and settings, except where the request has its own. */
export async function inheritFromResumed(request: RunRequest, store: Store): Promise<RunRequest> {
  const { options, choices } = request;
  if (options.resume === undefined) return request;
  const record = new RunRecord(store, options.resume);
  const [stored, [started] = []] = await Promise.all([readLaunch(record), record.batch(0).read()]);
  if (stored === undefined && started === undefined) throw unknownRun(record.runId);
  if (stored === undefined && choices.agentFile === undefined) {
    throw invalidInput(`Run ${quote(record.runId)} was not started by this command. Name its agent with --agent FILE.`);
  }

  const kept = started?.type === 'run_started' ? started.settings : undefined;
  if (options.reserve === undefined && typeof kept?.reserve === 'number') checkKeptReserve(kept.reserve, options);
  const { reserve = kept?.reserve, countdown = kept?.countdown, draft = kept?.draft } = options;
  return { options: { ...options, reserve, countdown, draft }, choices: inheritLaunch(record.runId, stored, choices) };
}

/** The choices with which to carry a run on. Its built-in agent must work by the method that it began with. */
export function choicesToCarryOn(runId: string, stored: StoredLaunch | undefined, given: LaunchChoices): LaunchChoices {
  const choices = inheritLaunch(runId, stored, given);
  const method = METHODS.find((known) => known === stored?.launch.method);
  return choices.agentFile === undefined ? { ...choices, method: method ?? choices.method } : choices;
}

/**
 * Gives a detached run the server's agent and sources unless it names any, and the server's models unless it names a model
 * or an agent. A run that brings no code of its own works in the server's directory, as the server's code expects.
 * It has each of the server's limits and prices that it does not name itself.
 */
export function inheritFromServer(run: LaunchChoices, server: LaunchChoices): LaunchChoices {
  const { agentFile, method, files, web, allowHosts, mcpFile, mcpCwd } = server;
  const model = server.model && pinAddress(server.model, undefined, server.baseUrl);
  const namesSources = [run.agentFile, run.method, run.files, run.web, run.allowHosts, run.mcpFile].some(isDefined);
  const fallbacks = server.fallbacks?.map((each) => pinAddress(each, model));
  const embed = server.embed && pinAddress(server.embed, model);
  return {
    ...(!run.model && !run.agentFile && { model, fallbacks, modelPrice: server.modelPrice }),
    ...(!namesSources && { agentFile, method, files, embed, web, allowHosts, mcpFile, mcpCwd }),
    ...Object.fromEntries(Object.entries(run).filter(([, value]) => isDefined(value))),
    ...mergeLimits(server, run),
    cwd: codeFilesOf(run).length > 0 ? run.cwd : server.cwd,
    defaultModel: run.defaultModel ?? server.defaultModel ?? model,
  };
}

/** The user's JavaScript and TypeScript files that a launch may load. */
export function codeFilesOf({ agentFile, model, defaultModel, fallbacks = [], embed }: LaunchChoices): string[] {
  const models = [model ?? defaultModel, ...fallbacks, embed].flatMap((spec) =>
    spec && 'file' in spec ? spec.file : [],
  );
  return agentFile === undefined ? models : [agentFile, ...models];
}

export function listSources({ files, web, mcpFile }: Launch): string[] {
  return [
    ...files,
    ...(web ? [`the web (search by ${searchServiceName()})`] : []),
    ...(mcpFile ? [`the MCP servers of ${mcpFile}`] : []),
  ];
}

export function budgetMsOf({
  budget,
  deadline,
}: Pick<RunRequest['options'], 'budget' | 'deadline'>): number | undefined {
  const now = Date.now();
  const endsAt = resolveDeadline({ budget, deadline }, now);
  return endsAt === null ? undefined : timeLeft(endsAt, now);
}

/** Of a launch that is not trusted, nothing is inherited: not even its directory or its files. */
function inheritLaunch(runId: string, stored: StoredLaunch | undefined, given: LaunchChoices): LaunchChoices {
  if (stored === undefined) return given;
  const { launch, isOwn } = stored;
  if (!isOwn && !given.trust) {
    if (given.agentFile || (given.model && launch.agentFile === undefined)) return given;
    throw untrustedLaunch(runId, launch);
  }

  const web = given.web ?? (given.allowHosts || given.agentFile ? undefined : launch.web !== undefined);
  return {
    ...given,
    cwd: given.agentFile ? given.cwd : launch.cwd,
    agentFile: given.agentFile ?? launch.agentFile,
    files: given.files ?? launch.files,
    embed: given.embed ?? launch.embed,
    web,
    allowHosts: given.allowHosts ?? (web ? launch.web?.allowHosts : undefined),
    ...(!given.mcpFile && launch.mcpFile && { mcpFile: launch.mcpFile, mcpCwd: launch.mcpCwd ?? launch.cwd }),
    model: given.model ? pinAddress(given.model, launch.model) : launch.model,
    fallbacks: given.fallbacks ?? launch.fallbacks,
    ...mergeLimits(launch, given),
  };
}

type Limits = Pick<Launch, 'limits' | 'prices' | 'rateLimit'>;

function mergeLimits(inherited: Limits, own: Limits): Limits {
  const merge = <Value>(under?: Value, over?: Value): Value | undefined =>
    under && over ? { ...under, ...over } : (over ?? under);
  return {
    limits: merge(inherited.limits, own.limits),
    prices: merge(inherited.prices, own.prices),
    rateLimit: merge(inherited.rateLimit, own.rateLimit),
  };
}

/** Puts a price that names no model under its model's id, so that a later `resume --model` does not take it for another's. */
async function choosePrices(
  { prices, modelPrice, agentFile }: LaunchChoices,
  spec: ModelSpec | undefined,
): Promise<Prices | undefined> {
  if (modelPrice === undefined) return prices;
  const model = spec ? await loadModel(spec, { requireKey: false }) : (await loadAgentFile(agentFile!)).model;
  if (!isModel(model))
    throw invalidInput('The agent has no single model. Say whose each price is, as --price MODEL=IN/OUT.');
  return { ...prices, [model.modelId]: modelPrice };
}

async function chooseModel(choices: LaunchChoices, lastResort: LastResortModel): Promise<ModelSpec | undefined> {
  const hasOwn = choices.agentFile !== undefined && hasModel(await loadAgentFile(choices.agentFile));
  const chosen = choices.model ?? (hasOwn ? undefined : choices.defaultModel);
  if (choices.baseUrl !== undefined && !(chosen && 'name' in chosen)) {
    throw invalidInput('--base-url is for a named model. Add --model PROVIDER:ID, or leave it out.');
  }
  if (chosen) return pinAddress(chosen, undefined, choices.baseUrl);
  if (hasOwn) return undefined;
  if (choices.mcpFile) await readMcpConfig(choices.mcpFile);
  return lastResort();
}

/**
 * Gives a named model its address, so that `attach` calls the same one. With none of its own it takes that of `sibling`,
 * but only if both are of one provider: another provider's key must not go there.
 */
function pinAddress(spec: ModelSpec, sibling: ModelSpec | undefined, baseUrl?: string): ModelSpec {
  if ('file' in spec) return spec;
  const providerName = providerNameOf(spec.name);
  const shared =
    sibling && 'name' in sibling && providerNameOf(sibling.name) === providerName ? sibling.baseUrl : undefined;
  const provider = PROVIDERS.get(providerName);
  const usual = (provider?.urlVariable && process.env[provider.urlVariable]?.trim()) || provider?.defaultUrl;
  return { name: spec.name, baseUrl: baseUrl ?? spec.baseUrl ?? shared ?? usual };
}

/** An agent of phases needs none of its own if each phase has one. */
function hasModel({ model, phases }: Agent): boolean {
  return model !== undefined || (phases?.every((phase) => hasModel(phase.agent)) ?? false);
}

/** Queries leave the machine, so one who names private sources gets the web only after setting it up. */
function isWebImplied({ agentFile, files = [], mcpFile, allowHosts = [] }: LaunchChoices): boolean {
  if (allowHosts.length > 0) return true;
  if (agentFile !== undefined) return false;
  return (files.length === 0 && mcpFile === undefined) || searchServiceName() !== 'wikipedia';
}

function checkKeptReserve(reserveMs: number, options: RunRequest['options']): void {
  const leftMs = budgetMsOf(options) ?? Infinity;
  if (leftMs <= 0 || reserveMs < leftMs) return;
  throw invalidInput(
    `The old run's reserve of ${formatDuration(reserveMs)} leaves no time for work. Give more time, or another --reserve.`,
  );
}

function isDefined(value: unknown): boolean {
  return value !== undefined;
}

function refuseWithoutModel(): never {
  throw invalidInput('No model is named. Pass --model PROVIDER:ID, such as openai:gpt-5, or set TIMEBOX_MODEL.');
}
