import { createHash } from 'node:crypto';
import { invalidInput } from '../../core/errors.ts';
import { quote } from '../../core/text.ts';
import type { RunRecord } from '../../store/run-record.ts';
import { readSummary } from '../../store/run-summary.ts';
import { RunStateError } from '../run-errors.ts';
import { RunHandle } from '../run-handle.ts';
import type { RunSource } from '../run-source.ts';
import { isSigned, parseApprovalId } from './approval-ids.ts';
import type { ApprovalPart } from './model-message.ts';
import type { GivenConversation } from './read-conversation.ts';
import { STAND_IN_PREFIX } from './ui-message.ts';

export { readConversation } from './read-conversation.ts';

type SourceOf = (runId: string) => RunSource;

/** A conversation that is ready for a new run. */
export interface ChatStart {
  /** The name that the record will have it under. */
  name: string;
  /** The user's last message, if it has text. */
  prompt?: string;
  store(record: RunRecord): Promise<void>;
}

/**
 * Checks a conversation for a new run, and names it by a hash of its content. If two starts race for one run id, each
 * then writes its own file, and the loser cannot replace the winner's messages.
 */
export function prepareChat(given: GivenConversation): ChatStart {
  const { messages, uiMessages } = given.toStored();
  const name = createHash('sha256')
    .update(JSON.stringify([messages, uiMessages]))
    .digest('hex')
    .slice(0, 16);
  return {
    name,
    prompt: messages.asks[0],
    async store(record) {
      await Promise.all([
        record.givenMessages(name).writeOnce(messages),
        uiMessages && record.givenUIMessages(name).writeOnce(uiMessages),
      ]);
    },
  };
}

/**
 * `useChat` answers a request for approval by posting the conversation again. That is no new turn: the run is still
 * waiting, under its first deadline. Passes the answers on, and returns the run, whose stream will carry on from there.
 * Returns `undefined` if the conversation answers no request of Timebox's.
 */
export async function answerApprovals<Output>(
  { approvals }: GivenConversation,
  { agent, sourceOf, attach }: { agent: string; sourceOf: SourceOf; attach(this: void, id: string): Promise<unknown> },
): Promise<RunHandle<Output> | undefined> {
  const ours = approvals.filter(({ approvalId }) => parseApprovalId(approvalId));
  const answers = ours.filter(({ approved }) => approved !== undefined);
  if (answers.length === 0) return undefined;

  const source = sourceOf(parseApprovalId(answers.at(-1)!.approvalId)!.runId);
  const isOfAgent = (await readSummary(source.record))?.state.agent === agent;
  for (const { approvalId } of answers) {
    if (isOfAgent && (await isSigned(source.record, approvalId))) continue;
    throw invalidInput(`No run of agent "${agent}" asked for the approval ${quote(approvalId)}. Send a new message.`);
  }

  const callOf = ({ approvalId }: ApprovalPart): string => parseApprovalId(approvalId)!.call;
  const answered = answers.map(callOf);
  const steps = Math.max(...answered.map((call) => Number.parseInt(call, 10)));
  const standIns = ours.filter(({ toolCallId }) => toolCallId?.startsWith(STAND_IN_PREFIX)).map(callOf);
  const run = new RunHandle<Output>(source, { steps, asked: ours.map(callOf), standIns, answered });
  await attach(source.runId);
  for (const answer of answers) {
    const deciding = answer.approved
      ? run.approve(callOf(answer))
      : run.deny(callOf(answer), answer.reason ?? undefined);
    // The request may be a repeat, or the deadline may have passed. The stream then says what became of the call.
    await deciding.catch((error: unknown) => (error instanceof RunStateError ? undefined : Promise.reject(error)));
  }
  return run;
}

/** Cancels a run whose request for approval the user has passed over. With no deadline, it would wait for ever. */
export async function cancelPassedOver({ passedOver }: GivenConversation, sourceOf: SourceOf): Promise<void> {
  const id = passedOver.at(-1)?.approvalId ?? '';
  const target = parseApprovalId(id);
  if (target === undefined) return;
  const source = sourceOf(target.runId);
  if (!(await isSigned(source.record, id))) return;
  const run = new RunHandle(source);
  if ((await run.status()).approvals.length > 0) await run.cancel();
}
