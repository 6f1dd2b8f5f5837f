import { expect, test } from 'vitest';
import { subAgent } from '../../src/index.ts';
import { callTo, finishScriptedRun, startScriptedRun, toolOf } from './scripted-run.ts';

const prices = { 'claude-sonnet-4-5': { input: 3, output: 15, cachedInput: 0.3 } };

test('the estimate of a dropped stream has its reasoning and tool input, and prices cached input as cached', async () => {
  const cached = { inputTokens: 10_000, outputTokens: 5, cachedInputTokens: 8000, cacheWriteTokens: 1000 };
  const written = { thinking: { text: 'abc '.repeat(100) }, ...callTo('look', { query: 'abc '.repeat(197) }) };
  const { events } = await finishScriptedRun(
    [{ ...callTo('look'), usage: cached }, { ...written, end: 'drop' }, { text: 'Done.' }],
    { format: 'anthropic', prices, tools: { look: toolOf(() => 'Seen.') } },
  );
  const usage = events.find((event) => event.type === 'model_call_failed')!.failure.usage!;
  expect(usage).toMatchObject({ cachedInputTokens: 9000, outputTokens: 300, estimated: true });
  expect(usage.cost).toBeCloseTo(((usage.inputTokens - 9000) * 3 + 9000 * 0.3 + 300 * 15) / 1e6, 9);
});

test('what a child spent before it was terminated is in the cost of its parent', async () => {
  const tools = { look: toolOf(() => 'Seen.') };
  const ask = subAgent({ name: 'helper', tools }, { description: 'Helps.' });
  const spent = { ...callTo('look'), usage: { inputTokens: 5000, outputTokens: 1000 } };
  const { run, client, provider } = await startScriptedRun(
    [callTo('ask', { prompt: 'Help.' }), spent, { silent: true }, { text: 'Done.' }],
    { format: 'anthropic', prices, tools: { ask } },
  );
  await provider.waitForRequest(3);
  await client.workflow.getHandle(`${run.id}:1.1`).terminate();

  const { output, usage } = await run.result();
  expect(output).toBe('Done.');
  expect(usage.outputTokens).toBe(5 + 1000 + 5);
  expect(usage.cost).toBeCloseTo((usage.inputTokens * 3 + 1010 * 15) / 1e6, 9);
});
