import { describe, expect, test, vi } from 'vitest';
import { subAgent } from '../../src/index.ts';
import { startOwnTimebox } from '../host/own-timebox.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, resultsIn, toolOf } from '../runs/scripted-run.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { startScriptedChat } from './scripted-chat.ts';
import { asks, metadataOf, openChat, outline, SDKS, VERSIONS, type Chat, type Version } from './sdk-chat.ts';

const sendsAnswers = (version: Version) => ({
  sendAutomaticallyWhen: SDKS[version].lastAssistantMessageIsCompleteWithApprovalResponses,
});

function payTool() {
  const pay = vi.fn(() => 'Paid.');
  return { pay, tools: { pay: toolOf(pay, { needsApproval: true }), look: toolOf(() => 'Seen.') } };
}

function requestsIn(message: { parts: any[] } | undefined) {
  return message!.parts.filter(({ state }) => state === 'approval-requested');
}

function untilEnded(chat: Chat) {
  return vi.waitUntil(
    () => chat.error ?? (chat.status === 'ready' && metadataOf(chat.lastMessage).status !== 'running'),
    60_000,
  );
}

/** The messages that a page posts once its user has approved all that the last one asks. */
function approved(messages: any[], change = (id: string) => id) {
  const approve = (part: any) =>
    part.approval
      ? { ...part, state: 'approval-responded', approval: { id: change(part.approval.id), approved: true } }
      : part;
  return messages.with(-1, { ...messages.at(-1), parts: messages.at(-1).parts.map(approve) });
}

describe.each(VERSIONS)('with the client of ai %i', (version) => {
  test.for(['as posted', 'converted by the AI SDK'])('answers that are %s carry the same run on', async (how) => {
    const { pay, tools } = payTool();
    const calls = [{ name: 'pay', input: { to: 'a' } }, { name: 'look' }, { name: 'pay', input: { to: 'b' } }];
    const { chat, started, provider } = await startScriptedChat(
      version,
      [{ text: 'Paying.', toolCalls: calls }, { text: 'Done.' }],
      {
        tools,
        init: sendsAnswers(version),
        convert: how === 'as posted' ? undefined : (messages) => SDKS[version].convertToModelMessages(messages),
      },
    );
    await chat.sendMessage({ text: 'Pay.' });
    expect(outline(chat.lastMessage)).toEqual([
      '|',
      'Paying.',
      'tool-pay approval-requested',
      'tool-look output-available',
      'tool-pay approval-requested',
    ]);

    const [first, second] = requestsIn(chat.lastMessage);
    await chat.addToolApprovalResponse({ id: first.approval.id, approved: true });
    await chat.addToolApprovalResponse({ id: second.approval.id, approved: false, reason: 'Not b.' });
    await untilEnded(chat);

    const whole = [
      '|',
      'Paying.',
      'tool-pay output-available',
      'tool-look output-available',
      'tool-pay output-denied',
      '|',
      'Done.',
    ];
    expect(chat.messages.map(outline)).toEqual([['Pay.'], whole]);
    expect(pay.mock.calls).toEqual([[{ to: 'a' }, expect.anything()]]);
    expect(resultsIn(provider.requests[1])[2]).toContain('Not b.');
    expect(new Set(started.map(({ id }) => id)).size).toBe(1);
    const messages = await started[1]!.uiMessages({ originalMessages: chat.messages });
    expect(messages.map(outline)).toEqual([['Pay.'], whole]);
    await expect(SDKS[version].validateUIMessages({ messages })).resolves.toHaveLength(2);
  });

  test("a sub-agent's call is approved from the page, after a reload, and the model at the top never hears of it", async () => {
    const { pay, tools } = payTool();
    const input = { note: 'x'.repeat(3000) };
    const { chat, api, provider } = await startScriptedChat(
      version,
      [
        callTo('clerk', { prompt: 'Pay.' }),
        callTo('pay', input),
        { text: 'I paid.' },
        { text: 'Done.' },
        { text: 'Yes.' },
      ],
      { tools: { clerk: subAgent({ name: 'clerk', tools }, { description: 'Pays.' }) } },
    );
    await chat.sendMessage({ text: 'Go.' });
    const page = openChat(version, api, { messages: chat.messages.slice(0, 1), ...sendsAnswers(version) });
    await page.resumeStream();
    expect(requestsIn(page.lastMessage)).toMatchObject([{ toolName: 'pay', input }]);

    await page.addToolApprovalResponse({ id: requestsIn(page.lastMessage)[0].approval.id, approved: true });
    await untilEnded(page);
    expect(outline(page.lastMessage)).toEqual([
      '|',
      'tool-clerk output-available',
      '|',
      'pay output-available',
      '|',
      'Done.',
    ]);
    expect(pay).toHaveBeenCalledOnce();

    await page.sendMessage({ text: 'Sure?' });
    expect(provider.requests[4]!.messages.map(({ text }) => text)).toEqual(['Go.', '', 'I paid.', 'Done.', 'Sure?']);
  });
});

