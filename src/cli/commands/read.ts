import { isUtf8 } from 'node:buffer';
import type { Command } from 'commander';
import type { RunHandle } from '../../client/run-handle.ts';
import { invalidInput } from '../../core/errors.ts';
import { quote } from '../../core/text.ts';
import { readRuns } from '../connections.ts';
import { saveArtifacts } from '../output/save-artifacts.ts';
import { formatStatus } from '../output/status.ts';
import { note, print, printJson } from '../output/terminal.ts';
import { formatTranscript } from '../output/transcript.ts';
import { pathArgument, runId } from './arguments.ts';

/** Adds the commands that read one run, and need no worker. */
export function addReadCommands(program: Command): void {
  for (const add of [addStatus, addTranscript, addArtifacts]) add(program);
}

function addStatus(program: Command): void {
  program
    .command('status')
    .description('show where a run stands')
    .argument('<id>', "the run's id", runId)
    .option('--json', 'print the status as one JSON object')
    .action(async (id: string, flags: { json?: boolean }) => {
      const status = await readRuns((runs) => runs.get(id).status());
      if (flags.json) printJson(status);
      else print(formatStatus(status));
    });
}

function addTranscript(program: Command): void {
  program
    .command('transcript')
    .description("print a run's conversation so far")
    .argument('<id>', "the run's id", runId)
    .option('--json', 'print an array of AI SDK messages')
    .action(async (id: string, flags: { json?: boolean }) => {
      const messages = await readRuns((runs) => runs.get(id).transcript());
      if (flags.json) printJson(messages);
      else print(formatTranscript(messages));
    });
}

function addArtifacts(program: Command): void {
  program
    .command('artifacts')
    .description("list a run's files, print one, or save them")
    .argument('<id>', "the run's id", runId)
    .argument('[name]', 'one of the files, as the list shows it')
    .option('--out <folder>', 'save the files there, byte for byte', pathArgument)
    .option('--json', 'print an array of names or saved paths, or one file as an object')
    .action((id: string, name: string | undefined, { out, json }: { out?: string; json?: boolean }) =>
      readRuns(async (runs) => {
        const run = runs.get(id);
        const all = await run.artifacts();
        if (name !== undefined && !all.includes(name)) {
          throw invalidInput(`Run ${quote(id)} has no artifact ${quote(name)}. Leave the name out to list them.`);
        }
        if (name !== undefined && out === undefined) return printArtifact(run, name, json);

        const lines = out === undefined ? all : await saveArtifacts(run, name === undefined ? all : [name], out);
        if (json) printJson(lines);
        else if (lines.length > 0) print(lines.join('\n'));
        else if (all.length === 0) note('The run has saved no files.');
      }),
    );
}

async function printArtifact(run: RunHandle, name: string, json = false): Promise<void> {
  const bytes = Buffer.from(await run.readArtifact(name));
  const encoding = isUtf8(bytes) && !bytes.includes(0) ? 'utf8' : 'base64';
  if (json) printJson({ name, encoding, content: bytes.toString(encoding) });
  else if (encoding === 'utf8') print(bytes.toString());
  else throw invalidInput(`Artifact ${quote(name)} is not text. Save it with --out FOLDER.`);
}
