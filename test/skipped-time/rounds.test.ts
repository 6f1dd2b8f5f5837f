import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineAgent, type Agent, type RunHandle } from '../../src/index.ts';
import type { Script, ScriptedTurn } from '../../src/testing/index.ts';
import { eventsOf, expectMinutes, scriptedAgent, sentIn, useSkippedTime, working } from '../support/skipped-time.ts';

const setUp = useSkippedTime();

const finding: Script = (_, index) => ({ after: '8m', text: `Finding ${index + 1}.` });
const answering: Script = (_, index) => ({ after: '2m', text: `Answer ${index + 1}.` });
const first: ScriptedTurn = { after: '2m', text: 'Answer 1.' };
const found: ScriptedTurn = { after: '8m', text: 'Finding 1.' };

/** Rounds of ten minutes, unless the scripts say otherwise. */
async function setUpRounds({
  find: finds = finding,
  write: writes = answering,
  ...top
}: Partial<Agent> & { find?: Script; write?: Script; outages?: boolean } = {}) {
  const [find, write] = [scriptedAgent('find', finds), scriptedAgent('write', writes)];
  const phases = [
    { agent: find.agent, share: 8 },
    { agent: write.agent, share: 2 },
  ] as const;
  const report: Agent['report'] = ({ result, isDraft }) => `${isDraft ? 'Draft' : 'Report'}: ${result.output}`;
  const { env, start } = await setUp([], { tools: undefined, phases, repeat: () => true, report, ...top });
  return { env, start, find: find.model, write: write.model };
}

const draftsOf = async (run: RunHandle) =>
  (await eventsOf(run)).flatMap((event) => (event.type === 'draft_written' ? [event.output] : []));

test('phases repeat until a round would not fit, each answer is a draft, and only the latest is passed on', async () => {
  const { start, find } = await setUpRounds();
  const run = await start({ budget: '41m' });

  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Report: Answer 3.', steps: 6 });
  expect(await draftsOf(run)).toEqual(['Draft: Answer 1.', 'Draft: Answer 2.', 'Draft: Answer 3.']);
  expectMinutes(find.requests[0]?.remainingMs, 32.7);
  expect(find.requests[2]?.prompt[0]?.content).toEqual([
    { type: 'text', text: 'Go.\n\n[The answer so far]\nAnswer 2.' },
  ]);
});

test('repeat is asked before each phase of a later round, and a no completes the run with the latest answer', async () => {
  const asked: string[] = [];
  const { start } = await setUpRounds({
    repeat({ round, phase, reports }) {
      asked.push(`${round} ${phase}: ${reports.map(({ text }) => text).join(' ')}`);
      return phase === 'find';
    },
  });
  const result = await (await start()).result();

  expect(result).toMatchObject({ status: 'completed', output: 'Report: Answer 1.', forced: false });
  expect(result.warnings).toBeUndefined();
  expect(asked).toEqual(['2 find: Answer 1.', '2 write: Answer 1. Finding 2.']);
});

test('a repeat that throws ends the rounds with a warning', async () => {
  const { start } = await setUpRounds({ repeat: () => Promise.reject(new Error('No.')) });
  expect(await (await start()).result()).toMatchObject({
    output: 'Report: Answer 1.',
    warnings: ['The repeat of agent "scripted" failed, so there are no more rounds: No.'],
  });
});

test('a run with no deadline stops at maxRounds, and a long answer is whole', async () => {
  const text = 'x'.repeat(70_000);
  const { start } = await setUpRounds({ maxRounds: 2, report: undefined, write: () => ({ text }) });
  const result = await (await start({ budget: undefined })).result();
  expect([result.steps, result.output === text, result.draft?.output === text]).toEqual([4, true, true]);
});

test.each<[string, ScriptedTurn, RegExp]>([
  ['fails', { error: { status: 400 } }, /no answer \(llm_error\)/],
  ['is cut', { text: 'Half an answer', over: '9h' }, /no answer \(max_wall_clock_exceeded\)/],
])('the earlier answer stands when a later round %s', async (_, second, warning) => {
  const { start } = await setUpRounds({ write: [first, second] });
  const run = await start();
  const ending = { status: 'completed', reason: null, error: null, output: 'Report: Answer 1.', partial: null };
  expect(await run.result()).toMatchObject({ ...ending, warnings: [expect.stringMatching(warning)] });
});

