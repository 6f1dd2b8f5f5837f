import { closeSync, constants, fstatSync, openSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { knownSecrets } from '../../models/known-secrets.ts';
import { redact, redactJson } from '../../models/redact.ts';
import { EXTRACTORS_VERSION, ExtractorThread, type Extracted, type Format } from '../extract/extract.ts';
import { digestOf, discard, type KeptFiles } from './kept-files.ts';
import { LISTING_LIMITS } from './list-documents.ts';

const MAX_PARSE_SECONDS = 120;

/** Reading these again costs no more than reading a kept copy would. */
const PLAIN_FORMATS = new Set<Format>(['text', 'markdown', 'json']);

/** A document's text with no secrets in it, and what a warning calls those that it had. */
export type Parsed = Extracted & { removedSecrets?: string[] };

/**
 * Turns files into text, on a second thread, so that one which exhausts its time or memory costs only itself. The text
 * is kept by the file's content, so a file that is renamed, or is in a second list of paths, is not parsed again.
 */
export class DocumentParser {
  /** Differs whenever the same bytes could give another text. */
  readonly version = digestOf(JSON.stringify([EXTRACTORS_VERSION, [...knownSecrets().exempt].toSorted()]));
  readonly #thread = new ExtractorThread();
  readonly #files: KeptFiles;

  constructor(files: KeptFiles) {
    this.#files = files;
  }

  digestOf(bytes: Uint8Array, format: Format): string {
    return digestOf(this.version, format, bytes);
  }

  /** Rejects with why the file cannot be read. */
  async parse(bytes: Uint8Array, format: Format, digest: string): Promise<Parsed> {
    const isWorthKeeping = !PLAIN_FORMATS.has(format);
    const kept = isWorthKeeping ? this.#files.read('parsed', digest) : undefined;
    if (kept) return JSON.parse(kept.toString());
    const parsed = withoutSecrets(await this.#extract(bytes, format));
    if (isWorthKeeping) this.#files.write('parsed', digest, Buffer.from(JSON.stringify(parsed)));
    return parsed;
  }

  /** Removes the kept text of a file that has been changed or deleted. */
  forget(digest: string): void {
    discard(this.#files.pathOf('parsed', digest));
  }

  stop(): void {
    this.#thread.stop();
  }

  async #extract(bytes: Uint8Array, format: Format): Promise<Extracted> {
    const limit = new AbortController();
    const timer = setTimeout(
      () => limit.abort(new Error(`it takes more than ${MAX_PARSE_SECONDS} s to read`)),
      MAX_PARSE_SECONDS * 1000,
    );
    try {
      return await this.#thread.extract({ bytes, format }, limit.signal);
    } finally {
      clearTimeout(timer);
    }
  }
}

/** A tool's output loses its secrets before it is stored, and the index is stored too. */
function withoutSecrets(extracted: Extracted): Parsed {
  const { title, text, places = [] } = extracted;
  const removed = new Set<string>();
  redact(`${title ?? ''}\n${text}`, (source) => removed.add(source));
  if (removed.size === 0) return extracted;

  // Removing a secret moves the text after it, so the text between places is cleaned piece by piece.
  const pieces = [{ from: 0, label: '' }, ...places].map(({ from, label }, position) => ({
    label,
    text: text.slice(from, places[position]?.from),
  }));
  const [lead, ...rest] = redactJson(pieces) as typeof pieces;
  const parsed = { title: title && redact(title), text: lead!.text, places: [] as typeof places };
  for (const piece of rest) {
    parsed.places.push({ from: parsed.text.length, label: piece.label });
    parsed.text += piece.text;
  }
  return { ...parsed, removedSecrets: [...removed] };
}

/**
 * If a listed file has since become a FIFO, opening it would block until something wrote to it. `O_NONBLOCK` prevents
 * that.
 */
const OPEN_FLAGS = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

/**
 * Returns the bytes at a real path. Throws if, since the listing, the file or a folder above it was swapped for a link.
 */
export function readListedFile(file: string): Buffer {
  const descriptor = openSync(file, OPEN_FLAGS);
  try {
    const opened = fstatSync(descriptor);
    const isInPlace = realpathSync(file) === file && statSync(file).ino === opened.ino;
    if (!isInPlace || !opened.isFile() || opened.size > LISTING_LIMITS.maxFileBytes) {
      throw new Error('it was replaced while the documents were being read');
    }
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}
