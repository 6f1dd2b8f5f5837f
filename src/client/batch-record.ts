import { randomBytes } from 'node:crypto';
import { TimeboxError } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { Folder, type JsonFile } from '../store/folder.ts';
import { folderName } from '../store/run-record.ts';
import type { Store } from '../store/store.ts';

const BATCH_FORMAT = 1;

/** What the first process to start a batch fixes for all that carry it on. */
export interface BatchPlan {
  fingerprint: string;
  startedAt: number;
  deadline: number | null;
  /** The runs that answered before a retry, by the index of their input. */
  kept: Record<number, string>;
}

interface StoredPlan extends BatchPlan {
  format: number;
  /** A part of every run's id. Without it, two stores that share a Temporal server would take each other's runs. */
  nonce: string;
}

/** Which run holds an input's result. With `isProvisional`, that run may still need a worker to end it. */
export interface InputEnding {
  runId: string;
  isProvisional?: true;
}

/**
 * What the store holds of one pass over a batch's inputs. A retry or a restart is the next pass. It holds the ids of
 * runs and no prompts or answers, so removing a run removes all of its text. Every file is written once and the first
 * writer wins, so processes that work on one batch agree without a lock.
 */
export class BatchRecord {
  readonly plan: StoredPlan;
  readonly pass: number;
  readonly #id: string;
  readonly #folder: Folder;

  /** The batch's latest pass, or `undefined` if it has never been started. */
  static async find(store: Store, id: string): Promise<BatchRecord | undefined> {
    let latest: BatchRecord | undefined;
    for (let pass = 1; ; pass++) {
      const plan = await planFile(store, id, pass).read();
      if (plan === undefined) return latest;
      latest = new BatchRecord(store, id, pass, plan);
    }
  }

  /** Begins a pass. If another process has just begun it, that one's plan stands. */
  static async begin(store: Store, id: string, pass: number, plan: BatchPlan): Promise<BatchRecord> {
    const stored = { format: BATCH_FORMAT, nonce: randomBytes(3).toString('hex'), ...plan };
    return new BatchRecord(store, id, pass, await planFile(store, id, pass).writeOnce(stored));
  }

  private constructor(store: Store, id: string, pass: number, plan: StoredPlan) {
    if (plan.format > BATCH_FORMAT) {
      throw new TimeboxError('newer_record', `Batch ${quote(id)} was started by a newer Timebox. Upgrade this one.`);
    }
    this.plan = plan;
    this.pass = pass;
    this.#id = id;
    this.#folder = passFolder(store, id, pass);
  }

  /** An input has one run, and one more each time that a crash or a cancel of the batch cuts it short. */
  runId(index: number, attempt: number): string {
    return `${this.#id}-${this.plan.nonce}-${index + 1}${attempt === 0 ? '' : `-${attempt + 1}`}`;
  }

  /** Called before an input's run starts, so that the next process knows which runs to take over first. */
  async markStarted(index: number): Promise<void> {
    await this.#folder.json(`started/${index}`).writeOnce(true);
  }

  /** Whether a run that was cut short is followed by another. */
  goesOn(index: number, attempt: number): JsonFile<boolean> {
    return this.#folder.json(`goes-on/${index}-${attempt}`);
  }

  ending(index: number): JsonFile<InputEnding> {
    return this.#folder.json(`ended/${index}`);
  }

  /** The indexes of the inputs that have been started, and of those that have their result. */
  async readProgress(): Promise<{ started: Set<number>; ended: Set<number> }> {
    const { store, path } = this.#folder;
    const indexesIn = async (name: string): Promise<number[]> =>
      (await store.list(`${path}/${name}`)).map((file) => Number.parseInt(file));
    const [started, ended] = await Promise.all([indexesIn('started'), indexesIn('ended')]);
    return { started: new Set(started), ended: new Set([...ended, ...Object.keys(this.plan.kept).map(Number)]) };
  }
}

function passFolder(store: Store, id: string, pass: number): Folder {
  return new Folder(store, `batches/${folderName(id)}/${pass}`);
}

function planFile(store: Store, id: string, pass: number): JsonFile<StoredPlan> {
  return passFolder(store, id, pass).json('plan', (plan) => Number.isInteger(plan?.format));
}
