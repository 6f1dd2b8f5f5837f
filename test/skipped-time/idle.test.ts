import { expect, test } from 'vitest';
import { z } from 'zod';
import { callScope } from '../../src/agent/call-scope.ts';
import { defineTool } from '../../src/index.ts';
import { customModel } from '../models/attempt.ts';
import {
  expectCutoff,
  expectMinutes,
  lengthOf,
  MINUTE,
  useSkippedTime,
  work,
  working,
} from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const idleTimeout = '10m';
const done = { text: 'Done.' };

const crawl = defineTool({
  inputSchema: z.object({ minutes: z.number() }),
  timeout: '1 day',
  async execute({ minutes }, { sleep, reportProgress }) {
    for (let spent = 0; spent < minutes; spent += 4) {
      await sleep(4 * MINUTE);
      reportProgress();
    }
  },
});
const crawling = (minutes: number) => ({ toolCalls: [{ name: 'crawl', input: { minutes } }] });

test.each([
  ['tool', working(60), 'tools'],
  ['model', { after: '1h' }, 'model'],
])('a silent %s ends the run, counted from the last progress', async (_, turn, cutStage) => {
  const { model, start } = await setUp([working(8), turn], { idleTimeout });
  const result = await (await start()).result();

  expect(result).toMatchObject({ status: 'interrupted', reason: 'idle_timeout', cutStage });
  expectMinutes(lengthOf(result), 19);
  expect(model.requests).toHaveLength(2);
});

test("finished calls, a tool's reports and streamed text are each progress", async () => {
  const slowly = { text: 'One two three four five six seven eight.', over: '24m' };
  const { start } = await setUp([working(8, 16), crawling(24), slowly], { idleTimeout, tools: { work, crawl } });
  expect(await (await start()).output()).toBe(slowly.text);
});

test('failed attempts are no progress', async () => {
  const { start } = await setUp(() => ({ error: { status: 429, retryAfter: '4m' } }), { idleTimeout });
  expect(await (await start()).result()).toMatchObject({ reason: 'idle_timeout', cutStage: 'backoff' });
});

test('progress never moves the deadline', async () => {
  const { start } = await setUp([crawling(200)], { idleTimeout, tools: { crawl } });
  expectCutoff(await (await start({ budget: '30m' })).result(), 30);
});

test('time with no worker is not idleness, and the timeout holds afterwards', async () => {
  const { env, model, start } = await setUp([working(8), working(60)], { idleTimeout, outages: true });
  const run = await start();
  await env.sleep('5m');
  await env.stopWorker();
  await env.sleep('30m');
  await env.startWorker();
  const result = await run.result();

  expect(result.reason).toBe('idle_timeout');
  expect(model.requests).toHaveLength(2);
  expectMinutes(lengthOf(result), 46);
});

test('the deadline is the reason when an outage outlasts both', async () => {
  const { env, start } = await setUp([working(8), done], { idleTimeout, outages: true });
  const run = await start();
  await env.sleep('5m');
  await env.stopWorker();
  await env.sleep('95m');
  await env.startWorker();
  expectCutoff(await run.result(), 100);
});

test('a block of reasoning that is open and silent is progress, until it closes', async () => {
  const model = customModel(async () => {
    const { clock, abortSignal } = callScope.getStore()!;
    async function* scriptedReasoning() {
      yield { type: 'reasoning-start', id: 'hidden' };
      await clock.sleep(25.5 * MINUTE, abortSignal);
      yield { type: 'reasoning-end', id: 'hidden' };
      await clock.sleep(60 * MINUTE, abortSignal);
    }
    return { stream: ReadableStream.from(scriptedReasoning()) };
  });
  const { start } = await setUp([], { model, idleTimeout });
  const result = await (await start()).result();

  expect(result.reason).toBe('idle_timeout');
  expect(lengthOf(result)).toBeGreaterThan(35 * MINUTE);
  expect(lengthOf(result)).toBeLessThan(38 * MINUTE);
});
