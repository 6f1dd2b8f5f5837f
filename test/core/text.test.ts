import { expect, test } from 'vitest';
import { quote, rootMessage } from '../../src/core/text.ts';
import { awkwardValues } from '../support/awkward-values.ts';

test('whatever was thrown has a message, and can be quoted', () => {
  for (const [, value, said] of awkwardValues()) {
    expect(rootMessage(value)).toBe(said);
    expect(quote(value).length).toBeLessThanOrEqual(120);
  }
});

test('a chain of causes is followed to its last error, or until it turns back', () => {
  const inner = new Error('Inner.', { cause: 'not an error' });
  const outer = new Error('Outer.', { cause: inner });
  expect(rootMessage(outer)).toBe('Inner.');
  inner.cause = outer;
  expect(rootMessage(outer)).toBe('Inner.');
});

test('a quoted value reads as JSON, and one with no end is cut', () => {
  const plain = { a: [1, 'two\n', null], at: new Date(0) };
  expect([plain, undefined, NaN].map(quote)).toEqual([JSON.stringify(plain), 'undefined', 'NaN']);
  const endless = (): object => Object.defineProperty({}, 'next', { get: endless, enumerable: true });
  expect(quote(endless())).toMatch(/^\{"next":.*…$/);
});
