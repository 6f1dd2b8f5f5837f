import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { z } from 'zod';
import { defineAgent, defineTool, TIME_BUDGET_NOTICE, type Agent } from '../../src/index.ts';
import {
  scriptedModel,
  startTestEnvironment,
  type ScriptedRequest,
  type ScriptedTurn,
} from '../../src/testing/index.ts';

interface Setup extends Pick<Agent, 'notice' | 'reserve' | 'draft'> {
  minutes: number;
  recordings?: 'entire-turns';
  /** How many of the recordings to play, spread evenly over the file. Default: all. */
  count?: number;
  hasOutages?: true;
  heedsNotice?: true;
}

export const POLICIES = {
  'cutoff alone, 10 min': { minutes: 10, notice: false, count: 20 },
  'notice alone and heeded, 10 min': { minutes: 10, heedsNotice: true, count: 20 },
  'reserve, 10 min': { minutes: 10, reserve: 'auto' },
  'reserve, 5 min': { minutes: 5, reserve: 'auto' },
  'drafts, 10 min': { minutes: 10, reserve: 'auto', draft: true },
  'drafts and outages, 10 min': { minutes: 10, reserve: 'auto', draft: true, hasOutages: true },
  'short answers, reserve': { minutes: 10, reserve: 'auto', recordings: 'entire-turns', count: 100 },
  'short answers, drafts': { minutes: 10, reserve: 'auto', draft: true, recordings: 'entire-turns', count: 100 },
} satisfies Record<string, Setup>;

export type PolicyName = keyof typeof POLICIES;

/** One policy's figures. Steps and seconds are means. */
export interface AnsweredRow {
  runs: number;
  answeredPercent: number;
  answerOrDraftPercent: number;
  /** Steps that called a tool. */
  steps: number;
  /** The reserve as each run ended. */
  reserveSeconds: number;
}

interface Recording {
  steps: { modelMs: number; outTokens: number; toolMs: number }[];
  answerMs: number;
  answerTokens: number;
}

const ANSWER_SIGMA = 0.3;
const OUTAGES = { everyNthRun: 5, leastMs: 10_000, mostMs: 600_000 };

const work = defineTool({
  inputSchema: z.object({ ms: z.number() }),
  execute: ({ ms }, { sleep }) => sleep(ms).then(() => 'A finding.'),
});

/**
 * Measures how often the caller holds a whole answer at the deadline, by playing recorded timings through the real
 * workflow in skipped time. Runs go one at a time, since real time also passes on the server's clock.
 */
export async function answeredOnTime(
  policy: PolicyName,
  options: { runs?: number; timings?: string },
): Promise<AnsweredRow> {
  const setup: Setup = POLICIES[policy];
  const { minutes, notice, reserve, draft, recordings = 'entire-subagents', count } = setup;
  const file = options.timings ?? fileURLToPath(new URL(`timings/${recordings}.jsonl.gz`, import.meta.url));

  let play: ReturnType<typeof player>;
  let startedAt = 0;
  const model = scriptedModel(async (request) => play(request, (await env.now()).getTime() - startedAt));
  const agent = defineAgent({ name: 'recorded', model, tools: { work }, maxSteps: 10_000, notice, reserve, draft });
  await using env = await startTestEnvironment({ agents: [agent] });

  const results = [];
  for (const [seed, recording] of readRecordings(file, options.runs ?? count).entries()) {
    play = player(recording, seed, setup);
    startedAt = (await env.now()).getTime();
    const result = await (await env.start(agent, { prompt: 'Go.', budget: `${minutes}m` })).result();
    if (result.status === 'failed' && !setup.hasOutages) throw new Error(`Run ${seed} of ${policy}: ${result.error}`);
    results.push({ ...result, isAnswered: result.status === 'completed' });
    // The model keeps every request, and each holds the whole conversation.
    (model.requests as unknown[]).length = 0;
  }

  return {
    runs: results.length,
    answeredPercent: mean(results.map(({ isAnswered }) => (isAnswered ? 100 : 0))),
    answerOrDraftPercent: mean(results.map((result) => (result.isAnswered || result.draft ? 100 : 0))),
    steps: mean(results.map(({ steps, isAnswered }) => steps - (isAnswered ? 1 : 0))),
    reserveSeconds: mean(results.map(({ reserveMs }) => reserveMs / 1000)),
  };
}

function readRecordings(file: string, most = Infinity): Recording[] {
  const bytes = readFileSync(file);
  const lines = String(file.endsWith('.gz') ? gunzipSync(bytes) : bytes)
    .trim()
    .split('\n');
  const count = Math.min(most, lines.length);
  return Array.from({ length: count }, (_, place) => JSON.parse(lines[Math.floor((place * lines.length) / count)]!));
}

/** The scripted model of one run. It repeats its recording's steps for ever, and answers only when its tools are off. */
function player(recording: Recording, seed: number, { minutes, hasOutages, heedsNotice }: Setup) {
  const uniform = (name: string) =>
    (createHash('sha256').update(`${seed}/${name}`).digest().readUInt32BE() + 0.5) / 2 ** 32;
  const normal = (name: string) =>
    Math.sqrt(-2 * Math.log(uniform(`${name}/radius`))) * Math.cos(2 * Math.PI * uniform(`${name}/angle`));

  const downFromMs = hasOutages && seed % OUTAGES.everyNthRun === 0 ? uniform('outage') * minutes * 60_000 : Infinity;
  const downUntilMs = downFromMs + OUTAGES.leastMs * (OUTAGES.mostMs / OUTAGES.leastMs) ** uniform('outage length');
  let [steps, answers] = [0, 0];

  return ({ prompt, toolChoice }: ScriptedRequest, elapsedMs: number): ScriptedTurn => {
    if (elapsedMs >= downFromMs && elapsedMs < downUntilMs) return { error: { status: 503 } };
    if (toolChoice?.type === 'none' || (heedsNotice && JSON.stringify(prompt.at(-1)).includes(TIME_BUDGET_NOTICE))) {
      const factor = Math.exp(ANSWER_SIGMA * normal(`answer ${answers++}`));
      const usage = { outputTokens: Math.round(factor * recording.answerTokens) };
      return { text: 'The answer.', over: Math.ceil(factor * recording.answerMs), usage };
    }
    const { modelMs, outTokens, toolMs } = recording.steps[steps++ % recording.steps.length]!;
    return { after: modelMs, toolCalls: [{ name: 'work', input: { ms: toolMs } }], usage: { outputTokens: outTokens } };
  };
}

function mean(values: number[]) {
  return Math.round((10 * values.reduce((sum, value) => sum + value, 0)) / values.length) / 10;
}
