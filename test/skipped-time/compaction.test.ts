import { expect, test } from 'vitest';
import { expectCutoff, useSkippedTime, working } from '../support/skipped-time.ts';
import { purposesOf } from './last-turns.ts';

const setUp = useSkippedTime();
const compaction = { contextWindow: 10_000 };
const filling = [working(1), { ...working(2), usage: { inputTokens: 8500 } }];
const tooLong = { error: { status: 400, message: 'prompt is too long' } };
const [summary, done] = [{ text: 'One minute went by.' }, { text: 'Done.' }];

test('near the window, older steps give way to a summary, also on a new worker, and the record keeps all', async () => {
  const script = [...filling, summary, { after: '1h' }, done];
  const { env, model, start } = await setUp(script, { compaction, instructions: 'Be brief.', outages: true });
  const run = await start();
  await env.sleep('10m');
  await env.stopWorker();
  await env.startWorker();

  expect(await run.result()).toMatchObject({ output: 'Done.', steps: 3 });
  const [, , asked, before, after] = model.requests.map(({ prompt }) => JSON.stringify(prompt));
  expect(asked).toContain('Worked for 1 minutes.');
  expect(after).toBe(before);
  expect(after).toMatch(/Be brief.*Go\..*One minute went by.*Worked for 2 minutes/);
  expect(after).not.toContain('Worked for 1 minutes.');
  const transcript = JSON.stringify(await run.transcript());
  expect(transcript).toContain('Worked for 1 minutes.');
  expect(transcript).not.toContain(summary.text);
});

test('a compaction whose worker stops is made again', async () => {
  const { env, model, start } = await setUp([...filling, { after: '1h' }, summary, done], {
    compaction,
    outages: true,
  });
  const run = await start();
  await env.sleep('10m');
  await env.stopWorker();
  await env.startWorker();

  expect(await run.output()).toBe('Done.');
  expect(JSON.stringify(model.requests[4]?.prompt)).toContain(summary.text);
});

test("the deadline cuts a compaction, whose text is not the run's", async () => {
  const { start } = await setUp([...filling, { ...summary, over: '3h' }], { compaction });
  const run = await start();
  const result = await run.result();

  expectCutoff(result);
  expect(result.partial).toBeNull();
  expect((await run.transcript()).at(-1)?.role).toBe('tool');
});

test('a compaction gives way to the last turn, though it is streaming', async () => {
  const slow = { text: 'word '.repeat(20), over: '3h' };
  const { start } = await setUp([...filling, slow, done], { compaction, reserve: '40m' });
  expect(await (await start()).result()).toMatchObject({ output: 'Done.', forced: true });
});

test('a last turn that is too long is compacted and asked again', async () => {
  const { model, start } = await setUp([working(200), tooLong, summary, done], { compaction: true, reserve: '10m' });
  expect(await (await start()).result()).toMatchObject({ output: 'Done.', forced: true });
  expect(model.requests[3]?.toolChoice).toEqual({ type: 'none' });
});

test('summaries that never help are bounded', async () => {
  const { model, start } = await setUp(({ tools }, index) => (index === 0 ? working(1) : tools ? tooLong : summary), {
    compaction: true,
  });
  expect(await (await start()).result()).toMatchObject({ status: 'failed', reason: 'context_overflow' });
  expect(model.requests.filter(({ tools }) => !tools)).toHaveLength(3);
});

test.for([400, 503])(
  'a compaction that the run can do without is skipped after a %i, and tried at the next step',
  async (status) => {
    const script = [...filling, { error: { status } }, filling[1]!, summary, done];
    const { start } = await setUp(script, { compaction, maxAttempts: 1 });
    const run = await start();

    expect(await run.output()).toBe('Done.');
    expect(await purposesOf(run)).toEqual(['step', 'step', 'compaction', 'step', 'compaction', 'step']);
  },
);

test('a compaction that the run needs is waited for', async () => {
  const down = { error: { status: 503 } };
  const { start } = await setUp([working(1), tooLong, ...Array.from({ length: 6 }, () => down), summary, done], {
    compaction: true,
  });
  expect(await (await start()).output()).toBe('Done.');
});
