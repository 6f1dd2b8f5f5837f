import {
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
  TraceFlags,
  type Attributes,
  type Meter,
  type SpanKind,
} from '@opentelemetry/api';
import { OTLPMetricExporter as JsonMetrics } from '@opentelemetry/exporter-metrics-otlp-http';
import { OTLPMetricExporter as ProtobufMetrics } from '@opentelemetry/exporter-metrics-otlp-proto';
import { OTLPTraceExporter as JsonTraces } from '@opentelemetry/exporter-trace-otlp-http';
import { OTLPTraceExporter as ProtobufTraces } from '@opentelemetry/exporter-trace-otlp-proto';
import { detectResources, envDetector, resourceFromAttributes } from '@opentelemetry/resources';
import { MeterProvider, PeriodicExportingMetricReader } from '@opentelemetry/sdk-metrics';
import { BasicTracerProvider, BatchSpanProcessor } from '@opentelemetry/sdk-trace-base';

export type Protocols = Record<'traces' | 'metrics', 'http/protobuf' | 'http/json' | undefined>;

/** A span that is over. */
export interface EndedSpan {
  name: string;
  kind: SpanKind;
  traceId: string;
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
  flush(): Promise<unknown>;
}

const SCOPE = 'timebox-agent';

/** The providers are our own, not the host's: spans from different workers meet only because we choose their ids. */
export function createExporters({ traces, metrics }: Protocols): Exporters {
  const resource = resourceFromAttributes({ 'service.name': 'timebox' }).merge(
    detectResources({ detectors: [envDetector] }),
  );
  let next: EndedSpan;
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

  return {
    meter: meters.getMeter(SCOPE),
    send(ended) {
      const { name, kind, traceId, parentId, from, to, attributes, errorType } = (next = ended);
      const parent = parentId && { traceId, spanId: parentId, traceFlags: TraceFlags.SAMPLED };
      const context = parent ? trace.setSpanContext(ROOT_CONTEXT, parent) : ROOT_CONTEXT;
      const span = tracers.getTracer(SCOPE).startSpan(name, { kind, attributes, startTime: new Date(from) }, context);
      if (errorType)
        span.setAttribute('error.type', errorType).setStatus({ code: SpanStatusCode.ERROR, message: errorType });
      span.end(new Date(to));
    },
    flush: () => Promise.allSettled([tracers.forceFlush(), meters.forceFlush()]),
  };
}
