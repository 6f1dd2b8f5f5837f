import {
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
  type Attributes,
  type Context,
  type Meter,
  type SpanContext,
  type SpanKind,
} from '@opentelemetry/api';
import { OTLPMetricExporter as JsonMetrics } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPMetricExporter as ProtobufMetrics } from '@opentelemetry/exporter-metrics-otlp-proto';
import { OTLPTraceExporter as JsonTraces } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufTraces } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';
import type { RunTrace } from './run-trace.ts';

export type Protocols = Record<'traces' | 'metrics', 'http/protobuf' | 'http/json' | undefined>;

/** A span that is over. */
export interface EndedSpan {
  name: string;
  kind: SpanKind;
  trace: RunTrace;
  spanId: string;
  parentId?: string;
  from: number;
  to: number;
  attributes: Attributes;
  /** Why it did not succeed, as a code. */
  errorType?: string;
}

interface Exporters {
  meter: Meter;
  send(span: EndedSpan): void;
  /** The context of a span in a run's trace, which says whether that trace is sampled. */
  contextOf(runTrace: RunTrace, spanId: string): SpanContext;
  flush(): Promise<unknown>;
}

const SCOPE = 'timebox-agent';

/** The providers are our own, not the host's: spans from different workers meet only because we choose their ids. */
export function createExporters({ traces, metrics }: Protocols): Exporters {
  const resource = resourceFromAttributes({ 'service.name': 'timebox' }).merge(
    detectResources({ detectors: [envDetector] }),
  );
  let next: { traceId: string; spanId: string };
  const tracers = new BasicTracerProvider({
    resource,
    idGenerator: { generateTraceId: () => next.traceId, generateSpanId: () => next.spanId },
    spanProcessors: traces && [
      new BatchSpanProcessor(traces === 'http/json' ? new JsonTraces() : new ProtobufTraces()),
    ],
  });
  const exporter = metrics && (metrics === 'http/json' ? new JsonMetrics() : new ProtobufMetrics());
  const meters = new MeterProvider({
    resource,
    readers: exporter && [new PeriodicExportingMetricReader({ exporter })],
  });

  const tracer = tracers.getTracer(SCOPE);

  // A run's calls end before it does, and perhaps on other workers, so they cannot inherit the sampler's decision from
  // the run's own span. The sampler is asked about a span in its place, which never ends and so is never sent.
  function contextOf({ traceId, caller }: RunTrace, spanId: string): SpanContext {
    next = { traceId, spanId };
    return tracer.startSpan('invoke_agent', {}, under(caller)).spanContext();
  }

  return {
    contextOf,
    meter: meters.getMeter(SCOPE),
    send({ name, kind, trace: runTrace, spanId, parentId, from, to, attributes, errorType }) {
      const { traceId, caller } = runTrace;
      const parent = parentId === undefined || parentId === caller?.spanId ? caller : contextOf(runTrace, parentId);
      next = { traceId, spanId };
      const span = tracer.startSpan(name, { kind, attributes, startTime: new Date(from) }, under(parent));
      if (errorType)
        span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR, message: errorType });
      span.end(new Date(to));
    },
    flush: () => Promise.allSettled([tracers.forceFlush(), meters.forceFlush()]),
  };
}

function under(parent: SpanContext | undefined): Context {
  return parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
}
