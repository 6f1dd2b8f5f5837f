import { setTimeout as sleep } from 'node:timers/promises';
import { startWarm, type Rig, type SubjectName } from './rig.ts';
import { megabytes, spread } from './statistics.ts';

interface Load {
  /** How many runs wait on the model at once. */
  open: number;
  /** How many of them reach their deadline. The others have an hour. */
  ending: number;
  endingsPerSecond: number;
}

export const LOADS = {
  'many-runs': { open: 500, ending: 500, endingsPerSecond: 25 },
  'past-the-limit': { open: 500, ending: 500, endingsPerSecond: 100 },
  'thousands-of-runs': { open: 5000, ending: 600, endingsPerSecond: 10 },
} satisfies Record<string, Load>;

const START_EVERY_MS = 50;
const SETTLING_MS = 15_000;

/** Opens runs whose model hangs, and then lets their deadlines come at a steady rate. */
export async function underLoad(name: SubjectName, load: Load, endingsPerSecond = load.endingsPerSecond) {
  const { open, ending } = load;
  await using rig = await startWarm(name);
  const usedBefore = await rig.processorMs();
  const firstDeadline = Date.now() + open * START_EVERY_MS + SETTLING_MS;
  const running = [];
  for (let place = 0; place < open; place++) {
    // The runs that end are spread among the others, so that the oldest are no likelier to be cached.
    const turn = (place * 7919) % open;
    const budgetMs = () => Math.round(firstDeadline + (turn * 1000) / endingsPerSecond - Date.now());
    const run = sleep(place * START_EVERY_MS).then(() => hang(rig, turn < ending ? budgetMs() : 3_600_000));
    if (turn < ending) running.push(run);
  }
  const outcomes = await Promise.all(running);
  const used = await rig.processorMs();
  const lateMs = outcomes.flatMap((outcome) => (outcome ? outcome.learnedAt - outcome.deadline : []));
  const perRun = (part: keyof typeof used) => Number(((used[part] - usedBefore[part]) / open).toFixed(1));
  return {
    callerLearns: `${spread(lateMs)}, at most ${Math.max(...lateMs)}`,
    errors: outcomes.filter((outcome) => outcome === undefined || outcome.error).length,
    provisional: outcomes.filter((outcome) => outcome?.isProvisional).length,
    peakMB: Math.round(megabytes(await rig.peakBytes())),
    processorMsPerRun: { worker: perRun('subject'), server: perRun('server') },
  };
}

/** The heap after a collection, as runs go by that each have an agent object of their own. */
export async function agentForEachRun() {
  await using rig = await startWarm('Timebox');
  const heapMB: Record<string, number> = {};
  for (let runs = 10; runs <= 1000; runs += 10) {
    await Promise.all(Array.from({ length: 10 }, () => rig.run(rig.model.add({ steps: 1, isUninspected: true }))));
    if (runs % 250 === 0) heapMB[`after ${runs}`] = megabytes(await rig.heapBytes());
  }
  return heapMB;
}

/** Returns `undefined` if the caller got an error. */
function hang(rig: Rig, budgetMs: number) {
  return rig.run(rig.model.add({ steps: 0, ending: 'hang', isUninspected: true, budgetMs })).catch(() => undefined);
}
