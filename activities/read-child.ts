import { inlineText, type Activities } from '../src/contract/activities.ts';
import { hasPassed } from '../src/core/budget.ts';
import { DEADLINE_CAUSE } from '../src/core/stop-cause.ts';
import { readMessages } from '../src/store/read-run.ts';
import { readAsEnded, readUnloggedEvents, type Cut } from '../src/store/read-unsealed.ts';
import { RunRecord } from '../src/store/run-record.ts';
import { extendSummary, summarize } from '../src/store/run-summary.ts';
import type { Store } from '../src/store/store.ts';
import { handoverOf } from './conversation-text.ts';

type ReadChild = Activities['timeboxReadChild'];

/**
 * Builds the result of a child that was cut from the child's record. It includes any answer or tool result that was
 * stored in time and is not in the log yet. Returns `null` if no worker has seen the child.
 */
export async function readChild(
  store: Store,
  { runId, deadline, now }: Parameters<ReadChild>[0],
): ReturnType<ReadChild> {
  const record = new RunRecord(store, runId);
  const stored = await record.readLog();
  if (stored.length === 0) return null;

  const cut: Cut = hasPassed(deadline, now)
    ? { cause: DEADLINE_CAUSE, at: deadline! }
    : { cause: { reason: 'cancelled' }, at: now };
  const summary = summarize(stored);
  const unlogged = await readUnloggedEvents(record, summary, cut);
  const [result, { all }] = await Promise.all([
    readAsEnded(record, summary, cut),
    readMessages(record, [...stored, ...unlogged]),
  ]);
  const { output, partial, draft } = result;
  return {
    ...result,
    toolCalls: [],
    ...(output === null ? { handover: handoverOf(all, partial) } : inlineText('output', output)),
    ...(partial !== null && inlineText('partial', partial)),
    draft: draft && { ...draft, output: inlineText('output', draft.output).output },
    answeredBy: extendSummary(summary, unlogged).state.answeredBy,
  };
}
