import { setTimeout } from 'node:timers/promises';
import { tool } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import type { ToolContext } from '../../src/index.ts';
import { callTo, finishScriptedRun, gate, resultsIn, statesOf, toolOf } from './scripted-run.ts';

const done = { text: 'Done.' };

test("a tool's context has the model's call id, the messages before it, and a key of its own", async () => {
  const contexts: ToolContext[] = [];
  const look = toolOf((_, context) => (contexts.push(context), String(context.remainingMs())));
  const call = { toolCalls: [{ name: 'look', id: 'call_a' }] };
  const { runs, agent, requests } = await finishScriptedRun([call, call, done, call, done], { tools: { look } });
  await (await runs.start(agent, { prompt: 'Go.' })).output();

  expect(contexts.map(({ toolCallId }) => toolCallId)).toEqual(['call_a', 'call_a', 'call_a']);
  expect(new Set(contexts.map(({ idempotencyKey }) => idempotencyKey)).size).toBe(3);
  expect(contexts[1]?.messages.map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  expect(resultsIn(requests[1])).toEqual(['Infinity']);
});

test("a tool's own timeout outranks the agent's, ends its sleep or its iteration, and the run goes on", async () => {
  const [woken, closed] = [gate(), gate()];
  const tools = {
    nap: toolOf((_, { sleep }) => sleep(3_600_000).finally(woken.open)),
    endless: toolOf(async function* () {
      try {
        for (;;) yield await setTimeout(20);
      } finally {
        closed.open();
      }
    }),
    patient: toolOf((_, { sleep }) => sleep(4100).then(() => 'Rested.'), { timeout: '1m' }),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name }));
  const { result, requests } = await finishScriptedRun([{ toolCalls }, done], { tools, toolTimeout: '4s' });

  expect([result.output, statesOf(result)]).toEqual(['Done.', ['unknown', 'unknown', 'succeeded']]);
  expect(resultsIn(requests[1])[0]).toContain('timed out');
  await Promise.all([woken.opened, closed.opened]);
});

test('artifacts keep their names and bytes, and a name that is no relative path is refused', async () => {
  const good = ['.hidden', '100%.txt', 'at 9:30?/ü 😀.md', 'notes', 'notes/day-1.md'];
  const bad = ['', '../up', '/absolute', 'a//b', 'C:\\x', 'line\nbreak', 'x'.repeat(201), 7];
  const save = toolOf(async ({ name }, { saveArtifact }) => {
    await saveArtifact(name, 'Replaced.');
    await saveArtifact(name, Uint8Array.of(0, 255));
  });
  const inputs = [...good, ...bad].map((name) => ({ name }));
  const { run, requests } = await finishScriptedRun([callTo('save', ...inputs), done], { tools: { save } });

  expect(await run.artifacts()).toEqual(good);
  for (const name of good) expect([...(await run.readArtifact(name))]).toEqual([0, 255]);
  expect(resultsIn(requests[1]).slice(good.length)).toEqual(bad.map(() => expect.stringContaining('cannot name')));
});

test('whatever a tool gives or throws, its call gets a result', async () => {
  const circular: Record<string, unknown> = {};
  circular.self = circular;
  const shaped = (output: unknown) =>
    tool({ inputSchema: z.object({}), execute: () => 1, toModelOutput: () => output as never });
  const tools = {
    circular: toolOf(() => circular),
    bigint: toolOf(() => ({ rows: 12345678901234567890n })),
    callback: toolOf(() => () => {}),
    half: toolOf(() => '😀'.slice(0, 1)),
    string: toolOf(() => Promise.reject('Just text.')),
    refusal: shaped({ type: 'error-text', value: 'Refused.' }),
    misshapen: shaped({ type: 'text', text: 'Wrong field.' }),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name }));
  const { result, requests } = await finishScriptedRun([{ toolCalls }, done], { tools });

  expect(resultsIn(requests[1])).toEqual([
    expect.stringMatching(/^The tool ran, but.*circular/s),
    '{"rows":"12345678901234567890"}',
    'null',
    '\uFFFD',
    'Just text.',
    'Refused.',
    expect.stringMatching(/^The tool ran, but.*toModelOutput/),
  ]);
  expect(statesOf(result).join(' ')).toBe('failed succeeded succeeded succeeded failed failed failed');
});

test("a schema's transform applies once, also when it gives what JSON cannot hold", async () => {
  const tools = {
    double: toolOf(({ n }) => `${n}`, { inputSchema: z.object({ n: z.number().transform((n) => n * 2) }) }),
    big: toolOf(({ n }) => typeof n, { inputSchema: z.object({ n: z.number().transform(BigInt) }) }),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name, input: { n: 1 } }));
  const { requests } = await finishScriptedRun([{ toolCalls }, done], { tools });
  expect(resultsIn(requests[1])).toEqual(['2', 'bigint']);
});

test('maxConcurrentTools calls run at once, and they start in call order', async () => {
  const bothRunning = gate();
  const work = toolOf(({ n }) => (n === 1 ? bothRunning.open() : bothRunning.opened));
  const inputs = [0, 1, 2, 3, 4].map((n) => ({ n }));
  const { events } = await finishScriptedRun([callTo('work', ...inputs), done], {
    tools: { work },
    maxConcurrentTools: 2,
  });

  let running = 0;
  const counts = events.map(({ type }) => (running += +(type === 'tool_call_started') - +(type === 'tool_call_ended')));
  expect(Math.max(...counts)).toBe(2);
  const started = events.filter((event) => event.type === 'tool_call_started');
  expect(started.map(({ id }) => id)).toEqual(['1.1', '1.2', '1.3', '1.4', '1.5']);
});

test("maxSteps interrupts a run once its last step's calls have results", async () => {
  const { result, requests } = await finishScriptedRun(
    (_, n) => ({ text: `Step ${n + 1}.`, ...(n < 2 && callTo('ping')) }),
    {
      tools: { ping: toolOf(() => 'pong') },
      maxSteps: 2,
    },
  );
  expect(result).toMatchObject({ status: 'interrupted', reason: 'exceeded_max_steps', steps: 3, output: 'Step 3.' });
  expect(statesOf(result)).toEqual(['succeeded', 'succeeded']);
  expect(requests).toHaveLength(3);
});
