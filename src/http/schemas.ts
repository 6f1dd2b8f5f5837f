import { z } from 'zod';
import type { RunStatus } from '../core/run-status.ts';

const instant = z.iso.datetime();
const Labels = z.record(z.string(), z.string());

export const Duration = z.union([z.string(), z.number()]).describe('Such as "90m" or "PT1H30M", or milliseconds');

export const StartRequest = z.strictObject({
  agent: z.string().optional().describe("Default: the server's only agent, or the built-in one that suits the budget"),
  prompt: z.string().optional().describe('It may be left out with `resume`'),
  messages: z
    .array(z.looseObject({}))
    .optional()
    .describe("In place of a prompt: the AI SDK's UI messages or model messages, up to 32 MB"),
  budget: Duration.optional(),
  deadline: z.string().optional().describe('An ISO instant with a time zone'),
  reserve: z
    .union([Duration, z.literal(false)])
    .optional()
    .describe('A duration, "auto" or false'),
  countdown: z.boolean().optional(),
  draft: z
    .union([z.boolean(), z.literal('auto')])
    .optional()
    .describe('Whether the run writes drafts of its answer'),
  resume: z.string().optional().describe('The id of an ended run to go on from'),
  context: z.unknown().optional().describe("Any JSON value, for the agent's tools and callbacks"),
  contextOf: z.string().optional().describe('In place of `context`: the id of a run whose context this one gets'),
  labels: Labels.optional().describe('Up to 20, to find the run by. Default: those of the run in `resume`'),
  id: z.string().optional(),
  ifExists: z
    .enum(['throw', 'attach'])
    .optional()
    .describe('With "attach", a run that already has this `id` is given as it stands, in place of a 409'),
});

export const Status = z.object({
  runId: z.string(),
  agent: z.string(),
  prompt: z.string().nullable().describe('Its first 200 characters'),
  labels: Labels,
  status: z.enum(['running', 'completed', 'interrupted', 'failed', 'cancelled']),
  reason: z.string().nullable(),
  error: z.string().nullable(),
  output: z.unknown().describe('The answer, or null'),
  forced: z.boolean(),
  partial: z.string().nullable(),
  truncated: z.literal(true).optional(),
  draft: z.object({ output: z.unknown(), at: instant, step: z.int() }).nullable(),
  workSoFar: z
    .object({ said: z.string().nullable(), found: z.array(z.object({ tool: z.string(), text: z.string() })) })
    .nullable(),
  waiting: z
    .object({
      since: instant,
      error: z.string(),
      rateLimit: z.object({ model: z.string(), cause: z.string() }).optional(),
    })
    .nullable(),
  warnings: z.array(z.string()).optional(),
  startedAt: instant,
  deadline: instant.nullable(),
  endedAt: instant.nullable(),
  remainingMs: z.number().nullable(),
  reserveMs: z.number(),
  time: z.record(z.string(), z.number()),
  cutStage: z.string().nullable(),
  steps: z.int(),
  usage: z.looseObject({ inputTokens: z.number(), outputTokens: z.number(), totalTokens: z.number() }),
  toolCalls: z.array(z.looseObject({ id: z.string(), name: z.string(), state: z.string() })),
  approvals: z.array(z.object({ id: z.string(), name: z.string(), input: z.string() })),
  abridged: z.literal(true).optional(),
  storeError: z.string().optional().describe("The store's error, for as long as the run's record cannot be written"),
  provisional: z.literal(true).optional().describe('The ending is not in the record yet, and may still change'),
  workerUnavailable: z.literal(true).optional(),
} satisfies Record<keyof RunStatus, z.ZodType>);

/** A status in the stream of a tree. `temporalUnavailable` says why no worker answered, if that was the reason. */
export type StreamedStatus = RunStatus<unknown> & { temporalUnavailable?: true };

const resumedPrompt = z
  .string()
  .optional()
  .describe('For a run resumed with no prompt: the start of the one before it');

const BatchTally = z.object({
  id: z.string(),
  counts: z
    .partialRecord(Status.shape.status, z.int())
    .describe('Of the inputs that have started, by their latest run'),
  approvals: z.int().describe('How many of its runs wait for approval'),
});

export const Row = Status.pick({
  runId: true,
  agent: true,
  prompt: true,
  labels: true,
  status: true,
  reason: true,
  forced: true,
  startedAt: true,
  deadline: true,
  endedAt: true,
  workerUnavailable: true,
}).extend({
  approvals: z.int().describe("How many calls wait for approval, its sub-agents' included"),
  waitsFor: z.enum(['provider', 'rateLimit']).nullable(),
  hasDraft: z.boolean(),
  resumedPrompt,
  batch: BatchTally.optional(),
});

export const Overview = z.object({
  rows: z.array(Row),
  next: z.string().nullable().describe('The "after" of the next page'),
  temporalUnavailable: z.boolean().describe('Whether that is why no worker answered for some of the runs'),
  now: z.number().describe("The server's time, in epoch milliseconds"),
});

export const RunRequest = StartRequest.pick({ agent: true, prompt: true, resume: true, labels: true })
  .extend(StartRequest.pick({ reserve: true, countdown: true, draft: true }).shape)
  .extend({
    budget: z.number().optional().describe('From its start to its first deadline, in milliseconds'),
    resumedPrompt,
  });

export const Opening = z.array(z.object({ role: z.string(), text: z.string() }));

export const ModelCall = z.object({
  prompt: z
    .string()
    .optional()
    .describe('What was added to the conversation for this call, such as the call for a draft'),
  reasoning: z.string(),
  text: z.string(),
  toolCalls: z.array(z.object({ name: z.string(), input: z.unknown() })).describe('The first of step 3 has the id 3.1'),
});

export const ToolResult = z.object({
  state: z.enum(['succeeded', 'failed']),
  text: z.string().describe('As the model read it, less any media'),
  artifact: z.string().optional().describe('The file with the whole output, if the model was given only a part'),
});

export const Matches = z.object({
  matches: z.array(
    z.object({
      path: z.string().describe('Empty for the run itself, and otherwise the calls that lead to a child, as 2.1:1.3'),
      step: z.int().describe('0 for what came before the first step'),
      excerpt: z.string(),
    }),
  ),
  hasMore: z.boolean(),
});

export const BestText = z
  .object({
    kind: z.enum(['answer', 'summary', 'draft', 'truncated', 'partial', 'work']),
    format: z.enum(['markdown', 'json']),
    text: z.string(),
    html: z.string().describe('With any HTML in the text escaped. A citation is a button that opens its passage'),
    draft: z.object({ at: instant, step: z.int() }).optional(),
  })
  .nullable();

export const Failure = z.object({
  error: z.object({
    code: z.string(),
    message: z.string(),
    field: z.string().optional().describe('The field of the body that was refused, if one alone was the cause'),
  }),
});
