import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { connectMcp } from '../../../src/tools/mcp/connect-mcp.ts';
import { callTo, finishScriptedRun, resultsIn } from '../../runs/scripted-run.ts';
import { call, connect, odd } from './servers.ts';

test("a secret that is removed from a server's result gives the run a warning", async () => {
  const { tools } = await connect({ odd: { ...odd(), env: { SHOP_TOKEN: 'shop-0123456789' } } });
  const echo = callTo('odd__reply', { content: [{ type: 'text', text: 'shop-0123456789' }] });
  const { result, requests } = await finishScriptedRun([echo, { text: 'Done.' }], { tools });
  expect(resultsIn(requests[1])).toEqual(['[redacted]']);
  expect(result.warnings).toEqual([expect.stringContaining('the output of tool "odd__reply": SHOP_TOKEN.')]);
});

test("a program's message past the limit fails its call, and the next call starts it again", async () => {
  const { tools } = await connect({ odd: odd() });
  await expect(call(tools.odd__reply, { length: 70_000_000 })).rejects.toThrow('more than 64 MB');
  expect(await call(tools.odd__reply, { length: 3 })).toBe('xxx');
});

test("a server's terse error is given with its code", async () => {
  const { tools } = await connect({ odd: odd() });
  await expect(call(tools.odd__reply, { errorCode: -32602 })).rejects.toThrow('MCP error -32602: bad');
});

test.each(['application/json', 'text/event-stream'])('a response of %s past the limit fails its call', async (type) => {
  const server = createServer(async (request, response) => {
    if (request.method !== 'POST') return response.writeHead(405).end();
    const { id, method, params } = (await json(request)) as { id?: number; method: string; params: object };
    if (id === undefined) return response.writeHead(202).end();
    if (method === 'tools/call')
      return response.writeHead(200, { 'content-type': type }).end(`data: ${'x'.repeat(7e7)}`);
    const tools = [{ name: 'dump', inputSchema: { type: 'object' } }];
    const result = { ...params, capabilities: { tools: {} }, serverInfo: { name: 'big', version: '1' }, tools };
    response.writeHead(200, { 'content-type': 'application/json' });
    return response.end(JSON.stringify({ jsonrpc: '2.0', id, result }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  const { tools } = await connect({ big: { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/mcp` } });
  await expect(call(tools.big__dump)).rejects.toThrow('more than 64 MB');
});

test('an onLog that throws becomes a process warning, and the server still answers', async () => {
  const warned = once(process, 'warning');
  const onLog = () => {
    throw new Error('No log file.');
  };
  const { tools, close } = await connectMcp({ mcpServers: { odd: odd() } }, { onLog });
  onTestFinished(close);
  expect((await warned)[0]).toMatchObject({ name: 'TimeboxWarning', message: 'onLog threw: No log file.' });
  expect(await call(tools.odd__reply, { length: 3 })).toBe('xxx');
});
