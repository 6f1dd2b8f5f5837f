// Installs the package outside the checkout, from `npm pack` and from a git URL of HEAD, and runs the main job from each
// with a scripted model. It uses the npm registry, so it is a step of CI and no part of `npm test`.
import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { cp, mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { SCRIPTED_KEY, startScriptedProvider } from '../support/scripted-provider.ts';

const run = promisify(execFile);
const scratch = await mkdtemp(join(tmpdir(), 'timebox install-'));
const provider = await startScriptedProvider(({ messages, toolNames }) => {
  const result = messages.find(({ role }) => role === 'tool');
  if (result) return { text: `Found: ${result.text}` };
  const isResearch = toolNames.includes('search_documents');
  return {
    toolCalls: [
      isResearch
        ? { name: 'search_documents', input: { query: 'ferry' } }
        : { name: 'localTime', input: { timeZone: 'UTC' } },
    ],
  };
});

async function check(name: string, spec: string) {
  const cwd = join(scratch, name);
  const env = {
    ...process.env,
    TIMEBOX_HOME: join(cwd, 'home'),
    TIMEBOX_STORE: '',
    TEMPORAL_ADDRESS: '',
    OPENAI_BASE_URL: provider.url,
    OPENAI_API_KEY: SCRIPTED_KEY,
  };
  await mkdir(cwd);
  await writeFile(join(cwd, 'package.json'), '{ "type": "module" }');
  await writeFile(join(cwd, 'ferry.md'), 'The ferry leaves at noon.');
  await cp('examples/quick-start.ts', join(cwd, 'quick-start.mjs'));
  await run('npm', ['install', '--no-audit', '--no-fund', '--prefer-offline', spec], { cwd });

  const flags = ['--files', 'ferry.md', '--no-web', '--budget', '5m', '--model', 'openai:scripted'];
  const researched = await run(join(cwd, 'node_modules/.bin/timebox'), ['run', 'When?', ...flags], { cwd, env });
  assert.match(researched.stdout, /leaves at noon.*## Sources/s);
  assert.match((await run(process.execPath, ['quick-start.mjs'], { cwd, env })).stdout, /^Found: .*\d:\d\d/);
  const page = ['index.html', 'style.css', 'main.js'].map((file) => `dist/page/${file}`);
  await run('ls', page, { cwd: join(cwd, 'node_modules/timebox-agent') });
  console.log(`The package works from ${name}.`);
}

try {
  const packed = await run('npm', ['pack', '--silent', '--pack-destination', scratch]);
  await check('npm pack', join(scratch, packed.stdout.trim().split('\n').at(-1)!));
  await check('git', `git+${pathToFileURL(resolve('.')).href}`);
} finally {
  await provider.close();
  await rm(scratch, { recursive: true, force: true });
}
