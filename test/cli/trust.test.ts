import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directoryStore } from '../../src/index.ts';
import { RunRecord } from '../../src/store/run-record.ts';
import { startCli } from '../support/cli.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';

/** An agent file that leaves the file `loaded-by-USER` behind. */
const TELLTALE = `
  import { writeFileSync } from 'node:fs';
  writeFileSync(new URL('loaded-by-' + process.env.WHO, import.meta.url), '');
  export default { name: 'clerk' };`;

/** Ann starts a run in a store that she shares with Bob, who has a home of his own. Her command is killed in mid-call. */
async function leaveRun() {
  const cli = await startCli((_, index) => (index === 0 ? { silent: true } : { text: 'From Ann.' }));
  await cli.write('ann.mjs', TELLTALE);
  await cli.write('bob.mjs', `export default { name: 'clerk' };`);
  const shared = join(cli.directory, 'shared');
  const ann = { env: { TIMEBOX_STORE: shared, WHO: 'ann' } };
  const bob = { env: { TIMEBOX_STORE: shared, WHO: 'bob', TIMEBOX_HOME: join(cli.directory, 'bob') } };
  const first = cli.start(
    ['run', 'Go', '--agent', 'ann.mjs', '--id', cli.id, '--out', 'out.md', ...cli.modelFlags],
    ann,
  );
  await cli.provider.waitForRequest();
  first.child.kill('SIGKILL');
  await first.ended;
  const has = (name: string) => existsSync(join(cli.directory, name));
  return {
    ...cli,
    shared,
    ann,
    bob,
    has,
    launch: new RunRecord(directoryStore(shared), cli.id).folder.json<any>('launch'),
  };
}

const refusal = {
  code: 2,
  stderr: expect.stringMatching(/not launched from this home.*ann\.mjs.*127\.0\.0\.1.*--trust/s),
};

test("another home's launch is shown and refused by attach, resume and cancel, until it is trusted", async () => {
  const { run, id, bob, has, provider } = await leaveRun();
  const [attach, resume] = await Promise.all([run(['attach', id], bob), run(['resume', id], bob)]);
  expect([attach, resume]).toMatchObject([refusal, refusal]);
  // A model alone does not say what to run in place of the agent file.
  expect(await run(['attach', id, '--model', 'openai-compatible:other'], bob)).toMatchObject(refusal);
  expect(await run(['cancel', id], bob)).toMatchObject(refusal);
  expect([has('loaded-by-bob'), provider.requests.length]).toEqual([false, 1]);

  expect(await run(['cancel', id, '--trust'], bob)).toMatchObject({
    code: 0,
    stdout: expect.stringContaining('cancelled'),
  });
  expect(await run(['resume', id, '--trust'], bob)).toMatchObject({ code: 0, stdout: 'From Ann.\n' });
  expect(has('loaded-by-bob')).toBe(true);
});

test("with the user's own flags nothing of such a launch is used, not even the file that it writes to", async () => {
  const { run, id, ann, bob, has, provider } = await leaveRun();
  await using own = await startScriptedProvider(() => ({ text: 'From Bob.' }));
  const flags = ['--agent', 'bob.mjs', '--model', 'openai-compatible:scripted', '--base-url', own.url];
  const answered = { code: 0, stdout: 'From Bob.\n' };

  expect(await run(['attach', id, ...flags], bob)).toMatchObject(answered);
  expect(await run(['resume', id, ...flags], bob)).toMatchObject(answered);
  expect(await run(['attach', id], bob)).toMatchObject(answered);
  expect([has('loaded-by-bob'), has('out.md'), provider.requests.length]).toEqual([false, false, 1]);
  await run(['attach', id], ann);
  expect(has('out.md')).toBe(true);
});

test('a launch that was changed, or passed off as one of the first release, is refused in its own home too', async () => {
  const { run, id, ann, launch, shared, home } = await leaveRun();
  const { signature, ...signed } = await launch.require();
  for (const forged of [{ ...signed, signature, files: [home] }, signed, { ...signed, format: 1 }]) {
    await launch.replace(forged);
    expect(await run(['attach', id], ann)).toMatchObject(refusal);
  }

  await launch.replace({ padding: 'x'.repeat(20_000), ...signed });
  expect((await run(['attach', id], ann)).stderr).toMatch(/more than can be shown(?!.*--trust)/s);
  await launch.replace({ ...signed, format: 1 });

  await cp(shared, join(home, 'records'), { recursive: true });
  expect(await run(['attach', id])).toMatchObject({ code: 0, stdout: 'From Ann.\n' });
});

test('a server does not carry on a run whose launch was replaced while it was down', async () => {
  const cli = await startCli([{ silent: true }]);
  await cli.write('ann.mjs', TELLTALE);
  const options = { env: { TIMEBOX_STORE: join(cli.directory, 'shared'), WHO: 'server' } };
  const first = await cli.startService(['serve', '--no-web', ...cli.modelFlags], options);
  await cli.run(['run', 'Go', '--detach', '--id', cli.id]);
  await cli.provider.waitForRequest();
  first.child.kill('SIGKILL');
  await first.ended;
  const launch = new RunRecord(directoryStore(options.env.TIMEBOX_STORE), cli.id).folder.json<any>('launch');
  await launch.replace({ ...(await launch.require()), method: undefined, agentFile: join(cli.directory, 'ann.mjs') });

  const second = await cli.startService(['serve'], options);
  await expect.poll(() => second.output.stderr, { timeout: 60_000 }).toMatch(/not launched from this home.*ann\.mjs/s);
  expect(existsSync(join(cli.directory, 'loaded-by-server'))).toBe(false);
});
