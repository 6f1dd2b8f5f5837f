import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { availableParallelism, loadavg } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Option, program } from 'commander';
import { wholeNumber } from '../support/whole-number.ts';
import { answeredOnTime, POLICIES, type AnsweredRow, type PolicyName } from './answered-on-time.ts';
import { indexingCosts } from './indexing-costs.ts';
import { installSize } from './install-size.ts';
import { firstRequest } from './first-request.ts';
import { agentForEachRun, LOADS, underLoad } from './many-runs.ts';
import { crash, cutoff, longRun, steps, stored } from './measures.ts';
import { cutLongRun, noServer, noWorker } from './outages.ts';
import { pageCosts } from './page-costs.ts';
import { plotAnswered } from './plot.ts';
import { listPage, statusWithNoWorker, streamedBytes } from './record-costs.ts';
import type { SubjectName } from './rig.ts';
import { searchQuality } from './search-quality.ts';

type Table = Record<string, () => Promise<object>>;

const DURABLE: SubjectName[] = ['Timebox', 'Temporal AI SDK', 'LangGraph'];
const AGENTS: SubjectName[] = [...DURABLE, 'AI SDK loop'];

function each<Name extends string>(names: Name[], measure: (name: Name) => Promise<object>): Table {
  return Object.fromEntries(names.map((name) => [name, () => measure(name)]));
}

async function searchByMeaning() {
  const peers = fileURLToPath(new URL('peers', import.meta.url));
  if (!existsSync(join(peers, 'node_modules/@huggingface/transformers'))) {
    console.error('Installing the peers.');
    execFileSync('npm', ['ci', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd: peers, stdio: ['ignore', 2, 2] });
  }
  const { miniLm } = await import(join(peers, 'minilm.ts'));
  return searchQuality(set!, await miniLm(vectors));
}

function withSet(measure: () => Promise<object>) {
  return async () => (set ? measure() : { skipped: "Give --set FOLDER, a set in BEIR's layout." });
}

const TABLES: Record<string, Table> = {
  'model-hangs': each([...AGENTS, 'Bare', 'Timebox, no disk'], (name) => cutoff(name, 'hang')),
  'deaf-tool': each(AGENTS, (name) => cutoff(name, 'deaf-tool')),
  'no-worker': each(['killed', 'paused', 'alive'], (fault) => noWorker(fault, { runs, command })),
  'no-server': each(['killed', 'paused'], (fault) => noServer(fault, { runs, command })),
  'long-run-cut': each(['worker alive', 'worker killed'], (row) => cutLongRun(row === 'worker alive', longSteps)),
  crash: each(DURABLE, crash),
  step: {
    'ms, tuned server': () => steps([...AGENTS, 'Bare', 'Timebox, no disk', 'Timebox, neither'], true),
    'ms, stock server': () => steps(['Timebox', 'Temporal AI SDK', 'Bare'], false),
  },
  stored: each([...DURABLE, 'LangGraph, delta channel'], stored),
  'long-run': { Timebox: longRun },
  'many-runs': each([...DURABLE, 'Bare', 'Timebox, no disk'], (name) => underLoad(name, LOADS['many-runs'], rate)),
  'past-the-limit': { Timebox: () => underLoad('Timebox', LOADS['past-the-limit'], rate) },
  'thousands-of-runs': { Timebox: () => underLoad('Timebox', LOADS['thousands-of-runs'], rate) },
  'agent-for-each-run': { Timebox: agentForEachRun },
  status: each(['open', 'completed'], statusWithNoWorker),
  streaming: { Timebox: streamedBytes },
  list: each(['current', 'released'], listPage),
  page: { Timebox: () => pageCosts(command) },
  'first-request': { Timebox: () => firstRequest(command) },
  install: each(['current', 'released'], installSize),
  documents: { Timebox: indexingCosts },
  search: { keywords: withSet(() => searchQuality(set!)), 'with all-MiniLM-L6-v2': withSet(searchByMeaning) },
  answered: each(Object.keys(POLICIES) as PolicyName[], (policy) => answeredOnTime(policy, { runs, timings })),
};

const { only, rows, runs, rate, longSteps, timings, plot, command, set, vectors } = program
  .name('npm run bench --')
  .description('Measures Timebox and its peers, one after another, against a scripted model.')
  .addOption(
    new Option('--only <tables...>', 'which tables').choices(Object.keys(TABLES)).default(Object.keys(TABLES), 'all'),
  )
  .option('--rows <text>', 'only the rows whose names hold this', '')
  .option('--runs <count>', 'the most runs in each row of "answered", "no-worker" and "no-server"', wholeNumber)
  .option('--rate <count>', 'the deadlines a second in the tables of many runs', wholeNumber)
  .option('--long-steps <count>', 'the steps before the cutoff in "long-run-cut"', wholeNumber, 2900)
  .option('--timings <file>', 'other recordings for "answered", as JSON lines')
  .option('--plot <file>', 'draw "answered" there, as SVG')
  .option('--command <file>', 'the build of the command to measure', 'dist/src/cli/main.js')
  .option('--set <folder>', `a set in BEIR's layout, gzipped or not, for "search"`)
  .option('--vectors <folder>', 'keep the vectors that "search" makes there, for the next time')
  .parse()
  .opts<{
    only: string[];
    rows: string;
    runs?: number;
    rate?: number;
    longSteps: number;
    timings?: string;
    plot?: string;
    command: string;
    set?: string;
    vectors?: string;
  }>();

for (const name of only) {
  console.log(`\n${name} (${availableParallelism()} cores, load ${loadavg()[0]!.toFixed(1)} before)`);
  const measured: [string, object][] = [];
  for (const [row, measure] of Object.entries(TABLES[name]!).filter(([label]) => label.includes(rows))) {
    measured.push([row, await measure()]);
    console.log(`  ${row.padEnd(34)}${JSON.stringify(measured.at(-1)![1])}`);
  }
  if (name === 'answered' && plot) await writeFile(plot, plotAnswered(measured as [string, AnsweredRow][]));
}
process.exit();
