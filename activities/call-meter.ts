import type { Activities } from '../src/contract/activities.ts';
import { withCost } from '../src/core/allowance.ts';
import { estimateTokens } from '../src/core/text.ts';
import type { Usage } from '../src/core/usage.ts';
import type { JsonFile } from '../src/store/folder.ts';
import type { CallPlan } from './plan-call.ts';
import type { WorkerState } from './worker-state.ts';

type ReadUsage = Activities['timeboxReadCallUsage'];

const SAVE_EVERY_MS = 1000;

/**
 * Estimates what a request has used so far. A provider gives its count only at the end of a reply, and bills for a
 * request that never gets there. The estimate is kept in `file`, if there is one, since the worker may die.
 */
export class CallMeter {
  readonly #plan: CallPlan;
  readonly #file?: JsonFile<Usage | null>;
  #output = '';
  #saving: Promise<void> = Promise.resolve();
  #timer?: NodeJS.Timeout;

  /** Create the meter when the request is sent. It saves the estimate of the input at once. */
  constructor(plan: CallPlan, file?: JsonFile<Usage | null>) {
    this.#plan = plan;
    this.#file = file;
    this.#save(this.estimate());
  }

  /** Takes a piece of text, of reasoning or of a tool call's input. */
  addOutput(piece: string): void {
    this.#output += piece;
    if (this.#file) this.#timer ??= setTimeout(() => this.#save(this.estimate()), SAVE_EVERY_MS);
  }

  estimate(): Usage {
    const { input, price } = this.#plan;
    const outputTokens = estimateTokens(this.#output);
    return withCost({ ...input, outputTokens, totalTokens: input.inputTokens + outputTokens, estimated: true }, price);
  }

  /** Call this if the request gave a reply. The stored reply then has the usage. */
  stop(): void {
    clearTimeout(this.#timer);
  }

  /** Call this if the request gave no reply. `undefined` means that it cost nothing. */
  stopAt(usage: Usage | undefined): void {
    this.#save(usage ?? null);
  }

  /** The write is not awaited. If it fails and the worker then dies, all that is lost is the estimate for this call. */
  #save(usage: Usage | null): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    this.#saving = this.#saving.then(() => this.#file?.replace(usage)).catch(() => {});
  }
}

/** The usage of a call so far. The record is up to a second behind, so a call on this worker is asked directly. */
export async function readUsageOfCall(
  worker: WorkerState,
  { run, id }: Parameters<ReadUsage>[0],
): ReturnType<ReadUsage> {
  const here = worker.calls.find(run, id);
  if (here && 'call' in here) return here.call.usage ?? null;
  if (here?.outcome?.type === 'timeout' && 'usage' in here.outcome) return here.outcome.usage ?? null;
  return (await worker.run(run).record.readCallUsage(Number(id.call))) ?? null;
}
