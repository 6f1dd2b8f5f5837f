import { outputText } from '../../agent/message-text.ts';
import { childRunId } from '../../core/children.ts';
import type { EventOf } from '../../core/events.ts';
import { toolCallId, type OpenCall, type RunState } from '../../core/run-state.ts';
import type { StoredReply } from '../../store/record-entries.ts';
import type { RunRecord } from '../../store/run-record.ts';
import { readSummary, withBatches, type LogSummary } from '../../store/run-summary.ts';
import { approvalIdOf } from './approval-ids.ts';
import { CHILD_CALL_PREFIX, type UIChunk } from './ui-message.ts';

/** What a client that has posted its answers to requests for approval already has. Calls are named as in a status. */
export interface Answered {
  /** How many of the run's steps it has been shown. */
  steps: number;
  asked: string[];
  answered: string[];
}

export const NOTHING_ANSWERED: Answered = { steps: 0, asked: [], answered: [] };

interface Settings extends Answered {
  /** Whether the client knows `tool-approval-response`. */
  takesResponses: boolean;
  /** Gives what the client is to see of a tool's error. */
  errorTextOf(text: string): string;
}

type Ended = Pick<EventOf<'tool_call_ended'>, 'id' | 'state' | 'text'>;

/** A call that waits for approval, in the run or below it. */
interface Waiting {
  path: string;
  call: OpenCall;
  record: RunRecord;
  state: RunState;
}

/** The tool calls that a client has been shown: their approvals, those of their sub-agents, and their results. */
export class ShownCalls {
  readonly #record: RunRecord;
  readonly #emit: (chunk: UIChunk) => void;
  readonly #settings: Settings;
  /** For each call with no result yet, by its path: the id that the client knows it by. */
  readonly #open = new Map<string, string>();
  readonly #asked: Set<string>;
  readonly #children = new Map<string, LogSummary>();

  constructor(record: RunRecord, emit: (chunk: UIChunk) => void, settings: Settings) {
    this.#record = record;
    this.#emit = emit;
    this.#settings = settings;
    this.#asked = new Set(settings.asked);
    for (const path of settings.asked.filter(isOfChild)) this.#open.set(path, CHILD_CALL_PREFIX + path);
  }

  /** Takes note of a step's calls, whose inputs the client has. */
  add(step: number, { toolCalls }: StoredReply): void {
    for (const [index, call] of toolCalls.entries()) this.#open.set(toolCallId(step, index), call.toolCallId);
  }

