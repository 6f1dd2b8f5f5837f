import { expect, test } from 'vitest';
import { z } from 'zod';
import { defineAgent, defineTool, subAgent, type Agent } from '../../src/index.ts';
import { researchAgent, type ResearchOptions } from '../../src/research/index.ts';
import { scriptedModel } from '../../src/testing/index.ts';
import type { ScriptedModel, ScriptedRequest, ScriptedTurn } from '../../src/testing/index.ts';
import { sentIn, useTestEnvironments } from '../support/skipped-time.ts';

const startEnvironment = useTestEnvironments();

const lookUp = defineTool({
  inputSchema: z.object({ city: z.string() }),
  execute: ({ city }) => `${city} is on a river.`,
});
const call = (name: string, input: object) => ({ name, input });
const labelsIn = (request: ScriptedRequest) => [...new Set(sentIn(request).match(/\[S[\da-f]{6}\]/g))];
const stepOf = ({ prompt }: ScriptedRequest) => prompt.filter(({ role }) => role === 'assistant').length;
const systemOf = ({ prompt }: ScriptedRequest) => prompt[0]!.content as string;
const lastMessageOf = ({ prompt }: ScriptedRequest) => JSON.stringify(prompt.at(-1));

const ROLES = {
  plan: 'You plan',
  review: 'You review',
  lead: 'You lead',
  write: 'You write',
  investigator: 'You investigate',
};
type Role = keyof typeof ROLES;
type Play = (request: ScriptedRequest) => ScriptedTurn;
const roleOf = (request: ScriptedRequest) =>
  (Object.keys(ROLES) as Role[]).find((role) => systemOf(request).includes(ROLES[role]))!;

const cityOf = (request: ScriptedRequest) => /Is (\w+) on/.exec(JSON.stringify(request.prompt[1]))![1]!;

/** An investigator that looks its city up, saves `findings` of it, and then plays `last`. */
function investigating(
  last: ScriptedTurn,
  findings = (city: string, label: string) => [`${city} is on a river ${label}.`],
): Play {
  return (request) => {
    const city = cityOf(request);
    const saving = findings(city, labelsIn(request)[0] ?? '').map((finding) => call('save_finding', { finding }));
    return [{ toolCalls: [call('lookUp', { city })] }, { toolCalls: saving }][stepOf(request)] ?? last;
  };
}

/** A lead that sends an investigator for the first `most` parts that it is given. */
function leading(most = Infinity): Play {
  return (request) => {
    const parts = systemOf(request).match(/^Part \d+: .*/gm) ?? [];
    if (stepOf(request) > 0 || parts.length === 0) return { text: 'That is all.' };
    return { toolCalls: parts.slice(0, most).map((prompt) => call('investigate', { prompt })) };
  };
}

const listing = (...cities: string[]) => ({
  text: cities.map((city, at) => `${at + 1}. Is ${city} on a river?`).join('\n'),
});

/** Scripts every role of the phases. Each reply takes 10 s, and a request of over `window` characters is refused. */
function scriptedTeam(plays: Partial<Record<Role, Play>> = {}, window = Infinity) {
  const team: Record<Role, Play> = {
    plan: () => listing('Oslo', 'Rome'),
    review: () => ({ text: 'NONE' }),
    lead: leading(),
    investigator: investigating({ text: 'Found it.' }),
    write: (request) => ({ text: `Sources in hand: ${labelsIn(request).length}.` }),
    ...plays,
  };
  return scriptedModel((request) => {
    if (sentIn(request).length > window) return { error: { status: 400, message: 'prompt is too long' } };
    if (sentIn(request).includes('Summarise it')) return { text: 'A summary.' };
    return { after: '10s', ...team[roleOf(request)](request) };
  });
}

async function research(model: ScriptedModel, options: ResearchOptions = {}, prompt = 'Which have rivers?') {
  const agent = researchAgent({ model, budgetMs: 20 * 60_000, tools: { lookUp }, ...options });
  await using env = await startEnvironment({ agents: [agent] });
  const run = await env.start(agent, { prompt, budget: '20m' });
  const result = await run.result();
  return { ...result, phases: result.toolCalls.map(({ name }) => name).join(' ') };
}

test('research plans, investigates in parallel and writes, and stops when the review names no gap', async () => {
  const write: Play = (request) => ({
    text: `Both are on a river ${labelsIn(request).join('')}, like Paris [S123456].`,
  });
  const { phases, output } = await research(scriptedTeam({ write }));

  expect(phases).toBe('plan investigate write review');
  expect(output).toMatch(/^Both are on a river \[1\].*\[2\].*, like Paris \[unverified\]\./);
  expect(output).toContain('Hurried: no.');
  expect(output).not.toContain('on a river?');
});

