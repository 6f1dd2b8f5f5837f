#!/usr/bin/env node
import { outliveStrayErrors } from '../host/stray-errors.ts';
import { treatHangUpAsTermination } from './interrupts.ts';
import { note, outliveTerminal } from './output/terminal.ts';
import { execute } from './program.ts';
import { createTimeboxProgram } from './timebox-program.ts';

treatHangUpAsTermination();
outliveTerminal();
await execute(createTimeboxProgram(), (onFatal) => outliveStrayErrors({ report: note, onFatal }));
