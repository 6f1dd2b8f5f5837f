// What `npm start` runs: `timebox run`, with a default for the question, the files, the budget and the model.
import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { readPrompt } from '#dist/src/cli/commands/read-input.js';
import { parseRequest, withRunFlags, type RunFlags } from '#dist/src/cli/commands/run.js';
import { note } from '#dist/src/cli/output/terminal.js';
import { createProgram, execute } from '#dist/src/cli/program.js';
import { startRun } from '#dist/src/cli/work-on-run.js';

const QUESTION = 'What happens to a running tool call at the deadline?';
/** The demonstration model reads only some tens of tokens a second. */
const BUDGET = '5m';
const docs = fileURLToPath(new URL('../docs', import.meta.url));
const localModel = fileURLToPath(new URL('local-model', import.meta.url));

async function demonstrationModel(): Promise<{ file: string }> {
  note(
    'Using a small demonstration model, whose answers are often wrong. ' +
      'For a better one: npm start -- --model PROVIDER:ID, or set TIMEBOX_MODEL.',
  );
  // npm writes this file last, so an install that was cut short is made again.
  if (!existsSync(join(localModel, 'node_modules', '.package-lock.json'))) {
    note('Installing its runtime (120 MB, once).');
    npm('ci --no-audit --no-fund --loglevel=error', 'Could not install the demonstration model. Run npm start again.');
  }
  npm('run --silent fetch');
  return { file: join(localModel, 'model.ts') };
}

/** Runs npm in the model's folder, with all its output on stderr. Without `failure`, the script has said why. */
function npm(command: string, failure?: string): void {
  const { status } = spawnSync(`npm ${command}`, { cwd: localModel, shell: true, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  if (failure) note(failure);
  process.exit(1);
}

// npm runs a script in the package's root, but the user's paths start from where they typed them.
process.chdir(process.env.INIT_CWD ?? '.');

await execute(
  withRunFlags(createProgram('npm start --'))
    .description(`Research a question over this project's docs, or your own --files, within ${BUDGET} by default.`)
    .argument('[question]', 'what to find out, in quotes, or - to read it from stdin')
    .addHelpText(
      'after',
      '\nExample:\n  npm start -- "What did we decide?" --files notes --budget 2m --model openai:gpt-5',
    )
    .action(async (argument: string | undefined, flags: RunFlags) => {
      const question = (await readPrompt(argument, flags.promptFile)) ?? QUESTION;
      const hasOwnSources = flags.agent || flags.mcp || flags.web || flags.allowHost;
      const defaults = { files: hasOwnSources ? undefined : [docs], budget: flags.deadline ? undefined : BUDGET };
      if (question === QUESTION) note(`Question: ${question}`);
      const request = await parseRequest({ prompt: question }, { ...defaults, ...flags });
      return startRun(request, { json: flags.json, lastResort: demonstrationModel });
    }),
);