test('a gap is investigated and the report revised, until a reviewer that always finds gaps repeats itself', async () => {
  const model = scriptedTeam({ review: () => listing('Bern') });
  const { phases, output, draft } = await research(model);

  expect(phases).toBe('plan investigate write review investigate write review');
  expect([output, draft?.output]).toEqual(Array(2).fill(expect.stringMatching(/^Sources in hand: 3\./)));
  const revising = model.requests.findLast((request) => roleOf(request) === 'write');
  expect(sentIn(revising)).toMatch(/Finding: \W+Bern.*Finding: \W+(Oslo|Rome).*The answer so far.*hand: 2.*Is Bern/);
});

test('a round that finds nothing new is not written up', async () => {
  const investigator = investigating({ text: 'Found it.' }, () => ['Cities have rivers.']);
  const { phases, output } = await research(scriptedTeam({ review: () => listing('Bern'), investigator }));
  expect(phases).toBe('plan investigate write review investigate');
  expect(output).toMatch(/^Sources in hand: 2\./);
});

test('the report names the parts and the gaps that were skipped or cut', async () => {
  const found = investigating({ text: 'Found it.' });
  const model = scriptedTeam({
    lead: leading(1),
    review: () => listing('Bern'),
    investigator: (request) => (cityOf(request) === 'Bern' ? { after: '1h' } : found(request)),
  });
  const { status, output } = await research(model);
  expect(status).toBe('completed');
  expect(output?.match(/Is \w+ on a river/g)).toEqual(['Is Bern on a river', 'Is Rome on a river']);
});

test.each<[string, ScriptedTurn, boolean]>([
  ['fails', { error: { status: 400 } }, true],
  ['is cut', { after: '1h' }, true],
  ['writes one line', { text: 'No changes.' }, true],
  ['revises', { text: 'Oslo and Rome are both on rivers.' }, false],
])(
  'if the writer of a later round %s, the report lists what only that round reached, unless it is revised',
  async (_, revision, isListed) => {
    const write: Play = (request) =>
      sentIn(request).includes('[The answer so far]') ? revision : { text: 'Oslo is on a river, as was found.' };
    const { phases, output } = await research(scriptedTeam({ lead: leading(1), write }));

    expect(phases).toMatch(/^plan investigate write review investigate write/);
    expect(output).toMatch(isListed ? /^Oslo is on a river/ : /^Oslo and Rome/);
    expect(output!.includes('Is Rome on a river')).toBe(isListed);
  },
);

test('two research agents that are sub-agents of one run each keep their own agenda', async () => {
  const topicOf = (request: ScriptedRequest) => /About (\w+)/.exec(sentIn(request))![1]!;
  const model = scriptedTeam({
    plan: (request) => listing(topicOf(request)),
    lead: () => ({ text: 'Nothing was sent.' }),
    write: () => ({ text: 'Unknown.' }),
  });
  const ask = subAgent(researchAgent({ model, method: 'phases', tools: { lookUp } }), { description: 'Researches.' });
  const asking = ['Oslo', 'Rome'].map((city) => call('ask', { prompt: `About ${city}` }));
  const top = scriptedModel([{ toolCalls: asking }, { text: 'Done.' }]);
  const agent = defineAgent({ name: 'top', model: top, tools: { ask } });
  await using env = await startEnvironment({ agents: [agent] });
  await (await env.start(agent, { prompt: 'Go.', budget: '60m' })).result();

  const given = model.requests
    .filter((request) => roleOf(request) === 'lead')
    .map((request) => `${topicOf(request)} ${/Part 1: "Is (\w+)/.exec(systemOf(request))?.[1]}`);
  expect(new Set(given)).toEqual(new Set(['Oslo Oslo', 'Rome Rome']));
  expect(lastMessageOf(top.requests[1]!).match(/(?<=Is )\w+(?= on a river)/g)).toEqual(['Oslo', 'Rome']);
});

test('the writer has the saved findings though no investigator reported', async () => {
  const { output } = await research(scriptedTeam({ investigator: investigating({ text: 'Late.', after: '1h' }) }));
  expect(output).toMatch(/^Sources in hand: 2\./);
  expect(output).toContain('Hurried: yes');
});

