// A user's unit tests. They build by hand what a run would give, with only the fields that the first release had.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { AgentDeadlineExceededError, AgentRunError, defineAgent, defineTool, startTimebox } from 'timebox-agent';
import type { Agent, ArtifactReader, RunHandle, RunResult, RunStatus, Store, Tool, ToolContext } from 'timebox-agent';
import { researchAgent } from 'timebox-agent/research';
import { scriptedModel } from 'timebox-agent/testing';
import { documentTools, webTools, type Cite } from 'timebox-agent/tools';
import { z } from 'zod';

const files = new Map<string, Uint8Array>();
const artifacts: ArtifactReader = { list: async () => [...files.keys()], read: async (name) => files.get(name) };
const abortSignal = new AbortController().signal;
const sleep = async () => {};

const context: ToolContext = {
  abortSignal,
  toolCallId: 'call-1',
  messages: [],
  context: undefined,
  idempotencyKey: 'abcdef0123456789',
  remainingMs: () => 60_000,
  callRemainingMs: () => 60_000,
  sleep,
  reportProgress() {},
  saveArtifact: async (name, data) => void files.set(name, Buffer.from(data)),
};

const result: RunResult = {
  runId: 'run-1',
  agent: 'greeter',
  status: 'completed',
  reason: null,
  error: null,
  output: 'At noon.',
  forced: false,
  partial: null,
  startedAt: '2030-01-01T00:00:00.000Z',
  deadline: null,
  endedAt: '2030-01-01T00:01:00.000Z',
  remainingMs: null,
  reserveMs: 0,
  time: { modelMs: 60_000, toolsMs: 0, childrenMs: 0, approvalsMs: 0, backoffMs: 0, workerMs: 0 },
  cutStage: null,
  steps: 1,
  usage: { inputTokens: 1, outputTokens: 1, totalTokens: 2 },
  toolCalls: [{ id: '1.1', name: 'greet', state: 'succeeded' }],
  approvals: [],
};

// Their own tools, through each type by which a test can hold one.
const greet = defineTool({
  inputSchema: z.object({ name: z.string() }),
  execute: ({ name }, { remainingMs }) => `Hello, ${name}: ${remainingMs()}`,
});
const wrapped: Tool = {
  inputSchema: greet.inputSchema,
  execute: (input, { sleep: _, ...rest }: ToolContext) => greet.execute!(input as { name: string }, { ...rest, sleep }),
};
const call = async (tool: Tool | undefined, input: object) => tool!.execute!(input, { ...context });
const ended: unknown[] = [];
const model = scriptedModel(() => ({ text: 'Hello.' }));
const agent = defineAgent({
  name: 'greeter',
  model: ({ step }) => (ended.push(step), model),
  instructions: async (run) => `You have ${(await run.artifacts.list()).length} files.`,
  tools: { greet, wrapped },
  report: (run) => `Report: ${run.result.output}`,
  onComplete: (run) => ended.push(run.result.output),
  cleanup: (run) => ended.push(run.result.status),
});
const given: Parameters<NonNullable<Tool['execute']>>[1] = context;
assert.equal(greet.execute!({ name: 'Ada' }, context), 'Hello, Ada: 60000');
assert.equal(greet.execute!.call(greet, { name: 'Ada' }, given), 'Hello, Ada: 60000');
assert.equal(await call(agent.tools!.wrapped, { name: 'Ada' }), 'Hello, Ada: 60000');

// Their agent's callbacks.
const reported: Parameters<NonNullable<Agent['report']>>[0] = { result, artifacts };
const hookContext = { result, abortSignal, sleep, transcript: async () => [] };
assert(typeof agent.instructions === 'function' && typeof agent.model === 'function');
assert.equal(await agent.instructions({ artifacts }), 'You have 0 files.');
assert.equal(agent.model({ step: 1, remainingMs: 1000, isLastTurn: false }), model);
assert.equal(await agent.report!(reported), 'Report: At noon.');
agent.onComplete!(hookContext);
agent.cleanup!(hookContext);
assert.deepEqual(ended, [1, 'At noon.', 'completed']);

// Stand-ins for a run, and its errors.
const running: RunStatus = { ...result, status: 'running', endedAt: null };
const handle: Pick<RunHandle, 'status' | 'result'> = { status: async () => running, result: async () => result };
assert.equal((await handle.result()).steps, (await handle.status()).steps);
const cut: RunResult = { ...result, status: 'interrupted', reason: 'max_wall_clock_exceeded', output: null };
assert.equal(new AgentRunError(cut, 'Cut.').code, 'max_wall_clock_exceeded');
assert.equal(new AgentDeadlineExceededError(cut, 'Cut.').name, 'TimeoutError');

// The built-in tools.
await writeFile('ferry.md', 'The ferry leaves at noon.');
const cite: Cite = async ({ location }, { toolCallId }) => `${toolCallId} ${location}`;
assert.equal(await cite({ location: 'here', text: '', isExcerpt: false }, context), 'call-1 here');
const documents = documentTools(['ferry.md'], { cite });
assert.match(String(await call(documents.search_documents, { query: 'ferry' })), /call-1.*leaves at noon/s);
assert.match(String(await call(documents.read_document, { name: 'ferry.md', page: 1 })), /leaves at noon/);

const site = createServer((_, response) => response.setHeader('content-type', 'text/plain').end('Tides turn at six.'));
await once(site.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${(site.address() as AddressInfo).port}/`;
assert.match(String(await call(webTools({ allowHosts: ['127.0.0.1'] }).read_page, { url, page: 1 })), /turn at six/);
site.close().closeAllConnections();

// The built-in agent.
const research = researchAgent({ files: ['ferry.md'], method: 'loop' });
const [label] = /\[S[\da-f]+\]/.exec(String(await call(research.tools!.search_documents, { query: 'ferry' })))!;
await call(research.tools!.save_finding, { finding: `It leaves at noon. ${label}` });
const answered = { ...result, output: `The ferry leaves at noon. ${label}` };
assert.match(await research.report!({ result: answered, artifacts }), /leaves at noon.*## Sources.*ferry\.md/s);
assert.match(await research.report!({ result: cut, artifacts }), /Partial report.*It leaves at noon/s);

// A store of their own, under a whole run.
const stored = new Map<string, Uint8Array>();
const under = (folder: string) => [...stored.keys()].filter((key) => key.startsWith(`${folder}/`));
const store: Store = {
  location: 'memory',
  get: async (key) => stored.get(key),
  create: async (key, data) => !stored.has(key) && stored.set(key, data).has(key),
  put: async (key, data) => void stored.set(key, data),
  list: async (folder) => [...new Set(under(folder).map((key) => key.slice(folder.length + 1).split('/')[0]!))],
  remove: async (folder) => under(folder).forEach((key) => stored.delete(key)),
};
const timebox = await startTimebox({ store });
const run = await timebox.start(agent, { id: 'in-memory', prompt: 'Go.', budget: '5m' });
assert.equal(await run.output(), 'Report: Hello.');
await run.hooks({ wait: true });
assert.deepEqual(
  (await timebox.list()).map(({ runId }) => runId),
  ['in-memory'],
);
await timebox.remove(run.id);
assert.deepEqual(under('runs'), []);
await timebox.close();

console.log('All passed.');
