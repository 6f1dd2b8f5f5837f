// The users of a campaign's runs and batches, and what each of them was given.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import { rootMessage } from '../../src/core/text.ts';
import { RunStateError, type RunHandle, type RunResult, type TimeboxClient } from '../../src/index.ts';
import { isDiskFull } from './disk.ts';
import type { BatchEvidence } from './judge.ts';
import { BATCH_INPUTS, decisionOn, isOfBatch, optionsOf, type Label } from './plan.ts';
import type { Plant } from './plants.ts';

const RETRY_MS = 500;
const MOST_TRIES = 120;
const BATCH_CONCURRENCY = 3;
/** The judge allows far less. This only bounds the campaign. */
const PATIENCE_MS = 120_000;

/** A caller's wait for a single run. */
export interface Wait {
  /** When the caller had the run's handle. The run's budget has been counting since a moment before. */
  since: number;
  dueAt: number;
  over: Promise<unknown>;
  /** Or why there is none. */
  told?: { at: number; result: RunResult } | string;
}

export class Callers {
  readonly waits = new Map<Label, Wait>();
  readonly batches: BatchEvidence[] = [];
  /** How often a full disk made `map` throw, so that the batch had to be carried on. */
  batchesCarriedOn = 0;
  readonly #runs: TimeboxClient;
  readonly #client: Client;
  readonly #plant?: Plant;

  constructor(runs: TimeboxClient, client: Client, plant?: Plant) {
    this.#runs = runs;
    this.#client = client;
    this.#plant = plant;
  }

  async attend(id: Label) {
    await (isOfBatch(id) ? this.#attendBatch(id) : (await this.startRun(id)).over);
  }

  /** Starts a run, and from then on settles its approvals and waits for its result. */
  async startRun(label: Label): Promise<Wait> {
    const options = { ...optionsOf(label), prompt: 'Work.' };
    const run = await retrying(() =>
      this.#runs.start('chaos', options).catch(async (error: unknown) => {
        if (!(error instanceof RunStateError)) throw error;
        // An earlier try started the run, and its reply was lost. A handle must have seen its run to know the deadline.
        const found = this.#runs.get(label);
        return found.status().then(() => found);
      }),
    );
    const done = new AbortController();
    this.#decideApprovals(label, done.signal);
    const over = patiently(options.budget, this.#resultOf(run)).then((result) => {
      wait.told = typeof result === 'string' ? result : { at: Date.now(), result };
      done.abort();
    });
    const wait: Wait = { since: Date.now(), dueAt: Date.now() + options.budget, over };
    this.waits.set(label, wait);
    return wait;
  }

  async #resultOf(run: RunHandle) {
    if (this.#plant?.waitsForTemporal) await retrying(() => this.#client.workflow.getHandle(run.id).result());
    return run.result();
  }

  #decideApprovals(label: Label, signal: AbortSignal) {
    const run = this.#runs.get(label);
    const follow = async () => {
      for await (const event of run.events({ signal })) {
        if (event.type === 'tool_call_started' && event.runId)
          setTimeout(() => this.#decideApprovals(event.runId!, signal), RETRY_MS);
        if (event.type !== 'approval_requested') continue;
        const decision = decisionOn(`${label}:${event.id}`);
        if (decision !== 'ignore') run[decision](event.id).catch(() => {});
      }
    };
    follow().catch(() => {});
  }

  /** Runs a batch to its end, and then makes the same call again, as a job that is run twice would. */
  async #attendBatch(id: Label) {
    const options = { ...optionsOf(id), concurrency: BATCH_CONCURRENCY };
    const inputs = Array.from({ length: BATCH_INPUTS }, (_, index) => `Work on input ${index + 1}.`);
    let deadline = Infinity;
    const map = async () => {
      const batch = this.#runs.map('chaos', inputs, options);
      await batch.status();
      deadline = Math.min(deadline, Date.now() + options.budget);
      return batch.results();
    };
    const isCarriedOn = (error: unknown) => isDiskFull(error) && ++this.batchesCarriedOn > 0;
    const results = await patiently(options.budget, retrying(map, isCarriedOn));
    const again = await patiently(options.budget, retrying(map, isCarriedOn));
    this.batches.push({ id, deadline, results, again });
  }
}

async function retrying<Value>(work: () => Promise<Value>, mayRetry = (_error: unknown) => true): Promise<Value> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries === MOST_TRIES || !mayRetry(error)) throw error;
      await sleep(RETRY_MS);
    }
  }
}

/** Returns what `work` does, or else a sentence that says why not. */
function patiently<Value extends object>(budgetMs: number, work: Promise<Value>) {
  return Promise.race([work.catch(rootMessage), sleep(budgetMs + PATIENCE_MS, 'It never came.', { ref: false })]);
}
