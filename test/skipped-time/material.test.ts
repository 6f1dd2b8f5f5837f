import { expect, test } from 'vitest';
import type { ScriptedRequest, ScriptedTurn } from '../../src/testing/index.ts';
import { scriptedAgent, sentIn, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();
const tooLong = { error: { status: 400, message: 'prompt is too long' } };
const entries = (count: number) => Array.from({ length: count }, (_, index) => `Entry ${index + 1}. `.padEnd(999, 'x'));

/** A model that takes `window` characters. */
const within = (window: number, turn: (request: ScriptedRequest) => ScriptedTurn) => (request: ScriptedRequest) =>
  sentIn(request).length > window ? tooLong : turn(request);

test('an overflow halves the material, keeps the first entries, and holds for later steps', async () => {
  const turns = [working(1), { text: 'Done.' }];
  const { model, start } = await setUp(
    within(32_000, () => turns.shift()!),
    { material: () => entries(200), maxAttempts: 1 },
  );
  expect(await (await start()).output()).toBe('Done.');
  const shown = model.requests.map((request) => /the first (\d+) of 200/.exec(sentIn(request))![1]);
  expect(shown).toEqual(['120', '59', '29', '29']);
  expect(sentIn(model.requests.at(-1))).toMatch(/Entry 1\..*Entry 29\./);
});

test('a request that is too long with no material left fails, and none is sent twice', async () => {
  const { model, start } = await setUp(() => tooLong, { material: () => entries(4) });
  expect(await (await start()).result()).toMatchObject({ status: 'failed', reason: 'context_overflow' });
  expect(model.requests.map((request) => sentIn(request).match(/Entry/g)?.length ?? 0)).toEqual([4, 1, 0]);
});

test("a phase, and the draft before it, get shorter reports and all of the user's words", async () => {
  const plan = scriptedAgent('plan', [{ text: 'The plan.' }]);
  const find = scriptedAgent('find', [working(5), { text: `Found ${'much '.repeat(10_000)}` }]);
  const write = scriptedAgent(
    'write',
    within(12_000, () => ({ text: 'Written.' })),
    { tools: undefined },
  );
  const phases = [
    { agent: plan.agent, share: 1 },
    { agent: find.agent, share: 1 },
    { agent: write.agent, share: 1 },
  ] as const;
  const { env, start } = await setUp([], { tools: undefined, phases, draft: true });
  const prompt = `${'Long task. '.repeat(400)}Its end.`;
  const run = await start({ prompt });
  await env.sleep('1m');
  await run.say('Only Europe.');

  expect(await run.result()).toMatchObject({ output: 'Written.', draft: { output: 'Written.' } });
  const taken = write.model.requests.map(sentIn).filter(({ length }) => length <= 12_000);
  expect(taken).toHaveLength(2);
  for (const sent of taken)
    expect(sent).toMatch(/(Long task\. ){400}Its end\..*The plan\..*Only Europe\..*Found much.*…/);
});

test('where the steps are the excess, they are compacted and the material stays', async () => {
  const turns = [{ ...working(1), text: 'long '.repeat(4000) }, { text: 'Summary.' }, { text: 'Done.' }];
  const { model, start } = await setUp(
    within(15_000, () => turns.shift()!),
    { material: () => entries(2), compaction: true },
  );
  expect(await (await start()).output()).toBe('Done.');
  expect(sentIn(model.requests.at(-1))).toMatch(/Entry 2\..*Summary\./);
});
