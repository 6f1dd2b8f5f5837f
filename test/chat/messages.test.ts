import { createAnthropic } from 'anthropic-4';
import { describe, expect, test, vi } from 'vitest';
import { readConversation } from '../../src/client/chat/read-conversation.ts';
import { RUN_WORKFLOW } from '../../src/contract/names.ts';
import { directoryStore, TimeboxClient, type Agent } from '../../src/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { startHarness } from '../support/harness.ts';
import { FORMATS, SCRIPTED_KEY, startScriptedProvider, type Script } from '../support/scripted-provider.ts';
import { conversationIn } from './scripted-chat.ts';
import { asks, SDKS, VERSIONS } from './sdk-chat.ts';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==';
const PDF = Buffer.from('%PDF-1.4 one page').toString('base64');

const user = (content: unknown) => ({ role: 'user', content });
const assistant = (content: unknown) => ({ role: 'assistant', content });
const call = (toolCallId: string) => ({ type: 'tool-call', toolCallId, toolName: 'look', input: {} });
const result = (toolCallId: string) => ({
  role: 'tool',
  content: [{ type: 'tool-result', toolCallId, toolName: 'look', output: { type: 'text', value: 'Seen.' } }],
});
const replies = (...parts: object[]) => ({ id: 'a1', role: 'assistant', parts });
const looked = { type: 'tool-look', toolCallId: 'c1', state: 'output-available', input: { at: 1 }, output: { n: 2 } };

const CHAT: any[] = [
  { id: 's', role: 'system', parts: [{ type: 'text', text: 'Be brief.' }] },
  {
    id: 'u1',
    role: 'user',
    parts: [
      { type: 'file', mediaType: 'image/png', url: `data:image/png;base64,${PNG}` },
      { type: 'file', mediaType: 'application/pdf', filename: 'a.pdf', url: `data:application/pdf;base64,${PDF}` },
      { type: 'text', text: 'What is this?' },
    ],
  },
  replies(
    { type: 'step-start' },
    { type: 'text', text: 'Looking.' },
    looked,
    {
      type: 'dynamic-tool',
      toolName: 'zoom',
      toolCallId: 'c2',
      state: 'output-error',
      input: {},
      errorText: 'Too far.',
    },
    { type: 'step-start' },
    { type: 'source-url', sourceId: 's', url: 'https://example.test' },
    { type: 'text', text: 'A dot.' },
    { type: 'data-note', data: 1 },
  ),
  asks('Which colour?', 'u2'),
];

const stored = async (messages: unknown, agent?: Agent) =>
  (await readConversation(messages, agent)).toStored().messages;

async function startAgent(script: Script, settingsAt: (url: string) => Partial<Agent> = () => ({})) {
  const [provider, harness] = await Promise.all([startScriptedProvider(script), startHarness()]);
  const agent = { name: 'a', model: provider.model(), ...settingsAt(provider.url) };
  await harness.startWorker([agent]);
  return { ...harness, provider, agent, [Symbol.asyncDispose]: () => provider.close() };
}

describe("a provider gets the request that the AI SDK's own streamText sends", () => {
  test.for(FORMATS)('for ai 6 over %s', async (format) => {
    await using provider = await startScriptedProvider(() => ({ text: 'Red.' }));
    const agent = { name: 'a', model: provider.model(format) };
    const { runs, startWorker } = await startHarness();
    await startWorker([agent]);
    const converted = await SDKS[6].convertToModelMessages(CHAT);
    await SDKS[6].streamText({ model: agent.model, messages: converted, allowSystemInMessages: true }).consumeStream();
    for (const messages of [CHAT, converted])
      expect(await (await runs.start(agent, { messages })).output()).toBe('Red.');

    const [theirs, ...ours] = provider.requests.map(conversationIn);
    expect(ours).toEqual([theirs, theirs]);
  });

  test('for ai 7', async () => {
    await using scene = await startAgent(
      () => ({ text: 'Red.' }),
      (baseURL) => ({ model: createAnthropic({ baseURL, apiKey: SCRIPTED_KEY })('claude-sonnet-4-5') }),
    );
    const { runs, agent, provider } = scene;
    const converted = await SDKS[7].convertToModelMessages(CHAT);
    await SDKS[7]
      .streamText({ model: agent.model as any, messages: converted, allowSystemInMessages: true })
      .consumeStream();
    for (const messages of [CHAT, converted])
      expect(await (await runs.start(agent, { messages })).output()).toBe('Red.');

    const [theirs, ...ours] = provider.requests.map(conversationIn);
    expect(ours).toEqual([theirs, theirs]);
  });
});

