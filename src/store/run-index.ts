import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { isChildId } from '../core/children.ts';
import type { LogEvent } from '../core/events.ts';
import type { EndStatus } from '../core/stop-cause.ts';
import { CONCURRENT_READS, Folder, unlessDamaged, type JsonFile } from './folder.ts';
import { folderName, recordIn } from './run-record.ts';
import type { Store } from './store.ts';

/**
 * What a list is filtered and ordered by. The entry of a child, or of a record with no log, has only the first three
 * fields.
 */
export interface IndexEntry {
  /** The name of the record's folder. */
  folder: string;
  runId: string;
  startedAt: number;
  agent?: string;
  labels?: Record<string, string>;
  /** The prompt's distinct words, as `searchWords` gives them, with spaces between. */
  words?: string;
  /** Absent if the log had no end when the entry was made. It may have one by now. */
  end?: { status: EndStatus; at: number };
}

/** Segments by name. One that is damaged, or whose write is not over, has `undefined`. */
type Segments = Map<string, IndexEntry[] | undefined>;

/** A segment's name is when it was written, how many entries it has, and a random part. */
const SEGMENT_NAME = /^(\d+)-(\d+)-[\da-f]+$/;
const FULL_SEGMENT = 1000;
const MOST_SMALL_SEGMENTS = 8;
const LONGEST_WRITE_MS = 60_000;
const PAUSE_BETWEEN_NOTES_MS = 2000;
/** To learn whether more records than this are still there, listing them all is cheaper than asking for each. */
const MOST_CHECKED_SINGLY = 100;
/** Of a prompt's distinct words, in characters. The question often comes after a long text, so the end counts too. */
const INDEXED_LENGTH = { start: 3000, end: 1000 };

const indexes = new WeakMap<Store, RunIndex>();

/**
 * A store's list of its runs, in a few large files, so that a filter needs no request for each run.
 *
 * It is a cache of the records. A reader compares it with the folders under `runs`, adds the runs that it lacks and
 * drops those that are gone, so records of format 1, a crash or a lost file cost time and never hide a run. A segment
 * never changes: a writer stores a new one and then deletes those that it replaces, so writers need no lock, and at
 * worst leave an entry twice.
 */
export class RunIndex {
  readonly #store: Store;
  readonly #inTurn = pLimit(1);
  #segments: Segments = new Map();
  /** By folder: entries that are in no segment yet. On a read-only store they stay here. */
  readonly #unsaved = new Map<string, IndexEntry>();
  readonly #endedFolders = new Set<string>();
  #isSavingEnded = false;

  static of(store: Store): RunIndex {
    if (!indexes.has(store)) indexes.set(store, new RunIndex(store));
    return indexes.get(store)!;
  }

  private constructor(store: Store) {
    this.#store = store;
  }

