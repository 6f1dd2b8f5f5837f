import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import Papa from 'papaparse';
import type { ToolContext } from '../../src/agent/agent.ts';
import type { EmbeddingModel } from '../../src/models/embedding-model.ts';
import { indexDocuments, toolsOverIndex } from '../../src/tools/documents/document-tools.ts';

const DEPTH = 10;

interface Row {
  _id: string;
  title?: string;
  text: string;
}

/** For each query's id, the grade of each document that was judged. */
type Judgements = Map<string, Map<string, number>>;

/** The mean nDCG@10 of `search_documents` on a set in BEIR's layout, with each document as a Markdown file. */
export async function searchQuality(set: string, embed?: EmbeddingModel) {
  const judgements = readJudgements(set);
  const queries = readRows(set, 'queries.jsonl').filter(({ _id }) => judgements.has(_id));
  const corpus = readRows(set, 'corpus.jsonl');
  const scratch = mkdtempSync(join(tmpdir(), 'timebox-bench-'));
  const { TIMEBOX_HOME } = process.env;
  try {
    const ids = writeDocuments(join(scratch, 'documents'), corpus);
    process.env.TIMEBOX_HOME = join(scratch, 'home');
    const index = await openIndex(join(scratch, 'documents'), embed);
    let found: string[] = [];
    const tools = toolsOverIndex(index, { cite: async ({ location }) => `[${found.push(ids.get(location)!)}]` });
    const context = { abortSignal: new AbortController().signal } as ToolContext;
    let total = 0;
    for (const { _id, text } of queries) {
      found = [];
      await tools.search_documents.execute?.({ query: text }, context);
      total += ndcg([...new Set(found)], judgements.get(_id)!);
    }
    index.close();
    return { documents: corpus.length, queries: queries.length, ndcgAt10: Number((total / queries.length).toFixed(4)) };
  } finally {
    if (TIMEBOX_HOME === undefined) delete process.env.TIMEBOX_HOME;
    else process.env.TIMEBOX_HOME = TIMEBOX_HOME;
    rmSync(scratch, { recursive: true, force: true });
  }
}

/** Resolves once every passage has its vector, since until then a search would go by keywords. */
function openIndex(folder: string, embed: EmbeddingModel | undefined) {
  // An index keeps no process alive while nothing is asked of it.
  const keepAlive = setInterval(() => {}, 60_000);
  return new Promise<ReturnType<typeof indexDocuments>>((resolve) => {
    const index = indexDocuments([folder], {
      embed,
      onSkipped: (file, reason) => console.warn(`Left out ${file}: ${reason}`),
      onWarning: console.warn,
      onIndexingEnded: () => (!embed || index.hasFailed) && resolve(index),
      onEmbedded: () => resolve(index),
    });
  }).finally(() => clearInterval(keepAlive));
}

/** Returns each file's id. A file's name is searched too and an id may hold words, so the names are made of digests. */
function writeDocuments(folder: string, corpus: Row[]) {
  mkdirSync(folder);
  const ids = new Map<string, string>();
  for (const { _id, title, text } of corpus) {
    const name = `${createHash('sha256').update(_id).digest('hex').slice(0, 16)}.md`;
    writeFileSync(join(folder, name), title ? `# ${title}\n\n${text}` : text);
    ids.set(name, _id);
  }
  return ids;
}

/** As trec_eval computes it: a document gains its grade, divided by the logarithm of its rank. */
function ndcg(ranked: string[], grades: Map<string, number>) {
  const gain = (each: number[]) => each.slice(0, DEPTH).reduce((sum, grade, at) => sum + grade / Math.log2(at + 2), 0);
  return gain(ranked.map((id) => grades.get(id) ?? 0)) / gain([...grades.values()].toSorted((a, b) => b - a));
}

function readJudgements(set: string): Judgements {
  const table = readText(set, 'qrels/test.tsv', 'qrels.tsv', 'qrels/dev.tsv');
  const judgements: Judgements = new Map();
  // The row of column names has no grade, and so is passed over.
  for (const [query, document, grade] of Papa.parse<string[]>(table, { delimiter: '\t' }).data) {
    if (Number(grade) > 0) judgements.set(query!, (judgements.get(query!) ?? new Map()).set(document!, Number(grade)));
  }
  return judgements;
}

function readRows(set: string, name: string): Row[] {
  return readText(set, name)
    .split('\n')
    .filter((line) => line.trim() !== '')
    .map((line) => JSON.parse(line))
    .map((row) => ({ ...row, _id: String(row._id) }));
}

function readText(set: string, ...names: string[]) {
  const file = names.flatMap((name) => [join(set, name), join(set, `${name}.gz`)]).find((path) => existsSync(path));
  if (!file) throw new Error(`${set} has no ${names.join(' or ')}, gzipped or not. Give a folder in BEIR's layout.`);
  return (file.endsWith('.gz') ? gunzipSync(readFileSync(file)) : readFileSync(file)).toString();
}
