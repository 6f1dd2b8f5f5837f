import { setTimeout as sleep } from 'node:timers/promises';
import { head } from '../src/core/text.ts';
import { THOUGHT_MARK, type CallText } from '../src/store/call-text.ts';
import type { RunRecord } from '../src/store/run-record.ts';

const SAVE_EVERY_MS = 250;
const LONGEST_FLUSH_MS = 500;

/**
 * Keeps a reply's text and reasoning in the record as they stream, so that a cutoff or a crash leaves them readable.
 */
export class StreamedReply {
  readonly #text: StreamedText;
  readonly #reasoning: StreamedText;

  constructor(record: RunRecord, call: number) {
    this.#text = new StreamedText(record.streamedText(call));
    this.#reasoning = new StreamedText(record.streamedText(call, 'reasoning'));
  }

  add(text: string): void {
    this.#text.add(text);
  }

  /** `undefined` starts a block of reasoning. */
  addReasoning(text: string | undefined): void {
    this.#reasoning.add(text ?? THOUGHT_MARK);
  }

  /** Call this if the model call gave no reply, to store the text as far as it got. */
  async flush(): Promise<void> {
    await Promise.all([this.#text.flush(), this.#reasoning.flush()]);
  }

  /** For a call whose whole reply is stored. */
  discard(): void {
    this.#text.discard();
    this.#reasoning.discard();
  }
}

/** Writes one text to the record, a piece at a time. */
export class StreamedText {
  readonly #stored: CallText;
  /** The pieces that have been cut from the stream. The last may have yet to be saved. */
  readonly #pieces: string[] = [];
  #piecesSaved = 0;
  #rest = '';
  #all = '';
  #isOver = false;
  #saving: Promise<void> = Promise.resolve();
  #timer?: NodeJS.Timeout;

  constructor(stored: CallText) {
    this.#stored = stored;
    stored.setLive('');
  }

  add(text: string): void {
    if (text === '' || this.#isOver) return;
    this.#rest += text;
    this.#all += text;
    if (head(text, text.length) === text) this.#stored.setLive(this.#all);
    this.#saveSoon();
  }

  /**
   * Stores the text so far in one file, so that ending a run at its deadline takes one read and not thousands. A slow
   * store is not waited for.
   */
  async flush(): Promise<void> {
    if (this.#isOver) return;
    this.#stop();
    const text = this.#pieces.join('') + this.#takeRest();
    if (text === '') return;
    const writing = this.#stored.writeWhole(text).then(
      () => this.#removePieces(),
      () => {},
    );
    await Promise.race([writing, sleep(LONGEST_FLUSH_MS, undefined, { ref: false })]);
  }

  /** For a call whose whole reply is stored. */
  discard(): void {
    this.#stop();
    this.#removePieces();
  }

  #stop(): void {
    this.#isOver = true;
    this.#stored.setLive(undefined);
    clearTimeout(this.#timer);
  }

  #saveSoon(): void {
    if (this.#isOver) return;
    this.#timer ??= setTimeout(() => {
      this.#timer = undefined;
      this.#saving = this.#saving.then(() => this.#savePiece());
    }, SAVE_EVERY_MS);
  }

  /** A write that failed may still have reached the store and been read, so it is made again with the same text. */
  async #savePiece(): Promise<void> {
    if (this.#isOver) return;
    const piece = this.#pieces[this.#piecesSaved] ?? this.#takeRest();
    if (piece === '') return;
    this.#pieces[this.#piecesSaved] = piece;
    await this.#stored.writePiece(this.#piecesSaved, piece).then(
      () => (this.#piecesSaved += 1),
      () => {},
    );
    if (this.#piecesSaved < this.#pieces.length || this.#rest !== '') this.#saveSoon();
  }

  /**
   * Takes the text that is in no piece yet. If it ends in half of a surrogate pair, that half waits for the next piece.
   */
  #takeRest(): string {
    const taken = head(this.#rest, this.#rest.length);
    this.#rest = this.#rest.slice(taken.length);
    return taken.toWellFormed();
  }

  /** This is not awaited. If it fails, the pieces that stay behind only take up room. */
  #removePieces(): void {
    if (this.#pieces.length > 0) this.#saving.then(() => this.#stored.removePieces()).catch(() => {});
  }
}
