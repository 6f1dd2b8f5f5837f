import { outputText } from '../../agent/message-text.ts';
import { childRunId } from '../../core/children.ts';
import type { EventOf } from '../../core/events.ts';
import { toolCallId, type OpenCall, type RunState } from '../../core/run-state.ts';
import { inputsOf, type StoredReply } from '../../store/record-entries.ts';
import type { RunRecord } from '../../store/run-record.ts';
import { readSummary, withBatches, type LogSummary } from '../../store/run-summary.ts';
import { approvalIdOf } from './approval-ids.ts';
import { STAND_IN_PREFIX, type UIChunk } from './ui-message.ts';

/**
 * What a client already has of a reply, when it posts its answers to requests for approval. Calls have the ids that a
 * status gives them.
 */
export interface AlreadyShown {
  /** How many of the run's steps. */
  steps: number;
  asked: string[];
  /** Those of `asked` that were asked about in a stand-in. */
  standIns: string[];
  answered: string[];
}

export const NOTHING_SHOWN: AlreadyShown = { steps: 0, asked: [], standIns: [], answered: [] };

interface Settings extends AlreadyShown {
  /** Whether the client knows `tool-approval-response`. */
  takesResponses: boolean;
  waitForApprovals: boolean;
  /** Returns what the client is to see of a tool's error. */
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

/**
 * The tool calls that a client has been shown: their approvals, those of their sub-agents, and their results.
 *
 * `useChat` posts the user's answers only once every call in the message's last step has an answer or a result. A
 * sub-agent that waits for an approval has neither. So while one is open, all requests are made together in a step of
 * their own, each in a stand-in: a tool part that is there only to ask.
 */
export class ShownCalls {
  readonly #record: RunRecord;
  readonly #emit: (chunk: UIChunk) => void;
  readonly #settings: Settings;
  /** For each of the run's own calls with no result yet: the id that the model gave it. */
  readonly #open = new Map<string, string>();
  readonly #openStandIns: Set<string>;
  readonly #asked: Set<string>;
  readonly #children = new Map<string, LogSummary>();

  constructor(record: RunRecord, emit: (chunk: UIChunk) => void, settings: Settings) {
    this.#record = record;
    this.#emit = emit;
    this.#settings = settings;
    this.#asked = new Set(settings.asked);
    this.#openStandIns = new Set(settings.standIns);
  }

  /** Takes note of a step's calls, whose inputs the client has. */
  add(step: number, { toolCalls }: StoredReply): void {
    for (const [index, call] of toolCalls.entries()) this.#open.set(toolCallId(step, index), call.toolCallId);
  }

