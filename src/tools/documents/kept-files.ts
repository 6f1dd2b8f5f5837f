import { createHash, randomUUID } from 'node:crypto';
import { mkdirSync, readFileSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { lstat, readdir, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';

const DAY_MS = 86_400_000;
const KEPT_FOR_MS = 30 * DAY_MS;
const MOST_KEPT_BYTES = 2_000_000_000;

/** A process that is indexing writes at least every two minutes, which is the most that one file may take. */
const ABANDONED_AFTER_MS = 10 * 60_000;

const CHECKSUM_BYTES = 4;

/** The folders of what is kept: an index for each list of paths, and parsed text and vectors by their content. */
const KINDS = ['keywords', 'parsed', 'vectors'] as const;
const WORKING = 'working';

type Kind = (typeof KINDS)[number];

/** A name for the given content, fit for a file. */
export function digestOf(...parts: (string | Uint8Array)[]): string {
  const hash = createHash('sha256');
  for (const part of parts) hash.update(`${part.length} `).update(part);
  return hash.digest('hex').slice(0, 32);
}

/**
 * The folder in the home that outlasts a process. A file appears in it whole, by a rename, and is never changed, so
 * processes share it with no lock. Everything in it can be made again, so a file that is damaged counts as absent.
 */
export class KeptFiles {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  pathOf(kind: Kind, key: string): string {
    return join(this.folder, kind, key);
  }

  /** A path that no other process uses. Throws if the home cannot be written to. */
  workingPath(): string {
    mkdirSync(join(this.folder, WORKING), { recursive: true, mode: 0o700 });
    return join(this.folder, WORKING, randomUUID());
  }

  /** Moves a working file to where other processes find it. */
  publish(working: string, path: string): void {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    renameSync(working, path);
  }

  read(kind: Kind, key: string): Buffer | undefined {
    const path = this.pathOf(kind, key);
    const stored = attempt(() => readFileSync(path));
    if (stored === undefined || stored.length <= CHECKSUM_BYTES) return undefined;
    const content = stored.subarray(CHECKSUM_BYTES);
    if (stored.readUInt32BE() !== crc32(content)) return undefined;
    markUsed(path);
    return content;
  }

  /** Does nothing if the home is full or cannot be written to. */
  write(kind: Kind, key: string, content: Uint8Array): void {
    const checksum = Buffer.alloc(CHECKSUM_BYTES);
    checksum.writeUInt32BE(crc32(content));
    attempt(() => {
      const working = this.workingPath();
      try {
        writeFileSync(working, Buffer.concat([checksum, content]), { mode: 0o600 });
        this.publish(working, this.pathOf(kind, key));
      } catch {
        discard(working);
      }
    });
  }

  /** Removes what killed processes left, and what has not been used for a month or is the oldest of too much. */
  async prune(): Promise<void> {
    const now = Date.now();
    for (const { path, usedAt } of await this.#list(WORKING)) {
      if (now - usedAt > ABANDONED_AFTER_MS) await rm(path, { recursive: true, force: true }).catch(() => {});
    }
    const files = (await Promise.all(KINDS.map((kind) => this.#list(kind)))).flat();
    let totalBytes = 0;
    for (const { path, usedAt, bytes } of files.toSorted((a, b) => b.usedAt - a.usedAt)) {
      totalBytes += bytes;
      // If one collection is over the limit by itself, removing part of it would have its vectors paid for at each run.
      const keptForMs = totalBytes > MOST_KEPT_BYTES ? DAY_MS : KEPT_FOR_MS;
      if (now - usedAt > keptForMs) await rm(path, { force: true }).catch(() => {});
    }
  }

  async #list(subfolder: string): Promise<{ path: string; usedAt: number; bytes: number }[]> {
    const files = [];
    for (const name of await readdir(join(this.folder, subfolder)).catch(() => [])) {
      const path = join(this.folder, subfolder, name);
      const stats = await lstat(path).catch(() => undefined);
      if (stats) files.push({ path, usedAt: stats.mtimeMs, bytes: stats.size });
    }
    return files;
  }
}

/** Pruning goes by the modification time, since many file systems do not record reads. */
export function markUsed(path: string): void {
  attempt(() => utimesSync(path, new Date(), new Date()));
}

/** Removes a file or folder if it can. */
export function discard(path: string): void {
  attempt(() => rmSync(path, { recursive: true, force: true }));
}

/** Returns `undefined` if `work` throws. */
export function attempt<Value>(work: () => Value): Value | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}
