import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { Reading } from './programs/read.ts';
import { PRESENT, RELEASE, skipWithoutRelease, startProject } from './project.ts';
import { scriptWithout } from './scripted-runs.ts';

skipWithoutRelease();

test("the release's ended runs read as they did, with its Temporal database and without", async () => {
  const project = await startProject(scriptWithout('write 1'));
  await Promise.all([project.compile('work.ts', 'read.ts'), project.write('released', '')]);
  await project.outputOf(['work.js', 'start', 'loop', 'children', 'phases', 'approval']);
  await project.write('mute.mjs', "export default { name: 'mute', instructions: 'write' };");
  const flags = ['--agent', 'mute.mjs', '--model', 'openai-compatible:scripted', '--id', 'cut', '--budget', '3s'];
  expect(await project.start('run', 'Go.', ...flags).ended).toMatchObject({ code: 124 });

  const read = async (env?: NodeJS.ProcessEnv): Promise<Reading> =>
    JSON.parse(await project.outputOf(['read.js'], env));
  const before = await read();
  expect(before.list).toHaveLength(5);
  expect(Object.keys(before.runs)).toHaveLength(10);
  expect(before.runs.phases!.artifacts).toHaveProperty(['notes/third.txt'], 'Note on third.');

  await project.upgrade();
  // Fields were added since. A list's length, and every field that there was, must be the same.
  expect(await read()).toMatchObject(before);
  expect(await read({ TIMEBOX_HOME: 'new-home', TIMEBOX_STORE: join(project.home, 'records') })).toMatchObject(before);
});

test("the release's replay fixtures have not been recorded again", async () => {
  const folder = 'test/replay/fixtures';
  const names = await readdir(join(RELEASE, folder));
  expect(names).toContain('notice.json.gz');
  for (const name of names) {
    const [released, present] = await Promise.all([RELEASE, PRESENT].map((root) => readFile(join(root, folder, name))));
    expect({ name, isSame: present!.equals(released!) }).toEqual({ name, isSame: true });
  }
});
