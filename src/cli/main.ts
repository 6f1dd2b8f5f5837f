#!/usr/bin/env node
import { createRequire } from 'node:module';
import { outliveStrayErrors } from '../host/stray-errors.ts';
import { addAttach } from './commands/attach.ts';
import { addBatch } from './commands/batch.ts';
import { addControls } from './commands/control.ts';
import { addList } from './commands/list.ts';
import { addReadCommands } from './commands/read.ts';
import { addRemove } from './commands/remove.ts';
import { addRun } from './commands/run.ts';
import { addServe } from './commands/serve.ts';
import { treatHangUpAsTermination } from './interrupts.ts';
import { note, outliveTerminal } from './output/terminal.ts';
import { createProgram, execute } from './program.ts';

const { version } = createRequire(import.meta.url)('timebox-agent/package.json') as { version: string };

const program = createProgram('timebox')
  .description('Run an agent against a wall-clock deadline: an answer, or all partial work, on time.')
  .version(version);
// A command imports what is slow to load inside its action, so that help and usage errors come at once.
for (const add of [addRun, addBatch, addAttach, addReadCommands, addControls, addList, addRemove, addServe])
  add(program);

treatHangUpAsTermination();
outliveTerminal();
await execute(program, (onFatal) => outliveStrayErrors({ report: note, onFatal }));
