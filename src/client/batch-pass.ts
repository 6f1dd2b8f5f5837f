import type { Client } from '@temporalio/client';
import PQueue from 'p-queue';
import { systemClock } from '../agent/clock.ts';
import { hasPassed, timeLeft } from '../core/budget.ts';
import { TimeboxError } from '../core/errors.ts';
import { parseReserve } from '../core/reserve.ts';
import type { RunResult } from '../core/run-status.ts';
import { rootMessage } from '../core/text.ts';
import type { Store } from '../store/store.ts';
import type { BatchRecord, InputEnding } from './batch-record.ts';
import { batchLabels, type BatchRequest, type BatchTask } from './batch-request.ts';
import { outcomeOfRun, outcomeWithoutRun, type Outcome } from './batch-result.ts';
import { isOutage, isUnreachable } from './reach-server.ts';
import { RunHandle } from './run-handle.ts';
import type { RunOptions } from './run-options.ts';
import { RunSource } from './run-source.ts';

/**
 * The least time that an input is given. Temporal's timers are no finer than this, so with less every run would be cut
 * before it answered.
 */
export const LEAST_SHARE_MS = 1000;
const RETRY_PAUSE_MS = 500;
/** How long past the batch's deadline a start may go unanswered, as by a server that is paused. */
const START_GRACE_MS = 3000;
const CONCURRENT_REPLAYS = 8;

/** What a batch needs of a host or a client. */
export interface BatchRunner {
  client: Client;
  store: Store;
  /** Starts a run of the batch's agent, or attaches to the one that has the id. */
  start(options: RunOptions & { id: string }): Promise<RunHandle<unknown>>;
  /**
   * Set if the agent's hooks run in this process. Ended runs are then attached, so that hooks which a crash interrupted
   * are run.
   */
  runsHooks?: boolean;
  /** Aborts, with the error to report, when no more can be done in this process. */
  closed?: AbortSignal;
}

/** One start of a run for an input. */
interface InputStart {
  attempt: number;
  /** How many inputs are still waiting. */
  behind: number;
  /** The run whose work this one goes on from. */
  resume?: string;
}

/**
 * The time for an input that starts now, with `waiting` more behind it. If every run used all of its share, the inputs
 * would go in waves of `concurrency`, and each wave gets an equal part. It is worked out again at each start, so what
 * earlier runs did not use goes to later ones.
 */
export function shareOfTime(leftMs: number, waiting: number, concurrency: number): number {
  const waves = Math.ceil((waiting + 1) / concurrency);
  return Math.min(leftMs, Math.max(LEAST_SHARE_MS, Math.floor(leftMs / waves)));
}

/**
 * This process's work on one pass over a batch's inputs. Other processes may have done some of it, or be doing it now.
 */
export class BatchPass {
  readonly #runner: BatchRunner;
  readonly #request: BatchRequest;
  readonly #record: BatchRecord;
  readonly #openedAt = Date.now();
  readonly #open = new Set<RunHandle<unknown>>();
  readonly #slots = new PQueue();
  #waiting = 0;
  #isStopped = false;
  #isCancelled = false;

  constructor(runner: BatchRunner, request: BatchRequest, record: BatchRecord) {
    this.#runner = runner;
    this.#request = request;
    this.#record = record;
  }

  get running(): number {
    return this.#open.size;
  }

