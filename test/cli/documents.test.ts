import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { describeLeftOut } from '../../src/host/left-out-files.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startEmbeddingServer } from '../support/embedding-server.ts';
import type { ScriptedRequest, Turn } from '../support/scripted-provider.ts';

const KEY = 'a1b2c3d4e5f6a7b8c9d0';

/** Searches once, and answers with what it found. */
function searchFor(query: string, { messages }: ScriptedRequest): Turn {
  const result = messages.find(({ role }) => role === 'tool');
  return result ? { text: result.text } : { toolCalls: [{ name: 'search_documents', input: { query } }] };
}

async function writeShelf(cli: Awaited<ReturnType<typeof startCli>>) {
  await cli.write('shelf/a.md', 'The soup is hot.');
  await cli.write('shelf/b.md', 'The ferry leaves at noon.');
}

const vectorCount = async (home: string) => (await readdir(join(home, 'index/vectors')).catch(() => [])).length;

test('attach after a crash searches by meaning with the kept vectors, at the address that the run was given', async () => {
  const embedder = await startEmbeddingServer();
  let release = () => {};
  const killed = new Promise<void>((resolve) => (release = resolve));
  const cli = await startCli((request) => killed.then(() => searchFor('boat', request)));
  await writeShelf(cli);
  const flags = ['--files', 'shelf', '--embed', `openai-compatible:small@${embedder.url}`, '--method', 'loop'];
  const { child, ended } = cli.start(['run', 'When?', '--id', cli.id, ...flags, ...cli.modelFlags]);
  await cli.provider.waitForRequest();
  await expect.poll(() => vectorCount(cli.home), PATIENTLY).toBe(2);
  child.kill('SIGKILL');
  await ended;
  release();
  expect((await cli.run(['attach', cli.id])).stdout).toContain('The ferry leaves at noon.');
  expect(embedder.texts()).toEqual(['The soup is hot.', 'The ferry leaves at noon.', 'boat']);
});

test("a detached run has its own --embed, or the server's along with the server's files", async () => {
  const embedder = await startEmbeddingServer();
  const cli = await startCli((request) => searchFor('boat', request));
  await writeShelf(cli);
  const embed = (id: string) => ['--embed', `openai-compatible:${id}@${embedder.url}`];
  await cli.startService(['serve', '--files', 'shelf', ...embed('servers'), ...cli.modelFlags]);
  await expect.poll(() => vectorCount(cli.home), PATIENTLY).toBe(2);
  await cli.run(['run', 'When?', '--detach']);
  const asked = expect.objectContaining({ model: 'servers', texts: ['boat'] });
  await expect.poll(() => embedder.requests, PATIENTLY).toContainEqual(asked);
  await cli.run(['run', 'When?', '--detach', ...embed('own')]);
  await expect.poll(() => embedder.requests.map(({ model }) => model), PATIENTLY).toContain('own');
});

test('a run ends with its answer though the embedding provider fails, and one line sums up what was left out', async () => {
  const embedder = await startEmbeddingServer();
  embedder.fault = ({ key }) => (embedder.requests.length > 1 ? 'hang' : { status: 401, message: `Wrong key ${key}` });
  const cli = await startCli(async (request) => {
    await vi.waitUntil(() => embedder.requests.length > 1, PATIENTLY);
    return searchFor('ferry', request);
  });
  await writeShelf(cli);
  for (const name of ['photo.JPG', 'x.pdf', 'y.pdf']) await cli.write(`shelf/${name}`, name);
  const flags = ['--files', 'shelf', '--embed', `openai:small@${embedder.url}`, ...cli.modelFlags];
  const { code, stdout, stderr } = await cli.run(['run', 'When?', ...flags], { env: { OPENAI_API_KEY: KEY } });
  expect([code, stdout]).toEqual([0, expect.stringContaining('The ferry leaves at noon.')]);
  expect(stderr).toContain('The embedding model "small" failed (HTTP 401: Wrong key [redacted])');
  expect(stderr.match(/Left out.*/g)).toEqual([
    'Left out 2 files: shelf/x.pdf (it is not a valid PDF) and 1 more like it.',
  ]);
});

test.each([
  [['--embed', 'openai:small'], '--embed is for searching documents. Add --files PATH'],
  [['--files', '.', '--embed', 'anthropic:small'], 'with one of: openai, google, openai-compatible'],
  [['--files', '.', '--embed', 'google:small'], '--embed: There is no API key for google'],
])('the flags %j are refused with the fix', async (flags, message) => {
  const cli = await startCli();
  const { code, stderr } = await cli.run(['run', 'When?', ...flags, ...cli.modelFlags]);
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});

test.each([
  ['qwen3:4b', ['--agent', 'agent.ts'], 3],
  ['large', ['--agent', 'agent.ts'], 10],
  ['qwen3:4b', [], 3],
])('the model %s with the flags %j gets %i results', async (id, flags, count) => {
  const cli = await startCli((request) => searchFor('soup', request));
  for (let at = 0; at < 12; at++) await cli.write(`shelf/${at}.md`, 'Soup.');
  await cli.write('agent.ts', "export default { name: 'reader' };");
  const model = ['--model', `openai-compatible:${id}`, '--base-url', cli.provider.url];
  await cli.run(['run', 'What?', '--files', 'shelf', ...flags, ...model]);
  const result = cli.provider.requests.flatMap(({ messages }) => messages).find(({ role }) => role === 'tool');
  expect(result?.text.match(/\.md, page 1/g)).toHaveLength(count);
});

test('the line on left-out files stays short however many reasons there are, and is absent with no file', () => {
  const leftOut = Array.from({ length: 50 }, (_, at) => ({
    file: `/x/${at}.pdf`,
    reason: `fault\n${Math.min(at, 9)}`,
  }));
  expect(describeLeftOut(leftOut)).toBe(
    'Left out 50 files: /x/9.pdf (fault 9) and 40 more like it; /x/0.pdf (fault 0); /x/1.pdf (fault 1); ' +
      '/x/2.pdf (fault 2); 6 for other reasons.',
  );
  expect(describeLeftOut([])).toBeUndefined();
});
