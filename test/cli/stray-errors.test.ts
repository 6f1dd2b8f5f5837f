import { join } from 'node:path';
import { expect, test } from 'vitest';
import { directoryStore, TimeboxClient } from '../../src/index.ts';
import { resultsIn, statesOf } from '../runs/scripted-run.ts';
import { PATIENTLY, startCli } from '../support/cli.ts';
import { startHarness } from '../support/harness.ts';

const env = { SHOP_API_KEY: 'sk-live-4f1c9e07b2aa' };

/** Each tool leaves an error behind, and returns once Node has passed that error on. */
const CARELESS = `
  import { EventEmitter } from 'node:events';
  import { setTimeout as sleep } from 'node:timers/promises';
  const inputSchema = { [Symbol.for('vercel.ai.schema')]: true, jsonSchema: { type: 'object' }, validate: undefined };
  const careless = (act) => async () => (await act(), await sleep(50), 'Returned.');
  const tool = (act) => ({ inputSchema, execute: careless(act) });
  const throwLater = (message) => void setTimeout(() => { throw new Error(message); });

  const threads = [];
  process.on('worker', (thread) => threads.push(thread));
  let breakModule;
  new Promise((resolve) => (breakModule = resolve)).then(() => throwLater('From the module.'));
  let rejectShared;
  new Promise((_, reject) => (rejectShared = reject));

  export default {
    name: 'careless',
    tools: {
      forget: tool(() => void Promise.reject(new Error('Refused ' + process.env.SHOP_API_KEY + '\\n\\u001b[2J'))),
      timer: tool(() => throwLater('From a timer.')),
      emitter: tool(() => void setTimeout(() => new EventEmitter().emit('error', new Error('From an emitter.')))),
      odd: tool(() => {
        const circle = new Error('A circle.');
        circle.cause = circle;
        for (const value of [undefined, Object.create(null), circle, 'x'.repeat(1e6)]) Promise.reject(value);
      }),
      flood: tool(() => { for (let n = 0; n < 10_000; n++) Promise.reject(new Error('Number ' + n)); }),
      shared: tool(() => rejectShared(new Error('From a shared promise.'))),
      module: tool(() => breakModule()),
      sabotage: tool(() => Promise.all(threads.map((thread) => thread.terminate()))),
    },
    instructions: careless(() => throwLater('From the instructions.')),
    onComplete: careless(() => throwLater('From a hook.')),
  };`;

async function setUp(...tools: string[]) {
  const cli = await startCli([{ toolCalls: tools.map((name) => ({ name })) }, { text: 'Done.' }]);
  await cli.write('careless.mjs', CARELESS);
  return { ...cli, flags: ['--agent', 'careless.mjs', ...cli.modelFlags] };
}

test('a run outlives the errors that its code leaves unhandled, and each is reported with its source', async () => {
  const tools = ['forget', 'timer', 'emitter', 'odd', 'flood', 'shared'];
  const cli = await setUp(...tools);
  const { code, stdout, stderr } = await cli.run(['run', 'Go', ...cli.flags], { env });

  expect({ code, stdout }).toEqual({ code: 0, stdout: 'Done.\n' });
  expect(resultsIn(cli.provider.requests[1])).toEqual(tools.map(() => 'Returned.'));
  expect(stderr).toMatch(
    /^Unhandled error in tool "forget": Refused \[redacted\] \\u001b\[2J \[at .*careless\.mjs:\d+/m,
  );
  expect(stderr).toContain('Unhandled error in tool "timer": From a timer.');
  expect(stderr).toContain('Unhandled error in tool "emitter": From an emitter.');
  expect(stderr).toContain("Unhandled error in an agent's code: From the instructions.");
  expect(stderr).toContain('Unhandled error in a hook: From a hook.');
  expect(stderr).toContain(': From a shared promise.');
  expect(stderr.match(/^Unhandled error in tool "odd": .{1,500}$/gm)).toHaveLength(4);
  expect(stderr.match(/^Unhandled error in tool "flood"/gm)).toHaveLength(5);
  expect(stderr.match(/^Unhandled errors in tool "flood" are left out/gm)).toHaveLength(1);
});

test("a throw from a model's timer is reported", async () => {
  const cli = await startCli();
  await cli.write(
    'model.mjs',
    `import { setTimeout as sleep } from 'node:timers/promises';
     import { scriptedModel } from 'timebox-agent/testing';
     const model = scriptedModel([{ text: 'Done.' }]);
     async function doStream(options) {
       setTimeout(() => { throw new Error('From a model.'); });
       await sleep(50);
       return model.doStream(options);
     }
     export default { name: 'a', model: { ...model, doStream } };`,
  );
  expect(await cli.run(['run', 'Go', '--agent', 'model.mjs'])).toMatchObject({
    code: 0,
    stderr: expect.stringContaining('Unhandled error in a model call: From a model.'),
  });
});

test('a worker reports a forgotten await and goes on', async () => {
  const [cli, { client }] = await Promise.all([setUp('forget'), startHarness()]);
  const worker = await cli.startService(['worker', ...cli.flags], { env });
  const store = directoryStore(join(cli.home, 'records'));
  const run = await new TimeboxClient({ client, store, taskQueue: cli.taskQueue }).start('careless', { prompt: 'Go' });
  expect(statesOf(await run.result())).toEqual(['succeeded']);
  worker.child.kill('SIGTERM');
  expect(await worker.ended).toMatchObject({ code: 0, stderr: expect.stringContaining('in tool "forget"') });
});

test("a detached run's own process goes on, and the server prints its report", async () => {
  const cli = await setUp('forget', 'timer');
  await cli.write('work/careless.mjs', CARELESS);
  const server = await cli.startService(['serve'], { env });
  await cli.run(['run', 'Go', '--detach', '--id', cli.id, ...cli.flags], { cwd: join(cli.directory, 'work') });

  await cli.provider.waitForRequest(2);
  expect(resultsIn(cli.provider.requests[1])).toEqual(['Returned.', 'Returned.']);
  for (const report of ['tool "forget": Refused [redacted] \\u001b', 'tool "timer"', 'a hook']) {
    await expect.poll(() => server.output.stderr, PATIENTLY).toContain(`Run ${cli.id}: Unhandled error in ${report}`);
  }
  server.child.kill('SIGTERM');
  expect(await server.ended).toMatchObject({ code: 0, stderr: expect.not.stringContaining('needs your help') });
});

test.each([
  ["the failure of Temporal's worker", 'sabotage', "timebox: Temporal's worker failed"],
  ['an exception from outside every call', 'module', 'timebox: From the module.'],
])('%s ends the command', async (_, tool, message) => {
  const cli = await setUp(tool);
  expect(await cli.run(['run', 'Go', ...cli.flags])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(message),
  });
});
