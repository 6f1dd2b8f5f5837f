import fc from 'fast-check';
import { expect, test } from 'vitest';
import { clampTimeout, isNearlyOver, parseInstant, resolveDeadline, timeLeft } from '../../src/core/budget.ts';
import { SEEDED } from './run-states.ts';

const ms = fc.oneof(
  fc.double({ min: 0, max: 3, noNaN: true }),
  fc.double({ min: 0, max: 2 ** 35, noNaN: true }),
  fc.nat(),
);

test('10 s a call with 1 s left gives 1 s', () => {
  expect(clampTimeout(10_000, 5000, 4000)).toEqual({ timeoutMs: 1000, totalMs: 1000 });
  expect(clampTimeout(10_000, 60_000, 0)).toEqual({ timeoutMs: 10_000, totalMs: 60_000 });
  expect(clampTimeout(10_000, null, 4000)).toEqual({ timeoutMs: 10_000 });
});

test('a clamp is expired with under 1 ms left, and otherwise whole, positive and within both limits', () => {
  const property = fc.property(ms, ms, ms, (timeoutMs, limit, now) => {
    const time = clampTimeout(timeoutMs, limit, now);
    if (time === 'expired') return limit - now < 1;
    const { timeoutMs: given, totalMs = NaN } = time;
    const isWhole = Number.isInteger(given) && Number.isInteger(totalMs);
    return isWhole && given >= 1 && given <= Math.max(1, timeoutMs) && given <= totalMs && totalMs <= limit - now;
  });
  fc.assert(property, SEEDED);
});

test('the time left never grows, and is never negative', () => {
  const property = fc.property(ms, ms, ms, (limit, now, passed) => {
    const later = timeLeft(limit, now + passed);
    return later >= 0 && later <= timeLeft(limit, now);
  });
  fc.assert(property, SEEDED);
});

test('a run is nearly over only once less than the ratio is left', () => {
  const bounds = { startedAt: 1000, deadline: 2000 };
  expect([1800, 1801].map((now) => isNearlyOver(bounds, 0.2, now))).toEqual([false, true]);
  expect(isNearlyOver(bounds, 0, 2000)).toBe(false);
  expect(isNearlyOver({ startedAt: 0, deadline: null }, 1, 1e12)).toBe(false);
});

test('a budget and the instant that it leads to give the same deadline', () => {
  const property = fc.property(fc.nat(), fc.integer({ min: 1, max: 2 ** 34 }), (startedAt, budget) => {
    expect(resolveDeadline({ budget }, startedAt)).toBe(startedAt + budget);
    expect(resolveDeadline({ deadline: new Date(startedAt + budget).toISOString() }, startedAt)).toBe(
      startedAt + budget,
    );
  });
  fc.assert(property, SEEDED);
});

test('a run takes one limit or none, within a year', () => {
  expect(resolveDeadline({}, 0)).toBeNull();
  expect(() => resolveDeadline({ budget: '1m', deadline: '1970-01-02T00:00Z' }, 0)).toThrow('not both');
  expect(() => resolveDeadline({ deadline: '1972-01-01T00:00Z' }, 0)).toThrow('too far ahead');
});

test.each(['2030-01-31T17:00Z', '2030-01-31t17:00:00.000z', '2030-01-31 18:00:00 +0100', '2030-01-31T12:00-05'])(
  '%s is read as an instant',
  (text) => expect(parseInstant(text, 'deadline')).toBe(Date.UTC(2030, 0, 31, 17)),
);

test.each(['2030-01-31T17:00', '2030-01-31', '2030-02-30T17:00Z', '2030-13-01T17:00Z', 'tomorrow', ''])(
  '"%s" is refused as an instant',
  (text) => expect(() => parseInstant(text, 'deadline')).toThrow('is not an instant'),
);
