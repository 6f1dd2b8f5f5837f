import { writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, expect, test, vi } from 'vitest';
import { readMcpConfig } from '../../../src/tools/mcp/mcp-config.ts';
import { temporaryFolder } from './servers.ts';

afterEach(() => void vi.unstubAllEnvs());

async function saved(content: string | Buffer) {
  const path = join(await temporaryFolder(), 'mcp.json');
  await writeFile(path, content);
  return path;
}

test.each(['utf8', 'utf16le'] as const)('a file is read as people save it, in %s', async (encoding) => {
  vi.stubEnv('SHOP_TOKEN', 'a"b$&');
  const text = `\uFEFF{ // Mine.\r\n "mcpServers": {
    "files": { "command": "npx", "args": ["~/notes", 80,], "env": { "A": "\${UNSET_HERE:-b}" }, "cwd": "sub", "autoApprove": [] },
    "shop": { "type": "streamable-http", "url": "http://127.0.0.1/mcp", "headers": { "Key": "\${env:SHOP_TOKEN}" } },
    "off": { "disabled": true, "command": "\${UNSET_HERE}" },
  } }`;
  const path = await saved(Buffer.from(text, encoding));
  expect((await readMcpConfig(path)).mcpServers).toEqual({
    files: { command: 'npx', args: [`${homedir()}/notes`, '80'], env: { A: 'b' }, cwd: join(dirname(path), 'sub') },
    shop: { type: 'streamable-http', url: 'http://127.0.0.1/mcp', headers: { Key: 'a"b$&' } },
  });
});

test('a file saved in a Windows code page keeps its accents', async () => {
  const path = await saved(Buffer.from('{ "mcpServers": { "a": { "command": "café" } } }', 'latin1'));
  expect(await readMcpConfig(path)).toEqual({ mcpServers: { a: { command: 'café' } } });
});

test("VS Code's list of servers is read too", async () => {
  const path = await saved('{ "servers": { "a": { "command": "a" } } }');
  expect(await readMcpConfig(path)).toEqual({ mcpServers: { a: { command: 'a' } } });
});

const withServer = (entry: unknown) => JSON.stringify({ mcpServers: { a: entry } });

test.each([
  ['', 'value expected on line 1'],
  ['{\n"a": 1\n"b": 2 }', 'comma expected on line 3'],
  ['null', 'must have the form'],
  [withServer(null), 'server "a": give either "command" or "url"'],
  [withServer({ command: 'a', args: '-y b' }), '"args" must be a list'],
  [withServer({ command: '${UNSET_HERE}' }), 'the variable UNSET_HERE is not set'],
  [withServer({ command: '${input:key}' }), 'only an editor can ask'],
  [withServer({ url: 'localhost:80' }), 'must start with http://'],
  [withServer({ url: 'nonsense' }), 'must start with http://'],
  [withServer({ url: 'http://me:hidden@127.0.0.1' }), 'must hold no login'],
  [withServer({ url: 'http://127.0.0.1', type: 'sse' }), 'SSE transport is not supported'],
  [withServer({ url: 'http://127.0.0.1', headers: { Key: 'hidden\nx' } }), '"headers.Key" must be one line'],
])('the file %j gets one line that names it and says: %s', async (content, fault) => {
  const path = await saved(content);
  const error = await readMcpConfig(path).catch((error) => error);
  expect(error).toMatchObject({ code: 'invalid_input', message: expect.stringContaining(fault) });
  expect(error.message).toContain(path);
  expect(error.message).not.toMatch(/\n|hidden/);
});

test('a missing file and a folder are named as such', async () => {
  const folder = await temporaryFolder();
  await expect(readMcpConfig(join(folder, 'none.json'))).rejects.toThrow('there is no such file');
  await expect(readMcpConfig(folder)).rejects.toThrow('it is a folder');
});