test('a shorter answer that the reserve forced does not replace the earlier one', async () => {
  const { start } = await setUpRounds({ reserve: '1m', write: [first, working(500), { text: 'Briefly.' }] });
  expect(await (await start()).result()).toMatchObject({ output: 'Report: Answer 1.', forced: false });
});

const whole: ScriptedTurn = { after: '2m', text: 'A whole answer, with its reasons and its sources.' };

test.each(['by itself', 'after finish'])(
  'a far shorter answer, written %s, does not replace the earlier one',
  async (how) => {
    const { env, start } = await setUpRounds({ write: [whole, { text: 'No changes.' }] });
    const run = await start();
    await env.sleep('12m');
    if (how === 'after finish') await run.finish();

    const result = await run.result();
    expect(result).toMatchObject({
      output: `Report: ${whole.text}`,
      draft: { output: `Draft: ${whole.text}` },
      warnings: ['Round 2 gave a shorter answer, so the answer of round 1 stands.'],
    });
    expect(result.toolCalls.at(-1)).toMatchObject({ name: 'write', setAside: true });
  },
);

test("a user's message lets the next answer be far shorter, and no later one", async () => {
  const { env, start } = await setUpRounds({ write: [whole, { text: 'One line.' }, { text: 'OK.' }] });
  const run = await start();
  await env.sleep('12m');
  await run.say('Make it one line.');
  expect(await run.result()).toMatchObject({ output: 'Report: One line.', steps: 6 });
});

test('a structured answer may be far shorter', async () => {
  const { agent } = scriptedAgent('list', [
    { text: '{"faults":["The first fault","The second fault"]}' },
    { text: '{"faults":[]}' },
  ]);
  const phases = [{ agent: { ...agent, output: z.object({ faults: z.array(z.string()) }) }, share: 1 }] as const;
  const { start } = await setUpRounds({ phases, maxRounds: 2, report: undefined });
  expect(await (await start()).output()).toEqual({ faults: [] });
});

test('a resumed run is given only the answer that stood, until it has one of its own', async () => {
  const texts = ['Answer 1.', 'Answer 2.', 'No.', 'Answer 3.', 'Answer 4.'];
  const { start, find } = await setUpRounds({ write: texts.map((text) => ({ after: '2m', text })) });
  const run = await start();
  await run.result();
  await (await start({ resume: run.id, prompt: 'More.', budget: '25m' })).result();

  const given = find.requests.slice(3).map((request) => sentIn(request).match(/(?:Answer|Finding) \d/g));
  expect(given).toEqual([['Answer 2', 'Finding 3'], ['Answer 3']]);
  expect(sentIn(find.requests[3])).toContain('[The answer so far]\\nAnswer 2.');
});

test.each([
  ['makes it', false, 'Draft: Answer 2.'],
  ['hangs', true, 'Answer 2.'],
])(
  'an answer that is becoming the draft at a cancellation is the draft, if the report then %s',
  async (_, hangs, output) => {
    let onReporting!: () => void;
    const reporting = new Promise<void>((resolve) => (onReporting = resolve));
    let calls = 0;
    const { start } = await setUpRounds({
      find: () => ({ text: 'Found.' }),
      write: (_request, index) => ({ text: `Answer ${index + 1}.` }),
      report({ result, isDraft }) {
        if (!isDraft || result.output !== 'Answer 2.' || (calls++ > 0 && !hangs)) return `Draft: ${result.output}`;
        onReporting();
        return new Promise(() => {});
      },
    });
    const run = await start();
    await reporting;
    await run.cancel();
    expect(await run.result()).toMatchObject({ status: 'cancelled', output: null, draft: { output, step: 4 } });
  },
);

