// Runs before each test file. Files take turns in a few processes, so that each process loads the packages once and keeps
// one time-skipping server. What a process of its own would give a file is done here instead.
import { afterAll, vi } from 'vitest';

const environment = { ...process.env };

afterAll(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
  vi.unstubAllEnvs();
  for (const name of Object.keys(process.env)) if (!(name in environment)) delete process.env[name];
  Object.assign(process.env, environment);
  // The project's own modules remember things, such as keys and rate limits, so the next file loads them anew.
  vi.resetModules();
});
