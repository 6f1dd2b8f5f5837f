import { setTimeout as sleep } from 'node:timers/promises';
import { contentLimitsOf } from '../src/agent/agent-limits.ts';
import { parseContext } from '../src/agent/run-context.ts';
import type { Joined, ModelOutcome, ModelRequest, Timed } from '../src/contract/activities.ts';
import { isMetered, withCost, type Exhausted } from '../src/core/allowance.ts';
import type { AttemptFailure } from '../src/core/events.ts';
import type { Usage } from '../src/core/usage.ts';
import { droppedContextWarning } from '../src/models/quirks/dropped-context.ts';
import type { Permit } from '../src/models/rate-limiter.ts';
import type { ReplyOutcome } from '../src/models/reply.ts';
import { streamReply } from '../src/models/stream-reply.ts';
import type { JsonFile } from '../src/store/folder.ts';
import { packReply, textOf, type StoredReply } from '../src/store/record-entries.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import { CallMeter } from './call-meter.ts';
import type { SupervisedCall } from './call.ts';
import { authorsOf, draftDefinition, reportDraft } from './drafts.ts';
import { shorterOpening } from './fit-opening.ts';
import { interpretReply, summarizeReply } from './interpret-reply.ts';
import { passRateLimit } from './pass-rate-limit.ts';
import { planCall, withLessTime, type CallPlan, type CallSource } from './plan-call.ts';
import { reportProgressWhile } from './reports-to-runs.ts';
import { StreamedReply } from './streamed-text.ts';
import { retryUntilTimeUp, supervise, unlessAborted } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

/** An answer that stalls for this share of the reserve is given up, while there is still time for another. */
const STALL_SHARE = 0.25;
const STORE_PATIENCE_MS = 2000;
/** Temporal's payloads stop at 2 MB. */
const MAX_UNSTORED_BYTES = 1_500_000;

/** Makes one request to the model. Its reply is in the record before the workflow hears of it. */
export function callModel(worker: WorkerState, request: ModelRequest): Promise<ModelOutcome | Joined> {
  return supervise(worker, request, request.call, async (scope) => {
    const text = new StreamedReply(worker.run(request.tail).record, request.call);
    try {
      const outcome = await attemptModelCall(worker, request, scope, text);
      if (outcome.type === 'reply' && outcome.unstored === undefined) text.discard();
      return outcome;
    } finally {
      await text.flush();
    }
  });
}

async function attemptModelCall(
  worker: WorkerState,
  request: ModelRequest,
  scope: SupervisedCall,
  text: StreamedReply,
): Promise<ModelOutcome> {
  const { record } = worker.run(request.tail);
  let { startedAt } = scope;
  const timed = (): Timed => ({ startedAt, finishedAt: scope.clock.now() });

  const source = await unlessAborted(readSource(worker, request), scope);
  let plan = planCall(request, source, scope.remainingMs());
  if ('failure' in plan) return { type: 'failure', ...plan, ...timed() };

  scope.checkMayStart();
  const leftMs = scope.remainingMs();
  const waiting = new AbortController();
  if (request.afterWait) giveWayAtReserve(request, scope, waiting.signal);
  const passage = await passRateLimit(worker, request, { plan, scope }).finally(() => waiting.abort());
  if ('type' in passage) return { ...passage, ...timed() };
  if (request.afterWait) {
    startedAt = scope.clock.now();
    plan = withLessTime(plan, request, source, Math.min(1, scope.remainingMs() / leftMs || 0));
  }

  const sent = await sendMetered(request, { source, plan, scope, text, record, permit: passage.permit });
  const { address = plan.model.modelId, warnings = [], usage, ...outcome } = sent;
  scope.checkTime();
  if (request.prices && plan.price === undefined) {
    warnings.push(`The cost leaves out the model "${plan.model.modelId}". Add it to the agent's prices.`);
  }
  const failed = (failure: AttemptFailure): ModelOutcome => ({
    type: 'failure',
    failure: { ...failure, address },
    warnings,
    ...timed(),
  });
  if ('failure' in outcome) {
    const limits = { room: request.room, compacts: !source.isPhased && !!source.agent.compaction };
    const isOverflow = outcome.failure.kind === 'context_overflow';
    const shorter = isOverflow ? shorterOpening(plan.yielding ?? '', plan.call.prompt, limits) : undefined;
    return failed({ ...outcome.failure, usage, shorter });
  }

  const interpreting = interpretReply(outcome.reply, { request, plan, source, usage: usage! });
  const interpreted = await unlessAborted(interpreting, scope);
  warnings.push(...(interpreted.warnings ?? []));
  const reply: StoredReply = { ...interpreted, address, ...timed() };
  const problem = whyUnusable(reply, outcome.reply.cappedBy === 'budget' ? plan.affordable?.boundBy : undefined);
  if (problem) return failed({ ...problem, usage: reply.usage });

  const dropped =
    reply.purpose === 'step' &&
    droppedContextWarning(plan.model, source.conversation.latestReply, { ...request, ...outcome.reply.usage });
  if (dropped || warnings.length > 0) reply.warnings = dropped ? [...warnings, dropped] : warnings;
  if (reply.purpose === 'draft') reply.answer = await keepDraft(worker, request, { record, reply, scope });
  return storeReply(record.reply(request.call), reply, scope);
}

