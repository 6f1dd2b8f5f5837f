import type { Agent } from '../src/agent/agent.ts';
import { rootRunId } from '../src/core/children.ts';
import { quote } from '../src/core/text.ts';
import { failureMessage } from '../src/models/classify-error.ts';
import { redact, redactBytes } from '../src/models/redact.ts';
import { checkArtifactData } from '../src/store/artifacts.ts';
import type { RunRecord } from '../src/store/run-record.ts';

type ReportView = Parameters<NonNullable<Agent['report']>>[0];

/**
 * Removes secrets from an artifact's data, and returns a warning if there were any. `saver` names who saves it, as in
 * `tool "search"`.
 */
export function redactArtifact(
  name: string,
  data: string | Uint8Array,
  saver: string,
): { safe: string | Uint8Array; warning?: string } {
  checkArtifactData(name, data);
  const removed = new Set<string>();
  const onRemoved = (source: string): void => void removed.add(source);
  const safe = typeof data === 'string' ? redact(data, onRemoved) : redactBytes(data, onRemoved);
  return { safe, warning: removalWarning(removed, `an artifact of ${saver}`) };
}

/**
 * One warning names all the sources, since a run keeps few warnings and one dump of the environment has many secrets.
 */
export function removalWarning(sources: Set<string>, place: string): string | undefined {
  if (sources.size === 0) return undefined;
  const names = [...sources].sort().join(', ');
  return failureMessage(`Secrets were removed from ${place}: ${names}. To exempt one, list it in TIMEBOX_NOT_SECRETS.`);
}

/**
 * The artifacts for one call of an agent's `report`, which are those of the top-level run. Call `close` once the report
 * is no longer waited for. A draft's slow report could otherwise save its files late, and overwrite those of the final
 * report.
 */
export function artifactsForReport(
  record: RunRecord,
  agent: Agent,
): { view: Pick<ReportView, 'runId' | 'artifacts' | 'saveArtifact'>; warnings: Set<string>; close(this: void): void } {
  const { artifacts } = record.sibling(rootRunId(record.runId));
  const warnings = new Set<string>();
  let isClosed = false;
  async function saveArtifact(name: string, data: string | Uint8Array): Promise<void> {
    if (isClosed) throw new Error(`Artifact ${quote(name)} was not saved, since its report is no longer waited for.`);
    const { safe, warning } = redactArtifact(name, data, `the report of ${quote(agent.name)}`);
    if (warning) warnings.add(warning);
    await artifacts.save(name, safe);
  }
  return { view: { runId: record.runId, artifacts, saveArtifact }, warnings, close: () => void (isClosed = true) };
}
