import { setTimeout as sleep } from 'node:timers/promises';

const INTERVAL_MS = 10;

/**
 * Repeats `attempt` until it returns something truthy, and returns that. Returns `undefined` once `timeoutMs` has
 * passed.
 */
export async function poll<T>(attempt: () => Promise<T>, timeoutMs: number): Promise<T | undefined> {
  const giveUpAt = performance.now() + timeoutMs;
  do {
    const outcome = await attempt();
    if (outcome) return outcome;
    await sleep(INTERVAL_MS);
  } while (performance.now() < giveUpAt);
  return undefined;
}
