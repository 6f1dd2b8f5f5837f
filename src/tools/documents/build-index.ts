import { lstatSync } from 'node:fs';
import { IndexFile } from './index-file.ts';
import { attempt, digestOf, type KeptFiles } from './kept-files.ts';
import { listDocuments, LISTING_LIMITS, type DocumentFile } from './list-documents.ts';
import { INDEX_VERSION, PageIndex, type DocumentEntry } from './page-index.ts';
import { splitPages, subjectOf } from './pages.ts';
import { DocumentParser, readListedFile, type Parsed } from './parse-document.ts';

/** The coarsest clock of a usual file system, FAT's. A file saved twice within one tick can have the same times. */
const CLOCK_TICK_MS = 2000;

/** A file may have failed only because the machine was busy, but trying it can take two minutes of each run. */
const RETRY_FAILURE_AFTER_MS = 86_400_000;

const SAVE_CHECK_MS = 250;

interface BuildListeners {
  onSkipped(this: void, file: string, reason: string): void;
  onWarning(this: void, message: string): void;
}

type Target = Pick<IndexFile, 'index' | 'change' | 'saveIfDue' | 'finish'>;

/** Brings the kept index of `paths` up to date, reading only the files that have changed. */
export async function buildIndex(paths: string[], files: KeptFiles, listeners: BuildListeners): Promise<PageIndex> {
  const { documents, skipped } = listDocuments(paths);
  const told = new Set<string>();
  function onSkipped(file: string, reason: string): void {
    if (!told.has(file)) listeners.onSkipped(file, reason);
    told.add(file);
  }
  for (const { file, reason } of skipped) onSkipped(file, reason);

  const parser = new DocumentParser(files);
  // Terms depend on the Unicode version, and a page can only be removed by naming the terms that it was added with.
  const key = digestOf(JSON.stringify([INDEX_VERSION, process.versions.unicode, parser.version, paths.toSorted()]));
  let kept: IndexFile | undefined;
  try {
    kept = new IndexFile(files, key);
    return await updateIndex(kept, documents, parser, onSkipped);
  } catch (error) {
    kept?.abandon();
    parser.stop();
    listeners.onWarning(
      `The index of the documents cannot be kept in ${files.folder} (${(error as Error).message}), so each run will ` +
        'read them again. Make room there, or set TIMEBOX_HOME to a folder that you can write to.',
    );
    return await updateIndex(inMemory(), documents, new DocumentParser(files), onSkipped);
  }
}

function inMemory(): Target {
  const index = new PageIndex();
  return { index, change: (makeChange) => makeChange(index), saveIfDue: () => {}, finish: () => index };
}

async function updateIndex(
  target: Target,
  documents: DocumentFile[],
  parser: DocumentParser,
  onSkipped: BuildListeners['onSkipped'],
): Promise<PageIndex> {
  const before = new Map(target.index.entries);
  const listed = new Set(documents.map(({ name }) => name));
  for (const name of before.keys()) if (!listed.has(name)) target.change((index) => index.remove(name));

  let room = LISTING_LIMITS.maxTotalBytes;
  const touched = new Map<string, DocumentEntry>();
  for await (const { document, finding } of examineAll(documents, (each) => examine(each, before, parser), target)) {
    const { name, file, format } = document;
    // Compressed files and labelled rows give more text than their size in the listing.
    if (finding.kind === 'unreadable' || finding.entry.length > room) {
      onSkipped(file, finding.kind === 'unreadable' ? finding.reason : 'the index is full');
      if (before.has(name)) target.change((index) => index.remove(name));
      continue;
    }
    const { entry } = finding;
    room -= entry.length;
    if (entry.failure) onSkipped(file, entry.failure.reason);
    if (finding.kind === 'touched') touched.set(name, entry);
    if (finding.kind === 'changed') {
      target.change((index) => index.put(name, entry, finding.parsed ? splitPages(finding.parsed, format) : []));
    }
  }
  parser.stop();

  // Any change costs a copy of the whole index. While few files have new stamps, it is cheaper to read them each time.
  const touchedLength = [...touched.values()].reduce((sum, { length }) => sum + length, 0);
  if (touchedLength * 10 > LISTING_LIMITS.maxTotalBytes - room) {
    for (const [name, entry] of touched) target.change((index) => index.putEntry(name, entry));
  }
  const index = target.finish();
  const inUse = new Set([...index.entries.values()].map(({ digest }) => digest));
  for (const { digest } of before.values()) if (!inUse.has(digest)) parser.forget(digest);
  return index;
}

