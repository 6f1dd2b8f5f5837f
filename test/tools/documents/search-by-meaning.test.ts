import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createGoogleGenerativeAI } from '@ai-sdk/google';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAI as createOpenAI4 } from 'openai-4';
import { expect, onTestFinished, test, vi } from 'vitest';
import type { ToolContext } from '../../../src/agent/agent.ts';
import type { EmbeddingModel } from '../../../src/models/embedding-model.ts';
import { documentTools, indexDocuments, toolsOverIndex } from '../../../src/tools/documents/document-tools.ts';
import { startEmbeddingServer } from '../../support/embedding-server.ts';
import { call } from './call-tool.ts';
import { ownHome } from './own-home.ts';
import { temporaryFolder } from './temporary-folder.ts';

const KEY = 'a1b2c3d4e5f6a7b8c9d0';
const PATIENTLY = { timeout: 60_000 };
const FILES = { 'a.md': 'The soup is hot.', 'b.md': 'The ferry leaves at noon.', 'c.md': 'Train XK42 is late.' };
const BY_KEYWORDS = '[a.md, page 1]\nThe soup is hot.';

async function setUp(files: Record<string, string> = FILES) {
  const home = ownHome();
  const server = await startEmbeddingServer();
  const folder = temporaryFolder(files);
  const modelOf = (id = 'small') => createOpenAI({ baseURL: server.url, apiKey: KEY }).embeddingModel(id);

  function open(embed: EmbeddingModel = modelOf()) {
    const warnings: string[] = [];
    const onEmbedded = vi.fn<() => void>();
    const onWarning = (message: string) => void warnings.push(message);
    const index = indexDocuments([folder], { embed, onSkipped: onWarning, onWarning, onEmbedded });
    onTestFinished(() => index.close());
    const { search_documents } = toolsOverIndex(index);
    const context = { abortSignal: new AbortController().signal } as ToolContext;
    return {
      warnings,
      embedded: () => expect.poll(() => onEmbedded.mock.calls.length, PATIENTLY).toBeGreaterThan(0),
      search: async (query: string, leftMs = Infinity) =>
        search_documents.execute?.({ query }, { ...context, callRemainingMs: () => leftMs }),
    };
  }
  return { home, server, folder, modelOf, open };
}

test.each([
  ['OpenAI of ai 6', createOpenAI],
  ['OpenAI of ai 7', createOpenAI4],
  ['Google', createGoogleGenerativeAI],
])('with a model of %s, a document is found that shares no word with the question', async (_, create) => {
  const { server, folder } = await setUp();
  const embed = create({ baseURL: server.url, apiKey: KEY }).embeddingModel('small');
  const { search_documents } = documentTools([folder], { embed });
  await expect.poll(() => call(search_documents, { query: 'Which boat?' }), PATIENTLY).toMatch(/^\[b\.md, page 1\]/);
});

test('a rare word still finds its document, and meaning picks the passage of a page', async () => {
  const filler = `${'Nothing happened. '.repeat(25)}\n\n`;
  const { open, server } = await setUp({ ...FILES, 'b.md': `# Diary\n\n${filler}${filler}The ferry left. ${filler}` });
  const tools = open();
  await tools.embedded();
  expect(await tools.search('XK42')).toMatch(/^\[c\.md/);
  expect(await tools.search('boat')).toMatch(/^\[b\.md, page 1\]\nThe ferry left/);
  expect(server.texts()).toContainEqual(expect.stringMatching(/^Diary\nThe ferry left/));
});

test('vectors are kept by model, and only changed text is sent again', async () => {
  const { open, server, folder, modelOf } = await setUp();
  await open().embedded();
  server.requests = [];
  expect(await open().search('boat')).toMatch(/^\[b\.md/);
  expect(server.texts()).toEqual(['boat']);

  server.requests = [];
  renameSync(join(folder, 'b.md'), join(folder, 'd.md'));
  writeFileSync(join(folder, 'a.md'), 'Broth.');
  await open().embedded();
  expect(server.texts()).toEqual(['Broth.']);

  server.requests = [];
  await open(modelOf('large')).embedded();
  expect(server.texts()).toHaveLength(3);
});

test('kept vectors are made again if they are damaged, or the model now has other dimensions', async () => {
  const { open, server, home } = await setUp();
  await open().embedded();
  writeFileSync(home.kept('vectors')[0]!, 'not vectors');
  await open().embedded();
  expect(server.texts()).toHaveLength(4);
  server.padding = 5;
  const tools = open();
  await expect.poll(() => tools.search('boat'), PATIENTLY).toMatch(/^\[b\.md/);
});

test('keywords answer while the provider has not answered for the documents', async () => {
  const { open, server } = await setUp();
  server.fault = () => 'hang';
  const tools = open();
  await expect.poll(() => server.requests.length, PATIENTLY).toBe(1);
  expect(await tools.search('soup')).toBe(BY_KEYWORDS);
});

test.each([
  ['hangs', 'hang' as const, 'No answer came'],
  ['fails', { status: 503, message: 'Busy' }, 'HTTP 503: Busy'],
  ['gives no vector', { body: { data: [] } }, 'one vector of numbers for each text'],
])("keywords answer if a query's embedding %s, and the next search does not wait for it", async (_, fault, why) => {
  const { open, server } = await setUp();
  const tools = open();
  await tools.embedded();
  server.fault = () => fault;
  expect(await tools.search('soup', fault === 'hang' ? 1000 : Infinity)).toBe(BY_KEYWORDS);
  expect(await tools.search('hot soup')).toBe(BY_KEYWORDS);
  expect(server.texts()).not.toContain('hot soup');
  expect(tools.warnings).toEqual([expect.stringContaining(why)]);
});

test('a failing provider is warned of once without its key, and is used when it is back', async () => {
  const { open, server, home } = await setUp();
  server.fault = ({ key }) => ({ status: 401, message: `Wrong key ${key}` });
  const tools = open();
  await expect.poll(() => server.requests.length, PATIENTLY).toBeGreaterThan(1);
  expect(await tools.search('soup')).toBe(BY_KEYWORDS);
  server.fault = () => undefined;
  await tools.embedded();
  expect(await tools.search('boat')).toMatch(/^\[b\.md/);
  expect(tools.warnings).toEqual([expect.stringContaining('"small" failed (HTTP 401: Wrong key [redacted])')]);
  expect(home.holds(KEY)).toBe(false);
});

test('a server that takes few texts at once is sent fewer', async () => {
  const { open, server } = await setUp();
  server.fault = ({ texts }) => (texts.length > 2 ? { status: 413, message: 'Too many' } : undefined);
  await open().embedded();
  expect(server.requests.map(({ texts }) => texts.length)).toEqual([3, 2, 1]);
});

test("a document's secrets are not sent, and an empty document is neither sent nor found", async () => {
  const { open, server } = await setUp({ 'a.md': 'Use postgres://app:Zq81xkw7Lp@db/app.', 'empty.md': '' });
  const tools = open();
  await tools.embedded();
  expect(server.texts()).toEqual(['Use postgres://app:[redacted]@db/app.']);
  expect(await tools.search('boat')).toBe('[a.md, page 1]\nUse postgres://app:[redacted]@db/app.');
});
