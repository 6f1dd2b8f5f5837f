import type { Agent } from '../agent/agent.ts';
import { parseContext } from '../agent/run-context.ts';
import { hasPassed, resolveDeadline } from '../core/budget.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { BatchPass, type BatchRunner } from './batch-pass.ts';
import { BatchRecord, type BatchPlan } from './batch-record.ts';
import type { BatchRequest, BatchTask } from './batch-request.ts';
import type { BatchResult, Outcome } from './batch-result.ts';

/** Where a batch stands, as this process sees it. Instants are ISO strings. */
export interface BatchStatus {
  id: string;
  /** When the batch began. This and `deadline` do not change when a later call carries the batch on. */
  startedAt: string;
  deadline: string | null;
  /** How many inputs there are. */
  total: number;
  /** How many results have come, those from before this call included. */
  ended: number;
  running: number;
  /** What this call found: no such batch, one to carry on, or one that was over, whose results it gives again. */
  found: 'nothing' | 'unfinished' | 'ended';
  /** How many inputs had their result before this call, and are not run again. */
  endedBefore: number;
}

interface OpenedPass {
  record: BatchRecord;
  progress: Awaited<ReturnType<BatchRecord['readProgress']>>;
  found: BatchStatus['found'];
}

/**
 * Many inputs under one deadline. Runs start as soon as the batch is created, whether or not anyone reads it. Iterate
 * it for the results in the order in which they end, or await `results()` for all of them.
 */
export class Batch<Output = string> implements AsyncIterable<BatchResult<Output>> {
  /** Every run of the batch has it as its label `batch`. */
  readonly id: string;
  readonly #request: BatchRequest;
  readonly #results: BatchResult<Output>[] = [];
  readonly #opened: Promise<OpenedPass & { pass: BatchPass }>;
  readonly #done: Promise<void>;
  /** Wakes the iterators that wait for the next result. */
  readonly #waiters: (() => void)[] = [];
  #pass?: BatchPass;
  #isStopped = false;
  #isDone = false;

  constructor(runner: BatchRunner, request: BatchRequest) {
    this.id = request.id;
    this.#request = request;
    this.#opened = this.#open(runner);
    const working = this.#opened.then(({ pass, progress }) =>
      pass.run(progress, (index, outcome) => this.#add(index, outcome)),
    );
    this.#done = unlessAborted(working, runner.closed).finally(() => {
      this.#isDone = true;
      this.stop();
      this.#wakeWaiters();
    });
    // A failure is thrown to whoever reads the batch, and must not be an unhandled rejection until then.
    this.#done.catch(() => {});
  }

  /** Yields every result once, from the first. Leaving the loop early stops the batch, as `stop()` does. */
  async *[Symbol.asyncIterator](): AsyncGenerator<BatchResult<Output>, void> {
    try {
      for (let next = 0; ; next++) {
        while (next === this.#results.length && !this.#isDone) await new Promise<void>((go) => this.#waiters.push(go));
        if (next === this.#results.length) return await this.#done;
        yield this.#results[next]!;
      }
    } finally {
      this.stop();
    }
  }

  /** Waits for the end, and returns one result for each input, in the order of the inputs. */
  async results(): Promise<BatchResult<Output>[]> {
    await this.#done;
    return this.#results.toSorted((a, b) => a.index - b.index);
  }

  /** Where the batch stands now. */
  async status(): Promise<BatchStatus> {
    const { record, progress, found, pass } = await this.#opened;
    const { startedAt, deadline } = record.plan;
    return {
      id: this.id,
      startedAt: new Date(startedAt).toISOString(),
      deadline: deadline === null ? null : new Date(deadline).toISOString(),
      total: this.#request.tasks.length,
      ended: this.#results.length,
      running: pass.running,
      found,
      endedBefore: progress.ended.size,
    };
  }

  /**
   * Starts no more runs. Those in flight go on to their ends, and the other inputs end as `stopped`. The same call
   * carries the batch on later.
   */
  stop(): void {
    this.#isStopped = true;
    this.#pass?.stop();
  }

  /** Stops the batch, and cancels the runs in flight. The same call carries it on later, from their work. */
  async cancel(): Promise<void> {
    this.stop();
    await (await this.#opened).pass.cancel();
  }

  async #open(runner: BatchRunner): Promise<OpenedPass & { pass: BatchPass }> {
    const { agent, tasks } = this.#request;
    const request = { ...this.#request, tasks: await Promise.all(tasks.map((task) => checkContext(agent, task))) };
    const opened = await openPass(runner, request);
    this.#pass = new BatchPass(runner, request, opened.record);
    if (this.#isStopped) this.#pass.stop();
    return { ...opened, pass: this.#pass };
  }

  #add(index: number, outcome: Outcome): void {
    if (this.#isDone) return;
    const input = this.#request.inputs[index]!;
    const id = typeof input === 'string' ? null : (input?.id ?? null);
    this.#results.push({ index, id, input, ...(outcome as Outcome<Output>) });
    this.#wakeWaiters();
  }

  #wakeWaiters(): void {
    for (const wake of this.#waiters.splice(0)) wake();
  }
}

/** Finds the pass that this call works on, and begins one if the batch is new, or is over and is to run again. */
async function openPass(runner: BatchRunner, request: BatchRequest): Promise<OpenedPass> {
  const { id, fingerprint, tasks, options } = request;
  const { ifEnded = 'replay' } = options;
  const latest = await BatchRecord.find(runner.store, id);
  const kept: BatchPlan['kept'] = {};
  if (latest !== undefined) {
    if (latest.plan.fingerprint !== fingerprint) throw otherBatchError(id);
    const progress = await latest.readProgress();
    const hasAllResults = tasks.every((task, index) => 'error' in task || progress.ended.has(index));
    const isOver = hasAllResults || hasPassed(latest.plan.deadline, Date.now());
    if (!isOver || ifEnded === 'replay') return { record: latest, progress, found: isOver ? 'ended' : 'unfinished' };

    // The old pass is over, so running it starts nothing new. It ends the runs that a crash left open, and collects the
    // answers to keep.
    await new BatchPass(runner, request, latest).run(progress, (index, outcome) => {
      if (ifEnded === 'retry' && outcome.kind === 'answer') kept[index] = outcome.run.runId;
    });
  }

  const startedAt = Date.now();
  const deadline = resolveDeadline(options, startedAt);
  if (hasPassed(deadline, startedAt)) {
    throw invalidInput(`deadline ${quote(options.deadline)} has passed. Give a later one, or a budget.`);
  }
  const plan = { fingerprint, startedAt, deadline, kept };
  const record = await BatchRecord.begin(runner.store, id, (latest?.pass ?? 0) + 1, plan);
  if (record.plan.fingerprint !== fingerprint) throw otherBatchError(id);
  return { record, progress: await record.readProgress(), found: 'nothing' };
}

function otherBatchError(id: string): TimeboxError {
  return invalidInput(
    `Batch ${quote(id)} was started with other inputs or another agent. Give those to carry it on, or use another id.`,
  );
}

/**
 * Checks an input's context against the agent's schema before any run starts, so that no time is set aside for an
 * invalid input.
 */
async function checkContext(agent: Agent | string, task: BatchTask): Promise<BatchTask> {
  if (typeof agent === 'string' || 'error' in task) return task;
  try {
    await parseContext(agent, task.context);
    return task;
  } catch (error) {
    if (!(error instanceof TimeboxError)) throw error;
    return { error: error.message };
  }
}

function unlessAborted(work: Promise<void>, signal: AbortSignal | undefined): Promise<void> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal!.reason);
    signal?.addEventListener('abort', abort);
    work.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
