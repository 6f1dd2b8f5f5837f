import type { Agent } from '../agent/agent.ts';
import { warnOfMisspelledKeys } from '../agent/stray-keys.ts';
import { prepareBatch, type BatchInput, type BatchOptions } from '../client/batch-request.ts';
import type { Batch } from '../client/batch.ts';
import { connect, type ConnectOptions } from '../client/connect.ts';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunOptions } from '../client/run-options.ts';
import type { TimeboxClient } from '../client/timebox-client.ts';
import { quote } from '../core/text.ts';
import { applySecretsOptions, type SecretsOptions } from '../models/known-secrets.ts';
import type { Host } from './host.ts';

/** Timebox inside one process: a client, one worker for all its agents, and a local server unless one is named. */
export interface Timebox
  extends Pick<TimeboxClient, 'get' | 'list' | 'remove' | 'prune' | 'runsWithHooksLeft'>, AsyncDisposable {
  /**
   * Starts a run, and works on it in this process. The agent is kept until the run and its hooks are over, so each run
   * may have an agent object of its own.
   *
   * @throws RunStateError if a run with this id exists or existed, and `ifExists` is not `'attach'`.
   */
  start<Output = string, Context = any>(
    agent: Agent<Output, any, Context>,
    options: RunOptions<NoInfer<Context>>,
  ): Promise<RunHandle<Output>>;
  /**
   * Runs many inputs under one deadline, and shares the time out among them. After a crash the same call carries the batch
   * on under its first deadline, and repeats nothing that had ended.
   */
  map<Output = string, Context = any>(
    agent: Agent<Output, any, Context>,
    inputs: Iterable<BatchInput<NoInfer<Context>>>,
    options?: BatchOptions<NoInfer<Context>>,
  ): Batch<Output>;
  /**
   * Carries on a run that another process started with `start`, as after a crash. While that process works it keeps the
   * run, and this one takes over if it dies or stops answering.
   */
  attach<Output = string>(agent: Agent<Output>, id: string): Promise<RunHandle<Output>>;
  /**
   * Lets ended runs' hooks finish, stops the worker and lets the server go. Unfinished runs wait for `attach`, and their
   * budgets run on. So does a delivery that is between two attempts, with a process warning.
   */
  close(): Promise<void>;
}

/** Starts Timebox in this process. It uses the server that `TEMPORAL_ADDRESS` names, or else runs one on loopback. */
export async function startTimebox(options: ConnectOptions & SecretsOptions = {}): Promise<Timebox> {
  warnOfMisspelledKeys(options, ['home', 'store', 'onProgress', 'secrets', 'notSecrets'], 'startTimebox');
  const withdrawSecrets = applySecretsOptions(options);
  const host = await openHost(options).catch((error: unknown) => {
    withdrawSecrets();
    throw error;
  });
  const { runs, connected } = host;
  let closing: Promise<void> | undefined;
  const close = (): Promise<void> =>
    (closing ??= host
      .close()
      .then(() => warnOfUndelivered(host.undelivered))
      .finally(withdrawSecrets)
      .finally(() => connected.close()));
  return {
    start: (agent, runOptions) => host.start(agent as Agent<any>, runOptions),
    map: (agent, inputs, batchOptions) => host.map(prepareBatch(agent as Agent, inputs, batchOptions)),
    attach: (agent, id) => host.attach(agent, id),
    get: (id) => runs.get(id),
    list: (listOptions) => runs.list(listOptions),
    runsWithHooksLeft: () => runs.runsWithHooksLeft(),
    remove: (id) => runs.remove(id).then(() => host.forget([id])),
    prune: (pruneOptions) => runs.prune(pruneOptions).then((ids) => (host.forget(ids), ids)),
    close,
    [Symbol.asyncDispose]: close,
  };
}

function warnOfUndelivered(ids: string[]): void {
  if (ids.length === 0) return;
  const runs = ids.length === 1 ? `run ${quote(ids[0])}` : `${ids.length} runs`;
  const message = `Timebox closed before the delivery of ${runs} had succeeded. To carry on, attach each of runsWithHooksLeft().`;
  process.emitWarning(message, 'TimeboxWarning');
}

/** Connects, and makes a host. The worker's code is slow to load, so that happens while the server starts. */
export async function openHost(options: ConnectOptions & { graceMs?: number }, { isLazy = false } = {}): Promise<Host> {
  const connecting = connect(options, { isLazy });
  const loading = import('./host.ts');
  // A failure shows when a worker asks for the bundle.
  loading.then(({ workflowBundle }) => workflowBundle()).catch(() => {});
  const [connected, loaded] = await Promise.all([connecting, loading]);
  return new loaded.Host(connected, options);
}
