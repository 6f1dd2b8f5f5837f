import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { Option, type Command } from 'commander';
import { invalidInput } from '../../core/errors.ts';
import type { ModelSpec } from '../../host/launch.ts';
import type { LaunchChoices } from '../../host/plan-launch.ts';
import { PROVIDERS, providerNameOf } from '../../models/providers.ts';
import { METHODS, type Method } from '../../research/method.ts';
import { addPath, pathArgument } from './arguments.ts';
import { parseLimits, withLimitFlags, type LimitFlags } from './limit-flags.ts';

const MODULE_FILE = /\.[cm]?[jt]s$/;
/** An id may hold an `@` of its own, as `claude-sonnet-4@20250514` does. */
const WITH_ADDRESS = /^(.+?)@([a-z]+:\/\/.*|(?:localhost|[\w.-]+:\d+|\d+(?:\.\d+){3})(?:\/.*)?)$/is;

export const AGENT_FILE = 'a JS or TS file whose default export is an agent';
export const TRUST = 'use the code, files and addresses that the run names, though it was launched from another home';

/** The flags that say what an agent is made of. */
export interface AgentFlags extends LimitFlags {
  agent?: string;
  model?: string;
  baseUrl?: string;
  fallback?: string[];
  method?: Method;
  files?: string[];
  embed?: string;
  web?: boolean;
  allowHost?: string[];
  mcp?: string;
  out?: string;
  trust?: boolean;
}

/** Adds the flags for an agent's models, sources and limits. */
export function withAgentFlags(command: Command): Command {
  const add = (value: string, values: string[] = []): string[] => [...values, value];
  const method = new Option('--method <method>', 'how the built-in agent works; by default, by budget and model');
  command
    .option('--model <model>', 'PROVIDER:ID (openai, anthropic, google, openai-compatible) or a model file')
    .option('--base-url <url>', "where the provider's API is")
    .option(
      '--fallback <model>',
      'a model to try when the others fail: PROVIDER:ID, PROVIDER:ID@URL or a file; may be repeated',
      add,
    )
    .addOption(method.choices(METHODS))
    .option('--files <path>', 'a folder or file to search and read; may be repeated', addPath)
    .option(
      '--embed <model>',
      'also search --files by meaning, sending their text to this embedding model: PROVIDER:ID, PROVIDER:ID@URL or a file',
    )
    .option('--web', 'search and read the web; the default with no other source, or with a search service set')
    .option('--no-web', 'keep off the web')
    .option('--allow-host <host>', 'a private host whose pages may be read; may be repeated', add)
    .option('--mcp <file>', 'an mcpServers JSON file, whose servers give more tools', pathArgument);
  return withLimitFlags(command);
}

/** Reads the flags into values that mean the same in any directory. Nothing below the command sees a flag again. */
export async function parseChoices(flags: AgentFlags): Promise<LaunchChoices> {
  const { agent, model, baseUrl, fallback, method, files, embed, web, allowHost, mcp, out, trust } = flags;
  const missing = files?.find((path) => !existsSync(path));
  if (missing !== undefined) throw invalidInput(`There is no file or folder at "${missing}".`);
  const outFile = out && resolve(out);
  if (outFile !== undefined) await (await import('../../host/out-file.ts')).checkOutFile(outFile);
  const defaultModel = process.env.TIMEBOX_MODEL?.trim() || undefined;
  return {
    cwd: process.cwd(),
    agentFile: agent && resolve(agent),
    method,
    files: files?.map((path) => resolve(path)),
    embed: embed === undefined ? undefined : parseModelAndAddress(embed),
    web,
    allowHosts: allowHost,
    ...(mcp && { mcpFile: resolve(mcp), mcpCwd: process.cwd() }),
    outFile,
    model: model === undefined ? undefined : parseModel(model),
    baseUrl,
    fallbacks: fallback?.map(parseModelAndAddress),
    defaultModel: defaultModel === undefined ? undefined : parseModel(defaultModel),
    trust,
    ...parseLimits(flags),
  };
}

function parseModel(model: string): ModelSpec {
  return !PROVIDERS.has(providerNameOf(model)) && MODULE_FILE.test(model) ? { file: resolve(model) } : { name: model };
}

/** A fallback or an embedding model may end in `@URL`. */
function parseModelAndAddress(model: string): ModelSpec {
  const [, name, baseUrl] = WITH_ADDRESS.exec(model.trim()) ?? [];
  return name === undefined ? parseModel(model) : { name, baseUrl };
}
