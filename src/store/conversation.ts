import { isDeepStrictEqual } from 'node:util';
import type { LanguageModelV3Message, LanguageModelV3ToolResultPart } from '@ai-sdk/provider';
import pLimit from 'p-limit';
import { applyEvent } from '../core/apply-event.ts';
import { needsCompaction } from '../core/compaction.ts';
import { isStep } from '../core/continuation.ts';
import type { EventOf, LogEvent, Span } from '../core/events.ts';
import { repeatMessage } from '../core/messages.ts';
import type { Policy } from '../core/policy.ts';
import { initialState, toolCallId, type RunState } from '../core/run-state.ts';
import { withOutputText, withText } from '../agent/message-text.ts';
import { CONCURRENT_READS } from './folder.ts';
import { textOf, type Messages, type StoredReply, type StoredResult, type Unread } from './record-entries.ts';
import { RepeatedCalls } from './repeated-calls.ts';
import type { RunRecord } from './run-record.ts';

/** A tool call of the latest step. */
export interface StepCall {
  toolCallId: string;
  name: string;
  /** As the model wrote it. */
  input: unknown;
  /** As the conversation shows it. */
  shownInput: unknown;
  /** Set when the call repeats one of the step before, whose output was too long to give whole. */
  readsOn?: Unread;
  result?: Pick<StoredResult, 'output' | 'unread'>;
}

/**
 * The kinds of message that end with the agent's `reminder`: Timebox writes them, and the model may answer straight
 * after one.
 */
const REMINDED_KINDS = new Set<string | undefined>(['notice', 'countdown', 'carry_on', 'extension']);

/**
 * Matches the titles that `#addReport` writes. A resumed run has no other way to tell which inherited messages are
 * reports.
 */
const REPORT_TITLE = /^\[(?:Phase ".*"|A draft of the answer|The answer so far)\]\n/;

/**
 * The messages that a run's events add up to. It is extended with each new batch, so a late step costs no more than an
 * early one.
 */
