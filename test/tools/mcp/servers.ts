import { mkdtemp, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { onTestFinished } from 'vitest';
import type { Tool, ToolContext } from '../../../src/agent/agent.ts';
import { connectMcp } from '../../../src/tools/mcp/connect-mcp.ts';
import type { McpConfig } from '../../../src/tools/mcp/mcp-config.ts';

export function node(...args: string[]) {
  return { command: process.execPath, args };
}

export function official(name: 'everything' | 'filesystem', ...args: string[]) {
  return node(resolve(`node_modules/@modelcontextprotocol/server-${name}/dist/index.js`), ...args);
}

export function odd(...args: string[]) {
  return node(resolve('node_modules/jiti/lib/jiti-cli.mjs'), resolve('test/tools/mcp/odd-server-main.ts'), ...args);
}

export async function connect(mcpServers: McpConfig['mcpServers']) {
  const log: string[] = [];
  const connection = await connectMcp({ mcpServers }, { onLog: (line) => log.push(line) });
  onTestFinished(connection.close);
  return { ...connection, log };
}

/** What the model would read of a call. */
export async function call(tool: Tool | undefined, input: object = {}, context: Partial<ToolContext> = {}) {
  const unbounded = { abortSignal: new AbortController().signal, callRemainingMs: () => Infinity, reportProgress() {} };
  const output = await tool!.execute!(input, { ...unbounded, ...context } as ToolContext);
  return ((await tool!.toModelOutput!({ toolCallId: 'call', input, output })) as { value: any }).value;
}

export async function temporaryFolder() {
  const folder = await realpath(await mkdtemp(join(tmpdir(), 'timebox-mcp-')));
  onTestFinished(() => rm(folder, { recursive: true }));
  return folder;
}
