import type { Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.ts';
import { parseContext } from '../agent/run-context.ts';
import { HOST_QUEUE, RUN_WORKFLOW } from '../contract/names.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { readSummary } from '../store/run-summary.ts';
import type { Store } from '../store/store.ts';
import { NOTHING_SHOWN } from './chat/shown-calls.ts';
import type { ChatStart } from './chat/start-chat.ts';
import { RunStateError, takenId } from './run-errors.ts';
import { RunHandle } from './run-handle.ts';
import { memoOf } from './run-description.ts';
import { prepareRun, type RunOptions } from './run-options.ts';
import { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';

/**
 * If a worker dies in the middle of a workflow task, the run stalls for this long. Temporal's default of 10 s is twice
 * what a death in the middle of a call costs.
 */
const WORKFLOW_TASK_TIMEOUT_MS = 4000;

const TRACEPARENT = /^[\da-f]{2}-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})(?:-|$)/;

interface Destination {
  client: Client;
  store: Store;
  taskQueue: string;
  /**
   * For a host's own task queue: a client on the connection of its worker. Temporal puts the first workflow task in its
   * reply to such a client, which saves a round with the server.
   */
  workerClient?: Client;
}

/** How a host, or a client with no worker, starts a run or attaches to one. */
interface Starter<Output> extends Pick<Destination, 'client' | 'store'> {
  startNew(this: void, chat: ChatStart | undefined): Promise<RunHandle<Output>>;
  attach(this: void, id: string): Promise<RunHandle<Output>>;
}

/**
 * Returns the run that a call of `start` asks for. That is a new one, unless the messages answer a run's request for
 * approval, or `ifExists` asks for the run that has the id.
 */
export async function startOrJoin<Output>(
  agent: Agent<Output> | string,
  options: RunOptions,
  { client, store, startNew, attach }: Starter<Output>,
): Promise<RunHandle<Output>> {
  const name = typeof agent === 'string' ? agent : agent.name;
  const sourceOf = (id: string): RunSource => new RunSource(client, store, id);

  async function startFromMessages(): Promise<RunHandle<Output>> {
    const other = (['prompt', 'resume'] as const).find((option) => options[option] != null);
    if (other) throw invalidInput(`A run has both messages and ${other}. Keep messages, and end them with the user's.`);
    const chats = await import('./chat/start-chat.ts');
    const given = await chats.readConversation(
      options.messages,
      typeof agent === 'string' ? undefined : (agent as Agent),
    );
    const waiting = await chats.answerApprovals<Output>(given, { agent: name, sourceOf, attach });
    if (waiting) return waiting;
    const run = await startNew(chats.prepareChat(given));
    chats.cancelPassedOver(given, sourceOf).catch(() => {});
    return given.endsInReply ? new RunHandle(sourceOf(run.id), NOTHING_SHOWN) : run;
  }

  try {
    return await (options?.messages == null ? startNew(undefined) : startFromMessages());
  } catch (error) {
    // With `'attach'`, invalid input leads to the existing run too: a request that is delivered a second time may name
    // a deadline that has since passed.
    const { id, ifExists } = options;
    const isRefusal = error instanceof TimeboxError && (error.code === 'run_state' || error.code === 'invalid_input');
    if (ifExists !== 'attach' || !isRefusal || typeof id !== 'string' || id === '') throw error;
    const owner = await agentOf(sourceOf(id));
    if (owner === undefined) throw error;
    if (owner !== name) throw invalidInput(`Run ${quote(id)} belongs to agent "${owner}". Use another id.`);
    return attach(id);
  }
}

/** Returns `undefined` if there is no such run. */
async function agentOf(source: RunSource): Promise<string | undefined> {
  const description = await source.describe();
  return description ? memoOf(description).agent : (await readSummary(source.record))?.state.agent;
}

/** Checks a run's options, its context and its id, and starts its workflow. */
export async function startRun<Output>(
  agent: Agent<Output> | string,
  options: RunOptions,
  { client, store, taskQueue, workerClient }: Destination,
  chat?: ChatStart,
): Promise<RunHandle<Output>> {
  const name = typeof agent === 'string' ? agent : agent.name;
  const prepared = prepareRun(name, options, chat);
  const { id } = prepared;
  const isInherited = options.resume != null && options.context == null;
  if (typeof agent !== 'string' && !isInherited) await parseContext(agent as Agent, options.context ?? undefined);
  const source = new RunSource(client, store, id);

  const resumed = options.resume == null ? undefined : await source.sibling(options.resume).status();
  if (resumed?.status === 'running') {
    throw new RunStateError(`Run ${quote(options.resume)} is still running. Extend it, or finish or cancel it first.`);
  }
  const { input, memo } = resumed
    ? prepareRun(name, { ...options, id, labels: options.labels ?? resumed.labels })
    : prepared;
  // Temporal forgets an id after its retention period, but the record stays, so the id is checked there too.
  if (options.id !== undefined && (await source.record.readHeader())) throw takenId(id);
  await chat?.store(source.record);
  // These are not in the input, since a worker of an earlier release refuses a field there that it does not know.
  const origin = { isHosted: HOST_QUEUE.test(taskQueue) || undefined, traceparent: await traceparentOf(options) };
  await (workerClient ?? client).workflow
    .start(RUN_WORKFLOW, {
      workflowId: id,
      taskQueue,
      args: (origin.isHosted ?? origin.traceparent) ? [input, origin] : [input],
      requestEagerStart: workerClient !== undefined,
      workflowTaskTimeout: WORKFLOW_TASK_TIMEOUT_MS,
      memo,
      workflowIdReusePolicy: 'REJECT_DUPLICATE',
    })
    .catch((error: unknown) =>
      Promise.reject(isTemporalError(error, 'WorkflowExecutionAlreadyStartedError') ? takenId(id) : error),
    );
  source.noteStarted(memo);
  return new RunHandle(source);
}

/** A `traceparent` that is malformed is ignored, as the W3C standard asks: it often comes from a stranger's request. */
async function traceparentOf({ traceparent }: RunOptions): Promise<string | undefined> {
  const { isSpanContextValid, trace } = await import('@opentelemetry/api');
  const [, traceId = '', spanId = '', flags = ''] = TRACEPARENT.exec(String(traceparent).trim()) ?? [];
  const given = { traceId, spanId, traceFlags: Number.parseInt(flags, 16) };
  const span = [given, trace.getActiveSpan()?.spanContext()].find((each) => each && isSpanContextValid(each));
  return span && `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`;
}
