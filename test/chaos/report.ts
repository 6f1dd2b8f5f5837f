// The counts of a campaign. A rule that had nothing to judge has shown nothing, so they say how often each had something.
import { percentile } from '../bench/statistics.ts';
import { readJsonLines } from '../support/json-lines.ts';
import type { Witnesses } from './evidence.ts';
import { FAULT_KINDS } from './faults.ts';
import { draftOwed, type Evidence } from './judge.ts';
import { isChild, isOfBatch } from './plan.ts';
import { FRAGMENT_KINDS } from './provider.ts';

type Counts = Record<string, number>;

/** Returns the report's sections. In `Faults` and `Judged`, a count of 0 is something that the campaign never met. */
export function reportOf(evidence: Evidence[], { callers, provider, injected, files }: Witnesses) {
  const { exchanges } = provider;
  const roots = evidence.filter(({ label }) => !isChild(label));
  const results = evidence.flatMap(({ ending }) => (typeof ending === 'string' ? [] : ending.result));
  const told = roots.flatMap((run) =>
    typeof run.told === 'object' && typeof run.ending === 'object'
      ? { ...run.told, deadline: run.deadline, isOwedDraft: draftOwed(run, run.ending) !== undefined }
      : [],
  );
  const late = told.filter(({ lateMs = 0 }) => lateMs > 0);
  const lateMs = late.map((caller) => caller.lateMs!);
  const outages = injected.filter(({ kind }) => kind.startsWith('Temporal'));
  const inputs = callers.batches.flatMap((batch) => (typeof batch.results === 'string' ? [] : batch.results));
  const owedDraft = told.filter(({ result, isOwedDraft }) => isOwedDraft && result.status !== 'completed');

  return {
    Work: {
      runs: callers.waits.size,
      batches: callers.batches.length,
      'runs of batches': count(roots, ({ label }) => isOfBatch(label)),
      children: evidence.length - roots.length,
      'model requests': exchanges.length,
      'tool starts': evidence.flatMap(({ effects }) => effects).length,
      faults: injected.length,
    },
    Faults: Object.fromEntries(FAULT_KINDS.map((kind) => [kind, count(injected, (fault) => fault.kind === kind)])),
    Judged: {
      'answers checked': count(results, ({ status }) => status === 'completed'),
      ...Object.fromEntries(
        FRAGMENT_KINDS.map((kind) => [
          `fragments sent: ${kind}`,
          count(exchanges, ({ fragment }) => fragment === kind),
        ]),
      ),
      'fragments sent in all': count(exchanges, ({ fragment }) => fragment !== undefined),
      'drafts stored': evidence.flatMap(({ drafts }) => drafts).length,
      'callers with a stored draft and no answer': owedDraft.length,
      "requests inside a provider's outage": count(exchanges, ({ isInOutage }) => isInOutage),
      'deadlines inside an outage of Temporal': count(late, ({ deadline }) =>
        outages.some(({ from, to }) => from < deadline && deadline < to),
      ),
      'inputs of batches': inputs.length,
      'writes refused with ENOSPC': readJsonLines(files.refusedWrites).length,
    },
    'Endings, without children': tally(
      results.filter(({ runId }) => !isChild(runId)).map(({ reason }) => reason ?? 'completed'),
    ),
    'Tool calls': tally(results.flatMap(({ toolCalls }) => toolCalls.map(({ state }) => state))),
    Batches: { ...tally(inputs.map(({ kind }) => kind)), 'carried on after ENOSPC': callers.batchesCarriedOn },
    'Results after the deadline': {
      callers: late.length,
      'with a draft, read from the record': count(owedDraft, ({ result }) => result.workerUnavailable),
      ...(late.length > 0 && {
        'ms late, p50': percentile(lateMs, 50),
        'ms late, p99': percentile(lateMs, 99),
        'ms late, most': percentile(lateMs, 100),
      }),
    },
  } satisfies Record<string, Counts>;
}

export function neverMet({ Faults, Judged }: ReturnType<typeof reportOf>) {
  return Object.entries({ ...Faults, ...Judged }).flatMap(([name, times]) => (times === 0 ? name : []));
}

export function formatReport(report: Record<string, Counts>) {
  const line = ([name, value]: [string, number]) => `  ${name.padEnd(48)}${value.toLocaleString('en').padStart(7)}`;
  return Object.entries(report)
    .flatMap(([title, counts]) => [title, ...Object.entries(counts).map(line)])
    .join('\n');
}

function count<Item>(items: Item[], counts: (item: Item) => unknown) {
  return items.filter(counts).length;
}

function tally(names: string[]): Counts {
  return Object.fromEntries([...new Set(names)].sort().map((name) => [name, count(names, (each) => each === name)]));
}
