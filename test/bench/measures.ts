import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { poll } from '../../src/local-server/poll.ts';
import { startRig, startWarm, type Rig, type SubjectName } from './rig.ts';
import { gaps, megabytes, percentile, spread } from './statistics.ts';
import type { Task } from './subjects/subject.ts';

/** How long a subject is given to do something that it may never do. */
const PATIENCE_MS = 30_000;
const NEVER = `over ${PATIENCE_MS / 1000} s`;

const patiently = <Value>(work: Promise<Value>) => Promise.race([work, sleep(PATIENCE_MS, undefined, { ref: false })]);

/** A hundred runs of 3 s, one starting every 250 ms, whose model or tool hangs after one step. */
export async function cutoff(name: SubjectName, ending: Task['ending']) {
  await using rig = await startWarm(name);
  const runs = await Promise.all(
    Array.from({ length: 100 }, async (_, place) => {
      await sleep(place * 250);
      const task = rig.model.add({ steps: 1, ending, budgetMs: 3000 });
      const outcome = await patiently(rig.run(task));
      if (ending === 'hang' && name !== 'Bare') await poll(async () => task.closedAt !== undefined, PATIENCE_MS);
      assert(name === 'Bare' || task.askedAt.length >= 2, `${name} never reached the hang.`);
      return { task, outcome };
    }),
  );
  const orNever = (ms: (number | undefined)[]) => (ms.includes(undefined) ? NEVER : spread(ms as number[]));
  const closedMs = runs.map(({ task, outcome }) => task.closedAt && outcome && task.closedAt - outcome.deadline);
  return {
    callerLearns: orNever(runs.map(({ outcome }) => outcome && outcome.learnedAt - outcome.deadline)),
    ...(ending === 'hang' && name !== 'Bare' && { socketCloses: orNever(closedMs) }),
    transcript: [...new Set(runs.map(({ outcome }) => outcome?.transcript ?? 'none'))].join(', '),
  };
}

/** From `kill -9` in mid-call to the next model request: the slowest of three. */
export async function crash(name: SubjectName) {
  await using rig = await startRig(name);
  const waitsMs = [];
  for (const intoCallMs of [200, 1500, 4200]) {
    const task = rig.model.add({ steps: 1, ending: 'hang-once', budgetMs: 3_600_000 });
    void rig.run(task);
    assert(await poll(async () => task.askedAt.length === 2, PATIENCE_MS));
    await sleep(intoCallMs);
    const killedAt = Date.now();
    await rig.crash(task.id);
    if (!(await poll(async () => task.askedAt.length === 3, PATIENCE_MS))) return { goesOn: NEVER };
    waitsMs.push(task.askedAt[2]! - killedAt);
  }
  return { goesOn: `${(Math.max(...waitsMs) / 1000).toFixed(1)} s` };
}

/** The median over runs of 30 steps, start and end included. Subjects take turns, so that drift hits all alike. */
export async function steps(names: SubjectName[], tuned: boolean) {
  const subjects: { name: SubjectName; rig: Rig; stepsMs: number[] }[] = [];
  try {
    for (const name of names)
      subjects.push({ name, rig: await startWarm(name, { tuned }, tuned ? 300 : 30), stepsMs: [] });
    for (let round = 0; round < (tuned ? 15 : 3); round++) {
      for (const { rig, stepsMs } of subjects) {
        const startedAt = Date.now();
        stepsMs.push(((await finish(rig, { steps: 30 })).learnedAt - startedAt) / 30);
      }
    }
  } finally {
    await Promise.all(subjects.map(({ rig }) => rig[Symbol.asyncDispose]()));
  }
  return Object.fromEntries(subjects.map(({ name, stepsMs }) => [name, Number(percentile(stepsMs, 50).toFixed(1))]));
}

export async function stored(name: SubjectName) {
  await using rig = await startRig(name);
  const task = rig.model.add({ steps: 200, resultBytes: 8192 });
  const { error } = await rig.run(task);
  const { historyBytes, otherBytes = 0 } = await rig.stored(task.id);
  return {
    ...(historyBytes && { historyMB: megabytes(historyBytes) }),
    totalMB: megabytes((historyBytes ?? 0) + otherBytes),
    ...(error && { failedAtStep: task.askedAt.length, error }),
  };
}

/** The median step among the first 400 of 2,000, and among the last. */
export async function longRun() {
  await using rig = await startWarm('Timebox, neither', undefined, 400);
  const stepsMs = gaps((await finish(rig, { steps: 2000 })).askedAt!);
  const [firstMs, lastMs] = [stepsMs.slice(0, 400), stepsMs.slice(-400)].map((part) =>
    Number(percentile(part, 50).toFixed(1)),
  );
  return { firstMs, lastMs, ratio: Number((lastMs! / firstMs!).toFixed(2)) };
}

async function finish(rig: Rig, task: Omit<Task, 'id'>) {
  const outcome = await rig.run(rig.model.add(task));
  assert.equal(outcome.error, undefined);
  return outcome;
}
