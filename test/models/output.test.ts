import { expect, test } from 'vitest';
import { z } from 'zod';
import type { Agent } from '../../src/agent/agent.ts';
import { parseOutput } from '../../src/agent/output.ts';

const COUNT = z.object({ n: z.number() });
const parse = (text: string, output: z.ZodType = COUNT) => parseOutput({ name: 'a', output } as Agent, text);

test.each([
  'Sure! {"n": 4}',
  '{"n": 4}\n\nAnything else?',
  'I filled in {count} from [1] and [the table]: {"n": 4}.',
  'An open { or "{" or [ in prose, then {"n": 4} :-}',
  'Here: {"note": "a } and a \\" and a {", "n": 4}',
  'From {"query": "tides"} I got {"n": 4}',
  'It is {"n": 4}. Again: { "n":4 }',
  'Not {"n": 1}, but:\n```json\n{"n": 4}\n```',
  '```json {"n": 4}```',
  '```sh\nwc -l\n```\n```json\n{"n": 4, "code": "```"}\n```',
])('the value in %j is found', async (text) => {
  expect(await parse(text)).toEqual({ value: { n: 4 } });
});

test('an array is found in prose, and a number in a fence', async () => {
  expect(await parse('By [1]: [{"n": 4}], I think.', z.array(COUNT))).toEqual({ value: [{ n: 4 }] });
  expect(await parse('Here:\n```\n4\n```', z.number())).toEqual({ value: 4 });
});

test.each([
  ['Either {"n": 4} or {"n": 5}.', 'more than one'],
  ['By [1]: {"result": {"n": 4}}', 'does not fit its schema: [ { "expected": "number"'],
  ['Sure! [{"n": 4}]', 'does not fit'],
  ['"{\\"n\\": 4}"', 'does not fit'],
  ['{"a": 1}, "b": {"n": 4}}', 'does not fit'],
  ['{"result": {"n": 4}, "more": ', 'not JSON'],
  ['{"result": {"n": 4},}', 'not JSON'],
  ['{result: {"n": 4}}', 'not JSON'],
  ['{\'result\': {"n": 4}}', 'not JSON'],
  ['[{"n": 4}, {"n"', 'not JSON'],
  ['Like {"n": 1}, so: {"n": ', 'not JSON'],
  ['Four.', 'not JSON'],
])('%j has no value', async (text, problem) => {
  expect(await parse(text)).toEqual({ problem: expect.stringContaining(problem) });
});

// A reading that went back over the text would take hours at this length, and the test would time out.
test.each(['{', '[', '{ ', '{"', '[a', '{"a":', '```json\n', '\n', '[1] '])(
  'a long run of %j is read',
  async (unit) => {
    expect(await parse(`\`\`\`${unit.repeat(1_000_000)}`)).toHaveProperty('problem');
  },
);
