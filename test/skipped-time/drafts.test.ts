import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { CARRY_ON_MESSAGE, DRAFT_PROMPT } from '../../src/core/messages.ts';
import { AgentDeadlineExceededError, subAgent } from '../../src/index.ts';
import { scriptedModel, type ScriptedRequest, type ScriptedTurn } from '../../src/testing/index.ts';
import {
  asking,
  eventsOf,
  expectCutoff,
  expectMinutes,
  MINUTE,
  scriptedAgent,
  sentIn,
  useSkippedTime,
  working,
} from '../support/skipped-time.ts';
import { purposesOf } from './last-turns.ts';

const setUp = useSkippedTime();
const down = { error: { status: 503 } };

const isDraft = ({ prompt }: ScriptedRequest) => JSON.stringify(prompt.at(-1)).includes(DRAFT_PROMPT);

/** A model that plays `drafts` when it is asked for them, answers in a last turn, and otherwise works for 10 minutes. */
function drafting(...drafts: ScriptedTurn[]) {
  return (request: ScriptedRequest) => {
    if (isDraft(request)) return drafts.shift();
    return request.toolChoice?.type === 'none' ? { text: 'Final.' } : working(10);
  };
}

test('a run drafts early and again later, the model sees each draft, and neither is a step', async () => {
  const usage = { inputTokens: 100, outputTokens: 10 };
  const script = drafting({ text: 'First.', after: '1m', usage }, { text: 'Second.', after: '1m', usage });
  const { env, model, start } = await setUp(script, { draft: true, reserve: '5m' });
  const run = await start();
  await env.sleep('30m');
  const early = await run.status();
  const result = await run.result();

  expect(early).toMatchObject({ status: 'running', output: null, draft: { output: 'First.', step: 2 } });
  expectMinutes(Date.parse(early.draft!.at) - Date.parse(early.startedAt), 21);
  expect(result).toMatchObject({ status: 'completed', output: 'Final.', draft: { output: 'Second.', step: 6 } });
  expect(result).toMatchObject({ steps: 10, usage: { totalTokens: 220 } });
  expectMinutes(result.time.modelMs, 2);
  expect(result.toolCalls.map(({ id }) => id).slice(0, 4)).toEqual(['1.1', '2.1', '3.1', '4.1']);

  expect(model.requests[2]).toMatchObject({ toolChoice: { type: 'none' }, tools: model.requests[0]?.tools });
  expect(model.requests[3]?.prompt.slice(-2)).toMatchObject([
    { role: 'assistant', content: [{ text: 'First.' }] },
    { role: 'user', content: [{ text: CARRY_ON_MESSAGE }] },
  ]);
  const written = (await eventsOf(run)).filter((event) => event.type === 'draft_written');
  expect(written.map(({ output }) => output)).toEqual(['First.', 'Second.']);
});

test('a run whose provider is down at the end is cut as ever, and its error holds the draft', async () => {
  const script = (request: ScriptedRequest, index: number) =>
    isDraft(request) ? { text: 'Draft.' } : index < 1 ? working(1) : down;
  const { start } = await setUp(script, { reserve: 'auto' });
  const error = await (await start({ budget: '4m', draft: true })).output().catch((thrown) => thrown);

  expect(error).toBeInstanceOf(AgentDeadlineExceededError);
  expectCutoff(error.result, 4);
  expect(error.result.draft).toMatchObject({ output: 'Draft.', step: 1 });
});

test.for([
  { when: 'by default', agent: {}, run: {}, drafts: 0 },
  { when: 'if the run turns them off', agent: { draft: true }, run: { draft: false }, drafts: 0 },
  { when: 'with no deadline', agent: { draft: true }, run: { budget: undefined }, drafts: 0 },
  { when: 'with auto and a short budget', agent: { draft: 'auto' }, run: { budget: '4m' }, drafts: 0 },
  { when: 'with auto and a long budget', agent: { draft: 'auto' }, run: { budget: '8m' }, drafts: 1 },
  { when: 'before the first is due', agent: { draft: true }, run: {}, drafts: 0 },
  { when: 'if the agent wants one early', agent: { draft: true, draftAt: [0] }, run: {}, drafts: 1 },
] as const)('drafts are written or not, as is asked: $when', async ({ agent, run: options, drafts }) => {
  const { start } = await setUp((_, index) => (index === 0 ? working(2) : { text: 'Done.' }), agent);
  const run = await start(options);
  await run.output();
  expect((await purposesOf(run)).filter((purpose) => purpose === 'draft')).toHaveLength(drafts);
});

