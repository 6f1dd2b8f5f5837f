import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { TimeboxError } from '../src/core/errors.ts';
import type { LogTail, LogEvent } from '../src/core/events.ts';
import { Conversation } from '../src/store/conversation.ts';
import { noteLogWritten } from '../src/store/live-writes.ts';
import { readContext } from '../src/store/read-run.ts';
import { unpackReply, type Definition, type PackedReply } from '../src/store/record-entries.ts';
import type { RunIndex } from '../src/store/run-index.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import { isSummaryDue, readSummary, withBatches, writeSummary, type LogSummary } from '../src/store/run-summary.ts';
import type { Telemetry } from '../src/telemetry/index.ts';

const LEAST_BYTES = 8000;
const BYTES_PER_TOOL_CALL = 120;
/** A record can be read without its summary, so the run waits no longer than this for a summary to be written. */
const LONGEST_SUMMARY_WAIT_MS = 250;

/** What a worker remembers of a run between activities. It is only a cache: all of it can be read again. */
export class CachedRun {
  readonly record: RunRecord;
  /** The call of the agent's `report` that is in progress. An activity that is retried waits for the same call. */
  reporting?: Promise<{ text?: string; warning?: string }>;
  readonly #index: RunIndex;
  readonly #conversation: Conversation;
  readonly #telemetry?: Telemetry;
  readonly #inTurnToWrite = pLimit(1);
  readonly #inTurnToRead = pLimit(1);
  #definition?: Definition;
  #context?: { value: unknown };
  #summary?: LogSummary;
  #characters = 0;
  #isOwnRecord = false;
  #batchesWritten = 0;
  #batchesRead = 0;

  constructor(record: RunRecord, index: RunIndex, telemetry?: Telemetry) {
    this.#telemetry = telemetry;
    this.#index = index;
    this.record = record;
    this.#conversation = new Conversation(this.record);
  }

