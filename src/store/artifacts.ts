import { invalidInput } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import type { Folder } from './folder.ts';

const MAX_NAME_BYTES = 200;
const MAX_ARTIFACT_BYTES = 256 * 1024 * 1024;

/** A run's files. A name may hold `/`, and is always safe to use as a path under a folder. */
export class Artifacts {
  readonly #folder: Folder;

  constructor(folder: Folder) {
    this.#folder = folder;
  }

  async save(name: string, data: string | Uint8Array): Promise<void> {
    checkArtifactData(name, data);
    await this.#folder.store.put(this.#key(name), typeof data === 'string' ? Buffer.from(data) : data);
  }

  async read(name: string): Promise<Uint8Array | undefined> {
    return this.#folder.store.get(this.#key(name));
  }

  async list(): Promise<string[]> {
    const { store, path } = this.#folder;
    return (await store.list(`${path}/artifacts`)).map(decodeURIComponent).sort();
  }

  #key(name: string): string {
    const encoded = String(name).replaceAll(/^\.|[%/:*?"<>|]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);
    if (!isRelativePath(name) || Buffer.byteLength(encoded) > MAX_NAME_BYTES) {
      throw invalidInput(
        `${quote(name)} cannot name an artifact. Use a relative path like notes/day-1.md, of at most ${MAX_NAME_BYTES} bytes.`,
      );
    }
    return `${this.#folder.path}/artifacts/${encoded}`;
  }
}

/**
 * Throws unless `data` is a string or bytes within the size limit. It makes no copy, so call it before any costly work
 * on the data.
 */
export function checkArtifactData(name: string, data: string | Uint8Array): void {
  if (typeof data !== 'string' && !(data instanceof Uint8Array)) {
    throw invalidInput(`Artifact ${quote(name)} must be a string or bytes.`);
  }
  if (data.length > MAX_ARTIFACT_BYTES || Buffer.byteLength(data) > MAX_ARTIFACT_BYTES) {
    throw invalidInput(`Artifact ${quote(name)} is over 256 MB. Split it.`);
  }
}

function isRelativePath(name: string): boolean {
  if (typeof name !== 'string' || !name.isWellFormed() || /[\p{Cc}\\]|^[a-z]:/iu.test(name)) return false;
  return name.split('/').every((part) => !['', '.', '..'].includes(part));
}