  /**
   * Shows the decision on an approval. A client that never saw the request is sent it first. `ai` 6 has no chunk for a
   * decision, so there an approved call shows only its result, while a denied one still needs its request.
   */
  async showDecision({ id, approved, reason }: EventOf<'approval_decided'>): Promise<void> {
    const { takesResponses } = this.#settings;
    if (!this.#open.has(id) || (approved && !takesResponses)) return;
    await this.#ask(id, this.#open.get(id)!);
    if (!takesResponses) return;
    this.#emit({ type: 'tool-approval-response', approvalId: await approvalIdOf(this.#record, id), approved, reason });
  }

  async showResult(ended: Ended): Promise<void> {
    await this.#closeChildrensStandIns(ended.id);
    const id = this.#open.get(ended.id);
    if (id === undefined) return;
    const result = await this.#readResult(this.#record, ended);
    this.#open.delete(ended.id);
    this.#emit({ ...result, toolCallId: id });
    this.#closeStandIn(ended.id, result);
  }

  /** Shows the requests for approval that are new. Returns whether the run can do nothing until one is answered. */
  async showRequests(state: RunState, startStep: () => void): Promise<boolean> {
    const { waitForApprovals } = this.#settings;
    const { waiting, isBlocked } = await this.#findWaiting(this.#record, state, '');
    await this.#closeChildrensStandIns();

    const hasOpenChild = state.openCalls.some((call) => call.child && call.state !== 'awaiting_approval');
    const fresh = waiting.filter(({ path }) => !this.#asked.has(path));
    const own = waitForApprovals || !hasOpenChild ? fresh.filter(({ path }) => this.#open.has(path)) : [];
    for (const { path } of own) await this.#ask(path, this.#open.get(path)!);

    const others = isBlocked || waitForApprovals ? fresh.filter((each) => !own.includes(each)) : [];
    if (others.length > 0) startStep();
    for (const each of others) await this.#askInStandIn(each);
    return isBlocked;
  }

  /** Ends every call that is still open with an error, for a run whose log does not show how they ended. */
  giveUp(): void {
    const result = { type: 'tool-output-error', errorText: 'The run ended before this call had a result.' };
    for (const id of this.#open.values()) this.#emit({ ...result, toolCallId: id });
    for (const path of this.#openStandIns) this.#closeStandIn(path, result);
    this.#open.clear();
  }

  async #ask(path: string, partId: string): Promise<void> {
    if (this.#asked.has(path)) return;
    this.#asked.add(path);
    const approvalId = await approvalIdOf(this.#record, path);
    this.#emit({ type: 'tool-approval-request', approvalId, toolCallId: partId });
  }

  async #askInStandIn({ path, call, record, state }: Waiting): Promise<void> {
    const inputs = inputsOf(await record.reply(state.lastReply).require());
    const input = inputs.find((_, index) => toolCallId(state.steps, index) === call.id);
    const id = STAND_IN_PREFIX + path;
    this.#openStandIns.add(path);
    this.#emit({ type: 'tool-input-available', toolCallId: id, toolName: call.name, input, dynamic: true });
    await this.#ask(path, id);
  }

  #closeStandIn(path: string, result: UIChunk): void {
    if (this.#openStandIns.delete(path)) this.#emit({ ...result, toolCallId: STAND_IN_PREFIX + path });
  }

  async #findWaiting(
    record: RunRecord,
    state: RunState,
    prefix: string,
  ): Promise<{ waiting: Waiting[]; isBlocked: boolean }> {
    const running = state.openCalls.filter((call) => call.state === 'running');
    const hasFreeSlot = running.length < (state.policy?.maxConcurrentTools ?? Infinity);
    const found = await Promise.all(
      state.openCalls.map(async (call) => {
        const path = prefix + call.id;
        // An answer reaches the log a moment after the run has taken it.
        if (call.state === 'awaiting_approval' && !this.#settings.answered.includes(path)) {
          return { waiting: [{ path, call, record, state }], isBlocked: true };
        }
        if (call.state === 'queued') return { waiting: [], isBlocked: !hasFreeSlot };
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

  /**
   * Closes the stand-ins of sub-agents' calls that have ended. `endedCall` is one of the run's own calls that has just
   * ended, so every stand-in below it is closed too.
   */
  async #closeChildrensStandIns(endedCall?: string): Promise<void> {
    for (const path of this.#openStandIns) {
      const at = path.lastIndexOf(':');
      if (at === -1) continue;
      const id = path.slice(at + 1);
      const child = await this.#readChild(path.slice(0, at));
      const state = child?.state.toolCalls.find((call) => call.id === id)?.state;
      if (state === 'denied' || state === 'succeeded' || state === 'failed') {
        const text = (await child!.record.result(id).read()) ? undefined : `The call ${state}.`;
        this.#closeStandIn(path, await this.#readResult(child!.record, { id, state, text }));
      } else if (state === 'not_started' || state === 'unknown' || path.startsWith(`${endedCall}:`)) {
        this.#closeStandIn(path, { type: 'tool-output-error', errorText: 'The call had no result in time.' });
      }
    }
  }

  async #readResult(record: RunRecord, { id, state, text }: Ended): Promise<UIChunk> {
    if (state === 'denied') return { type: 'tool-output-denied' };
    if (state === 'succeeded') {
      return {
        type: 'tool-output-available',
        ...(text === undefined ? await readReturned(record, id) : { output: text }),
      };
    }
    const errorText = text ?? this.#settings.errorTextOf(outputText((await record.result(id).require()).output));
    return { type: 'tool-output-error', errorText };
  }
}

/**
 * What a tool returned, for the page to draw. The model may have been given another form of it, or only its first page.
 */
async function readReturned(record: RunRecord, id: string): Promise<{ output: unknown; providerMetadata?: object }> {
  const { output, returned, unread } = await record.result(id).require();
  const modelsForm = 'value' in output ? output.value : null;
  if (returned === undefined) return { output: modelsForm };
  if ('value' in returned) return { output: returned.value };
  // The next turn must not pass this through the tool's `toModelOutput` a second time.
  if ('isOmitted' in returned)
    return { output: modelsForm, providerMetadata: { timebox: { modelOutput: output.type } } };
  const text = Buffer.from((await record.artifacts.read(unread!.artifact))!).toString();
  return { output: returned.pagedAs === 'json' ? JSON.parse(text) : text };
}
