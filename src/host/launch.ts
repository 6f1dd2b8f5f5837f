import { createHmac, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import type { Agent } from '../agent/agent.ts';
import { boundsOf, isOpen, type Description } from '../client/run-description.ts';
import { takenId } from '../client/run-errors.ts';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunOptions } from '../client/run-options.ts';
import { RunSource } from '../client/run-source.ts';
import type { Prices } from '../core/allowance.ts';
import { hasPassed } from '../core/budget.ts';
import { TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { homeDirectory, ownStore } from '../home/directories.ts';
import type { RateLimitOptions } from '../models/rate-limit.ts';
import type { Method } from '../research/method.ts';
import { directoryStore } from '../store/directory-store.ts';
import { Folder, type JsonFile } from '../store/folder.ts';
import type { RunRecord } from '../store/run-record.ts';
import type { Host } from './host.ts';

/**
 * Format 2 adds `fallbacks`, `mcpCwd` and the signature. Format 3 adds the limits, the prices and the rate limit.
 * Format 4 adds `embed`.
 */
export const LAUNCH_FORMAT = 4;

const LONGEST_SHOWN = 10_000;

/** All that another process needs to build a run's agent again. Paths are absolute, and it never holds a key. */
export interface Launch {
  format: number;
  /** The working directory of the run's code. */
  cwd: string;
  /** Absent for the built-in agent. */
  agentFile?: string;
  /** Of the built-in agent. It is chosen once, since `attach` has less time left and must build the same agents. */
  method?: Method;
  files: string[];
  /** The embedding model with which `files` are searched by meaning. */
  embed?: ModelSpec;
  web?: { allowHosts: string[] };
  /** Only the path: the file, and the variables that it names, may hold keys. */
  mcpFile?: string;
  /** Where the MCP servers' programs start. Default: `cwd`. */
  mcpCwd?: string;
  outFile?: string;
  /** Absent where the agent brings its own. */
  model?: ModelSpec;
  /** In place of the agent's own. */
  fallbacks?: ModelSpec[];
  /** Over the agent's own, for each run. */
  limits?: Pick<Agent, 'maxCost' | 'maxTokens' | 'maxSteps'>;
  /** Over the agent's own, by model id. */
  prices?: Prices;
  /** For each of the agent's models that has none of its own. */
  rateLimit?: Omit<RateLimitOptions, 'group'>;
}

export type ModelSpec = { file: string } | { name: string; baseUrl?: string };

export interface StoredLaunch {
  launch: Launch;
  /**
   * Whether it was made from this home. A launch names code to load, files to read and write, and an address to send a key
   * to. Anyone who can write to a shared store can put one there, so no other is acted on without the user's word.
   */
  isOwn: boolean;
}

/** Starts a run with its launch stored first, so that no crash leaves a run that cannot be attached. */
export async function startLaunched(
  host: Host,
  { agent, launch, options }: { agent: Agent; launch: Launch; options: RunOptions & { id: string } },
): Promise<RunHandle<unknown>> {
  const source = new RunSource(host.connected.client, host.connected.store, options.id);
  const { record } = source;
  // A run that the library started must not be given a launch.
  if ((await Promise.all([source.describe(), record.readHeader()])).some(Boolean)) throw takenId(options.id);
  const signed = { ...launch, signature: await sign(options.id, launch) };
  const stored = await launchFile(record).writeOnce(signed);
  const run = await host.start(agent, options);
  // Temporal gave this start the id, so a launch that was there first is of a start that never happened.
  if (!isDeepStrictEqual(stored, signed)) await launchFile(record).replace(signed);
  return run;
}

/** Stores the launch of a batch's run, so that `attach`, `resume` and `cancel` work on it as on any other. */
export async function writeLaunchOnce(record: RunRecord, launch: Launch): Promise<void> {
  await launchFile(record).writeOnce({ ...launch, signature: await sign(record.runId, launch) });
}

/** Returns `undefined` for a run that the command did not start. */
export async function readLaunch(record: RunRecord): Promise<StoredLaunch | undefined> {
  const stored = await launchFile(record).read();
  if (stored === undefined) return undefined;
  const { signature, ...launch } = stored;
  if (launch.format > LAUNCH_FORMAT) {
    throw new TimeboxError(
      'newer_record',
      `Run ${quote(record.runId)} was started by a newer Timebox. Upgrade this one.`,
    );
  }
  // The first release signed nothing. Nobody else writes to the store inside the home.
  const isReleased = launch.format === 1 && record.folder.store.location === ownStore().location;
  return { launch, isOwn: isReleased || signature === (await sign(record.runId, launch)) };
}

/** A run that has ended, or is past its deadline, needs a worker only to record its end and to run its hooks. */
export function makesCalls(description: Description | undefined): boolean {
  return isOpen(description) && !hasPassed(boundsOf(description).deadline, Date.now());
}

/** Shows a launch that is not this home's, and says how to go on. */
export function untrustedLaunch(runId: string, { format: _, ...launch }: Launch): TimeboxError {
  const fields = Object.entries(launch).filter(([, value]) => !isDeepStrictEqual(value, []));
  const lines = fields.map(([name, value]) => `  ${JSON.stringify(name)}: ${JSON.stringify(value)}`);
  // A part of it would not do: the rest could name the very code or address that the user is asked about.
  const isShown = lines.join().length <= LONGEST_SHOWN;
  const flag = launch.agentFile === undefined ? '--model' : '--agent';
  return new TimeboxError(
    'untrusted_launch',
    [
      `Run ${quote(runId)} was not launched from this home (${homeDirectory()}). Its record asks for:`,
      ...(isShown ? lines : ['  more than can be shown.']),
      'That would run its code as you, and send your key to its address. ' +
        `${isShown ? 'If you trust it, add --trust. Otherwise give' : 'Give'} your own ${flag} and sources.`,
    ].join('\n'),
  );
}

function launchFile(record: RunRecord): JsonFile<Launch & { signature?: string }> {
  return record.folder.json('launch');
}

/** The run's id is signed too, so that a launch cannot be copied to another run. */
async function sign(runId: string, launch: Launch): Promise<string> {
  const file = new Folder(directoryStore(homeDirectory()), 'keys').json<string>('launch');
  const key = (await file.read()) ?? (await file.writeOnce(randomBytes(32).toString('hex')));
  return createHmac('sha256', key)
    .update(JSON.stringify([runId, launch]))
    .digest('hex');
}
