import { z } from 'zod';
import { defineTool, subAgent, type Agent, type RunHandle, type RunResult } from '../../src/index.ts';
import { scriptedModel, type ScriptedTurn, type TestEnvironment } from '../../src/testing/index.ts';

export interface Scenario {
  turns: ScriptedTurn[];
  /** How the run must end to be recorded. */
  reason: RunResult['reason'];
  budget?: string;
  settings?: Partial<Agent>;
  /** It resumes a run of one minute, which takes the first turns. */
  resumes?: true;
  /** It continues as new, in real time. */
  continues?: true;
  meanwhile?(env: TestEnvironment, run: RunHandle): Promise<void>;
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
};
