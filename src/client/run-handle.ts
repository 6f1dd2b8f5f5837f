import type { ModelMessage } from '@ai-sdk/provider-utils';
import { HOOK_NAMES, type HookName, type HookOutcome } from '../agent/hooks.ts';
import { CONTROL } from '../contract/names.ts';
import type { Control } from '../core/control.ts';
import type { Duration } from '../core/duration.ts';
import { TimeboxError } from '../core/errors.ts';
import type { RunResult, RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { readTranscript } from '../store/read-run.ts';
import { areHooksHeldUp, awaitHooks } from './after-run.ts';
import { awaitResult } from './await-result.ts';
import { parseApprovalId } from './chat/approval-ids.ts';
import type { AlreadyShown } from './chat/shown-calls.ts';
import type { UIMessage } from './chat/ui-message.ts';
import {
  readUIMessages,
  toUIMessageStream,
  toUIMessageStreamResponse,
  type Chat,
  type UIMessagesOptions,
  type UIStreamOptions,
} from './chat/ui-stream.ts';
import { followEvents, type FollowOptions, type RunEvent } from './follow-events.ts';
import { ownerOf, statusWithChildren } from './child-runs.ts';
import { isOpen } from './run-description.ts';
import { runErrorOf, RunStateError } from './run-errors.ts';
import { instantText } from './run-options.ts';
import type { RunSource } from './run-source.ts';
import { isTemporalError } from './temporal-errors.ts';

/**
 * A handle on a run, which works from any process. Reading the run needs no worker and no server. A control, such as
 * `extend`, needs both, and throws `RunStateError` once the run has ended.
 */
export class RunHandle<Output = string> {
  /** The run's id, which is also its workflow id. */
  readonly id: string;
  readonly #source: RunSource;
  readonly #chat: Chat;

  constructor(source: RunSource, shown?: AlreadyShown) {
    this.id = source.runId;
    this.#source = source;
    this.#chat = { source, shown };
  }

  /** Where the run stands now. */
  async status(): Promise<RunStatus<Output>> {
    return (await statusWithChildren(this.#source)) as RunStatus<Output>;
  }

  /** Time to the deadline, or `null` without one. It stops counting when the run ends. */
  async remainingMs(): Promise<number | null> {
    return (await this.#source.status()).remainingMs;
  }

  /**
   * Waits for the run's end, and resolves however it ends. If the deadline passes with no worker or no server, the
   * result is read from the record and is `provisional`.
   */
  async result(): Promise<RunResult<Output>> {
    return (await awaitResult(this.#source)) as RunResult<Output>;
  }

  /**
   * Waits for the answer.
   *
   * @throws AgentDeadlineExceededError after a cutoff, and AgentRunError after any other ending with no answer.
   */
  async output(): Promise<Output> {
    const result = await this.result();
    if (result.status !== 'completed') throw runErrorOf(result);
    return result.output as Output;
  }

  /** The run's events and streamed text, as they happen, up to `run_ended` or until `signal` aborts. */
  events(options: FollowOptions = {}): AsyncGenerator<RunEvent, void> {
    return followEvents(this.#source, options);
  }

  /**
   * The run as one assistant message in the AI SDK's UI message protocol, from its start, for `useChat`. A client that
   * goes away does not stop the run.
   */
  toUIMessageStreamResponse<Message = UIMessage>(options: UIStreamOptions<Message> & ResponseInit = {}): Response {
    return toUIMessageStreamResponse(this.#chat, options);
  }

  /** The chunks of that response, for the AI SDK's `writer.merge` or `pipeUIMessageStreamToResponse`. */
  toUIMessageStream<Message = UIMessage>(options: UIStreamOptions<Message> = {}): ReadableStream<any> {
    return toUIMessageStream(this.#chat, options);
  }

  /**
   * Waits until the run ends or stops for an approval. Returns the UI messages that it started from, and then its
   * reply.
   */
  async uiMessages<Message = UIMessage>(options: UIMessagesOptions<Message> = {}): Promise<Message[]> {
    return (await readUIMessages(this.#chat, options)).messages;
  }

  /** The conversation so far, as AI SDK messages. Once the run is over, every tool call in it has its result. */
  async transcript(): Promise<ModelMessage[]> {
    const seen = await this.#source.describeIfReachable();
    const { record } = this.#source;
    if (seen !== 'unreachable' && seen?.status.name === 'COMPLETED' && !(await record.readHeader())) {
      const message = `The record of run ${quote(this.id)} is not in ${record.folder.store.location}. Use its workers' store.`;
      throw new TimeboxError('record_not_visible', message);
    }
    return (await readTranscript(record, await this.#source.log(seen))) as ModelMessage[];
  }

  /** The names of the files that the run has saved. */
  async artifacts(): Promise<string[]> {
    return (await this.#source.requireRecord()).artifacts.list();
  }

  /** The bytes of one of `artifacts()`. */
  async readArtifact(name: string): Promise<Uint8Array> {
    const data = await this.#source.record.artifacts.read(name);
    if (data) return data;
    throw new TimeboxError(
      'unknown_artifact',
      `Run ${quote(this.id)} has no artifact ${quote(name)}. List its artifacts to see their names.`,
    );
  }

  /**
   * Asks the run to end as `cancelled`, keeping its work. That takes effect once a worker sees it.
   *
   * @throws RunStateError if the run has ended.
   */
  async cancel(): Promise<void> {
    await whileOpen(this.#source, () => this.#source.client.workflow.getHandle(this.id).cancel());
  }

  /** Moves the deadline by a duration, which may be negative, as `'-5m'`. Children follow. */
  extend(by: Duration): Promise<RunStatus<Output>> {
    return this.#control({ type: 'extend', by });
  }

  /** Moves the deadline to an instant, or gives one to a run that has none. */
  setDeadline(deadline: Date | string): Promise<RunStatus<Output>> {
    return this.#control({ type: 'set_deadline', deadline: instantText(deadline) });
  }

  /** Adds a message of the user's before the next model call. */
  say(text: string): Promise<RunStatus<Output>> {
    return this.#control({ type: 'say', text });
  }

  /** Cuts the work in flight, and has the model answer now with tools off. */
  finish(): Promise<RunStatus<Output>> {
    return this.#control({ type: 'finish' });
  }

  /** Lets one of the status's `approvals` run. */
  async approve(callId: string): Promise<void> {
    const { owner, call } = this.#findApproval(callId);
    await this.#control({ type: 'approve', call }, owner);
  }

  /** Refuses one of the status's `approvals`. The model is told, with the reason. */
  async deny(callId: string, reason?: string): Promise<void> {
    const { owner, call } = this.#findApproval(callId);
    await this.#control({ type: 'deny', call, reason }, owner);
  }

  /** How the agent's hooks went, so far. With `wait`, once the run has ended and they are over. */
  async hooks(options: { wait?: boolean } = {}): Promise<Partial<Record<HookName, HookOutcome>>> {
    if (options.wait && !areHooksHeldUp(await this.result())) await awaitHooks(this.#source);
    const outcomes = await Promise.all(
      HOOK_NAMES.map(async (name) => [name, await this.#source.record.hook(name).read()]),
    );
    return Object.fromEntries(outcomes.filter(([, outcome]) => outcome));
  }

  /** Finds the run and the call that an approval's id names. The id may come from a status or from a UI message. */
  #findApproval(id: string): ReturnType<typeof ownerOf> {
    const target = parseApprovalId(id);
    return ownerOf(this.#source, target?.runId === this.id ? target.call : id);
  }

  #control(control: Control, source: RunSource = this.#source): Promise<RunStatus<Output>> {
    return whileOpen(source, () => sendControl(source, control)) as Promise<RunStatus<Output>>;
  }
}

/** How long a control waits for a worker. It is long enough for a dead worker's runs to pass to a live one. */
const UPDATE_TIMEOUT_MS = 15_000;

/** Sends a control as a workflow update, and returns the run's status just after it. */
async function sendControl({ client, runId }: RunSource, control: Control): Promise<RunStatus<unknown>> {
  try {
    return await client.withDeadline(Date.now() + UPDATE_TIMEOUT_MS, () =>
      client.workflow.getHandle(runId).executeUpdate<RunStatus<unknown>, [Control]>(CONTROL, { args: [control] }),
    );
  } catch (error) {
    if (isTemporalError(error, 'WorkflowUpdateRPCTimeoutOrCancelledError')) {
      const message = `No worker answered for run ${quote(runId)}. Attach to it or start one, then check its status: the request may yet apply.`;
      throw new TimeboxError('worker_unavailable', message);
    }
    if (!(isTemporalError(error, 'WorkflowUpdateFailedError') && isTemporalError(error.cause, 'ApplicationFailure')))
      throw error;
    const { type, message } = error.cause;
    throw type === 'invalid_input' ? new TimeboxError(type, message) : new RunStateError(message);
  }
}

/** Sends something to a live run. Throws `RunStateError` if the run has ended, even as it is being sent. */
async function whileOpen<Value>(source: RunSource, send: () => Promise<Value>): Promise<Value> {
  try {
    if (isOpen(await source.describe())) return await send();
  } catch (error) {
    if (!isTemporalError(error, 'WorkflowNotFoundError')) throw error;
  }
  const { status } = await source.status();
  throw new RunStateError(`Run ${quote(source.runId)} has already ended (${status}). Resume it, or start a new run.`);
}
