import { defineConfig } from 'vitest/config';

// A developer's proxy stays in force for downloads, but cannot reach the servers that tests start.
const NO_PROXY = `${process.env.no_proxy ?? process.env.NO_PROXY ?? ''},localhost,127.0.0.1,::1,.test,.invalid`;

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/each-file.ts',
    isolate: false,
    env: { NO_PROXY, no_proxy: NO_PROXY },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
  },
});
