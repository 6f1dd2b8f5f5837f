// Installs the package in each way that the docs give, each from a new clone of HEAD, and uses it as they do, with a
// scripted model. It uses the npm registry, so it is a step of CI and no part of `npm test`. Name ways to try only those.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, readdir, readFile, realpath, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { startDevServer } from '../support/dev-server.ts';
import { SCRIPTED_KEY, startScriptedProvider } from '../support/scripted-provider.ts';

const { dependencies, devDependencies } = JSON.parse(await readFile('package.json', 'utf8'));
const versions: Record<string, string> = { ...dependencies, ...devDependencies };
const atOurVersions = (...names: string[]) => names.map((name) => `${name}@${versions[name]}`);

const AGENT_FILE = `
import { defineAgent } from 'timebox-agent';
import { z } from 'zod';

const localTime = { inputSchema: z.object({ timeZone: z.string() }), execute: () => '12:00' };
export default defineAgent({ name: 'clock', tools: { localTime } });
`;
const TSCONFIG = {
  compilerOptions: { strict: true, module: 'nodenext', target: 'es2023', types: ['node'], noEmit: true },
  include: ['typed'],
};

/** A user's project: a folder, and commands that run in it. */
interface Project {
  folder: string;
  clone: string;
  run(this: void, program: string, ...args: string[]): Promise<string>;
  install(this: void, ...args: string[]): Promise<string>;
}

const WAYS: Record<string, (project: Project) => Promise<void>> = {
  // npm links a folder, so the project has a second copy of each package that it shares with Timebox.
  async path(project) {
    await project.install(project.clone, ...atOurVersions('zod', '@ai-sdk/openai'));
    await useAsDependency(project);
    await project.install(...atOurVersions('@temporalio/client', '@temporalio/worker', '@temporalio/workflow'));
    await useInOwnWorker(project);
    await compileExamples(project);
  },
  async global(project) {
    await project.install('--global', '--prefix', 'global prefix', project.clone);
    await project.install(...atOurVersions('zod'));
    await useCommand(project, join(project.folder, 'global prefix/bin/timebox'));
  },
  async git(project) {
    await project.install(`git+${pathToFileURL(project.clone).href}`);
    await useAsDependency(project);
  },
  async pack(project) {
    const tarball = await project.run('npm', 'pack', '--silent', project.clone);
    await project.install(`./${tarball.trim()}`);
    await rm(project.clone, { recursive: true });
    await useAsDependency(project);
    await compileExamples(project);
  },
};

async function useCommand({ folder, run }: Project, timebox: string) {
  const flags = ['--budget', '5m', '--model', 'openai:scripted'];
  await writeFile(join(folder, 'ferry.md'), 'The ferry leaves at noon.');
  const report = await run(timebox, 'run', 'When?', '--files', 'ferry.md', '--no-web', ...flags);
  assert.match(report, /leaves at noon.*## Sources/s);

  for (const file of ['agent.ts', 'agent.mjs']) {
    await writeFile(join(folder, file), AGENT_FILE);
    assert.match(await run(timebox, 'run', 'When?', '--agent', file, ...flags), /^Found: .*12:00/);
  }
  const page = await readdir(join(await realpath(timebox), '../../../page'));
  assert.deepEqual(page.sort(), ['index.html', 'main.js', 'style.css']);
}

async function useAsDependency(project: Project) {
  await useCommand(project, join(project.folder, 'node_modules/.bin/timebox'));
  await cp('examples/quick-start.ts', join(project.folder, 'quick-start.mjs'));
  assert.match(await project.run(process.execPath, 'quick-start.mjs'), /^Found: .*\d:\d\d/);
}

async function useInOwnWorker({ folder, run, install }: Project) {
  await install(...atOurVersions('jiti'));
  await cp('examples/host', join(folder, 'host'), { recursive: true });
  const server = await startDevServer();
  const worker = run('env', `TEMPORAL_ADDRESS=${server.address}`, 'node_modules/.bin/jiti', 'host/worker.ts');
  assert.match(await worker.finally(() => server.stop()), /^Paged billing\.$/m);
}

/** With no `skipLibCheck`, so that a mistake in the package's own declarations shows too. */
async function compileExamples({ folder, run, install }: Project) {
  await install(...atOurVersions('typescript', '@types/node', 'ai', 'hono', '@hono/node-server'));
  for (const name of ['quick-start.ts', 'skipped-time.ts', 'phases.ts', 'batch.ts', 'chat-route.ts', 'host']) {
    await cp(join('examples', name), join(folder, 'typed', name), { recursive: true });
  }
  const entries = ['', '/tools', '/research', '/testing', '/worker', '/workflows'];
  await writeFile(join(folder, 'typed/entries.ts'), entries.map((each) => `import 'timebox-agent${each}';`).join('\n'));
  await writeFile(join(folder, 'tsconfig.json'), JSON.stringify(TSCONFIG));
  await run('node_modules/.bin/tsc');
}

async function newProject(name: string): Promise<Project> {
  const [folder, clone] = [join(scratch, name, 'my project'), join(scratch, name, 'fresh clone')];
  await mkdir(folder, { recursive: true });
  await writeFile(join(folder, 'package.json'), '{ "type": "module" }');
  // Under `npx`, the PATH has this checkout's tsc, which would hide that a clone has none.
  const PATH = process.env.PATH!.replaceAll(/[^:]*node_modules\/\.bin:/g, '');
  const env = {
    ...Object.fromEntries(Object.entries(process.env).filter(([key]) => !/^(npm_|TIMEBOX_|TEMPORAL_)/.test(key))),
    PATH,
    TIMEBOX_HOME: join(folder, 'home'),
    OPENAI_BASE_URL: provider.url,
    OPENAI_API_KEY: SCRIPTED_KEY,
  };
  const run: Project['run'] = async (program, ...args) =>
    (await promisify(execFile)(program, args, { cwd: folder, env, timeout: 10 * 60_000 })).stdout;
  await run('git', 'clone', '--quiet', process.cwd(), clone);
  const install: Project['install'] = (...args) =>
    run('npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', ...args);
  return { folder, clone, run, install };
}

const ways = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(WAYS);
for (const name of ways) assert(name in WAYS, `The ways are ${Object.keys(WAYS).join(', ')}.`);

const scratch = await mkdtemp(join(tmpdir(), 'timebox-install-'));
const provider = await startScriptedProvider(({ messages, toolNames }) => {
  const result = messages.find(({ role }) => role === 'tool');
  if (result) return { text: `Found: ${result.text}` };
  if (toolNames.includes('localTime')) return { toolCalls: [{ name: 'localTime', input: { timeZone: 'UTC' } }] };
  if (toolNames.includes('search_documents')) {
    return { toolCalls: [{ name: 'search_documents', input: { query: 'ferry' } }] };
  }
  return { text: '{"team":"billing"}' };
});

try {
  for (const name of ways) {
    await WAYS[name]!(await newProject(name));
    await rm(join(scratch, name), { recursive: true });
    console.log(`The package works when installed by ${name}.`);
  }
} finally {
  await provider.close();
  await rm(scratch, { recursive: true, force: true });
}
