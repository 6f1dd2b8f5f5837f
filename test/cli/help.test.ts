import { CommanderError, type Command } from 'commander';
import { expect, test } from 'vitest';
import { createTimeboxProgram } from '../../src/cli/timebox-program.ts';

const { commands } = createTimeboxProgram();
const NAMES = commands.map((command) => command.name());

/** Parses a command line in this process. Returns what was printed, and the command that would then have run. */
function parse(...args: string[]) {
  const program = createTimeboxProgram();
  const outcome: { printed: string; ran?: string; exitCode?: number } = { printed: '' };
  const write = (text: string) => void (outcome.printed += text);
  for (const command of program.commands) command.action(() => void (outcome.ran = command.name()));
  for (const command of [program, ...program.commands]) {
    command.configureOutput({ writeOut: write, writeErr: write, outputError: write });
  }
  try {
    program.parse(args, { from: 'user' });
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    outcome.exitCode = error.exitCode;
  }
  return outcome;
}

function examplesIn(help: string) {
  const lines = /^Examples?:\n(.*)/ms.exec(help)?.[1]!.trim().split('\n') ?? [];
  return lines.map((line) => [...line.matchAll(/"(.*?)"|\S+/g)].map(([word, quoted]) => quoted ?? word));
}

const suggestedIn = (printed: string) => /Did you mean (.*?)\?/.exec(printed)?.[1]!.split(/, | or /);
const flagsOf = ({ options }: Command) => options.map(({ long }) => long!);
const swapLastTwo = (name: string) => name.replace(/(.)(.)$/, (_, a, b) => (a === b ? a : b + a));

test.for(NAMES)('the help of %s has examples, each of which parses as that command', (name) => {
  const examples = examplesIn(parse(name, '--help').printed);
  expect(examples).not.toEqual([]);
  for (const [program, ...args] of examples) {
    expect({ program, ...parse(...args) }).toEqual({ program: 'timebox', printed: '', ran: name });
  }
});

test("the program's own help has examples that parse", () => {
  const examples = examplesIn(parse('--help').printed);
  expect(examples).not.toEqual([]);
  expect(examples.filter(([, ...args]) => parse(...args).exitCode)).toEqual([]);
});

test.for(NAMES)('%s suggests each of its flags for a slip in it, before or after the arguments', (name) => {
  const command = commands[NAMES.indexOf(name)]!;
  const args = command.registeredArguments.map(() => 'a');
  const missed = flagsOf(command).flatMap((flag) => {
    const slips = [flag.slice(1), flag.toUpperCase(), `${swapLastTwo(flag)}=5m`, flag.replace(/\b-/g, '_'), `${flag}x`];
    const lines = slips
      .filter((slip) => slip !== flag)
      .map((slip, at) => (at % 2 === 0 ? [name, slip, ...args] : [name, ...args, slip]));
    return lines.filter((line) => !suggestedIn(parse(...line).printed)?.includes(flag));
  });
  expect(missed).toEqual([]);
});

test.for(NAMES)('%s says whose a flag of another command is', (name) => {
  const own = flagsOf(commands[NAMES.indexOf(name)]!);
  const owners = new Map(commands.flatMap((other) => flagsOf(other).map((flag) => [flag, other.name()] as const)));
  const missed = [...owners].filter(
    ([flag, owner]) =>
      !own.includes(flag) && !new RegExp(`It is a flag of .*\\b${owner}\\b`).test(parse(name, flag).printed),
  );
  expect(missed).toEqual([]);
});

test.for(NAMES)('a slip in the name %s suggests it', (name) => {
  for (const args of [[swapLastTwo(name)], [name.toUpperCase(), '--json'], ['help', `${name}x`]]) {
    expect(suggestedIn(parse(...args).printed)).toContain(name);
  }
});

test.for([
  ['run Go --budgt=5m', "unknown option '--budgt'. Did you mean --budget?"],
  ['run Go --Budget 5m', "unknown option '--Budget'. Did you mean --budget?"],
  ['run Go --maxSteps 3', "unknown option '--maxSteps'. Did you mean --max-steps?"],
  ['run Go --steps 3', "unknown option '--steps'. Did you mean --max-steps?"],
  ['run Go -b 5m', "unknown option '-b'. Did you mean --budget or --base-url?"],
  ['run Go --json=true', "option '--json' takes no value."],
  ['run Go --api-key=sk-secret', "unknown option '--api-key'. For the flags, see: timebox run --help"],
  ['run --hlep', "unknown option '--hlep'. Did you mean --help?"],
  ['status a --budgt 5m', "unknown option '--budgt'. Did you mean --budget? It is a flag of run, resume and batch."],
  ['prune --older-then 3d', "unknown option '--older-then'. Did you mean --older-than?"],
  ['extend a -5m --jsno', "unknown option '--jsno'. Did you mean --json?"],
  ['--all list', "unknown option '--all'. It is a flag of list, and goes after the command."],
  ['-v', "unknown option '-v'. Did you mean --version?"],
  ['ls', "unknown command 'ls'. Did you mean list?"],
  ['frobnicate', "unknown command 'frobnicate'. For the commands, see: timebox --help"],
] as const)('"%s" is refused with: %s', ([line, message]) => {
  expect(parse(...line.split(' '))).toEqual({ printed: `error: ${message}\n`, exitCode: 1 });
});

test('a text that starts with a dash needs -- before it, and the refusal says so', () => {
  expect(parse('say', 'a', '- Be brief.').printed).toContain('put -- before it');
  expect(parse('say', 'a', '--', '--budgt')).toEqual({ printed: '', ran: 'say' });
});

test.for([['-5m'], ['-1h 30m'], ['-1h', '30m', '--json'], ['- 5m'], ['-PT5M']])(
  'extend takes %j for a time',
  (words) => {
    expect(parse('extend', 'a', ...words)).toEqual({ printed: '', ran: 'extend' });
  },
);

test('--help wins over a mistake beside it', () => {
  expect(parse('run', '--budgt', '--help')).toEqual({ printed: parse('help', 'run').printed, exitCode: 0 });
});
