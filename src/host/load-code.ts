import { existsSync, statSync } from 'node:fs';
import { createRequire } from 'node:module';
import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Agent } from '../agent/agent.ts';
import { checkAgent } from '../agent/define-agent.ts';
import { isModel, type Model } from '../agent/model.ts';
import { invalidInput } from '../core/errors.ts';
import { homeDirectory } from '../home/directories.ts';
import { isEmbeddingModel, type EmbeddingModel } from '../models/embedding-model.ts';
import { namedEmbeddingModel, namedModel, type NamedModelOptions } from '../models/named-model.ts';
import type { ModelSpec } from './launch.ts';

const ENTRY_POINTS = ['/tools', '/research', '/testing', ''].map((subpath) => `timebox-agent${subpath}`);

/** Each of the user's files that has been loaded: when, and what it may import. A process keeps a module, or its failure, for good. */
const loaded = new Map<string, { at: number; files: string[] }>();

export async function loadAgentFile(path: string): Promise<Agent> {
  const agent = (await loadDefault(path, 'agent')) as Agent;
  checkAgent(agent);
  return agent;
}

export async function loadModel(spec: ModelSpec, options: Pick<NamedModelOptions, 'requireKey'>): Promise<Model> {
  if ('name' in spec) return namedModel(spec.name, { ...options, baseUrl: spec.baseUrl });
  const model = await loadDefault(spec.file, 'model');
  if (isModel(model)) return model;
  throw invalidInput(`The default export of ${spec.file} is not an AI SDK model object of ai 6 or 7.`);
}

export async function loadEmbeddingModel(spec: ModelSpec): Promise<EmbeddingModel> {
  if ('name' in spec) return namedEmbeddingModel(spec.name, { baseUrl: spec.baseUrl });
  const model = await loadDefault(spec.file, 'model');
  if (isEmbeddingModel(model)) return model;
  throw invalidInput(`The default export of ${spec.file} is not an AI SDK embedding model object of ai 6 or 7.`);
}

/**
 * Whether a file or one of its imports has changed since this process loaded it, so that the process would run the old
 * code. Node does not say what a JavaScript ES module imports, so a change to such an import is not seen.
 */
export function hasChangedSinceLoaded(path: string): boolean {
  // A file that is new to this process may import any that it already has.
  const loads = loaded.has(path) ? [loaded.get(path)!] : [...loaded.values()];
  return loads.some(({ at, files }) =>
    files.some((file) => (statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? -Infinity) > at),
  );
}

/** Makes `cwd` this process's working directory, for the tools of the one run that it works on. */
export function enterDirectory(cwd: string): void {
  if (!existsSync(cwd)) throw invalidInput(`The run was started in "${cwd}", which is gone. Restore it.`);
  // The home may be named by a relative path.
  if (process.env.TIMEBOX_HOME) process.env.TIMEBOX_HOME = homeDirectory();
  process.chdir(cwd);
}

/** The default export of a JavaScript or TypeScript file, which may import `timebox-agent` from anywhere. */
async function loadDefault(path: string, what: 'agent' | 'model'): Promise<unknown> {
  if (!existsSync(path)) throw invalidInput(`There is no ${what} file at "${path}".`);
  const { createJiti } = await import('jiti');
  const alias = Object.fromEntries(ENTRY_POINTS.map((name) => [name, fileURLToPath(import.meta.resolve(name))]));
  const jiti = createJiti(import.meta.url, { alias, interopDefault: false });

  const startedAt = Date.now();
  const module = await jiti.import<{ default?: unknown } | null>(path).catch((error: unknown) => {
    loaded.set(path, { at: 0, files: [path] });
    const [reason] = (error instanceof Error ? error.message : String(error)).split('\nRequire stack:');
    throw invalidInput(`Cannot load ${path}: ${reason}`);
  });
  const imported = Object.keys(createRequire(import.meta.url).cache).filter(
    (file) => !file.includes(`${sep}node_modules${sep}`),
  );
  if (!loaded.has(path)) loaded.set(path, { at: startedAt, files: [path, ...imported] });

  // CommonJS has the value itself as its exports.
  const isCommonJs = module && !('__esModule' in Object(module)) && !(Symbol.toStringTag in Object(module));
  const value = module?.default ?? (isCommonJs && Object.keys(module).length > 0 ? module : undefined);
  if (value === undefined) throw invalidInput(`${path} has no default export. Export the ${what} as its default.`);
  return value;
}
