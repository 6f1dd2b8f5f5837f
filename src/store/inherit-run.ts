import pLimit from 'p-limit';
import { rootRunId } from '../core/children.ts';
import { invalidInput } from '../core/errors.ts';
import type { LogEvent } from '../core/events.ts';
import { quote } from '../core/text.ts';
import { readMessages, stateOf, withEnding } from './read-run.ts';
import type { Messages } from './record-entries.ts';
import { CONCURRENT_READS, type RunRecord } from './run-record.ts';

/**
 * Copies a run's conversation, artifacts and context into the record of the run that resumes it. The first stays as it was, and
 * can be deleted without harm to the second.
 */
export async function inheritRun(record: RunRecord, fromId: string): Promise<Messages> {
  const done = await record.inherited().read();
  if (done) return done;
  const messages = await copyFrom(record, fromId);
  const [started] = await record.batch(0).require();
  if (started?.type === 'run_started' && started.context === undefined) {
    await record.inheritedContext().settle({ context: await readContext(record.sibling(fromId)) });
  }
  return record.inherited().settle(messages);
}

/** The context that a run was given. A child has that of the run at the top, and a resumed run may have inherited one. */
export async function readContext(record: RunRecord): Promise<unknown> {
  const root = record.sibling(rootRunId(record.runId));
  const [started] = (await root.batch(0).read()) ?? [];
  if (started?.type !== 'run_started') return undefined;
  if (started.context !== undefined || started.resumes === undefined) return started.context;
  const copy = await root.inheritedContext().read();
  if (copy) return copy.context;
  // The run has not opened. A plain Temporal client can name any run to resume, and only an earlier one rules out a circle.
  const source = root.sibling(started.resumes);
  const header = await source.readHeader();
  return header && header.startedAt < started.at ? readContext(source) : undefined;
}

/**
 * What a run was asked. For one that was resumed with no prompt, that is what the earlier run was. A caller that has the
 * run's first batch, or the messages that it starts from, spares a read by giving them.
 */
export async function readPrompt(record: RunRecord, firstBatch?: LogEvent[], earlier?: Messages): Promise<string> {
  const events = firstBatch ?? (await record.batch(0).require());
  const [started] = events;
  for (const event of events) if (event.type === 'message' && event.kind === 'prompt') return event.text;
  if (started?.type !== 'run_started') return '';
  const file = started.messages === undefined ? record.inherited() : record.givenMessages(started.messages);
  return (earlier ?? (await file.read()))?.asks[0] ?? '';
}

/** Copies the artifacts, and gives the conversation. */
async function copyFrom(record: RunRecord, fromId: string): Promise<Messages> {
  const source = record.sibling(fromId);
  const stored = fromId !== record.runId && (await source.readHeader()) ? await source.readLog() : [];
  if (stored.length === 0) throw invalidInput(`There is no record of run ${quote(fromId)} to resume. Check the id.`);

  // A run that ended before it opened has not made its own copy.
  const { resumes } = stateOf(stored);
  const isUncopied = resumes !== undefined && (await source.inherited().read()) === undefined;
  const earlier = isUncopied ? await copyFrom(record, resumes) : undefined;

  const copied = new Set(await record.artifacts.list());
  const names = (await source.artifacts.list()).filter((name) => !copied.has(name));
  await pLimit(CONCURRENT_READS).map(names, async (name) => {
    const data = await source.artifacts.read(name);
    if (data) await record.artifacts.save(name, data);
  });
  return readMessages(source, withEnding(stored, { reason: 'terminated' }, 0), earlier);
}
