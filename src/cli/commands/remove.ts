import type { Command } from 'commander';
import { parseDuration } from '../../core/duration.ts';
import { TimeboxError } from '../../core/errors.ts';
import { withRuns } from '../connections.ts';
import { exitCodeOfError } from '../output/exit-codes.ts';
import { note, print, printJson } from '../output/terminal.ts';
import { runId } from './arguments.ts';

export function addRemove(program: Command): void {
  program
    .command('rm')
    .description('delete ended runs, with their children and files')
    .argument('<id...>', "the runs' ids", addId)
    .option('--json', 'print an array of the ids that were removed')
    .action((ids: string[], { json }: { json?: boolean }) =>
      withRuns(async (runs) => {
        const removed: string[] = [];
        for (const id of new Set(ids)) await runs.remove(id).then(() => removed.push(id), noteRefusal);
        showRemoved(removed, json);
      }),
    );

  program
    .command('prune')
    .description('delete the runs that ended long ago')
    .requiredOption('--older-than <duration>', 'how long ago, such as 30d')
    .option('--json', 'print an array of the ids that were removed')
    .action(async ({ olderThan, json }: { olderThan: string; json?: boolean }) => {
      const ms = parseDuration(olderThan, '--older-than');
      const removed = await withRuns((runs) => runs.prune({ olderThan: ms }));
      if (removed.length === 0) note('No run ended that long ago.');
      showRemoved(removed, json);
    });
}

/** As with `rm(1)`, one refusal does not stop the rest. */
function noteRefusal(error: unknown): void {
  if (!(error instanceof TimeboxError)) throw error;
  note(`timebox: ${error.message}`);
  process.exitCode = exitCodeOfError(error);
}

function showRemoved(ids: string[], json = false): void {
  if (json) printJson(ids);
  else for (const id of ids) print(`Removed ${id}.`);
}

function addId(value: string, ids: string[] = []): string[] {
  return [...ids, runId(value)];
}
