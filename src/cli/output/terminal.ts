import { closeSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { isatty } from 'node:tty';

const CONTROLS = /(?![\n\t])\p{Cc}/gu;

/** Something that stays below all that is written to stderr. */
interface Footer {
  clear(): void;
  draw(): void;
}

let footer: Footer | undefined;

/** Writes to stdout. Control characters are spelt out, since a pipe often ends at a terminal too. */
export function print(text: string): void {
  const shown = spellOutControls(text.replaceAll('\r\n', '\n'));
  process.stdout.write(shown.endsWith('\n') ? shown : `${shown}\n`);
}

/** Writes JSON to stdout. The controls that JSON allows bare are spelt as its own escapes, so no value changes. */
export function printJson(value: unknown): void {
  print(JSON.stringify(value, null, 2));
}

/** Writes one line to stderr. */
export function note(text: string): void {
  writeAboveFooter(`${oneLine(text)}\n`);
}

export function oneLine(text: string): string {
  return spellOutControls(text.trim().replaceAll(/\s+/g, (gap) => (/[\r\n\t]/.test(gap) ? ' ' : gap)));
}

export function setFooter(shown: Footer | undefined): void {
  footer = shown;
}

export function writeAboveFooter(data: string | Uint8Array): void {
  footer?.clear();
  process.stderr.write(data);
  footer?.draw();
}

/** Resolves once all that was written has left this process, or its reader is gone. */
export async function flushOutput(): Promise<void> {
  // Even an empty write fails on a terminal that has closed, and that would count as a lost answer.
  const unflushed = [process.stdout, process.stderr].filter((stream) => stream.writableLength > 0);
  await Promise.all(unflushed.map((stream) => new Promise((done) => stream.write('', done))));
  // A write that failed, as on a full disk, emits its error a moment later.
  await nextTurn();
}

/** Lets this process finish its work, and exit with its own code, after its terminal has closed. */
export function outliveTerminal(): void {
  const terminals = [0, 1, 2].filter((fd) => isatty(fd));
  // Reading a key, or leaving raw mode, then fails with EIO.
  if (terminals.includes(0)) process.stdin.on('error', () => {});
  // As it exits, Node restores the settings of each terminal that is still open, and aborts if it cannot.
  process.on('exit', () => terminals.filter((fd) => !isatty(fd)).forEach((fd) => closeSync(fd)));
}

function spellOutControls(text: string): string {
  return text.replaceAll(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
