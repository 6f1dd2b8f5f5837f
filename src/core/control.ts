import { hasPassed, resolveDeadline } from './budget.ts';
import { parseDuration, type Duration } from './duration.ts';
import { invalidInput, TimeboxError } from './errors.ts';
import type { EventBody } from './events.ts';
import { extensionMessage } from './messages.ts';
import { lastTurnReason } from './reserve.ts';
import type { RunState } from './run-state.ts';
import { dueCause } from './ending.ts';
import { clip, quote } from './text.ts';

/** What can be asked of a live run. */
export type Control =
  | { type: 'extend'; by: Duration }
  | { type: 'set_deadline'; deadline: string }
  | { type: 'say'; text: string }
  | { type: 'finish' }
  | { type: 'approve'; call: string }
  | { type: 'deny'; call: string; reason?: string };

const MAX_MESSAGE_LENGTH = 20_000;
const MAX_QUEUED_MESSAGES = 20;
const MAX_REASON_LENGTH = 2000;

/**
 * Returns the events that a control leads to, and throws if the run cannot take it. Only a child's parent may move the
 * child's deadline.
 */
export function controlEvents(state: RunState, control: Control, now: number, sender: 'user' | 'parent'): EventBody[] {
  if (state.stop ?? dueCause(state, now))
    throw runStateError(`Run ${quote(state.runId)} has ended. Resume it instead.`);

  switch (control?.type) {
    case 'extend':
    case 'set_deadline': {
      const deadline = newDeadline(state, control, now);
      if (sender === 'parent') return moveDeadline(state, deadline);
      if (state.lineage) throw runStateError(`This run's time is its parent's. Extend ${quote(state.lineage.rootId)}.`);
      if (hasPassed(deadline, now))
        throw invalidInput('That deadline has passed. To end the run, finish or cancel it.');
      return moveDeadline(state, deadline);
    }
    case 'say':
      return [{ type: 'message_queued', kind: 'steer', text: checkMessage(state, control.text) }];
    case 'finish':
      return state.finishing ? [] : [{ type: 'finish_requested' }];
    case 'approve':
      return [{ type: 'approval_decided', id: checkAwaitsApproval(state, control.call, now), approved: true }];
    case 'deny': {
      const reason = control.reason ? clip(String(control.reason), MAX_REASON_LENGTH) : undefined;
      return [{ type: 'approval_decided', id: checkAwaitsApproval(state, control.call, now), approved: false, reason }];
    }
    default:
      throw invalidInput('A control needs a "type": extend, set_deadline, say, finish, approve or deny.');
  }
}

/** Reads a duration that may have a sign. */
export function parseShift(by: Duration): number {
  if (typeof by === 'number') return Math.sign(by) * parseDuration(Math.abs(by), 'extension');
  const [, sign = '', length = ''] = /^\s*([-+−]?)(.*)$/s.exec(String(by)) ?? [];
  return (sign === '' || sign === '+' ? 1 : -1) * parseDuration(length, 'extension');
}

function newDeadline(state: RunState, control: Control & { type: 'extend' | 'set_deadline' }, now: number): number {
  if (control.type === 'set_deadline') return resolveDeadline({ deadline: String(control.deadline) }, now)!;
  if (state.deadline === null)
    throw runStateError(`Run ${quote(state.runId)} has no deadline to move. Set one instead.`);
  return state.deadline + parseShift(control.by);
}

/** A model that was told to wrap up goes on avoiding its tools until it is told otherwise. */
function moveDeadline(state: RunState, deadline: number): EventBody[] {
  const moved: EventBody = { type: 'deadline_moved', deadline };
  if (!state.noticed || state.deadline === null || deadline <= state.deadline) return [moved];
  return [moved, { type: 'message_queued', kind: 'extension', text: extensionMessage(deadline - state.deadline) }];
}

function checkMessage({ inbox }: RunState, text: string): string {
  if (typeof text !== 'string' || text.trim() === '') throw invalidInput('The message is empty. Give some text.');
  if (text.length > MAX_MESSAGE_LENGTH) {
    throw invalidInput(`The message is over ${MAX_MESSAGE_LENGTH} characters. Shorten it.`);
  }
  if (inbox.length >= MAX_QUEUED_MESSAGES) {
    throw runStateError(`${MAX_QUEUED_MESSAGES} messages are waiting already. Send more after the next step.`);
  }
  return text;
}

/**
 * Returns `id` if that call still waits for approval, and otherwise throws. After an outage the workflow can get a late
 * decision before the timer that ended the wait, so the clock is checked as well as the call's state.
 */
function checkAwaitsApproval(state: RunState, id: string, now: number): string {
  const waiting = (lastTurnReason(state, now) ? [] : state.openCalls)
    .filter((call) => call.state === 'awaiting_approval' && !hasPassed(call.expiresAt ?? null, now))
    .map((call) => call.id);
  if (waiting.includes(id)) return id;
  const others = waiting.length > 0 ? `These are: ${waiting.join(', ')}.` : 'No call is.';
  throw runStateError(`Call ${quote(id)} is not waiting for approval. ${others}`);
}

function runStateError(message: string): TimeboxError {
  return new TimeboxError('run_state', message);
}