  /**
   * An entry for every record, in no order. One with a damaged header is left out, so that it does not hide the others.
   */
  entries(): Promise<IndexEntry[]> {
    return this.#inTurn(async () => {
      await this.#loadSegments().catch(() => {});
      const folders = await this.#listFolders();
      for (const folder of this.#unsaved.keys()) if (!folders.has(folder)) this.#unsaved.delete(folder);
      const known = latestEntries([...this.#entriesIn(this.#segments.keys()), ...this.#unsaved.values()]);
      for (const entry of await this.#readEntries([...folders].filter((folder) => !known.has(folder)))) {
        known.set(entry.folder, entry);
        if (isComplete(entry)) this.#unsaved.set(entry.folder, entry);
      }

      // Two processes that index the same records at once each store all of them.
      const hasManyTwice = this.#entriesIn(this.#segments.keys()).length > 1.5 * known.size + MOST_CHECKED_SINGLY;
      const isKept = ({ folder }: IndexEntry): boolean => folders.has(folder);
      const outdated = [...this.#segments].filter(([name, entries]) =>
        entries ? hasManyTwice || !entries.every(isKept) : isAbandoned(name),
      );
      const replaced = new Set([...outdated.map(([name]) => name), ...smallIfMany([...this.#segments.keys()])]);
      await this.#replace([...replaced], isKept).catch(() => {});
      return [...known.values()].filter(isKept);
    });
  }

  /**
   * Reads these runs' records again, as for runs that may have ended since, and returns their entries as they now are.
   */
  async refresh(stale: IndexEntry[]): Promise<IndexEntry[]> {
    if (stale.length === 0) return [];
    return this.#inTurn(async () => {
      const before = latestEntries(stale);
      const entries = await this.#readEntries([...before.keys()]);
      const changed = entries.filter((entry) => isComplete(entry) && isLater(entry, before.get(entry.folder)!));
      for (const entry of changed) this.#unsaved.set(entry.folder, entry);
      await this.#replace([]).catch(() => {});
      return entries;
    });
  }

  /**
   * Deletes the entries of removed records, and every unreadable segment, since it may hold one. Throws if it cannot.
   */
  dropRemoved(): Promise<void> {
    return this.#inTurn(async () => {
      await this.#loadSegments();
      const folders = await this.#listFolders();
      const isKept = ({ folder }: IndexEntry): boolean => folders.has(folder);
      const replaced = [...this.#segments].filter(([, entries]) => !entries?.every(isKept)).map(([name]) => name);
      // On a full disk the other entries are lost, and the next list reads their records again.
      await this.#writeSegments(this.#entriesIn(replaced).filter(isKept)).catch(() => {});
      await this.#removeSegments(replaced);
      for (const folder of this.#unsaved.keys()) if (!folders.has(folder)) this.#unsaved.delete(folder);
    });
  }

  /**
   * Adds an ended run to the index in the background, so that the next list need not read its record. Runs that end
   * close together share one write. If the process exits first, the next list adds them.
   */
  noteEnded(runId: string): void {
    this.#endedFolders.add(folderName(runId));
    if (!this.#isSavingEnded) void this.#saveEnded();
  }

  async #saveEnded(): Promise<void> {
    this.#isSavingEnded = true;
    while (this.#endedFolders.size > 0) {
      // A short pause lets the run's result reach the caller before the index competes for the store.
      await sleep(20, undefined, { ref: false });
      const folders = [...this.#endedFolders];
      this.#endedFolders.clear();
      await this.#inTurn(async () => {
        const entries = (await this.#readEntries(folders)).filter(isComplete);
        if (entries.length === 0) return;
        const small = smallIfMany(await this.#listSegments());
        await this.#readSegments(small);
        for (const entry of entries) this.#unsaved.set(entry.folder, entry);
        await this.#replace(small);
      }).catch(() => {});
      await sleep(PAUSE_BETWEEN_NOTES_MS, undefined, { ref: false });
    }
    this.#isSavingEnded = false;
  }

  /** A segment that is gone by the time it is read has been merged into a new one, which a second look finds. */
  async #loadSegments(): Promise<void> {
    for (let look = 0; look < 3; look++) {
      const names = await this.#listSegments();
      const isNews = look === 0 || names.some((name) => !this.#segments.has(name));
      this.#segments = new Map(names.map((name) => [name, this.#segments.get(name)]));
      if (isNews) await this.#readSegments(names);
      if (!isNews || names.every((name) => this.#segments.get(name))) return;
    }
  }

  async #readSegments(names: string[]): Promise<void> {
    const unread = names.filter((name) => !this.#segments.get(name));
    await pLimit(CONCURRENT_READS).map(unread, async (name) => {
      this.#segments.set(name, await this.#segmentFile(name).read().catch(unlessDamaged));
    });
  }

  /** Stores the unsaved entries and those of the named segments, and then deletes these segments. */
  async #replace(names: string[], isKept: (entry: IndexEntry) => boolean = () => true): Promise<void> {
    await this.#writeSegments([...this.#entriesIn(names), ...this.#unsaved.values()].filter(isKept));
    this.#unsaved.clear();
    await this.#removeSegments(names.filter((name) => this.#segments.get(name) ?? isAbandoned(name)));
  }

  /**
   * Writes entries as new segments. If a run is removed during the write, the remover does not see the new segment, and
   * the words of the run's prompt would stay in the store. So the writer checks afterwards, and writes again without
   * any run that is gone.
   */
  async #writeSegments(all: IndexEntry[]): Promise<void> {
    const entries = [...latestEntries(all).values()];
    if (entries.length === 0) return;
    const written: string[] = [];
    for (let from = 0; from < entries.length; from += FULL_SEGMENT) {
      const segment = entries.slice(from, from + FULL_SEGMENT);
      const name = `${Date.now()}-${segment.length}-${randomBytes(6).toString('hex')}`;
      await this.#segmentFile(name).replace(segment);
      written.push(name);
    }
    const remaining = await this.#stillRecorded(entries);
    if (remaining.length === entries.length) return;
    await this.#writeSegments(remaining);
    await this.#removeSegments(written);
  }

  async #stillRecorded(entries: IndexEntry[]): Promise<IndexEntry[]> {
    if (entries.length > MOST_CHECKED_SINGLY) {
      const folders = await this.#listFolders();
      return entries.filter(({ folder }) => folders.has(folder));
    }
    const headers = await pLimit(CONCURRENT_READS).map(entries, ({ folder }) => recordIn(this.#store, folder));
    return entries.filter(({ startedAt }, index) => headers[index]?.header.startedAt === startedAt);
  }

  async #removeSegments(names: string[]): Promise<void> {
    await pLimit(CONCURRENT_READS).map(names, async (name) => {
      await this.#store.remove(`index/${name}`);
      this.#segments.delete(name);
    });
  }

  async #readEntries(folders: string[]): Promise<IndexEntry[]> {
    const entries = await pLimit(CONCURRENT_READS).map(folders, (folder) => readEntry(this.#store, folder));
    return entries.filter((entry) => entry !== undefined);
  }

  #entriesIn(names: Iterable<string>): IndexEntry[] {
    return [...names].flatMap((name) => this.#segments.get(name) ?? []);
  }

  async #listFolders(): Promise<Set<string>> {
    return new Set((await this.#store.list('runs')).filter((name) => !name.startsWith('.')));
  }

  async #listSegments(): Promise<string[]> {
    return (await this.#store.list('index')).filter((name) => SEGMENT_NAME.test(name));
  }

  /** Each segment has a folder of its own, since a store can delete only folders. */
  #segmentFile(name: string): JsonFile<IndexEntry[]> {
    const isWhole = (entries: IndexEntry[]): boolean =>
      Array.isArray(entries) &&
      entries.every((entry) => typeof entry?.folder === 'string' && typeof entry.runId === 'string');
    return new Folder(this.#store, `index/${name}`).json('entries', isWhole);
  }
}

/** The entry of a run that is not a child, from the first events of its log. */
export function indexEntryOf([started, ...opening]: LogEvent[]): IndexEntry | undefined {
  if (started?.type !== 'run_started') return undefined;
  const { runId, at: startedAt, agent, labels } = started;
  const prompt = opening.flatMap((event) => (event.type === 'message' && event.kind === 'prompt' ? event.text : []));
  const all = searchWords(started.prompt ?? prompt.join(' ')).join(' ');
  const { start, end } = INDEXED_LENGTH;
  // A slice of a string keeps the whole of it in memory, which a join does not.
  const words = all.length > start + end ? [all.slice(0, start), all.slice(-end)].join(' ') : all;
  return { folder: folderName(runId), runId, startedAt, agent, labels, words };
}

/** The distinct words of a prompt or of a search, in lower case. */
export function searchWords(text: string): string[] {
  const plain = text.normalize('NFKC').toLowerCase().replaceAll('ς', 'σ');
  return [...new Set(plain.match(/[\p{L}\p{M}\p{N}]+|\p{Extended_Pictographic}/gu))];
}

/** Reads a record's header and the two ends of its log. Returns `undefined` if it has no header. */
async function readEntry(store: Store, folder: string): Promise<IndexEntry | undefined> {
  const { record, header } = (await recordIn(store, folder)) ?? {};
  if (record === undefined || header === undefined) return undefined;
  const bare = { folder, runId: header.runId, startedAt: header.startedAt };
  if (isChildId(header.runId)) return bare;

  const [first, batches] = await Promise.all([record.batch(0).read().catch(unlessDamaged), record.countBatches()]);
  const entry = Array.isArray(first) ? indexEntryOf(first) : undefined;
  if (entry === undefined) return bare;
  const lastBatch = record.batch(batches - 1);
  const last = (await lastBatch.read().catch(unlessDamaged))?.at?.(-1);
  return { ...entry, ...bare, ...(last?.type === 'run_ended' && { end: { status: last.status, at: last.at } }) };
}

/** By folder. Of two entries for one folder, it keeps that of the later run, or else the one that has the run's end. */
function latestEntries(entries: IndexEntry[]): Map<string, IndexEntry> {
  const latest = new Map<string, IndexEntry>();
  for (const entry of entries) {
    const other = latest.get(entry.folder);
    if (other === undefined || isLater(entry, other)) latest.set(entry.folder, entry);
  }
  return latest;
}

/** A record with no log yet is read again each time, until it has one. */
function isComplete({ runId, agent }: IndexEntry): boolean {
  return agent !== undefined || isChildId(runId);
}

function isLater(entry: IndexEntry, other: IndexEntry): boolean {
  return entry.startedAt === other.startedAt ? !!entry.end && !other.end : entry.startedAt > other.startedAt;
}

/** The segments that are not full, once there are enough of them to merge. */
function smallIfMany(names: string[]): string[] {
  const small = names.filter((name) => Number(SEGMENT_NAME.exec(name)![2]) < FULL_SEGMENT);
  return small.length > MOST_SMALL_SEGMENTS ? small : [];
}

/** Whether an unreadable segment is so old that its write must have failed, and is not still in progress. */
function isAbandoned(name: string): boolean {
  return Date.now() - Number(SEGMENT_NAME.exec(name)![1]) > LONGEST_WRITE_MS;
}
