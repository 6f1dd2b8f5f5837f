import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { callTo, gate, resultsIn, toolOf } from '../runs/scripted-run.ts';
import { startScriptedChat } from './scripted-chat.ts';
import { asks, outline, SDKS, untilShown } from './sdk-chat.ts';

test('the page gets what a tool returned, and the model no more of it than before, in this turn and the next', async () => {
  const rows = Array.from({ length: 200 }, (_, row) => ({ row }));
  const tools = {
    chart: toolOf(() => ({ points: [1, 2] }), { toModelOutput: () => ({ type: 'text', value: 'Drawn.' }) }),
    table: { ...toolOf(() => rows), type: 'dynamic' },
  };
  const script = [{ toolCalls: [{ name: 'chart' }, { name: 'table' }] }, { text: 'There.' }, { text: 'Yes.' }];
  const { chat, provider } = await startScriptedChat(7, script, { tools, maxToolOutputLength: 100 });
  await chat.sendMessage({ text: 'Show me.' });
  expect(chat.lastMessage!.parts.slice(1, 3)).toMatchObject([
    { type: 'tool-chart', output: { points: [1, 2] } },
    { type: 'dynamic-tool', toolName: 'table', output: rows },
  ]);

  await chat.sendMessage({ text: 'Sure?' });
  const [chart, table] = provider.requests[2]!.messages.filter(({ role }) => role === 'tool');
  expect(chart!.text).toBe('Drawn.');
  expect(table!.text).toBe(`${JSON.stringify(rows).slice(0, 100)}\n\n[This is the start of 2291 characters.]`);
});

test.for([
  ['a report', { report: ({ result }: any) => `Report: ${result.output}` }, [{ text: 'Raw.' }], 'Report: Raw.'],
  [
    'a corrected JSON answer',
    { output: z.object({ n: z.number() }) },
    [{ text: '{"n":"x"}' }, { text: '{"n":1}' }],
    '{"n":1}',
  ],
  ['phases', { phases: [{ agent: { name: 'one' }, share: 1 }] as const }, [{ text: 'Written.' }], 'Written.'],
] as const)('the only text of an agent with %s is what its caller gets', async ([, settings, script, text]) => {
  const { chat } = await startScriptedChat(7, script, settings);
  await chat.sendMessage({ text: 'Go.' });
  expect(outline(chat.lastMessage)).toEqual(['|', text]);
});

test('an output that is too large for the page is not converted a second time, and one that no longer converts is left out', async () => {
  const toModelOutput = ({ output }: any) => ({ type: 'text', value: `${output.rows.length} rows` });
  const tools = { big: toolOf(() => ({ rows: 'x'.repeat(9_000_000) }), { toModelOutput }) };
  const old = {
    type: 'tool-big',
    toolCallId: 'old',
    state: 'output-available',
    input: {},
    output: 'An old shape.',
  } as const;
  const { chat, provider } = await startScriptedChat(6, [callTo('big'), { text: 'Many.' }, { text: 'Yes.' }], {
    tools,
    init: { messages: [asks('Before.'), { id: 'a', role: 'assistant', parts: [old] }] },
  });
  await chat.sendMessage({ text: 'Count.' });
  await chat.sendMessage({ text: 'Sure?' });
  expect(resultsIn(provider.requests[2])).toEqual([expect.stringContaining('can no longer be shown'), '9000000 rows']);
});

test('what is said to a run in mid-reply is in the message, and in the next turn', async () => {
  const { open, opened } = gate();
  const onFinish = vi.fn();
  const { chat, started, provider } = await startScriptedChat(
    7,
    [{ text: 'Hello.', holdEnd: opened }, { text: 'Hallo.' }, { text: 'Ja.' }],
    { stream: { onFinish, messageMetadata: () => ({ nonce: crypto.randomUUID() }) } },
  );
  const sending = chat.sendMessage({ text: 'Greet me.' });
  await untilShown(chat, 'Hello.');
  await started[0]!.say('In German.').finally(open);
  await sending;
  expect(onFinish.mock.calls[0]![0].responseMessage).toMatchObject({
    metadata: chat.lastMessage!.metadata,
    parts: { length: 5 },
  });
  await chat.sendMessage({ text: 'Sure?' });
  expect(provider.requests[2]!.messages.map(({ text }) => text)).toEqual([
    'Greet me.',
    'Hello.',
    'In German.',
    'Hallo.',
    'Sure?',
  ]);
});

test('an answer that its schema unwraps is shown once, as the model wrote it', async () => {
  const output = SDKS[6].Output.choice({ options: ['yes', 'no'] }) as any;
  const { chat } = await startScriptedChat(6, [{ text: '{"result":"yes"}' }], { output });
  await chat.sendMessage({ text: 'Go.' });
  expect(outline(chat.lastMessage)).toEqual(['|', '{"result":"yes"}']);
});

test("a provider's own search is shown as a call that it ran, and commentary as text of its own", async () => {
  const paused = { text: 'Searching.', serverSearch: { call: 'srvtoolu_1' }, rawFinishReason: 'pause_turn' };
  const search = await startScriptedChat(6, [paused, { serverSearch: { result: 'srvtoolu_1' }, text: 'Found.' }], {
    format: 'anthropic',
  });
  await search.chat.sendMessage({ text: 'Go.' });
  expect(outline(search.chat.lastMessage)).toEqual([
    '|',
    'Searching.',
    'tool-web_search output-available',
    '|',
    'Found.',
  ]);

  const { open, opened } = gate();
  const { chat } = await startScriptedChat(6, [{ commentary: 'Let me see.', text: 'Done.', holdEnd: opened }], {
    format: 'openai-responses',
  });
  const sending = chat.sendMessage({ text: 'Go.' });
  await untilShown(chat, 'Done.').finally(open);
  await sending;
  expect(outline(chat.lastMessage)).toEqual(['|', 'Done.']);
});
