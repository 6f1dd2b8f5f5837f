import { setTimeout } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { defineAgent, defineTool } from '../../src/index.ts';
import { scriptedModel, startTestEnvironment, startTestServer } from '../../src/testing/index.ts';
import {
  eventsOf,
  expectCutoff,
  expectMinutes,
  lengthOf,
  MINUTE,
  useSkippedTime,
  working,
} from '../support/skipped-time.ts';

const setUp = useSkippedTime();

test('an environment with a server of its own runs an agent for 80 minutes', async ({ onTestFinished }) => {
  const agent = defineAgent({
    name: 'slow',
    model: scriptedModel([{ text: 'Done.', after: '80m' }]),
    modelTimeout: '2h',
  });
  const env = await startTestEnvironment({ agents: [agent] });
  onTestFinished(() => env.close());
  const result = await (await env.start(agent, { prompt: 'Go.', budget: '90m' })).result();

  expect(result.output).toBe('Done.');
  expectMinutes(result.remainingMs, 10);
  await expect(env.stopWorker()).rejects.toThrow('outages: true');
});

test('no time is skipped past the end of a run that is awaited', async () => {
  const { env, start } = await setUp(() => ({ text: 'Done.', after: '10m' }));
  for (let round = 0; round < 5; round++) {
    const { endedAt } = await (await start()).result();
    expectMinutes((await env.now()).getTime() - Date.parse(endedAt), 0);
  }
});

test('no time is skipped while a server is left idle for minutes', async ({ onTestFinished }) => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  await using server = await startTestServer();
  // A skip that is given up stays open on the server, as one does after each run.
  await server.temporal.connection.testService!.lockTimeSkipping({});
  await server.time.lift(60 * MINUTE, AbortSignal.timeout(100));
  await server.time.unlock();

  const before = await server.time.now();
  for (let turn = 0; turn < 20; turn++) {
    vi.advanceTimersByTime(10_000);
    await setTimeout(50);
  }
  expectMinutes((await server.time.now()) - before, 0);
});

test('parallel calls finish in the order of their lengths', async () => {
  const { start } = await setUp([working(30, 10, 40, 20), { text: 'Done.' }]);
  const run = await start();
  expectMinutes(lengthOf(await run.result()), 40);

  const ended = (await eventsOf(run)).filter((event) => event.type === 'tool_call_ended');
  expect(ended.map(({ id }) => id)).toEqual(['1.2', '1.4', '1.1', '1.3']);
});

test('sleeps that overlap within one call take as long as the longest', async () => {
  const both = defineTool({
    inputSchema: z.object({}),
    timeout: '1h',
    execute: (_, { sleep }) => Promise.all([sleep(20 * MINUTE), sleep(5 * MINUTE).then(() => sleep(5 * MINUTE))]),
  });
  const { start } = await setUp([{ toolCalls: [{ name: 'both' }] }, { text: 'Done.' }], { tools: { both } });
  expectMinutes(lengthOf(await (await start()).result()), 20);
});

test('runs that are awaited together each keep their own time', async () => {
  const { start } = await setUp(() => working(25));
  const budgets = [90, 30, 60];
  const runs = await Promise.all(budgets.map((minutes) => start({ budget: minutes * MINUTE })));
  const results = await Promise.all(runs.map((run) => run.result()));
  for (const [index, result] of results.entries()) expectCutoff(result, budgets[index]);
});

test('runs in sequence stay on time, with cancelled ones between them', async () => {
  const { env, start } = await setUp(() => ({ ...working(17, 31), after: '9m' }));
  for (let round = 0; round < 4; round++) {
    const cancelled = await start();
    await env.sleep('15m');
    await cancelled.cancel();
    const result = await cancelled.result();
    expect(result.status).toBe('cancelled');
    expectMinutes(lengthOf(result), 15);
    expectCutoff(await (await start()).result());
  }
});

test('a request that the script has no turn for fails the run, and is not retried', async () => {
  const { model, start } = await setUp([working(1)]);
  const result = await (await start()).result();

  expect(result).toMatchObject({ reason: 'llm_error', error: expect.stringContaining('no turn for request 2') });
  expect(model.requests).toHaveLength(2);
});

test('a scripted model records each request with the time that was left', async () => {
  const { model, start } = await setUp([working(30), { text: 'Done.' }], { modelSettings: { maxOutputTokens: 7 } });
  await (await start()).result();

  expect(model.requests[0]).toMatchObject({
    tools: [{ name: 'work' }],
    toolChoice: { type: 'auto' },
    maxOutputTokens: 7,
  });
  expectMinutes(model.requests[1]?.remainingMs, 60);
});
