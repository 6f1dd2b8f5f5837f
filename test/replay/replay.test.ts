import { Worker } from '@temporalio/worker';
import { beforeAll, expect, test } from 'vitest';
import { installQuietRuntime } from '../../src/worker/create-worker.ts';
import { workflowBundle } from '../../src/worker/workflow-bundle.ts';
import { readFixtures, refuseIfRecorded } from './fixture.ts';
import { hostScenarios } from './host-scenarios.ts';
import { scenarios } from './scenarios.ts';

const fixtures = readFixtures();

beforeAll(installQuietRuntime);

test('every scenario has its fixture', () => {
  const names = Object.keys({ ...scenarios, ...hostScenarios }).map((name) => `${name}.json.gz`);
  expect(fixtures.map(([name]) => name)).toEqual(expect.arrayContaining(names));
});

test('a scenario that has a fixture is not recorded again', () => {
  expect(() => refuseIfRecorded('notice')).toThrow('never recorded again');
  expect(() => refuseIfRecorded('not')).not.toThrow();
});

test('every committed history replays, finished or in flight', async () => {
  const histories = fixtures.flatMap(([, fixture]) => fixture.histories);
  const outcomes = [];
  for await (const { workflowId, error } of Worker.runReplayHistories(
    { workflowBundle: await workflowBundle() },
    histories,
  )) {
    outcomes.push({ workflowId, error: error?.message });
  }
  expect(outcomes).toEqual(histories.map(({ workflowId }) => ({ workflowId })));
});

test('a workflow that no longer arms its deadline timer fails to replay', async () => {
  const { code } = await workflowBundle();
  const changed = code.replace(/void wakeAt\(run, \(\) ?=> ?run\.state\.deadline\);/, '');
  expect(changed.length).toBeLessThan(code.length);

  const [{ history }] = new Map(fixtures).get('notice.json.gz')!.histories as [{ history: object }];
  await expect(Worker.runReplayHistory({ workflowBundle: { code: changed } }, history, 'notice')).rejects.toMatchObject(
    { name: 'DeterminismViolationError' },
  );
});

test.each(fixtures)('%s names no host and no path', (_, { histories }) => {
  expect(JSON.stringify(histories)).not.toMatch(/\d@(?!recorder)|node_modules|file:|stackTrace/);
});
