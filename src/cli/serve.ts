import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { isIPv6, type AddressInfo } from 'node:net';
import type { Hono } from 'hono';
import { registerAgents } from '../agent/agent-registry.ts';
import type { Agent } from '../agent/agent.ts';
import type { Connected } from '../client/connect.ts';
import type { RunOptions } from '../client/run-options.ts';
import { TimeboxClient } from '../client/timebox-client.ts';
import { formatDuration } from '../core/duration.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { AgentBuilder, type BuiltAgent } from '../host/agent-builder.ts';
import { DetachedRuns } from '../host/detached-runs.ts';
import type { Host } from '../host/host.ts';
import { budgetMsOf, planLaunch, type LaunchChoices } from '../host/plan-launch.ts';
import { STRAY_ERROR } from '../host/stray-errors.ts';
import { isLoopback } from '../http/guards.ts';
import type { Backend } from '../http/route.ts';
import { chooseMethod } from '../research/method.ts';
import { inTime, withHost } from './connections.ts';
import { addDetachRoute, announce } from './detach.ts';
import { onInterrupts } from './interrupts.ts';
import { commandLine } from './output/command-line.ts';
import { EXIT } from './output/exit-codes.ts';
import { note } from './output/terminal.ts';

/** A worker's agents are fixed before any budget is known, so each of the built-in agent's methods has a name. */
const DEEP_RESEARCH = 'deep-research';
const CHECK_TIMEOUT_MS = 10_000;

export interface WorkerSettings {
  taskQueue: string;
  graceMs: number;
  /** One for each agent file, or one for the built-in agent. */
  agents: LaunchChoices[];
}

interface Working {
  host: Host;
  builder: AgentBuilder;
  agents: Agent[];
  /** Resolves at SIGTERM, SIGHUP or Ctrl-C. */
  stopped: Promise<void>;
}

/** Works on the runs of a task queue until it is stopped. */
export function work(settings: WorkerSettings): Promise<void> {
  return withWorker(settings, ({ stopped }) => stopped);
}

/** Runs a worker, the API and the page, and takes the runs that `--detach` gives it. */
export async function serve(
  settings: WorkerSettings,
  { address, port, version }: { address: string; port: number; version: string },
): Promise<void> {
  const token = process.env.TIMEBOX_TOKEN?.trim() || undefined;
  if (token === undefined && !isLoopback(address)) {
    throw invalidInput(`Other machines could reach ${quote(address)}. Set TIMEBOX_TOKEN to a long random secret.`);
  }
  const { taskQueue, graceMs } = settings;
  const serverChoices = settings.agents[0]!;
  // Limits alone name no agent. They are for the runs that `--detach` brings.
  const { cwd: _, limits: _limits, prices: _prices, rateLimit: _rateLimit, ...named } = serverChoices;
  const hasAgents = Object.values(named).some(Boolean);

  await withWorker(
    { ...settings, agents: hasAgents ? settings.agents : [] },
    async ({ host, builder, agents, stopped }) => {
      const onProblem = (id: string, message: string): void =>
        note(
          message.startsWith(STRAY_ERROR)
            ? `Run ${id}: ${message}`
            : `Run ${id} needs your help. ${message} Then: ${commandLine('attach', id)}`,
        );
      const detached = new DetachedRuns({ host, builder, serverChoices, graceMs, onProblem });
      const secret = randomBytes(32).toString('hex');
      const { createApp } = await import('../http/create-app.ts');
      const app = createApp(backendOf(host.connected, agents, taskQueue), { token, version });
      addDetachRoute(app, secret, (request) => detached.start(request));

      const { server, url } = await listen(app, address, port);
      const withdraw = await announce({ url, secret });
      await detached.carryOn();
      if (!hasAgents) note('No --agent or model is named, so the API starts no runs. --detach still can.');
      note(`Serving at ${url}`);

      await stopped;
      server.close().closeAllConnections();
      await Promise.all([withdraw(), inTime(detached.close(), graceMs)]);
    },
  );
}

/**
 * Runs a worker while `use` does. Once it is stopped, calls in flight have the grace to finish. What is left is aborted,
 * and another worker carries those runs on.
 */
