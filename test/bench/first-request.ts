import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { poll } from '../../src/local-server/poll.ts';
import { percentile } from './statistics.ts';
import { startTaskModel } from './task-model.ts';

/**
 * From starting `timebox run` in a new home to its first model request, and then from `kill -9` to the request of an
 * `attach` that starts at once. Medians of five, after one round to fill caches.
 */
export async function firstRequest(main: string) {
  const [model, directory] = await Promise.all([startTaskModel(), mkdtemp(join(tmpdir(), 'timebox-bench-'))]);
  const flags = `--files docs --no-web --budget 5m --model openai-compatible:scripted --base-url ${model.url}`;
  const waitsMs = { run: [] as number[], attach: [] as number[] };
  try {
    for (let round = 0; round <= 5; round++) {
      const { id, askedAt } = model.add({ steps: 0, ending: 'hang-once' });
      const env = { ...process.env, TIMEBOX_HOME: join(directory, id), TIMEBOX_STORE: '', TEMPORAL_ADDRESS: '' };

      async function untilRequest(command: keyof typeof waitsMs, args: string[]) {
        const [startedAt, before] = [Date.now(), askedAt.length];
        const child = spawn(process.execPath, [main, command, ...args], { env, stdio: 'ignore' });
        assert(await poll(async () => askedAt.length > before, 60_000), `${command} made no request.`);
        waitsMs[command].push(askedAt[before]! - startedAt);
        return child;
      }
      (await untilRequest('run', [id, '--id', id, ...flags.split(' ')])).kill('SIGKILL');
      await once(await untilRequest('attach', [id]), 'exit');
    }
  } finally {
    model.close();
    await rm(directory, { recursive: true, force: true, maxRetries: 3 });
  }
  const seconds = (all: number[]) => Number((percentile(all.slice(1), 50) / 1000).toFixed(2));
  return { runSeconds: seconds(waitsMs.run), attachSeconds: seconds(waitsMs.attach) };
}
