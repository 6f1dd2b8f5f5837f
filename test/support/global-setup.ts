import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import which from 'which';
import { rootMessage } from '../../src/core/text.ts';
import { fetchTimeSkippingServer } from '../../src/testing/test-server.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { startDevServer } from './dev-server.ts';
import { findChromium, findWeed } from './programs.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** A dev server for the tests that do not kill theirs. Each test has its own task queue and store. */
    temporalAddress: string;
    canSkipTime: boolean;
    /** Programs' paths, each empty if it could not be had. */
    programs: Record<'weed' | 'chromium' | 'tmux', string>;
  }
}

/** Each test makes a task queue, and the server would load and keep up four partitions of it. */
const ONE_PARTITION = ['matching.numTaskqueueReadPartitions=1', 'matching.numTaskqueueWritePartitions=1'];

export default async function setup(project: TestProject) {
  const [testServer, weed, chromium, tmux] = await Promise.all([
    optional(
      'time-skipping',
      fetchTimeSkippingServer().then(() => 'found'),
    ),
    optional('S3', findWeed(), 'Install SeaweedFS or micromamba.'),
    optional('browser', findChromium(), 'Install Chromium.'),
    optional('terminal', which('tmux'), 'Install tmux.'),
  ]);
  project.provide('canSkipTime', testServer !== '');
  project.provide('programs', { weed, chromium, tmux });
  const [server] = await Promise.all([startDevServer({ dynamicConfig: ONE_PARTITION }), workflowBundle()]);
  project.provide('temporalAddress', server.address);
  // Document tools keep their index in the home, and the tests' processes inherit this one in place of the developer's.
  const home = await mkdtemp(join(tmpdir(), 'timebox-home-'));
  process.env.TIMEBOX_HOME = home;
  return async () => {
    await server.stop();
    await rm(home, { recursive: true, force: true });
  };
}

/** In CI nothing is optional. */
async function optional(tests: string, finding: Promise<string>, fix?: string) {
  try {
    return await finding;
  } catch (error) {
    const reason = fix ?? rootMessage(error);
    if (process.env.CI === 'true') throw new Error(`The ${tests} tests cannot run. ${reason}`, { cause: error });
    console.warn(`\nWARNING: the ${tests} tests are skipped. ${reason}\n`);
    return '';
  }
}
