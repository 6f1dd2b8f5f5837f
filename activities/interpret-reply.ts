import type { LanguageModelV3Message } from '@ai-sdk/provider';
import { optionalMs, toolTimeoutMsOf } from '../src/agent/agent-limits.ts';
import type { Agent, Tool, ToolContext } from '../src/agent/agent.ts';
import { withText } from '../src/agent/message-text.ts';
import { parseOutput } from '../src/agent/output.ts';
import { prepareCall } from '../src/agent/agent-tools.ts';
import { agentOf } from '../src/agent/sub-agent.ts';
import { inlineText, type Answer, type ModelOutcome, type ModelRequest } from '../src/contract/activities.ts';
import { joinContinuation } from '../src/core/continuation.ts';
import type { ChildCall, Purpose, Unfinished } from '../src/core/events.ts';
import { DONE_MARKER } from '../src/core/messages.ts';
import { clip, estimateTokens, quote, rootMessage } from '../src/core/text.ts';
import type { Usage } from '../src/core/usage.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { redact, redactJson } from '../src/models/redact.ts';
import type { Reply, ReplyToolCall } from '../src/models/reply.ts';
import { eventFieldsOf, textOf, type StoredCall, type StoredReply } from '../src/store/record-entries.ts';
import { compactedText } from './conversation-text.ts';
import { fitOpening } from './fit-opening.ts';
import type { CallPlan, CallSource } from './plan-call.ts';

/** Models dress the marker up as a heading, in bold or with a colon. */
const DONE = new RegExp(`^[\\s#*_]*${DONE_MARKER}\\b[*_.:!]*\\s*`, 'i');

const MAX_PROBLEM_LENGTH = 1000;
/** A run keeps few warnings. Without this limit, one reply with many calls could use them all up. */
const MAX_WARNINGS = 5;

type Warn = (warning: string | undefined) => void;

/**
 * Works out all that follows from a reply: its answer, or how to run its calls. This is stored with the reply, so a
 * worker that recovers the reply after a crash has nothing left to work out.
 */
export async function interpretReply(
  reply: Reply,
  { request, plan, source, usage }: { request: ModelRequest; plan: CallPlan; source: CallSource; usage: Usage },
): Promise<Omit<StoredReply, 'startedAt' | 'finishedAt'>> {
  const { purpose, contextTokens } = request;
  const common = { model: plan.model.modelId, purpose, usage };
  if (purpose === 'compaction') {
    const compacted = compactedText(source.conversation.messages, reply.text, contextTokens);
    const { definition, conversation } = source;
    const { instructions, withBrief } = fitOpening(definition, conversation.brief, request.room);
    const [sent] = withBrief(withText([], compacted, 'user'));
    const opening = JSON.stringify({ ...definition, instructions, material: undefined });
    const left = estimateTokens(opening + textOf({ content: sent!.content as StoredReply['content'] }));
    return { ...common, content: reply.content, toolCalls: [], compacted, contextTokens: left };
  }

  const seen = plan.call.prompt.filter(({ role }) => role !== 'system');
  const warnings = new Set<string>();
  const warn: Warn = (warning) => {
    if (warning && warnings.size < MAX_WARNINGS) warnings.add(failureMessage(warning));
  };
  return {
    ...common,
    prompt: plan.prompt,
    // A last phase with no tools cannot fill a draft's gaps. It would only copy the draft, mistakes and all.
    isWithheld: (source.isPhased && Object.keys(source.agent.tools ?? {}).length === 0) || undefined,
    text: reply.text === textOf({ content: reply.content }) ? undefined : reply.text,
    ...(await requestedCalls(reply, { ...source, messages: seen, warn })),
    ...(reply.toolCalls.length === 0 && (await endOfTurn(reply, plan, { agent: source.agent, purpose, warn }))),
    ...(warnings.size > 0 && { warnings: [...warnings] }),
    contextTokens: reply.usage.inputTokens
      ? reply.usage.totalTokens
      : contextTokens + estimateTokens(JSON.stringify(reply.content)),
  };
}

/** What a reply with no tool calls amounts to, together with the pieces before it. */
async function endOfTurn(
  reply: Reply,
  plan: CallPlan,
  { agent, purpose, warn }: { agent: Agent; purpose: Purpose; warn: Warn },
): Promise<Pick<StoredReply, 'answer' | 'unfinished'>> {
  const text = plan.continues === undefined ? reply.text : joinContinuation(plan.continues, reply.text);
  const why = whyUnfinished(reply, plan);
  // What comes before a pause is "Let me search for that", and no part of the answer.
  if (why) return { unfinished: { why, text: why === 'pause' && plan.continues === undefined ? undefined : text } };

  if (purpose === 'conclusion' && !DONE.test(text)) return { answer: { output: text, isDone: false } };
  const parsed = await parseOutput(agent, purpose === 'conclusion' ? text.replace(DONE, '') || text : text);
  if ('value' in parsed) return { answer: { output: parsed.value, isDone: true } };
  warn(parsed.warning);
  return { answer: { problem: safeProblem(parsed.problem) } };
}

/** Secrets are removed before the text is cut, since half of a secret would no longer be recognised. */
function safeProblem(problem: string): string {
  return clip(redact(problem), MAX_PROBLEM_LENGTH);
}

function whyUnfinished({ unfinished, cappedBy }: Reply, { affordable }: CallPlan): Unfinished | undefined {
  if (unfinished !== 'length' || cappedBy === undefined) return unfinished;
  return cappedBy === 'user' ? 'user_cap' : affordable!.boundBy;
}

