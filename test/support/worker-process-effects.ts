import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import type { HookContext, Tool, ToolContext } from '../../src/index.ts';
import { readJsonLines } from './json-lines.ts';

const POLL_MS = 25;
/** Longer than a heartbeat timeout. */
const BLOCK_MS = 7000;

export interface Effect {
  tool: string;
  idempotencyKey: string;
  remainingMs: number | null;
}

/** Tools whose side effects go to a file, where they outlast a killed worker, and the means to watch them. */
export function effectsIn(file: string) {
  const gate = `${file}.released`;
  const read = () => (existsSync(file) ? readJsonLines<Effect>(file) : []);

  async function cause(effect: Effect, held: boolean, context: Pick<ToolContext, 'sleep'>) {
    appendFileSync(file, `${JSON.stringify(effect)}\n`);
    if (held) while (!existsSync(gate)) await context.sleep(POLL_MS);
  }

  return {
    read,
    async waitFor(count: number): Promise<void> {
      while (read().length < count) await sleep(POLL_MS);
    },
    /** Lets held tools finish, now and from now on. */
    release: (): void => writeFileSync(gate, ''),
    /** A held tool has its effect, and then waits for `release`. One that blocks stops the event loop, and then works on. */
    tool: (name: string, { held = false, idempotent = false, blocks = false } = {}): Tool => ({
      inputSchema: z.object({}),
      idempotent,
      async execute(_: unknown, context: ToolContext) {
        const effect = { tool: name, idempotencyKey: context.idempotencyKey, remainingMs: context.remainingMs() };
        await cause(effect, held, context);
        if (blocks) {
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, BLOCK_MS);
          await context.sleep(BLOCK_MS / 2);
        }
        return `${name} done`;
      },
    }),
    heldHook: (context: HookContext) => cause({ tool: 'hook', idempotencyKey: '', remainingMs: null }, true, context),
  };
}