/**
 * Stores a reply, and returns its summary. If the reply is the final answer and the store fails or hangs, the caller
 * must still get the answer, so the whole reply is returned to the workflow, and is stored later with the log. Any
 * other reply waits for the store, since the next step has to read it.
 */
async function storeReply(
  file: JsonFile<StoredReply>,
  reply: StoredReply,
  scope: SupervisedCall,
): Promise<ModelOutcome> {
  const { answer, purpose } = reply;
  const persist = async (): Promise<ModelOutcome> =>
    summarizeReply(await retryUntilTimeUp(() => file.writeOnce(reply), scope));
  if (answer === undefined || !('output' in answer) || purpose === 'draft') return persist();

  const patience = sleep(Math.min(STORE_PATIENCE_MS, scope.callRemainingMs() / 2), undefined, { ref: false });
  const stored = await Promise.race([file.writeOnce(reply).catch(() => undefined), patience]);
  if (stored) return summarizeReply(stored);
  const whole = { isDone: answer.isDone, texts: { output: answer.output } };
  const outcome = { ...summarizeReply(reply), answer: whole, unstored: packReply(reply) };
  return Buffer.byteLength(JSON.stringify(outcome)) <= MAX_UNSTORED_BYTES ? outcome : persist();
}

async function readSource(worker: WorkerState, request: ModelRequest): Promise<CallSource> {
  const [agent, ...above] = authorsOf(worker, request.tail.runId, request.agent);
  const { run, conversation } = await worker.catchUp(request.tail);
  const context = await parseContext(agent, await run.context());
  const isPhased = above.length > 0;
  const warnAndThrow = (error: unknown): never => {
    worker.troubles.warn(request.tail.runId, `The instructions or tool descriptions of "${agent.name}" failed`, error);
    throw error;
  };
  const definition = await (isPhased
    ? draftDefinition(agent, run.record, context).catch(warnAndThrow)
    : run.definition());
  return { agent, context, conversation, definition, isPhased };
}

interface Sending {
  source: CallSource;
  plan: CallPlan;
  scope: SupervisedCall;
  text: StreamedReply;
}

/**
 * Sends the request, and tells the rate limit what it used however it ends. The `usage` that is returned is the
 * provider's count. Where there is none, a run with prices or a budget gets an estimate, or its cost would be too low.
 */
async function sendMetered(
  request: ModelRequest,
  { record, permit, ...sending }: Sending & { record: RunRecord; permit?: Permit },
): Promise<ReplyOutcome & { usage?: Usage }> {
  const { plan, scope } = sending;
  const meter = new CallMeter(plan, isMetered(request) ? record.usageSoFar(request.call) : undefined);
  let usageNow = (): Usage | undefined => meter.estimate();
  scope.noteSent({ ...request.afterWait, usage: () => (isMetered(request) ? usageNow() : undefined) });

  const outcome = await streamWithinLimits(request, sending, meter).catch((error: unknown) => {
    meter.stopAt(usageNow());
    permit?.release({ usage: usageNow() });
    throw error;
  });
  const failure = 'failure' in outcome ? outcome.failure : undefined;
  const providerUsage = 'reply' in outcome ? outcome.reply.usage : failure?.usage;
  const isBilled = providerUsage !== undefined || outcome.isBilled;
  const used = providerUsage?.totalTokens
    ? withCost(providerUsage, plan.price)
    : isBilled
      ? meter.estimate()
      : undefined;
  usageNow = () => used;
  if (failure) meter.stopAt(used);
  else meter.stop();
  permit?.release({ usage: used, refusal: failure?.isRateLimited && failure });
  return { ...outcome, usage: isMetered(request) ? used : providerUsage };
}

