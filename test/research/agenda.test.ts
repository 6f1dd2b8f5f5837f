import { expect, test } from 'vitest';
import type { RunResult } from '../../src/index.ts';
import { isWorthGoingOn, noteInvestigation, notePlan, noteReview, readAgenda } from '../../src/research/agenda.ts';
import { readParts } from '../../src/research/read-parts.ts';

const PLAN = '1. Does Oslo have a river?\n2. How old is the harbour of Rome?';

/** Artifacts in memory, and the ends of made-up runs, one after the other. */
function setUp() {
  const files = new Map<string, string | Uint8Array>();
  const artifacts = {
    list: async () => [...files.keys()],
    read: async (name: string) => Buffer.from(files.get(name)!),
  };
  const ended = (result: Partial<RunResult>, prompt?: string) => ({
    // Only an investigator, which is the child of a phase, is given a prompt here.
    runId: prompt === undefined ? 'run:1.1' : 'run:2.1:1.1',
    result: {
      runId: 'run',
      status: 'completed',
      startedAt: new Date(1e12 + files.size).toISOString(),
      ...result,
    } as RunResult,
    prompt: prompt ?? 'Which?',
    artifacts,
    context: undefined,
    saveArtifact: async (name: string, data: string | Uint8Array) => void files.set(name, data),
  });
  const open = async () => (await readAgenda({ runId: 'run', artifacts })).open.map(({ title }) => title);
  const investigates = () =>
    isWorthGoingOn({ ...ended({}), runId: 'run', phase: 'investigate', round: 2, reports: [], remainingMs: 1 });
  return { ended, open, investigates };
}

test.each([
  ['numbers', 'Here is the plan:\n\n1. Oslo\n   1. Look at maps.\n2) Rome\n   - 3.5 km'],
  ['bold headings', '## Plan\n### **1. Oslo**\n- Maps\n### **Question 2:** Rome'],
  ['numbers on lines of their own', '**Part 1:**\nOslo\n\n**Part 2:**\nRome'],
  ['full-width numbers', '１．Oslo\n（２）Rome'],
  ['bullets', 'Plan:\n- Oslo\n  - Maps\n* **Rome**'],
  ['headings', '# Plan\n## Oslo\nMaps.\n## Rome'],
])('the parts of a plan are read from %s', (_, plan) => {
  expect(readParts(plan).map(({ title }) => title)).toEqual(['Oslo', 'Rome']);
});

test.each([
  ['by number', ['Part 2: Look into it.'], ['Does Oslo have a river?']],
  ['by two numbers', ['Parts 1 and 2: Look into it.'], []],
  ['by its words', ['For a study of cities, find how old the harbour in Rome is.'], ['Does Oslo have a river?']],
  ['by count, in another language', ['オスロの川', 'ローマの港'], []],
  ['not at all, if too few are', ['ローマの港'], ['Does Oslo have a river?', 'How old is the harbour of Rome?']],
])('investigations are matched to parts %s', async (_, prompts, left) => {
  const { ended, open } = setUp();
  await notePlan(ended({ output: PLAN }));
  for (const prompt of prompts) await noteInvestigation(ended({}, prompt));
  expect(await open()).toEqual(left);
});

test('a hurried part is carried into the next round, and a gap that was investigated before is not', async () => {
  const { ended, open } = setUp();
  await notePlan(ended({ output: PLAN }));
  await noteInvestigation(ended({}, 'Part 1: Oslo.'));
  await noteInvestigation(ended({ forced: true }, 'Part 2: Rome.'));
  await noteReview(ended({ output: '1. does oslo have a river\n2. What of Bern?' }));
  expect(await open()).toEqual(['What of Bern?', 'How old is the harbour of Rome?']);
});

test.each([
  ['NONE', false],
  ['**None.**\n\n- It is well supported.\n- It is clear.', false],
  ['1. None', false],
  ['The report is complete:\n- It covers both cities.\n- Its claims are supported.\n\nNONE', false],
  ['The report covers both cities, and its claims are supported.\nNONE', false],
  ['1. What of Bern?\n\nNONE', true],
  ['Gaps:\n- Bern is missing.\n\n**Unsupported claims:**\nNone', true],
  ['- Bern is missing.\n- None', true],
  ['なし', false],
  ['', false],
  ['The draft is fine as far as it goes, but it says nothing at all of Bern.', true],
  ['I wonder:\nWhat of Bern?', true],
])('after the review %j, whether to investigate is %s', async (output, goesOn) => {
  const { ended, investigates } = setUp();
  await noteReview(ended({ output }));
  expect(await investigates()).toBe(goesOn);
});