  /** About how much memory it holds, at two bytes a character. */
  get bytes(): number {
    const toolCalls = this.#summary?.state.toolCalls.length ?? 0;
    return LEAST_BYTES + BYTES_PER_TOOL_CALL * toolCalls + 2 * (this.#characters + this.#conversation.characters);
  }

  /** Stores a tail, in order, so that the log never has a gap. */
  write(tail: LogTail): Promise<void> {
    return this.#inTurnToWrite(async () => {
      if (!this.#isOwnRecord) await this.#checkRecordIsOwn(tail);
      const from = Math.max(firstIndex(tail), this.#batchesWritten);
      const batches = tail.batches.slice(from - firstIndex(tail));
      if (batches.length === 0) return;

      const hasEnded = isLast(batches.at(-1)!);
      const summary = this.#extendSummary(from, batches);
      const isDue = hasEnded || isSummaryDue(from, tail.length, this.#summary);
      // The summary is written at the same time as the batches, so that a run's result waits for one write and not for
      // two.
      let summarizing = isDue && summary ? writeSummary(this.record, summary) : undefined;
      const isFirstWriter = await this.#writeBatches(from, batches);
      noteLogWritten(this.record.folder);
      if (isDue && isFirstWriter) summarizing ??= this.#recoverSummary();
      if (summarizing) await Promise.race([summarizing, sleep(LONGEST_SUMMARY_WAIT_MS, undefined, { ref: false })]);
      if (hasEnded && isFirstWriter) this.#index.noteEnded(tail.runId);
    });
  }

  /** Stores a tail, and returns the conversation up to its end at least. */
  async catchUp(tail: LogTail): Promise<Conversation> {
    await this.write(tail);
    return this.#inTurnToRead(async () => {
      const stored = await this.record.readBatches(this.#batchesRead, firstIndex(tail));
      const carried: LogEvent[] = tail.batches.slice(Math.max(0, this.#batchesRead - firstIndex(tail))).flat();
      await this.#conversation.extend([...stored, ...carried]);
      this.#batchesRead = Math.max(this.#batchesRead, tail.length);
      return this.#conversation;
    });
  }

  async definition(): Promise<Definition> {
    return (this.#definition ??= this.#addToSize(await this.record.definition().require()));
  }

  /** Stores `definition` unless the run has one, and returns the one that it then has. */
  async writeDefinitionOnce(definition: Definition): Promise<Definition> {
    return (this.#definition = this.#addToSize(await this.record.definition().writeOnce(definition)));
  }

  /** The run's context, as it was given. Call it once the run's first batch is stored. */
  async context(): Promise<unknown> {
    return (this.#context ??= this.#addToSize({ value: await readContext(this.record) })).value;
  }

  /** Returns whether this worker was the first to write any of the batches. */
  async #writeBatches(from: number, batches: LogEvent[][]): Promise<boolean> {
    let hasWritten = false;
    for (const [offset, carried] of batches.entries()) {
      const index = from + offset;
      const batch = await this.storeReplies(carried);
      const stored = await this.record.batch(index).writeOnce(batch);
      const isFirstWriter = stored === batch;
      // A workflow task may seal the log with a local activity and then fail. Its next try may split the same ending
      // into more batches. The ending that is already stored stands, and nothing is written after it.
      if (!isFirstWriter && isLast(stored)) return hasWritten;
      if (isFirstWriter && index === 0) this.#noteOpening(batch);
      if (isFirstWriter) this.#telemetry?.observe(this.record, index, batch);
      hasWritten ||= isFirstWriter;
      this.#batchesWritten = index + 1;
    }
    return hasWritten;
  }

  /**
   * An event carries its whole reply if the reply could not be stored earlier. Stores such replies, and returns the
   * batch without them.
   */
  async storeReplies(batch: LogEvent[]): Promise<LogEvent[]> {
    const events: LogEvent[] = [];
    for (const event of batch) {
      const isCarrier = event.type === 'model_call_succeeded' && event.unstored !== undefined;
      if (isCarrier) await this.record.reply(event.call).writeOnce(unpackReply(event.unstored as PackedReply));
      events.push(isCarrier ? { ...event, unstored: undefined } : event);
    }
    return events;
  }

  /** Returns `undefined` if this worker has missed batches before `from`, as when another worker took an activity. */
  #extendSummary(from: number, batches: LogEvent[][]): LogSummary | undefined {
    const known = this.#summary?.batches ?? 0;
    if (known < from) return undefined;
    return (this.#summary = withBatches(this.#summary, batches.slice(known - from)));
  }

  /** Builds the summary from the record, and stores it. A failure only leaves readers more of the log to read. */
  async #recoverSummary(): Promise<void> {
    const summary = await readSummary(this.record).catch(() => undefined);
    if (summary === undefined) return;
    this.#summary = summary;
    await writeSummary(this.record, summary);
  }

  /**
   * Takes the run's context from its first batch, which saves a read. A child or a resumed run may inherit its context,
   * and so has to read it.
   */
  #noteOpening([started]: LogEvent[]): void {
    if (started?.type !== 'run_started' || started.lineage || started.resumes !== undefined) return;
    this.#context = this.#addToSize({ value: started.context });
  }

  #addToSize<Value extends object>(value: Value): Value {
    this.#characters += JSON.stringify(value).length;
    return value;
  }

  async #checkRecordIsOwn(tail: LogTail): Promise<void> {
    const { record } = this;
    const { location } = record.folder.store;
    const isNew = firstIndex(tail) === 0;
    const header = await (isNew ? record.createHeader(tail.startedAt) : record.readHeader());
    if (header === undefined) {
      throw new TimeboxError(
        'record_not_visible',
        `This worker cannot see the record of run "${tail.runId}" in ${location}. Give all workers one store.`,
      );
    }
    if (header.startedAt !== tail.startedAt) {
      throw new TimeboxError('run_state', `${location} holds an earlier run named "${tail.runId}". Use another id.`);
    }
    this.#isOwnRecord = true;
  }
}

function isLast(batch: LogEvent[]): boolean {
  return batch.at(-1)?.type === 'run_ended';
}

function firstIndex({ length, batches }: LogTail): number {
  return length - batches.length;
}
