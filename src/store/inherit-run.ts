import pLimit from 'p-limit';
import { invalidInput } from '../core/errors.ts';
import { quote } from '../core/text.ts';
import { CONCURRENT_READS } from './folder.ts';
import { readContext, readMessages, stateOf, withEnding } from './read-run.ts';
import type { Messages } from './record-entries.ts';
import type { RunRecord } from './run-record.ts';

/**
 * Copies the conversation, artifacts and context of run `fromId` into the record of the run that resumes it. The
 * earlier run stays as it was, and can be deleted afterwards.
 */
export async function inheritRun(record: RunRecord, fromId: string): Promise<Messages> {
  const done = await record.inherited().read();
  if (done) return done;
  const messages = await copyFrom(record, fromId);
  const [started] = await record.batch(0).require();
  if (started?.type === 'run_started' && started.context === undefined) {
    await record.inheritedContext().writeOnce({ context: await readContext(record.sibling(fromId)) });
  }
  return record.inherited().writeOnce(messages);
}

/** Copies the artifacts, and returns the conversation. */
async function copyFrom(record: RunRecord, fromId: string): Promise<Messages> {
  const source = record.sibling(fromId);
  const stored = fromId !== record.runId && (await source.readHeader()) ? await source.readLog() : [];
  if (stored.length === 0) throw invalidInput(`There is no record of run ${quote(fromId)} to resume. Check the id.`);

  // The earlier run may itself resume another. If it ended before it opened, it has not copied that run, so that one is
  // copied first.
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
