import type { Command } from 'commander';
import { formatStatus } from '../output/status.ts';
import { note, print, printJson } from '../output/terminal.ts';
import { AGENT_FILE, parseChoices, TRUST, withAgentFlags, type AgentFlags } from './agent-flags.ts';
import { pathArgument, runId } from './arguments.ts';

type Flags = AgentFlags & { json?: boolean };

/** Adds the commands that may have to build a run's agent again. */
export function addAttach(program: Command): void {
  const add = (name: string, description: string): Command =>
    withAgentFlags(
      program
        .command(name)
        .description(description)
        .argument('<id>', "the run's id", runId)
        .option('--trust', TRUST)
        .option('--agent <file>', `${AGENT_FILE}, in place of the run's own`, pathArgument),
    );

  add('attach', 'carry a run on after a crash, or print the result of one that has ended')
    .option('--out <file>', "write the answer there, in place of the run's own --out", pathArgument)
    .option('--json', 'print the result as one JSON object')
    .action(async (id: string, flags: Flags) => {
      const choices = await parseChoices(flags);
      if (choices.limits || choices.prices || choices.modelPrice) {
        note(
          'A run keeps the limits and prices that it started with. To go on under others, resume it once it has ended.',
        );
      }
      const { attachRun } = await import('../work-on-run.ts');
      await attachRun(id, choices, { json: flags.json });
    });

  add('cancel', 'end a run, keeping its work')
    .option('--json', 'print the status as one JSON object')
    .action(async (id: string, flags: Flags) => {
      const choices = await parseChoices(flags);
      const { cancelRun } = await import('../work-on-run.ts');
      await cancelRun(id, choices, (status) => (flags.json ? printJson(status) : print(formatStatus(status))));
    });
}
