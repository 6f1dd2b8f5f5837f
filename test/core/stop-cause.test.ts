import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decideStop } from '../../src/core/ending.ts';
import { DEADLINE_CAUSE, statusOf, type StopCause } from '../../src/core/stop-cause.ts';
import { SEEDED } from './run-states.ts';

const reasons = [null, 'cancelled', 'llm_error', 'exceeded_max_steps', 'store_error'] as const;
const cause = fc.record({ reason: fc.constantFrom(...reasons) });
const instant = fc.nat(10);

test('the deadline outranks whatever is proposed at or after it, and nothing before', () => {
  const property = fc.property(cause, fc.option(instant), instant, (proposed, deadline, at) => {
    expect(decideStop({ deadline }, proposed, at)).toBe(
      deadline !== null && at >= deadline ? DEADLINE_CAUSE : proposed,
    );
  });
  fc.assert(property, SEEDED);
});

test('the first cause stays, whatever follows', () => {
  const proposals = fc.array(fc.tuple(cause, instant), { minLength: 2 });
  const property = fc.property(proposals, instant, (all, deadline) => {
    let stop: StopCause | undefined;
    const decided = all.map(([proposed, at]) => (stop = decideStop({ deadline, stop }, proposed, at)));
    expect(new Set(decided).size).toBe(1);
  });
  fc.assert(property, SEEDED);
});

test('a limit interrupts a run, and an error fails it', () => {
  expect(statusOf(DEADLINE_CAUSE)).toBe('interrupted');
  expect(reasons.map((reason) => statusOf({ reason }))).toEqual([
    'completed',
    'cancelled',
    'failed',
    'interrupted',
    'failed',
  ]);
});
