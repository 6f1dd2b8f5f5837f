import { defineConfig } from 'vitest/config';
import usual from './vitest.config.ts';

// The tests that need the npm registry and the git history, and so are no part of `npm test`.
export default defineConfig({
  test: {
    include: ['test/release/*.slow.ts'],
    globalSetup: 'test/release/build-release.ts',
    env: usual.test!.env,
    testTimeout: 240_000,
    maxWorkers: 2,
  },
});
