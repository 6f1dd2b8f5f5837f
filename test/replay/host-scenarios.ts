// What the test environment cannot record, since it needs a host, the command or a provider's own replies. These take
// real time, on a dev server.
import assert from 'node:assert/strict';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { ownStore } from '../../src/home/directories.ts';
import { startTimebox, type Agent, type Model, type RunHandle, type Store } from '../../src/index.ts';
import { runProgram } from '../../src/local-server/run-program.ts';
import { startDevServer } from '../support/dev-server.ts';
import { startScriptedProvider, type ScriptedProvider, type Turn } from '../support/scripted-provider.ts';
import { writeFixture } from './fixture.ts';

interface HostScenario {
  turns: Turn[];
  /** Returns the run to record. `record` takes a fixture on the way, as `NAME.MOMENT`. */
  play(stage: {
    home: string;
    provider: ScriptedProvider;
    record(this: void, moment: string, run: RunHandle<unknown>): Promise<void>;
  }): Promise<{ id: string }>;
}

/** A batch is known again by its agent and inputs, so the tests give these too. */
export const BATCH = { agentOn: (model: Model) => ({ name: 'batch', model }), inputs: ['One.', 'Two.', 'Three.'] };

/** A launch holds absolute paths, and is signed with a key of its home. */
export const LAUNCH = {
  folder: '/tmp/timebox-launch',
  key: 'a key for this fixture alone',
  note: 'The ferry leaves at noon.',
};

const done = { text: 'Done.' };

export const hostScenarios: Record<string, HostScenario> = {
  // The run is taken over in a model call, and then its hooks' workflow between two attempts at delivery.
  'take-over': {
    turns: [{ silent: true }, done],
    async play({ provider, record }) {
      const agent: Agent<string> = {
        name: 'take-over',
        model: provider.model(),
        deliver: () => assert.fail('Not yet.'),
      };
      const first = await startTimebox();
      const run = await first.start(agent, { id: 'take-over', prompt: 'Go.', budget: '90m' });
      await provider.waitForRequest();
      await record('in-flight', run);
      await first.close();

      const second = await startTimebox();
      const attached = await second.attach(agent, run.id);
      while ((await attached.hooks()).deliver?.state !== 'retrying') await sleep(50);
      await second.close();

      await using third = await startTimebox();
      await (await third.attach({ ...agent, deliver() {} }, run.id)).hooks({ wait: true });
      return run;
    },
  },
  // A host seals such a run in a local activity.
  'local-seal': {
    turns: [{ text: 'Half', end: 'hang' }],
    async play({ provider }) {
      await using timebox = await startTimebox();
      const agent = { name: 'local-seal', model: provider.model() };
      const run = await timebox.start(agent, { id: 'local-seal', prompt: 'Go.', budget: '10s' });
      assert.equal((await run.result()).partial, 'Half');
      return run;
    },
  },
  'output-limit': {
    turns: [{ text: 'The first half, ', finishReason: 'length' }, { text: 'and the second.' }],
    async play({ provider }) {
      await using timebox = await startTimebox();
      const run = await timebox.start(
        { name: 'output-limit', model: provider.model() },
        { id: 'output-limit', prompt: 'Go.' },
      );
      assert.equal(await run.output(), 'The first half, and the second.');
      return run;
    },
  },
  // The store refuses the model's reply, until the worker has told the run so.
  'store-trouble': {
    turns: [done],
    async play({ home, provider }) {
      const own = ownStore(home);
      let isFull = true;
      const create: Store['create'] = async (key, data) =>
        isFull && key.includes('/model/') ? Promise.reject(new Error('The disk is full.')) : own.create(key, data);
      await using timebox = await startTimebox({ store: { ...own, create } });
      const agent = { name: 'store-trouble', model: provider.model() };
      const run = await timebox.start(agent, { id: 'store-trouble', prompt: 'Go.', budget: '90m' });
      while ((await run.status()).storeError === undefined) await sleep(100);
      isFull = false;
      assert.equal(await run.output(), 'Done.');
      return run;
    },
  },
  // It is stopped with inputs left. It has no deadline, so it can be carried on for ever.
  batch: {
    turns: [{ text: 'Recorded.' }],
    async play({ provider }) {
      await using timebox = await startTimebox();
      const batch = timebox.map(BATCH.agentOn(provider.model()), BATCH.inputs, { concurrency: 1 });
      await provider.waitForRequest();
      batch.stop();
      const [first] = await batch.results();
      assert(first?.kind === 'answer');
      return { id: first.run.runId };
    },
  },
  'launch-4': {
    turns: [done],
    async play({ home, provider }) {
      await mkdir(join(home, 'keys'));
      await writeFile(join(home, 'keys/launch.json'), JSON.stringify(LAUNCH.key));
      await mkdir(LAUNCH.folder);
      await writeFile(join(LAUNCH.folder, 'ferry.md'), LAUNCH.note);
      await writeFile(join(LAUNCH.folder, 'embed.mjs'), SCRIPTED_EMBEDDER);
      Object.assign(process.env, { OPENAI_BASE_URL: provider.url });
      const flags = `--id launch-4 --budget 5m --model openai-compatible:first --fallback openai-compatible:second
        --files ferry.md --embed embed.mjs --no-web --max-steps 7 --max-cost 5 --price first=1/2 --price second=3/4
        --requests-per-minute 600 --out answer.md`;
      const main = join(import.meta.dirname, '../../dist/src/cli/main.js');
      await runProgram(process.execPath, [main, 'run', 'When?', ...flags.split(/\s+/)], { cwd: LAUNCH.folder }).finally(
        () => rm(LAUNCH.folder, { recursive: true }),
      );
      return { id: 'launch-4' };
    },
  },
};

/** The source of an embedding model that gives every text one vector, and appends the texts to the file `embedded`. */
export const SCRIPTED_EMBEDDER = `
  import { appendFileSync } from 'node:fs';
  export default {
    specificationVersion: 'v3',
    provider: 'scripted',
    modelId: 'scripted',
    async doEmbed({ values }) {
      appendFileSync(new URL('embedded', import.meta.url), values.join());
      return { embeddings: values.map(() => [1, 0]), warnings: [] };
    },
  };`;

export async function recordOnHost(name: string) {
  const scenario = hostScenarios[name]!;
  const [server, home] = await Promise.all([startDevServer(), mkdtemp(join(tmpdir(), 'timebox-record-'))]);
  Object.assign(process.env, { TEMPORAL_ADDRESS: server.address, TIMEBOX_HOME: home, TIMEBOX_STORE: '' });
  const connection = await Connection.connect({ address: server.address });
  const from = { client: new Client({ connection }), store: ownStore(home) };
  try {
    await using provider = await startScriptedProvider(scenario.turns);
    const record = (moment: string, run: RunHandle<unknown>) => writeFixture(`${name}.${moment}`, run, from);
    const { id } = await scenario.play({ home, provider, record });
    await using reader = await startTimebox();
    await writeFixture(name, reader.get(id), from);
  } finally {
    await connection.close();
    await Promise.all([server.stop(), rm(home, { recursive: true })]);
  }
}
