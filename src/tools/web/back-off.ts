import type { ToolContext } from '../../agent/agent.ts';
import { retryAfterMs } from '../../models/provider-error.ts';

const MAX_ATTEMPTS = 4;
const FIRST_WAIT_MS = 1000;

/**
 * The time that a wait must leave for the request that follows it. With less, the call fails at once instead of
 * waiting.
 */
const REQUEST_MS = 1000;

/** A server asked for the request to be sent again later. */
export class BusyError extends Error {
  readonly waitMs: number | undefined;

  constructor(message: string, headers: Record<string, string>, waitMs?: number) {
    super(message);
    this.waitMs = retryAfterMs({ headers, detail: '' }, Date.now()) ?? waitMs;
  }
}

/** Repeats `attempt` while the server is busy, never sooner than it asked. A wait that cannot fit is not slept. */
export async function withBackOff<T>(attempt: () => Promise<T>, context: ToolContext): Promise<T> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!(error instanceof BusyError)) throw error;
      if (attempts === MAX_ATTEMPTS) throw new Error(`${error.message} Gave up after ${attempts} attempts.`);
      // The jitter keeps parallel calls from coming back together.
      const ownWaitMs = FIRST_WAIT_MS * 2 ** (attempts - 1) * (1 + Math.random() / 2);
      const waitMs = Math.ceil(Math.max(error.waitMs ?? 0, ownWaitMs));
      if (waitMs + REQUEST_MS > context.callRemainingMs()) {
        throw new Error(`${error.message} A wait of ${Math.ceil(waitMs / 1000)} s does not fit in the time left.`);
      }
      await context.sleep(waitMs);
    }
  }
}
