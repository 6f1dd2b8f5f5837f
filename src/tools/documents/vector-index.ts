import { setImmediate, setTimeout as sleep } from 'node:timers/promises';
import type { Embedded } from '../../models/embed-texts.ts';
import { digestOf, type KeptFiles } from './kept-files.ts';
import { INDEX_VERSION, type PageIndex, type PageKey } from './page-index.ts';
import { passagesOf } from './pages.ts';

const LARGEST_BATCH = 64;
const BATCH_TIMEOUT_MS = 60_000;
const FIRST_RETRY_MS = 1000;
const LONGEST_RETRY_MS = 300_000;

/** After a query's embedding fails, searches go by keywords for this long, so that each does not wait for it in turn. */
const QUERY_PAUSE_MS = 30_000;

/** The best of a few pages may have nothing to do with a question, and would still be ranked first by meaning. */
const LEAST_SHARE_EMBEDDED = 0.5;

const PAGES_BETWEEN_YIELDS = 200;

interface VectorSource {
  /** Names the model. Vectors of two models cannot be compared. */
  modelKey: string;
  /** Never rejects, and settles within `timeoutMs`. */
  embed(this: void, texts: string[], timeoutMs: number): Promise<Embedded>;
  /** Called whenever the last page that lacked vectors has got them. */
  onEmbedded(this: void): void;
}

/** A vector for each passage of a page, end to end, at one byte for each dimension. */
interface PageVectors {
  dimensions: number;
  values: Int8Array;
}

/** For each page that has vectors, by id, how near each of its passages is to a question, from -1 to 1. */
export type Similarities = Map<number, number[]>;

/** The vectors of an index's passages. It loads those that are kept, and has the rest made in the background. */
export class VectorIndex {
  readonly #index: PageIndex;
  readonly #files: KeptFiles;
  readonly #source: VectorSource;
  readonly #vectors = new Map<PageKey, PageVectors>();
  /** Those of empty files are left out, since they have no meaning to be near. */
  readonly #pages: PageKey[];
  readonly #loaded: Promise<void>;
  #waiting: PageKey[] = [];
  /** Of the provider's latest answer. */
  #dimensions: number | undefined;
  #isEmbedding = false;
  #isStopped = false;
  #pausedUntil = 0;