export class Conversation {
  readonly #record: RunRecord;
  #messages: Messages;
  #policy: Pick<Policy, 'messagePlacement' | 'countdownPlacement' | 'phases' | 'reminder' | 'flagsRepeats'> = {
    messagePlacement: 'user',
  };
  #latestReply?: StoredReply;
  #steps = 0;
  #overflows = 0;
  #characters = 0;
  #calls = new Map<string, StepCall>();
  #callsWithoutResult = 0;
  #repeats = new RepeatedCalls();
  #reportsInPrompt?: Span[];
  /** Kept only for a run of rounds, whose state says which of its phases' reports is its answer. */
  #state?: RunState;
  /** The reports of this run's phases since the latest round's answer, that answer included. */
  #reports: { phase: string; text: string }[] = [];

  constructor(record: RunRecord, earlier: Messages = { all: [], asks: [] }) {
    this.#messages = earlier;
    this.#record = record;
  }

  /** Without the system prompt. A step's tool results join it together, once the last is there. */
  get messages(): Readonly<Messages> {
    return this.#messages;
  }

  /** For a run of phases: what its next phase is told. Of earlier rounds, that is only the latest answer. */
  get briefing(): LanguageModelV3Message[] {
    return this.#messages.compacted ?? this.#messages.all;
  }

  /** The phases' reports that `briefing` holds. */
  get reports(): { phase: string; text: string }[] {
    return this.#reports.map((report) => ({ ...report }));
  }

  /** For a phase: its prompt, and where that has the reports of earlier phases. */
  get brief(): { text: string; reports: Span[] } | undefined {
    return this.#reportsInPrompt && { text: this.#messages.asks[0] ?? '', reports: this.#reportsInPrompt };
  }

  get reminder(): string | undefined {
    return this.#policy.reminder;
  }

  /** The latest reply that was not a compaction. */
  get latestReply(): StoredReply | undefined {
    return this.#latestReply;
  }

  /** How many requests since the last reply were too long. */
  get overflows(): number {
    return this.#overflows;
  }

  /** About how many characters it holds, for the worker's cache. */
  get characters(): number {
    return this.#characters;
  }

  /**
   * What the model is sent, ending in `prompt`. A deep copy, as tools and middleware may change what they are given.
   */
  context(prompt?: string): LanguageModelV3Message[] {
    const { all, compacted = all } = this.#messages;
    return copyOf(prompt === undefined ? compacted : withText(compacted, prompt, this.#policy.messagePlacement));
  }

  /** What the model was sent for its latest reply. Few tools read it, so it is copied only once it is asked for. */
  beforeReply(): () => LanguageModelV3Message[] {
    const { all, compacted = all } = this.#messages;
    let copy: LanguageModelV3Message[] | undefined;
    return () => (copy ??= copyOf(compacted.slice(0, -1)));
  }

  call(id: string): StepCall | undefined {
    return this.#calls.get(id);
  }

  /** Adds all of `events`, or none of them if a read from the store fails. */
  async extend(events: LogEvent[]): Promise<void> {
    const changes = await pLimit(CONCURRENT_READS).map(events, (event) => this.#load(event));
    // A resumed run's first messages come before its agent opens, and may follow a tool's result.
    this.#policy = events.find((event) => event.type === 'agent_opened')?.policy ?? this.#policy;
    for (const [index, event] of events.entries()) {
      this.#followRounds(event);
      changes[index]?.();
    }
  }

  #followRounds(event: LogEvent): void {
    if (event.type === 'run_started') this.#state = initialState(event);
    else if (event.type === 'agent_opened' && !event.policy.rounds) this.#state = undefined;
    else this.#state &&= applyEvent(this.#state, event);
  }

  /** Reads the files that an event refers to, and returns a function that applies the event. */
  async #load(event: LogEvent): Promise<(() => void) | undefined> {
    switch (event.type) {
      case 'run_started': {
        const earlier = this.#addToSize(await readEarlierMessages(this.#record, event));
        return () => {
          this.#messages = earlier ?? this.#messages;
          this.#reportsInPrompt = event.lineage?.reports;
        };
      }
      case 'message':
        return () => this.#addText(this.#addToSize(event.text), event.kind);
      case 'model_call_succeeded': {
        const reply = this.#addToSize(await this.#record.reply(event.call).require());
        return () => this.#addReply(reply);
      }
      case 'model_call_failed':
        return needsCompaction(event.failure) ? () => (this.#overflows += 1) : undefined;
      case 'model_call_skipped':
        return () => (this.#overflows = 0);
      case 'tool_call_ended': {
        const result = this.#addToSize(await this.#resultOf(event));
        return () => (this.#calls.has(event.id) ? this.#addResult(event.id, result) : this.#endPhase(event));
      }
      default:
        return undefined;
    }
  }

  #addToSize<Value>(value: Value): Value {
    this.#characters += JSON.stringify(value ?? null).length;
    return value;
  }

  async #resultOf({ id, text, state }: EventOf<'tool_call_ended'>): Promise<StepCall['result']> {
    if (text === undefined) return this.#record.result(id).require();
    return { output: { type: state === 'succeeded' ? 'text' : 'error-text', value: text } };
  }

  #change(change: (messages: LanguageModelV3Message[]) => LanguageModelV3Message[]): void {
    const { all, compacted } = this.#messages;
    this.#messages = { ...this.#messages, all: change(all), compacted: compacted && change(compacted) };
  }

  #addText(text: string, kind?: EventOf<'message'>['kind']): void {
    const { messagePlacement, countdownPlacement = messagePlacement, reminder } = this.#policy;
    const whole = reminder && REMINDED_KINDS.has(kind) ? `${text} ${reminder}` : text;
    this.#change((messages) => withText(messages, whole, kind === 'countdown' ? countdownPlacement : messagePlacement));
    if (kind === 'prompt' || kind === 'steer') this.#messages.asks = [...this.#messages.asks, text];
  }

  #addReply(reply: StoredReply): void {
    const { content, toolCalls, prompt, compacted, purpose } = reply;
    this.#overflows = 0;
    if (compacted !== undefined) {
      this.#messages = { ...this.#messages, compacted: withText([], compacted, 'user') };
      // The model no longer has the earlier results, so it has reason to ask for one again.
      this.#repeats = new RepeatedCalls();
      return;
    }
    if (reply.isWithheld) return;
    if (this.#policy.phases) return this.#addReport('A draft of the answer', textOf(reply));
    this.#latestReply = reply;
    if (prompt !== undefined) this.#addText(prompt);
    this.#change((messages) => [...messages, { role: 'assistant', content }]);
    if (!isStep(purpose, reply.unfinished?.why)) return;

    const unfinished = [...this.#calls.values()].filter(({ result }) => result?.unread);
    this.#steps += 1;
    this.#calls = new Map();
    this.#callsWithoutResult = toolCalls.length;
    const parts = new Map(content.filter((part) => part.type === 'tool-call').map((part) => [part.toolCallId, part]));
    for (const [index, call] of toolCalls.entries()) {
      const { toolName: name, input: shownInput } = parts.get(call.toolCallId)!;
      const asked = { toolCallId: call.toolCallId, name, input: call.writtenInput ?? shownInput, shownInput };
      const readsOn = unfinished.find((old) => isSameCall(asked, old))?.result?.unread;
      this.#calls.set(toolCallId(this.#steps, index), { ...asked, readsOn });
    }
  }

  #addResult(id: string, result: StepCall['result']): void {
    const call = this.#calls.get(id)!;
    if (call.result === undefined) this.#callsWithoutResult -= 1;
    call.result = result;
    if (this.#callsWithoutResult > 0) return;
    const content = [...this.#calls.values()].map((each) => this.#resultPart(each));
    this.#change((messages) => [...messages, { role: 'tool', content }]);
  }

  /** A call that asks for the next page of a long output has to be the same call, so it is not flagged as a repeat. */
  #resultPart({ toolCallId: id, name, shownInput, readsOn, result }: StepCall): LanguageModelV3ToolResultPart {
    const { output, unread } = result!;
    const times = this.#policy.flagsRepeats && !readsOn ? this.#repeats.note(name, shownInput, output) : undefined;
    const remarked = times === undefined ? output : withOutputText(output, repeatMessage(times, unread !== undefined));
    return { type: 'tool-result', toolCallId: id, toolName: name, output: remarked };
  }

  /**
   * Adds a phase's report. A round's answer replaces the reports before it. That is stored in `compacted`, as a
   * compaction is, so a run that resumes this one does not get those reports either.
   */
  #endPhase({ id, name: phase, text = '' }: EventOf<'tool_call_ended'>): void {
    const isAnswer = this.#state?.round?.answer?.call === id;
    if (isAnswer)
      this.#messages = { ...this.#messages, compacted: this.briefing.filter((message) => !isReport(message)) };
    this.#reports = [...(isAnswer ? [] : this.#reports), { phase, text }];
    this.#addReport(isAnswer ? 'The answer so far' : `Phase "${phase}"`, text);
  }

  /** The conversation of a run of phases is what it tells the next phase. */
  #addReport(title: string, text: string): void {
    const message: LanguageModelV3Message = {
      role: 'assistant',
      content: [{ type: 'text', text: `[${title}]\n${text}` }],
    };
    this.#change((messages) => [...messages, message]);
  }
}

/** What a run starts from: the conversation that it was given, or its copy of the one that it resumes. */
async function readEarlierMessages(
  record: RunRecord,
  { messages, resumes }: EventOf<'run_started'>,
): Promise<Messages | undefined> {
  if (messages !== undefined) return record.givenMessages(messages).read();
  return resumes === undefined ? undefined : record.inherited().read();
}

function isReport({ role, content }: LanguageModelV3Message): boolean {
  return role === 'assistant' && content[0]?.type === 'text' && REPORT_TITLE.test(content[0].text);
}

function isSameCall(call: StepCall, old: StepCall): boolean {
  return (
    call.name === old.name &&
    (isDeepStrictEqual(call.input, old.input) || isDeepStrictEqual(call.shownInput, old.shownInput))
  );
}

/** Unlike `structuredClone`, this shares the strings, which are nearly all of a conversation's size. */
function copyOf<Json>(value: Json): Json {
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as Json;
  const copy = { ...value };
  for (const name in copy) if (typeof copy[name] === 'object') copy[name] = copyOf(copy[name]);
  return copy;
}
