import { posix } from 'node:path';
import { unescape } from 'node:querystring';
import JSZip from 'jszip';
import { descendantsNamed, parseMarkup, type Element } from './markup.ts';

const MAX_UNPACKED_MB = 50;
const MAX_ENTRIES = 20_000;

/** The start of Microsoft's compound file, which holds both the Office 97 formats and any encrypted Office file. */
const COMPOUND_FILE = Buffer.from('d0cf11e0a1b11ae1', 'hex');
const ENCRYPTED_STREAM = Buffer.from('EncryptedPackage', 'utf16le');

export const ENCRYPTED = 'it is encrypted with a password; save a copy without one';

/** Whether these are the bytes of a `.doc`, `.xls` or `.ppt`, whatever the file is called. */
export function isOffice97(bytes: Uint8Array): boolean {
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return COMPOUND_FILE.equals(buffer.subarray(0, COMPOUND_FILE.length)) && !buffer.includes(ENCRYPTED_STREAM);
}

interface Link {
  id: string | undefined;
  /** Such as `chart` or `notesSlide`. */
  kind: string;
  path: string;
}

/**
 * A zip-based document. Its parts are unpacked only when they are asked for, so its pictures cost nothing. The bytes are
 * counted as they come out, since an archive can declare any size that it likes.
 */
export class Archive {
  readonly #entries: Map<string, JSZip.JSZipObject>;
  readonly #kind: string;
  #unpackedBytes = 0;

  private constructor(zip: JSZip, kind: string) {
    const files = Object.values(zip.files).filter(({ dir }) => !dir);
    if (files.length > MAX_ENTRIES) throw new Error(`it is an archive of more than ${MAX_ENTRIES} files`);
    this.#entries = new Map(files.map((file) => [entryName(file).toLowerCase(), file]));
    this.#kind = kind;
  }

  /** `kind` names the format in errors, as in "it is not a valid Word file". */
  static async open(bytes: Uint8Array, kind: string): Promise<Archive> {
    if (isOffice97(bytes)) throw new Error('it is in an Office 97 format; save it in the current one');
    if (COMPOUND_FILE.equals(bytes.subarray(0, COMPOUND_FILE.length))) throw new Error(ENCRYPTED);
    const zip = await JSZip.loadAsync(bytes).catch((cause: Error) => {
      throw /encrypted/i.test(cause.message) ? new Error(ENCRYPTED, { cause }) : invalidFile(kind, cause);
    });
    return new Archive(zip, kind);
  }

  has(path: string): boolean {
    return this.#entries.has(path.toLowerCase());
  }

  /** Rejects if there is no such part, or once all that was read passes the limit. */
  read(path: string): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      const stream = this.#entries.get(path.toLowerCase())?.nodeStream();
      if (!stream) throw this.invalid(new Error(`${path} is missing`));
      const chunks: Buffer[] = [];
      stream
        .on('data', (chunk: Buffer) => {
          this.#unpackedBytes += chunk.length;
          if (this.#unpackedBytes <= MAX_UNPACKED_MB * 1_000_000) return void chunks.push(chunk);
          stream.pause();
          reject(new Error(`it unpacks to more than ${MAX_UNPACKED_MB} MB`));
        })
        .on('error', (cause) => reject(this.invalid(cause)))
        .on('end', () => resolve(Buffer.concat(chunks)));
    });
  }

  async readXml(path: string): Promise<Element> {
    return parseMarkup((await this.read(path)).toString(), { xmlMode: true });
  }

  /** The other parts that a part of an Office file refers to. */
  async linksOf(part: string): Promise<Link[]> {
    const path = posix.join(posix.dirname(part), '_rels', `${posix.basename(part)}.rels`);
    if (!this.has(path)) return [];
    return descendantsNamed(await this.readXml(path), 'Relationship')
      .map(({ attribs }) => ({
        id: attribs.Id,
        kind: posix.basename(attribs.Type ?? ''),
        path: linkedPath(part, attribs.Target ?? ''),
      }))
      .filter((link) => this.has(link.path));
  }

  /** The part that an Office file starts from. */
  async mainPart(usualPath: string): Promise<string> {
    return (await this.linksOf('')).find(({ kind }) => kind === 'officeDocument')?.path ?? usualPath;
  }

  /**
   * An uncompressed archive of the XML parts, each passed through `edit`. It is for a library that unpacks by itself, and
   * that would do so without a limit if it were given the original.
   */
  async repackXml(edit: (xml: Buffer) => Uint8Array = (xml) => xml): Promise<Uint8Array> {
    const repacked = new JSZip();
    for (const name of Array.from(this.#entries.values(), entryName)) {
      if (/\.(?:xml|rels)$/i.test(name)) repacked.file(name, edit(await this.read(name)), { createFolders: false });
    }
    return repacked.generateAsync({ type: 'uint8array', compression: 'STORE' });
  }

  invalid(cause?: unknown): Error {
    return invalidFile(this.#kind, cause);
  }
}

/** Some Windows programs write their paths with backslashes. */
function entryName({ name }: JSZip.JSZipObject): string {
  return name.replaceAll('\\', '/');
}

export function invalidFile(kind: string, cause: unknown): Error {
  return new Error(`it is not a valid ${kind} file`, { cause });
}

/** The path in the archive that a link in the part `from` leads to. */
export function linkedPath(from: string, link: string): string {
  return unescape(posix.resolve('/', posix.dirname(from), link.replace(/#.*/, ''))).slice(1);
}
