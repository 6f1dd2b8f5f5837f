import { describe, expect, test, vi } from 'vitest';
import { callTo, gate, startScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { FORMATS } from '../support/scripted-provider.ts';
import { conversationIn, startScriptedChat } from './scripted-chat.ts';
import { chunksOf, metadataOf, openChat, outline, SDKS, serveRoute, untilShown, VERSIONS } from './sdk-chat.ts';

const weather = toolOf(() => ({ degrees: 21 }));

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
