import { createHmac, randomBytes, timingSafeEqual } from 'node:crypto';
import type { RunRecord } from '../../store/run-record.ts';

// A browser answers a request for approval by posting its id back, and the id is all that says which run is waiting. So
// it is signed. Otherwise any user of a chat route could approve another's call, and read that run, by guessing.

const APPROVAL_ID = /^([\d.:]+)~([\da-f]{32})~(.+)$/s;

/** `call` is the id that the run's status gives the approval, as `2.1`, or `2.1:1.3` in a sub-agent. */
interface ApprovalTarget {
  runId: string;
  call: string;
}

/** The id under which a UI message asks for the approval of a call. It is the same in every process. */
export async function approvalIdOf(record: RunRecord, call: string): Promise<string> {
  const file = record.approvalKey();
  const key = (await file.read()) ?? (await file.writeOnce(randomBytes(32).toString('hex')));
  return `${call}~${sign(key, call)}~${record.runId}`;
}

/**
 * The run and the call that an id names, or `undefined` if it does not have the form of Timebox's ids. The signature is
 * not checked.
 */
export function parseApprovalId(id: string): ApprovalTarget | undefined {
  const [, call, , runId] = APPROVAL_ID.exec(id) ?? [];
  return call && runId ? { runId, call } : undefined;
}

/** Whether the id was really made for the run whose record this is. */
export async function isSigned(record: RunRecord, id: string): Promise<boolean> {
  const [, call = '', signature = ''] = APPROVAL_ID.exec(id) ?? [];
  const key = await record.approvalKey().read();
  return key !== undefined && call !== '' && timingSafeEqual(Buffer.from(signature), Buffer.from(sign(key, call)));
}

function sign(key: string, call: string): string {
  return createHmac('sha256', key).update(call).digest('hex').slice(0, 32);
}
