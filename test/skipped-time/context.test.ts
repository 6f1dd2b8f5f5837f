import { tool } from 'ai';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { subAgent } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { callTo, toolOf } from '../runs/scripted-run.ts';
import { asking, eventsOf, scriptedAgent, useSkippedTime } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const context = { userId: 'u-4711', scopes: ['read'] };
const done = { text: 'Done.' };

test('every callback of a run and of its children gets its context, and the model and the events do not', async () => {
  const seen: Record<string, unknown> = {};
  const noting = (name: string) => (given: { context: unknown }) => ((seen[name] = given.context), name);
  const child = scriptedAgent('child', [callTo('look'), done], {
    tools: { look: toolOf((_, given) => noting('child tool')(given)) },
    cleanup: noting('child hook'),
  });
  const model = scriptedModel([{ toolCalls: [{ name: 'look' }, { name: 'sdk6' }] }, asking('Look.'), done]);
  const { start } = await setUp([], {
    instructions: noting('instructions'),
    model: (call) => (noting('router')(call), model),
    tools: {
      look: toolOf((_, given) => noting('tool')(given), {
        description: noting('description'),
        needsApproval: (_, call) => !noting('needsApproval')(call),
      }),
      sdk6: tool({
        inputSchema: z.object({}),
        execute: (_, options) => noting('ai 6')({ context: options.experimental_context }),
      }),
      ask: subAgent(child.agent, { description: 'Looks.' }),
    },
    report: noting('report'),
    onComplete: noting('onComplete'),
    cleanup: noting('cleanup'),
  });
  const run = await start({ context });
  await run.hooks({ wait: true });

  const callbacks = [
    'instructions',
    'description',
    'router',
    'needsApproval',
    'tool',
    'ai 6',
    'child tool',
    'child hook',
    'report',
    'onComplete',
    'cleanup',
  ];
  expect(seen).toEqual(Object.fromEntries(callbacks.map((name) => [name, context])));
  const shown = [model.requests, child.model.requests, await eventsOf(run), await run.status(), await run.transcript()];
  expect(JSON.stringify(shown)).not.toContain('u-4711');
});

test('a resumed run keeps the context unless it is given another, even once the first run is removed', async () => {
  const seen: unknown[] = [];
  const script = (_: unknown, index: number) => (index % 2 === 0 ? callTo('look') : done);
  const { env, start } = await setUp(script, { tools: { look: toolOf((_, given) => seen.push(given.context)) } });
  const finish = async (options: object) => (await (await start(options)).result()).runId;

  const first = await finish({ context });
  const second = await finish({ resume: first });
  for (const folder of await env.store.list('runs'))
    if (folder.startsWith(first)) await env.store.remove(`runs/${folder}`);
  const third = await finish({ resume: second });
  await finish({ resume: third, context: false });
  await finish({});
  expect(seen).toEqual([context, context, context, false, undefined]);
});

test('a tool that changes the context changes it for no other call, and a new worker has it too', async () => {
  const seen: unknown[] = [];
  const look = toolOf((_, given) => (seen.push(structuredClone(given.context)), given.context.scopes.push('write')));
  const script = [callTo('look'), callTo('look'), { after: '10m', ...callTo('look') }, callTo('look'), done];
  const { env, start } = await setUp(script, { tools: { look }, outages: true });
  const run = await start({ context });
  await env.sleep('1m');
  await env.stopWorker();
  await env.startWorker();
  expect(await run.output()).toBe('Done.');
  expect(seen).toEqual([context, context, context]);
});

test("an agent's schema fills in the context's defaults, and refuses one that does not fit from any client", async () => {
  const contextSchema = z.object({ userId: z.string(), plan: z.string().default('free') });
  const look = toolOf((_, given) => given.context.plan);
  const { env, model, start } = await setUp([callTo('look'), done], { contextSchema, tools: { look } });

  await expect(start({ context: { userId: 7 } })).rejects.toThrow(
    /does not fit the schema of agent "scripted".*userId/,
  );
  await expect(start()).rejects.toThrow('Agent "scripted" needs a context.');
  const byName = await env.start('scripted', { prompt: 'Go.', context: { user: 'u1' } });
  expect(await byName.result()).toMatchObject({ reason: 'invalid_input', error: expect.stringContaining('userId') });

  await (await start({ context })).result();
  expect(JSON.stringify(model.requests.at(-1)!.prompt)).toContain('free');
});

test('a context that JSON cannot hold, or that is too long, is refused and its place is named', async () => {
  const { start } = await setUp([]);
  const circle: any = { inner: {} };
  circle.inner.outer = circle;
  for (const [bad, message] of [
    [{ since: new Date() }, 'context.since is of type Date'],
    [{ ids: [1n] }, 'context.ids.0 is of type bigint'],
    [{ db: { query() {} } }, 'context.db.query is of type function'],
    [new Map(), 'context is of type Map'],
    [{ share: NaN }, 'context.share is NaN'],
    [circle, 'context.inner.outer is a circular reference'],
    [{ text: 'x'.repeat(64_000) }, 'over 64000 characters'],
  ]) {
    await expect(start({ context: bad })).rejects.toMatchObject({
      code: 'invalid_input',
      message: expect.stringContaining(message),
    });
  }
});
