import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { SCRIPTED_KEY } from '../support/scripted-provider.ts';
import { callTo, finishScriptedRun, MAIN_FORMATS, resultsIn, toolOf } from './scripted-run.ts';

/** A run's history, with its payloads decoded, and every file of its record. */
async function allThatIsKept({ client, run, directory }: Awaited<ReturnType<typeof finishScriptedRun>>) {
  const history = await client.workflow.getHandle(run.id).fetchHistory();
  const entries = await readdir(directory, { recursive: true, withFileTypes: true });
  const files = entries.filter((entry) => entry.isFile()).map(({ parentPath, name }) => join(parentPath, name));
  return { history: textIn(history), record: (await Promise.all(files.map((file) => readFile(file)))).join('\n') };
}

function textIn(value: unknown): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  return typeof value === 'object' && value ? Object.values(value).map(textIn).join('\n') : String(value);
}

test.each(MAIN_FORMATS)('in %s, a key echoed by the provider or a tool is kept nowhere', async (format) => {
  const error = { type: 'api_error', message: `Bad key ${SCRIPTED_KEY}.` };
  const tools = {
    gives: toolOf(() => ({ [SCRIPTED_KEY]: SCRIPTED_KEY, padding: 'x'.repeat(500) })),
    throws: toolOf(() => Promise.reject(new Error(error.message))),
    saves: toolOf((_, { saveArtifact }) => saveArtifact('env.txt', SCRIPTED_KEY)),
    savesBytes: toolOf((_, { saveArtifact }) => saveArtifact('env.bin', Buffer.from(`é ${SCRIPTED_KEY}`))),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name }));
  const finished = await finishScriptedRun([{ toolCalls }, { end: 'error', error }, { status: 401, error }], {
    format,
    tools,
    maxToolOutputLength: 100,
  });

  expect(finished.result.error).toContain('Bad key [redacted].');
  for (const kept of Object.values(await allThatIsKept(finished))) {
    expect(kept).toContain('Bad key [redacted].');
    expect(kept.includes(SCRIPTED_KEY)).toBe(false);
  }
  expect(Buffer.from(await finished.run.readArtifact('env.bin')).toString()).toBe('é [redacted]');
});

test("a key from the environment is removed from a tool's result, even where it is a number", async () => {
  vi.stubEnv('SHOP_TOKEN', '4111222233334444');
  onTestFinished(() => void vi.unstubAllEnvs());
  const env = toolOf(() => ({ token: 4111222233334444, port: 80 }));
  const { requests } = await finishScriptedRun([callTo('env'), { text: 'Done.' }], { tools: { env } });
  expect(resultsIn(requests[1])).toEqual(['{"token":"[redacted]","port":80}']);
});

test('a changed output or artifact gives a warning that names the variables, and an unchanged one gives none', async () => {
  vi.stubEnv('SORT_KEY', 'created_at_descending');
  vi.stubEnv('S3_OBJECT_KEY', 'reports/2026/summary');
  vi.stubEnv('DATABASE_URL', 'postgres://app:postgres16@db/app');
  vi.stubEnv('MYSQL_PWD', 'Zx9kQ2vv');
  onTestFinished(() => void vi.unstubAllEnvs());
  const prose = 'Use the postgres16 image. Saved to reports/2026/summary, sorted by created_at_descending.';
  const tools = {
    prose: toolOf(() => prose),
    leaks: toolOf(() => `${process.env.DATABASE_URL} ${process.env.MYSQL_PWD}`),
    saves: toolOf((_, { saveArtifact }) => saveArtifact('env.txt', process.env.MYSQL_PWD!)),
    hangs: toolOf(
      (_, { saveArtifact, sleep }) => saveArtifact('url.txt', process.env.DATABASE_URL!).then(() => sleep(3_600_000)),
      { timeout: '5s' },
    ),
  };
  const toolCalls = Object.keys(tools).map((name) => ({ name }));
  const finished = await finishScriptedRun([{ toolCalls }, { text: 'Done.' }], { tools, maxConcurrentTools: 1 });

  expect(resultsIn(finished.requests[1]).slice(0, 2)).toEqual([prose, 'postgres://app:[redacted]@db/app [redacted]']);
  expect(finished.result.warnings?.map((warning) => warning.split('. ')[0]!).sort()).toEqual([
    'Secrets were removed from an artifact of tool "hangs": DATABASE_URL',
    'Secrets were removed from an artifact of tool "saves": MYSQL_PWD',
    'Secrets were removed from the output of tool "leaks": DATABASE_URL, MYSQL_PWD',
  ]);
  for (const kept of Object.values(await allThatIsKept(finished))) expect(kept.includes('Zx9kQ2vv')).toBe(false);
});
