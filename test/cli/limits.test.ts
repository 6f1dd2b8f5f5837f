import { expect, test } from 'vitest';
import { AgentBuilder } from '../../src/host/agent-builder.ts';
import { planLaunch } from '../../src/host/plan-launch.ts';
import { callTo, gate } from '../runs/scripted-run.ts';
import { CLERK } from '../support/agent-file.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startServed } from '../support/served.ts';

const save = { ...callTo('save', { name: 'a', text: 'b' }), usage: { inputTokens: 100_000, outputTokens: 100_000 } };

test('--max-cost needs a price, ends a run that has spent it, and holds for a resume until a flag replaces it', async () => {
  const { run, write, modelFlags, id } = await startCli(() => save);
  await write('clerk.mjs', CLERK);
  const command = ['run', 'Go', '--agent', 'clerk.mjs', '--id', id, '--max-cost', '0.25', '--json', ...modelFlags];
  expect(await run(command)).toMatchObject({ code: 2, stderr: expect.stringContaining('Add --price scripted=IN/OUT') });
  expect(await run([...command, '--price', '1,2'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('1.25/10'),
  });

  const { code, stdout } = await run([...command, '--price', '1/2']);
  expect(code).toBe(3);
  expect(JSON.parse(stdout)).toMatchObject({ reason: 'cost_budget_exhausted', steps: 1, usage: { cost: 0.3 } });
  const resumed = JSON.parse((await run(['resume', id, '--json', '--price', 'openai-compatible:scripted=2/2'])).stdout);
  expect(resumed).toMatchObject({ reason: 'cost_budget_exhausted', usage: { cost: 0.4 } });
});

test('--max-tokens and --max-steps reach a detached run', async () => {
  const { run, id, statusOf } = await startServed(({ toolChoice }) =>
    toolChoice === 'none' ? { text: 'So far.' } : save,
  );
  await run(['run', 'Go', '--detach', '--id', id, '--max-tokens', '150,000']);
  await run(['run', 'Go', '--detach', '--id', `${id}-steps`, '--max-steps', '2']);
  await expect.poll(() => statusOf(id), PATIENTLY).toMatchObject({ reason: 'token_budget_exhausted' });
  await expect
    .poll(() => statusOf(`${id}-steps`), PATIENTLY)
    .toMatchObject({ reason: 'exceeded_max_steps', toolCalls: [{}, {}] });
});

test("--max-steps caps each of the built-in agent's phases, and raises none's own limit", async () => {
  const model = { name: 'openai-compatible:scripted', baseUrl: 'http://127.0.0.1:1/v1' };
  const launch = await planLaunch({ cwd: '.', model, method: 'phases', web: true, limits: { maxSteps: 10 } });
  const { agent } = await new AgentBuilder(() => {}).build(launch);
  expect(agent.phases!.map((phase) => phase.agent.maxSteps)).toEqual([10, 10, 4, 10]);
  expect(agent.maxSteps).toBeUndefined();
});

test("--max-concurrent-requests holds over a batch's runs, for a model that a router picks too", async () => {
  const { open, opened } = gate();
  const { start, run, write, provider } = await startCli(() => ({ text: 'Done.', hold: opened }));
  const sdk = import.meta.resolve('@ai-sdk/openai-compatible');
  await write(
    'routed.mjs',
    `import { createOpenAICompatible } from '${sdk}';
    export default { name: 'routed', model: () => createOpenAICompatible({ name: 'p', baseURL: '${provider.url}' })('m') };`,
  );
  const flags = ['--max-concurrent-requests', '1', '--requests-per-minute', '100', '--tokens-per-minute', '100_000'];
  const { ended } = start(['batch', '-', '--agent', 'routed.mjs', '--id', provider.url, ...flags], { stdin: 'a\nb\n' });
  await provider.waitForRequest();
  const waits = async () =>
    JSON.parse((await run(['list', '--label', `batch=${provider.url}`, '--json'])).stdout).map(
      ({ waiting }: any) => waiting?.rateLimit.cause,
    );
  await expect.poll(waits, PATIENTLY).toContain('maxConcurrent');
  expect(provider.requests).toHaveLength(1);
  open();
  expect(await ended).toMatchObject({ code: 0 });
});