async function streamWithinLimits(
  request: ModelRequest,
  { source, plan, scope, text }: Sending,
  meter: CallMeter,
): Promise<ReplyOutcome> {
  const streaming = new AbortController();
  const noteContent = giveWayAtReserve(request, scope, streaming.signal);
  try {
    return await streamReply({
      model: plan.model,
      call: plan.call,
      workarounds: request.workarounds,
      outputBudget: plan.affordable?.tokens,
      abortSignal: scope.abortSignal,
      clock: scope.clock,
      ...contentLimitsOf(source.agent),
      onReasoning: reportReasoning(request, scope, streaming.signal),
      onReasoningText: (piece) => text.addReasoning(piece),
      onOutput: (piece) => meter.addOutput(piece),
      onContent(piece) {
        if (request.purpose !== 'compaction') text.add(piece);
        scope.reportProgress();
        noteContent(piece);
      },
    });
  } finally {
    streaming.abort();
  }
}

/**
 * Cuts an ordinary model call at the reserve, unless it is streaming text that may be the answer. Text can also be a
 * preface to tool calls, so the call is cut as soon as any other content comes. Returns a function to call with each
 * piece of content.
 */
function giveWayAtReserve(
  { purpose }: ModelRequest,
  { clock, bounds, giveWay }: SupervisedCall,
  until: AbortSignal,
): (text: string) => void {
  if (bounds().yieldAt === undefined) return () => {};
  let answeringAt = -Infinity;

  function endsAt(): number {
    const { limit, yieldAt = limit } = bounds();
    return Math.max(yieldAt!, answeringAt + STALL_SHARE * (limit! - yieldAt!));
  }

  async function watch(): Promise<void> {
    while (clock.now() < endsAt()) await clock.alarm(endsAt() - clock.now(), until);
    giveWay();
  }
  watch().catch(() => {});

  return (text) => {
    answeringAt = text !== '' && purpose === 'step' ? clock.now() : -Infinity;
    if (clock.now() >= endsAt()) giveWay();
  };
}

/**
 * A model may reason for minutes and send nothing, and an idle timeout would then end a healthy run. So an open block
 * of reasoning counts as progress. Returns the function that is to be told when one opens and closes.
 */
function reportReasoning(request: ModelRequest, scope: SupervisedCall, until: AbortSignal): (isOpen: boolean) => void {
  let isReasoning: boolean | undefined;
  return (isOpen) => {
    const isFirst = isReasoning === undefined;
    isReasoning = isOpen;
    if (isFirst) reportProgressWhile(() => isReasoning!, request, scope, until);
  };
}

/**
 * Why a reply cannot be used, or `undefined` if it can. A draft must be a whole answer, and a turn with tools off must
 * have text. `exhausted` is set if the token or cost budget cut the reply short: its tool calls are then incomplete,
 * and nothing is left to ask again with.
 */
function whyUnusable(
  reply: StoredReply,
  exhausted: Exhausted | undefined,
): Pick<AttemptFailure, 'kind' | 'message'> | undefined {
  const { purpose, unfinished, answer } = reply;
  if (exhausted && !unfinished) return { kind: exhausted, message: 'The budget ran out in mid-reply.' };
  if (purpose === 'step') return undefined;
  if (textOf(reply).trim() === '' || reply.toolCalls.length > 0 || unfinished?.why === 'pause') {
    return { kind: 'empty', message: 'The model wrote no answer in a turn with tools off.' };
  }
  if (purpose !== 'draft') return undefined;
  if (unfinished) return { kind: 'permanent', message: 'The draft ran into a limit on its length.' };
  return answer && 'problem' in answer ? { kind: 'permanent', message: answer.problem } : undefined;
}

/** Passes a draft through the agent's `report`, stores the result and returns it. */
async function keepDraft(
  worker: WorkerState,
  { agent }: ModelRequest,
  { record, reply, scope }: { record: RunRecord; reply: StoredReply; scope: SupervisedCall },
): Promise<StoredReply['answer']> {
  const written = (reply.answer as { output: unknown }).output;
  const { output, warnings } = await retryUntilTimeUp(
    () => reportDraft(record, authorsOf(worker, record.runId, agent), written, reply.finishedAt),
    scope,
  );
  if (warnings.length > 0) reply.warnings = [...(reply.warnings ?? []), ...warnings];
  await retryUntilTimeUp(() => record.draft().replace({ output }), scope);
  return { output, isDone: true };
}
