import { createHash } from 'node:crypto';
import { maxToolOutputLengthOf } from '../src/agent/agent-limits.ts';
import { outputText } from '../src/agent/message-text.ts';
import { prepareCall } from '../src/agent/agent-tools.ts';
import { parseContext } from '../src/agent/run-context.ts';
import type { Tool, ToolContext } from '../src/agent/agent.ts';
import type { Joined, ToolOutcome, ToolRequest } from '../src/contract/activities.ts';
import { estimateTokens, head, messageOf, quote } from '../src/core/text.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { noteRemovedFromOutput, redact, redactJson, removedFromOutput } from '../src/models/redact.ts';
import { toStoredOutput } from '../src/models/stored-output.ts';
import type { Artifacts } from '../src/store/artifacts.ts';
import type { StepCall } from '../src/store/conversation.ts';
import type { StoredResult, Unread } from '../src/store/record-entries.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import type { SupervisedCall } from './call.ts';
import { claimAttempt } from './claims.ts';
import { redactArtifact, removalWarning } from './save-artifact.ts';
import { retryUntilTimeUp, supervise, unlessAborted } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

const MAX_ARTIFACT_WARNINGS = 5;
/**
 * After a delay this long, another worker may have been given the call. It is well under the usual heartbeat timeout.
 */
const HELD_UP_MS = 1000;
/**
 * The longest return value, as JSON, that is kept beside what `toModelOutput` made of it. For a longer one, a chat
 * shows what the model was given.
 */
const MAX_RETURNED_LENGTH = 8_000_000;

/** Makes one attempt at a tool call. Its result is in the record before the workflow hears of it. */
export function runTool(worker: WorkerState, request: ToolRequest): Promise<ToolOutcome | Joined> {
  const { tail, id } = request;
  return supervise(worker, request, id, async (scope): Promise<ToolOutcome> => {
    const agent = worker.agent(tail.runId, request.agent);
    const { run, conversation } = await unlessAborted(worker.catchUp(tail), scope);
    const { record } = run;
    const context = await parseContext(agent, await unlessAborted(run.context(), scope));
    const call = conversation.call(id);
    if (call === undefined || call.result) throw new Error(`Call ${id} ended before the worker started it.`);
    scope.toolName = call.name;
    // A worker that was only paused may have stored its result since the workflow looked.
    const late = request.attempt > 1 && (await unlessAborted(record.result(id).read(), scope));
    if (late) return summarizeResult(late);

    const page = { artifacts: record.artifacts, length: maxToolOutputLengthOf(agent) };
    const artifactWarnings = new Set<string>();
    const warnNow = worker.troubles.warningSender(tail.runId);
    // The warning is also sent at once. If the call is cut, its artifacts stay, but it has no result to carry the
    // warning.
    const onArtifactChanged = (warning: string): void => {
      artifactWarnings.add(warning);
      warnNow(warning);
    };
    const execute = async (): Promise<Executed> => {
      const prepared = await unlessAborted(prepareCall(agent, call), scope);
      if ('problem' in prepared) return failedWith(prepared.problem, prepared.warning);
      scope.checkMayStart();
      await claimAttempt(record, request, scope);
      // If this worker was paused after it wrote its claim, another worker may have run an idempotent tool since.
      const wasHeldUp = prepared.tool.idempotent && scope.clock.now() - scope.startedAt > HELD_UP_MS;
      const done = wasHeldUp && (await retryUntilTimeUp(() => record.result(id).read(), scope));
      if (done) return done;
      scope.checkTime();
      const messages = conversation.beforeReply();
      const given = {
        ...toolContext(record, request, call, scope, onArtifactChanged),
        context,
        experimental_context: context,
        get messages() {
          return messages();
        },
      };
      return unlessAborted(executeTool({ ...prepared, name: call.name }, given, page.length), scope);
    };

    const executed = call.readsOn ?? (await execute());
    scope.checkTime();
    const finishedAt = scope.clock.now();
    const warnings = [
      'warning' in executed ? executed.warning : undefined,
      removalWarning(removedFromOutput(), `the output of tool ${quote(call.name)}`),
      ...[...artifactWarnings].slice(0, MAX_ARTIFACT_WARNINGS),
    ].filter((warning) => warning !== undefined);
    const stored = await retryUntilTimeUp(async () => {
      const result = 'artifact' in executed ? await nextPageOf(executed, page) : await firstPageOf(executed, id, page);
      return record
        .result(id)
        .writeOnce({ ...result, ...(warnings.length > 0 && { warnings }), startedAt: scope.startedAt, finishedAt });
    }, scope);
    return summarizeResult(stored);
  });
}

/** What the workflow needs to know of a result. */
export function summarizeResult({ state, output, warnings, startedAt, finishedAt }: StoredResult): ToolOutcome {
  return { type: state, tokens: estimateTokens(outputText(output)), warnings, startedAt, finishedAt };
}

