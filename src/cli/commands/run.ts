import type { Command } from 'commander';
import { prepareRun } from '../../client/run-options.ts';
import type { RunRequest } from '../../host/plan-launch.ts';
import { AGENT_FILE, parseChoices, TRUST, withAgentFlags, type AgentFlags } from './agent-flags.ts';
import { addLabel, pathArgument, runId } from './arguments.ts';
import { readContext, readPrompt, STDIN } from './read-input.ts';

export interface RunFlags extends AgentFlags {
  promptFile?: string;
  budget?: string;
  deadline?: string;
  reserve?: string | false;
  countdown?: boolean;
  draft?: boolean;
  context?: string;
  label?: Record<string, string>;
  id?: string;
  json?: boolean;
  detach?: boolean;
}

const DETACH = 'hand the run to "timebox serve", and print its id';

export function addRun(program: Command): void {
  withRunFlags(program.command('run'))
    .description('start a run and wait for its answer')
    .option('--detach', DETACH)
    .argument('[prompt]', 'what the agent is to do, in quotes; left out or -, it is read from stdin')
    .action(async (argument: string | undefined, flags: RunFlags) => {
      const prompt = await readPrompt(argument ?? (flags.promptFile ? undefined : STDIN), flags.promptFile);
      await startOrDetach(await parseRequest({ prompt }, flags), flags);
    });

  withRunFlags(program.command('resume'))
    .description("start a new run from an ended run's work, and wait for its answer")
    .option('--detach', DETACH)
    .option('--trust', TRUST)
    .argument('<id>', "the ended run's id", runId)
    .argument('[message]', 'what to do next, in quotes, or - to read it from stdin')
    .action(async (resume: string, argument: string | undefined, flags: RunFlags) => {
      const prompt = await readPrompt(argument, flags.promptFile);
      await startOrDetach(await parseRequest({ prompt, resume }, flags), flags);
    });
}

export function withTimeFlags(command: Command): Command {
  return command
    .option('--budget <duration>', 'time allowed, such as 90s, 20m or "1h 30m"')
    .option('--deadline <instant>', 'when to stop, such as 2030-01-31T17:00:00Z')
    .option('--reserve <duration>', 'time held back for a last answer, such as 90s, or auto')
    .option('--no-reserve', 'hold no time back')
    .option('--countdown', 'tell the model the time left at each step')
    .option('--no-countdown', 'do not tell it')
    .option('--draft', 'write drafts on the way, so that a run that is cut still has an answer')
    .option('--no-draft', 'write none');
}

export function withRunFlags(command: Command): Command {
  withTimeFlags(command.option('--prompt-file <file>', 'read the prompt from a text file', pathArgument))
    .option('--agent <file>', AGENT_FILE, pathArgument)
    .option('--context <file>', "a JSON file, or - for stdin, whose value the agent's tools get", pathArgument);
  return withAgentFlags(command)
    .option('--out <file>', 'also write the answer, or the partial one, to a file', pathArgument)
    .option('--label <key=value>', 'a label to find the run by; repeat it for several', addLabel)
    .option('--id <id>', "the run's id, in place of a random one")
    .option('--json', 'print the result as one JSON object');
}

/** Checks all that can be checked with no server, and gives the run its id. */
export async function parseRequest(task: { prompt?: string; resume?: string }, flags: RunFlags): Promise<RunRequest> {
  const { budget, deadline, reserve, countdown, draft, label: labels } = flags;
  const context = flags.context === undefined ? undefined : await readContext(flags.context);
  const options = {
    ...task,
    budget,
    deadline,
    reserve,
    countdown,
    draft,
    context,
    labels,
    traceparent: process.env.TRACEPARENT,
  };
  const { id } = prepareRun('unloaded', { ...options, id: flags.id });
  return { options: { ...options, id }, choices: await parseChoices(flags) };
}

async function startOrDetach(request: RunRequest, { detach, json }: RunFlags): Promise<void> {
  if (detach) await (await import('../detach.ts')).detachRun(request, { json });
  else await (await import('../work-on-run.ts')).startRun(request, { json });
}