test("a conversation far over Temporal's limit runs, stays out of history, is found by its question, and can be resumed", async () => {
  await using scene = await startAgent([{ text: 'Red.' }, { text: 'Still red.' }], () => ({ maxTokens: 50_000 }));
  const { runs, agent, client, provider } = scene;
  const image = Buffer.concat([Buffer.from(PNG, 'base64'), Buffer.alloc(5_000_000)]);
  const link = 'https://images.test/dot.png';
  const messages = [
    { role: 'system', content: 'Be brief.' },
    user([
      { type: 'image', image },
      { type: 'image', image: new URL(link) },
      { type: 'text', text: 'An earlier secret.' },
    ]),
    assistant('Noted.'),
    user('Which colour?'),
  ];
  const run = await runs.start(agent, { messages });
  expect(await run.result()).toMatchObject({ output: 'Red.', prompt: 'Which colour?' });
  expect(provider.requests[0]!.body.messages[1].content.slice(0, 2).map(({ image_url }: any) => image_url.url)).toEqual(
    [`data:image/png;base64,${image.toString('base64')}`, link],
  );

  const history = await client.workflow.getHandle(run.id).fetchHistory();
  const payloads = JSON.stringify(history.events).replaceAll(/(?<="data":")[^"]*/g, atob);
  expect(payloads).toContain('Which colour?');
  expect(payloads).not.toContain('An earlier secret');
  expect(await runs.list({ search: 'colour' })).toMatchObject([{ runId: run.id, prompt: 'Which colour?' }]);

  await (await runs.start(agent, { resume: run.id })).result();
  expect(provider.requests[1]!.body.messages.slice(0, 4)).toEqual(provider.requests[0]!.body.messages);
});

test('a transcript is the next turn as it is, and its instructions are not given twice', async () => {
  await using scene = await startAgent([{ text: 'One.' }, { text: 'Two.' }], () => ({ instructions: 'Count.' }));
  const { runs, agent, provider } = scene;
  const first = await runs.start(agent, { prompt: 'Go.' });
  await first.result();
  await (await runs.start(agent, { messages: [...(await first.transcript()), user('Next.')] })).result();
  expect(provider.requests[1]!.messages.map(({ text }) => text)).toEqual(['Count.', 'Go.', 'One.', 'Next.']);
});

test('phases are told who said what', async () => {
  await using scene = await startAgent([{ text: 'Red.' }], () => ({ phases: [{ agent: { name: 'one' }, share: 1 }] }));
  const { runs, agent, provider } = scene;
  await (await runs.start(agent, { messages: [user('What?'), assistant('A dot.'), user('Colour?')] })).result();
  expect(provider.requests[0]!.messages[0]!.text).toMatch(
    /^What\?\s+\[An earlier answer]\nA dot.\n\[End.*]\s+Colour\?/,
  );
  await expect(runs.start(agent, { messages: CHAT })).rejects.toThrow(/messages\[1] \(id "u1"\) holds a file/);
});

test('messages that the workers cannot see, or that come through Temporal, are refused with the fix', async () => {
  await using scene = await startAgent([]);
  const { client, taskQueue, runs } = scene;
  const apart = new TimeboxClient({ client, taskQueue, store: directoryStore(await temporaryDirectory()) });
  const { id } = await apart.start('a', { messages: [user('Go.')] });
  expect(await runs.get(id).result()).toMatchObject({
    reason: 'invalid_input',
    error: expect.stringContaining('one store'),
  });

  const args = [{ agent: 'a', messages: [user('Go.')] }];
  await client.workflow.start(RUN_WORKFLOW, { taskQueue, workflowId: `${id}-plain`, args });
  expect((await runs.get(`${id}-plain`).result()).error).toContain("Timebox's client or API");
  await expect(runs.start('a', { messages: [user('Go.')], prompt: 'Go.' })).rejects.toThrow(/both messages and prompt/);
});

test("a setting of streamText among a run's options gets our way of saying it", async () => {
  const { runs } = await startHarness();
  const options = { messages: [user('Go.')], system: 'Be brief.', bugdet: '1m' };
  await expect(runs.start('a', options)).rejects.toThrow(/"system".*call it instructions.*Did you mean budget/);
});

const circle: any = user([]);
circle.content.push(circle);

