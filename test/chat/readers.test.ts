import { expect, test, vi } from 'vitest';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import { startOwnTimebox } from '../host/own-timebox.ts';
import { gate, startScriptedRun } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedChat } from './scripted-chat.ts';
import { asks, chunksOf, metadataOf, openChat, outline, serveRoute, untilShown } from './sdk-chat.ts';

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
