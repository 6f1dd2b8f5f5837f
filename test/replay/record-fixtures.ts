// Records the named scenarios, or all that have no fixture: npm run build && npx jiti test/replay/record-fixtures.ts [NAME...]
// A released fixture stands for what users have stored. Patch the workflow or migrate the record, and leave it as it is.
import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '@temporalio/client';
import { NativeConnection } from '@temporalio/worker';
import { defineAgent, directoryStore, TimeboxClient } from '../../src/index.ts';
import { scriptedModel, startTestEnvironment } from '../../src/testing/index.ts';
import { createWorker } from '../../src/worker/create-worker.ts';
import { startDevServer } from '../support/dev-server.ts';
import { isRecorded, refuseIfRecorded, writeFixture } from './fixture.ts';
import { hostScenarios, recordOnHost } from './host-scenarios.ts';
import { scenarios, work, type Scenario } from './scenarios.ts';

/** For the run to come to rest, so that its history and its record are of one moment. */
const SETTLE_MS = 1000;

const agentOf = (name: string, { turns, settings }: Scenario) =>
  defineAgent({ name, model: scriptedModel(turns), tools: { work }, ...settings });

async function record(name: string, scenario: Scenario) {
  const agent = agentOf(name, scenario);
  // With outages allowed there are no sticky task queues, whose names hold the host's.
  await using env = await startTestEnvironment({ agents: [agent], outages: true });
  const { budget, options = { prompt: 'Go.' } } = scenario;
  const resume = scenario.resumes
    ? await env.start(agent, { ...options, id: `${name}-first`, budget: '1m' })
    : undefined;
  await resume?.result();
  if (scenario.late) await env.sleep(scenario.late);
  const run = await env.start(agent, {
    ...(resume ? { prompt: 'Go.', resume: resume.id } : options),
    id: name,
    budget,
  });
  async function recordMoment(moment: string) {
    await sleep(SETTLE_MS);
    await writeFixture(`${name}.${moment}`, run, env);
  }
  await scenario.first?.(env, run);
  await env.sleep('30s');
  assert.equal((await run.status()).status, 'running');
  await recordMoment('in-flight');

  await scenario.meanwhile?.(env, run, recordMoment);
  assert.equal((await run.result()).reason, scenario.reason);
  await run.hooks({ wait: true });
  // The worker adds an ended run to the index in the background.
  await sleep(SETTLE_MS);
  await writeFixture(name, run, env);
}

/** The time-skipping server cannot be made to suggest continue-as-new early. */
async function recordContinued(name: string, scenario: Scenario) {
  const server = await startDevServer({ dynamicConfig: ['limit.historyCount.suggestContinueAsNew=20'] });
  const connection = await NativeConnection.connect({ address: server.address });
  const [client, store] = [
    new Client({ connection }),
    directoryStore(await mkdtemp(join(tmpdir(), 'timebox-record-'))),
  ];
  const agents = [agentOf(name, scenario)];
  const worker = await createWorker({
    connection,
    taskQueue: 'timebox',
    agents,
    store,
    overrides: { maxCachedWorkflows: 0, identity: 'recorder' },
  });
  await worker.runUntil(async () => {
    const run = await new TimeboxClient({ client, store }).start(name, {
      id: name,
      prompt: 'Go.',
      budget: scenario.budget,
    });
    assert.equal((await run.result()).reason, scenario.reason);
    await writeFixture(name, run, { client, store });
  });
  await Promise.all([connection.close(), server.stop(), rm(store.location, { recursive: true })]);
}

const known = [...Object.keys(scenarios), ...Object.keys(hostScenarios)];
const named = process.argv.slice(2);
for (const name of named) {
  assert(known.includes(name), `There is no scenario "${name}". There are: ${known.join(', ')}.`);
  refuseIfRecorded(name);
}
for (const name of named.length > 0 ? named : known.filter((each) => !isRecorded(each))) {
  const scenario = scenarios[name];
  await (scenario ? (scenario.continues ? recordContinued : record)(name, scenario) : recordOnHost(name));
  console.log(`Recorded ${name}.`);
}
