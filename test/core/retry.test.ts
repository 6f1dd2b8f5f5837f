import fc from 'fast-check';
import { expect, test } from 'vitest';
import { applyEvent } from '../../src/core/apply-event.ts';
import { TUNING } from '../../src/core/policy.ts';
import { MAX_LOST_ATTEMPTS, planAttempt } from '../../src/core/retry.ts';
import { failed, policy, SEEDED, stateWith } from './run-states.ts';

const plan = (failures: ReturnType<typeof failed>[], maxAttempts = 3) =>
  planAttempt(stateWith({ failures }), { ...policy, maxAttempts });
const times = (count: number, kind: Parameters<typeof failed>[0]) => Array.from({ length: count }, () => failed(kind));

test('the backoff doubles from half a second up to 30 s', () => {
  expect([1, 2, 3, 20].map((count) => plan(times(count, 'transient'), 99))).toEqual(
    [500, 1000, 2000, 30_000].map((notBefore) => ({ fallback: 0, notBefore })),
  );
});

test.each([
  ['permanent', 1, 'llm_error'],
  ['context_overflow', 1, 'context_overflow'],
  ['transient', 3, 'llm_error'],
  ['empty', 3, 'empty_reply'],
  ['worker_lost', MAX_LOST_ATTEMPTS, 'worker_lost'],
] as const)('%s failures end a run at attempt %i, as %s', (kind, count, reason) => {
  expect(plan(times(count - 1, kind))).toHaveProperty('notBefore');
  expect(plan(times(count, kind))).toEqual({ reason, error: 'No.' });
});

test('a runaway reply is retried once, but not in a run that the first release opened', () => {
  const planWith = (count: number, tuning?: typeof TUNING) =>
    planAttempt(stateWith({ failures: times(count, 'runaway') }), { ...policy, maxAttempts: 5, tuning });
  expect(planWith(1, TUNING)).toHaveProperty('notBefore');
  expect([planWith(2, TUNING), planWith(1)]).toMatchObject([{ reason: 'llm_error' }, { reason: 'llm_error' }]);
});

test('a lost worker costs no attempt and no wait', () => {
  expect(plan([failed('worker_lost')])).toEqual({ fallback: 0, notBefore: 0 });
  expect(plan([...times(5, 'worker_lost'), failed('transient')])).toEqual({ fallback: 0, notBefore: 500 });
});

test('a retry is never sooner than the provider asked, and is given up only if it would reach the deadline', () => {
  const property = fc.property(fc.nat(100_000), fc.nat(100_000), (at, retryAfterMs) => {
    const earliest = at + Math.max(retryAfterMs, 500);
    const givenUp = { reason: 'llm_error', error: expect.stringContaining('would pass the deadline') };
    expect(plan([failed('transient', { at, retryAfterMs })])).toEqual(
      earliest < 100_000 ? { fallback: 0, notBefore: earliest } : givenUp,
    );
  });
  fc.assert(property, SEEDED);
});

/** The instants at which a patient run asks a provider that is down throughout, and its state at the end. */
function throughOutage(runId: string, budgetMs: number, reserve: number) {
  const patient = { ...policy, isPatient: true, tuning: TUNING, reserve } as const;
  let state = stateWith({ runId, policy: patient, deadline: budgetMs });
  const instants = [];
  for (let at = 0; at < budgetMs; at = (planAttempt(state, patient) as { notBefore: number }).notBefore) {
    instants.push(at);
    state = applyEvent(state, {
      type: 'model_call_failed',
      call: 1,
      failure: { kind: 'transient', message: 'No.' },
      at,
    });
  }
  return { instants, state };
}

test('a patient wait is at most a minute, and shortens as the reserve and the deadline near', () => {
  const property = fc.property(fc.string(), fc.integer({ min: 1, max: 90 }), fc.nat(50), (runId, minutes, percent) => {
    const [budgetMs, reserveMs] = [minutes * 60_000, minutes * 600 * percent];
    const { instants, state } = throughOutage(runId, budgetMs, reserveMs);
    const tooLong = instants.slice(1).filter((next, index) => {
      const at = instants[index]!;
      const toReserveMs = at < budgetMs - reserveMs ? budgetMs - reserveMs - at : Infinity;
      return next - at > 1 + Math.min(60_000, Math.max(1000, Math.min((budgetMs - at) / 8, toReserveMs / 2)));
    });
    expect(tooLong).toEqual([]);
    expect(budgetMs - instants.at(-1)!).toBeLessThanOrEqual(1000);
    expect(instants.length).toBeLessThan(70 + 1.2 * minutes);
    expect(state.failures.length).toBeLessThanOrEqual(10);
  });
  fc.assert(property, { ...SEEDED, numRuns: 50 });
});

test('runs that meet an outage together do not retry together, and each retries the same way at a replay', () => {
  const tenthTry = (runId: string) => throughOutage(runId, 3_600_000, 0).instants[9]!;
  const seconds = Array.from({ length: 50 }, (_, run) => Math.round(tenthTry(`run-${run}`) / 1000));
  expect(new Set(seconds).size).toBeGreaterThan(15);
  expect(tenthTry('run-1')).toBe(tenthTry('run-1'));
});
