import { describe, expect, test, vi } from 'vitest';
import { z } from 'zod';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { startOwnTimebox } from '../host/own-timebox.ts';
import { callTo, gate, resultsIn, startScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { FORMATS } from '../support/scripted-provider.ts';
import { conversationIn, startScriptedChat } from './scripted-chat.ts';
import { asks, metadataOf, openChat, outline, SDKS, serveRoute, untilShown, VERSIONS } from './sdk-chat.ts';

const weather = toolOf(() => ({ degrees: 21 }));

async function chunksOf(stream: ReadableStream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

describe.each(VERSIONS)('read by the client of ai %i', (version) => {
  test('steps, reasoning, calls, results, errors and text arrive, and the saved messages are what the page has', async () => {
    const onFinish = vi.fn();
    const broken = toolOf(() => Promise.reject(new Error('No such city.')));
    const calls = { toolCalls: [{ name: 'weather', input: { city: 'Oslo' } }, { name: 'broken' }] };
    const { chat, started } = await startScriptedChat(
      version,
      [
        { thinking: { text: 'Look it up.', signature: 's1' }, text: 'One moment.', ...calls },
        { text: ['It is ', '21.'] },
      ],
      { format: 'anthropic', tools: { weather, broken }, options: { budget: '1h' }, stream: { onFinish } },
    );
    await chat.sendMessage({ text: 'How warm is it?' });

    const reply = chat.lastMessage!;
    expect(chat.error).toBeUndefined();
    expect(outline(reply)).toEqual([
      '|',
      '(Look it up.)',
      'One moment.',
      'tool-weather output-available',
      'tool-broken output-error',
      '|',
      'It is 21.',
    ]);
    expect(reply.parts[3]).toMatchObject({ input: { city: 'Oslo' }, output: { degrees: 21 } });
    expect(reply.parts[4]).toMatchObject({ errorText: 'No such city.' });
    const { runId, deadline, remainingMs } = await started[0]!.result();
    expect(metadataOf(reply)).toMatchObject({ runId, deadline, remainingMs, status: 'completed', text: 'answer' });

    const [{ messages, finishReason }] = onFinish.mock.calls[0]!;
    expect(finishReason).toBe('stop');
    expect(messages).toMatchObject(
      JSON.parse(
        JSON.stringify(chat.messages, (key, value) =>
          /^reasoning-\d/.test(value) && key === 'id' ? undefined : value,
        ),
      ),
    );
    expect(await started[0]!.uiMessages()).toEqual(messages);
    await expect(SDKS[version].validateUIMessages({ messages })).resolves.toHaveLength(2);
  });

  test.for(FORMATS)('a second turn over %s gives the model the first as it was', async (format) => {
    const { open, opened } = gate();
    const thinking = { text: 'Hmm.', signature: 'signed' };
    const first = { thinking, text: 'Looking.', toolCalls: [{ name: 'weather', signature: 'sig' }], holdEnd: opened };
    const { chat, provider } = await startScriptedChat(version, [first, { text: '21.' }, { text: 'Yes.' }], {
      format,
      tools: { weather },
    });
    const sending = chat.sendMessage({ text: 'How warm?' });
    await untilShown(chat, 'Looking.').finally(open);
    await sending;
    await chat.sendMessage({ text: 'Sure?' });

    const [, within, next] = provider.requests.map(conversationIn);
    expect(provider.problems).toEqual([]);
    expect(next.slice(0, within.length)).toEqual(within);
    expect(provider.requests[2]!.messages.slice(-2).map(({ text }) => text)).toEqual(['21.', 'Sure?']);
    expect(outline(chat.lastMessage)).toEqual(['|', 'Yes.']);
  });

  test('the text of a failed attempt is never part of the answer, on the page, after a reload or in the next turn', async () => {
    const { open, opened } = gate();
    const { chat, provider, api, started } = await startScriptedChat(version, [
      { text: 'It is 12', holdEnd: opened, end: 'drop' },
      { text: 'It is 21.' },
      { text: 'Yes.' },
    ]);
    const sending = chat.sendMessage({ text: 'How warm?' });
    await untilShown(chat, 'It is 12').finally(open);
    await sending;
    const takenBack = version === 6 ? ['|', 'discarded It is 12'] : [];
    expect(outline(chat.lastMessage)).toEqual([...takenBack, '|', 'It is 21.']);

    const reloaded = openChat(version, api, { messages: chat.messages.slice(0, 1) });
    await reloaded.resumeStream();
    expect(outline(reloaded.lastMessage)).toEqual(['|', 'It is 21.']);
    expect(outline((await started[0]!.uiMessages()).at(-1))).toEqual(['|', 'It is 21.']);

    await chat.sendMessage({ text: 'Sure?' });
    expect(provider.requests[2]!.messages.map(({ text }) => text)).toEqual(['How warm?', 'It is 21.', 'Sure?']);
  });

  test('at a cutoff the stream ends cleanly with the partial text', async () => {
    const { chat, started } = await startScriptedChat(version, [{ text: 'So far', end: 'hang' }], {
      options: { budget: '1h' },
    });
    const sending = chat.sendMessage({ text: 'Go.' });
    await untilShown(chat, 'So far');
    expect(metadataOf(chat.lastMessage).remainingMs).toBeGreaterThan(50 * 60_000);
    await started[0]!.setDeadline(new Date(Date.now() + 700));
    await sending;

    expect(chat.status).toBe('ready');
    expect(chat.lastMessage!.parts.slice(1)).toMatchObject([{ text: 'So far', state: 'done' }]);
    expect(metadataOf(chat.lastMessage)).toMatchObject({ reason: 'max_wall_clock_exceeded', text: 'partial' });
  });

  test('a draft travels as metadata, and is the text of a run that is stopped in its tools', async () => {
    const { chat, started, provider } = await startScriptedChat(
      version,
      [callTo('weather'), { text: 'Probably 21.' }, callTo('hang')],
      {
        tools: { weather, hang: toolOf(() => new Promise(() => {})) },
        draft: true,
        draftAt: [0],
        options: { budget: '1h' },
        init: { sendAutomaticallyWhen: SDKS[version].lastAssistantMessageIsCompleteWithToolCalls },
      },
    );
    const sending = chat.sendMessage({ text: 'Go.' });
    await untilShown(chat, 'tool-hang input-available');
    await vi.waitUntil(() => metadataOf(chat.lastMessage).draft);
    expect(metadataOf(chat.lastMessage).draft.text).toBe('Probably 21.');
    await started[0]!.cancel();
    await sending;

    expect(outline(chat.lastMessage)).toEqual([
      '|',
      'tool-weather output-available',
      '|',
      'tool-hang output-error',
      '|',
      'Probably 21.',
    ]);
    expect(metadataOf(chat.lastMessage)).toMatchObject({ status: 'cancelled', text: 'draft', draft: null });
    expect([started.length, provider.requests.length]).toEqual([1, 3]);
  });

  test('a run that ends in its tools with no text does not make the page start another', async () => {
    const { chat, started } = await startScriptedChat(version, [callTo('hang')], {
      tools: { hang: toolOf(() => new Promise(() => {})) },
      init: { sendAutomaticallyWhen: SDKS[version].lastAssistantMessageIsCompleteWithToolCalls },
    });
    const sending = chat.sendMessage({ text: 'Go.' });
    await untilShown(chat, 'tool-hang input-available');
    await started[0]!.cancel();
    await sending;
    expect(outline(chat.lastMessage)).toEqual(['|', 'tool-hang output-error', '|']);
    expect(started).toHaveLength(1);
  });

  test("a failure is the chat's error, and says no more than its code", async () => {
    const refusal = { status: 401, error: { type: 'auth', message: 'Account 4711 is closed.' } };
    const { chat, started } = await startScriptedChat(version, [refusal]);
    await chat.sendMessage({ text: 'Go.' });
    expect(chat.error?.message).toBe('An error occurred (llm_error).');
    expect(metadataOf(chat.lastMessage)).toMatchObject({ status: 'failed', reason: 'llm_error' });
    expect(JSON.stringify(chat.messages)).not.toContain('4711');

    const told = await chunksOf(started[0]!.toUIMessageStream({ onError: (error) => (error as Error).message }));
    expect(told.at(-2)).toEqual({ type: 'error', errorText: expect.stringContaining('Account 4711 is closed.') });
  });

  test('an answer that an output limit cuts into pieces is one text, with no word twice', async () => {
    const [first, second] = [gate(), gate()];
    const rest = `over the lazy dog. ${'And on it ran. '.repeat(10)}`;
    const { chat } = await startScriptedChat(version, [
      { text: 'The quick brown fox jumps ', finishReason: 'length', holdEnd: first.opened },
      { text: ['quick brown fox ', `jumps ${rest}`], holdEnd: second.opened },
    ]);
    const sending = chat.sendMessage({ text: 'Go.' });
    await untilShown(chat, 'The quick brown fox jumps ').finally(first.open);
    await untilShown(chat, `The quick brown fox jumps ${rest}`).finally(second.open);
    await sending;
    expect(outline(chat.lastMessage)).toEqual(['|', `The quick brown fox jumps ${rest}`]);
  });

  test('the stream merges into one that the AI SDK makes', async () => {
    const { run } = await startScriptedRun([{ text: 'Done.' }]);
    const { createUIMessageStream, createUIMessageStreamResponse } = SDKS[version];
    const stream = createUIMessageStream({
      execute({ writer }) {
        writer.write({ type: 'data-note', data: 'first' });
        writer.merge(run.toUIMessageStream({ sendStart: false }));
      },
    });
    const chat = openChat(version, await serveRoute(() => createUIMessageStreamResponse({ stream })));
    await chat.sendMessage({ text: 'Go.' });
    expect(chat.lastMessage!.parts).toMatchObject([{ data: 'first' }, { type: 'step-start' }, { text: 'Done.' }]);
  });
});

test('in the same process each piece of text arrives before the model writes the next, though the store keeps none', async () => {
  const { store, client, taskQueue, startWorker } = await startHarness();
  const words = ['One', ' two', ' three', ' four'];
  const seen = words.map(gate);
  async function* parts() {
    for (const [index, delta] of words.entries()) {
      yield { type: 'text-delta', id: 't', delta };
      await seen[index]!.opened;
    }
    const usage = { inputTokens: {}, outputTokens: {} };
    yield { type: 'finish', finishReason: { unified: 'stop' }, usage };
  }
  const model = { ...scriptedModel([]), doStream: async () => ({ stream: (ReadableStream as any).from(parts()) }) };
  const put = async (key: string, data: Uint8Array) => (key.endsWith('.txt') ? undefined : store.put(key, data));
  await startWorker([{ name: 'a', model }], { store: { ...store, put } });

  const run = await new TimeboxClient({ client, store, taskQueue }).start('a', { prompt: 'Count.' });
  const deltas = [];
  for await (const { type, delta } of run.toUIMessageStream())
    if (type === 'text-delta') seen[deltas.push(delta) - 1]!.open();
  expect(deltas).toEqual(words);
});

test('a reader that shares only the store gets the reasoning and the text while they are written', async () => {
  const { open, opened } = gate();
  const turn = { thinking: { text: 'Hmm.', signature: 's' }, text: 'So far', holdEnd: opened };
  const { run, client, directory } = await startScriptedRun([turn], { format: 'anthropic' });
  const elsewhere = new TimeboxClient({ client, store: { ...directoryStore(directory), location: 'elsewhere' } });
  const chat = openChat(6, await serveRoute(() => elsewhere.get(run.id).toUIMessageStreamResponse()));
  const resuming = chat.resumeStream();
  await untilShown(chat, 'So far').finally(open);
  await resuming;
  expect(chat.lastMessage!.parts.slice(1)).toMatchObject([
    { text: 'Hmm.', providerMetadata: { anthropic: { signature: 's' } } },
    { text: 'So far' },
  ]);
});

test('with no worker at the deadline the stream still ends, with what the record has', async () => {
  const { chat, started, stopWorker } = await startScriptedChat(6, [{ text: 'So far', end: 'hang' }], {
    options: { budget: '1h' },
  });
  const sending = chat.sendMessage({ text: 'Go.' });
  await untilShown(chat, 'So far');
  await started[0]!.setDeadline(new Date(Date.now() + 2500));
  await stopWorker();
  await sending;
  expect(outline(chat.lastMessage)).toEqual(['|', 'So far']);
  expect(metadataOf(chat.lastMessage)).toMatchObject({ status: 'interrupted', text: 'partial' });
});

test('a client that goes away stops neither the run nor the saving of its reply', async () => {
  const { open, opened } = gate();
  const onFinish = vi.fn();
  const { chat } = await startScriptedChat(6, [{ text: 'Done.', holdEnd: opened }], { stream: { onFinish } });
  const sending = chat.sendMessage({ text: 'Go.' });
  await untilShown(chat, 'Done.');
  await Promise.all([chat.stop(), sending]);
  open();
  await vi.waitUntil(() => onFinish.mock.calls.length > 0, 60_000);
  expect(metadataOf(onFinish.mock.calls[0]![0].responseMessage)).toMatchObject({ status: 'completed' });
});

test('a stream that is open when its Timebox closes ends in an error', async () => {
  const timebox = await startOwnTimebox();
  const model = scriptedModel([{ text: 'Later.', after: '1h' }]);
  const reading = chunksOf((await timebox.start({ name: 'a', model }, { prompt: 'Go.' })).toUIMessageStream());
  await vi.waitUntil(() => model.requests.length > 0, 60_000);
  await timebox.close();
  expect((await reading).at(-1)).toEqual({ type: 'error', errorText: 'An error occurred (closed).' });
});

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

test("a response has the protocol's headers and the caller's, and a run from a prompt has that as its first message", async () => {
  const { run, runs } = await startScriptedRun([{ thinking: { text: 'Hmm.' }, text: 'Done.' }]);
  const messageMetadata = ({ part }: any) => ({ [part.type]: part.totalUsage?.totalTokens ?? 0 });
  const response = run.toUIMessageStreamResponse({ headers: { 'x-mine': '1' }, sendReasoning: false });
  expect(Object.fromEntries(response.headers)).toMatchObject({ 'x-mine': '1', 'x-vercel-ai-ui-message-stream': 'v1' });
  const body = await response.text();
  expect(body).toMatch(/"finishReason":"stop"}\n\ndata: \[DONE]\n\n$/);
  expect(body).not.toContain('Hmm.');

  const [asked, reply] = await run.uiMessages({ messageMetadata });
  expect(asked).toEqual(asks('Go.', `${run.id}-prompt`));
  expect(reply).toMatchObject({ id: run.id, metadata: { start: 0, finish: 15 } });
  expect((await chunksOf(runs.get('none').toUIMessageStream())).at(-1)).toEqual({
    type: 'error',
    errorText: 'An error occurred (unknown_run).',
  });
});
