import { fileURLToPath } from 'node:url';

/** A command about a run, ready to paste into a shell. `command` may have flags after its name. */
export function commandLine(command: string, id: string, ...rest: string[]): string {
  return commandWords(...command.split(' '), ...(id.startsWith('-') ? ['--'] : []), id, ...rest);
}

/** Any command of ours, ready to paste into a shell. */
export function commandWords(...words: string[]): string {
  return [...programWords(), ...words].map(shellWord).join(' ');
}

/** Someone who came by `npm start` or `npx` has no `timebox` on their PATH. */
function programWords(): string[] {
  const cameBy = process.env.npm_lifecycle_event;
  // From npx's own cache, `npx timebox` would look for another package of that name in the registry.
  if (cameBy === 'start' || process.argv[1]?.includes('_npx'))
    return ['node', fileURLToPath(new URL('../main.js', import.meta.url))];
  return cameBy === 'npx' ? ['npx', 'timebox'] : ['timebox'];
}

export function shellWord(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