test('a cutoff gives the notes, the sources and what was not reached, with no further model call', async () => {
  const model = scriptedTeam({ lead: leading(1), write: () => ({ text: 'The rivers of Europe', over: '2h' }) });
  const result = await research(model);

  expect(result).toMatchObject({ status: 'interrupted', reason: 'max_wall_clock_exceeded', output: null });
  expect(result.partial).toMatch(/^# Partial report\n\nThe deadline came/);
  expect(result.partial).toMatch(/- Oslo is on a river \[\d\]/);
  expect(result.partial).toMatch(/## Unfinished text\n\n> The\n/);
  expect(result.partial).toContain('Is Rome on a river?');
  expect(roleOf(model.requests.at(-1)!)).toBe('write');
});

test('a writer with a small window gets the best findings that fit, for a draft too, and reads the rest', async () => {
  const findings = (city: string, label: string) =>
    Array.from({ length: 8 }, (_, at) => `${city} ${at} ${'water '.repeat(165)}${at === 0 ? 'by hearsay' : label}`);
  const seen = { draft: '', first: '', pages: '' };
  function write(request: ScriptedRequest): ScriptedTurn {
    const sent = sentIn(request);
    if (request.tools === undefined) return { text: (seen.draft = sent) && 'A draft.' };
    seen.first ||= sent;
    seen.pages += lastMessageOf(request);
    if (seen.pages.includes('to 40 of 40')) return { text: 'The report.' };
    const after = [...seen.pages.matchAll(/Entries \d+ to (\d+)/g)].at(-1) ?? /the first (\d+) of/.exec(sent);
    return { toolCalls: [call('read_findings', { after: Number(after![1]) })] };
  }
  const plan = () => listing('Oslo', 'Rome', 'Bern', 'Riga', 'Kyiv');
  const model = scriptedTeam({ plan, investigator: investigating({ text: 'Found it.' }, findings), write }, 32_000);
  const { status, output } = await research(model);

  expect({ status, output }).toEqual({ status: 'completed', output: expect.stringMatching(/^The report\./) });
  for (const sent of [seen.draft, seen.first]) {
    expect(new Set(sent.match(/(?<=Finding: \W+)[A-Z]\w+/g)).size).toBe(5);
    expect(sent).not.toContain('hearsay');
  }
  expect(new Set((seen.first + seen.pages).match(/\w+ \d water/g)).size).toBe(40);
});

test.each(['small', 'loop', 'phases'] as const)(
  'by the method %s, a model is told that it repeats itself',
  async (method) => {
    const searching: Play = (request) => {
      if (lastMessageOf(request).includes('repeating yourself')) return { text: 'Told.' };
      const turn = { toolCalls: [call('lookUp', { city: 'Oslo' })] };
      return stepOf(request) < 2 ? turn : { text: 'Not told.' };
    };
    const model =
      method === 'phases'
        ? scriptedTeam({ plan: () => listing('Oslo'), investigator: searching })
        : scriptedModel(searching);
    await research(model, { method });
    expect(model.requests.map(lastMessageOf).filter((last) => last.includes('repeating yourself'))).toHaveLength(1);
  },
);

const QUESTION = '川のある都市はどれですか？';

test.each<[string, ResearchOptions]>([
  ['small', { method: 'small' }],
  ['loop', { method: 'loop' }],
  ['no tools', { tools: {} }],
])("by the method %s, a forced last turn and a draft end on the question's language", async (method, options) => {
  const model = scriptedModel((request) => {
    if (/no more time for tools|best answer so far/.test(lastMessageOf(request).slice(-700)))
      return { text: 'オスロ。' };
    return {
      after: '5m',
      toolCalls: [call('lookUp', { city: 'Oslo' })],
      ...(method === 'no tools' && { after: '1h' }),
    };
  });
  const { forced } = await research(model, options, QUESTION);

  expect(forced).toBe(true);
  expect(systemOf(model.requests[0]!)).toContain('language');
  const own = model.requests.map(lastMessageOf).filter((last) => /You have time for|Time left|Time budget/.test(last));
  expect(own.length).toBeGreaterThan(0);
  for (const last of own) expect(last).toMatch(new RegExp(`language.*${QUESTION}\\W+$`));
});

test("in phases, every request ends on the question's language, a sub-agent's and the draft's too", async () => {
  const model = scriptedTeam();
  await research(model, {}, QUESTION);
  expect(new Set(model.requests.map(roleOf)).size).toBe(5);
  for (const request of model.requests)
    expect(lastMessageOf(request)).toMatch(new RegExp(`language.*${QUESTION}\\W+$`));
});

test('a run that began with three phases and no rounds finishes with this agent, in one round', async () => {
  const agent = researchAgent({
    model: scriptedTeam({ review: () => listing('Bern') }),
    method: 'phases',
    tools: { lookUp },
  });
  const phases = agent
    .phases!.filter(({ rounds }) => rounds !== 'later')
    .map((phase) => ({ ...phase, rounds: undefined }));
  const agents = [{ ...agent, phases, repeat: undefined, reminder: undefined } as unknown as Agent];
  await using env = await startEnvironment({ agents, outages: true });
  const run = await env.start(agents[0]!, { prompt: 'Which have rivers?', budget: '20m' });
  await env.sleep('15s');
  await env.stopWorker();
  agents[0] = agent;
  await env.startWorker();

  const { toolCalls, output } = await run.result();
  expect(toolCalls.map(({ name }) => name)).toEqual(['plan', 'investigate', 'write']);
  expect(output).toMatch(/^Sources in hand: 2\./);
});