  /** A client that reads the run afterwards is not asked, unless it could not otherwise show what was decided. */
  async showDecision({ id, approved, reason }: EventOf<'approval_decided'>): Promise<void> {
    const { takesResponses } = this.#settings;
    if (!this.#open.has(id) || (approved && !takesResponses)) return;
    await this.#ask(id);
    if (!takesResponses) return;
    this.#emit({ type: 'tool-approval-response', approvalId: await approvalIdOf(this.#record, id), approved, reason });
  }

  async showResult(ended: Ended): Promise<void> {
    await this.#showResultsInChildren(ended.id);
    await this.#showResult(ended.id, this.#record, ended);
  }

  /** Shows the requests for approval that are new. Returns whether the run can do nothing until one is answered. */
  async showRequests(state: RunState, inNewStep: (show: () => Promise<void>) => Promise<void>): Promise<boolean> {
    const { waiting, isBlocked } = await this.#findWaiting(this.#record, state, '');
    await this.#showResultsInChildren();
    const fresh = waiting.filter(({ path }) => !this.#asked.has(path));
    for (const { path } of fresh) if (!isOfChild(path)) await this.#ask(path);

    // `useChat` posts its answers only once no other call in the last step is open, and the sub-agent's own call is.
    const ofChildren = fresh.filter(({ path }) => isOfChild(path));
    if (ofChildren.length === 0) return isBlocked;
    await inNewStep(async () => {
      for (const each of ofChildren) await this.#askForChild(each);
    });
    return isBlocked;
  }

  /** For a run whose end could not be read from its log. */
  giveUp(): void {
    const errorText = 'The run ended before this call had a result.';
    for (const id of this.#open.values()) this.#emit({ type: 'tool-output-error', toolCallId: id, errorText });
    this.#open.clear();
  }

  async #ask(path: string): Promise<void> {
    if (this.#asked.has(path)) return;
    this.#asked.add(path);
    const approvalId = await approvalIdOf(this.#record, path);
    this.#emit({ type: 'tool-approval-request', approvalId, toolCallId: this.#open.get(path) });
  }

  async #askForChild({ path, call, record, state }: Waiting): Promise<void> {
    // The log has only the start of a long input, and a person must be able to read all that they approve.
    const { toolCalls, content } = await record.reply(state.lastReply).require();
    const modelsId = toolCalls.find((_, index) => toolCallId(state.steps, index) === call.id)?.toolCallId;
    const { input } = content.filter((part) => part.type === 'tool-call').find((part) => part.toolCallId === modelsId)!;
    const id = CHILD_CALL_PREFIX + path;
    this.#open.set(path, id);
    this.#emit({ type: 'tool-input-available', toolCallId: id, toolName: call.name, input, dynamic: true });
    await this.#ask(path);
  }

  async #findWaiting(
    record: RunRecord,
    state: RunState,
    prefix: string,
  ): Promise<{ waiting: Waiting[]; isBlocked: boolean }> {
    const found = await Promise.all(
      state.openCalls.map(async (call) => {
        const path = prefix + call.id;
        // An answer reaches the log a moment after the run has taken it.
        if (call.state === 'awaiting_approval' && !this.#settings.answered.includes(path)) {
          return { waiting: [{ path, call, record, state }], isBlocked: true };
        }
        const child = call.child && call.state === 'running' ? await this.#readChild(path) : undefined;
        return child ? this.#findWaiting(child.record, child.state, `${path}:`) : { waiting: [], isBlocked: false };
      }),
    );
    const isBlocked = found.length > 0 && found.every((each) => each.isBlocked);
    return { waiting: found.flatMap((each) => each.waiting), isBlocked };
  }

  /** Reads only the batches that are new. Returns `undefined` for a child that has no record yet. */
  async #readChild(path: string): Promise<{ record: RunRecord; state: RunState } | undefined> {
    const record = this.#record.sibling(childRunId(this.#record.runId, path));
    let summary = this.#children.get(path) ?? (await readSummary(record));
    if (summary === undefined) return undefined;
    for (let batch; (batch = await record.batch(summary.batches).read());) summary = withBatches(summary, [batch]);
    this.#children.set(path, summary);
    return { record, state: summary.state };
  }

  /** `endedCall` is a call of the run's own that is over, so that nothing below it will end any more. */
  async #showResultsInChildren(endedCall?: string): Promise<void> {
    for (const path of [...this.#open.keys()].filter(isOfChild)) {
      const at = path.lastIndexOf(':');
      const id = path.slice(at + 1);
      const child = await this.#readChild(path.slice(0, at));
      const state = child?.state.toolCalls.find((call) => call.id === id)?.state;
      if (state === 'denied' || state === 'succeeded' || state === 'failed') {
        const text = (await child!.record.result(id).read()) ? undefined : `The call ${state}.`;
        await this.#showResult(path, child!.record, { id, state, text });
      } else if (state === 'not_started' || state === 'unknown' || path.startsWith(`${endedCall}:`)) {
        await this.#showResult(path, this.#record, { id, state: 'unknown', text: 'The call had no result in time.' });
      }
    }
  }

  async #showResult(path: string, record: RunRecord, { id, state, text }: Ended): Promise<void> {
    const shownId = this.#open.get(path);
    if (shownId === undefined) return;
    const outcome =
      state === 'denied'
        ? { type: 'tool-output-denied' }
        : state === 'succeeded'
          ? { type: 'tool-output-available', output: text ?? (await readReturned(record, id)) }
          : { type: 'tool-output-error', errorText: text ?? (await this.#readError(record, id)) };
    this.#open.delete(path);
    this.#emit({ ...outcome, toolCallId: shownId });
  }

  async #readError(record: RunRecord, id: string): Promise<string> {
    return this.#settings.errorTextOf(outputText((await record.result(id).require()).output));
  }
}

function isOfChild(path: string): boolean {
  return path.includes(':');
}

/** What a tool returned. A page draws that, where the model was given another form of it, or only its first page. */
async function readReturned(record: RunRecord, id: string): Promise<unknown> {
  const { output, returned, unread } = await record.result(id).require();
  if (returned && 'value' in returned) return returned.value;
  const whole = returned && unread && (await record.artifacts.read(unread.artifact));
  if (!whole) return 'value' in output ? output.value : null;
  const text = Buffer.from(whole).toString();
  return returned.pagedAs === 'json' ? JSON.parse(text) : text;
}
