import { expect, test } from 'vitest';
import { callTo } from '../runs/scripted-run.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';

const agentAt = (baseURL: string) => `
  import { createOpenAI } from ${JSON.stringify(import.meta.resolve('@ai-sdk/openai'))};
  import { rateLimit } from 'timebox-agent';
  const model = createOpenAI({ baseURL: '${baseURL}', apiKey: 'sk-scripted' }).chat('gpt-4.1');
  export default {
    name: 'thrifty',
    model: rateLimit(model, { requestsPerMinute: 1 }),
    prices: { 'gpt-4.1': { input: 2, output: 8 } },
  };`;

test("the command names a wait for a rate limit, and gives the run's cost", async () => {
  const cli = await startCli([{ ...callTo('look'), usage: { inputTokens: 1000, outputTokens: 200 } }]);
  await cli.write('agent.mjs', agentAt(cli.provider.url));
  const running = cli.start(['run', 'Go', '--agent', 'agent.mjs', '--budget', '20m', '--id', cli.id]);
  const why = 'The model "gpt-4.1" is at its limit of requests a minute.';
  await expect.poll(() => running.output.stderr, PATIENTLY).toContain(`waiting for a rate limit: ${why}`);

  const { stdout } = await cli.run(['status', cli.id]);
  expect(stdout).toMatch(/^waiting +for a rate limit, since .*: The model "gpt-4.1"/m);
  expect(stdout).toMatch(/^time .*rate limit \d/m);
  expect(stdout).toMatch(/^cost +0\.0036$/m);
  await cli.run(['cancel', cli.id]);
  expect((await running.ended).stderr).toContain('1 step, 1200 tokens, cost 0.0036.');
});
