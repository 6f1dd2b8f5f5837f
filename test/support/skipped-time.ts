import { optionalTsToMs } from '@temporalio/common';
import { beforeEach, expect, inject, onTestFinished } from 'vitest';
import { z } from 'zod';
import { defineAgent, defineTool, type Agent, type RunHandle, type RunOptions } from '../../src/index.ts';
import { listProcesses } from '../../src/local-server/processes.ts';
import { scriptedModel, startTestEnvironment, startTestServer } from '../../src/testing/index.ts';
import type { Script, TestEnvironment, TestEnvironmentOptions, TestServer } from '../../src/testing/index.ts';
import { eventsOf } from './events-of.ts';
import { withoutWorkflowThreads } from './threadless-workers.ts';

export const MINUTE = 60_000;

/** Real time passes too, between skips, and much of it on a loaded machine. */
const SLACK_MS = 30_000;

/** A tool that takes as long as it is asked to. */
export const work = defineTool({
  inputSchema: z.object({ minutes: z.number() }),
  timeout: '60 days',
  async execute({ minutes }, { sleep }) {
    await sleep(minutes * MINUTE);
    return `Worked for ${minutes} minutes.`;
  },
});

/** A turn that calls `work` once for each length. */
export const working = (...lengths: number[]) => ({
  toolCalls: lengths.map((minutes) => ({ name: 'work', input: { minutes } })),
});

/** Modules are loaded anew for each file, so the server that outlasts them is kept on the process. */
const kept = process as { testServer?: Promise<TestServer> };

/** Gives a file's tests the way to start an environment on this process's time-skipping server. */
export function useTestEnvironments() {
  beforeEach(({ skip }) => skip(!inject('canSkipTime'), 'The time-skipping test server could not be had.'));
  return async (options: Omit<TestEnvironmentOptions, 'server'>) => {
    withoutWorkflowThreads();
    const env = await startTestEnvironment({ ...options, server: await (kept.testServer ??= startKeptServer()) });
    onTestFinished(() => env.close());
    return env;
  };
}

/** Vitest ends the process with SIGTERM, which the server would outlive. */
async function startKeptServer() {
  const server = await startTestServer();
  const own = (await listProcesses()).filter(({ command }) =>
    new RegExp(`test-?server.* ${server.temporal.address.split(':')[1]}$`).test(command),
  );
  const killServer = () => own.forEach(({ pid }) => process.kill(pid, 'SIGKILL'));
  process.once('exit', killServer).once('SIGTERM', () => (killServer(), process.kill(process.pid, 'SIGKILL')));
  return server;
}

/** The same, for an environment with one scripted agent. */
export function useSkippedTime() {
  const startEnvironment = useTestEnvironments();
  return async (script: Script, { outages, ...settings }: Partial<Agent> & { outages?: boolean } = {}) => {
    const model = scriptedModel(script);
    const agent = defineAgent({ name: 'scripted', model, tools: { work }, modelTimeout: '60 days', ...settings });
    const env = await startEnvironment({ agents: [agent], outages });
    const start = (options: Partial<RunOptions> = {}) => env.start(agent, { prompt: 'Go.', budget: '90m', ...options });
    return { env, model, start };
  };
}

export { eventsOf };

export async function historyOf(env: TestEnvironment, run: RunHandle) {
  return (await env.client.workflow.getHandle(run.id).fetchHistory()).events ?? [];
}

/** The timeouts that history holds for each activity of a type. */
export async function timeoutsOf(env: TestEnvironment, run: RunHandle, type: string) {
  return (await historyOf(env, run))
    .flatMap((event) => event.activityTaskScheduledEventAttributes ?? [])
    .filter(({ activityType }) => activityType?.name === type)
    .map(({ startToCloseTimeout, scheduleToCloseTimeout }) => ({
      startToClose: optionalTsToMs(startToCloseTimeout)!,
      scheduleToClose: optionalTsToMs(scheduleToCloseTimeout)!,
    }));
}

export function expectMinutes(ms: number | null | undefined, minutes: number) {
  expect(ms).toBeGreaterThan(minutes * MINUTE - SLACK_MS);
  expect(ms).toBeLessThan(minutes * MINUTE + SLACK_MS);
}

export const lengthOf = (run: { startedAt: string; endedAt: string }) =>
  Date.parse(run.endedAt) - Date.parse(run.startedAt);

export function expectCutoff(result: Awaited<ReturnType<RunHandle['result']>>, minutes = 90) {
  expect(result).toMatchObject({ status: 'interrupted', reason: 'max_wall_clock_exceeded', output: null });
  expect(result.remainingMs).toBe(0);
  expectMinutes(lengthOf(result), minutes);
}

/** A sub-agent or a phase with a scripted model of its own, and the `work` tool. */
export function scriptedAgent(name: string, script: Script, settings: Partial<Agent> = {}) {
  const model = scriptedModel(script);
  return { agent: defineAgent({ name, model, tools: { work }, modelTimeout: '60 days', ...settings }), model };
}

/** A turn that calls the sub-agent `ask` once for each prompt. */
export const asking = (...prompts: string[]) => ({
  toolCalls: prompts.map((prompt) => ({ name: 'ask', input: { prompt } })),
});

/** All that a scripted model was sent in one request, as text to search. */
export const sentIn = (request: { prompt: unknown } | undefined) => JSON.stringify(request?.prompt);

/** How each of a run's tool calls ended, in call order. */
export async function endingsOf(run: RunHandle) {
  const ended = (await eventsOf(run)).filter((event) => event.type === 'tool_call_ended');
  return ended.toSorted((a, b) => a.id.localeCompare(b.id, 'en', { numeric: true }));
}

export async function untilAwaiting(run: RunHandle, ...ids: string[]) {
  await expect.poll(async () => (await run.status()).approvals.map(({ id }) => id), { timeout: 60_000 }).toEqual(ids);
}
