import { closeSync, constants, copyFileSync, linkSync, openSync, readSync, writeFileSync, writeSync } from 'node:fs';
import { crc32 } from 'node:zlib';
import { attempt, discard, markUsed, type KeptFiles } from './kept-files.ts';
import { PageIndex } from './page-index.ts';

const LEAST_MS_BETWEEN_SAVES = 1000;

/** A save copies the whole file, so saves grow rarer as it grows, and take about a tenth of the time. */
const WORK_FOR_EACH_SAVE = 10;

/**
 * A kept index, as one process sees it. The kept file is never written to: a process that has changes makes them in a
 * copy, and renames that over it. SQLite's own locking would not do, since this driver's lock is a folder that outlives
 * a killed process, and a reader would have to wait for all of another process's indexing.
 */
export class IndexFile {
  readonly #files: KeptFiles;
  readonly #keptPath: string;
  #workingPath: string;
  #index: PageIndex;
  /** Whether the working path is only a second name for the kept file. */
  #isShared: boolean;
  #hasUnsavedChanges = false;
  #nextSaveAt = 0;

  /** Starts empty if the kept index is absent or damaged. Throws if the home cannot be written to. */
  constructor(files: KeptFiles, key: string) {
    this.#files = files;
    this.#keptPath = files.pathOf('keywords', key);
    this.#workingPath = files.workingPath();
    markUsed(this.#keptPath);
    this.#isShared = attempt(() => this.#takeKeptFile()) ?? false;
    try {
      if (!this.#isShared) {
        discard(this.#workingPath);
        writeFileSync(this.#workingPath, '', { mode: 0o600 });
      }
      this.#index = this.#open();
    } catch (error) {
      discard(this.#workingPath);
      throw error;
    }
  }

  /** For reading. */
  get index(): PageIndex {
    return this.#index;
  }

  change(makeChange: (index: PageIndex) => void): void {
    if (this.#isShared) {
      const shared = this.#workingPath;
      this.#index.close();
      this.#workingPath = this.#files.workingPath();
      try {
        copyFileSync(shared, this.#workingPath, constants.COPYFILE_FICLONE);
      } finally {
        discard(shared);
      }
      this.#index = this.#open();
      this.#isShared = false;
    }
    this.#nextSaveAt ||= performance.now() + LEAST_MS_BETWEEN_SAVES;
    makeChange(this.#index);
    this.#hasUnsavedChanges = true;
  }

  /** Keeps the work so far now and then, so that a process that is killed has not indexed for nothing. */
  saveIfDue(): void {
    const startedAt = performance.now();
    if (!this.#hasUnsavedChanges || startedAt < this.#nextSaveAt) return;
    this.#index.commit();
    const copy = this.#files.workingPath();
    // A disk with no room for the copy may still have room for the finished index.
    attempt(() => {
      copyFileSync(this.#workingPath, copy, constants.COPYFILE_FICLONE);
      this.#keep(copy);
      this.#hasUnsavedChanges = false;
    });
    discard(copy);
    const now = performance.now();
    this.#nextSaveAt = now + Math.max(LEAST_MS_BETWEEN_SAVES, (now - startedAt) * WORK_FOR_EACH_SAVE);
  }

  /** Keeps the index, and leaves no working file. It stays readable through its open descriptor. */
  finish(): PageIndex {
    this.#index.commit();
    // Windows refuses to replace a file that another process has open. That process then has an index to leave.
    if (!this.#isShared) attempt(() => this.#keep(this.#workingPath));
    discard(this.#workingPath);
    return this.#index;
  }

  abandon(): void {
    attempt(() => this.#index.close());
    discard(this.#workingPath);
  }

  /** Returns whether the file is whole. Under a name of our own, it cannot be replaced between the check and its use. */
  #takeKeptFile(): boolean {
    try {
      linkSync(this.#keptPath, this.#workingPath);
    } catch {
      copyFileSync(this.#keptPath, this.#workingPath);
    }
    const { stored, actual } = withDescriptor(this.#workingPath, readChecksums);
    return stored.equals(actual);
  }

  #open(): PageIndex {
    try {
      return new PageIndex(this.#workingPath);
    } finally {
      // Nobody else knows this path, and a lock that is gone already cannot be left behind.
      discard(`${this.#workingPath}.lock`);
    }
  }

  #keep(path: string): void {
    withDescriptor(path, (descriptor) => {
      const { actual } = readChecksums(descriptor);
      writeSync(descriptor, actual, 0, actual.length, CHECKSUM_AT);
    });
    this.#files.publish(path, this.#keptPath);
  }
}

/** SQLite notices only some damage, so the file has a checksum, in the header field that SQLite leaves to its user. */
const CHECKSUM_AT = 60;
const CHECKSUM_END = 64;
const CHUNK_BYTES = 1 << 20;

function readChecksums(descriptor: number): { stored: Buffer; actual: Buffer } {
  const header = Buffer.alloc(CHECKSUM_END);
  let position = readSync(descriptor, header, 0, header.length, 0);
  let checksum = crc32(header.subarray(0, CHECKSUM_AT));
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES);
  for (let length; (length = readSync(descriptor, chunk, 0, chunk.length, position)) > 0; position += length) {
    checksum = crc32(chunk.subarray(0, length), checksum);
  }
  const actual = Buffer.alloc(CHECKSUM_END - CHECKSUM_AT);
  actual.writeUInt32BE(checksum);
  return { stored: header.subarray(CHECKSUM_AT), actual };
}

function withDescriptor<Value>(path: string, use: (descriptor: number) => Value): Value {
  const descriptor = openSync(path, 'r+');
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
