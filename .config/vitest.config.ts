import { defaultExclude, defineConfig } from 'vitest/config';

// A developer's proxy stays in force for downloads, but cannot reach the servers that tests start.
const NO_PROXY = `${process.env.no_proxy ?? process.env.NO_PROXY ?? ''},localhost,127.0.0.1,::1,.test,.invalid`;

/** These start many processes or a browser, sit out an outage in real time, or fill a size limit. */
const SLOW = [
  'test/cli/!(help|progress|run).test.ts',
  'test/client/{outages,waiting}.test.ts',
  'test/crashes/*.test.ts',
  'test/examples/{batch,examples,tutorial}.test.ts',
  'test/host/{delivery,take-over}.test.ts',
  'test/http/**/*.test.ts',
  'test/package/lazy-loading.test.ts',
  'test/research/report-html.test.ts',
  'test/runs/size.test.ts',
  'test/store/s3.test.ts',
];
/** These need the npm registry and the git history. */
const RELEASE = ['test/release/*.test.ts'];
const ALL = ['test/**/*.test.ts'];

/** By vitest's `--mode`. With none, it is `test`, which runs any file but the release's. */
const MODES = {
  test: { include: ALL, exclude: [...defaultExclude, ...RELEASE] },
  quick: { include: ALL, exclude: [...defaultExclude, ...RELEASE, ...SLOW], maxWorkers: 5 },
  slow: { include: SLOW },
  release: { include: RELEASE, globalSetup: 'test/release/build-release.ts', testTimeout: 240_000 },
};

export default defineConfig(({ mode }) => ({
  test: {
    globalSetup: 'test/support/global-setup.ts',
    setupFiles: 'test/support/each-file.ts',
    isolate: false,
    // The command's hints depend on whether npx started it, so they would depend on how the tests were started.
    env: { NO_PROXY, no_proxy: NO_PROXY, npm_lifecycle_event: 'test' },
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: 3,
    execArgv: ['--max-semi-space-size=64'],
    ...MODES[mode as keyof typeof MODES],
  },
}));
