import type { Agent } from '../src/agent/agent.ts';
import { parseContext } from '../src/agent/run-context.ts';
import { inlineText, type Activities } from '../src/contract/activities.ts';
import { rootRunId } from '../src/core/children.ts';
import { toStatus, type RunResult, type RunTexts } from '../src/core/run-status.ts';
import { quote, rootMessage } from '../src/core/text.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { readContext, readPrompt, readStatus, stateOf } from '../src/store/read-run.ts';
import type { Definition } from '../src/store/record-entries.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import { definitionOf } from './open-run.ts';
import { artifactsForReport } from './save-artifact.ts';
import { withTimeLimit } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type Adopt = Activities['timeboxAdoptDraft'];

const REPORT_TIMEOUT_MS = 3000;

/**
 * The agents that an answer passes through on its way to the caller, from the one that writes it. That is the agent
 * alone, unless it has phases: then its last phase comes first.
 */
export function authorsOf(worker: WorkerState, runId: string, name: string): [Agent, ...Agent[]] {
  const agent = worker.agent(runId, name);
  return agent.phases ? [...authorsOf(worker, runId, agent.phases.at(-1)!.agent.name), agent] : [agent];
}

/** A run of phases has no instructions of its own, so it drafts by those of the phase that will write the answer. */
export async function draftDefinition(writer: Agent, record: RunRecord, context: unknown): Promise<Definition> {
  const { artifacts } = record.sibling(rootRunId(record.runId));
  const view = { runId: record.runId, artifacts, context, prompt: await readPrompt(record) };
  return { ...(await definitionOf(writer, view)), tools: [] };
}

/**
 * Passes a draft through the `report` of each of `authors`. If a report fails or is slow, the draft stays as it was,
 * and the run gets a warning.
 */
export async function reportDraft(
  record: RunRecord,
  authors: Agent[],
  draft: unknown,
  now: number,
): Promise<{ output: unknown; warnings: string[] }> {
  const reporting = authors.filter((agent) => agent.report !== undefined);
  if (reporting.length === 0) return { output: draft, warnings: [] };

  const answered = { ...stateOf(await record.readLog()), stop: { reason: null, forced: true }, endedAt: now };
  const [context, prompt] = await Promise.all([readContext(record), readPrompt(record)]);
  const warnings: string[] = [];
  let output = draft;
  for (const agent of reporting) {
    const result = toStatus(answered, { output }, now) as RunResult;
    const saving = artifactsForReport(record, agent);
    const report = async (): Promise<unknown> =>
      agent.report?.({
        result,
        prompt,
        ...saving.view,
        context: await parseContext(agent, context),
        isDraft: true,
      });
    try {
      output = checkReportText(await withTimeLimit(REPORT_TIMEOUT_MS, report())) ?? output;
    } catch (error) {
      const what = `The report of agent ${quote(agent.name)} failed on a draft, which stands as it was`;
      warnings.push(failureMessage(`${what}: ${rootMessage(error)}`));
    }
    saving.close();
    warnings.push(...saving.warnings);
  }
  return { output, warnings };
}

function checkReportText(text: unknown): string | undefined {
  if (text !== undefined && typeof text !== 'string')
    throw new Error(`It returned ${text === null ? 'null' : typeof text}, and not a string.`);
  return text;
}

/**
 * Makes a phase's draft, or the answer of a round, the draft of its run. An earlier phase's draft would not fit the
 * last phase's `output` schema, so it is adopted only if neither phase has a schema. Otherwise this returns `null`.
 */
export async function adoptDraft(
  worker: WorkerState,
  request: Parameters<Adopt>[0],
): Promise<(RunTexts & { warnings?: string[] }) | null> {
  const { record } = await worker.write(request.tail);
  const [writer] = authorsOf(worker, record.runId, request.agent);
  const [drafter] = authorsOf(worker, record.runId, request.phase);
  if (drafter !== writer && (drafter.output || writer.output)) return null;

  const phase = record.sibling(request.phaseId);
  const draft = request.answer ? await wholeAnswer(phase, request.answer) : await phase.draft().require();
  const { output, warnings } = await reportDraft(
    record,
    [worker.agent(record.runId, request.agent)],
    draft.output,
    request.now,
  );
  await record.draft().replace({ output });
  return { ...inlineText('output', output), ...(warnings.length > 0 && { warnings }) };
}

/** A long answer was cut short on its way through Temporal, so the whole of it is read from the phase's record. */
async function wholeAnswer(phase: RunRecord, answer: RunTexts): Promise<RunTexts> {
  return answer.abridged
    ? { output: (await readStatus(phase, await phase.readLog())).output ?? answer.output }
    : answer;
}
