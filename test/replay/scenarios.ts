import assert from 'node:assert/strict';
import { z } from 'zod';
import { defineTool, rateLimit, subAgent } from '../../src/index.ts';
import type { Agent, RunHandle, RunOptions, RunResult } from '../../src/index.ts';
import { scriptedModel, type ScriptedTurn, type TestEnvironment } from '../../src/testing/index.ts';

export interface Scenario {
  turns: ScriptedTurn[];
  /** How the run must end to be recorded. */
  reason: RunResult['reason'];
  budget?: string;
  settings?: Partial<Agent>;
  /** Of its start, in place of the prompt "Go.". */
  options?: RunOptions;
  /** It resumes a run of one minute, which takes the first turns. */
  resumes?: true;
  /** It continues as new, in real time. */
  continues?: true;
  /** How long the start takes to reach Temporal. */
  late?: string;
  /** Runs before the first fixture is taken. */
  first?(env: TestEnvironment, run: RunHandle): Promise<unknown>;
  /** Runs after it. `record` takes one more, as `NAME.MOMENT`. */
  meanwhile?(env: TestEnvironment, run: RunHandle, record: (moment: string) => Promise<void>): Promise<void>;
}

export const work = defineTool({
  inputSchema: z.object({ minutes: z.number() }),
  timeout: '1 day',
  execute: ({ minutes }, { sleep }) => sleep(minutes * 60_000),
});

const working = (...lengths: number[]) => ({
  toolCalls: lengths.map((minutes) => ({ name: 'work', input: { minutes } })),
});
const done = { text: 'Done.' };
const tooLong = { error: { status: 400, message: 'prompt is too long' } };
const budget = '90m';
const asked = (id: string, text: string) => ({ id, role: 'user', parts: [{ type: 'text', text }] });
const approve = (part: any) =>
  part.approval ? { ...part, state: 'approval-responded', approval: { ...part.approval, approved: true } } : part;

