import { anthropic } from '@ai-sdk/anthropic';
import { tool } from 'ai';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { prepareBatch } from '../../src/client/batch-request.ts';
import { defineAgent, subAgent } from '../../src/index.ts';
import { researchAgent } from '../../src/research/index.ts';
import { documentTools, webTools } from '../../src/tools/index.ts';

const model = anthropic('claude-sonnet-4-5');
const send = { inputSchema: z.object({}), execute: () => '' };
const agentWith = (tools: object) => defineAgent({ name: 'helper', model, tools } as never);

function warningsOf(act: () => unknown) {
  const warn = vi.spyOn(process, 'emitWarning').mockReturnValue();
  onTestFinished(() => warn.mockRestore());
  act();
  act();
  return warn.mock.calls.map(([message]) => message);
}

test.for<[string, string, (options: never) => unknown]>([
  ['needApproval', 'needsApproval', (options: object) => agentWith({ send: { ...send, ...options } })],
  ['timeOut', 'timeout', (options: object) => agentWith({ send: { ...send, ...options } })],
  ['budjet', 'budget', (options) => subAgent(agentWith({}), options)],
  ['allowHost', 'allowHosts', webTools],
  ['max_results', 'maxResults', (options: object) => documentTools([], { ...options, signal: AbortSignal.abort() })],
])('%s is accepted, as the first release accepted it, with one warning that names %s', ([typed, meant, make]) => {
  expect(warningsOf(() => make({ [typed]: true } as never))).toEqual([
    expect.stringContaining(`"${typed}" is ignored. Did you mean ${meant}?`),
  ]);
});

test('the keys that other libraries put on a tool give no warning', () => {
  const sdk = tool({ ...send, title: 'Send', outputSchema: z.string(), onInputStart() {} });
  expect(warningsOf(() => agentWith({ sdk, search: anthropic.tools.webSearch_20250305() }))).toEqual([]);
});

test.for<[string, () => unknown]>([
  ["as a list, such as ['docs']", () => documentTools('docs' as never)],
  ['method must be one of phases, loop, small', () => researchAgent({ model, method: 'lop' as never })],
  [
    'at most 18 labels',
    () =>
      prepareBatch(agentWith({}), ['Go.'], {
        labels: Object.fromEntries([...Array(19).keys()].map((n) => [`k${n}`, ''])),
      }),
  ],
])('a value that cannot be used is refused with its fix: %s', ([fix, make]) => {
  expect(make).toThrow(expect.objectContaining({ code: 'invalid_input', message: expect.stringContaining(fix) }));
});
