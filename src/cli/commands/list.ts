import { InvalidArgumentError, Option, type Command } from 'commander';
import type { ListOptions } from '../../client/list-options.ts';
import { readRuns } from '../connections.ts';
import { shellWord } from '../output/command-line.ts';
import { formatList } from '../output/status.ts';
import { note, print, printJson } from '../output/terminal.ts';
import { addLabel, runId } from './arguments.ts';

interface ListFlags extends Omit<ListOptions, 'labels' | 'limit'> {
  label?: Record<string, string>;
  limit: number;
  all?: boolean;
  json?: boolean;
}

export function addList(program: Command): void {
  program
    .command('list')
    .description('list runs, newest first')
    .option(
      '--status <status>',
      'running, completed, interrupted, failed or cancelled; repeat it for several',
      addStatuses,
    )
    .option('--agent <name>', 'only the runs of this agent')
    .option('--label <key=value>', 'only the runs with this label; repeat it for several', addLabel)
    .option('--since <time>', 'started then or later: an instant, a day in UTC, or a time ago such as 2h')
    .option('--until <time>', 'started before then, or on that day')
    .option('--search <words>', 'only the runs whose prompt has all these words', addWords)
    .option('--after <id>', 'the page after this run, or after the cursor that the last page gave', runId)
    .option('--limit <count>', 'how many runs a page has', parseLimit, 50)
    .addOption(new Option('--all', 'every run, in one page').conflicts('limit'))
    .option('--json', 'print an array of statuses')
    .action(async ({ label: labels, limit: pageLength, all, json, ...rest }: ListFlags) => {
      const { cursorOf, parseListOptions } = await import('../../client/list-options.ts');
      const filters = { ...rest, ...(labels && { labels }) };
      // A mistake is reported before any server is started for it.
      parseListOptions(filters);
      const limit = all ? Infinity : pageLength;
      const found = await readRuns((runs) => runs.list({ ...filters, limit: limit + 1 }));
      const statuses = found.slice(0, limit);

      if (json) printJson(statuses);
      else if (statuses.length > 0) print(formatList(statuses));
      else note(Object.keys(filters).length > 0 ? 'No run matches.' : 'There are no runs yet.');
      if (found.length > limit) {
        note(`There are more runs. For the next page, add: --after ${shellWord(cursorOf(statuses.at(-1)!))}`);
      }
    });
}

function addStatuses(value: string, statuses: string[] = []): string[] {
  return [...statuses, ...value.split(',').map((status) => status.trim())];
}

function addWords(value: string, words?: string): string {
  return words === undefined ? value : `${words} ${value}`;
}

function parseLimit(value: string): number {
  if (!/^[1-9]\d*$/.test(value)) throw new InvalidArgumentError('Give a whole number from 1 up, or use --all.');
  return Number(value);
}
