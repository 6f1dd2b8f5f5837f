import type { Activities, CallRequest } from '../contract/activities.ts';
import { invalidInput } from '../core/errors.ts';
import { RunRecord } from '../store/run-record.ts';
import type { Store } from '../store/store.ts';
import type { Protocols } from './exporters.ts';
import type { AgentsOf, Telemetry } from './log-observer.ts';

export type { AgentsOf, Telemetry };

/**
 * Returns `undefined` unless the standard `OTEL_*` variables name an endpoint. OpenTelemetry is loaded only if they do.
 */
export function telemetryFor(agentsOf: AgentsOf): Telemetry | undefined {
  const protocols = { traces: protocolOf('TRACES'), metrics: protocolOf('METRICS') };
  if (!protocols.traces && !protocols.metrics) return undefined;
  const loading = import('./log-observer.ts').then(({ observeLogs }) => observeLogs(agentsOf, protocols));
  return {
    observe: (...batch) => void loading.then((telemetry) => telemetry.observe(...batch)),
    inSpanOf: async (call, work) => (await loading).inSpanOf(call, work),
    flush: async () => (await loading).flush(),
  };
}

/** The same activities, in which each model call and tool call has its span as OpenTelemetry's active one. */
export function withActiveSpans(activities: Activities, telemetry: Telemetry, store: Store): Activities {
  const inSpan = <Value>({ tail }: CallRequest, id: string | number, work: () => Promise<Value>): Promise<Value> =>
    telemetry.inSpanOf({ record: new RunRecord(store, tail.runId), startedAt: tail.startedAt, id }, work);
  return {
    ...activities,
    timeboxCallModel: (request) => inSpan(request, request.call, () => activities.timeboxCallModel(request)),
    timeboxRunTool: (request) => inSpan(request, request.id, () => activities.timeboxRunTool(request)),
  };
}

function protocolOf(signal: 'TRACES' | 'METRICS'): Protocols['traces'] {
  const { env } = process;
  const setting = (name: string): string | undefined =>
    env[`OTEL_EXPORTER_OTLP_${signal}_${name}`]?.trim() || env[`OTEL_EXPORTER_OTLP_${name}`]?.trim();
  const isOff = env.OTEL_SDK_DISABLED?.toLowerCase() === 'true' || env[`OTEL_${signal}_EXPORTER`] === 'none';
  if (isOff || !setting('ENDPOINT')) return undefined;
  const protocol = setting('PROTOCOL') || 'http/protobuf';
  if (protocol === 'http/protobuf' || protocol === 'http/json') return protocol;
  throw invalidInput(
    `Timebox cannot send OpenTelemetry data by ${protocol}. Set OTEL_EXPORTER_OTLP_${signal}_PROTOCOL to http/protobuf, with an HTTP endpoint.`,
  );
}
