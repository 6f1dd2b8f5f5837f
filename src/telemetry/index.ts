import { invalidInput } from '../core/errors.ts';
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
    flush: async () => (await loading).flush(),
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
