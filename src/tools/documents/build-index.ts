import { closeSync, constants, fstatSync, openSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { ExtractorThread, type Extracted } from '../extract/extract.ts';
import { listDocuments, LISTING_LIMITS, type DocumentFile } from './list-documents.ts';
import { PassageIndex } from './passage-index.ts';

const MAX_PARSE_SECONDS = 120;

type OnSkipped = (file: string, reason: string) => void;

export async function buildIndex(paths: string[], onSkipped: OnSkipped): Promise<PassageIndex> {
  const { documents, skipped } = listDocuments(paths);
  for (const { file, reason } of skipped) onSkipped(file, reason);
  const index = new PassageIndex();
  let room = LISTING_LIMITS.maxTotalBytes;
  for await (const { name, file, extracted } of extractAll(documents, onSkipped)) {
    // Compressed files and labelled rows give more text than their size in the listing.
    if (extracted.text.length > room) {
      onSkipped(file, 'the index is full');
      continue;
    }
    room -= extracted.text.length;
    index.add(name, extracted.text, extracted.title);
  }
  return index;
}

/**
 * Files are parsed on a second thread, so one that exhausts its time or memory costs only itself.
 * Each is yielded once the next has been sent there, so that parsing and indexing overlap.
 */
async function* extractAll(
  documents: DocumentFile[],
  onSkipped: OnSkipped,
): AsyncGenerator<DocumentFile & { extracted: Extracted }> {
  const thread = new ExtractorThread();
  let previous: (DocumentFile & { extracted: Extracted }) | void = undefined;
  for (const document of documents) {
    const current = extractFile(thread, document).then(
      (extracted) => ({ ...document, extracted }),
      (error: Error) => onSkipped(document.file, error.message),
    );
    if (previous) yield previous;
    previous = await current;
  }
  thread.stop();
  if (previous) yield previous;
}

async function extractFile(thread: ExtractorThread, { file, format }: DocumentFile): Promise<Extracted> {
  const limit = new AbortController();
  const timer = setTimeout(
    () => limit.abort(new Error(`it takes more than ${MAX_PARSE_SECONDS} s to read`)),
    MAX_PARSE_SECONDS * 1000,
  );
  try {
    return await thread.extract({ bytes: readListedFile(file), format }, limit.signal);
  } finally {
    clearTimeout(timer);
  }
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
