import { createHash } from 'node:crypto';
import { readdir, readFile, writeFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { bundleWorkflowCode, DefaultLogger, type WorkflowBundle } from '@temporalio/worker';
import { cachedInstall } from '../home/cached-install.ts';
import { cacheDirectory } from '../home/directories.ts';

const require = createRequire(import.meta.url);
const BUNDLED_FOLDERS = ['workflows', 'src/core', 'src/contract'];

let bundle: Promise<WorkflowBundle> | undefined;

/** The workflows' bundle. It is tied to the SDK's exact version, so it is built at first use and then cached. */
export function workflowBundle(): Promise<WorkflowBundle> {
  return (bundle ??= load());
}

async function load(): Promise<WorkflowBundle> {
  const entry = process.env.TEMPORAL_DEBUG ? 'index' : 'own-bundle';
  const workflowsPath = require.resolve(`#dist/workflows/${entry}.js`);
  const target = join(cacheDirectory(), 'bundles', `${entry}-${await fingerprint(dirname(dirname(workflowsPath)))}.js`);
  const codePath = await cachedInstall(target, async (directory) => {
    const { code } = await bundleWorkflowCode({
      workflowsPath,
      preloadModules: [workflowsPath],
      logger: new DefaultLogger('ERROR'),
    });
    await writeFile(join(directory, 'bundle.js'), entry === 'index' ? code : withEmptySourceMap(code), { flush: true });
    return join(directory, 'bundle.js');
  });
  return { code: await readFile(codePath, 'utf8') };
}

/**
 * The source map is two thirds of the bundle, and each worker decodes it and encodes it again as it starts. It is of no use
 * to `own-bundle`, whose errors have no stacks. The SDK refuses a bundle with no map at all.
 */
function withEmptySourceMap(code: string): string {
  const map = { version: 3, file: 'workflow-bundle.js', sources: [], names: [], mappings: '' };
  const comment = '//# sourceMappingURL=data:';
  return `${code.slice(0, code.lastIndexOf(comment))}${comment}application/json;base64,${btoa(JSON.stringify(map))}`;
}

async function fingerprint(dist: string): Promise<string> {
  const hash = createHash('sha256').update(require('@temporalio/worker/package.json').version);
  for (const folder of BUNDLED_FOLDERS) {
    const names = (await readdir(join(dist, folder))).filter((name) => name.endsWith('.js')).sort();
    for (const code of await Promise.all(names.map((name) => readFile(join(dist, folder, name))))) hash.update(code);
  }
  return hash.digest('hex').slice(0, 32);
}
