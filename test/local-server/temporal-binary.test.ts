import { existsSync } from 'node:fs';
import { readdir, readFile, utimes } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { outputOf, runWith, temporaryDirectory, withoutNetwork, writeShellScript } from './sandbox.ts';

const FIND = 'console.log(await subject.findTemporalBinary().catch((error) => `${error.code}: ${error.message}`))';

/** Installs a stand-in for the binary, and notes its arguments. */
const MICROMAMBA = `echo "$@" >> "$HOME/calls"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin"; echo whole > "$2/bin/temporal"; chmod +x "$2/bin/temporal"`;

/** A user with an empty cache, no network and only these programs. */
async function userWith(programs: Record<string, string>) {
  const home = await temporaryDirectory();
  for (const [name, body] of Object.entries(programs)) await writeShellScript(join(home, name), body);
  const env = { PATH: home, HOME: home, ...(await withoutNetwork()) };
  return { home, find: () => runWith('local-server/temporal-binary', FIND, env) };
}

test('the binary on PATH comes first', async () => {
  const { home, find } = await userWith({ temporal: '', micromamba: MICROMAMBA });
  expect(await outputOf(find())).toBe(join(home, 'temporal'));
});

test('processes that ask at once install once, from conda-forge alone', async () => {
  const { home, find } = await userWith({ micromamba: `sleep 0.3; ${MICROMAMBA}` });
  const [first, second] = await Promise.all([outputOf(find()), outputOf(find())]);

  expect(second).toBe(first);
  expect(await readdir(dirname(first))).toEqual(['temporal']);
  const calls = await readFile(join(home, 'calls'), 'utf8');
  expect(calls).toMatch(/^create .* --override-channels --channel conda-forge temporalio-cli\n$/);
});

test('an install that is killed midway is done again, and leaves nothing behind', async () => {
  const stall = 'echo half > "$2/bin/temporal"; echo "$2" > "$HOME/prefix"; touch "$HOME/stalled"; sleep 60';
  const { home, find } = await userWith({ micromamba: `${MICROMAMBA}\n[ -e "$HOME/stalled" ] || { ${stall}; }` });
  const killed = find();
  await expect.poll(() => existsSync(join(home, 'stalled')), { timeout: 30_000 }).toBe(true);
  process.kill(-killed.pid!, 'SIGKILL');
  // Spares the test the wait for the lock to go stale.
  await utimes((await readFile(join(home, 'prefix'), 'utf8')).replace(/\.staging.*\n/, '.lock'), 0, 0);

  const binary = await outputOf(find());
  expect(await readFile(binary, 'utf8')).toBe('whole\n');
  expect(await readdir(dirname(binary))).toEqual(['temporal']);
});

test('when every source fails, one line gives each cause and the fix', async () => {
  const { find } = await userWith({ micromamba: 'echo "critical no such package" >&2; exit 1' });
  expect(await outputOf(find())).toMatch(
    /^temporal_binary_unavailable: .*no such package.*failed to download.*on PATH.*TEMPORAL_ADDRESS.*$/,
  );
});