/** A `touched` file has the bytes that were indexed, and another stamp. */
type Finding =
  | { kind: 'same' | 'touched'; entry: DocumentEntry }
  | { kind: 'changed'; entry: DocumentEntry; parsed?: Parsed }
  | { kind: 'unreadable'; reason: string };

/** Each file is yielded once the next has been sent to be parsed, so that parsing and indexing overlap. */
async function* examineAll(
  documents: DocumentFile[],
  examineOne: (document: DocumentFile) => Promise<Finding>,
  target: Target,
): AsyncGenerator<{ document: DocumentFile; finding: Finding }> {
  let previous: { document: DocumentFile; finding: Finding } | undefined;
  for (const document of documents) {
    const examining = examineOne(document);
    if (previous) yield previous;
    // One file can take minutes to parse, and the files before it must not wait that long to be saved.
    let finding: Finding | undefined;
    while (finding === undefined) {
      target.saveIfDue();
      let timer: NodeJS.Timeout | undefined;
      const tick = new Promise<undefined>((resolve) => (timer = setTimeout(() => resolve(undefined), SAVE_CHECK_MS)));
      finding = await Promise.race([examining, tick]);
      clearTimeout(timer);
    }
    previous = { document, finding };
  }
  if (previous) yield previous;
}

/** Never rejects. */
async function examine(
  { name, file, format }: DocumentFile,
  entries: ReadonlyMap<string, DocumentEntry>,
  parser: DocumentParser,
): Promise<Finding> {
  const stored = entries.get(name);
  const known = stored?.failure && Date.now() - stored.failure.at > RETRY_FAILURE_AFTER_MS ? undefined : stored;
  // The stamp is taken before the bytes. An edit between the two then shows as a change the next time.
  const stamp = stampOf(file, format);
  if (stamp !== undefined && stamp === known?.stamp) return { kind: 'same', entry: known };

  let bytes: Buffer;
  try {
    bytes = readListedFile(file);
  } catch (error) {
    return { kind: 'unreadable', reason: (error as Error).message };
  }
  const digest = parser.digestOf(bytes, format);
  if (digest === known?.digest) return { kind: stamp ? 'touched' : 'same', entry: { ...known, stamp } };
  try {
    const parsed = await parser.parse(bytes, format, digest);
    const { title, text, removedSecrets } = parsed;
    const entry = { stamp, digest, length: text.length, title, subject: subjectOf(parsed, format), removedSecrets };
    return { kind: 'changed', entry, parsed };
  } catch (error) {
    const { message: reason, code } = error as NodeJS.ErrnoException;
    // An error of Node's, such as a thread that cannot start, says nothing about the file, and so is not remembered.
    if (code !== undefined) return { kind: 'unreadable', reason };
    const failure = { reason, at: Date.now() };
    return { kind: 'changed', entry: { stamp, digest, length: 0, subject: '', failure } };
  }
}

/** A copy may keep a file's size and modification time, but cannot set the time of its last change of status. */
function stampOf(file: string, format: string): string | undefined {
  const stats = attempt(() => lstatSync(file));
  if (stats === undefined || Date.now() - stats.ctimeMs < CLOCK_TICK_MS) return undefined;
  return [format, stats.size, stats.mtimeMs, stats.ctimeMs, stats.ino].join(' ');
}
