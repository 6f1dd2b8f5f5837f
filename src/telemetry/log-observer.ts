import { setTimeout as sleep } from 'node:timers/promises';
import { context, diag, trace, type Attributes } from '@opentelemetry/api';
import { LRUCache } from 'lru-cache';
import type { Agent } from '../agent/agent.ts';
import { outputText } from '../agent/message-text.ts';
import type { EventOf, LogEvent } from '../core/events.ts';
import type { RunState } from '../core/run-state.ts';
import { clip } from '../core/text.ts';
import { redact } from '../models/redact.ts';
import type { AssistantContent } from '../store/record-entries.ts';
import type { RunRecord } from '../store/run-record.ts';
import { createExporters, type Protocols } from './exporters.ts';
import { RunSpans } from './run-spans.ts';
import { RunTrace } from './run-trace.ts';

const FOLLOWED_RUNS = 1000;
/** A collector that is down must not hold a process up. */
const FLUSH_TIMEOUT_MS = 3000;
/** The longest that a call waits for a slow store to say which trace it is in. It then goes ahead in none. */
const TRACE_TIMEOUT_MS = 500;
const OVERSHOOT_BUCKETS_S = [0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 10, 60, 600];

/** Turns runs' logs into spans and metrics. Nothing that it does can fail a run. */
export interface Telemetry {
  /** To be told of each batch by the one worker that stored it, so that nothing is reported twice. */
  observe(record: RunRecord, index: number, batch: LogEvent[]): void;
  /** Does a model call's or a tool call's work with its span active, so that the user's own spans go under it. */
  inSpanOf<Value>(call: Call, work: () => Promise<Value>): Promise<Value>;
  flush(): Promise<void>;
}

interface Call {
  record: RunRecord;
  /** When its run started. */
  startedAt: number;
  id: string | number;
}

export type AgentsOf = (runId: string) => ReadonlyMap<string, Agent> | undefined;

interface Followed {
  spans: RunSpans;
  batches: number;
}

export function observeLogs(agentsOf: AgentsOf, protocols: Protocols): Telemetry {
  const exporters = createExporters(protocols);
  const withContent = process.env.OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT?.toLowerCase() === 'true';
  const endings = exporters.meter.createCounter('timebox.run.endings', {
    unit: '{run}',
    description: 'Runs that ended',
  });
  const overshoot = exporters.meter.createHistogram('timebox.run.overshoot', {
    unit: 's',
    description: 'How long after its deadline a cut run ended',
    advice: { explicitBucketBoundaries: OVERSHOOT_BUCKETS_S },
  });
  const runs = new LRUCache<string, Promise<Followed | undefined>>({ max: FOLLOWED_RUNS });
  const traces = new LRUCache<string, Promise<RunTrace>>({ max: FOLLOWED_RUNS });

  function traceOf(record: RunRecord, startedAt: number): Promise<RunTrace> {
    const key = `${startedAt} ${record.runId}`;
    const reading = traces.get(key) ?? RunTrace.read(record);
    traces.set(key, reading);
    reading.catch(() => traces.delete(key));
    return reading;
  }

  async function openSpans(record: RunRecord, started: EventOf<'run_started'>): Promise<RunSpans> {
    const agent = agentsOf(record.runId)?.get(started.agent);
    return new RunSpans(started, await traceOf(record, started.at), agent);
  }

  function recordEndingMetrics(
    { agent, deadline }: RunState,
    { status, reason, forced = false, at }: EventOf<'run_ended'>,
  ): void {
    const named = { 'gen_ai.agent.name': agent };
    endings.add(1, {
      ...named,
      'timebox.status': status,
      'timebox.forced': forced,
      ...(reason && { 'timebox.reason': reason }),
    });
    if (reason === 'max_wall_clock_exceeded') overshoot.record(Math.max(0, at - deadline!) / 1000, named);
  }

  async function reportBatch(
    known: Followed | undefined,
    record: RunRecord,
    index: number,
    batch: LogEvent[],
  ): Promise<Followed | undefined> {
    const earlier = known && known.batches <= index ? known : undefined;
    // When a run has moved between workers, this one has missed some batches. The workers that stored them have
    // reported their spans, so they are read only to bring the state up to date.
    const missed = await record.readBatches(earlier?.batches ?? 0, index);
    const spans = earlier?.spans ?? (await openSpans(record, (missed[0] ?? batch[0]) as EventOf<'run_started'>));
    for (const event of missed) spans.addEvent(event);

    for (const event of batch) {
      const span = spans.addEvent(event);
      if (span && withContent) Object.assign(span.attributes, await contentAttributes(record, event));
      if (span) exporters.send(span);
      if (event.type === 'run_ended') recordEndingMetrics(spans.state, event);
    }
    return spans.state.endedAt === undefined ? { spans, batches: index + 1 } : undefined;
  }

  return {
    observe(record, index, batch) {
      const reported = Promise.resolve(runs.get(record.runId)).then((known) =>
        reportBatch(known, record, index, batch),
      );
      runs.set(record.runId, reported.catch(noteLoss));
    },
    async inSpanOf({ record, startedAt, id }, work) {
      if (!protocols.traces) return work();
      const tooSlow = sleep(TRACE_TIMEOUT_MS, undefined, { ref: false });
      const runTrace = await Promise.race([traceOf(record, startedAt).catch(noteLoss), tooSlow]);
      if (runTrace === undefined) return work();
      const span = exporters.contextOf(runTrace, runTrace.spanId(record.runId, id));
      return context.with(trace.setSpanContext(context.active(), span), work);
    },
    async flush() {
      const flushed = Promise.all(runs.values()).then(() => exporters.flush());
      await Promise.race([flushed, sleep(FLUSH_TIMEOUT_MS, undefined, { ref: false })]);
    },
  };
}

function noteLoss(error: unknown): undefined {
  diag.warn('Timebox lost spans.', error);
}

const MAX_TEXT_LENGTH = 16_000;

/** The texts for the span that `event` ends. Each appears once: a model call's input is the spans before it. */
async function contentAttributes(record: RunRecord, event: LogEvent): Promise<Attributes> {
  if (event.type === 'run_ended') {
    const prompts = (await record.batch(0).require()).filter((first) => first.type === 'message');
    const messages = prompts.map(({ text }) => ({
      role: 'user',
      parts: [{ type: 'text', content: redactAndClip(text) }],
    }));
    return { 'gen_ai.input.messages': JSON.stringify(messages) };
  }
  if (event.type === 'model_call_succeeded') {
    const { content, toolCalls } = await record.reply(event.call).require();
    const message = {
      role: 'assistant',
      parts: content.flatMap(toPart),
      finish_reason: toolCalls.length > 0 ? 'tool_call' : 'stop',
    };
    return { 'gen_ai.output.messages': JSON.stringify([message]) };
  }
  if (event.type !== 'tool_call_ended') return {};
  return {
    'gen_ai.tool.call.result': redactAndClip(
      event.text ?? outputText((await record.result(event.id).require()).output),
    ),
  };
}

function toPart(part: AssistantContent[number]): object[] {
  if (part.type === 'text') return [{ type: 'text', content: redactAndClip(part.text) }];
  if (part.type !== 'tool-call') return [];
  return [
    {
      type: 'tool_call',
      id: part.toolCallId,
      name: part.toolName,
      arguments: redactAndClip(JSON.stringify(part.input)),
    },
  ];
}

function redactAndClip(text: string): string {
  return clip(redact(text), MAX_TEXT_LENGTH);
}
