import { Client, Connection } from '@temporalio/client';
import { inject, test } from 'vitest';
import { TimeboxClient } from '../../src/index.ts';
import { calling, setScene } from '../crashes/scene.ts';
import { startDevServer } from '../support/dev-server.ts';
import { eventsOf } from '../support/events-of.ts';
import { startRelay } from '../support/relay.ts';

const CUT = { reason: 'max_wall_clock_exceeded', provisional: true, workerUnavailable: true };
const WORKING = [calling('note'), { text: 'So far', end: 'hang' } as const];

test.for([
  ['killed', 'well'],
  ['paused', 'well'],
  ['killed', 'paused'],
] as const)(
  'with its worker %s and its server %s, the caller gets the work so far',
  async ([worker, fault], context) => {
    const { expect } = context;
    const server = await startDevServer();
    context.onTestFinished(() => server.stop());
    const { runs, startWorker, textIsStored, shortBudget } = await setScene(context, WORKING, server.address);
    const working = await startWorker();
    const run = await runs.start('plain', { prompt: 'Go.', budget: '1h' });
    const results = [run.result(), runs.get(run.id).result()];
    await textIsStored(run.id, 2);
    // Both waits began with an hour to go.
    await runs.get(run.id).setDeadline(new Date(Date.now() + shortBudget()));
    for await (const { type } of run.events()) if (type === 'deadline_moved') break;

    await (worker === 'killed' ? working.kill() : working.signal('SIGSTOP'));
    if (fault === 'paused') await server.pause();

    for (const result of await Promise.all(results)) {
      expect(result).toMatchObject({ ...CUT, partial: 'So far', toolCalls: [{ state: 'succeeded' }] });
      expect(Date.now()).toBeGreaterThan(Date.parse(result.deadline!));
    }
    expect(await run.status()).toMatchObject(CUT);
    expect(await runs.list()).toMatchObject([CUT]);
    expect(await run.hooks({ wait: true })).toEqual({});
  },
);

test.for(['killed', 'paused'] as const)('with the server %s, runs are read from the record', async (fault, context) => {
  const { expect } = context;
  const server = await startDevServer();
  context.onTestFinished(() => server.stop());
  const { runs, startWorker, textIsStored } = await setScene(context, [{ text: 'Done.' }, ...WORKING], server.address);
  await startWorker();
  const first = await runs.start('plain', { prompt: 'Go.' });
  const before = await Promise.all([first.result(), first.result().then(() => first.transcript()), eventsOf(first)]);
  const { id } = await runs.start('plain', { prompt: 'Go.', budget: '1h' });
  await textIsStored(id, 2);

  await (fault === 'killed' ? server.kill() : server.pause());

  const [ended, open, unknown] = [runs.get(first.id), runs.get(id), runs.get('no such run')];
  expect(await Promise.all([ended.status(), ended.transcript()])).toEqual(before.slice(0, 2));
  expect(await ended.result()).toEqual(before[0]);
  expect((await eventsOf(ended)).at(-1)).toEqual(before[2].at(-1));
  expect([await ended.artifacts(), await open.artifacts()]).toEqual([[], []]);

  const status = await open.status();
  expect(status).toMatchObject({ status: 'running', steps: 1, workerUnavailable: true });
  expect(status.provisional).toBeUndefined();
  expect((await open.transcript()).map(({ role }) => role)).toEqual(['user', 'assistant', 'tool']);
  for await (const event of open.events()) if (event.type === 'text' && event.text === 'So far') break;
  expect(await runs.list()).toMatchObject([{ runId: id, workerUnavailable: true }, before[0]]);
  expect(await runs.list({ status: 'running' })).toMatchObject([{ runId: id }]);

  const refused = [unknown.status(), unknown.result(), unknown.transcript(), unknown.artifacts(), eventsOf(unknown)];
  const unreachable = { code: 'server_unreachable', message: expect.stringContaining(`Temporal at ${server.address}`) };
  await Promise.all(
    [...refused, open.cancel(), open.say('Hi.')].map((ask) => expect(ask).rejects.toMatchObject(unreachable)),
  );
});

test.for(['drop', 'hang'] as const)(
  'a read outlives a server that goes in the middle of it: %s',
  async (fault, context) => {
    const { expect } = context;
    const { runs, client, store, startWorker, textIsStored } = await setScene(context, [{ text: 'Done.' }, ...WORKING]);
    const worker = await startWorker();
    const completed = await runs.start('plain', { prompt: 'Go.' });
    const before = await completed.result();
    const terminated = await runs.start('plain', { prompt: 'Go.', budget: '1h' });
    await textIsStored(terminated.id, 2);
    await worker.kill();
    await client.workflow.getHandle(terminated.id).terminate();
    const unseen = await runs.start('plain', { prompt: 'Go.', budget: '1h' });

    /** The server describes the run, and is gone by the time it is asked for the run's history. */
    async function interrupted(id: string) {
      const relay = await startRelay(Number(inject('temporalAddress').split(':')[1]));
      const connection = await Connection.connect({
        address: `127.0.0.1:${relay.port}`,
        interceptors: [
          (options, next) => {
            if (options.method_definition.path.endsWith('/GetWorkflowExecutionHistory')) relay.set(fault);
            return next(options);
          },
        ],
      });
      context.onTestFinished(() => connection.close().then(relay.close));
      return new TimeboxClient({ client: new Client({ connection }), store }).get(id);
    }

    expect(await (await interrupted(completed.id)).status()).toEqual(before);
    expect(await (await interrupted(completed.id)).result()).toEqual(before);
    expect(await (await interrupted(completed.id)).transcript()).toEqual(await completed.transcript());
    expect(await (await interrupted(terminated.id)).status()).toMatchObject({ steps: 1, workerUnavailable: true });
    expect(await (await interrupted(terminated.id)).transcript()).toHaveLength(3);
    expect(await (await interrupted(unseen.id)).transcript()).toEqual(await unseen.transcript());
  },
);
