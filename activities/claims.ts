import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import type { CallId, ToolRequest } from '../src/contract/activities.ts';
import type { RunRecord } from '../src/store/run-record.ts';
import type { SupervisedCall } from './call.ts';
import { retryUntilTimeUp } from './supervise.ts';

let ownProcess: Promise<string | undefined> | undefined;

/**
 * Writes the claim that lets an attempt at a tool call start. If the workflow thinks that the attempt was lost,
 * `recoverToolCall` tries to write the same file, and the first writer wins. So either the workflow knows that the tool
 * started, or this throws and the tool never starts.
 */
export async function claimAttempt(
  record: RunRecord,
  { id, attempt }: ToolRequest,
  scope: SupervisedCall,
): Promise<void> {
  const claim = { by: randomUUID(), process: await (ownProcess ??= nameOfRunning(String(process.pid))) };
  const held = await retryUntilTimeUp(() => record.claim(id, attempt).writeOnce(claim), scope);
  if (held.by !== claim.by) throw new Error(`Call ${id} was given up before the worker started it.`);
}

/**
 * Whether another process on this machine claimed a tool call, and still runs. A tool that blocks the event loop stops
 * its worker's heartbeats, and only the system can tell that worker from a dead one.
 */
export async function isClaimantRunning(record: RunRecord, { call, attempt }: CallId): Promise<boolean> {
  if (typeof call === 'number') return false;
  const claim = await record.claim(call, attempt).read();
  const pid = /^\d+/.exec(claim?.process ?? '')?.[0];
  return pid !== undefined && pid !== String(process.pid) && (await nameOfRunning(pid)) === claim!.process;
}

/**
 * A name for a running process that a later process with the same pid will not have. Returns `undefined` if the process
 * is paused or has ended, and on any system but Linux.
 */
async function nameOfRunning(pid: string): Promise<string | undefined> {
  const stat = await readFile(`/proc/${pid}/stat`, 'utf8').catch(() => '');
  const [state = '', ...fields] = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  const startTime = fields[18];
  return /^[RSD]$/.test(state) ? `${pid} ${startTime} ${hostname()}` : undefined;
}
