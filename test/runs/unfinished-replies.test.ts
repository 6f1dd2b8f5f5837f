import { anthropic } from '@ai-sdk/anthropic';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { FORMATS, type Turn } from '../support/scripted-provider.ts';
import { callTo, finishScriptedRun, gate, MAIN_FORMATS, startScriptedRun, toolOf } from './scripted-run.ts';

const cut = (text: string): Turn => ({ text, finishReason: 'length' });
const START = 'The three causes are: first, the';
const tools = { look: toolOf(() => 'A finding.') };

test.for(FORMATS)('%s: an answer that an output limit cuts is continued and joined, as one step', async (format) => {
  const script = [callTo('look'), cut(START), cut('are: first, the heat; sec'), { text: 'ond, the rain.' }];
  const { result, requests, provider } = await finishScriptedRun(script, {
    format,
    tools,
    budget: '1h',
    countdown: true,
  });

  expect(provider.problems).toEqual([]);
  expect(result).toMatchObject({
    status: 'completed',
    output: `${START} heat; second, the rain.`,
    steps: 2,
    forced: false,
  });
  expect(result).not.toHaveProperty('truncated');
  expect(requests[2]?.messages.slice(-2)).toMatchObject([
    { role: 'assistant', text: START },
    { role: 'user', text: expect.stringMatching(/^Your reply was cut off.*first, the$/s) },
  ]);
});

describe.each(MAIN_FORMATS)('in %s', (format) => {
  test("an answer that the user's own cap cuts is truncated, and not completed", async () => {
    const { result, requests } = await finishScriptedRun([cut(START)], {
      format,
      modelSettings: { maxOutputTokens: 8 },
    });
    expect(result).toMatchObject({
      status: 'interrupted',
      reason: 'truncated',
      truncated: true,
      output: null,
      partial: START,
    });
    expect(requests).toHaveLength(1);
  });

  test('an answer that a budget cuts is truncated', async () => {
    const { result } = await finishScriptedRun([cut(START)], { format, maxTokens: 1000 });
    expect(result).toMatchObject({ reason: 'token_budget_exhausted', truncated: true, partial: START });
  });

  test('a reply that a filter ends goes to a fallback, or else fails the run and is its partial text', async () => {
    const filtered: Turn = { text: START, finishReason: 'content-filter' };
    const alone = await finishScriptedRun([filtered], { format, budget: '1h' });
    expect(alone.result).toMatchObject({
      status: 'failed',
      error: expect.stringMatching(/content_filter|refusal/),
      partial: START,
    });

    const spare = await startScriptedRun([{ text: 'Whole.' }, { text: 'Whole.' }], { format });
    const { result } = await finishScriptedRun([filtered], { format, fallbacks: [spare.provider.model(format)] });
    expect(result.output).toBe('Whole.');
  });

  test('the retry after an empty reply has a nudge, and no two are the same', async () => {
    const { result, requests } = await finishScriptedRun([{}, {}, { text: 'Done.' }], { format });
    expect(result.output).toBe('Done.');
    expect(requests[1]?.messages.at(-1)?.text).toContain('had no answer in it');
    expect(new Set(requests.map(({ rawBody }) => rawBody)).size).toBe(3);
  });
});

test('the pieces are kept, and marked as truncated, when the rest cannot be had', async () => {
  const failed = await finishScriptedRun([cut(START), { status: 401 }]);
  expect(failed.result).toMatchObject({ reason: 'llm_error', truncated: true, partial: START });

  const { run, provider } = await startScriptedRun([cut(START), { text: ' heat', end: 'hang' }]);
  await provider.waitForRequest(2);
  for await (const event of run.events()) if (event.type === 'text' && event.call === 2) break;
  await run.cancel();
  expect(await run.result()).toMatchObject({ reason: 'cancelled', truncated: true, partial: `${START} heat` });
});

