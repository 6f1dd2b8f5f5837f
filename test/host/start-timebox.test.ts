import { afterEach, expect, inject, test, vi } from 'vitest';
import { startTimebox } from '../../src/index.ts';
import { findFreePort, LOOPBACK } from '../../src/local-server/loopback.ts';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { callTo, resultsIn, toolOf } from '../runs/scripted-run.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

afterEach(() => void vi.unstubAllEnvs());

test('a run outlasts close, and attach carries it on with the same deadline', async () => {
  vi.stubEnv('TEMPORAL_ADDRESS', '');
  await using provider = await startScriptedProvider([{ silent: true }, { text: 'Done.' }]);
  const agent = { name: 'a', model: provider.model() };
  const home = await temporaryDirectory();

  await using first = await startTimebox({ home });
  const run = await first.start(agent, { prompt: 'Go.', budget: '1h' });
  await provider.waitForRequest();
  const { deadline } = await run.status();
  await first.close();
  await expect(first.start(agent, { prompt: 'Go.' })).rejects.toMatchObject({ code: 'closed' });

  await using second = await startTimebox({ home });
  await expect(second.attach(agent, 'no such run')).rejects.toMatchObject({ code: 'unknown_run' });
  await expect(second.attach({ ...agent, name: 'b' }, run.id)).rejects.toThrow(/belongs to agent "a"/);
  expect(await (await second.attach(agent, run.id)).result()).toMatchObject({ output: 'Done.', deadline });
  expect(await second.list()).toMatchObject([{ runId: run.id, status: 'completed' }]);
});

test('secrets and notSecrets hold until close, and a warning names neither value', async () => {
  vi.stubEnv('TEMPORAL_ADDRESS', inject('temporalAddress'));
  vi.stubEnv('DOOR', 'tulip');
  vi.stubEnv('PAGE_TOKEN', 'page-0123456789');
  await using provider = await startScriptedProvider((_, index) => (index % 2 ? { text: 'Done.' } : callTo('say')));
  const agent = { name: 'a', model: provider.model(), tools: { say: toolOf(() => 'tulip a,b c page-0123456789') } };
  const home = await temporaryDirectory();
  const runWith = async (options: Parameters<typeof startTimebox>[0]) => {
    await using timebox = await startTimebox({ home, ...options });
    const { warnings } = await (await timebox.start(agent, { prompt: 'Go.' })).result();
    return [resultsIn(provider.requests.at(-1))[0], warnings];
  };

  expect(await runWith({ secrets: ['DOOR', 'a,b c', undefined], notSecrets: ['PAGE_TOKEN'] })).toEqual([
    '[redacted] [redacted] page-0123456789',
    [expect.stringContaining('"say": DOOR, a value in the secrets option.')],
  ]);
  expect(await runWith({})).toEqual(['tulip a,b c [redacted]', [expect.stringContaining('"say": PAGE_TOKEN.')]]);
  await expect(runWith({ secrets: 'tulip' as never })).rejects.toThrow(/^secrets must be an array of strings/);
});

test('a server that cannot be reached is named in one line', async () => {
  const address = `${LOOPBACK}:${await findFreePort()}`;
  vi.stubEnv('TEMPORAL_ADDRESS', address);
  await expect(startTimebox({ home: await temporaryDirectory() })).rejects.toThrow(
    `Cannot reach Temporal at ${address}.`,
  );
});