test('a first round with no answer ends the run as it would without rounds', async () => {
  const { start } = await setUpRounds({ write: [{ error: { status: 400 } }] });
  expect(await (await start()).result()).toMatchObject({ status: 'failed', reason: 'llm_error', steps: 2 });
});

test('a later round leaves its last phase the time that it was seen to need, and writes no drafts of its own', async () => {
  const write = [{ text: 'Early.' }, { after: '20m', text: 'Answer 1.' }, { after: '20m', text: 'Answer 2.' }];
  const scripts = await setUpRounds({ draft: true, write, find: (_, index) => (index === 0 ? found : working(10)) });
  const run = await scripts.start();

  expect(await run.output()).toBe('Report: Answer 2.');
  expect(await draftsOf(run)).toEqual(['Draft: Early.', 'Draft: Answer 1.', 'Draft: Answer 2.']);
  expectMinutes(scripts.write.requests[2]?.remainingMs, 30);
});

test('no round starts that the token budget or the cost budget could not pay for', async () => {
  const find: Script = () => ({ text: 'Found.', usage: { inputTokens: 4000 } });
  const prices = { scripted: { input: 1, output: 1 } };
  for (const limit of [{ maxTokens: 12_000 }, { maxCost: 0.012, prices }]) {
    const { start } = await setUpRounds({ find, ...limit });
    expect(await (await start()).result()).toMatchObject({ output: 'Report: Answer 2.', steps: 4 });
  }
});

test('finish in a later round revises with what that round has, and starts no other', async () => {
  const { env, start, write } = await setUpRounds({ find: [found, working(1), working(60)] });
  const run = await start();
  await env.sleep('15m');
  await run.finish();

  expect(await run.result()).toMatchObject({ output: 'Report: Answer 2.', forced: true, steps: 4 });
  expect(sentIn(write.requests[1])).toMatch(/Answer 1\..*Worked for 1 minutes/);
});

test('a message in a later round reaches a last phase, though repeat says no', async () => {
  const find = [found, working(5), { text: 'Nothing.' }];
  const { env, start, write } = await setUpRounds({
    find,
    repeat: ({ round, phase }) => round === 2 && phase === 'find',
  });
  const run = await start();
  await env.sleep('12m');
  await run.say('Only Europe.');

  expect(await run.result()).toMatchObject({ output: 'Report: Answer 2.', steps: 4 });
  expect(sentIn(write.requests[1])).toContain('Only Europe.');
});

test('an extension makes room for a round that would not have fitted', async () => {
  const { env, start } = await setUpRounds();
  const run = await start({ budget: '15m' });
  await env.sleep('9m');
  await run.extend('10m');
  expect(await run.output()).toBe('Report: Answer 2.');
});

test('a cancelled run is not completed, and has the earlier answer as its draft', async () => {
  const { env, start } = await setUpRounds();
  const run = await start();
  await env.sleep('12m');
  await run.cancel();
  expect(await run.result()).toMatchObject({
    status: 'cancelled',
    output: null,
    draft: { output: 'Draft: Answer 1.' },
  });
});

test('rounds go on after a lost worker, and one that is away at the deadline does not cost the answer', async () => {
  const { env, start, write } = await setUpRounds({ outages: true });
  const run = await start();
  await env.sleep('12m');
  await env.stopWorker();
  await env.startWorker();
  while (write.requests.length < 2) await env.sleep('1m');
  await env.sleep('4m');
  await env.stopWorker();
  await env.sleep('90m');
  await env.startWorker();

  expect(await run.result()).toMatchObject({ status: 'completed', output: 'Report: Answer 2.' });
  expect(write.requests).toHaveLength(2);
});

test('settings for rounds are refused where they could have no effect', () => {
  const agent = { name: 'part' };
  const refused = (settings: Partial<Agent>) => () => defineAgent({ name: 'whole', ...settings });
  expect(refused({ repeat: () => true })).toThrow('Give it phases');
  expect(refused({ phases: [{ agent, share: 1 }], maxRounds: 2 })).toThrow('Give it a repeat');
  expect(refused({ phases: [{ agent, share: 1, rounds: 'first' }], repeat: () => true })).toThrow('in every round');
});