test.for<[string, unknown, RegExp]>([
  ['no list', 'Hello', /must be a list/],
  ['an empty list', [], /at least one/],
  ['no message at all', [user('Hi'), null], /^messages\[1] cannot be sent/],
  ['an unknown role', [{ role: 'human', content: 'Hi' }], /^messages\[0].*at role/],
  ['no user', [{ role: 'system', content: 'Hi' }], /no message of the user/],
  ['an empty last question', [user('Hi'), assistant('Yes?'), asks(' ', 'u2')], /^messages\[2] \(id "u2"\) is empty/],
  ['an answer at the end', [user('Hi'), assistant('Hello.')], /^messages\[1] is the assistant's, and the last/],
  [
    'a call with no result',
    [user('Hi'), assistant([call('c1')]), user('Well?')],
    /^messages\[1] has the tool call "c1"/,
  ],
  [
    'an open call at the end',
    [asks('Hi'), replies({ ...looked, state: 'input-available' })],
    /^messages\[1] \(id "a1"\) has/,
  ],
  ['a result with no call', [user('Hi'), result('c1'), user('Well?')], /^messages\[1] has a result for "c1"/],
  ['a second result', [user('Hi'), assistant([call('c1')]), result('c1'), result('c1')], /^messages\[3] has a result/],
  ['one id for two calls', [user('Hi'), assistant([call('c1'), call('c1')]), result('c1')], /^messages\[1] has two/],
  ["a call in the user's message", [user([call('c1')])], /role "user" cannot hold .*"tool-call"/],
  ['an unknown part', [user([{ type: 'image_url' }])], /^messages\[0].*content\.0\.type/],
  [
    'a file that only its browser has',
    [user([{ type: 'image', image: 'blob:https://a.test/1' }])],
    /no provider can read/,
  ],
  ['a path', [user([{ type: 'file', data: './a.pdf', mediaType: 'application/pdf' }])], /no provider can read/],
  ['a file of no type', [user([{ type: 'file', data: PDF }])], /needs a mediaType/],
  ['too much', [user('x'.repeat(34_000_000))], /over 32 MB/],
  ['a circle', [circle], /over 32 MB/],
])('%s is refused, naming the message', async ([, messages, problem]) => {
  await expect(stored(messages)).rejects.toThrow(problem);
});

test('what a real chat leaves behind is mended, so that the chat can go on', async () => {
  const { all, asks: asked } = await stored([
    asks('Hi'),
    replies(),
    asks('Hello?'),
    replies({ type: 'step-start' }, { type: 'reasoning', text: 'Cut in mid-thought' }),
    { role: 'system', content: 'The user is in Oslo.' },
    asks('Look.'),
    replies(
      { type: 'text', text: '' },
      { ...looked, state: 'input-available', output: undefined },
      { type: 'tool-look', toolCallId: 'c2', state: 'output-error', rawInput: '{"at', errorText: 'Bad JSON.' },
      { type: 'tool-look', toolCallId: 'c3', state: 'input-streaming' },
      { type: 'text', text: 'Half \uD83D' },
    ),
    asks('Go on.'),
  ]);
  expect(asked).toEqual(['Go on.']);
  expect(all).toMatchObject([
    user(['Hi', 'Hello?', 'The user is in Oslo.', 'Look.'].map((text) => ({ text }))),
    assistant([{ toolCallId: 'c1' }, { toolCallId: 'c2', input: {} }]),
    {
      role: 'tool',
      content: [{ output: { value: expect.stringContaining('unknown') } }, { output: { value: 'Bad JSON.' } }],
    },
    assistant([{ text: 'Half \uFFFD' }]),
    user([{ text: 'Go on.' }]),
  ]);
});

test.for<[string, unknown]>([
  ['base64 in lines', PNG.replaceAll(/.{20}/g, '$&\r\n')],
  ['an ArrayBuffer', new Uint8Array(Buffer.from(PNG, 'base64')).buffer],
  ['a data URL of the wrong type', new URL(`data:image/jpeg;base64,${PNG}`)],
  ['the tagged data of ai 7', { type: 'data', data: Buffer.from(PNG, 'base64') }],
])('an image as %s is the same image', async ([, data]) => {
  const { all } = await stored([user([{ type: 'file', mediaType: 'image', data }])]);
  expect(all).toEqual([user([{ type: 'file', mediaType: 'image/png', data: PNG }])]);
});

test.for(VERSIONS)("a key in an earlier tool's output does not reach the record (ai %i)", async (version) => {
  vi.stubEnv('SHOP_API_KEY', 'shop-0123456789abcdef');
  const chat: any[] = [asks('Hi'), replies({ ...looked, output: 'It is shop-0123456789abcdef.' }), asks('And?')];
  for (const messages of [chat, await SDKS[version].convertToModelMessages(chat)]) {
    const kept = JSON.stringify((await readConversation(messages, undefined)).toStored());
    expect(kept).toContain('It is [redacted].');
    expect(kept).not.toContain('shop-0123');
  }
  vi.unstubAllEnvs();
});
