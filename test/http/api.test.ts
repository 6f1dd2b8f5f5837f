import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { get } from 'node:http';
import { join } from 'node:path';
import { Validator } from '@seriousme/openapi-schema-validator';
import { expect, test } from 'vitest';
import { Status } from '../../src/http/schemas.ts';
import { callTo, statesOf } from '../runs/scripted-run.ts';
import { PATIENTLY, reportOf, startCli } from '../support/cli.ts';
import { startServed } from '../support/served.ts';

const failure = (code: number, name: string) => ({
  code,
  body: { error: { code: name, message: expect.any(String) } },
});
const eventsIn = (stream: string) =>
  [...stream.matchAll(/^data: (.*)\nid: (.*)$/gm)].map(([, data, id]) => ({ id, ...JSON.parse(data!) }));

test('a run is started, followed, read and removed', async () => {
  const {
    api,
    id: suffix,
    run,
  } = await startServed([callTo('save', { name: 'a b/ü.html', text: '<p>' }), { text: 'Done.' }]);
  const id = `team/ü ${suffix}`;
  const started = await api('/runs', { agent: 'clerk', prompt: 'Go.', budget: '10m', id });
  expect(started).toMatchObject({ code: 201, body: { runId: id, agent: 'clerk' } });
  const path = started.headers.get('location')!.replace('/api', '');

  const events = eventsIn((await api(`${path}/events`)).body);
  expect([events[0].type, events.at(-1).type]).toEqual(['run_started', 'run_ended']);
  expect(
    events
      .filter(({ type }) => type === 'text')
      .map(({ text }) => text)
      .join(''),
  ).toBe('Done.');
  const from = (event: { id: string }) => api(`${path}/events`, undefined, { headers: { 'Last-Event-ID': event.id } });
  expect(eventsIn((await from(events.at(-3))).body)).toEqual(events.slice(-2));

  const printed = JSON.parse((await run(['attach', id, '--json'])).stdout);
  expect((await from(events.at(-1))).code).toBe(204);
  expect(Status.strict().parse((await api(path)).body)).toEqual(printed);
  expect((await api('/runs?limit=1000')).body).toContainEqual(printed);
  expect((await api(`${path}/transcript`)).body).toHaveLength(4);
  expect((await api(`${path}/artifacts`)).body).toEqual(['a b/ü.html']);
  const file = await api(`${path}/artifacts/a%20b/%C3%BC.html`);
  expect([file.body, file.headers.get('content-type')]).toEqual(['<p>', 'application/octet-stream']);

  expect(await api(`${path}/finish`, {})).toMatchObject(failure(409, 'run_state'));
  expect(await api('/runs', { prompt: 'Go.', id })).toMatchObject(failure(409, 'run_state'));
  expect(await api(`${path}/artifacts/..%2Frun.json`)).toMatchObject(failure(400, 'invalid_input'));
  expect((await api(path, undefined, { method: 'DELETE' })).code).toBe(204);
  await expect.poll(() => api(path), PATIENTLY).toMatchObject(failure(404, 'unknown_run'));
});

test('a run that is started with drafts has them in its events and its status', async () => {
  const script = [callTo('save', { name: 'a', text: 'b' }), { text: 'A draft.' }, { status: 401 }];
  const { api, id, statusOf } = await startServed(script);
  await api('/runs', { prompt: 'Go.', budget: '1h', draft: true, id });

  expect(eventsIn((await api(`/runs/${id}/events`)).body)).toContainEqual(
    expect.objectContaining({ type: 'draft_written', output: 'A draft.' }),
  );
  expect(Status.strict().parse(await statusOf(id))).toMatchObject({
    status: 'failed',
    draft: { output: 'A draft.', step: 1 },
  });
  expect(await api('/runs', { prompt: 'Go.', draft: 'yes' })).toMatchObject(failure(400, 'invalid_input'));
});

test('a conversation with a large image starts one run, however often it is posted', async () => {
  const { api, id, provider } = await startServed([{ text: 'A dot.' }]);
  const url = `data:image/png;base64,${'A'.repeat(3_000_000)}`;
  const parts = [
    { type: 'file', mediaType: 'image/png', url },
    { type: 'text', text: 'What is it?' },
  ];
  const request = { messages: [{ id: 'u', role: 'user', parts }], id, ifExists: 'attach' };
  expect(await api('/runs', request)).toMatchObject({ code: 201, body: { runId: id, prompt: 'What is it?' } });
  await api(`/runs/${id}/events`);
  await expect.poll(() => api('/runs', request), PATIENTLY).toMatchObject({ body: { runId: id, output: 'A dot.' } });
  expect(provider.requests.map(({ rawBody }) => rawBody.includes(url))).toEqual([true]);

  const refused = await api('/runs', {
    messages: [
      { role: 'user', content: 'Hi' },
      { role: 'robot', content: 'Beep' },
    ],
  });
  expect(refused).toMatchObject({ code: 400, body: { error: { message: expect.stringMatching(/^messages\[1]/) } } });
});

