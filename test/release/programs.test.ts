import { cp, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startDevServer } from '../support/dev-server.ts';
import { RELEASE, skipWithoutRelease, startProject } from './project.ts';

skipWithoutRelease();

test('a unit test that builds contexts, results and a store by hand compiles and passes, before and after', async () => {
  const project = await startProject();
  await project.compile('by-hand.ts');
  expect(await project.outputOf(['by-hand.js'])).toBe('All passed.\n');

  await project.upgrade();
  await project.compile('by-hand.ts', 'work.ts', 'read.ts');
  expect(await project.outputOf(['by-hand.js'], { TIMEBOX_HOME: 'second-home' })).toBe('All passed.\n');
});

test("the programs of the release's README and examples compile and run unchanged", async () => {
  const project = await startProject([
    { toolCalls: [{ name: 'localTime', input: { timeZone: 'Asia/Tokyo' } }] },
    { text: 'Yes.' },
    { text: 'The plan.' },
    { toolCalls: [{ name: 'research', input: { prompt: 'What do they cost?' } }] },
    { text: 'The cost.' },
    { text: 'The findings.' },
    { text: 'The report.' },
    { text: '{"team":"billing"}' },
  ]);
  const server = await startDevServer();
  onTestFinished(() => server.stop());

  // `first-run.ts` is the script behind `npm start`, and `local-model` does not import Timebox. Neither is a user's program.
  const examples = (await readdir(join(RELEASE, 'examples'), { recursive: true })).filter(
    (name) => name.endsWith('.ts') && !/^(first-run|local-model)/.test(name),
  );
  for (const name of examples) await cp(join(RELEASE, 'examples', name), join(project.directory, name));
  const blocks = [...(await readFile(join(RELEASE, 'README.md'), 'utf8')).matchAll(/```ts\n(.*?)```/gs)];
  expect(blocks.map(([, code]) => code)).toEqual([await readFile(join(project.directory, 'quick-start.ts'), 'utf8')]);

  await project.upgrade();
  await project.compile(...examples);
  expect(await project.outputOf(['quick-start.js'])).toBe('Yes.\n');
  expect(await project.outputOf(['phases.js'])).toBe('The report.\n');
  expect(await project.outputOf(['host/worker.js'], { TEMPORAL_ADDRESS: server.address })).toBe('Paged billing.\n');
  expect(await project.outputOf(['skipped-time.js'])).toBe('Answered with 4 minutes left.\n');

  const { requests, problems } = project.provider;
  expect(problems).toEqual([]);
  expect(requests[1]!.messages.at(-1)).toMatchObject({ role: 'tool', text: expect.stringMatching(/\d:\d\d/) });
  expect(requests[6]!.messages.at(-1)!.text).toMatch(/heat pumps.*The plan\..*The findings\./s);
});
