import type { RateLimitCause, RateLimitWait } from './events.ts';

const CAUSES: Record<RateLimitCause, string> = {
  maxConcurrent: 'is at its limit of concurrent requests',
  requestsPerMinute: 'is at its limit of requests a minute',
  tokensPerMinute: 'is at its limit of tokens a minute',
  '429': 'is slowed down, since its provider answered with HTTP 429',
};

/** Why a call waits, as a sentence. */
export function describeRateLimitWait({ model, cause }: RateLimitWait): string {
  return `The model "${model}" ${CAUSES[cause]}.`;
}
