export { afterAgentRun } from './after-run.ts';
export { agentRun } from './agent-run.ts';
export type { RunInput } from '../src/contract/run-input.ts';
export type { RunResult } from '../src/core/run-status.ts';
