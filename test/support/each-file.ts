// Runs before each test file. Files take turns in a few processes, so that each process loads the packages once and keeps
// one time-skipping server. What a process of its own would give a file is done here instead.
import { AsyncLocalStorage } from 'node:async_hooks';
import { createRequire } from 'node:module';
import { afterAll, vi } from 'vitest';

// A workflow that runs on the main thread, as in a replay, makes Temporal's SDK watch every promise of the process for
// good, which makes later tests several times slower. That serves only the `__stack_trace` query.
const require = createRequire(import.meta.url);
createRequire(require.resolve('@temporalio/worker'))('./workflow/vm-shared.js').globalHandlers.installed = true;

// Up to Node 22, each storage that was ever used adds to the cost of every promise, and each connection has a storage.
const storages = new Set<AsyncLocalStorage<unknown>>();
// oxlint-disable-next-line typescript/unbound-method -- It is called on the storage.
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (this: AsyncLocalStorage<unknown>, ...given: unknown[]) {
  storages.add(this);
  return Reflect.apply(run, this, given);
};

const environment = { ...process.env };

afterAll(() => {
  AsyncLocalStorage.prototype.run = run;
  for (const storage of storages) storage.disable();
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
  Object.assign(process.env, environment);
  // The project's own modules remember things, such as keys and rate limits, so the next file loads them anew.
  vi.resetModules();
});
