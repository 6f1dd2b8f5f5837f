import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { addAttach } from './commands/attach.ts';
import { addBatch } from './commands/batch.ts';
import { addControls } from './commands/control.ts';
import { addList } from './commands/list.ts';
import { addReadCommands } from './commands/read.ts';
import { addRemove } from './commands/remove.ts';
import { addRun } from './commands/run.ts';
import { addServe } from './commands/serve.ts';
import { createProgram } from './program.ts';

const { version } = createRequire(import.meta.url)('timebox-agent/package.json') as { version: string };

const ID = 'run-736e6f80e8';

/** What the help of each command ends with. */
const EXAMPLES: Record<string, string[]> = {
  timebox: ['run "Why is the sky blue?" --budget 2m --model openai:gpt-5', 'list', 'help run'],
  run: [
    'run "What did we decide?" --files notes --budget 2m --model openai:gpt-5',
    'run "Sort the inbox." --agent agent.ts --budget 10m --reserve 1m --draft',
  ],
  resume: [`resume ${ID} "Now compare the prices." --budget 5m`],
  batch: ['batch questions.txt --budget 30m --model openai:gpt-5 --out answers.csv'],
  attach: [`attach ${ID}`, `attach ${ID} --agent agent.ts --out answer.md`],
  cancel: [`cancel ${ID}`],
  status: [`status ${ID}`],
  transcript: [`transcript ${ID} --json`],
  artifacts: [`artifacts ${ID}`, `artifacts ${ID} --out saved`],
  approve: [`approve ${ID} 2.1`],
  deny: [`deny ${ID} 2.1 "Ask the owner first."`],
  extend: [`extend ${ID} 10m`, `extend ${ID} -5m`],
  say: [`say ${ID} "Leave out the older models."`],
  finish: [`finish ${ID}`],
  list: ['list --status running', 'list --since 2h --label team=support --json'],
  rm: [`rm ${ID}`],
  prune: ['prune --older-than 30d'],
  serve: ['serve --files notes --model openai:gpt-5', 'serve --agent agent.ts --port 8080'],
  worker: ['worker --agent agent.ts --task-queue support'],
};

/** `timebox`, with all its commands. Each imports what is slow to load inside its action, so that help comes at once. */
export function createTimeboxProgram(): Command {
  const program = createProgram('timebox')
    .description('Run an agent against a wall-clock deadline: an answer, or all partial work, on time.')
    .version(version);
  for (const add of [addRun, addBatch, addAttach, addReadCommands, addControls, addList, addRemove, addServe]) {
    add(program);
  }
  for (const command of [program, ...program.commands]) {
    const lines = EXAMPLES[command.name()]!.map((example) => `  timebox ${example}`);
    command.addHelpText('after', ['', lines.length > 1 ? 'Examples:' : 'Example:', ...lines].join('\n'));
  }
  return program;
}