/** Each of these is committed under its name: 30 s into its run, and at its end. */
export const scenarios: Record<string, Scenario> = {
  'no-deadline': { turns: [working(20, 10), done], reason: null },
  notice: { budget, turns: [working(80), done], reason: null },
  'cut-reply': { budget, turns: [working(85), { text: 'one two', over: '9m' }], reason: 'max_wall_clock_exceeded' },
  'cut-tools': {
    budget,
    turns: [working(10, 200, 1)],
    settings: { maxConcurrentTools: 1 },
    reason: 'max_wall_clock_exceeded',
  },
  retries: {
    budget,
    turns: [{ error: { status: 429, retryAfter: '5m' } }, { after: '1h' }, { error: { status: 401 } }],
    reason: 'llm_error',
  },
  cancelled: {
    budget,
    turns: [working(60)],
    reason: 'cancelled',
    async meanwhile(env, run) {
      await env.sleep('10m');
      await run.cancel();
    },
  },
  landing: {
    budget,
    turns: [{ ...working(30), after: '20s' }, working(200), done],
    settings: { reserve: 'auto', countdown: true, idleTimeout: '2h', maxTokens: 100_000, cleanup() {} },
    reason: null,
  },
  conclusion: { turns: [working(1), { text: 'Half way.' }], settings: { maxSteps: 1 }, reason: 'exceeded_max_steps' },
  compaction: {
    turns: [working(1), { error: { status: 400, message: 'prompt is too long' } }, { text: 'A summary.' }, done],
    settings: { compaction: true },
    reason: null,
  },
  'sub-agent': {
    budget,
    turns: [{ toolCalls: [{ name: 'ask', input: { prompt: 'Work.' } }] }, working(200), done],
    settings: {
      tools: { ask: subAgent({ name: 'child', tools: { work } }, { description: 'Works.', budget: '10m' }) },
    },
    reason: null,
  },
  'cut-child': {
    budget,
    turns: [{ toolCalls: [{ name: 'ask', input: { prompt: 'Work.' } }] }, working(200)],
    settings: { tools: { ask: subAgent({ name: 'child', tools: { work } }, { description: 'Works.' }) } },
    reason: 'cancelled',
    meanwhile: (_, run) => run.cancel(),
  },
  phases: {
    budget,
    turns: [working(200), done],
    settings: {
      tools: undefined,
      phases: [
        { agent: { name: 'first', tools: { work } }, share: 1 },
        { agent: { name: 'second' }, share: 1 },
      ],
    },
    reason: null,
  },
  controls: {
    budget,
    turns: [working(200, 1), done],
    settings: { tools: { work: { ...work, needsApproval: true } } },
    reason: null,
    async meanwhile(env, run) {
      await env.sleep('1m');
      await run.approve('1.1');
      await run.deny('1.2');
      await run.extend('10m');
      await run.say('Be brief.');
      await run.finish();
    },
  },
  files: {
    turns: [{ toolCalls: [{ name: 'save' }, ...working(1).toolCalls] }, done],
    settings: {
      tools: {
        work,
        save: defineTool({
          inputSchema: z.object({}),
          execute: (_, { saveArtifact }) => saveArtifact('notes/ü.md', 'Kept.').then(() => 'long '.repeat(10_000)),
        }),
      },
      report: ({ result }) => `Report: ${result.output}`,
      onComplete() {},
    },
    reason: null,
  },
  structured: {
    turns: [working(1), { text: 'Seven.' }, { text: '{"count":7}' }],
    settings: { output: z.object({ count: z.number() }) },
    reason: null,
  },
  fallback: {
    turns: [{ error: { status: 503 } }],
    settings: { fallbacks: [scriptedModel([{ ...done, after: '1m' }], { modelId: 'second' })] },
    reason: null,
  },
  idle: { turns: [working(60)], settings: { idleTimeout: '5m' }, reason: 'idle_timeout' },
  cost: {
    turns: [{ ...working(1), usage: { inputTokens: 1_000_000 } }],
    settings: { maxCost: 1, prices: { scripted: { input: 1, output: 1 } } },
    reason: 'cost_budget_exhausted',
  },
  resumed: { budget, resumes: true, turns: [working(200), working(1), done], reason: null },
  continued: { budget, continues: true, turns: [working(0), working(0), working(0), done], reason: null },
  patience: {
    budget: '5m',
    turns: Array.from({ length: 100 }, () => ({ error: { status: 503 } })),
    settings: { reserve: 'auto' },
    reason: 'max_wall_clock_exceeded',
  },
  drafts: {
    budget,
    turns: [
      working(20),
      { text: 'A draft.', after: '1m' },
      working(40),
      { error: { status: 503 } },
      working(200),
      done,
    ],
    settings: { draft: true, reserve: 'auto', countdown: true },
    reason: null,
  },
  'phases-draft': {
    budget,
    turns: [working(10), { text: 'Early.' }, working(200), { text: 'A draft.' }, { after: '2h' }],
    settings: {
      draft: true,
      tools: undefined,
      modelTimeout: '1 day',
      phases: [
        { agent: { name: 'first', tools: { work } }, share: 1 },
        { agent: { name: 'second', modelTimeout: '1 day' }, share: 1 },
      ],
    },
    reason: 'max_wall_clock_exceeded',
  },
  rounds: {
    budget,
    turns: [
      working(10),
      { text: 'Found.' },
      { text: 'First.' },
      { text: 'More.' },
      tooLong,
      { text: 'Second.' },
      done,
      { after: '2h' },
    ],
    settings: {
      tools: undefined,
      repeat: () => true,
      phases: [
        { agent: { name: 'first', tools: { work } }, share: 1 },
        { agent: { name: 'second', modelTimeout: '1 day', material: () => ['long '.repeat(200)] }, share: 1 },
      ],
    },
    reason: null,
  },
  extended: {
    budget: '10m',
    turns: [working(14), { text: 'one two', over: '10m' }],
    settings: { modelTimeout: '1 day' },
    reason: null,
    async meanwhile(env, run) {
      await run.extend('10m');
      await env.sleep('15m');
      await run.extend('10m');
    },
  },
  outage: {
    budget,
    turns: [{ after: '9m' }, working(60), done],
    reason: null,
    async meanwhile(env) {
      for (let outage = 0; outage < 2; outage++) {
        await env.sleep('5m');
        await env.stopWorker();
        await env.startWorker();
      }
    },
  },
  chat: {
    budget,
    options: {
      messages: [
        asked('1', 'Hello.'),
        { id: '2', role: 'assistant', parts: [{ type: 'text', text: 'Hi.' }] },
        asked('3', 'Work.'),
      ],
    },
    turns: [working(1), done],
    settings: { tools: { work: { ...work, needsApproval: true } } },
    reason: null,
    first: (_, run) => run.uiMessages(),
    async meanwhile(env, run) {
      const shown = await run.uiMessages<{ parts: object[] }>();
      const messages = shown.map((message) => ({ ...message, parts: message.parts.map(approve) }));
      assert.equal((await env.start('chat', { messages })).id, run.id);
    },
  },
  delivery: {
    turns: [working(1), done],
    settings: { cleanup() {}, deliver: ({ attempt }) => new Response(null, { status: attempt < 6 ? 503 : 200 }) },
    reason: null,
    async meanwhile(env, run, record) {
      await run.result();
      // The wait after this attempt is the first that is long enough to record in.
      while (((await run.hooks()).deliver?.attempts ?? 0) < 5) await env.sleep('1s');
      await record('retrying');
    },
  },
  'rate-limit': {
    budget,
    turns: [],
    settings: { model: rateLimit(scriptedModel([working(0), done]), { requestsPerMinute: 1 }) },
    reason: null,
  },
  context: {
    budget,
    resumes: true,
    options: { prompt: 'Go.', context: { user: 'ada' } },
    turns: [working(200), { toolCalls: [{ name: 'ask', input: { prompt: 'Work.' } }] }, working(1), done, done],
    settings: {
      contextSchema: z.object({ user: z.string() }),
      instructions: ({ context }) => `You work for ${context.user}.`,
      tools: { work, ask: subAgent({ name: 'child', tools: { work } }, { description: 'Works.' }) },
    },
    reason: null,
  },
  labels: {
    options: { prompt: 'Find the ferry.', labels: { team: 'search', région: '' } },
    turns: [working(1), done],
    reason: null,
  },
  'if-exists': {
    budget,
    options: { prompt: 'Go.', ifExists: 'attach' },
    turns: [working(1), done],
    reason: null,
    first: (env, run) => env.start('if-exists', { id: run.id, prompt: 'Again.', budget: '1m', ifExists: 'attach' }),
  },
  // Long enough that the record has a summary in flight, with batches after it.
  summary: {
    turns: [...Array.from({ length: 9 }, () => working(0)), working(1), done],
    settings: { flagRepeats: true, reminder: 'Be brief.' },
    reason: null,
  },
  // The reserve fits as the caller starts the run, and no longer does as the run begins.
  'late-reserve': {
    options: { prompt: 'Go.', deadline: new Date(Date.now() + 90 * 60_000), reserve: '40m' },
    late: '1h',
    turns: [{ ...done, after: '1m' }],
    reason: null,
  },
  'cut-cost': {
    budget,
    turns: [{ text: 'one two three', over: '2h' }],
    settings: { modelTimeout: '1 day', prices: { scripted: { input: 1, output: 1 } } },
    reason: 'max_wall_clock_exceeded',
    // With no worker at the deadline, the call does not report, and the workflow looks up what it had used.
    async meanwhile(env) {
      await env.stopWorker();
      await env.sleep('2h');
      await env.startWorker();
    },
  },
};
