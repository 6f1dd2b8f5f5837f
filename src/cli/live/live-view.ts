import { isatty } from 'node:tty';
import { createLogUpdate } from 'log-update';
import type { RunHandle } from '../../client/run-handle.ts';
import { rootMessage } from '../../core/text.ts';
import type { OnEvent } from '../output/progress.ts';
import { note, setFooter } from '../output/terminal.ts';
import { drawBoard } from './draw-board.ts';
import { RunBoard } from './run-board.ts';

const FRAME_MS = 200;

/**
 * Keeps a view of the run below the lines on stderr until `signal` aborts. Returns the function to call with each
 * event.
 */
export function showLiveView(run: RunHandle<unknown>, signal: AbortSignal): OnEvent {
  const { stderr } = process;
  const board = new RunBoard();
  const update = createLogUpdate(stderr, { showCursor: true });
  const answered = new Set<string>();
  const keys = isatty(0) ? new ApprovalKeys(answer) : undefined;

  function answer(id: string, isApproved: boolean): void {
    answered.add(id);
    (isApproved ? run.approve(id) : run.deny(id)).catch((error: unknown) => {
      answered.delete(id);
      note(`Cannot approve or deny call ${id}: ${rootMessage(error)}`);
    });
    draw();
  }

  function draw(): void {
    const asked = keys && board.approvals().find(({ id }) => !answered.has(id));
    const hasColour = !process.env.NO_COLOR;
    const lines = drawBoard(board, { now: Date.now(), columns: stderr.columns || 80, hasColour, asked });
    if (lines.length > 0) update(lines.join('\n'));
    keys?.ask(asked?.id);
  }

  const frames = setInterval(draw, FRAME_MS);
  setFooter({ clear: () => update.clear(), draw });
  signal.addEventListener('abort', () => {
    clearInterval(frames);
    setFooter(undefined);
    keys?.ask(undefined);
    update.clear();
  });
  return (event, path) => board.addEvent(event, path);
}

/** A key that comes this soon after a question appears was typed before the user could read it, and is ignored. */
const READING_MS = 400;
const CTRL_C = '\u0003';

/** Reads `y` or `n` from the terminal. It holds stdin only while there is a question, so a background job runs on. */
class ApprovalKeys {
  readonly #onAnswer: (id: string, isApproved: boolean) => void;
  #question?: { id: string; askedAt: number };

  constructor(onAnswer: (id: string, isApproved: boolean) => void) {
    this.#onAnswer = onAnswer;
  }

  /** Says which call is being asked about, if any. */
  ask(id: string | undefined): void {
    if (id === this.#question?.id) return;
    const { stdin } = process;
    if (id === undefined) stdin.off('data', this.#onKeys).setRawMode(false).pause();
    else if (this.#question === undefined) stdin.setRawMode(true).on('data', this.#onKeys).resume();
    this.#question = id === undefined ? undefined : { id, askedAt: performance.now() };
  }

  readonly #onKeys = (data: Buffer): void => {
    const keys = data.toString().toLowerCase();
    if (keys.includes(CTRL_C)) return void process.emit('SIGINT', 'SIGINT');
    const { id, askedAt } = this.#question!;
    const key = keys.trim();
    if (performance.now() - askedAt > READING_MS && (key === 'y' || key === 'n')) this.#onAnswer(id, key === 'y');
  };
}
