import { anthropic } from '@ai-sdk/anthropic';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { registerAgents } from '../../src/agent/agent-registry.ts';
import { defineAgent } from '../../src/index.ts';

const model = anthropic('claude-sonnet-4-5');
const tool = { inputSchema: z.object({}), execute: () => '' };
const withTool = (changes: object) => ({ tools: { send: { ...tool, ...changes } } });

test.each<[string, object, RegExp]>([
  ['no name', { name: undefined }, /name must be 1 to 64/],
  ['a misspelt setting', { maxStep: 3 }, /no setting "maxStep".*maxSteps/],
  ['a model named by a string', { model: 'gpt-5' }, /model must be an AI SDK model object/],
  ['a provider in place of a model', { model: anthropic }, /model must be an AI SDK model object/],
  ['no steps', { maxSteps: 0 }, /maxSteps must be a whole number/],
  ['a ratio in percent', { softRatio: 20 }, /softRatio must be a number from 0 to 1/],
  ['an empty notice', { notice: ' ' }, /notice must be some text, or false/],
  ['a timeout that is no duration', { modelTimeout: 'soon' }, /modelTimeout.*"soon"/],
  ['a list of tools', { tools: [tool] }, /tools must be an object/],
  ['a tool name that providers refuse', { tools: { 'a.b': tool } }, /tools\["a.b"\]: the name/],
  ['a tool with no schema', withTool({ inputSchema: undefined }), /"send"\]\.inputSchema must be a Zod/],
  ['a tool with no execute', withTool({ execute: undefined }), /"send"\] needs an execute/],
  ['a tool timeout with no unit', withTool({ timeout: '30' }), /"send"\]\.timeout/],
  ['a bare JSON Schema', withTool({ inputSchema: { type: 'object' } }), /"send"\].*jsonSchema\(\)/],
  ['a schema that JSON cannot express', withTool({ inputSchema: z.object({ at: z.date() }) }), /"send"\].*Date/],
  ['a word for needsApproval', withTool({ needsApproval: 'always' }), /"send"\]\.needsApproval must be true or false/],
  ['one fallback outside a list', { fallbacks: model }, /fallbacks must be a list/],
  ['a fallback named by a string', { fallbacks: ['gpt-5'] }, /fallbacks\[0\] must be an AI SDK model/],
  ['a token budget in words', { maxTokens: '100k' }, /maxTokens must be a whole number/],
  ['nothing to spend', { maxCost: 0 }, /maxCost must be a number above 0/],
  ['half a price', { prices: { 'gpt-5': { input: 1 } } }, /prices\["gpt-5"\]\.output must be a number/],
  ['an idle timeout that is no duration', { idleTimeout: 'never' }, /idleTimeout.*"never"/],
  ['a bare number for compaction', { compaction: 128_000 }, /compaction\.contextWindow must be/],
  ['a hook that is no function', { cleanup: true }, /cleanup must be a function/],
  ['an hour for a hook', { hookTimeout: '1h' }, /hookTimeout must be at most 10m/],
  ['a month for a delivery', { retryDeliveryFor: '30 days' }, /retryDeliveryFor must be at most 7 days/],
  ['a bare JSON Schema for its output', { output: { type: 'object' } }, /output must be a Zod/],
])('an agent with %s is refused in one line', (_, settings, message) => {
  const define = () => defineAgent({ name: 'helper', ...settings });
  expect(define).toThrow(message);
  expect(define).toThrow(
    expect.objectContaining({ code: 'invalid_input', message: expect.not.stringContaining('\n') }),
  );
});

test("undefined settings and a provider's own tools are accepted", () => {
  const tools = { search: anthropic.tools.webSearch_20250305() };
  expect(() => defineAgent({ name: 'helper', model, maxSteps: undefined, tools })).not.toThrow();
});

test('a cost budget needs the price of every model that is known beforehand', () => {
  const prices = { [model.modelId]: { input: 3, output: 15 } };
  const agent = defineAgent({ name: 'helper', model, maxCost: 1, prices, fallbacks: [anthropic('claude-haiku-4-5')] });
  expect(() => registerAgents([agent])).toThrow('Add "claude-haiku-4-5" to its prices');
});

test('a worker refuses an agent with no model, and two agents with one name', () => {
  const agent = defineAgent({ name: 'helper', model });
  expect(() => registerAgents([{ name: 'helper' }])).toThrow(/has no model/);
  expect(() => registerAgents([agent, { ...agent }])).toThrow(/Two agents/);
  expect(registerAgents([agent, agent]).size).toBe(1);
});
