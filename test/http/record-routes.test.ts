import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directoryStore } from '../../src/index.ts';
import { Matches, ModelCall, Overview, RunRequest } from '../../src/http/schemas.ts';
import { callTo } from '../runs/scripted-run.ts';
import { PATIENTLY } from '../support/cli.ts';
import { recordAsWorker } from '../support/made-up-runs.ts';
import { startServed } from '../support/served.ts';

function messagesIn(stream: string) {
  const messages = stream.split('\n\n').filter(Boolean);
  return messages.map((text) => ({
    name: /^event: (.*)$/m.exec(text)?.[1],
    data: JSON.parse(/^data: (.*)$/m.exec(text)![1]!),
  }));
}
const eventsIn = (stream: string) => messagesIn(stream).flatMap(({ name, data }) => (name ? [] : [data]));

test("a tree's stream has each event of each run once, from whichever offset it is carried on", async () => {
  const { api, id } = await startServed(({ messages }) => {
    if (messages.length > 1) return { text: 'Done.' };
    return messages[0]!.text === 'Go.'
      ? callTo('ask', { prompt: 'One.' }, { prompt: 'Two.' })
      : callTo('save', { name: 'a', text: 'b' });
  });
  await api('/runs', { prompt: 'Go.', id });
  const live = (await api(`/runs/${id}/events/tree`)).body;
  expect(messagesIn(live).findLast(({ name }) => name === 'status')!.data).toMatchObject({ output: 'Done.' });

  const byPath = (events: any[]) =>
    ['', '1.1', '1.2'].map((at) =>
      events
        .filter(({ path, type }) => path === at && type !== 'text')
        .map(({ path: _, offset: _offset, ...event }) => event),
    );
  const own = await Promise.all(['', ':1.1', ':1.2'].map((child) => api(`/runs/${id}${child}/events`)));
  const whole = byPath(
    own.flatMap(({ body }, index) => eventsIn(body).map((event) => ({ ...event, path: ['', '1.1', '1.2'][index] }))),
  );
  const events = eventsIn((await api(`/runs/${id}/events/tree`)).body);
  expect(byPath(eventsIn(live))).toEqual(whole);
  expect(events.at(-1)).toMatchObject({ type: 'run_ended', path: '', offset: expect.stringMatching(/^\d+\.0$/) });

  for (const given of [eventsIn(live), events]) {
    for (const [place, { offset }] of given.entries()) {
      const rest = eventsIn((await api(`/runs/${id}/events/tree?after=${offset}`)).body);
      expect(byPath([...given.slice(0, place + 1), ...rest])).toEqual(whole);
    }
  }
});

test("a run's parts are read singly, and a wrong request for one is refused", async () => {
  const memo = 'Clause. '.repeat(400);
  const { api, id, statusOf } = await startServed([
    { ...callTo('pay', { to: 'Ann', memo }), text: 'I will pay.', thinking: { text: 'It is due.' } },
    { text: 'See notes.md and https://example.test/a.' },
  ]);
  await api('/runs', { prompt: 'Go.', budget: '20m', id, draft: false, context: { secret: 'hush' } });
  await expect.poll(async () => (await statusOf(id)).approvals, PATIENTLY).toHaveLength(1);
  const get = async (path: string) => (await api(`/runs/${id}${path}`)).body;

  expect(ModelCall.strict().parse(await get('/model-calls/1'))).toEqual({
    reasoning: 'It is due.',
    text: 'I will pay.',
    toolCalls: [{ name: 'pay', input: { to: 'Ann', memo } }],
  });
  expect(await get('/text')).toBeNull();
  expect(await get('/tool-results/1.1')).toMatchObject({ error: { code: 'unknown_call' } });
  expect(RunRequest.strict().parse(await get('/request'))).toEqual({
    agent: 'clerk',
    prompt: 'Go.',
    budget: 1_200_000,
    draft: false,
  });

  await api(`/runs/${id}/approve`, { call: '1.1' });
  await get('/events');
  expect(await get('/tool-results/1.1')).toEqual({ state: 'succeeded', text: 'Paid.' });
  const html = '<p>See notes.md and <a href="https://example.test/a">https://example.test/a</a>.</p>\n';
  expect(await get('/text')).toMatchObject({ kind: 'answer', format: 'markdown', html });
  expect(Matches.parse(await get('/search?text=IS%20%20due')).matches).toMatchObject([{ path: '', step: 1 }]);
  expect(await get('/search?text=.*')).toEqual({ matches: [], hasMore: false });

  for (const path of [
    '/model-calls/..%2Frun',
    '/tool-results/..%2Frun',
    '/search?text=+',
    '/events/tree?after=1.0,x=1',
  ]) {
    expect(await get(path)).toMatchObject({ error: { code: 'invalid_input' } });
  }
  for (const path of [
    'request',
    'opening',
    'model-calls/1',
    'tool-results/1.1',
    'search?text=a',
    'text',
    'events/tree',
  ]) {
    expect((await api(`/runs/no-${id}/${path}`)).body).toMatchObject({ error: { code: 'unknown_run' } });
  }

  expect((await api(`/../page/runs/${id}`)).body).toMatchObject({
    status: { status: 'completed' },
    lanes: expect.arrayContaining([
      { label: 'approval', depth: 0, bars: [expect.objectContaining({ outcome: 'approved' })] },
    ]),
    reportHtml: html,
  });
});

test('the refusal of a start names its field', async () => {
  const { api } = await startServed([]);
  const faults = {
    prompt: ' ',
    agent: 'nobody',
    budget: '90',
    deadline: '2020-01-01T00:00Z',
    draft: 1,
    resume: 'gone',
    contextOf: 'gone',
    labels: { '!': '' },
  };
  for (const [field, value] of Object.entries(faults)) {
    expect((await api('/runs', { prompt: 'Go.', [field]: value })).body.error.field).toBe(field);
  }
  const both = await api('/runs', { prompt: 'Go.', budget: '1m', deadline: '2099-01-01T00:00Z' });
  expect(both.body.error).toEqual({ code: 'invalid_input', message: expect.any(String) });
});

test('an overview counts each input of a batch once, and leaves a run that only has its label alone', async () => {
  const { api, id: agent, home } = await startServed([]);
  const store = directoryStore(join(home, 'records'));
  const runs = [
    { runId: 'first', labels: { batch: 'b', 'batch.index': '0' }, end: 'failed' },
    { runId: 'labelled', labels: { batch: 'b' } },
    { runId: 'second', labels: { batch: 'b', 'batch.index': '1' }, end: 'failed' },
    { runId: 'retried', labels: { batch: 'b', 'batch.index': '0' } },
  ] as const;
  for (const [place, run] of runs.entries()) await recordAsWorker(store, { ...run, agent, startedAt: 1000 * place });

  const page = async (query: string) => Overview.parse((await api(`/overview?agent=${agent}&${query}`)).body);
  const first = await page('batches=fold&limit=1');
  expect(first.rows.map(({ runId, batch }) => [runId, batch])).toEqual([['labelled', undefined]]);
  expect(await page(`batches=fold&limit=1&after=${first.next}`)).toMatchObject({
    rows: [{ runId: 'first', batch: { id: 'b', counts: { completed: 1, failed: 1 }, approvals: 0 } }],
    next: null,
  });
  expect((await page('')).rows).toHaveLength(4);
  expect((await page('batches=fold&since=1970-01-01T00:00:02Z')).rows).toMatchObject([{ runId: 'second' }]);
});
