// The rules. They read evidence and nothing else, so judge.test.ts can try each of them without a campaign.
import { TIME_BUDGET_NOTICE, type BatchResult, type RunResult } from '../../src/index.ts';
import { findConversationFault } from '../support/scripted-provider/conversation-rules.ts';
import type { Message } from '../support/scripted-provider.ts';
import { BATCH_INPUTS, decisionOn, isChild, type Label } from './plan.ts';
import { RETRY_AFTER_MS, type Exchange } from './provider.ts';

/** A line that a tool wrote as it started. */
export interface Effect {
  tool: string;
  call: string;
  at: number;
  idempotencyKey: string;
  /** What this execution returns. */
  execution: string;
  /** When that reached the store, if it was seen to. */
  storedAt?: number;
}

/** A line that a worker's store wrote as it took a reply that holds a draft. */
export interface StoredDraft {
  /** The folder of the run's record. */
  folder: string;
  call: number;
  text: string;
  at: number;
}

export interface Ending {
  result: RunResult;
  terminalEvents: number;
  /** The run's own part of it. */
  transcript: Message[];
  /**
   * The model calls whose replies the run had to do without: it gave them up before its deadline, as when their worker was
   * paused, or the store was failing when it looked for them at its end.
   */
  abandonedCalls: number[];
}

/** All that is known of one run or child, once the faults are over. */
export interface Evidence {
  label: Label;
  /** From what Temporal was asked for, and when it started the run. A child is held to its root's. */
  deadline: number;
  /** Or why it could not be had. */
  ending: Ending | string;
  /**
   * What the caller was given while the faults went on, or why nothing. For an input of a batch that had several runs,
   * it is the result of one of them. `lateMs` counts from the deadline. A child has no caller.
   */
  told?: { result: RunResult; lateMs?: number } | string;
  /** The scripted provider's log. */
  requests: Exchange[];
  effects: Effect[];
  drafts: StoredDraft[];
  /** Whether the provider refused connections at some time during the run. */
  wasRefused: boolean;
}

export interface BatchEvidence {
  id: Label;
  /** By the caller's clock, and so a moment late. */
  deadline: number;
  /** What `map` gave, or why nothing. */
  results: BatchResult[] | string;
  /** The same for a second call, made once the first was over. */
  again: BatchResult[] | string;
}

/** For a request to cross loopback and be read, on a machine whose cores are all busy. */
const TRANSIT_MS = 250;
/** A caller waits for up to 3 s for a run that shows signs of life, and then reads the record. The rest is for load. */
export const RESULT_MS = 8000;
/** The workers' deaths may use a run's attempts up. A child is cancelled when its parent ends. */
const FAIR_REASONS = [null, 'max_wall_clock_exceeded', 'llm_error', 'worker_lost', 'cancelled'];

/** The rules that a run broke, in words. */
export function judge(evidence: Evidence): string[] {
  const { label, deadline, ending, requests, effects } = evidence;
  if (typeof ending === 'string') return [`${label} has no readable end: ${ending}`];
  const { result, terminalEvents, transcript } = ending;
  const lateBy = (at: number) => at - deadline;
  const ownDeadline = Date.parse(result.deadline!);

  const broken = [
    terminalEvents !== 1 && `ended ${terminalEvents} times`,
    !FAIR_REASONS.includes(result.reason) && `ended as ${result.reason}: ${result.error}`,
    result.reason === 'llm_error' && !mayGiveUp(evidence, ending) && `gave its provider up too soon: ${result.error}`,
    (isChild(label) ? ownDeadline > deadline : ownDeadline !== deadline) && 'had its deadline moved',
    ...requests.map(
      ({ receivedAt }) => lateBy(receivedAt) > TRANSIT_MS && `sent a request ${lateBy(receivedAt)} ms late`,
    ),
    ...effects.map(({ at, call }) => lateBy(at) > 0 && `started ${call} ${lateBy(at)} ms late`),
    [transcript, ...requests.map(({ messages }) => messages)].some((messages) => noticesIn(messages) > 1) &&
      'had two notices',
    findConversationFault({ messages: transcript, toolNames: [], toolChoice: 'auto' }),
    ...repeatedTurns(transcript, requests),
    ...judgeTools(evidence, result, transcript),
    ...judgeTexts(evidence, ending, result).map((what) => `ended with ${what}`),
    ...judgeCaller(evidence, ending),
  ];
  return broken.filter((rule) => typeof rule === 'string').map((rule) => `${label} ${rule}`);
}

/** Each input has one result, which comes from a run of its own. A second call gives the same answers and drafts. */
export function judgeBatch({ id, results, again }: BatchEvidence): string[] {
  if (typeof results === 'string') return [`${id} gave its caller no results: ${results}`];
  if (typeof again === 'string') return [`${id} gave no results to a second call: ${again}`];
  return Array.from({ length: BATCH_INPUTS }).flatMap((_, index) => {
    const own = results.filter((result) => result.index === index);
    if (own.length !== 1) return `${id} gave input ${index + 1} ${own.length} results`;
    const { run, kind } = own[0]!;
    if (run && inputOf(id, run.runId) !== index) return `${id} gave input ${index + 1} the result of ${run.runId}`;
    const isKept = kind === 'none' || again[index]?.run?.runId === run?.runId;
    return isKept ? [] : `${id} gave input ${index + 1} another result the second time`;
  });
}

