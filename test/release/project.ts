import { cp, mkdir, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, inject } from 'vitest';
import { startCli } from '../support/cli.ts';
import { SCRIPTED_KEY, type Script } from '../support/scripted-provider.ts';

export const RELEASE = inject('release');
export const PRESENT = join(import.meta.dirname, '../..');

export function skipWithoutRelease() {
  beforeEach(({ skip }) => skip(RELEASE === '', 'The release is not in the git history.'));
}

/** What a user's program imports, or the compiler reads, beside Timebox itself. */
const DEPENDENCIES = ['@ai-sdk', '@temporalio', '@types', 'zod'];
const TSC = join(PRESENT, 'node_modules/typescript/bin/tsc');
const COMPILER_OPTIONS = {
  strict: true,
  target: 'es2023',
  lib: ['es2024', 'esnext.disposable'],
  module: 'nodenext',
  types: ['node'],
  skipLibCheck: true,
  noErrorTruncation: true,
  rewriteRelativeImportExtensions: true,
};

export type Project = Awaited<ReturnType<typeof startProject>>;

/**
 * A user's folder, with the files of `programs/`, the release installed and a home of its own. OpenAI's provider is aimed
 * at a scripted one. It all ends with the test.
 */
export async function startProject(script: Script = []) {
  const cli = await startCli(script, { localServer: true });
  const { directory } = cli;
  const modules = join(directory, 'node_modules');
  const ownEnv = { OPENAI_BASE_URL: cli.provider.url, OPENAI_API_KEY: SCRIPTED_KEY };
  let installed = RELEASE;

  async function install(version: string) {
    installed = version;
    await rm(modules, { recursive: true, force: true });
    await mkdir(modules);
    await symlink(version, join(modules, 'timebox-agent'));
    for (const name of DEPENDENCIES) await symlink(join(version, 'node_modules', name), join(modules, name));
  }

  const node = (args: string[], env?: NodeJS.ProcessEnv) => cli.start(args, { script: [], env: { ...ownEnv, ...env } });
  const command = () => join(installed, 'dist/src/cli/main.js');

  /** Waits for a program, which must succeed, and returns its stdout. */
  async function outputOf(args: string[], env?: NodeJS.ProcessEnv) {
    const { code, stdout, stderr } = await node(args, env).ended;
    if (code !== 0) throw new Error(`${args.join(' ')} exited with ${code}.\n${stdout}\n${stderr}`);
    return stdout;
  }

  await cp(join(import.meta.dirname, 'programs'), directory, { recursive: true });
  await cli.write('package.json', '{ "type": "module" }');
  await install(RELEASE);

  return {
    directory,
    home: cli.home,
    provider: cli.provider,
    taskQueue: cli.taskQueue,
    write: cli.write,
    node,
    outputOf,
    upgrade: () => install(PRESENT),
    /** Starts the installed version's command. */
    start: (...args: string[]) => node([command(), ...args]),
    timebox: (...args: string[]) => outputOf([command(), ...args]),
    serve: (args: string[], env?: NodeJS.ProcessEnv) =>
      cli.startService(['serve', ...args], { script: [command()], env: { ...ownEnv, ...env } }),
    /** Checks files against the installed version's declarations, and writes their JavaScript beside them. */
    async compile(...files: string[]) {
      await cli.write('tsconfig.json', JSON.stringify({ compilerOptions: COMPILER_OPTIONS, files }));
      await outputOf([TSC]);
    },
  };
}