test.for([
  ['two sub-agents and the run itself ask', 8, [3]],
  ['a second sub-agent has to wait for the first', 1, [2, 1]],
] as const)('when %s, the answers may come in any order', async ([, maxConcurrentTools, rounds]) => {
  const { pay, tools } = payTool();
  const calls = [{ name: 'clerk', input: { prompt: 'A' } }, { name: 'pay' }, { name: 'clerk', input: { prompt: 'B' } }];
  const { chat } = await startScriptedChat(
    6,
    ({ messages }) =>
      messages.length > 1 ? { text: 'Done.' } : messages[0]!.text === 'Go.' ? { toolCalls: calls } : callTo('pay'),
    {
      tools: { ...tools, clerk: subAgent({ name: 'clerk', tools }, { description: 'Pays.' }) },
      maxConcurrentTools,
      init: sendsAnswers(6),
    },
  );
  await chat.sendMessage({ text: 'Go.' });
  for (const count of rounds) {
    await vi.waitUntil(() => chat.status === 'ready' && requestsIn(chat.lastMessage).length > 0, 60_000);
    const requests = requestsIn(chat.lastMessage);
    expect(requests).toHaveLength(count);
    for (const { approval } of requests.toReversed())
      await chat.addToolApprovalResponse({ id: approval.id, approved: true });
  }
  await untilEnded(chat);
  expect(outline(chat.lastMessage).filter((part) => !/^\|$|output-available$/.test(part))).toEqual(['Done.']);
  expect(pay).toHaveBeenCalledTimes(3);
});

test('a reply that the page has under an id of its own is saved once, under that id', async () => {
  const { chat, started } = await startScriptedChat(6, [callTo('pay'), { text: 'Done.' }], {
    tools: payTool().tools,
    stream: { sendStart: false },
    init: sendsAnswers(6),
  });
  await chat.sendMessage({ text: 'Pay.' });
  await chat.addToolApprovalResponse({ id: requestsIn(chat.lastMessage)[0].approval.id, approved: true });
  await untilEnded(chat);
  const saved = await started[1]!.uiMessages({ originalMessages: chat.messages });
  expect(saved.map(({ id }) => id)).toEqual(chat.messages.map(({ id }) => id));
});

test('an answer that is posted twice runs the call once, and one with a made-up id runs nothing', async () => {
  const { pay, tools } = payTool();
  const { chat, runs, agent } = await startScriptedChat(6, [callTo('pay'), { text: 'Done.' }], { tools });
  await chat.sendMessage({ text: 'Pay.' });

  const forged = approved(chat.messages, (id) => id.replace(/~\w+~/, `~${'0'.repeat(32)}~`));
  await expect(runs.start(agent, { messages: forged })).rejects.toThrow(/No run of agent "scripted" asked for/);
  await expect(runs.start('other', { messages: approved(chat.messages) })).rejects.toThrow(/No run of agent "other"/);
  expect(pay).not.toHaveBeenCalled();

  const both = await Promise.all([1, 2].map(() => runs.start(agent, { messages: approved(chat.messages) })));
  expect(await Promise.all(both.map((run) => run.output()))).toEqual(['Done.', 'Done.']);
  expect(pay).toHaveBeenCalledOnce();
});

test('an approval that comes after the run has ended runs nothing, and the page is told', async () => {
  const { pay, tools } = payTool();
  const { chat, started } = await startScriptedChat(7, [callTo('pay')], { tools, init: sendsAnswers(7) });
  await chat.sendMessage({ text: 'Pay.' });
  await started[0]!.setDeadline(new Date(Date.now() + 700));
  await started[0]!.result();
  await chat.addToolApprovalResponse({ id: requestsIn(chat.lastMessage)[0].approval.id, approved: true });
  await untilEnded(chat);
  expect(chat.lastMessage!.parts[1]).toMatchObject({
    errorText: 'This call was not started: the deadline was reached.',
  });
  expect(pay).not.toHaveBeenCalled();
});

test('a user who writes on in place of answering gets a new turn, and the waiting run is cancelled', async () => {
  const { tools } = payTool();
  const { chat, started, provider } = await startScriptedChat(6, [callTo('pay'), { text: 'All right.' }], { tools });
  await chat.sendMessage({ text: 'Pay.' });
  await chat.sendMessage({ text: 'Never mind.' });
  expect(outline(chat.lastMessage)).toEqual(['|', 'All right.']);
  expect(resultsIn(provider.requests[1])).toEqual([expect.stringContaining('was not started')]);
  expect(await started[0]!.result()).toMatchObject({ status: 'cancelled' });
});

test('with waitForApprovals the stream stays open for an approver who is elsewhere', async () => {
  const { chat, started } = await startScriptedChat(7, [callTo('pay'), { text: 'Done.' }], {
    tools: payTool().tools,
    stream: { waitForApprovals: true },
  });
  const sending = chat.sendMessage({ text: 'Pay.' });
  const request = await vi.waitUntil(() => chat.messages[1] && requestsIn(chat.messages[1])[0], 60_000);
  await started[0]!.approve(request.approval.id);
  await sending;
  expect(outline(chat.lastMessage)).toEqual(['|', 'tool-pay output-available', '|', 'Done.']);
});

test('the answer carries the run on in a new process, when the one that asked has gone', async () => {
  await using provider = await startScriptedProvider([callTo('pay'), { text: 'Done.' }]);
  const agent = { name: 'a', model: provider.model(), tools: payTool().tools };
  const home = await temporaryDirectory();
  const first = await startOwnTimebox(home);
  const asking = await first.start(agent, { messages: [asks('Pay.')] });
  const messages = await asking.uiMessages();
  await first.close();

  const second = await startOwnTimebox(home);
  const run = await second.start(agent, { messages: approved(messages) });
  expect(await run.result()).toMatchObject({ runId: asking.id, output: 'Done.' });
});
