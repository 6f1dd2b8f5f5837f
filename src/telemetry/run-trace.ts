import { createHash } from 'node:crypto';
import { TraceFlags, type SpanContext } from '@opentelemetry/api';
import { childRunId, rootRunId } from '../core/children.ts';
import type { EventOf } from '../core/events.ts';
import type { RunRecord } from '../store/run-record.ts';

/** The trace that a run and its children are in. Ids are hashes of places in the run, which every worker can work out. */
export class RunTrace {
  readonly traceId: string;
  /** The span that the run at the top was started in. */
  readonly caller?: SpanContext;
  /** Differs between two runs in one caller's trace, even if the second has the id of one that was removed. */
  readonly #seed: string;

  static async read(record: RunRecord): Promise<RunTrace> {
    const root = record.sibling(rootRunId(record.runId));
    const [header, [started]] = await Promise.all([root.readHeader(), root.batch(0).require()]);
    const { traceparent } = started as EventOf<'run_started'>;
    return new RunTrace(hash(`${header?.startedAt} ${header?.runId}`, 32), parseTraceparent(traceparent));
  }

  private constructor(seed: string, caller: SpanContext | undefined) {
    this.traceId = caller?.traceId ?? seed;
    this.caller = caller;
    this.#seed = seed;
  }

  /** The id of the span of a model call or a tool call, or with `'run'` of the run itself. */
  spanId(runId: string, call: string | number): string {
    return hash(`${this.#seed} ${childRunId(runId, String(call))}`, 16);
  }

  /** The id of the span above a run's own. A child run's id is also the place of the call that started it. */
  parentIdOf(runId: string): string | undefined {
    return rootRunId(runId) === runId ? this.caller?.spanId : hash(`${this.#seed} ${runId}`, 16);
  }
}

/** Timebox's client has checked the text, but any Temporal client can start a run. */
function parseTraceparent(traceparent: string | undefined): SpanContext | undefined {
  const [, traceId, spanId, flags] =
    /^00-(?!0+-)([\da-f]{32})-(?!0+-)([\da-f]{16})-([\da-f]{2})$/.exec(String(traceparent)) ?? [];
  if (!traceId || !spanId || !flags) return undefined;
  return { traceId, spanId, traceFlags: Number.parseInt(flags, 16) & TraceFlags.SAMPLED, isRemote: true };
}

function hash(text: string, length: number): string {
  return createHash('sha256').update(text).digest('hex').slice(0, length);
}
