import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';
import { within } from '../../src/client/within.ts';

test('work that never ends is given up', async () => {
  expect(await within(20, new Promise(() => {}))).toBeUndefined();
});

test('time in which the event loop was blocked does not count against an answer', async () => {
  const waiting = within(1000, readFile(import.meta.filename, 'utf8'));
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  expect(await waiting).toContain('blocked');
});