async function withWorker(settings: WorkerSettings, use: (working: Working) => Promise<void>): Promise<void> {
  const { taskQueue, graceMs } = settings;
  const builder = new AgentBuilder(note);
  const built: BuiltAgent[] = [];
  try {
    for (const choices of settings.agents) await buildServedAgents(builder, choices, built);
    const agents = built.map(({ agent }) => agent);
    registerAgents(agents);

    await withHost({ graceMs }, async (host) => {
      const stopped = new Promise<void>((resolve) => {
        process.on('SIGTERM', resolve);
        onInterrupts([resolve, () => process.exit(EXIT.cancelled)]);
      }).then(() =>
        note(`Stopping. Calls in flight have ${formatDuration(graceMs)} to finish; Ctrl-C leaves at once.`),
      );
      const { settings: temporal, store } = host.connected;
      await checkBackend(host.connected);
      if (agents.length > 0) {
        await host.serve(taskQueue, agents);
        note(
          `Working on task queue ${taskQueue} at ${temporal.address}. Agents: ${agents.map(({ name }) => name).join(', ')}.`,
        );
      }
      note(`Records are in ${store.location}.`);
      await use({ host, builder, agents, stopped });
    });
  } finally {
    await Promise.all(built.map(({ release }) => release()));
  }
}

/** Adds to `built` the agent that `choices` name. The built-in agent comes twice, if the budget would decide its method. */
async function buildServedAgents(builder: AgentBuilder, choices: LaunchChoices, built: BuiltAgent[]): Promise<void> {
  const launch = await planLaunch(choices);
  built.push(await builder.build(launch));
  if (choices.method !== undefined || launch.method !== 'loop') return;
  const { agent, release } = await builder.build({ ...launch, method: 'phases' });
  built.push({ agent: { ...agent, name: DEEP_RESEARCH }, release });
}

/** Rejects unless the namespace and the store answer. */
async function checkBackend({ client, store, settings }: Connected): Promise<void> {
  const { namespace, address } = settings;
  await Promise.all([
    client
      .withDeadline(Date.now() + CHECK_TIMEOUT_MS, () => client.workflowService.describeNamespace({ namespace }))
      .catch(({ details }: { details?: string }) => {
        const message = `Cannot use namespace "${namespace}" at ${address}: ${details}. Check the TEMPORAL_* variables.`;
        throw new TimeboxError('server_unreachable', message);
      }),
    store.list('health').catch(({ message }: Error) => Promise.reject(new TimeboxError('store_error', message))),
  ]);
}

function backendOf(connected: Connected, served: Agent[], taskQueue: string): Backend {
  const runs = new TimeboxClient({ ...connected, taskQueue });
  const agents = served.map(({ name }) => name);
  return {
    client: connected.client,
    store: connected.store,
    agents,
    start: (agent, options) => runs.start(chooseAgent(agents, agent, options), options),
    get: (id) => runs.get(id),
    remove: (id) => runs.remove(id),
    check: () => checkBackend(connected),
  };
}

function chooseAgent(agents: string[], named: string | undefined, options: RunOptions): string {
  if (named !== undefined && agents.includes(named)) return named;
  if (named === undefined && agents.length === 1) return agents[0]!;
  if (named === undefined && agents.join() === `research,${DEEP_RESEARCH}`) {
    return chooseMethod(undefined, budgetMsOf(options as { deadline?: string })) === 'phases'
      ? DEEP_RESEARCH
      : 'research';
  }
  const fix = agents.length > 0 ? `Name one of: ${agents.join(', ')}.` : 'Start it with --agent FILE or --model.';
  throw new TimeboxError(
    'unknown_agent',
    `The server has no agent ${named === undefined ? 'by default' : quote(named)}. ${fix}`,
  );
}

async function listen(app: Hono, host: string, port: number): Promise<{ server: Server; url: string }> {
  const { getRequestListener } = await import('@hono/node-server');
  // The agents' providers run in this process, and must keep the platform's own Request and Response.
  const listener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const server = createServer((request, response) => void listener(request, response));
  await once(server.listen(port, host), 'listening').catch(({ code }: NodeJS.ErrnoException) => {
    throw invalidInput(`Cannot listen on ${host}, port ${port} (${code}). Give another --host or --port.`);
  });
  const bound = server.address() as AddressInfo;
  const address = { '0.0.0.0': '127.0.0.1', '::': '::1' }[bound.address] ?? bound.address;
  return { server, url: `http://${isIPv6(address) ? `[${address}]` : address}:${bound.port}` };
}
