import { join } from 'node:path';
import which from 'which';
import { cachedInstall } from '../../src/home/cached-install.ts';
import { cacheDirectory } from '../../src/home/directories.ts';
import { runProgram } from '../../src/local-server/run-program.ts';

/** A program from a conda-forge package, which is fetched once into the user's cache. It needs `micromamba`. */
export async function fromCondaForge(spec: string, program: string) {
  const target = join(cacheDirectory(), 'test-programs', spec.replaceAll(/\W/g, '-'));
  await cachedInstall(target, async (directory) => {
    const [root, prefix] = [join(directory, 'root'), join(directory, 'env')];
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await runProgram('micromamba', [
      'create',
      '--yes',
      '--quiet',
      '--root-prefix',
      root,
      '--prefix',
      prefix,
      ...channel,
      spec,
    ]);
    return prefix;
  });
  return join(target, 'bin', program);
}

export async function findWeed() {
  return (await which('weed', { nothrow: true })) ?? fromCondaForge('seaweedfs', 'weed');
}

export async function findChromium() {
  return Promise.any(['chromium', 'chromium-browser', 'google-chrome'].map((name) => which(name)));
}
