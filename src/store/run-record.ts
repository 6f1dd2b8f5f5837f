import { createHash } from 'node:crypto';
import pLimit from 'p-limit';
import type { HookName, HookOutcome } from '../agent/hooks.ts';
import { childRunId, rootRunId } from '../core/children.ts';
import { TimeboxError } from '../core/errors.ts';
import type { LogEvent } from '../core/events.ts';
import type { Usage } from '../core/usage.ts';
import { Artifacts } from './artifacts.ts';
import { CallText, type TextKind } from './call-text.ts';
import { CONCURRENT_READS, Folder, unlessDamaged, type JsonFile } from './folder.ts';
import {
  packReply,
  RECORD_FORMAT,
  unpackReply,
  type Claim,
  type Definition,
  type Messages,
  type PackedReply,
  type RecordHeader,
  type StoredReply,
  type StoredResult,
} from './record-entries.ts';
import type { Store } from './store.ts';

/**
 * The files of one run. All but the summary, the draft, artifacts and hooks' outcomes are written once and never
 * change.
 */
export class RunRecord {
  readonly runId: string;
  readonly folder: Folder;
  readonly artifacts: Artifacts;

  constructor(store: Store, runId: string) {
    this.runId = runId;
    this.folder = new Folder(store, `runs/${folderName(runId)}`);
    this.artifacts = new Artifacts(this.folder);
  }

  async readHeader(): Promise<RecordHeader | undefined> {
    const header = await headerIn(this.folder).read();
    if (header === undefined || header.format <= RECORD_FORMAT) return header;
    throw new TimeboxError('newer_record', `Run "${this.runId}" was recorded by a newer Timebox. Upgrade this one.`);
  }

  /** Whether the store has any file of this run, even one that a crash or an unfinished removal left behind. */
  async exists(): Promise<boolean> {
    return (await this.folder.store.list(this.folder.path)).length > 0;
  }

  /** The ids of all descendants that have records. Only the folders whose names start as a child's would are read. */
  async findChildren(): Promise<string[]> {
    const { store } = this.folder;
    const start = slugOf(childRunId(this.runId, ''));
    const names = (await store.list('runs')).filter((name) => name.startsWith(start));
    const found = await pLimit(CONCURRENT_READS).map(names, (name) => recordIn(store, name));
    const ids = found.flatMap((each) => each?.header.runId ?? []);
    return ids.filter((id) => id !== this.runId && rootRunId(id) === this.runId);
  }

  /**
   * Deletes the record. The log goes first, so that if the removal is interrupted, what is left does not look like a
   * whole run.
   */
  async remove(): Promise<void> {
    const { store, path } = this.folder;
    for (const folder of [`${path}/log`, path]) await store.remove(folder);
  }

  createHeader(startedAt: number): Promise<RecordHeader> {
    return headerIn(this.folder).writeOnce({ format: RECORD_FORMAT, runId: this.runId, startedAt });
  }

  definition(): JsonFile<Definition> {
    return this.folder.json('definition');
  }

  /** For a run that resumes another: a copy of that one's conversation. */
  inherited(): JsonFile<Messages> {
    return this.folder.json('inherited');
  }

  /** The conversation that a run was started with. Its client writes it, before the run exists. */
  givenMessages(name: string): JsonFile<Messages> {
    return this.folder.json(`messages/${name}`);
  }

  /** That conversation in its original form, if it was given as the UI messages of `useChat`. */
  givenUIMessages(name: string): JsonFile<any[]> {
    return this.folder.json(`messages/${name}.ui`);
  }

  /** The key that signs a chat's approval ids. It is created when the first approval is asked for. */
  approvalKey(): JsonFile<string> {
    return this.folder.json('approval-key');
  }

  /** For a resumed run that was given no context: its copy of the earlier run's. */
  inheritedContext(): JsonFile<{ context?: unknown }> {
    return this.folder.json('context');
  }

  /** What the agent's `report` made of the run's end. */
  report(): JsonFile<string> {
    return this.folder.json('report');
  }