  /** Calls `onOutcome` once for each input. `progress` is what the record held when the pass was opened. */
  async run(
    progress: { started: Set<number>; ended: Set<number> },
    onOutcome: (index: number, outcome: Outcome) => void,
  ): Promise<void> {
    const { tasks, options } = this.#request;
    const [ended, inFlight, waiting]: [number[], number[], number[]] = [[], [], []];
    for (const [index, task] of tasks.entries()) {
      if (progress.ended.has(index)) ended.push(index);
      else if (progress.started.has(index)) inFlight.push(index);
      else if ('error' in task) onOutcome(index, outcomeWithoutRun('invalid_input', task.error));
      else waiting.push(index);
    }
    this.#waiting = waiting.length;

    const report = (index: number, outcome: Promise<Outcome>): Promise<void> =>
      outcome.then((settled) => onOutcome(index, settled));
    // The time of the runs in flight is passing, so all are taken over at once, even if the concurrency is lower now.
    this.#slots.concurrency = Math.max(options.concurrency, inFlight.length);
    const takenOver = inFlight.map((index) => report(index, this.#runInput(index, { isNew: false })));
    this.#slots.concurrency = options.concurrency;
    const replays = new PQueue({ concurrency: CONCURRENT_REPLAYS });
    await Promise.all([
      ...takenOver,
      ...waiting.map((index) => report(index, this.#runInput(index, { isNew: true }))),
      ...ended.map((index) => replays.add(() => report(index, this.#readEarlierOutcome(index)))),
    ]).finally(() => [this.#slots, replays].forEach((queue) => queue.clear()));
  }

  stop(): void {
    this.#isStopped = true;
  }

  async cancel(): Promise<void> {
    this.stop();
    this.#isCancelled = true;
    await Promise.all([...this.#open].map(cancelUnlessEnded));
  }

  /** Runs an input, and runs it again for as long as `#getsAnotherRun` says so. Returns the best outcome. */
  async #runInput(index: number, { isNew }: { isNew: boolean }): Promise<Outcome> {
    let best: RunResult<unknown> | undefined;
    let worked: string | undefined;
    for (let attempt = 0; ; attempt++) {
      const result = await this.#inSlot(attempt, async (releaseAt) => {
        const isFirstStart = isNew && attempt === 0;
        // This is counted before any `await`, since several inputs get their slots at once and each must see its own
        // count.
        const behind = isFirstStart ? --this.#waiting : this.#waiting;
        const refusal = isFirstStart ? await this.#refuseOrMarkStarted(index) : undefined;
        const started = refusal ?? (await this.#start(index, { attempt, behind, resume: worked }));
        if ('kind' in started) return started;
        releaseAt(started.shareEndsAt);
        return this.#awaitRun(started.run);
      });
      if ('kind' in result) return best ? outcomeOfRun(best) : result;
      // If this process is closing, that may be why the run was cut. Its outcome is left for the next process to
      // decide.
      this.#runner.closed?.throwIfAborted();
      if (!best?.draft || result.draft || result.status === 'completed') best = result;
      if (!(await this.#getsAnotherRun(index, attempt, result))) {
        const ending: InputEnding = { runId: best.runId, ...(best.provisional && { isProvisional: true }) };
        await this.#record.ending(index).writeOnce(ending);
        return outcomeOfRun(best);
      }
      if (this.#isStopped) return outcomeOfRun(best);
      if (result.steps > 0) worked = result.runId;
    }
  }

  /**
   * Does `work` in one of the `concurrency` slots. The slot is free again when the work ends, or at the instant that it
   * gives to `releaseAt`. The result of a run that is cut comes a moment after its share, and if every wave waited for
   * that, the last would find no time left.
   */
  #inSlot<Value>(priority: number, work: (releaseAt: (instant?: Date) => void) => Promise<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      const holdSlot = (release: () => void): void => {
        const settled = new AbortController();
        const releaseAt = (instant?: Date): void =>
          instant && void systemClock.sleep(instant.getTime() - Date.now(), settled.signal).then(release, () => {});
        void work(releaseAt)
          .then(resolve, reject)
          .finally(() => (settled.abort(), release()));
      };
      void this.#slots.add(() => new Promise<void>(holdSlot), { priority });
    });
  }

  /** Returns why an input that has waited for its turn is not to start, if it is not. */
  async #refuseOrMarkStarted(index: number): Promise<Outcome | undefined> {
    if (hasPassed(this.#record.plan.deadline, Date.now())) return outcomeWithoutRun('not_started');
    if (this.#isStopped) return outcomeWithoutRun('stopped');
    await this.#record.markStarted(index);
    return undefined;
  }

  /**
   * Whether an input gets another run, because its last was cut short through no fault of its own. If the process is
   * down for a minute, the runs in flight lose their shares, though the batch may have an hour left. The same goes for
   * a run that was cancelled with its batch, and for one that spent its share waiting for a rate limit before its first
   * step.
   */
  async #getsAnotherRun(index: number, attempt: number, result: RunResult<unknown>): Promise<boolean> {
    const { reason, startedAt, steps, time } = result;
    const decision = this.#record.goesOn(index, attempt);
    if (reason === 'cancelled') return decision.writeOnce(this.#isCancelled);
    if (reason !== 'max_wall_clock_exceeded') return false;
    const wasTakenOver = Date.parse(startedAt) < this.#openedAt;
    const wasHeldBack = steps === 0 && (time.rateLimitMs ?? 0) > time.modelMs;
    return decision.writeOnce(
      (wasTakenOver || wasHeldBack) && timeLeft(this.#record.plan.deadline, Date.now()) >= LEAST_SHARE_MS,
    );
  }

  async #awaitRun(run: RunHandle<unknown>): Promise<RunResult<unknown>> {
    this.#open.add(run);
    try {
      if (this.#isCancelled) await cancelUnlessEnded(run);
      return await run.result();
    } finally {
      this.#open.delete(run);
    }
  }

  /** Starts or attaches an input's run, through any outage, or says why there is none. */
  async #start(index: number, start: InputStart): Promise<{ run: RunHandle<unknown>; shareEndsAt?: Date } | Outcome> {
    const { deadline } = this.#record.plan;
    const id = this.#record.runId(index, start.attempt);
    for (;;) {
      this.#runner.closed?.throwIfAborted();
      const options = { ...this.#optionsOf(index, start), id, ifExists: 'attach' } as const;
      try {
        return { run: await unlessOverdue(this.#runner.start(options), deadline), shareEndsAt: options.deadline };
      } catch (error) {
        const code = error instanceof TimeboxError ? error.code : undefined;
        const isLate = hasPassed(deadline, Date.now());
        // A start that is slow can use up the share, or all of it but the reserve, and is then refused as invalid.
        const reserveMs = typeof options.reserve === 'number' ? options.reserve : 0;
        const isShareOver = hasPassed(options.deadline?.getTime() ?? null, Date.now() + reserveMs);
        if (code === 'invalid_input' && !isShareOver) return outcomeWithoutRun(code, rootMessage(error));
        // `run_state` means that the run to resume had only a provisional ending, and its worker has yet to close it.
        const isPassing = code === 'invalid_input' || code === 'run_state' || isUnreachable(error) || isOutage(error);
        if (!isPassing) throw error;
        if (isLate || this.#isStopped) {
          const source = this.#sourceOf(id);
          if (await source.record.readHeader()) return { run: new RunHandle(source) };
          const outage = code === 'invalid_input' ? undefined : `The run could not be started: ${rootMessage(error)}`;
          return outcomeWithoutRun(isLate ? 'not_started' : 'stopped', outage);
        }
        await systemClock.sleep(RETRY_PAUSE_MS);
      }
    }
  }

  #optionsOf(index: number, { behind, resume }: InputStart): RunOptions & { deadline?: Date } {
    const { prompt, context, labels } = this.#request.tasks[index] as Exclude<BatchTask, { error: string }>;
    const { concurrency, countdown, draft, reserve: given } = this.#request.options;
    const { deadline } = this.#record.plan;
    const now = Date.now();
    const shareMs = shareOfTime(timeLeft(deadline, now), behind, concurrency);
    const reserve = given == null ? undefined : parseReserve(given);
    return {
      ...(resume === undefined ? { prompt } : { resume }),
      context,
      labels: { ...labels, ...batchLabels(this.#request.id, index) },
      deadline: deadline === null ? undefined : new Date(now + shareMs),
      // The caller cannot know the share, and a start is refused if its reserve leaves no time for work.
      reserve: typeof reserve === 'number' ? Math.min(reserve, Math.floor(shareMs / 2)) || false : reserve,
      countdown,
      draft,
    };
  }

  /** Reads the result of an input that ended before this pass was opened. Most need no request to Temporal. */
  async #readEarlierOutcome(index: number): Promise<Outcome> {
    const kept = this.#record.plan.kept[index];
    const ending: InputEnding = kept ? { runId: kept } : await this.#record.ending(index).require();
    const source = this.#sourceOf(ending.runId);
    const recorded = (await source.recordedResult()) as RunResult<unknown> | undefined;
    if (recorded && !ending.isProvisional && !this.#runner.runsHooks) return outcomeOfRun(recorded);
    const hasRecord = (await source.record.readHeader()) !== undefined;
    try {
      if (!hasRecord && !(await source.describe())) return outcomeWithoutRun('removed');
      // With no prompt, this can only attach.
      const run = await this.#runner.start({ id: ending.runId, ifExists: 'attach' });
      return outcomeOfRun(await run.result());
    } catch (error) {
      // One input that needs Temporal while it is down must not cost the caller the results of all the others.
      if (!isUnreachable(error)) throw error;
      if (hasRecord) return outcomeOfRun(await new RunHandle(source).result());
      return outcomeWithoutRun('not_started', `No worker has begun this input's run. ${rootMessage(error)}`);
    }
  }

  #sourceOf(runId: string): RunSource {
    return new RunSource(this.#runner.client, this.#runner.store, runId);
  }
}

/** Temporal's client waits for a paused server for ever, and the batch must end on time. */
async function unlessOverdue<Value>(starting: Promise<Value>, deadline: number | null): Promise<Value> {
  const settled = new AbortController();
  const overdue = systemClock
    .sleep(timeLeft(deadline, Date.now()) + START_GRACE_MS, settled.signal)
    .then(() => Promise.reject(new TimeboxError('server_unreachable', 'Temporal did not answer.')));
  return Promise.race([starting, overdue]).finally(() => settled.abort());
}

async function cancelUnlessEnded(run: RunHandle<unknown>): Promise<void> {
  await run.cancel().catch((error: unknown) => {
    if (!(error instanceof TimeboxError && error.code === 'run_state')) throw error;
  });
}
