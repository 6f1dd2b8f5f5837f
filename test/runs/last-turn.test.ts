import { createAnthropic } from 'anthropic-4';
import { expect, test, vi } from 'vitest';
import { CONCLUSION_PROMPT, LAST_TURN_PROMPT } from '../../src/core/messages.ts';
import { FORMATS, SCRIPTED_KEY, type Turn } from '../support/scripted-provider.ts';
import { callTo, finishScriptedRun, MAIN_FORMATS, toolOf } from './scripted-run.ts';

const tools = { look: toolOf(() => 'A finding.') };

const models = [
  ...FORMATS.map((format) => ({ name: format, options: { format } })),
  {
    name: 'anthropic, specification v4',
    options: { modelAt: (baseURL: string) => createAnthropic({ baseURL, apiKey: SCRIPTED_KEY })('claude-sonnet-4-5') },
  },
];

test.for(models)('$name: a last turn has the same tool definitions as a step, with tools off', async ({ options }) => {
  const script = [callTo('look'), { text: 'TASK COMPLETE\nIt is 42.' }];
  const { result, requests, provider } = await finishScriptedRun(script, { ...options, tools, maxSteps: 1 });
  const [step, last] = requests;

  expect(provider.problems).toEqual([]);
  expect(result).toMatchObject({ status: 'completed', output: 'It is 42.', forced: true });
  expect(step).toMatchObject({ toolNames: ['look'], toolChoice: 'auto' });
  expect(last).toMatchObject({ toolNames: ['look'], toolChoice: 'none' });
  expect(last?.body.tools).toEqual(step?.body.tools);
  expect(last?.messages.at(-1)?.text).toContain(CONCLUSION_PROMPT);
});

const ignoring: [string, Turn][] = [
  ['a call', callTo('look')],
  ['a call after some text', { text: 'Let me check one more source.', ...callTo('look') }],
  ['a call written as text', { text: '<tool_call>{"name": "look", "arguments": {}}</tool_call>' }],
  [
    "Groq's refusal",
    { status: 400, error: { type: 'tool_use_failed', message: 'Tool choice is none, but model called a tool' } },
  ],
];

test.for(ignoring)('after %s, a last turn is asked again with no tools and the work as text', async ([, turn]) => {
  const look = vi.fn(() => 'A finding.');
  const script = [callTo('look'), turn, { text: 'TASK COMPLETE\nIt is 42.' }];
  const { result, requests, run } = await finishScriptedRun(script, {
    tools: { look: toolOf(look) },
    maxSteps: 1,
    maxAttempts: 1,
  });

  expect(result).toMatchObject({ status: 'completed', output: 'It is 42.', forced: true });
  expect(look).toHaveBeenCalledOnce();
  expect(requests[2]).toMatchObject({ toolNames: [], messages: [{ role: 'user' }] });
  expect(requests[2]?.messages[0]?.text).toContain('A finding.');
  expect(JSON.stringify(await run.transcript())).not.toContain('one more source');
});

test.for(MAIN_FORMATS)('%s: a model that calls tools though it has none does not complete the run', async (format) => {
  const turn = { text: 'Let me check one more source.', ...callTo('look') };
  const { result, requests } = await finishScriptedRun(() => turn, {
    format,
    tools,
    budget: '1h',
    reserve: '1h',
    maxAttempts: 2,
  });

  expect(result).toMatchObject({
    status: 'failed',
    reason: 'empty_reply',
    output: null,
    partial: turn.text,
    toolCalls: [],
  });
  expect(requests.map(({ toolNames }) => toolNames)).toEqual([['look'], [], []]);
  expect(requests[0]?.messages.at(-1)?.text).toContain(LAST_TURN_PROMPT);
});
