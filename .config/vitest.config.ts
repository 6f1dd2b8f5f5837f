import { defaultExclude, defineConfig } from 'vitest/config';

// A developer's proxy stays in force for downloads, but cannot reach the servers that tests start.
const NO_PROXY = `${process.env.no_proxy ?? process.env.NO_PROXY ?? ''},localhost,127.0.0.1,::1,.test,.invalid`;

/** These start processes, servers or a browser of their own, sit out an outage in real time, or fill a size limit. */
const SLOW = [
  'test/cli/!(help|progress|run).test.ts',
  'test/client/{no-worker,outages,remove,store-faults,waiting}.test.ts',
  'test/crashes/*.test.ts',
  'test/examples/{batch,examples,tutorial}.test.ts',
  'test/faults/*.test.ts',
  'test/host/{delivery,local-seal,start-timebox,take-over}.test.ts',
  'test/http/**/*.test.ts',
  'test/local-server/{local-server,test-servers}.test.ts',
  'test/package/lazy-loading.test.ts',
  'test/replay/{continue-as-new,records,traceless-messages}.test.ts',
  'test/research/report-html.test.ts',
  'test/runs/{limits,rounds,size}.test.ts',
  'test/skipped-time/kit.test.ts',
  'test/store/s3.test.ts',
  'test/telemetry/otlp.test.ts',
  'test/tools/documents/kept-index.test.ts',
  'test/tools/mcp/{faults,processes}.test.ts',
];
/** These need the npm registry and the git history. */
const RELEASE = ['test/release/*.test.ts'];
const ALL = ['test/**/*.test.ts'];

/** By vitest's `--mode`. With none, it is `test`, which runs any file but the release's. */
const MODES = {
  test: { include: ALL, exclude: [...defaultExclude, ...RELEASE] },
  quick: { include: ALL, exclude: [...defaultExclude, ...RELEASE, ...SLOW], maxWorkers: 4 },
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
    // The processor is what the tests run short of, so they spend memory to collect garbage less often.
    execArgv: ['--max-semi-space-size=64', '--initial-old-space-size=1024', '--no-flush-bytecode'],
    ...MODES[mode as keyof typeof MODES],
  },
}));
