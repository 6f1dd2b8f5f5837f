import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { MAIN, startCli } from '../support/cli.ts';

/** Each of these takes tens or hundreds of milliseconds to load. */
const SLOW = {
  schemas: /^(zod|@ai-sdk\/provider-utils)(\/|$)/,
  client: /^@temporalio\/client$/,
  worker: /^@temporalio\/worker$/,
  testServer: /^@temporalio\/testing$/,
  provider: /^@ai-sdk\/openai-compatible$/,
  otherProviders: /^@ai-sdk\/(openai|anthropic|google)$/,
  citations: /^(@lezer\/markdown|stopword)$/,
  html: /^markdown-it$/,
  typescript: /^jiti$/,
  s3: /^@aws-sdk\//,
  mcp: /^@modelcontextprotocol\//,
  exporters: /^@opentelemetry\/(?!api$)/,
  http: /^(hono|@hono\/node-server|undici)$/,
  formats: /^(mammoth|unpdf|hucre|jszip|jschardet|iconv-lite|papaparse|htmlparser2|@mdream\/js|fuse\.js)(\/|$)/,
  terminal: /^(log-update|cli-truncate)$/,
};

const asModule = (code: string) => `data:text/javascript,${encodeURIComponent(code)}`;
const HOOKS = asModule(`
  import { appendFileSync } from 'node:fs';
  export function resolve(specifier, context, next) {
    appendFileSync(process.env.IMPORTS_FILE, specifier + '\\n');
    return next(specifier, context);
  }`);
const LOG_IMPORTS = [
  '--import',
  asModule(`import { register } from 'node:module'; register(${JSON.stringify(HOOKS)});`),
];

/** Runs Node with these arguments, and returns the kinds of slow package that it imported. */
async function slowImports(cli: Awaited<ReturnType<typeof startCli>>, args: string[], cwd?: string) {
  const IMPORTS_FILE = join(cli.directory, `imports-${crypto.randomUUID()}`);
  const { code, stderr } = await cli.run(args, { script: LOG_IMPORTS, env: { IMPORTS_FILE }, cwd });
  expect({ code, stderr }).toMatchObject({ code: 0 });
  const imports = (await readFile(IMPORTS_FILE, 'utf8')).split('\n');
  return Object.entries(SLOW).flatMap(([kind, name]) => (imports.some((each) => name.test(each)) ? [kind] : []));
}

test.for([
  ['timebox-agent', ['schemas']],
  ['timebox-agent/tools', ['schemas']],
  ['timebox-agent/testing', ['schemas']],
  ['timebox-agent/worker', ['schemas']],
  ['timebox-agent/workflows', []],
  ['timebox-agent/research', ['schemas', 'citations', 'html']],
] as const)('of the slow packages, importing %s loads only %j', async ([entry, kinds]) => {
  const args = ['--input-type=module', '--eval', `import '${entry}';`];
  expect(await slowImports(await startCli(), args, process.cwd())).toEqual(kinds);
});

test('a command loads only the slow packages that it uses', async () => {
  const cli = await startCli([{ text: 'Done.' }]);
  const command = (...args: string[]) => slowImports(cli, [MAIN, ...args]);

  expect(await command('--help')).toEqual([]);
  expect(await command('run', 'Go', '--id', cli.id, ...cli.modelFlags)).toEqual([
    'schemas',
    'client',
    'worker',
    'provider',
    'citations',
  ]);
  expect(await command('status', cli.id)).toEqual(['client']);
  expect(await command('list', '--limit', '1')).toEqual(['client']);
});
