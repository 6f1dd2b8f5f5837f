import { setTimeout as sleep } from 'node:timers/promises';
import { RunStateError, type TimeboxClient } from '../../src/index.ts';
import { decisionOn, optionsOf, type Label } from './plan.ts';

const RETRY_MS = 500;
const START_TRIES = 120;
/** A caller is owed its result within half a second of the deadline. This only bounds the campaign. */
const CALLER_PATIENCE_MS = 120_000;

/** Acts as a run's user: starts it, settles its approvals, and waits. Says whether it was given a result. */
export async function attend(runs: TimeboxClient, label: Label) {
  const options = optionsOf(label);
  for (let tries = 1; ; tries++) {
    const error = await runs.start('chaos', options).then(
      () => undefined,
      (refusal: unknown) => refusal,
    );
    if (error === undefined || error instanceof RunStateError) break;
    if (tries === START_TRIES) throw error;
    await sleep(RETRY_MS);
  }

  const run = runs.get(label);
  const over = new AbortController();
  async function decide(runId: Label): Promise<void> {
    for await (const event of runs.get(runId).events({ signal: over.signal })) {
      if (event.type === 'tool_call_started' && event.runId)
        void sleep(RETRY_MS)
          .then(() => decide(event.runId!))
          .catch(() => {});
      if (event.type !== 'approval_requested') continue;
      const decision = decisionOn(`${runId}:${event.id}`);
      if (decision !== 'ignore')
        runs
          .get(runId)
          [decision](event.id)
          .catch(() => {});
    }
  }
  decide(label).catch(() => {});
  const patience = sleep(options.budget + CALLER_PATIENCE_MS, false, { signal: over.signal }).catch(() => false);
  return Promise.race([
    run.result().then(
      () => true,
      () => false,
    ),
    patience,
  ]).finally(() => over.abort());
}
