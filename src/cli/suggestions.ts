// Says what was probably meant by a flag or a command that does not exist. Commander's own suggestions miss `-budget`,
// `--budgt=5m`, a flag of another command, and any mistake in a required flag.
import type { Command, ParseOptionsResult } from 'commander';
import { countEdits, foldName } from '../agent/stray-keys.ts';
import { clip } from '../core/text.ts';

const HELP_FLAGS = ['-h', '--help'];
/** Such as `-5m` or `-PT5M`. Whether a command takes one is left to Commander. */
const NEGATIVE_DURATION = /^-\s*(?:pt?)?\.?\d/i;
const MAX_SUGGESTIONS = 3;
const MAX_SHOWN_LENGTH = 60;

/** Describes the first word that `command` does not know, with advice. Returns `undefined` if there is none. */
export function describeUnknownWord(command: Command, { operands, unknown }: ParseOptionsResult): string | undefined {
  const words = unknown.includes('--') ? unknown.slice(0, unknown.indexOf('--')) : unknown;
  if (words.some((word) => HELP_FLAGS.includes(word))) return undefined;

  if (command.commands.length > 0 && operands.length > 0) {
    const name = operands[0] === 'help' ? operands[1] : operands[0];
    const names = command.commands.map((each) => each.name());
    if (name === undefined || names.includes(name)) return undefined;
    const advice = didYouMean(nearest(name, [...names, 'help'])) ?? `For the commands, see: ${helpOf(command)}`;
    return `unknown command '${clip(name, MAX_SHOWN_LENGTH)}'. ${advice}`;
  }

  const word = words.find((each) => /^-./s.test(each) && !NEGATIVE_DURATION.test(each));
  if (word === undefined) return undefined;
  // The value is not repeated, since it may be a key.
  const flag = clip(word.replace(/=.*/s, ''), MAX_SHOWN_LENGTH);
  if (flagsOf(command).includes(flag)) return `option '${flag}' takes no value.`;
  return `unknown option '${flag}'. ${adviceOnFlag(command, flag)}`;
}

function adviceOnFlag(command: Command, flag: string): string {
  if (/\s/.test(flag)) return 'To give a text that starts with a dash, put -- before it.';
  const commands = (command.parent ?? command).commands;
  const ownersOf = (name: string): string => {
    const owners = commands.filter((each) => flagsOf(each).includes(name)).map((each) => each.name());
    return `${list(owners, 'conjunction')}${command.parent ? '' : ', and goes after the command'}`;
  };
  const others = commands.flatMap((each) => each.options.map(({ long }) => long!));
  if (others.includes(flag)) return `It is a flag of ${ownersOf(flag)}.`;

  const own = didYouMean(nearest(flag, flagsOf(command)));
  if (own !== undefined) return own;
  const [other] = nearest(flag, others);
  return other
    ? `Did you mean ${other}? It is a flag of ${ownersOf(other)}.`
    : `For the flags, see: ${helpOf(command)}`;
}

/** The names that are nearest to what was typed, if any is near. */
function nearest(typed: string, names: string[]): string[] {
  const fold = (name: string): string => foldName(name.slice(0, MAX_SHOWN_LENGTH));
  const distances = names.map((name) => distance(fold(typed), fold(name)));
  const least = Math.min(...distances);
  return least === Infinity ? [] : [...new Set(names.filter((_, at) => distances[at] === least))];
}

/** A part of a name, as `steps` is of `max-steps`, ranks between one slip of the hand and two. */
function distance(typed: string, name: string): number {
  const edits = countEdits(typed, name);
  const isSlip = edits <= Math.min(3, Math.max(typed.length, name.length) / 2);
  const isPart = typed !== '' && (typed.length > 3 ? name.includes(typed) : name.startsWith(typed));
  return Math.min(isSlip ? edits : Infinity, isPart ? 1.5 : Infinity);
}

function didYouMean(names: string[]): string | undefined {
  return names.length > 0 ? `Did you mean ${list(names.slice(0, MAX_SUGGESTIONS), 'disjunction')}?` : undefined;
}

function flagsOf({ options, parent }: Command): string[] {
  return [...options.map(({ long }) => long!), ...(parent ? flagsOf(parent) : ['--help'])];
}

function helpOf(command: Command): string {
  return [command.parent?.name(), command.name(), '--help'].filter(Boolean).join(' ');
}

function list(names: string[], type: Intl.ListFormatType): string {
  return new Intl.ListFormat('en-GB', { type }).format(names);
}
