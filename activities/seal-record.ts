import type { Agent } from '../src/agent/agent.ts';
import { parseContext } from '../src/agent/run-context.ts';
import { inlineText, type Activities } from '../src/contract/activities.ts';
import type { LogEvent, LogTail } from '../src/core/events.ts';
import type { RunResult, RunTexts } from '../src/core/run-status.ts';
import { redactedMessage } from '../src/models/redact.ts';
import { readPartialWork, readPrompt, statusFromSummary } from '../src/store/read-run.ts';
import { extendSummary, readSummary } from '../src/store/run-summary.ts';
import type { CachedRun } from './cached-run.ts';
import { handoverOf } from './conversation-text.ts';
import { artifactsForReport } from './save-artifact.ts';
import { withTimeLimit } from './supervise.ts';
import type { WorkerState } from './worker-state.ts';

type Seal = Activities['timeboxSealRecord'];

const REPORT_TIMEOUT_MS = 30_000;

/**
 * Writes the end of a run's log, and returns the texts that the workflow does not hold. The end is written last, so
 * that whoever finds it in the record finds the run's final texts too.
 */
export async function sealRecord(
  worker: WorkerState,
  { tail, agent: name, handOver, partialOf = [], ...work }: Parameters<Seal>[0],
): ReturnType<Seal> {
  await worker.calls.abortEnded(tail);
  const agent = worker.findAgent(tail.runId, name);
  const { warning, ...reported } = agent?.report ? await storeReport(worker, tail, agent) : {};
  worker.options.resolver.onEnding?.(tail.runId);
  const run = await worker.write(warning === undefined ? tail : withWarning(tail, warning));
  worker.forget(tail);
  const { partial, workSoFar } = await readPartialWork(run.record, { ...work, partialOf });
  const texts = {
    ...(partial !== null && inlineText('partial', partial)),
    ...(workSoFar && { workSoFar }),
    ...reported,
    ...(handOver && { handover: handoverOf((await run.catchUp(tail)).messages.all, partial) }),
    ...(warning !== undefined && { warnings: [warning] }),
  };
  worker.options.resolver.onEnded?.(tail.runId);
  return texts;
}

/** Stores all of a tail but its last batch, and then what the agent's `report` makes of the ending in that batch. */
async function storeReport(worker: WorkerState, tail: LogTail, agent: Agent): Promise<RunTexts & { warning?: string }> {
  const last = tail.batches.at(-1)!;
  const run = await worker.write({ ...tail, length: tail.length - 1, batches: tail.batches.slice(0, -1) });
  const { record } = run;
  await run.storeReplies(last);
  const before = (await readSummary(record))!;
  const summary = before.batches === tail.length ? before : extendSummary(before, last);
  const result = (await statusFromSummary(record, summary)) as RunResult;

  const stored = await record.report().read();
  const context = await run.context();
  const { text = stored, warning } =
    stored === undefined ? await (run.reporting ??= makeReport(run, agent, result, context)) : {};
  if (text === undefined) return { warning };
  return {
    ...inlineText(result.output === null ? 'partial' : 'output', await record.report().writeOnce(text)),
    warning,
  };
}

/**
 * Calls the agent's `report`. If it throws or hangs, this returns a warning and no text, so the caller still gets the
 * model's own text.
 */
async function makeReport(
  { record }: CachedRun,
  agent: Agent,
  result: RunResult,
  context: unknown,
): Promise<{ text?: string; warning?: string }> {
  const { view, warnings, close } = artifactsForReport(record, agent);
  const callReport = async (): Promise<unknown> =>
    agent.report?.({ result, ...view, prompt: await readPrompt(record), context: await parseContext(agent, context) });
  try {
    const text = await withTimeLimit(REPORT_TIMEOUT_MS, callReport());
    const warning = [...warnings].find((each) => !result.warnings?.includes(each));
    return { ...(typeof text === 'string' && { text }), warning };
  } catch (error) {
    const cause = redactedMessage(error);
    return { warning: `The report of "${agent.name}" failed, so the text is the model's own: ${cause}` };
  } finally {
    close();
  }
}

/**
 * Inserts a warning just before `run_ended`. The workflow has closed its log by the time that the report runs, so this
 * is the only event that an activity adds.
 */
function withWarning(tail: LogTail, text: string): LogTail {
  const last = tail.batches.at(-1)!;
  const warning: LogEvent = { type: 'warning', text, at: last.at(-1)!.at };
  return { ...tail, batches: tail.batches.with(-1, last.toSpliced(-1, 0, warning)) };
}
