import { execFileSync } from 'node:child_process';
import { lstatSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';

const RELEASE = '7351d1d';

const named = (...names: string[]) => names.map((name) => `[name="${name}"]`);
const scoped = (scope: string) => [`[name^="${scope}/"]`];
const withDependencies = (selectors: string[]) => selectors.flatMap((each) => [each, `${each} *`]);

/** Selectors for `npm query`. A package that several parts need counts for the first of them. */
const PARTS = {
  "Temporal's native core": named('@temporalio/core-bridge'),
  "Temporal's bundler": withDependencies(
    named('webpack', '@swc/core', 'swc-loader', 'source-map-loader', 'memfs', 'unionfs'),
  ),
  "the rest of Temporal's SDK": withDependencies(scoped('@temporalio')),
  'providers and zod': withDependencies(scoped('@ai-sdk')),
  OpenTelemetry: withDependencies(scoped('@opentelemetry')),
  S3: withDependencies(scoped('@aws-sdk')),
  MCP: withDependencies(scoped('@modelcontextprotocol')),
  'document formats': withDependencies(
    named('mammoth', 'unpdf', 'hucre', 'numfmt', 'jszip', 'fflate', 'papaparse', 'htmlparser2', '@mdream/js'),
  ),
  'text encodings': withDependencies(named('jschardet', 'iconv-lite', 'encoding-sniffer', '@exodus/bytes')),
  Timebox: named('timebox-agent'),
  others: ['[name]:not(:root)'],
};

/** What an install adds to an empty project: of this checkout, or of the first release with today's dependencies. */
export async function installSize(which: 'current' | 'released') {
  const project = mkdtempSync(join(tmpdir(), 'timebox-bench-'));
  const npm = (...args: string[]) => execFileSync('npm', args, { cwd: project, encoding: 'utf8', maxBuffer: 1e8 });
  try {
    writeFileSync(join(project, 'package.json'), '{}');
    const spec =
      which === 'current'
        ? `./${npm('pack', '--silent', process.cwd()).trim()}`
        : `git+${pathToFileURL(process.cwd()).href}#${RELEASE}`;
    npm('install', '--silent', '--no-audit', '--no-fund', spec);

    const counted = new Set<string>();
    const parts = Object.entries(PARTS).map(([part, selectors]) => {
      const found: { path: string }[] = JSON.parse(npm('query', selectors.join(', ')));
      const paths = found.map(({ path }) => path).filter((path) => !counted.has(path) && counted.add(path));
      return [part, sizeOf(paths)];
    });
    return { ...sizeOf([...counted]), parts: Object.fromEntries(parts) };
  } finally {
    rmSync(project, { recursive: true });
  }
}

/** `diskMB` is what `du` counts, in which each small file takes a whole block. */
function sizeOf(packages: string[]) {
  const entries = packages.flatMap((folder) =>
    ['.', ...readdirSync(folder, { recursive: true, encoding: 'utf8' })]
      .filter((name) => !name.startsWith('node_modules'))
      .map((name) => lstatSync(join(folder, name))),
  );
  const inMB = (bytes: number[]) => Math.round(bytes.reduce((sum, each) => sum + each, 0) / 1e5) / 10;
  return {
    packages: packages.length,
    filesMB: inMB(entries.map((entry) => (entry.isFile() ? entry.size : 0))),
    diskMB: inMB(entries.map(({ blocks }) => blocks * 512)),
  };
}
