import { isSpanContextValid, trace } from '@opentelemetry/api';
import { WorkflowExecutionAlreadyStartedError, type Client } from '@temporalio/client';
import type { Agent } from '../agent/agent.ts';
import { parseContext } from '../agent/run-context.ts';
import { HOST_QUEUE, RUN_WORKFLOW } from '../contract/names.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { readSummary } from '../store/run-summary.ts';
import type { Store } from '../store/store.ts';
import { RunStateError, takenId } from './run-errors.ts';
import { RunHandle } from './run-handle.ts';
import { memoOf } from './run-description.ts';
import { prepareRun, type RunOptions } from './run-options.ts';
import { RunSource } from './run-source.ts';

/** What a worker's death in the middle of a workflow task costs. Temporal's default is 10 s, twice that of a death in a call. */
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

/**
 * Takes the error of a start, and returns if the caller is to have the run that exists instead. A taken id is not the
 * only such error: a request that is delivered again may also name a deadline that has since passed.
 */
export async function throwUnlessToAttach(
  error: unknown,
  { agent, options, client, store }: { agent: string; options: RunOptions; client: Client; store: Store },
): Promise<void> {
  const { id, ifExists } = options;
  const isRefusal = error instanceof TimeboxError && (error.code === 'run_state' || error.code === 'invalid_input');
  if (ifExists !== 'attach' || !isRefusal || typeof id !== 'string' || id === '') throw error;
  const source = new RunSource(client, store, id);
  const description = await source.describe();
  const owner = description ? memoOf(description).agent : (await readSummary(source.record))?.state.agent;
  if (owner === undefined) throw error;
  if (owner !== agent) throw invalidInput(`Run ${quote(id)} belongs to agent "${owner}". Use another id.`);
}

/** Checks a run's options, its context and its id, and starts its workflow. */
export async function startRun<Output>(
  agent: Agent<Output> | string,
  options: RunOptions,
  { client, store, taskQueue, workerClient }: Destination,
): Promise<RunHandle<Output>> {
  const name = typeof agent === 'string' ? agent : agent.name;
  const prepared = prepareRun(name, options);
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
  // The record outlives Temporal's memory of an id.
  if (options.id !== undefined && (await source.record.readHeader())) throw takenId(id);
  // These are not in the input, since a worker of an earlier release refuses a field there that it does not know.
  const origin = { isHosted: HOST_QUEUE.test(taskQueue) || undefined, traceparent: traceparentOf(options) };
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
      Promise.reject(error instanceof WorkflowExecutionAlreadyStartedError ? takenId(id) : error),
    );
  source.noteStarted(memo);
  return new RunHandle(source);
}

/** A `traceparent` that is malformed is ignored, as the W3C standard asks: it often comes from a stranger's request. */
function traceparentOf({ traceparent }: RunOptions): string | undefined {
  const [, traceId = '', spanId = '', flags = ''] = TRACEPARENT.exec(String(traceparent).trim()) ?? [];
  const given = { traceId, spanId, traceFlags: Number.parseInt(flags, 16) };
  const span = [given, trace.getActiveSpan()?.spanContext()].find((each) => each && isSpanContextValid(each));
  return span && `00-${span.traceId}-${span.spanId}-0${span.traceFlags & 1}`;
}
