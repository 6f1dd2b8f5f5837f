import { expect, test } from 'vitest';
import { RunStateError } from '../../src/index.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, gate, toolOf } from '../runs/scripted-run.ts';
import { startHarness } from '../support/harness.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { startOwnTimebox } from './own-timebox.ts';

const delivery = () => ({ id: `delivery-${crypto.randomUUID()}`, prompt: 'Go.', ifExists: 'attach' }) as const;

test('a request that comes five times at once, and again after its end, starts one run', async () => {
  await using provider = await startScriptedProvider([{ text: 'Done.' }]);
  const agent = { name: 'a', model: provider.model() };
  const timebox = await startOwnTimebox();
  const options = delivery();

  const runs = await Promise.all(Array.from({ length: 5 }, () => timebox.start(agent, options)));
  expect(await Promise.all(runs.map((run) => run.output()))).toEqual(Array(5).fill('Done.'));
  const late = await timebox.start(agent, { ...options, deadline: new Date(Date.now() - 1000) });
  expect(await late.output()).toBe('Done.');
  expect(provider.requests).toHaveLength(1);
  await expect(timebox.start(agent, { ...options, ifExists: undefined })).rejects.toThrow(RunStateError);
});

test('a run whose process has gone is carried on by the start that attaches to it', async () => {
  await using provider = await startScriptedProvider([{ silent: true }, { text: 'Done.' }]);
  const agent = { name: 'a', model: provider.model() };
  const [home, options] = [await temporaryDirectory(), delivery()];

  const first = await startOwnTimebox(home);
  await first.start(agent, options);
  await provider.waitForRequest();
  await first.close();

  const second = await startOwnTimebox(home);
  expect(await (await second.start(agent, options)).output()).toBe('Done.');
});

test('a client of a cluster attaches to an open run, and not to that of another agent', async () => {
  const { open, opened } = gate();
  await using provider = await startScriptedProvider([callTo('wait'), { text: 'Done.' }]);
  const agent = { name: 'a', model: provider.model(), tools: { wait: toolOf(() => opened) } };
  const { runs, startWorker } = await startHarness();
  await startWorker([agent]);
  const options = delivery();

  const [one, other] = await Promise.all([runs.start('a', options), runs.start(agent, options)]);
  await expect(runs.start('b', options)).rejects.toThrow(/belongs to agent "a"/);
  open();
  expect([await one.output(), await other.output()]).toEqual(['Done.', 'Done.']);
  expect(provider.requests).toHaveLength(2);
});

test('bad options are refused as ever when there is no run to attach to', async () => {
  const { runs } = await startHarness();
  await expect(runs.start('a', { ...delivery(), budget: 'soon' })).rejects.toThrow(/budget/);
  await expect(runs.start('a', { ...delivery(), id: undefined })).rejects.toThrow(/needs an id/);
  await expect(runs.start('a', { ...delivery(), ifExists: 'join' as never })).rejects.toThrow(/'throw' or 'attach'/);
});
