import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { findTemporalBinary } from '../../src/local-server/temporal-binary.ts';

/** Temporal's own command, aimed at a test's server and task queue. */
export function temporalCli({ address, taskQueue }: { address: string; taskQueue: string }) {
  async function workflow(verb: string, id: string, ...flags: string[]) {
    const command = ['workflow', verb, '--workflow-id', id, ...flags, '--address', address, '--output', 'json'];
    return JSON.parse((await promisify(execFile)(await findTemporalBinary(), command)).stdout);
  }
  return {
    start: (id: string, input: unknown) =>
      workflow('start', id, '--type', 'agentRun', '--task-queue', taskQueue, '--input', JSON.stringify(input)),
    query: async (id: string, name: string) => (await workflow('query', id, '--type', name)).queryResult[0],
  };
}
