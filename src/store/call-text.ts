import pLimit from 'p-limit';
import { CONCURRENT_READS, type Folder, type JsonFile } from './folder.ts';
import { liveText, setLiveText } from './live-writes.ts';
import { textOf, type StoredReply } from './record-entries.ts';
import type { Store } from './store.ts';

/** What a model writes for its reader, or what it writes as it thinks. */
export type TextKind = 'text' | 'reasoning';

/**
 * Comes before each block of a call's streamed reasoning. A chat must keep the blocks apart, since each has a signature
 * of its own.
 */
export const THOUGHT_MARK = '\u001E';

export function thoughtsIn(reasoning: string): string[] {
  return reasoning.split(THOUGHT_MARK).slice(1);
}

const WHOLE_OF: Record<TextKind, (reply: StoredReply) => string> = {
  text: textOf,
  reasoning: ({ content }) =>
    content.map((part) => (part.type === 'reasoning' ? THOUGHT_MARK + part.text : '')).join(''),
};

/**
 * The text of one model call in the record. A store cannot append to a key, so while the text streams it is stored as
 * numbered pieces, each written once. When the call is over, the whole text is in its reply, or in a file of its own if
 * there was no reply, and the pieces are deleted. A record of format 1 has that file and no pieces.
 */
export class CallText {
  readonly #folder: Folder;
  readonly #store: Store;
  readonly #kind: TextKind;
  readonly #piecesPath: string;
  readonly #reply: JsonFile<StoredReply>;
  readonly #whole: JsonFile<string>;
  /** What this reader has so far. */
  #text = '';
  #piecesRead?: number;
  #isWhole = false;

  constructor(folder: Folder, { call, kind }: { call: number; kind: TextKind }, reply: JsonFile<StoredReply>) {
    this.#folder = folder;
    this.#store = folder.store;
    this.#kind = kind;
    this.#piecesPath = `${folder.path}/model/${call}.${kind}`;
    this.#reply = reply;
    this.#whole = folder.json(`model/${call}.${kind}`);
  }

  /**
   * Makes the text so far available to readers in this process. After `undefined`, they read it from the store again.
   */
  setLive(text: string | undefined): void {
    setLiveText(this.#folder, this.#piecesPath, text);
  }

  /** The text to its latest word, if this process is writing it. */
  live(): string | undefined {
    return liveText(this.#folder, this.#piecesPath);
  }

  /** Pieces are numbered from 0, and written in order. */
  writePiece(index: number, text: string): Promise<void> {
    return this.#store.put(this.#keyOf(index), Buffer.from(text));
  }

  /** For a call that is over and has no reply. */
  writeWhole(text: string): Promise<void> {
    return this.#whole.replace(text);
  }

  /** Call it once the reply or the whole text is stored. */
  removePieces(): Promise<void> {
    return this.#store.remove(this.#piecesPath);
  }

  /** The text as far as it has got. */
  async read(): Promise<string> {
    // The pieces are counted before the whole text is looked for. They are deleted only once the whole is stored, so if
    // the count is too low, the next read finds the whole.
    const count = (await this.#store.list(this.#piecesPath)).filter((name) => /^\d+\.txt$/.test(name)).length;
    if (await this.#readWhole()) return this.#text;

    const from = (this.#piecesRead ??= 0);
    const indexes = Array.from({ length: Math.max(0, count - from) }, (_, offset) => from + offset);
    for (const piece of await pLimit(CONCURRENT_READS).map(indexes, (index) => this.#store.get(this.#keyOf(index)))) {
      if (this.#addPiece(piece)) continue;
      await this.#readWhole();
      break;
    }
    return this.#text;
  }

  /** Like `read`, for a caller that asks repeatedly: it reads only the new pieces. Calls must not overlap. */
  async poll(): Promise<string> {
    if (this.#isWhole) return this.#text;
    const before = this.#piecesRead;
    if (before === undefined) return this.read();
    while (this.#addPiece(await this.#store.get(this.#keyOf(this.#piecesRead!))));
    if (this.#piecesRead === before) await this.#readWhole();
    return this.#text;
  }

  /** Appends a piece to the text. Returns `false` if the piece does not exist. */
  #addPiece(piece: Uint8Array | undefined): boolean {
    if (piece === undefined) return false;
    this.#text += Buffer.from(piece).toString();
    this.#piecesRead! += 1;
    return true;
  }

  /** Returns whether the whole text is stored. */
  async #readWhole(): Promise<boolean> {
    const [reply, unanswered] = await Promise.all([this.#reply.read(), this.#whole.read()]);
    const whole = reply && reply.purpose !== 'compaction' ? WHOLE_OF[this.#kind](reply) : unanswered;
    if (whole === undefined) return false;
    this.#text = whole;
    return (this.#isWhole = true);
  }

  #keyOf(index: number): string {
    return `${this.#piecesPath}/${index}.txt`;
  }
}
