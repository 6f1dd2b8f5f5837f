import { expect, test } from 'vitest';
import { TIME_BUDGET_NOTICE } from '../../src/index.ts';
import {
  compatibleModel,
  scriptedModel,
  startScriptedProvider,
  type ScriptedRequest,
  type Turn,
} from '../support/scripted-provider.ts';
import { callTo, finishScriptedRun, resultsIn, startScriptedRun, toolOf } from './scripted-run.ts';

const tools = { look: toolOf(() => 'A finding.') };
const refusal = (message: string): Turn => ({ status: 400, error: { type: 'invalid_request_error', message } });

/** Plays `turns`, but refuses user text after a tool's result, as Mistral does. */
function mistral(...turns: Turn[]) {
  return ({ messages }: ScriptedRequest) =>
    messages.some(({ role }, index) => role === 'user' && messages[index - 1]?.role === 'tool')
      ? refusal("Unexpected role 'user' after role 'tool'")
      : turns.shift()!;
}

test("the countdown rides in the step's last result, so a server that refuses user text there takes it", async () => {
  const script = mistral(callTo('look', { n: 1 }, { n: 2 }), { text: 'Done.' });
  const { result, requests } = await finishScriptedRun(script, { tools, budget: '1h', countdown: true });

  expect(result.output).toBe('Done.');
  expect(requests).toHaveLength(2);
  expect(resultsIn(requests[1])).toEqual(['A finding.', expect.stringMatching(/^A finding\.\n\nTime left: 59m/)]);
});

test('once a server has refused a message after a result, the run puts all such messages in the result', async () => {
  const { run, provider, requests } = await startScriptedRun(
    mistral(callTo('wait'), callTo('look'), { text: 'TASK COMPLETE\nDone.' }),
    {
      tools: { ...tools, wait: toolOf(() => run.extend('-50m').then(() => 'Waited.')) },
      budget: '1h',
      softRatio: 0.9999999,
      maxSteps: 2,
      maxAttempts: 1,
    },
  );
  await provider.waitForRequest();
  await run.say('Be brief.');

  expect(await run.output()).toBe('Done.');
  expect(requests).toHaveLength(4);
  expect(resultsIn(requests[3])).toEqual([
    expect.stringContaining('Be brief.'),
    expect.stringContaining('used all your steps'),
  ]);
  expect(requests[0]?.rawBody).toContain(TIME_BUDGET_NOTICE);
});

test('a server that refuses its own reasoning is not sent it again', async () => {
  const turns = [1, 2].map((n): Turn => ({ thinking: { text: `Hm ${n}.` }, ...callTo('look') }));
  const { result, requests } = await finishScriptedRun(
    ({ rawBody }) =>
      rawBody.includes('reasoning_content')
        ? refusal("property 'reasoning_content' is unsupported")
        : (turns.shift() ?? { text: 'Done.' }),
    { tools, modelAt: (url) => compatibleModel(url, 'local', 'scripted') },
  );
  expect(result.output).toBe('Done.');
  expect(requests).toHaveLength(4);
});

test("a provider's warning reaches the status and the events once", async () => {
  const { result, events } = await finishScriptedRun([callTo('look'), { text: 'Done.' }], {
    tools,
    modelSettings: { topK: 3 },
  });
  expect(result.warnings).toEqual([expect.stringContaining('topK')]);
  expect(events.filter(({ type }) => type === 'warning')).toMatchObject([{ text: result.warnings?.[0] }]);
});

test.for([
  {
    count: 'stops growing',
    inputTokens: [900, 3000, 4096, 4096],
    warnings: [expect.stringContaining('OLLAMA_CONTEXT_LENGTH')],
  },
  { count: 'grows', inputTokens: [900, 3000, 5000, 7200], warnings: undefined },
])('a run warns or not when the counted input $count', async ({ inputTokens, warnings }) => {
  const script = inputTokens.map((tokens, index) => ({
    ...(index < 3 ? callTo('read') : { text: 'Done.' }),
    usage: { inputTokens: tokens, outputTokens: 20 },
  }));
  const { result } = await finishScriptedRun(script, { tools: { read: toolOf(() => 'word '.repeat(1600)) } });
  expect(result.warnings).toEqual(warnings);
});

test('a request that is larger than the limit of tokens per minute is followed by a smaller one', async () => {
  const message = 'Request too large for gpt-4.1 on tokens per min (TPM): Limit 30000, Requested 41000.';
  const script = [
    callTo('read'),
    callTo('look'),
    { status: 429, error: { type: 'tokens', message } },
    { text: 'A summary.' },
    { text: 'Done.' },
  ];
  const read = toolOf(() => 'word '.repeat(5000));
  const { result, requests } = await finishScriptedRun(script, {
    tools: { ...tools, read },
    compaction: true,
    budget: '1h',
  });

  expect(result.output).toBe('Done.');
  expect(Math.max(...requests.slice(3).map(({ rawBody }) => rawBody.length))).toBeLessThan(requests[2]!.rawBody.length);
});

test('cached and reasoning tokens are counted and priced', async () => {
  const usage = { inputTokens: 1000, cachedInputTokens: 800, outputTokens: 100, reasoningTokens: 60 };
  const prices = { 'gpt-4.1': { input: 10, cachedInput: 1, output: 100 } };
  const { result } = await finishScriptedRun(
    [
      { ...callTo('look'), usage },
      { text: 'Done.', usage },
    ],
    { tools, prices },
  );
  expect(result.usage).toMatchObject({
    cachedInputTokens: 1600,
    reasoningTokens: 120,
    cost: expect.closeTo(0.0256, 6),
  });
});

test('an address that has never answered fails the run after a few attempts, and is named', async () => {
  const gone = await startScriptedProvider([]);
  await gone.close();
  const { result, events } = await finishScriptedRun([], { modelAt: () => scriptedModel(gone.url), budget: '1h' });

  expect(result).toMatchObject({ status: 'failed', reason: 'llm_error' });
  expect(result.error).toContain(`Nothing has answered at ${new URL(gone.url).origin} in this run`);
  expect(events.filter(({ type }) => type === 'model_call_failed')).toHaveLength(5);
});

test('an address that has answered an earlier phase is waited for when it refuses connections', async () => {
  await using server = await startScriptedProvider([callTo('stop')]);
  const first = { name: 'first', tools: { stop: toolOf(() => server.close()) }, maxAttempts: 1 };
  const phases = [
    { agent: first, share: 1 },
    { agent: { name: 'second' }, share: 1 },
  ] as const;
  const { run, runs } = await startScriptedRun([], { modelAt: () => server.model(), phases, budget: '1h' });
  const second = runs.get(`${run.id}:2.1`);
  for (const waiter of [second, run]) {
    await expect
      .poll(async () => (await waiter.status()).waiting?.error, { timeout: 60_000 })
      .toContain('ECONNREFUSED');
  }

  let failures = 0;
  for await (const { type } of second.events()) {
    if (type === 'model_call_failed' && ++failures === 6) break;
  }
  expect(failures).toBe(6);
  await run.cancel();
  expect(await run.result()).toMatchObject({ status: 'cancelled' });
});
