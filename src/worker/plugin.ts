import { AsyncResource } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import type { BundleOptions, BundlerPlugin, WorkerPlugin } from '@temporalio/worker';
import { createActivities } from '../../activities/index.ts';
import { serverClocks } from '../../activities/server-clock.ts';
import type { ActivityOptions, AgentResolver } from '../../activities/worker-state.ts';
import { registerAgents } from '../agent/agent-registry.ts';
import type { Agent } from '../agent/agent.ts';
import { defaultStore } from '../home/directories.ts';
import { applySecretsOptions, type SecretsOptions } from '../models/known-secrets.ts';
import type { Store } from '../store/store.ts';
import { telemetryFor, withActiveSpans } from '../telemetry/index.ts';

/** Options of {@link timeboxPlugin}. */
export interface TimeboxPluginOptions extends SecretsOptions {
  /** Every worker on a task queue needs the same ones. */
  agents: readonly Agent[];
  /** Default: `TIMEBOX_STORE`, else a directory under `TIMEBOX_HOME`. */
  store?: Store;
}

/** How a worker keeps time, and how much it remembers. Tests change these. */
export type WorkerTuning = Partial<Pick<ActivityOptions, 'heartbeatTimeoutMs' | 'clockFor' | 'onJoin' | 'cacheBytes'>>;

/**
 * Adds Timebox's activities to a Temporal worker, and changes none of its settings. The worker's workflows module needs
 * one line: `export * from 'timebox-agent/workflows'`. If you bundle it ahead of time, give `bundleWorkflowCode` the plugin too.
 */
export function timeboxPlugin({
  agents,
  store,
  secrets,
  notSecrets,
}: TimeboxPluginOptions): WorkerPlugin & BundlerPlugin {
  const plugin = pluginFor(resolverOf(agents), store);
  return {
    ...plugin,
    configureBundler: withOneWorkflowSdk,
    async runWorker(worker, next) {
      const withdrawSecrets = applySecretsOptions({ secrets, notSecrets });
      return plugin.runWorker!(worker, next).finally(withdrawSecrets);
    },
  };
}

/**
 * Makes Timebox's workflows use the application's copy of `@temporalio/workflow`. Timebox has a copy of its own when npm
 * has linked its folder, or when the versions differ, and with two copies in one bundle every run's first task fails.
 */
function withOneWorkflowSdk(options: BundleOptions): BundleOptions {
  const { workflowsPath, webpackConfigHook = (config) => config } = options;
  let sdk: string;
  try {
    sdk = createRequire(resolve(workflowsPath)).resolve('@temporalio/workflow');
  } catch {
    // Either the application's own hook tells webpack where the SDK is, or webpack will report that it is missing.
    return options;
  }
  return {
    ...options,
    webpackConfigHook: (config) => {
      const alias = { ...(config.resolve?.alias as Record<string, string>), '@temporalio/workflow$': sdk };
      return webpackConfigHook({ ...config, resolve: { ...config.resolve, alias } });
    },
  };
}

/** Resolves every run to the same agents. */
export function resolverOf(agents: readonly Agent[]): AgentResolver {
  const registry = registerAgents(agents);
  return { agentsOf: () => registry };
}

/** One set of activities, with its cache. Several workers may share it. */
export function pluginFor(
  resolver: AgentResolver,
  store: Store = defaultStore(),
  tuning: WorkerTuning = {},
): WorkerPlugin {
  const telemetry = telemetryFor((runId) => resolver.agentsOf(runId));
  const untraced = createActivities({
    ...tuning,
    resolver,
    store,
    clockFor: tuning.clockFor ?? serverClocks(),
    telemetry,
  });
  const activities = telemetry ? withActiveSpans(untraced, telemetry, store) : untraced;
  return {
    name: 'timebox',
    configureWorker: (options) => ({ ...options, activities: { ...options.activities, ...activities } }),
    runWorker: (worker, next) => withoutAsyncState(() => next(worker)).finally(() => telemetry?.flush()),
  };
}

/**
 * Calls `start` with every `AsyncLocalStorage` empty. A worker passes the state that it was started in to all its
 * activities, so one that was started in Alice's request would show her state to the tools of Bob's run.
 *
 * Node has no call for this. A snapshot taken as this module loads would not do, as a framework may load it in a request.
 */
export function withoutAsyncState<Value>(start: () => Value): Value {
  const resource = new AsyncResource('TimeboxWorker');
  for (const key of Object.getOwnPropertySymbols(resource)) {
    // Node keeps the state under the first name up to version 22, and under the second from 24.
    if (key.description === 'kResourceStore' || key.description === 'context_frame')
      Reflect.set(resource, key, undefined);
  }
  return resource.runInAsyncScope(start);
}
