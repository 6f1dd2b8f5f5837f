// The commands that may make this process a run's worker: run, resume, attach, cancel and the controls.
import { hasHooksLeft } from '../client/after-run.ts';
import type { Connected } from '../client/connect.ts';
import { isOpen } from '../client/run-description.ts';
import { RunStateError, takenId } from '../client/run-errors.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { RunSource } from '../client/run-source.ts';
import { hasPassed } from '../core/budget.ts';
import { TimeboxError } from '../core/errors.ts';
import { hasEnded, type RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { defaultStore } from '../home/directories.ts';
import type { AgentBuilder, BuiltAgent } from '../host/agent-builder.ts';
import type { Host } from '../host/host.ts';
import { makesCalls, readLaunch, startLaunched, type Launch, type StoredLaunch } from '../host/launch.ts';
import { enterDirectory } from '../host/load-code.ts';
import { isWrittenSince } from '../host/out-file.ts';
import {
  choicesToCarryOn,
  inheritFromResumed,
  listSources,
  planLaunch,
  type LastResortModel,
  type LaunchChoices,
  type RunRequest,
} from '../host/plan-launch.ts';
import { isOwnQueue, ownerQueueOf, processOf } from '../host/take-over.ts';
import { RunRecord } from '../store/run-record.ts';
import { closeHost, withHost, withRuns } from './connections.ts';
import { isServed } from './detach.ts';
import { followRun } from './follow-run.ts';
import { commandLine } from './output/command-line.ts';
import { showHooks, showResult, writeOutFile } from './output/result.ts';
import { note } from './output/terminal.ts';

/** Starts a run and follows it to its end. What can be checked without a server is checked before one starts. */
export async function startRun(
  given: RunRequest,
  { json, lastResort }: { json?: boolean; lastResort?: LastResortModel },
): Promise<void> {
  const store = defaultStore();
  const { id } = given.options;
  if (await new RunRecord(store, id).readHeader()) throw takenId(id);
  const { options, choices } = await inheritFromResumed(given, store);
  enterDirectory(choices.cwd);
  const launch = await planLaunch(choices, options, lastResort);

  async function begin(host: Host, { agent }: BuiltAgent): Promise<RunHandle<unknown>> {
    const run = await startLaunched(host, { agent, launch, options });
    noteStart(options, launch);
    return run;
  }
  await withAgent(launch, {}, (built) =>
    withHost({ store }, (host) => followRun(host, () => begin(host, built), { json, outFile: launch.outFile })),
  );
}

/** Works on a run until it ends, or prints the result of one that has. */
export function attachRun(id: string, given: LaunchChoices, { json }: { json?: boolean }): Promise<void> {
  return withHost({ isLazy: true }, async (host) => {
    const { runs, connected } = host;
    const source = new RunSource(connected.client, connected.store, id);
    const [seen, stored] = await Promise.all([source.describeIfReachable(), readLaunch(source.record)]);
    // The record has the result of a run that is over. To work on any other, the server has to come back.
    const isOnlyRead = seen === 'unreachable' && hasPassed(source.dueAt(), Date.now());
    const description = isOnlyRead ? undefined : seen === 'unreachable' ? await source.describe() : seen;
    const isLoadable = canLoad(stored, given);
    const outFile = given.outFile ?? (stored?.isOwn || given.trust ? stored?.launch.outFile : undefined);

    if (isOnlyRead || (!isOpen(description) && !(isLoadable && (await hasHooksLeft(source))))) {
      const result = await runs.get(id).result();
      showResult(result, json);
      if (outFile && (given.outFile || !(await isWrittenSince(outFile, result.endedAt))))
        await writeOutFile(outFile, runs.get(id), result);
      return;
    }

    const isInServer =
      description && stored?.isOwn && (await isServed(id)) && (await processOf(ownerQueueOf(description))) !== 'dead';
    if (!isLoadable || isInServer) {
      const fix = isLoadable ? '' : ' If that worker is gone, add --agent FILE to carry the run on here.';
      note(`Run ${id} has a worker of its own, so it is only watched.${fix}`);
      return followRun(host, async () => runs.get(id), { json, outFile, isOnlyWatched: true });
    }

    await withRebuiltAgent(host, { id, stored, given, makesCalls: makesCalls(description) }, (attach) =>
      followRun(host, () => attach().then((run) => (note(`Run ${id} attached.`), run)), { json, outFile }),
    );
  });
}

/** Cancels a run and waits for its end. Only a worker can end it, so where none answers this process is one. */
export function cancelRun(id: string, given: LaunchChoices, show: (status: RunStatus<unknown>) => void): Promise<void> {
  return withRuns(async (runs, connected) => {
    const run = runs.get(id);
    await run.cancel();
    const status = await run.status();
    if (!status.workerUnavailable) return show(await run.result());

    note('The cancel is requested, and takes effect once the run has a worker.');
    const stored = await readLaunch(new RunRecord(connected.store, id));
    if (!canLoad(stored, given)) return show(status);
    return withHostOn(connected, (host) =>
      withRebuiltAgent(host, { id, stored, given, makesCalls: false }, async (attach) => {
        const attached = await attach();
        const result = await attached.result();
        show(result);
        await showHooks(attached, result, connected);
      }),
    );
  });
}

/**
 * Sends a control, and returns the status after it. One that is sent with no worker alive could apply at any later time,
 * so this process stands in for the worker, or else sends nothing.
 */
export function controlRun(id: string, send: (run: RunHandle) => Promise<unknown>): Promise<RunStatus<unknown>> {
  return withRuns(async (runs, connected) => {
    const run = runs.get(id);
    const apply = (): Promise<RunStatus<unknown>> => send(run).then(() => run.status());
    const status = await run.status();
    if (hasEnded(status)) {
      const resume = commandLine('resume', id);
      throw new RunStateError(`Run ${quote(id)} has already ended (${status.status}). To go on from it: ${resume}`);
    }
    if (!status.workerUnavailable) return apply();

    // Any other run's task queue may carry workflows that this process does not have.
    const source = new RunSource(connected.client, connected.store, id);
    const { taskQueue } = (await source.describe())!;
    if (!isOwnQueue(taskQueue) || (await readLaunch(source.record)) === undefined) {
      const message = `No worker answers for run ${quote(id)}, so nothing was sent. Start its worker, and try again.`;
      throw new TimeboxError('worker_unavailable', message);
    }
    return { ...(await withHostOn(connected, (host) => host.cover(taskQueue).then(apply))), workerUnavailable: true };
  });
}

/** A run that the library started has no launch, so its agent is known only if the user names it. */
function canLoad(stored: StoredLaunch | undefined, { agentFile }: LaunchChoices): boolean {
  return stored !== undefined || agentFile !== undefined;
}

/** Builds a run's agent as its launch did, in the directory that its tools worked in, and lends `use` a way to attach it. */
async function withRebuiltAgent(
  host: Host,
  run: { id: string; stored: StoredLaunch | undefined; given: LaunchChoices; makesCalls: boolean },
  use: (attach: () => Promise<RunHandle<unknown>>) => Promise<void>,
): Promise<void> {
  const choices = choicesToCarryOn(run.id, run.stored, run.given);
  enterDirectory(choices.cwd);
  await withAgent(await planLaunch(choices), run, ({ agent }) =>
    // The worker stops first. A call whose MCP server closed under it would be recorded as failed.
    use(() => host.attach(agent, run.id)).finally(() => closeHost(host)),
  );
}

async function withAgent(
  launch: Launch,
  options: Parameters<AgentBuilder['build']>[1],
  use: (built: BuiltAgent) => Promise<void>,
): Promise<void> {
  const { AgentBuilder } = await import('../host/agent-builder.ts');
  const built = await new AgentBuilder(note).build(launch, options);
  await use(built).finally(built.release);
}

/** The worker's code is slow to load, so a command that seldom needs it connects without it. */
async function withHostOn<Value>(connected: Connected, use: (host: Host) => Promise<Value>): Promise<Value> {
  const host = new (await import('../host/host.ts')).Host(connected);
  return use(host).finally(() => closeHost(host));
}

function noteStart({ id, resume, reserve, draft, budget, deadline }: RunRequest['options'], launch: Launch): void {
  note(`Run ${id} started${resume === undefined ? '' : `, from the work of ${resume}`}.`);
  if (reserve && !budget && !deadline) note('With no --budget or --deadline, the reserve has no effect.');
  if (draft && !budget && !deadline) note('With no --budget or --deadline, no draft is written.');
  const sources = listSources(launch).join(', ');
  if (launch.method) note(`Method: ${launch.method}. Sources: ${sources || 'none, so it answers from memory'}.`);
  else if (sources) note(`Sources: ${sources}.`);
}
