// A script: has the SDK download the Temporal CLI into the working directory.
//
// It runs in a process of its own because the SDK would otherwise create the caller's Runtime before the caller could
// configure it, and write to the caller's stdout.
import { readdirSync } from 'node:fs';
import { TestWorkflowEnvironment } from '@temporalio/testing';
import { failureReason } from './failure-reason.ts';

try {
  // The SDK downloads only on the way to starting a server. With `--help` none starts, so this call always throws.
  await TestWorkflowEnvironment.createLocal({
    server: {
      executable: { type: 'cached-download', downloadDir: process.cwd() },
      extraArgs: ['--help'],
      startupTimeout: 500,
    },
  });
} catch (error) {
  const downloaded = readdirSync('.').some((name) => !name.endsWith('.downloading'));
  if (!downloaded) console.error(`error: ${failureReason(error)}`);
  process.exit(downloaded ? 0 : 1);
}
