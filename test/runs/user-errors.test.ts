import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { scriptedModel } from '../../src/testing/index.ts';
import { awkwardValues } from '../support/awkward-values.ts';
import { PATIENTLY } from '../support/cli.ts';
import { callTo, finishScriptedRun, resultsIn, startScriptedRun, statesOf, toolOf } from './scripted-run.ts';

const done = { text: 'Done.' };
const callsTo = (tools: object) => ({ toolCalls: Object.keys(tools).map((name) => ({ name })) });
const throwing = (value: unknown) => (): never => {
  throw value;
};

test('a tool that throws anything at all has failed, and the model is told what can be said', async () => {
  const values = [...awkwardValues(), ['nothing', undefined, 'unknown error'] as const];
  const tools = Object.fromEntries(values.map(([name, value]) => [name, toolOf(throwing(value))]));
  const { result, requests } = await finishScriptedRun([callsTo(tools), done], { tools });
  expect(statesOf(result)).toEqual(values.map(() => 'failed'));
  expect(resultsIn(requests[1])).toEqual(values.map(([, , said]) => said));
});

test('a toModelOutput or a schema that throws fails its call, with a warning', async () => {
  const [, circular, said] = awkwardValues()[0]!;
  const tools = {
    shaped: toolOf(() => 1, { toModelOutput: throwing(circular) }),
    checked: toolOf(() => 1, { inputSchema: z.object({}).refine(throwing(circular)) }),
    misfit: toolOf(() => 1, { inputSchema: z.object({ n: z.number() }) }),
  };
  const { result, requests, events } = await finishScriptedRun([callsTo(tools), done], { tools });

  expect(statesOf(result)).toEqual(['failed', 'failed', 'failed']);
  expect(resultsIn(requests[1])[0]).toBe(`The tool ran, but its result cannot be given: ${said}`);
  expect(result.warnings).toEqual([
    `The inputSchema of tool "checked" threw: ${said}`,
    `The result of tool "shaped", or its toModelOutput, could not be used: ${said}`,
  ]);
  expect(events.flatMap((event) => (event.type === 'warning' ? event.text : []))).toEqual(result.warnings);
});

test('a needsApproval that throws makes its call wait, with a warning that holds no secret', async () => {
  vi.stubEnv('RULES_TOKEN', 'rules-0123456789');
  onTestFinished(() => void vi.unstubAllEnvs());
  const pay = toolOf(() => 'Paid.', { needsApproval: throwing(new Error('Bad token rules-0123456789.')) });
  const { run } = await startScriptedRun([callTo('pay'), done], { tools: { pay } });

  await expect.poll(async () => (await run.status()).approvals, PATIENTLY).toHaveLength(1);
  expect((await run.status()).warnings).toEqual([
    'The needsApproval of tool "pay" threw, so its call waits for approval: Bad token [redacted].',
  ]);
  await run.cancel();
  await run.result();
});

test('an output schema that throws gives a warning, and the model may answer again', async () => {
  const output = z.object({ n: z.string().refine((n) => BigInt(n) > 0) });
  const { result } = await finishScriptedRun([{ text: '{"n":"one"}' }, { text: '{"n":"1"}' }], { output });
  expect(result.output).toEqual({ n: '1' });
  expect(result.warnings).toEqual(['The output schema threw: Cannot convert one to a BigInt']);
});

test.each([
  ['throws', throwing(Object.create(null)), '{}'],
  ['is async and rejects', () => Promise.reject(new Error('No.')), 'what it gave is not an AI SDK model object'],
])('a router that %s gives a warning, though a fallback answers', async (_, router, said) => {
  const { result } = await finishScriptedRun([], {
    modelAt: () => router as never,
    fallbacks: [scriptedModel([done])],
  });
  expect(result).toMatchObject({ output: 'Done.', warnings: [`The agent chose no model: ${said}`] });
});

test('a model object that throws what cannot be read fails the run', async () => {
  const [, revoked, said] = awkwardValues().find(([name]) => name === 'revoked_proxy')!;
  const { result } = await finishScriptedRun([], { modelAt: () => scriptedModel(throwing(revoked)) });
  expect(result).toMatchObject({ reason: 'llm_error', error: said });
});

test.each([
  ['throws', throwing(new Error('No template.')), 'No template.'],
  ['gives no text', () => 7, 'It returned number, and not a string.'],
  ['never returns', () => new Promise(() => {}), 'It took more than 3 s.'],
])('a report that %s leaves a draft as it was, with a warning', async (_, onDraft, said) => {
  const { result, events } = await finishScriptedRun(
    (request, index) => (request.toolChoice === 'none' ? { text: 'So far.' } : index < 1 ? callTo('look') : done),
    {
      tools: { look: toolOf(() => 'Seen.') },
      budget: '10m',
      draft: true,
      draftAt: [0],
      report: ({ isDraft }) => (isDraft ? (onDraft() as never) : 'Report.'),
    },
  );
  expect(events.find(({ type }) => type === 'draft_written')).toMatchObject({ output: 'So far.' });
  expect(result.warnings).toEqual([
    `The report of agent "scripted" failed on a draft, which stands as it was: ${said}`,
  ]);
});