test.for<[string, ScriptedTurn]>([
  ['an outage', down],
  ['a refusal', { error: { status: 400 } }],
  ['an overflow', { error: { status: 400, message: 'prompt is too long' } }],
  ['an empty reply', {}],
  ['a timeout', { after: '1h' }],
])('a draft that fails by %s is skipped, and leaves no trace in the conversation', async ([, failure]) => {
  const script = [working(20), failure, { text: 'Done.' }];
  const { model, start } = await setUp(script, { draft: true, maxAttempts: 1, modelTimeout: '5m', compaction: true });
  const run = await start();

  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Done.', draft: null, forced: false });
  expect(await purposesOf(run)).toEqual(['step', 'draft', 'step']);
  expect(model.requests[2]?.prompt.at(-1)?.role).toBe('tool');
});

test('a later draft that fails leaves the earlier one', async () => {
  const { start } = await setUp(drafting({ text: 'First.' }, { text: 'Sec', ...down }), { draft: true });
  expect((await (await start()).result()).draft?.output).toBe('First.');
});

test('a draft goes to a fallback, and is asked again of a server that ignores tool choice', async () => {
  const spare = scriptedModel([working(1), { text: 'Spare draft.' }]);
  const { start } = await setUp([working(20), down, { text: 'Done.' }], { draft: true, fallbacks: [spare] });
  expect(await (await start()).result()).toMatchObject({ output: 'Done.', draft: { output: 'Spare draft.' } });
  expect(spare.requests[1]?.tools).toBeUndefined();
});

test.for([
  { why: 'the reserve is too near', script: [working(69.5), working(10)], purposes: ['step', 'step', 'answer'] },
  {
    why: 'the first took too long',
    script: [working(20), { text: 'Draft.', after: '15m' }, working(20), working(200)],
    purposes: ['step', 'draft', 'step', 'step', 'answer'],
  },
])('a draft does not start when $why', async ({ script, purposes }) => {
  const { start } = await setUp([...script, { text: 'Final.' }], { draft: true, reserve: '20m' });
  const run = await start();
  expect(await run.output()).toBe('Final.');
  expect(await purposesOf(run)).toEqual(purposes);
});

test('a draft gives way at the reserve, though it is streaming', async () => {
  const slow = { text: 'word '.repeat(20), over: '3h' };
  const { model, start } = await setUp([working(20), slow, { text: 'Final.' }], { draft: true, reserve: '40m' });
  expect(await (await start()).result()).toMatchObject({ output: 'Final.', draft: null });
  expectMinutes(model.requests[2]?.remainingMs, 40);
});

test.for([
  { took: '4m', heldMinutes: 12 },
  { took: '5s', heldMinutes: 1.5 },
])('auto sizes the reserve from a draft that took $took', async ({ took, heldMinutes }) => {
  const script = [working(7), { text: 'Draft.', after: took }, working(200), { text: 'Final.' }];
  const { start } = await setUp(script, { draft: true, reserve: 'auto' });
  const { reserveMs } = await (await start({ budget: '30m' })).result();
  expect(reserveMs / MINUTE).toBeCloseTo(heldMinutes, 0);
});

test('a draft is a validated value, and one that does not fit the schema is skipped', async () => {
  const script = drafting({ text: 'So far: {"count": "3"}' }, { text: '{"count": "many"}' });
  const { start } = await setUp(script, { draft: true, output: z.object({ count: z.coerce.number() }) });
  const result = await (await start()).result();
  expectCutoff(result);
  expect(result.draft?.output).toEqual({ count: 3 });
});

test("a draft passes through the agent's report, and stands if that throws", async () => {
  const { env, start } = await setUp(drafting({ text: 'First.' }, { text: 'Second.' }), {
    draft: true,
    report({ result, isDraft: isOfDraft }) {
      if (result.output !== 'First.') throw new Error('No.');
      return `${result.status}, ${isOfDraft}: ${result.output}`;
    },
  });
  const run = await start();
  await env.sleep('30m');
  expect((await run.status()).draft?.output).toBe('completed, true: First.');
  expect((await run.result()).draft?.output).toBe('Second.');
});

test('a report saves artifacts for a draft and at the end, with secrets removed', async () => {
  vi.stubEnv('SHOP_TOKEN', 'tok-4111222233334444');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { start } = await setUp([working(20), { text: 'Draft.' }, { text: 'Done.' }], {
    draft: true,
    async report({ result, isDraft: isOfDraft, saveArtifact }) {
      await saveArtifact(isOfDraft ? 'draft.txt' : 'final.txt', `${result.output} ${process.env.SHOP_TOKEN}`);
      return 'Reported.';
    },
  });
  const run = await start();
  const { output, warnings } = await run.result();
  const read = async (name: string) => Buffer.from(await run.readArtifact(name)).toString();

  expect(output).toBe('Reported.');
  expect([await read('draft.txt'), await read('final.txt')]).toEqual(['Draft. [redacted]', 'Done. [redacted]']);
  expect(warnings).toEqual([expect.stringContaining('an artifact of the report of "scripted": SHOP_TOKEN')]);
});