/** What the workflow needs to know of a reply. */
export function summarizeReply(reply: StoredReply): ModelOutcome {
  const { warnings, startedAt, finishedAt } = reply;
  const answer: Answer | undefined =
    reply.answer && 'output' in reply.answer
      ? { isDone: reply.answer.isDone, texts: inlineText('output', reply.answer.output) }
      : reply.answer;
  return { type: 'reply', ...eventFieldsOf(reply), answer, warnings, startedAt, finishedAt };
}

/** These keep a reply's summary far below Temporal's payload limit, whatever the model writes. */
const MAX_CALLS_WITH_SUB_AGENTS = 32;
const MAX_SUMMARY_BYTES = 1_000_000;
const MAX_NAME_LENGTH = 128;
const MAX_SHOWN_INPUT_LENGTH = 2000;

type CallContext = CallSource & { messages: LanguageModelV3Message[]; warn: Warn };

/**
 * Says of each call in a reply how the workflow is to run it, or why it must not. As in the AI SDK, the conversation
 * shows an input as its schema left it, with defaults filled in.
 */
async function requestedCalls(reply: Reply, context: CallContext): Promise<Pick<StoredReply, 'content' | 'toolCalls'>> {
  const checked = await Promise.all(reply.toolCalls.map((call, index) => checkCall(call, index, context)));
  const shown = new Map(checked.map(({ call, shownInput }) => [call.toolCallId, shownInput]));
  const content = reply.content.map((part) =>
    part.type === 'tool-call' ? { ...part, input: shown.get(part.toolCallId) ?? part.input } : part,
  );
  return { content, toolCalls: withinPayload(checked.map(({ call }) => call)) };
}

/** Sub-agents' prompts and inputs that await approval go into history. Refuses the calls for which it has no room. */
function withinPayload(calls: StoredCall[]): StoredCall[] {
  const problem = 'This call was not run: the calls of this reply are too long together. Make it in your next turn.';
  let bytes = 0;
  return calls.map((call) => {
    const { toolCallId, name, child, approval } = call;
    if (!child && !approval && call.problem === undefined) return call;
    bytes += Buffer.byteLength(JSON.stringify([child, approval, call.problem]));
    if (bytes <= MAX_SUMMARY_BYTES) return call;
    return { toolCallId, name, timeoutMs: 0, problem: call.problem === undefined ? problem : clip(call.problem, 200) };
  });
}

async function checkCall(
  asked: ReplyToolCall,
  index: number,
  { agent, context, messages, warn }: CallContext,
): Promise<{ call: StoredCall; shownInput?: unknown }> {
  const named = { toolCallId: asked.id, name: clip(asked.name, MAX_NAME_LENGTH) };
  const isLateSubAgent = agent.tools?.[asked.name]?.subAgent && index >= MAX_CALLS_WITH_SUB_AGENTS;
  const problem =
    asked.problem ?? (isLateSubAgent ? `Make at most ${MAX_CALLS_WITH_SUB_AGENTS} calls at a time.` : undefined);
  const prepared = problem === undefined ? await prepareCall(agent, asked) : { problem };
  if ('problem' in prepared) {
    warn(prepared.warning);
    return { call: { ...named, timeoutMs: 0, problem: safeProblem(prepared.problem) } };
  }

  const { tool, input } = prepared;
  const mustWait = await needsApproval(tool, input, { toolCallId: asked.id, messages, context }).catch(
    (error: unknown) => {
      warn(
        `The needsApproval of tool ${quote(asked.name)} threw, so its call waits for approval: ${rootMessage(error)}`,
      );
      return true;
    },
  );
  const call = {
    ...named,
    timeoutMs: toolTimeoutMsOf(agent, tool),
    ...(tool.idempotent && { idempotent: true as const }),
    ...(tool.subAgent && { child: childCall(tool.subAgent, input as { prompt: string }) }),
    ...(mustWait && {
      approval: {
        input: clip(redact(JSON.stringify(asked.input)), MAX_SHOWN_INPUT_LENGTH),
        timeoutMs: optionalMs(agent.approvalTimeout, 'approvalTimeout'),
      },
    }),
  };
  const shownInput = changedInput(asked.input, input);
  return shownInput === undefined ? { call } : { call: { ...call, writtenInput: asked.input }, shownInput };
}

function childCall(subAgent: NonNullable<Tool['subAgent']>, { prompt }: { prompt: string }): ChildCall {
  return { agent: agentOf(subAgent).name, prompt: redact(prompt), budgetMs: optionalMs(subAgent.budget, 'budget') };
}

async function needsApproval(
  { needsApproval: rule }: Tool,
  input: unknown,
  call: Pick<ToolContext, 'toolCallId' | 'messages' | 'context'>,
): Promise<boolean> {
  return Boolean(
    typeof rule === 'function' ? await rule(input as never, { ...call, experimental_context: call.context }) : rule,
  );
}

/**
 * The input as the tool's schema parsed it. Returns `undefined` if that is the same as what the model wrote, or is not
 * a JSON object.
 */
function changedInput(written: unknown, parsed: unknown): unknown {
  try {
    const json = JSON.stringify(parsed);
    return json.startsWith('{') && json !== JSON.stringify(written) ? redactJson(parsed) : undefined;
  } catch {
    // A transform may give what JSON cannot hold. The tool still gets that, and the conversation keeps what was
    // written.
    return undefined;
  }
}
