import type { RunStatus, WorkSoFar } from '../core/run-status.ts';

/** What a person should read of a run, and what it is. */
export interface BestText {
  kind: 'answer' | 'summary' | 'draft' | 'truncated' | 'partial' | 'work';
  /** A string, unless the agent has an `output` schema. */
  value: unknown;
}

/**
 * The best that a run has: its answer, else its latest draft, else the text that it was writing, else its last work.
 */
export function bestText(status: RunStatus<unknown>): BestText | undefined {
  const { output, draft, partial, workSoFar } = status;
  if (status.status === 'completed') return { kind: 'answer', value: output };
  if (output !== null) return { kind: 'summary', value: output };
  if (draft) return { kind: 'draft', value: draft.output };
  if (status.truncated && partial) return { kind: 'truncated', value: partial };

  // A run that was cut in its tools has as its partial text only what came before the calls, such as "Let me look".
  const isOnlyPreface = partial?.trim() === '' || (partial === workSoFar?.said && workSoFar.found.length > 0);
  if (workSoFar && (partial === null || isOnlyPreface)) return { kind: 'work', value: describeWork(workSoFar) };
  return partial === null ? undefined : { kind: 'partial', value: partial };
}

/** The best text, with a structured value as JSON. */
export function printableText(status: RunStatus<unknown>): string | undefined {
  const best = bestText(status);
  return best && (typeof best.value === 'string' ? best.value : JSON.stringify(best.value, null, 2));
}

function describeWork({ said, found }: WorkSoFar): string {
  return [...(said === null ? [] : [said]), ...found.map(({ tool, text }) => `Found by ${tool}:\n${text}`)].join(
    '\n\n',
  );
}
