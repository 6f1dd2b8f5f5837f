import { expect, test } from 'vitest';
import { TIME_BUDGET_NOTICE } from '../../src/index.ts';
import { judge, judgeBatch } from './judge.ts';
import { BATCH_INPUTS, decisionOn } from './plan.ts';

const label = ['a', 'b', 'c', 'd', 'e', 'f'].find((name) => decisionOn(`${name}:1.1`) !== 'approve')!;
const notice = { role: 'user', text: TIME_BUDGET_NOTICE };
const instant = (ms: number) => new Date(ms).toISOString();

/** A run that took one step, wrote two drafts and was cut, and which kept every rule. */
function sound(): any {
  const prompt = { role: 'user', text: 'Work.' };
  const reply = { role: 'assistant', text: 'Attempt 1.', toolCalls: [{ id: 'x', name: 'mail', input: {} }] };
  const result = () => ({
    runId: label,
    status: 'interrupted',
    reason: 'max_wall_clock_exceeded',
    deadline: instant(9000),
    endedAt: instant(9000),
    draft: { output: 'Second draft.' },
    toolCalls: [{ id: '1.1', name: 'mail', state: 'succeeded' }],
  });
  return {
    label,
    deadline: 9000,
    ending: {
      result: result(),
      terminalEvents: 1,
      transcript: [prompt, reply, { role: 'tool', toolCallId: 'x', text: 'first' }, notice],
      abandonedCalls: [],
    },
    told: { result: result(), lateMs: 400 },
    requests: [
      { turn: 1, receivedAt: 1000, messages: [prompt], text: 'Attempt 1.' },
      { turn: 2, receivedAt: 5000, messages: [prompt], isDraft: true, whole: 'First draft.' },
      { turn: 3, receivedAt: 6000, messages: [prompt], isDraft: true, whole: 'Second draft.' },
      { turn: 4, receivedAt: 7000, messages: [prompt], whole: 'The whole answer.' },
    ],
    effects: [{ tool: 'mail', call: `${label}:1.1`, at: 2000, idempotencyKey: 'key', execution: 'first' }],
    drafts: [
      { call: 2, text: 'First draft.', at: 5100 },
      { call: 3, text: 'Second draft.', at: 6100 },
    ],
    wasRefused: false,
  };
}

const completed = (output: string) => ({ status: 'completed', reason: null, output });
const gaveUp = (at: number) => ({ reason: 'llm_error', endedAt: instant(at) });
const firstDraft = { output: 'First draft.' };

test.for<[string, (run: any) => unknown]>([
  ['a sound run', () => {}],
  ['a whole answer', (run) => Object.assign(run.told.result, completed('The whole answer.'), { draft: null })],
  ['a draft that was stored too late', (run) => ((run.drafts[1].at = 9000), (run.told.result.draft = firstDraft))],
  [
    'a draft whose call was given up',
    (run) => (run.ending.abandonedCalls.push(3), (run.told.result.draft = firstDraft)),
  ],
  [
    'giving up at a Retry-After that would pass the deadline',
    (run) => ((run.requests[3].status = 429), Object.assign(run.ending.result, gaveUp(8500))),
  ],
])('the judge passes %s', ([, change]) => {
  const run = sound();
  change(run);
  expect(judge(run)).toEqual([]);
});

test.for([
  [5000, []],
  [3000, [expect.stringContaining('again after its recorded result')]],
] as const)('a retry at 4000 ms of a tool whose first result is stored at %i ms', ([storedAt, broken]) => {
  const run = sound();
  run.ending.result.toolCalls[0].name = 'look';
  run.effects = [
    { ...run.effects[0], storedAt },
    { ...run.effects[0], at: 4000, execution: 'second' },
  ];
  expect(judge(run)).toEqual(broken);
});

test.for<[string, (run: any) => unknown]>([
  ['no readable end', (run) => (run.ending = 'It is open.')],
  ['ended 2 times', (run) => (run.ending.terminalEvents = 2)],
  ['ended as store_error', (run) => (run.ending.result.reason = 'store_error')],
  ['deadline moved', (run) => (run.deadline += 1)],
  ['sent a request 1000 ms late', (run) => (run.requests[0].receivedAt = 10_000)],
  ['1.1 1 ms late', (run) => (run.effects[0].at = 9001)],
  ['two notices', (run) => run.ending.transcript.push(notice)],
  ['have no result', (run) => run.ending.transcript.splice(2, 1)],
  ['turn 1 again', (run) => run.requests.push({ ...run.requests[0], text: 'Attempt 2.' })],
  ['ran mail 1.1 2 times', (run) => run.effects.push(run.effects[0])],
  ['changed the key', (run) => run.effects.push({ ...run.effects[0], idempotencyKey: 'other' })],
  ['again after its recorded result', (run) => (run.effects[0].execution = 'second')],
  ['says is not_started', (run) => (run.ending.result.toolCalls[0].state = 'not_started')],
  ['no approval', (run) => (run.ending.result.toolCalls[0].name = 'pay')],
  ['no recorded reply asked for', (run) => (run.effects[0].call += '0')],
  ['ended with a fragment as its answer', (run) => Object.assign(run.ending.result, completed('The whole'))],
  ['caller a fragment as its answer', (run) => Object.assign(run.told.result, completed('Second draft.'))],
  ['caller a fragment as its draft', (run) => (run.told.result.draft.output = 'Second')],
  ['ended with no draft', (run) => (run.ending.result.draft = null)],
  ['caller no draft', (run) => (run.told.result.draft = null)],
  ['caller no draft, though', (run) => Object.assign(run.told.result, { runId: 'the next run', draft: null })],
  ['caller an older draft', (run) => (run.told.result.draft = firstDraft)],
  ['caller no result', (run) => (run.told = 'It never came.')],
  ['caller waiting until 9000 ms', (run) => (run.told.lateMs = 9000)],
  ['up too soon', (run) => ((run.requests[3].status = 429), Object.assign(run.ending.result, gaveUp(7500)))],
  ['provider up too soon', (run) => ((run.wasRefused = true), Object.assign(run.ending.result, gaveUp(7500)))],
])('the judge finds: %s', ([words, spoil]) => {
  const run = sound();
  spoil(run);
  expect(judge(run)).toContainEqual(expect.stringContaining(words));
});

function soundBatch(): any {
  const results = () =>
    Array.from({ length: BATCH_INPUTS }, (_, index) => ({
      index,
      run: { runId: `chaos-1-batch-abcdef-${index + 1}` },
    }));
  return { id: 'chaos-1-batch', results: results(), again: results() };
}

test('the judge passes a sound batch', () => {
  expect(judgeBatch(soundBatch())).toEqual([]);
});

test.for<[string, (batch: any) => unknown]>([
  ['its caller no results', (batch) => (batch.results = 'Cannot reach Temporal.')],
  ['no results to a second call', (batch) => (batch.again = 'Cannot reach Temporal.')],
  ['input 1 0 results', (batch) => batch.results.shift()],
  ['input 1 2 results', (batch) => batch.results.push(batch.results[0])],
  ['input 1 the result of', (batch) => (batch.results[0].run = batch.results[1].run)],
  ['input 1 another result', (batch) => (batch.again[0].run.runId = 'chaos-1-batch-012345-1')],
])('the judge finds that a batch gave %s', ([words, spoil]) => {
  const batch = soundBatch();
  spoil(batch);
  expect(judgeBatch(batch)).toEqual([expect.stringContaining(words)]);
});
