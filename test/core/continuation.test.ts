import fc from 'fast-check';
import { expect, test } from 'vitest';
import { continuationPrompt, joinContinuation } from '../../src/core/continuation.ts';
import { SEEDED } from './run-states.ts';

test.each([
  ['goes straight on', 'The first cause is the', ' heat.'],
  ['repeats the last words', 'The first cause is the', 'cause is the heat.'],
  ['repeats them after a line break', 'The first cause is the ', '\ncause is the heat.'],
  ['repeats them in mid-word', 'The first cause is the he', 'cause is the heat.'],
  ['starts again', 'The first cause is the', 'The first cause is the heat.'],
])('a model that %s gives one text', (_, text, continuation) => {
  expect(joinContinuation(text, continuation)).toBe('The first cause is the heat.');
});

test('a short likeness at the seam is not taken for a repeat', () => {
  expect(joinContinuation('It costs 10', '0 euros.')).toBe('It costs 100 euros.');
});

test('wherever a text is cut, a model that does as it is asked gives it back whole', () => {
  const words = fc.uniqueArray(fc.stringMatching(/^[a-zé界]{1,20}[.,]?$/), { minLength: 8 });
  const property = fc.property(words, fc.constantFrom(' ', '\n\n'), fc.nat(), (parts, gap, place) => {
    const whole = parts.join(gap);
    const at = 1 + (place % (whole.length - 1));
    const [text, rest] = [whole.slice(0, at), whole.slice(whole.slice(0, at).trimEnd().length)];
    const seam = continuationPrompt(text).split('from them.\n\n')[1];
    expect(joinContinuation(text, seam + rest)).toBe(whole);
  });
  fc.assert(property, SEEDED);
});
