import type { RunStatus } from '../core/run-status.ts';
import { statusFromSummary } from '../store/read-run.ts';
import { readAsEnded } from '../store/read-unsealed.ts';
import type { RunRecord } from '../store/run-record.ts';
import { readSummary, summarize, type Summary } from '../store/run-summary.ts';
import { within } from './within.ts';

/** If the store takes longer than this, or fails, the caller gets Temporal's copy as it is. */
const STORE_TIMEOUT_MS = 3000;
/** For a provisional result the workflow has already waited for the store in vain, so the wait here is shorter. */
const TIMEOUT_IF_PROVISIONAL_MS = 600;
/**
 * A reply's time comes from its worker's clock, and so can seem a little later than the ending that the reply caused.
 */
const CLOCK_NOISE_MS = 500;

/** Temporal keeps a result as its worker gave it, and those of the first release lack these fields. */
const ADDED_FIELDS = {
  prompt: null,
  labels: {},
  draft: null,
  workSoFar: null,
  waiting: null,
} satisfies Partial<RunStatus>;

/** Fills in from the record what Temporal's copy of a status leaves out. */
export async function fillInStatus(record: RunRecord, copy: RunStatus<unknown>): Promise<RunStatus<unknown>> {
  const lacking = Object.entries(ADDED_FIELDS).filter(([field]) => !(field in copy));
  const time = { ...copy.time, rateLimitMs: copy.time.rateLimitMs ?? 0 };
  const status: RunStatus<unknown> = { ...copy, ...Object.fromEntries(lacking), time };
  const isWhole = !status.abridged && !status.provisional;
  if (isWhole && status.prompt !== null) return status;
  const filling = (isWhole ? withPrompt : withRecord)(record, status).catch(() => undefined);
  return (await within(status.provisional ? TIMEOUT_IF_PROVISIONAL_MS : STORE_TIMEOUT_MS, filling)) ?? status;
}

/** A run that the first release started has its prompt only in the record. */
async function withPrompt(record: RunRecord, status: RunStatus<unknown>): Promise<RunStatus<unknown>> {
  const opening = await record.batch(0).read();
  return { ...status, prompt: (opening && summarize(opening).state.prompt) ?? null };
}

async function withRecord(record: RunRecord, status: RunStatus<unknown>): Promise<RunStatus<unknown>> {
  const stored = await readSummary(record);
  if (stored?.state.startedAt !== Date.parse(status.startedAt)) return status;
  const recorded = await readAsFarAs(record, stored, status);
  const calls = new Map([...recorded.toolCalls, ...status.toolCalls].map((call) => [call.id, call]));
  // A record that is behind the workflow has an older draft.
  const draft = (recorded.draft?.step ?? -1) >= (status.draft?.step ?? 0) ? recorded.draft : status.draft;
  const { abridged: _, ...filled } = { ...status, prompt: recorded.prompt, draft, toolCalls: [...calls.values()] };
  if (status.endedAt === null) return filled;

  const isSealed = stored.state.endedAt !== undefined;
  // If the store failed, it may never have got the answer. Temporal's copy is then used, though it may be cut short.
  const output = recorded.reason === status.reason ? recorded.output : null;
  const texts =
    (output ?? status.output) === null
      ? { partial: recorded.partial ?? status.partial, workSoFar: recorded.workSoFar ?? status.workSoFar }
      : { output: output ?? status.output, ...(output === null && status.abridged && { abridged: true as const }) };
  if (!isSealed) return { ...filled, ...texts };

  const { provisional: _provisional, storeError: _storeError, ...final } = filled;
  return { ...final, ...texts, ...(recorded.warnings && { warnings: recorded.warnings }) };
}

/**
 * The status that the record gives, ended if the workflow has ended. A log with no end is ended as cancelled, and not
 * with the workflow's cause: ending it as completed would make the reader require an answer that the record may lack.
 */
function readAsFarAs(record: RunRecord, stored: Summary, status: RunStatus<unknown>): Promise<RunStatus<unknown>> {
  if (status.endedAt === null) return statusFromSummary(record, stored);
  const at = Date.parse(status.endedAt) + CLOCK_NOISE_MS;
  return readAsEnded(record, stored, { cause: { reason: 'cancelled' }, at });
}
