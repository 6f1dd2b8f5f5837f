import { isatty } from 'node:tty';
import { Option, type Command } from 'commander';
import { invalidInput } from '../../core/errors.ts';
import type { BatchFormat } from '../batch/read-batch-file.ts';
import { AGENT_FILE, parseChoices, withAgentFlags } from './agent-flags.ts';
import { addLabel, countArgument, pathArgument } from './arguments.ts';
import { readContext, STDIN } from './read-input.ts';
import { withTimeFlags, type RunFlags } from './run.ts';

interface BatchFlags extends Omit<RunFlags, 'promptFile' | 'detach'> {
  concurrency?: number;
  format?: BatchFormat;
  retry?: boolean;
  fresh?: boolean;
}

export function addBatch(program: Command): void {
  const format = new Option('--format <format>', "the file's format; by default, by its name");
  const fresh = new Option('--fresh', 'if the batch is over, run every input again');
  const command = withTimeFlags(program.command('batch'))
    .description('run many prompts under one deadline; the same command carries on after a crash')
    .argument('<file>', 'JSONL, CSV with a "prompt" column, or a question a line; - for stdin', pathArgument)
    .option('--concurrency <count>', 'how many runs are open at once (default: 8)', countArgument)
    .addOption(format.choices(['jsonl', 'csv', 'lines']))
    .option('--agent <file>', AGENT_FILE, pathArgument)
    .option('--context <file>', 'a JSON file, whose value is the context of the inputs that have none', pathArgument);
  withAgentFlags(command)
    .option('--out <file>', 'write the results to a .csv or .jsonl file, in place of stdout', pathArgument)
    .option('--label <key=value>', 'a label for every run; repeat it for several', addLabel)
    .option('--id <id>', "the batch's id, in place of one made from the agent and the inputs")
    .option('--retry', 'if the batch is over, run the inputs that have no answer again')
    .addOption(fresh.conflicts('retry'))
    .option('--json', 'print each result as a line of JSON')
    .action(runBatch);
}

async function runBatch(file: string, flags: BatchFlags): Promise<void> {
  const { budget, deadline, concurrency, reserve, countdown, draft, id, label: labels, json } = flags;
  if (file === STDIN && isatty(0)) throw invalidInput('There are no questions. Name a file, or pipe them in.');
  if (file === STDIN && flags.context === STDIN) throw invalidInput('stdin has the questions. Give --context a file.');
  const context = flags.context === undefined ? undefined : await readContext(flags.context);
  const ifEnded = flags.fresh ? 'restart' : flags.retry ? 'retry' : 'replay';
  const options = { budget, deadline, concurrency, reserve, countdown, draft, id, labels, context, ifEnded } as const;
  (await import('../../client/batch-request.ts')).checkBatchOptions(options);

  const questions = await (await import('../batch/read-batch-file.ts')).readBatchFile(file, flags.format);
  const choices = await parseChoices(flags);
  if (flags.out !== undefined) await (await import('../batch/results-file.ts')).checkResultsPath(flags.out, file);
  await (await import('../batch/work-on-batch.ts')).workOnBatch(options, choices, { questions, json });
}
