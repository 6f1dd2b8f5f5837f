import { readFile } from 'node:fs/promises';
import * as ai6 from 'ai';
import * as ai7 from 'ai-7';
import { createOpenAI } from 'openai-4';
import { expect, test, vi } from 'vitest';
import { z } from 'zod';
import { adviceOnAiSdkSetting, AI_SDK_SETTINGS } from '../../src/agent/ai-sdk-settings.ts';
import { parseOutput } from '../../src/agent/output.ts';
import { defineAgent, type Agent } from '../../src/index.ts';
import { finishScriptedRun } from '../runs/scripted-run.ts';
import { SCRIPTED_KEY } from '../support/scripted-provider.ts';

// That the table has every setting of both versions is checked by the compiler, in fixtures/ai-sdk-settings.ts.

const schema = z.object({ score: z.number() });

function refusalOf(agent: object): string {
  try {
    defineAgent(agent as Agent);
    return 'It was accepted.';
  } catch (error) {
    return (error as Error).message;
  }
}

test.each<[object, string]>([
  [{ system: 'Be brief.' }, 'no setting "system". On the agent, call it instructions.'],
  [{ temperature: 0.2 }, 'modelSettings: { temperature: 0.2 }'],
  [{ stopWhen: ai6.stepCountIs(5) }, 'write maxSteps: 5.'],
  [{ stopWhen: [ai7.isStepCount(7), ai7.hasToolCall('done')] }, 'maxSteps: 7. Other conditions have no counterpart'],
  [{ maxRetries: 2 }, 'maxAttempts: 3'],
  [{ timeout: 5000 }, 'start(agent, { budget: 5000 })'],
  [{ timeout: { stepMs: 900, chunkMs: 50 } }, '"timeout". On the agent, write modelTimeout: 900, stallTimeout: 50.'],
  [{ toolChoice: 'required' }, 'There is no counterpart'],
  [{ toolChoice: 'auto' }, 'Remove it'],
  [{ model: 'openai/gpt-5' }, 'gateway("openai/gpt-5")'],
  [{ instructions: [{ role: 'system', content: 'Be brief.' }] }, 'Give the content of the system message'],
  [{ tools: { ask: ai6.tool({ inputSchema: schema }) } }, 'no client-side tools'],
  [{ modle: 1 }, 'no setting "modle". Did you mean model?'],
  [{ max_steps: 1 }, 'Did you mean maxSteps?'],
  [{ temprature: 1 }, "the AI SDK's temperature? On the agent, write modelSettings: { temperature: 1 }"],
  [{ colour: 'red' }, 'no setting "colour". Use name, model,'],
])('an agent with %o is told: %s', (settings, advice) => {
  expect(refusalOf({ name: 'helper', ...settings })).toContain(advice);
});

test('one error names every setting that needs a change, and repeats no value that could be a key', () => {
  const secret = { authorization: 'hunter2' };
  const refusal = refusalOf({ system: 'Hi.', headers: secret, providerOptions: { secret }, maxSteps: 0 });
  expect(refusal.split('\n')).toEqual([
    '5 settings need a change:',
    ...['name must be', '"system"', '"headers"', '"providerOptions"', 'maxSteps must'].map((text) =>
      expect.stringContaining(text),
    ),
  ]);
  expect(refusal).not.toContain('hunter2');
});

test("a stop condition of the user's own is never called", () => {
  const stopWhen = vi.fn<() => boolean>();
  expect(refusalOf({ name: 'helper', stopWhen })).toContain('maxSteps: …');
  expect(stopWhen).not.toHaveBeenCalled();
});

test('a ToolLoopAgent of either version is refused, and the gateway model that is advised is accepted', () => {
  for (const { ToolLoopAgent, gateway } of [ai6, ai7]) {
    expect(refusalOf(new ToolLoopAgent({ model: 'openai/gpt-5' }))).toContain('Pass its settings to defineAgent');
    expect(refusalOf({ name: 'helper', model: gateway('openai/gpt-5') })).toBe('It was accepted.');
  }
});

test('every setting has advice whatever its value, and is in the docs', async () => {
  const page = await readFile(new URL('../../docs/ai-sdk-settings.md', import.meta.url), 'utf8');
  for (const key of Object.keys(AI_SDK_SETTINGS)) {
    expect(page).toContain(`\`${key}\``);
    for (const value of [undefined, null, 1, 'x', [], {}])
      expect(adviceOnAiSdkSetting(key, value)).toMatch(/^[A-Z].*\.$/);
  }
  expect(adviceOnAiSdkSetting('constructor')).toBeUndefined();
});

test.each([
  ['6', ai6.Output],
  ['7', ai7.Output as unknown as typeof ai6.Output],
])('each kind of Output in ai %s gives the value that the AI SDK would', async (_, Output) => {
  const parse = (output: Agent['output'], text: string) => parseOutput({ name: 'helper', output }, text);
  const choice = Output.choice({ options: ['yes', 'no'] });
  expect(await parse(Output.object({ schema }), 'So: {"score": 1}')).toEqual({ value: { score: 1 } });
  expect(await parse(Output.array({ element: schema }), '{"elements": [{"score": 1}]}')).toEqual({
    value: [{ score: 1 }],
  });
  expect(await parse(choice, '{"result": "no"}')).toEqual({ value: 'no' });
  expect(await parse(choice, '{"result": "maybe"}')).toEqual({ problem: expect.stringContaining('does not fit') });
  expect(await parse(Output.json(), '[1]')).toEqual({ value: [1] });
  expect(await parse(Output.text(), '[1]')).toEqual({ value: '[1]' });
});

test('Output.object and reasoning reach a provider of ai 7, and the model is told why an answer does not fit', async () => {
  const { result, requests } = await finishScriptedRun([{ text: '{"score": "high"}' }, { text: '{"score": 9}' }], {
    modelAt: (baseURL) => createOpenAI({ baseURL, apiKey: SCRIPTED_KEY }).chat('gpt-5'),
    modelSettings: { reasoning: 'low' },
    output: ai7.Output.object({ schema }),
  });
  expect(result.output).toEqual({ score: 9 });
  expect(requests[0]!.body).toMatchObject({
    reasoning_effort: 'low',
    response_format: { json_schema: { schema: { required: ['score'] } } },
  });
  expect(requests[1]!.messages.at(-1)!.text).toContain('expected number');
});
