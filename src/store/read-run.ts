import type { LanguageModelV3Message } from '@ai-sdk/provider';
import pLimit from 'p-limit';
import { outputText } from '../agent/message-text.ts';
import { childRunId, rootRunId } from '../core/children.ts';
import { joinContinuation } from '../core/continuation.ts';
import { endingEvents } from '../core/ending.ts';
import type { LogEvent } from '../core/events.ts';
import { partialWorkOf, SHOWN_WORK, type PartialWork } from '../core/partial-work.ts';
import type { RunState } from '../core/run-state.ts';
import { toStatus, type RunStatus, type RunTexts, type WorkSoFar } from '../core/run-status.ts';
import type { StopCause } from '../core/stop-cause.ts';
import { clip } from '../core/text.ts';
import { Conversation } from './conversation.ts';
import { CONCURRENT_READS } from './folder.ts';
import { textOf, withMaterial, type Messages } from './record-entries.ts';
import type { RunRecord } from './run-record.ts';
import { endSummary, readSummary, summarize, type Summary } from './run-summary.ts';

export function stateOf(log: LogEvent[]): RunState {
  return summarize(log).state;
}

/** The log as it would be had the workflow ended it for `cause`. One that has its end stays as it is. */
export function withEnding(log: LogEvent[], cause: StopCause, at: number): LogEvent[] {
  const state = stateOf(log);
  if (state.endedAt !== undefined) return log;
  return [...log, ...endingEvents(state, cause).map((event) => ({ ...event, at }))];
}

export function readStatus(record: RunRecord, log: LogEvent[]): Promise<RunStatus<unknown>> {
  return statusFromSummary(record, summarize(log));
}

export async function statusFromSummary(record: RunRecord, summary: Summary): Promise<RunStatus<unknown>> {
  return toStatus(summary.state, await readTexts(record, summary), Date.now());
}

/** The texts of a status, as the caller gets them: after the agent's `report`, where it has made one. */
async function readTexts(record: RunRecord, summary: Summary): Promise<RunTexts> {
  const { state } = summary;
  const draft = state.draft?.abridged && (await record.draft().require()).output;
  if (state.stop === undefined) return { draft };

  const hasOutput = state.stop.reason === null || state.stop.forced === true;
  const report = await record.report().read();
  if (hasOutput && report !== undefined) return { draft, output: report };
  const own = hasOutput ? undefined : await readPartialWork(record, partialWorkOf(state));
  if (report !== undefined) return { ...own, draft, partial: report };
  if (state.policy?.phases) return { ...own, ...(await textsOfPhases(record, summary, hasOutput)), draft };
  if (own) return { ...own, draft };
  const { answer } = await record.reply(state.lastReply).require();
  return { draft, output: answer && 'output' in answer ? answer.output : null };
}

/**
 * The texts of a run of phases: those of the phase that answered, or else of the latest phase, or else the last report
 * that a phase made.
 */
async function textsOfPhases(record: RunRecord, { state, lastReport }: Summary, hasOutput: boolean): Promise<RunTexts> {
  const answer = hasOutput ? state.round?.answer : undefined;
  const runId = answer
    ? childRunId(state.runId, answer.call)
    : state.toolCalls.findLast((call) => call.runId !== undefined)?.runId;
  const phase = runId === undefined ? undefined : record.sibling(runId);
  const ofPhase = phase && (await readSummary(phase));
  const texts = ofPhase ? await readTexts(phase, endSummary(ofPhase, { reason: 'cancelled' }, 0)) : {};
  if (hasOutput) return texts;
  return { partial: texts.partial || lastReport, ...(texts.workSoFar && { workSoFar: texts.workSoFar }) };
}

/** What a run with no answer has to show. */
export async function readPartialWork(
  record: RunRecord,
  work: PartialWork,
): Promise<{ partial: string | null; workSoFar: WorkSoFar | null }> {
  const [partial, workSoFar] = await Promise.all([readLastTurn(record, work), readWorkSoFar(record, work)]);
  return { partial, workSoFar };
}

async function readLastTurn(record: RunRecord, { partialOf, continues }: PartialWork): Promise<string | null> {
  const texts = await pLimit(CONCURRENT_READS).map(partialOf, (call) => record.callText(call));
  const latest = texts.find((text) => text !== null) ?? null;
  const earlier = continues === undefined ? undefined : (await record.reply(continues).require()).unfinished?.text;
  return earlier === undefined ? latest : joinContinuation(earlier, latest ?? '');
}

async function readWorkSoFar(record: RunRecord, { lastSaid, findings = [] }: PartialWork): Promise<WorkSoFar | null> {
  const [reply, found] = await Promise.all([
    lastSaid === undefined ? undefined : record.reply(lastSaid).require(),
    Promise.all(
      findings.map(async ({ id, tool, text }) => ({
        tool,
        text: text ?? clip(outputText((await record.result(id).require()).output), SHOWN_WORK.findingLength),
      })),
    ),
  ]);
  const said = (reply && clip(textOf(reply), SHOWN_WORK.saidLength)) || null;
  return said === null && found.length === 0 ? null : { said, found };
}

export async function readMessages(record: RunRecord, log: LogEvent[], earlier?: Messages): Promise<Messages> {
  const conversation = new Conversation(record, earlier);
  await conversation.extend(log);
  return conversation.messages;
}

export async function readTranscript(record: RunRecord, log: LogEvent[]): Promise<LanguageModelV3Message[]> {
  const [definition, { all }] = await Promise.all([record.definition().read(), readMessages(record, log)]);
  return withInstructions(definition && withMaterial(definition).instructions, all);
}

/** The ids of a run's children, and of theirs. */
export async function readDescendants(record: RunRecord): Promise<string[]> {
  const ids = (await readSummary(record))?.state.toolCalls.flatMap(({ runId }) => runId ?? []) ?? [];
  return [...ids, ...(await Promise.all(ids.map((id) => readDescendants(record.sibling(id))))).flat()];
}

export function withInstructions(
  instructions: string | undefined,
  messages: LanguageModelV3Message[],
): LanguageModelV3Message[] {
  return instructions ? [{ role: 'system', content: instructions }, ...messages] : messages;
}

/**
 * The context that a run was given. A child has that of the run at the top, and a resumed run may have inherited one.
 */
export async function readContext(record: RunRecord): Promise<unknown> {
  const root = record.sibling(rootRunId(record.runId));
  const [started] = (await root.batch(0).read()) ?? [];
  if (started?.type !== 'run_started') return undefined;
  if (started.context !== undefined || started.resumes === undefined) return started.context;
  const copy = await root.inheritedContext().read();
  if (copy) return copy.context;
  // The run has not opened, so the context is read from the run that it resumes. A plain Temporal client could make two
  // runs resume each other, so only a run that started earlier is followed.
  const source = root.sibling(started.resumes);
  const header = await source.readHeader();
  return header && header.startedAt < started.at ? readContext(source) : undefined;
}

/**
 * A run's prompt. For a run that was resumed with no prompt, it is the earlier run's. A caller that already has the
 * run's first batch, or the messages that the run starts from, can pass them to save a read.
 */
export async function readPrompt(record: RunRecord, firstBatch?: LogEvent[], earlier?: Messages): Promise<string> {
  const events = firstBatch ?? (await record.batch(0).require());
  const [started] = events;
  for (const event of events) if (event.type === 'message' && event.kind === 'prompt') return event.text;
  if (started?.type !== 'run_started') return '';
  const file = started.messages === undefined ? record.inherited() : record.givenMessages(started.messages);
  return (earlier ?? (await file.read()))?.asks[0] ?? '';
}