test('a draft is there with no worker, and whole though it is too long for history', async () => {
  const text = 'x'.repeat(100_000);
  const { env, start } = await setUp(drafting({ text }), { draft: true, draftAt: [0.2], outages: true });
  const run = await start();
  await env.sleep('25m');
  expect((await run.status()).draft?.output).toBe(text);
  await env.stopWorker();
  expect(await run.status()).toMatchObject({ workerUnavailable: true, draft: { output: text } });
  await env.startWorker();
  expect((await run.result()).draft?.output).toBe(text);
});

test('a draft leaves the answer half of what there is to spend', async () => {
  const { model, start } = await setUp([working(20), { text: 'Draft.' }, { text: 'Done.' }], {
    draft: true,
    maxTokens: 10_000,
  });
  await (await start()).output();
  expect(model.requests[1]?.maxOutputTokens).toBeLessThan(5000);
  expect(model.requests[2]?.maxOutputTokens).toBeGreaterThan(5000);
});

test('a cut child gives its parent its draft along with its digest', async () => {
  const child = scriptedAgent('child', drafting({ text: 'Child draft.' }), { draft: true, draftAt: [0.2] });
  const tools = { ask: subAgent(child.agent, { description: 'Works.', budget: '30m' }) };
  const { model, start } = await setUp([asking('Work.'), { text: 'Done.' }], { tools });
  await (await start()).output();
  expect(sentIn(model.requests[1])).toMatch(/Its draft of an answer.*Child draft\..*Its work so far.*Worked for 10/);
});

function phasesOf(first: Parameters<typeof scriptedAgent>[1], last: typeof first, settings = {}) {
  const [finder, writer] = [
    scriptedAgent('finder', first),
    scriptedAgent('writer', last, { instructions: 'Write.', ...settings }),
  ];
  const phases = [
    { agent: finder.agent, share: 2 },
    { agent: writer.agent, share: 2 },
  ] as const;
  return { writer: writer.model, agent: { phases, tools: undefined, draft: true } };
}

test("a run of phases has a draft before its last phase starts, by that phase's instructions and schema", async () => {
  const output = z.object({ count: z.number() });
  const { writer, agent } = phasesOf([{ text: 'Found three.' }], [{ text: '{"count": 3}' }, { after: '2h' }], {
    output,
  });
  const { start } = await setUp([], agent);
  const run = await start();
  const result = await run.result();

  expect(result).toMatchObject({
    reason: 'max_wall_clock_exceeded',
    steps: 2,
    draft: { output: { count: 3 }, step: 1 },
  });
  expect(sentIn(writer.requests[0])).toMatch(/Write\..*Go\..*Found three\..*best answer so far/);
  expect(writer.requests[0]?.tools).toBeUndefined();
  expect(sentIn(writer.requests[1])).toContain('A draft of the answer');
  const order = (await eventsOf(run)).flatMap(({ type }) =>
    type === 'phase_started' || type === 'draft_written' ? type : [],
  );
  expect(order).toEqual(['phase_started', 'draft_written', 'phase_started']);
});

test("the draft before the last phase has time of its own, and when it fails an earlier phase's draft stands", async () => {
  const script = drafting({ text: 'Finder draft.' }, down);
  const { writer, agent } = phasesOf(script, () => ({ after: '2h' }));
  const { start } = await setUp([], { ...agent, report: ({ result }) => `Report: ${result.output}` });
  const result = await (await start()).result();

  expect(result).toMatchObject({ reason: 'max_wall_clock_exceeded', draft: { output: 'Report: Finder draft.' } });
  expect(writer.requests.map(({ remainingMs }) => Math.round(remainingMs / MINUTE))).toEqual([18, 36]);
});

test("the last phase's own drafts are the run's", async () => {
  const script = drafting({ text: 'Before.' }, { text: 'Early.' }, { text: 'Late.' });
  const { start } = await setUp([], phasesOf([{ text: 'A plan.' }], script).agent);
  expect((await (await start()).result()).draft?.output).toBe('Late.');
});

test("instructions that throw for a run's draft give a warning, and the run goes on", async () => {
  let isBroken = true;
  const instructions = () => {
    if (!isBroken) return 'Write.';
    isBroken = false;
    throw new Error('No template.');
  };
  const { agent } = phasesOf([{ text: 'Found.' }], () => ({ after: '1m', text: 'Written.' }), { instructions });
  const { start } = await setUp([], agent);
  expect(await (await start()).result()).toMatchObject({
    output: 'Written.',
    warnings: ['The instructions or tool descriptions of "writer" failed: No template.'],
  });
});
