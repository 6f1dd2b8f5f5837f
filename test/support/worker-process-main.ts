import { directoryStore } from '#dist/src/store/directory-store.js';
import { createWorker, installQuietRuntime } from '#dist/src/worker/create-worker.js';
import { NativeConnection } from '@temporalio/worker';
import type { WorkerProcessOptions } from './worker-process.ts';

const options: WorkerProcessOptions = JSON.parse(process.argv.at(-1)!);
const { address, taskQueue, directory, clockOffsetMs } = options;
process.once('disconnect', () => process.kill(process.pid, 'SIGKILL'));

if (clockOffsetMs) {
  const realNow = Date.now;
  Date.now = () => realNow() + clockOffsetMs;
  globalThis.Date = new Proxy(Date, {
    construct: (target, values) => Reflect.construct(target, values.length > 0 ? values : [Date.now()]),
  });
}

installQuietRuntime();
const { createAgents, wrapStore = (store: unknown) => store } = await import(options.agents);
const worker = await createWorker({
  connection: await NativeConnection.connect({ address }).catch(() => process.exit(1)),
  taskQueue,
  store: wrapStore(directoryStore(directory), options.settings),
  agents: createAgents(options.settings),
});
process.once('SIGTERM', () => worker.shutdown());
const running = worker.run();
process.send!('ready');
await running;
process.exit(0);
