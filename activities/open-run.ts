import { policyOf } from '../src/agent/agent-limits.ts';
import type { Agent } from '../src/agent/agent.ts';
import type { ArtifactReader } from '../src/agent/hooks.ts';
import { outputSchemaOf, withOutputRule } from '../src/agent/output.ts';
import { parseContext } from '../src/agent/run-context.ts';
import { toolDefinitions } from '../src/agent/agent-tools.ts';
import type { Activities } from '../src/contract/activities.ts';
import { estimateTokens } from '../src/core/text.ts';
import { inheritRun } from '../src/store/inherit-run.ts';
import type { Definition } from '../src/store/record-entries.ts';
import type { WorkerState } from './worker-state.ts';

type Open = Activities['timeboxOpenRun'];

/** Fixes in the record what a run starts from, and gives the workflow its policy. */
export async function openRun(worker: WorkerState, request: Parameters<Open>[0]): ReturnType<Open> {
  const { tail, resumes, rootId } = request;
  const run = await worker.write(tail);
  const { record } = run;
  const agent = worker.agent(tail.runId, request.agent);
  const inherited = resumes === undefined ? undefined : await inheritRun(record, resumes);
  const { artifacts } = rootId === undefined ? record : record.sibling(rootId);
  const context = await parseContext(agent, await run.context());
  const made = await definitionOf(agent, { artifacts, context }).catch((error: unknown) => {
    worker.troubles.warn(tail.runId, `The instructions or tool descriptions of "${agent.name}" failed`, error);
    throw error;
  });
  const definition = await run.settleDefinition(made);

  const asked = tail.batches.flat().filter(({ type }) => type === 'message');
  const contextTokens = estimateTokens(JSON.stringify([definition, inherited?.compacted ?? inherited?.all, asked]));
  return { policy: policyOf(agent, worker.heartbeatTimeoutFor(tail.runId)), contextTokens };
}

export async function definitionOf(
  agent: Agent,
  run: { artifacts: ArtifactReader; context: unknown },
): Promise<Definition> {
  const outputSchema = await outputSchemaOf(agent);
  const own = typeof agent.instructions === 'function' ? await agent.instructions(run) : agent.instructions;
  return {
    instructions: withOutputRule(own, outputSchema),
    tools: await toolDefinitions(agent, run.context),
    outputSchema,
  };
}
