import type { Command } from 'commander';
import type { RunHandle } from '../../client/run-handle.ts';
import { resolveDeadline } from '../../core/budget.ts';
import { parseShift } from '../../core/control.ts';
import { formatDuration } from '../../core/duration.ts';
import type { RunStatus } from '../../core/run-status.ts';
import { commandLine } from '../output/command-line.ts';
import { note, print, printJson } from '../output/terminal.ts';
import { runId } from './arguments.ts';

type SendControl = (run: RunHandle) => Promise<unknown>;

interface ControlFlags {
  json?: boolean;
}

const CALL = "the call's id, as status shows it";
const STARTS_AS_DATE = /^\s*\d{4}-/;

export function addControls(program: Command): void {
  const add = (name: string, description: string): Command =>
    program
      .command(name)
      .description(description)
      .argument('<id>', "the run's id", runId)
      .option('--json', 'print the status as one JSON object');

  add('approve', 'let a tool call that waits for approval run')
    .argument('<call>', CALL)
    .action((id: string, call: string, flags: ControlFlags) =>
      control(id, flags, { send: (run) => run.approve(call), confirm: () => `Call ${call} is approved.` }),
    );

  add('deny', 'refuse a tool call that waits for approval')
    .argument('<call>', CALL)
    .argument('[reason]', 'what the model is told, in quotes')
    .action((id: string, call: string, reason: string | undefined, flags: ControlFlags) =>
      control(id, flags, { send: (run) => run.deny(call, reason), confirm: () => `Call ${call} is denied.` }),
    );

  add('extend', "move a run's deadline, later or earlier")
    .argument('<time...>', 'a duration such as 10m or -5m, or an instant such as 2030-01-31T17:00:00Z')
    // Otherwise -5m is taken for a flag. Other unknown flags are still refused, by `describeUnknownWord`.
    .allowUnknownOption()
    .action((id: string, words: string[], flags: ControlFlags) =>
      control(id, flags, { send: deadlineMove(words.join(' ')), confirm: describeDeadline }),
    );

  add('say', 'give a run a message')
    .argument('<text>', 'the message, in quotes')
    .action((id: string, text: string, flags: ControlFlags) =>
      control(id, flags, {
        send: (run) => run.say(text),
        confirm: () => 'The model gets the message at its next call.',
      }),
    );

  add('finish', 'cut the work in flight, and have the model answer now').action((id: string, flags: ControlFlags) =>
    control(id, flags, { send: (run) => run.finish(), confirm: () => 'The model is asked for its answer.' }),
  );
}

async function control(
  id: string,
  { json }: ControlFlags,
  { send, confirm }: { send: SendControl; confirm(this: void, status: RunStatus<unknown>): string },
): Promise<void> {
  const { controlRun } = await import('../work-on-run.ts');
  const status = await controlRun(id, send);
  if (json) printJson(status);
  else print(confirm(status));
  if (status.workerUnavailable) {
    note(`The run has no worker, and any budget runs on. To carry it on: ${commandLine('attach', id)}`);
  }
}

/** A mistyped time is refused here, before a server starts. */
function deadlineMove(time: string): SendControl {
  if (STARTS_AS_DATE.test(time)) {
    resolveDeadline({ deadline: time }, Date.now());
    return (run) => run.setDeadline(time);
  }
  parseShift(time);
  return (run) => run.extend(time);
}

function describeDeadline({ deadline, remainingMs }: RunStatus<unknown>): string {
  return `The deadline is now ${deadline}, in ${formatDuration(remainingMs ?? 0)}.`;
}