  constructor(index: PageIndex, files: KeptFiles, source: VectorSource) {
    this.#index = index;
    this.#files = files;
    this.#source = source;
    this.#pages = index.pages.filter(({ name }) => index.entries.get(name)!.length > 0);
    this.#loaded = this.#loadAll();
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** Returns `undefined` if too few pages have vectors yet, or the question has none within `waitMs`. */
  async compare(question: string, waitMs: number): Promise<Similarities | undefined> {
    const endsAt = Date.now() + waitMs;
    if (question.trim() === '' || Date.now() < this.#pausedUntil) return undefined;
    await Promise.race([this.#loaded, sleep(waitMs / 2)]);
    if (!this.#hasEnough()) return undefined;

    const embedded = await this.#source.embed([question], Math.max(0, endsAt - Date.now()));
    if (!('vectors' in embedded)) {
      this.#pausedUntil = Date.now() + QUERY_PAUSE_MS;
      return undefined;
    }
    const query = Float32Array.from(embedded.vectors[0]!);
    this.#noteDimensions(query.length);
    if (!this.#hasEnough()) return undefined;
    return new Map(Array.from(this.#vectors, ([{ id }, { values }]) => [id, cosines(query, values)]));
  }

  #hasEnough(): boolean {
    return this.#vectors.size > 0 && this.#vectors.size >= this.#pages.length * LEAST_SHARE_EMBEDDED;
  }

  async #loadAll(): Promise<void> {
    for (const [position, page] of this.#pages.entries()) {
      if (position % PAGES_BETWEEN_YIELDS === 0) await setImmediate();
      if (!this.#load(page)) this.#waiting.push(page);
    }
    this.#startEmbedding();
  }

  #startEmbedding(): void {
    if (this.#isEmbedding) return;
    this.#isEmbedding = true;
    // Only a damaged index throws here. The next search meets the damage too, and has everything built again.
    this.#embedWaiting().catch(() => {});
  }

  /** One request at a time, which leaves a local server free for queries and stays under most rate limits. */
  async #embedWaiting(): Promise<void> {
    let batchSize = LARGEST_BATCH;
    let retryMs = FIRST_RETRY_MS;
    while (this.#waiting.length > 0 && !this.#isStopped) {
      const batch = this.#takeBatch(batchSize);
      const texts = [...batch.values()].flat().filter((text) => text !== '');
      const embedded = await this.#embedInParts(texts, batchSize);
      if ('vectors' in embedded) {
        this.#keep(batch, embedded.vectors);
        retryMs = FIRST_RETRY_MS;
        continue;
      }
      // To the back of the queue, so that a passage which the provider always refuses does not hold up the others.
      this.#waiting.push(...batch.keys());
      if (embedded.mayBeTooMuch) batchSize = Math.ceil(Math.min(batchSize, texts.length) / 2);
      await sleep(retryMs);
      retryMs = Math.min(retryMs * 2, LONGEST_RETRY_MS);
    }
    this.#isEmbedding = false;
    if (!this.#isStopped) this.#source.onEmbedded();
  }

  /** Whole pages, each with the text to embed for each of its passages, or `''` for a blank one. */
  #takeBatch(size: number): Map<PageKey, string[]> {
    const batch = new Map<PageKey, string[]>();
    for (let count = 0; this.#waiting.length > 0; this.#waiting.shift()) {
      const page = this.#waiting[0]!;
      // Another process may have embedded it since.
      if (this.#load(page)) continue;
      const { subject } = this.#index.entries.get(page.name)!;
      // A passage from the middle of a document often does not say what it is about.
      const texts = passagesOf(this.#index.readPage(page).text)
        .map(({ text }) => text.trim())
        .map((text) => (text === '' || text.includes(subject) ? text : `${subject}\n${text}`));
      count += texts.length;
      if (count > size && batch.size > 0) break;
      batch.set(page, texts);
    }
    return batch;
  }

  async #embedInParts(texts: string[], size: number): Promise<Embedded> {
    const vectors: number[][] = [];
    while (vectors.length < texts.length) {
      const part = await this.#source.embed(texts.slice(vectors.length, vectors.length + size), BATCH_TIMEOUT_MS);
      if (!('vectors' in part)) return part;
      vectors.push(...part.vectors);
    }
    return { vectors };
  }

  #keep(batch: Map<PageKey, string[]>, vectors: number[][]): void {
    const dimensions = vectors[0]?.length;
    if (dimensions === undefined) return;
    this.#noteDimensions(dimensions);
    let next = 0;
    for (const [page, texts] of batch) {
      const values = new Int8Array(texts.length * dimensions);
      for (const [position, text] of texts.entries()) {
        if (text !== '') values.set(inBytes(vectors[next++]!.slice(0, dimensions)), position * dimensions);
      }
      this.#vectors.set(page, { dimensions, values });
      const header = Buffer.alloc(HEADER_BYTES);
      header.writeUInt32BE(dimensions);
      this.#files.write('vectors', this.#keyOf(page), Buffer.concat([header, new Uint8Array(values.buffer)]));
    }
  }

  /** Returns whether the page had kept vectors that are of use. */
  #load(page: PageKey): boolean {
    const kept = this.#files.read('vectors', this.#keyOf(page));
    if (kept === undefined) return false;
    const dimensions = kept.readUInt32BE();
    if (dimensions !== (this.#dimensions ?? dimensions)) return false;
    this.#vectors.set(page, { dimensions, values: new Int8Array(kept.subarray(HEADER_BYTES)) });
    return true;
  }

  /** A server may have been given another model under the same id. The old vectors are then made again. */
  #noteDimensions(dimensions: number): void {
    this.#dimensions = dimensions;
    const outdated = [...this.#vectors].filter(([, vectors]) => vectors.dimensions !== dimensions);
    for (const [page] of outdated) {
      this.#vectors.delete(page);
      this.#waiting.push(page);
    }
    if (outdated.length > 0) this.#startEmbedding();
  }

  #keyOf({ digest }: PageKey): string {
    return digestOf(String(INDEX_VERSION), this.#source.modelKey, digest);
  }
}

const HEADER_BYTES = 4;

/** A cosine does not depend on length, so each vector is scaled to fill a byte, and the scale is not kept. */
function inBytes(vector: number[]): number[] {
  const largest = vector.reduce((most, value) => Math.max(most, Math.abs(value)), 0) || 1;
  return vector.map((value) => Math.round((value / largest) * 127));
}

function cosines(query: Float32Array, values: Int8Array): number[] {
  const found: number[] = [];
  for (let start = 0; start < values.length; start += query.length) {
    let product = 0;
    let squares = 0;
    let querySquares = 0;
    for (let dimension = 0; dimension < query.length; dimension++) {
      const value = values[start + dimension]!;
      const asked = query[dimension]!;
      product += value * asked;
      squares += value * value;
      querySquares += asked * asked;
    }
    found.push(product / (Math.sqrt(squares * querySquares) || 1));
  }
  return found;
}