  /** The latest draft, whole. It counts once the log says that a draft was written. */
  draft(): JsonFile<{ output: unknown }> {
    return this.folder.json('draft');
  }

  hook(name: HookName): JsonFile<HookOutcome> {
    return this.folder.json(`hooks/${name}`);
  }

  /** The record of another run in the same store. */
  sibling(runId: string): RunRecord {
    return new RunRecord(this.folder.store, runId);
  }

  batch(index: number): JsonFile<LogEvent[]> {
    return this.folder.json(`log/${index}`);
  }

  reply(call: number): JsonFile<StoredReply> {
    const file = this.folder.json<PackedReply>(`model/${call}`);
    return {
      read: () => file.read().then((reply) => reply && unpackReply(reply)),
      require: () => file.require().then(unpackReply),
      writeOnce: (reply) => file.writeOnce(packReply(reply)).then(unpackReply),
      replace: (reply) => file.replace(packReply(reply)),
    };
  }

  /** The text of a model call or of its reasoning, from while it streams. */
  streamedText(call: number, kind: TextKind = 'text'): CallText {
    return new CallText(this.folder, { call, kind }, this.reply(call));
  }

  /**
   * The estimate of what a model call has used so far. It is written once the request has been sent, and only for a run
   * with prices or a token budget. It holds `null` if the provider refused the request.
   */
  usageSoFar(call: number): JsonFile<Usage | null> {
    return this.folder.json(`model/${call}.usage`);
  }

  /** The usage of a call whose activity never reported: the reply's if one was stored, and otherwise the estimate. */
  async readCallUsage(call: number): Promise<Usage | undefined> {
    const [reply, estimate] = await Promise.all([
      this.reply(call).read().catch(unlessDamaged),
      this.usageSoFar(call).read().catch(unlessDamaged),
    ]);
    return reply?.usage ?? estimate ?? undefined;
  }

  result(id: string): JsonFile<StoredResult> {
    return this.folder.json(`tools/${id}`);
  }

  claim(id: string, attempt: number): JsonFile<Claim> {
    return this.folder.json(`tools/${id}.attempt-${attempt}`);
  }

  /** The text of a model call, as far as it got. */
  async callText(call: number): Promise<string | null> {
    return (await this.streamedText(call).read()) || null;
  }

  /** The events in the batches from `from` up to `to`, all of which are stored. */
  async readBatches(from: number, to: number): Promise<LogEvent[]> {
    const indexes = Array.from({ length: Math.max(0, to - from) }, (_, offset) => from + offset);
    return (await pLimit(CONCURRENT_READS).map(indexes, (index) => this.batch(index).require())).flat();
  }

  /** How many batches the log has. They are written in order, so their numbers have no gaps. */
  async countBatches(): Promise<number> {
    const names = await this.folder.store.list(`${this.folder.path}/log`);
    return names.filter((name) => /^\d+\.json$/.test(name)).length;
  }

  /** The whole log so far. */
  async readLog(): Promise<LogEvent[]> {
    return this.readBatches(0, await this.countBatches());
  }
}

/** The record in a folder under `runs`, or `undefined` if its header is missing or damaged. */
export async function recordIn(
  store: Store,
  name: string,
): Promise<{ record: RunRecord; header: RecordHeader } | undefined> {
  const header = await headerIn(new Folder(store, `runs/${name}`))
    .read()
    .catch(unlessDamaged);
  const isInPlace = typeof header?.runId === 'string' && folderName(header.runId) === name;
  return isInPlace ? { record: new RunRecord(store, header.runId), header } : undefined;
}

function headerIn(folder: Folder): JsonFile<RecordHeader> {
  return folder.json('run', (header) => Number.isInteger(header?.format));
}

/**
 * The name of a run's folder. It is readable, and is valid and unique for any id, even on a file system that ignores
 * case.
 */
export function folderName(runId: string): string {
  return `${slugOf(runId)}-${createHash('sha256').update(runId).digest('hex').slice(0, 16)}`;
}

function slugOf(runId: string): string {
  return runId.replaceAll(/[^\w-]+/g, '_').slice(0, 48);
}
