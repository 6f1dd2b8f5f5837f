import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { cachedInstall } from '../../src/home/cached-install.ts';
import { cacheDirectory } from '../../src/home/directories.ts';
import { runProgram } from '../../src/local-server/run-program.ts';

declare module 'vitest' {
  interface ProvidedContext {
    /** The folder of the built release, or empty where its commit could not be had. */
    release: string;
  }
}

/** The commit of the first release, whose programs and stored runs must go on working. */
const RELEASE = '7351d1d';

export default async function setup(project: TestProject) {
  const isInHistory = await runProgram('git', ['cat-file', '-e', `${RELEASE}^{commit}`]).then(
    () => true,
    () => false,
  );
  if (!isInHistory) {
    const reason = `Commit ${RELEASE} is not in this folder's git history. Use a whole clone, or run git fetch --unshallow.`;
    if (process.env.CI === 'true') throw new Error(`The release's tests cannot run. ${reason}`);
    console.warn(`\nWARNING: the release's tests are skipped. ${reason}\n`);
  }
  project.provide('release', isInHistory ? await buildRelease() : '');
}

/** It is built once, from its own lock file, and kept in the user's cache. */
function buildRelease() {
  const name = [RELEASE, process.platform, process.arch].join('-');
  return cachedInstall(join(cacheDirectory(), 'test-releases', name), async (directory) => {
    const [archive, cwd] = [join(directory, 'source.tar'), join(directory, 'source')];
    await runProgram('git', ['archive', '--output', archive, RELEASE]);
    await mkdir(cwd);
    await runProgram('tar', ['-xf', archive], { cwd });
    await runProgram('npm', ['ci', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd });
    await runProgram('npm', ['run', 'build'], { cwd });
    await runProgram('npm', ['prune', '--omit=dev', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd });
    return cwd;
  });
}
