import { readFile, rename, writeFile } from 'node:fs/promises';
import { commandOf } from './processes.ts';

// What a keeper (keeper.ts) and the holders of its leases (local-server.ts) agree on: the state file by which a holder
// finds the keeper, and the messages that the keeper then sends it.

/** What the latest keeper wrote about itself. It outlives the keeper, so check `isKeeperRunning` before using it. */
export interface KeeperState {
  /** Random, and part of the keeper's command line. */
  id: string;
  pid: number;
  leasePort: number;
  serverPort: number;
}

/** `undefined` when the file is missing or damaged. */
export async function readKeeperState(path: string): Promise<KeeperState | undefined> {
  try {
    const state: KeeperState = JSON.parse(await readFile(path, 'utf8'));
    const ports = [state.leasePort, state.serverPort];
    const whole = state.id.length > 0 && ports.every((port) => Number.isInteger(port) && port > 0 && port < 65_536);
    return whole ? state : undefined;
  } catch {
    return undefined;
  }
}

/** Readers see the old state or the new, never a part. Call it under the state file's lock. */
export async function writeKeeperState(path: string, state: KeeperState): Promise<void> {
  await writeFile(`${path}.new`, JSON.stringify(state), { mode: 0o600 });
  await rename(`${path}.new`, path);
}

/** Returns `false` if the keeper has ended, even if another program has since been given its process id. */
export async function isKeeperRunning({ id, pid }: KeeperState): Promise<boolean> {
  return (await commandOf(pid)).includes(id);
}

/**
 * A lease is a loopback connection to the keeper, so the system ends it however its holder dies. The holder sends
 * nothing, and half-closes to release. The keeper sends these, one JSON object to a line: `ready` or `failed` first,
 * and `released` at the end.
 */
export type KeeperMessage =
  | { type: 'ready' }
  | { type: 'failed'; reason: string }
  | { type: 'released'; last: boolean };