function toolContext(
  record: RunRecord,
  { tail, id, rootId }: ToolRequest,
  { toolCallId, name: toolName }: StepCall,
  scope: SupervisedCall,
  onArtifactChanged: (warning: string) => void,
): Omit<ToolContext, 'messages' | 'context'> {
  const { abortSignal, clock, remainingMs, callRemainingMs, reportProgress } = scope;
  const { artifacts } = rootId === undefined ? record : record.sibling(rootId);
  return {
    abortSignal,
    runId: tail.runId,
    artifacts: { list: () => artifacts.list(), read: (name) => artifacts.read(name) },
    toolCallId,
    idempotencyKey: createHash('sha256').update(`${id} ${tail.startedAt} ${tail.runId}`).digest('hex').slice(0, 32),
    remainingMs,
    callRemainingMs,
    reportProgress,
    sleep: (ms) => clock.sleep(ms, abortSignal),
    async saveArtifact(name, data) {
      const { safe, warning } = redactArtifact(name, data, `tool ${quote(toolName)}`);
      if (warning) onArtifactChanged(warning);
      await retryUntilTimeUp(() => artifacts.save(name, safe), scope);
    },
  };
}

type Executed = Pick<StoredResult, 'state' | 'output' | 'returned'> & { warning?: string };

/** Runs a tool and turns what it gives, or throws, into a result as the AI SDK would. It never rejects. */
async function executeTool(
  { name, tool, input }: { name: string; tool: Tool; input: unknown },
  context: ToolContext,
  pageLength: number,
): Promise<Executed> {
  let value: unknown;
  try {
    value = await lastValue(await tool.execute!(input, context), context.abortSignal);
  } catch (error) {
    return failedWith(messageOf(error ?? 'unknown error') || 'The tool failed and gave no reason.');
  }

  try {
    const output = toStoredOutput(
      tool.toModelOutput
        ? await tool.toModelOutput({ toolCallId: context.toolCallId, input: input as never, output: value })
        : { type: typeof value === 'string' ? 'text' : 'json', value },
      pageLength,
    );
    if (output.type.startsWith('error')) return { state: 'failed', output };
    const pagedAs = typeof value === 'string' ? 'text' : 'json';
    return { state: 'succeeded', output, returned: tool.toModelOutput ? keptValue(value) : { pagedAs } };
  } catch (error) {
    const why = messageOf(error);
    // The model must not conclude that the call had no effect.
    return failedWith(
      `The tool ran, but its result cannot be given: ${why}`,
      `The result of tool ${quote(name)}${tool.toModelOutput ? ', or its toModelOutput,' : ''} could not be used: ${why}`,
    );
  }
}

/**
 * The tool's return value, for a chat to show. A tool may have `toModelOutput` exactly because the value is huge or is
 * not JSON, so such a value is left out and the call does not fail.
 */
function keptValue(given: unknown): StoredResult['returned'] {
  try {
    const value = redactJson(given) ?? null;
    return JSON.stringify(value).length <= MAX_RETURNED_LENGTH ? { value } : { isOmitted: true };
  } catch {
    return { isOmitted: true };
  }
}

function failedWith(message: string, warning?: string): Executed {
  const value = redact(message.toWellFormed(), noteRemovedFromOutput);
  return { state: 'failed', output: { type: 'error-text', value }, warning: warning && failureMessage(warning) };
}

async function lastValue(value: unknown, abortSignal: AbortSignal): Promise<unknown> {
  if (typeof value !== 'object' || value === null || !(Symbol.asyncIterator in value)) return value;
  let last: unknown;
  for await (const item of value as AsyncIterable<unknown>) {
    abortSignal.throwIfAborted();
    last = item;
  }
  return last;
}

type Page = Omit<StoredResult, 'startedAt' | 'finishedAt'>;

interface Paging {
  artifacts: Artifacts;
  /** In characters. */
  length: number;
}

/**
 * Returns an output whole if it is short enough for the model. Otherwise saves it as an artifact, and returns its first
 * page. The model reads the next page by repeating the call, so Timebox need not add a tool of its own to the agent's.
 */
async function firstPageOf({ state, output, returned }: Executed, id: string, paging: Paging): Promise<Page> {
  const text = outputText(output);
  if (text.length <= paging.length) return { state, output, ...(returned && !('pagedAs' in returned) && { returned }) };

  const artifact = `outputs/${id}.txt`;
  await paging.artifacts.save(artifact, text);
  const { value, unread } = pageOf(text, { artifact, offset: 0 }, paging);
  if (output.type === 'content') {
    const media = output.value.filter((part) => part.type !== 'text');
    return { state, output: { type: 'content', value: [{ type: 'text', text: value }, ...media] }, unread, returned };
  }
  return { state, output: { type: state === 'failed' ? 'error-text' : 'text', value }, unread, returned };
}

async function nextPageOf(from: Unread, paging: Paging): Promise<Page> {
  const text = Buffer.from((await paging.artifacts.read(from.artifact)) ?? []).toString();
  const { value, unread } = pageOf(text, from, paging);
  return { state: 'succeeded', output: { type: 'text', value }, unread, returned: { isOmitted: true } };
}

function pageOf(text: string, { artifact, offset }: Unread, { length }: Paging): { value: string; unread?: Unread } {
  const page = head(text.slice(offset), length);
  const end = offset + page.length;
  const place = `Characters ${offset + 1} to ${end} of ${text.length}.`;
  if (end >= text.length) return { value: `${page}\n\n[${place} This is the end.]` };
  const how = 'To read on, make exactly the same call in your next turn. The tool will not run again.';
  return { value: `${page}\n\n[${place} ${how}]`, unread: { artifact, offset: end } };
}
