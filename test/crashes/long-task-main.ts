// One of Timebox's own workers, with the workflows of another bundle.
import { directoryStore } from '#dist/src/store/directory-store.js';
import { createWorker, installQuietRuntime } from '#dist/src/worker/create-worker.js';
import { NativeConnection } from '@temporalio/worker';

const { address, taskQueue, directory, codePath } = JSON.parse(process.argv.at(-1)!);
installQuietRuntime();
const worker = await createWorker({
  connection: await NativeConnection.connect({ address }),
  taskQueue,
  agents: [],
  store: directoryStore(directory),
  overrides: { workflowBundle: { codePath } },
});
await worker.run();
