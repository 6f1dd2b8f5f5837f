import { policyOf } from '../src/agent/agent-limits.ts';
import type { Agent, RunView } from '../src/agent/agent.ts';
import { outputSchemaOf, withOutputRule } from '../src/agent/output.ts';
import { parseContext } from '../src/agent/run-context.ts';
import { toolDefinitions } from '../src/agent/agent-tools.ts';
import type { Activities } from '../src/contract/activities.ts';
import { invalidInput } from '../src/core/errors.ts';
import type { LogEvent } from '../src/core/events.ts';
import { clip, estimateRequestTokens } from '../src/core/text.ts';
import { redact } from '../src/models/redact.ts';
import { inheritRun } from '../src/store/inherit-run.ts';
import { readPrompt } from '../src/store/read-run.ts';
import { withMaterial, type Definition, type Messages } from '../src/store/record-entries.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import type { WorkerState } from './worker-state.ts';

/** A reminder goes into Temporal's history, and into every step with a countdown. */
const MAX_REMINDER_LENGTH = 1000;

type Open = Activities['timeboxOpenRun'];

/** Stores the instructions, tools and earlier messages that a run starts from, and returns its policy. */
export async function openRun(worker: WorkerState, request: Parameters<Open>[0]): ReturnType<Open> {
  const { tail, resumes, rootId } = request;
  const run = await worker.write(tail);
  const { record } = run;
  const agent = worker.agent(tail.runId, request.agent);
  const opening = tail.length === tail.batches.length ? tail.batches[0]! : await record.batch(0).require();
  const earlier = resumes === undefined ? await readGivenMessages(record, opening) : await inheritRun(record, resumes);
  const { artifacts } = rootId === undefined ? record : record.sibling(rootId);
  const context = await parseContext(agent, await run.context());
  const prompt = await readPrompt(record, opening, earlier);
  const view = { runId: tail.runId, artifacts, context, prompt };
  const making = Promise.all([definitionOf(agent, view, earlier?.system), reminderOf(agent, view)]);
  const [made, reminder] = await making.catch((error: unknown) => {
    worker.troubles.warn(tail.runId, `The instructions or tool descriptions of "${agent.name}" failed`, error);
    throw error;
  });
  const definition = await run.writeDefinitionOnce(made);

  const asked = tail.batches.flat().filter(({ type }) => type === 'message');
  const sent = { ...definition, instructions: withMaterial(definition).instructions, material: undefined };
  const contextTokens = estimateRequestTokens([sent, earlier?.compacted ?? earlier?.all, asked]);
  return { policy: { ...policyOf(agent, worker.heartbeatTimeoutFor(tail.runId)), reminder }, contextTokens };
}

async function reminderOf({ reminder }: Agent, run: RunView): Promise<string | undefined> {
  const text = typeof reminder === 'function' ? reminder(run) : reminder;
  return text ? clip(redact(text), MAX_REMINDER_LENGTH) : undefined;
}

async function readGivenMessages(record: RunRecord, [started]: LogEvent[]): Promise<Messages | undefined> {
  if (started?.type !== 'run_started' || started.messages === undefined) return undefined;
  const messages = await record.givenMessages(started.messages).read();
  if (messages) return messages;
  throw invalidInput(
    `The run's messages are not in ${record.folder.store.location}. Give client and workers one store.`,
  );
}

/** `system` is the system messages of the conversation that the run was given. */
export async function definitionOf(agent: Agent, run: RunView, system: string[] = []): Promise<Definition> {
  const outputSchema = await outputSchemaOf(agent);
  const own = typeof agent.instructions === 'function' ? await agent.instructions(run) : agent.instructions;
  const instructions = withOutputRule(own, outputSchema);
  // A transcript begins with its run's instructions, and callers often pass one back as the next run's messages. The
  // instructions would then be sent twice.
  const isRepeated = instructions === undefined || system.some((text) => text.includes(instructions));
  const dynamicTools = Object.entries(agent.tools ?? {}).filter(
    ([, tool]) => 'type' in tool && tool.type === 'dynamic',
  );
  return {
    instructions: [...(isRepeated ? [] : [instructions]), ...system].join('\n\n') || undefined,
    material: await materialOf(agent, run),
    tools: await toolDefinitions(agent, run.context),
    outputSchema,
    hasReport: agent.report && true,
    dynamicTools: dynamicTools.length > 0 ? dynamicTools.map(([name]) => name) : undefined,
  };
}

async function materialOf(agent: Agent, run: RunView): Promise<string[] | undefined> {
  if (agent.material === undefined) return undefined;
  const entries: unknown = await agent.material(run);
  if (Array.isArray(entries) && entries.every((entry) => typeof entry === 'string')) return entries;
  throw invalidInput(`The material of agent "${agent.name}" must be a list of strings.`);
}
