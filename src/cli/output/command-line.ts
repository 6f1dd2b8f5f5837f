import { fileURLToPath } from 'node:url';

/** A command about a run, ready to paste into a shell. */
export function commandLine(command: string, id: string, ...rest: string[]): string {
  return commandWords(command, ...(id.startsWith('-') ? ['--'] : []), id, ...rest);
}

/** Any command of ours, ready to paste into a shell. */
export function commandWords(...words: string[]): string {
  return [...programWords(), ...words].map(shellWord).join(' ');
}

/** Under `npm start` there is no `timebox` on the user's PATH. */
function programWords(): string[] {
  const isFirstRun = process.env.npm_lifecycle_event === 'start';
  return isFirstRun ? ['node', fileURLToPath(new URL('../main.js', import.meta.url))] : ['timebox'];
}

export function shellWord(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