test('a model that never ends its answer is stopped', async () => {
  const { result, requests } = await finishScriptedRun((_, index) => cut(`${index} `));
  expect(result).toMatchObject({ reason: 'truncated', partial: expect.stringMatching(/^0 1 2 .* 15 $/) });
  expect(requests).toHaveLength(16);
});

test('JSON is validated once its pieces are joined, and the rest is not asked for as a new value', async () => {
  const script = [cut('{"causes": ["he'), { text: 'at", "rain"]}' }];
  const { result, requests } = await finishScriptedRun(script, { output: z.object({ causes: z.array(z.string()) }) });
  expect(result.output).toEqual({ causes: ['heat', 'rain'] });
  expect(requests.map(({ body }) => body.response_format?.type)).toEqual(['json_schema', undefined]);
});

test('a last turn is continued with tools off, and text that led to a call is no part of the answer', async () => {
  const script = [cut('I will now'), callTo('look'), cut('TASK COMPLETE\nIt is'), { text: ' 42.' }];
  const { result, requests } = await finishScriptedRun(script, { tools, maxSteps: 1 });
  expect(result).toMatchObject({ status: 'completed', output: 'It is 42.', forced: true });
  expect(requests.map(({ toolChoice }) => toolChoice)).toEqual(['auto', 'auto', 'none', 'none']);
});

test("a user's message waits until the answer is whole, and is then answered", async () => {
  const said = gate();
  const script = [{ ...cut(START), hold: said.opened }, { text: ' heat.' }, { text: 'In short: heat.' }];
  const { run, provider, requests } = await startScriptedRun(script);
  await provider.waitForRequest();
  await run.say('Be brief.');
  said.open();

  expect(await run.output()).toBe('In short: heat.');
  expect(requests.map(({ rawBody }) => rawBody.includes('Be brief.'))).toEqual([false, false, true]);
});

test("Anthropic's paused turn is sent back with nothing after it, and its preface is not the answer", async () => {
  const script: Turn[] = [
    { text: 'Let me search for that.', serverSearch: { call: 'srvtoolu_1' }, rawFinishReason: 'pause_turn' },
    { serverSearch: { result: 'srvtoolu_1' }, text: 'Paris.' },
  ];
  const { result, requests } = await finishScriptedRun(script, {
    format: 'anthropic',
    tools: { web_search: anthropic.tools.webSearch_20250305() as never },
    budget: '1h',
    countdown: true,
  });
  expect(result).toMatchObject({ status: 'completed', output: 'Paris.' });
  expect(requests[1]?.body.messages.at(-1).content.at(-1)).toMatchObject({ type: 'server_tool_use', id: 'srvtoolu_1' });
});

test('a model is told that a call written as text did not arrive, a bounded number of times', async () => {
  const markup = { text: '<tool_call>{"name": "look", "arguments": {}}</tool_call>' };
  const mended = await finishScriptedRun([markup, callTo('look'), { text: 'Done.' }], { tools });
  expect(mended.result).toMatchObject({ output: 'Done.', toolCalls: [{ state: 'succeeded' }] });
  expect(mended.requests[1]?.messages.at(-1)?.text).toContain('did not arrive');

  const stuck = await finishScriptedRun(() => markup, { tools, budget: '1h', maxAttempts: 2 });
  expect(stuck.result).toMatchObject({ status: 'failed', reason: 'invalid_tool_calls', output: null });
  expect(stuck.requests).toHaveLength(2);
});

test.for<[string, (typeof FORMATS)[number], Turn]>([
  ['tagged reasoning', 'openai-chat', { text: ['<thi', 'nk>Hm.</think>', '\n\nParis.'] }],
  ['commentary', 'openai-responses', { commentary: 'I will look it up.', text: 'Paris.' }],
])('%s is in neither the answer nor the streamed text', async ([, format, turn]) => {
  const { result, run } = await finishScriptedRun([turn], { format });
  expect(result.output).toBe('Paris.');
  let streamed = '';
  for await (const event of run.events()) if (event.type === 'text') streamed += event.text;
  expect(streamed).toBe('Paris.');
});