test('every control reaches the run', async () => {
  const script = [
    callTo('pay', { to: 'Ann' }, { to: 'Bob' }),
    { silent: true },
    { text: 'In short.' },
    { silent: true },
  ];
  const { api, id, statusOf, provider, directory } = await startServed(script);
  const { deadline } = (await api('/runs', { prompt: 'Go.', budget: '10m', id })).body;
  await expect.poll(async () => (await statusOf(id)).approvals, PATIENTLY).toHaveLength(2);
  const extended = await api(`/runs/${id}/extend`, { by: '5m' });
  expect(Date.parse(extended.body.deadline) - Date.parse(deadline)).toBe(300_000);
  await api(`/runs/${id}/say`, { text: 'Be brief.' });
  await api(`/runs/${id}/approve`, { call: '1.1' });
  await api(`/runs/${id}/deny`, { call: '1.2', reason: 'Not Bob.' });
  expect((await provider.waitForRequest(2)).rawBody).toMatch(/Not Bob\..*Be brief\./);
  await api(`/runs/${id}/finish`, '');
  await expect.poll(() => statusOf(id), PATIENTLY).toMatchObject({ output: 'In short.', forced: true });
  expect(statesOf(await statusOf(id))).toEqual(['succeeded', 'denied']);
  expect(await readFile(join(directory, 'effects'), 'utf8')).toBe('Ann');

  const { runId } = (await api('/runs', { resume: id })).body;
  await api(`/runs/${runId}/cancel`, {});
  await expect.poll(() => statusOf(runId), PATIENTLY).toMatchObject({ status: 'cancelled' });
});

test('bad requests and other sites are refused, and the description is valid OpenAPI', async () => {
  const { api, server, provider } = await startServed([]);
  const go = { prompt: 'Go.' };
  for (const body of ['{', [], {}, { ...go, budget: '90' }, { ...go, buget: '9m' }, { prompt: 7 }]) {
    expect(await api('/runs', body)).toMatchObject(failure(400, 'invalid_input'));
  }
  expect(await api('/runs', { ...go, agent: 'other' })).toMatchObject(failure(400, 'unknown_agent'));
  expect(await api('/runs/absent/events')).toMatchObject(failure(404, 'unknown_run'));
  expect(await api('/runs/absent/events?after=x')).toMatchObject(failure(400, 'invalid_input'));
  expect(await api('/absent')).toMatchObject(failure(404, 'unknown_route'));
  expect(await api('/../detached', { ...go, flags: {}, secret: 'guess' })).toMatchObject(failure(403, 'forbidden'));
  for (const Origin of ['https://other.test', 'null', 'http://127.0.0.1:1']) {
    expect(await api('/runs', go, { headers: { Origin } })).toMatchObject(failure(403, 'forbidden'));
  }
  const [rebound] = await once(
    get(`${server.url}/api/runs`, { headers: { Host: '127.0.0.1.other.test' } }),
    'response',
  );
  expect(rebound.resume().statusCode).toBe(403);
  expect(await api('/health')).toMatchObject({ code: 200, body: { status: 'ok' } });
  expect(await new Validator().validate((await api('/openapi.json')).body)).toEqual({ valid: true });
  expect(await api('/runs', { prompt: 'x'.repeat(2_200_000) })).toMatchObject(failure(413, 'too_large'));
  expect(provider.requests).toEqual([]);
});

test('a token is needed on another interface, and once it is set, for all but the health route', async () => {
  const { api, run } = await startServed([], { TIMEBOX_TOKEN: 'open-sesame' });
  expect(await run(['serve', '--host', '0.0.0.0'])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('TIMEBOX_TOKEN'),
  });
  for (const headers of [{}, { Authorization: 'Bearer open' }] as Record<string, string>[]) {
    for (const path of ['/runs', '/../page/runs/x'])
      expect(await api(path, undefined, { headers })).toMatchObject(failure(401, 'unauthorized'));
  }
  expect((await api('/health', undefined, { headers: {} })).code).toBe(200);
  expect((await api('/agents')).body).toEqual(['clerk']);
});

test('with no agent named, the built-in one is chosen by the budget', async () => {
  const cli = await startCli(() => ({ text: 'Noon.' }));
  const { url } = await cli.startService(['serve', ...cli.modelFlags]);
  const answerFor = async (budget: string) => {
    const { runId } = await (
      await fetch(`${url}/api/runs`, { method: 'POST', body: JSON.stringify({ prompt: 'When?', budget }) })
    ).json();
    return JSON.parse((await cli.run(['attach', runId, '--json'])).stdout);
  };
  expect(await Promise.all(['5m', '20m'].map(answerFor))).toMatchObject([
    { agent: 'research', steps: 1, output: reportOf('Noon.') },
    { agent: 'deep-research', steps: 3, output: reportOf('Noon.') },
  ]);
});
