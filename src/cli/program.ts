import { Console } from 'node:console';
import { Writable } from 'node:stream';
import { Command, CommanderError, type ParseOptionsResult } from 'commander';
import { TimeboxError } from '../core/errors.ts';
import { rootMessage } from '../core/text.ts';
import { EXIT, exitCodeOfError } from './output/exit-codes.ts';
import { flushOutput, note, writeAboveFooter } from './output/terminal.ts';
import { describeUnknownWord } from './suggestions.ts';

const EXCESS_ARGUMENTS_FIX = ' Put a text with spaces in quotes, and give no value to a flag that takes none.';

/** A command that refuses a flag or a subcommand that it does not have, and suggests the near one. */
class SuggestingCommand extends Command {
  override createCommand(name?: string): Command {
    return new SuggestingCommand(name);
  }

  override parseOptions(args: string[]): ParseOptionsResult {
    const parsed = super.parseOptions(args);
    const mistake = describeUnknownWord(this, parsed);
    return mistake === undefined ? parsed : this.error(`error: ${mistake}`);
  }
}

/** A program whose usage errors, and those of its subcommands, are one line. */
export function createProgram(name: string): Command {
  return new SuggestingCommand(name).exitOverride().configureOutput({
    outputError(message) {
      const fix = message.startsWith('error: too many arguments') ? EXCESS_ARGUMENTS_FIX : '';
      note(message.replace(/^error:/, 'timebox:').trimEnd() + fix);
    },
  });
}

/**
 * Runs `program` on this process's arguments, and ends the process, whatever a tool has left running. `watchErrors`
 * decides which uncaught errors end it sooner. By default they all do.
 */
export async function execute(
  program: Command,
  watchErrors = (onFatal: (error: Error) => void): void => void process.on('uncaughtException', onFatal),
): Promise<never> {
  // What an agent's own code logs must not mix with the answer.
  globalThis.console = new Console(
    new Writable({ write: (data: Buffer, _, done) => (writeAboveFooter(data), done()) }),
  );
  process.stderr.on('error', () => {});
  process.stdout.on('error', (error: NodeJS.ErrnoException) => error.code === 'EPIPE' || fail(error));
  watchErrors((error) => {
    fail(error);
    void exit();
  });

  await program.parseAsync().catch(fail);
  return exit();
}

function fail(error: unknown): void {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? EXIT.completed : EXIT.usage;
    return;
  }
  note(`timebox: ${error instanceof TimeboxError ? error.message : rootMessage(error)}`);
  process.exitCode = exitCodeOfError(error);
}

async function exit(): Promise<never> {
  await flushOutput();
  process.exit();
}
