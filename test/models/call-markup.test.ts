import { expect, test } from 'vitest';
import { attempt, QUESTION, SEARCH, serve } from './attempt.ts';

const JSON_CALL = '{"name": "search", "arguments": {"query": "tides"}}';
const HERMES = `<tool_call>\n${JSON_CALL}\n</tool_call>`;

async function verdictOn(text: string, finishReason?: 'length'): Promise<string> {
  const provider = await serve([{ text, finishReason }]);
  const outcome = await attempt(provider.model(), { call: { prompt: QUESTION, ...SEARCH } });
  return 'failure' in outcome ? outcome.failure.kind : 'answer';
}

test.each([
  ['Hermes', HERMES],
  ['Hermes, arguments first', '<tool_call>{"arguments": {"query": "tides"}, "name": "search"}</tool_call>'],
  ['Hermes, unclosed', `<tool_call>${JSON_CALL}`],
  ['Qwen Coder', '<tool_call>\n<function=search>\n<parameter=query>\ntides\n</parameter>\n</function>\n</tool_call>'],
  ['GLM', '<tool_call>search\n<arg_key>query</arg_key>\n<arg_value>tides</arg_value>\n</tool_call>'],
  ['Llama 3.1', '<function=search>{"query": "tides"}</function>'],
  ['Llama 3', '<|python_tag|>{"name": "search", "parameters": {"query": "tides"}}<|eom_id|>'],
  ['Llama 4', '[search(query="tides")]'],
  ['Mistral', `[TOOL_CALLS] [${JSON_CALL}]`],
  ['newer Mistral', '[TOOL_CALLS]search[ARGS]{"query": "tides"}'],
  [
    'DeepSeek',
    '<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>search\n```json\n{}\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>',
  ],
  [
    'newer DeepSeek',
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="search">\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
  ],
  [
    'Kimi',
    '<|tool_calls_section_begin|><|tool_call_begin|>functions.search:0<|tool_call_argument_begin|>{}<|tool_call_end|><|tool_calls_section_end|>',
  ],
  ['gpt-oss', '<|start|>assistant<|channel|>commentary to=functions.search <|constrain|>json<|message|>{}<|call|>'],
  ['Gemma 3', '```tool_code\nprint(search(query="tides"))\n```'],
  ['Gemma 3, with no arguments', '```tool_code\nsearch()\n```'],
  ['Gemma 4', '<|tool_call>call:search{query:<|"|>tides<|"|>}<tool_call|>'],
  [
    'Claude',
    '<function_calls>\n<invoke name="search">\n<parameter name="query">tides</parameter>\n</invoke>\n</function_calls>',
  ],
  ['ReAct', 'Action: search\nAction Input: {"query": "tides"}'],
  ['bare JSON', JSON_CALL],
  ['JSON lines', `${JSON_CALL}\n${JSON_CALL}`],
  ['fenced JSON', '```json\n{"type": "function", "name": "search", "parameters": {}}\n```'],
  ["OpenAI's JSON", `{"tool_calls": [{"id": "a", "type": "function", "function": ${JSON_CALL}}]}`],
])('a call in the spelling of %s is garbled, after a preface too, if the tool exists', async (_, markup) => {
  expect(await verdictOn(markup)).toBe('garbled_call');
  expect(await verdictOn(`Let me look that up.\n\n${markup}\n`)).toBe('garbled_call');
  expect(await verdictOn(markup.replaceAll('search', 'unheard_of'))).toBe('answer');
});

test.each([
  `Qwen sends ${HERMES} and the server parses it.`,
  `${HERMES}\n\nThat is the form (see [1])`,
  `The call is \`${HERMES}\``,
  `A call looks like this:\n${HERMES}`,
  `In Hermes:\n\`\`\`xml\n${HERMES}\n\`\`\``,
  `For example:\n\`\`\`json\n${JSON_CALL}\n\`\`\``,
  `${'A long answer. '.repeat(50)}${HERMES}`,
  '{"name": "search"}',
  '{"name": "search", "kind": "verb"}',
  '{"name": "search", "description": "Finds pages.", "parameters": {}}',
  `{"best": ${JSON_CALL}, "score": 3}`,
  '<tool_call>{"name": "other", "arguments": {"query": "search"}}</tool_call>',
])('the answer %j stands', async (text) => {
  expect(await verdictOn(text)).toBe('answer');
});

test('markup that the length limit cut is garbled, and not text to be continued', async () => {
  expect(await verdictOn('<tool_call>{"name": "search", "arguments": {"query": "ti', 'length')).toBe('garbled_call');
});

test.each([
  ['Let me check one more source.', 'incompatible'],
  ["Okay, I'll quickly search for the tide tables:", 'incompatible'],
  ['Let me check: the tide is at noon.', 'answer'],
  ['Let me look at the evidence. The tide is at noon.', 'answer'],
  ['I will say noon.', 'answer'],
])('with tools off, %j is judged as %s, and with tools on it is an answer', async (text, verdict) => {
  const provider = await serve([{ text }]);
  const outcome = await attempt(provider.model(), {
    call: { prompt: QUESTION, ...SEARCH, toolChoice: { type: 'none' } },
  });
  expect('failure' in outcome ? outcome.failure.kind : 'answer').toBe(verdict);
  expect(await verdictOn(text)).toBe('answer');
});