/** The index of the input that a run is for. The ids of a batch's runs are `BATCH-NONCE-NUMBER`, and then any attempt. */
export function inputOf(batch: Label, label: Label) {
  return label.startsWith(`${batch}-`) && !isChild(label) ? Number(label.split('-')[4]) - 1 : undefined;
}

/** The latest draft that the store took while its run still wanted it. */
export function draftOwed({ drafts }: Evidence, { result, abandonedCalls }: Ending) {
  const latest = Math.min(Date.parse(result.deadline!) - TRANSIT_MS, Date.parse(result.endedAt));
  return drafts.findLast(({ call, at }) => at <= latest && !abandonedCalls.includes(call));
}

function judgeCaller(evidence: Evidence, ending: Ending) {
  const { label, told } = evidence;
  if (told === undefined) return [];
  if (typeof told === 'string') return [`gave its caller no result: ${told}`];
  const { result, lateMs = 0 } = told;
  if (result.runId !== label) {
    const isEmpty = result.status !== 'completed' && result.draft === null;
    return [isEmpty && draftOwed(evidence, ending) !== undefined && 'gave its caller no draft, though one was stored'];
  }
  return [
    lateMs > RESULT_MS && `kept its caller waiting until ${lateMs} ms after the deadline`,
    ...judgeTexts(evidence, ending, result).map((what) => `gave its caller ${what}`),
  ];
}

/** An answer or a draft must be a text that the model finished. With no answer, the draft must be the latest one. */
function judgeTexts(evidence: Evidence, ending: Ending, { status, output, draft }: RunResult): string[] {
  const finished = (isDraft: boolean) =>
    evidence.requests.flatMap((request) => (!!request.isDraft === isDraft && request.whole) || []);
  if (status === 'completed') return finished(false).includes(output!) ? [] : [`a fragment as its answer: ${output}`];

  const drafts = finished(true);
  if (draft && !drafts.includes(draft.output)) return [`a fragment as its draft: ${draft.output}`];
  const owed = draftOwed(evidence, ending);
  if (owed === undefined) return [];
  if (draft === null) return ['no draft, though one was stored'];
  return drafts.indexOf(draft.output) < drafts.indexOf(owed.text)
    ? ['an older draft than the one that was stored']
    : [];
}

/**
 * A run waits out its provider, with three exceptions: the provider calls the request bad, it asks for a wait that would
 * pass the deadline, or it refuses connections and has yet to reply in the run.
 */
function mayGiveUp({ requests, wasRefused }: Evidence, { result, transcript }: Ending) {
  const got = (status: number) => requests.some((request) => request.status === status);
  const leftMs = Date.parse(result.deadline!) - Date.parse(result.endedAt);
  const hadReply = transcript.some(({ role }) => role === 'assistant');
  return got(400) || (got(429) && leftMs <= RETRY_AFTER_MS) || (wasRefused && !hadReply);
}

function noticesIn(messages: Message[]) {
  return messages.filter(({ text }) => text.includes(TIME_BUDGET_NOTICE)).length;
}

/** A reply in the transcript must be to the last request that was made for its turn. */
function repeatedTurns(transcript: Message[], requests: Exchange[]) {
  return transcript
    .filter(({ role }) => role === 'assistant')
    .map(({ text }, index) => {
      const last = requests.findLast(({ turn }) => turn === index + 1);
      return text !== last?.text && `asked for turn ${index + 1} again after its recorded reply`;
    });
}

function judgeTools({ label, effects }: Evidence, { toolCalls }: RunResult, transcript: Message[]) {
  const results = transcript.filter(({ role }) => role === 'tool');
  const strays = effects.filter(({ call }) => !toolCalls.some(({ id }) => call === `${label}:${id}`));
  return [
    ...strays.map(({ call }) => `ran ${call}, which no recorded reply asked for`),
    ...toolCalls.flatMap(({ id, name, state }, index) => {
      const call = `${label}:${id}`;
      const ran = effects.filter((effect) => effect.call === call);
      const isSettledOnce = name === 'ask' || isNotRepeated(results[index]?.text, ran);
      return [
        name !== 'look' && ran.length > 1 && `ran ${name} ${id} ${ran.length} times`,
        new Set(ran.map(({ idempotencyKey }) => idempotencyKey)).size > 1 && `changed the key of ${id}`,
        state === 'succeeded' && !isSettledOnce && `ran ${name} ${id} again after its recorded result, or never`,
        ['not_started', 'denied'].includes(state) && ran.length > 0 && `ran ${id}, which it says is ${state}`,
        name === 'pay' && ran.length > 0 && decisionOn(call) !== 'approve' && `ran ${id} with no approval`,
      ];
    }),
  ];
}

/** A paused worker may store its result while a retry is under way. Only a start after that is a repeat. */
function isNotRepeated(execution: string | undefined, ran: Effect[]) {
  const recorded = ran.find((effect) => effect.execution === execution);
  if (recorded === undefined) return false;
  return recorded === ran.at(-1) || ran.at(-1)!.at <= (recorded.storedAt ?? 0) + TRANSIT_MS;
}
