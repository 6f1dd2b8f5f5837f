import { systemClock } from '../../agent/clock.ts';
import { applyEvent } from '../../core/apply-event.ts';
import { hasPassed, timeLeft } from '../../core/budget.ts';
import { joinContinuation } from '../../core/continuation.ts';
import { TimeboxError } from '../../core/errors.ts';
import type { EventOf, LogEvent } from '../../core/events.ts';
import { abridge, initialState, type RunState } from '../../core/run-state.ts';
import { toStatus, type RunResult, type RunStatus } from '../../core/run-status.ts';
import { thoughtsIn, type CallText } from '../../store/call-text.ts';
import { textOf, type Definition } from '../../store/record-entries.ts';
import { awaitResult } from '../await-result.ts';
import { bestText, printableText } from '../best-text.ts';
import { followLog } from '../follow-events.ts';
import type { RunSource } from '../run-source.ts';
import { within } from '../within.ts';
import { ShownCalls, type AlreadyShown } from './shown-calls.ts';
import { ShownStep } from './shown-step.ts';
import { SAID_PART, type UIChunk } from './ui-message.ts';

/**
 * A continuation starts by repeating a few words. It is shown only once it has this many characters, so that the repeat
 * can be removed.
 */
const SEAM_SHOWN_AT = 100;
/**
 * The time that the log has to show a run's last events, once the result is known by other means: for a reader that was
 * up to date, and for one that is still reading the run from its start.
 */
const LAST_EVENTS_MS = { upToDate: 500, behind: 30_000 };
const LOOK_AT_DEADLINE_MS = 1000;

interface ReplySettings extends AlreadyShown {
  sdkVersion: 6 | 7;
  /** Whether to send text before its reply is whole. */
  isLive: boolean;
  sendReasoning: boolean;
  waitForApprovals: boolean;
  errorTextOf(text: string): string;
  /** Called with the run's status whenever the log has been read to its present end. */
  onStatus(status: RunStatus<unknown>): void;
}

/**
 * Reads a run's steps from the record, and emits them as the chunks of one assistant message. Returns the run's result,
 * or its status if it has stopped to wait for an approval, or `undefined` once `signal` aborts.
 */
export async function writeReply(
  source: RunSource,
  settings: ReplySettings,
  { emit, signal }: { emit(this: void, chunk: UIChunk): void; signal: AbortSignal },
): Promise<RunStatus<unknown> | undefined> {
  const over = new AbortController();
  const stop = (): void => over.abort();
  signal.addEventListener('abort', stop);
  const reply = new Reply(source, settings, emit);
  try {
    // If the run has no worker its log never ends, and the store can fail too. The stream must still end, so it then
    // takes the result from `awaitResult`.
    const following = reply.follow(over.signal).catch((error: unknown) => {
      const isClosed = error instanceof TimeboxError && error.code === 'closed';
      return settings.isLive && !isClosed ? awaitResult(source) : Promise.reject(error);
    });
    const overdue = untilDue(() => reply.deadline ?? source.dueAt(), over.signal)
      .then(() => awaitResult(source))
      .then(async (result) => {
        await within(LAST_EVENTS_MS.behind, Promise.race([following, reply.upToDate]));
        await within(LAST_EVENTS_MS.upToDate, following);
        return result;
      });
    const status = await Promise.race([following, overdue]);
    if (status !== undefined) reply.end(status);
    return status;
  } catch (error) {
    if (signal.aborted) return undefined;
    throw error;
  } finally {
    stop();
    signal.removeEventListener('abort', stop);
  }
}

async function untilDue(deadline: () => number | null, signal: AbortSignal): Promise<void> {
  while (!hasPassed(deadline(), Date.now())) {
    await systemClock.sleep(Math.min(timeLeft(deadline(), Date.now()), LOOK_AT_DEADLINE_MS), signal);
  }
}

class Reply {
  /** Resolves once the log has been read to its present end. */
  readonly upToDate: Promise<void>;
  #markUpToDate!: () => void;
  readonly #source: RunSource;
  readonly #settings: ReplySettings;
  readonly #emit: (chunk: UIChunk) => void;
  readonly #step: ShownStep;
  readonly #calls: ShownCalls;
  readonly #dynamicTools: string[] = [];
  #state?: RunState;
  #definition?: Definition;
  /** What `say` has told the run since its last reply. */
  readonly #said: string[] = [];
  #draft?: { at: number; output: unknown };
  #writing?: { text: CallText; reasoning: CallText };
  /** The model call whose text is shown, and whether that text will stand when another call follows. */
  #shown?: { call: number; isKept: boolean };
  /** The text so far of an answer that an output limit has cut into pieces. */
  #earlierPieces?: string;
  #lastSaid?: string;
  #endsInCalls = false;
  #hasEnded = false;

  constructor(source: RunSource, settings: ReplySettings, emit: (chunk: UIChunk) => void) {
    this.#source = source;
    this.#settings = settings;
    this.upToDate = new Promise((resolve) => (this.#markUpToDate = resolve));
    // A read that was under way when the reply ended must add nothing after its end.
    this.#emit = (chunk) => (this.#hasEnded ? undefined : emit(chunk));
    const isSeven = settings.sdkVersion === 7;
    this.#step = new ShownStep(this.#emit, { canReset: isSeven, dynamicTools: this.#dynamicTools });
    this.#calls = new ShownCalls(source.record, this.#emit, { ...settings, takesResponses: isSeven });
    this.#endsInCalls = settings.steps > 0;
  }

  get deadline(): number | null | undefined {
    return this.#state?.deadline;
  }

  async follow(signal: AbortSignal): Promise<RunStatus<unknown> | undefined> {
    for await (const event of followLog(this.#source, signal)) {
      // A reply that is being followed only to be saved would otherwise keep the process from exiting.
      if (event === 'disconnected') throw new TimeboxError('closed', 'Timebox was closed before the run had ended.');
      if (event === 'quiet') this.#markUpToDate();
      if (event === 'text' || event === 'quiet') await this.#showWriting({ mayRead: event === 'quiet' });
      else await this.#showEvent(event);
      const blocked = event === 'quiet' && (await this.#showPresent());
      if (blocked) return blocked;
    }
    if (signal.aborted) return undefined;
    return (await this.#source.recordedResult()) ?? awaitResult(this.#source);
  }

  /** Ends the message with the best text that the run has. */
  end(status: RunStatus<unknown>): void {
    if (status.status !== 'running') this.#showEnding(status as RunResult<unknown>);
    this.#step.close();
    this.#hasEnded = true;
  }

  #showEnding(result: RunResult<unknown>): void {
    this.#calls.giveUp();
    const best = bestText(result);
    const isShown =
      best === undefined ||
      best.kind === 'work' ||
      (best.kind === 'partial' && best.value === this.#lastSaid) ||
      (best.kind === 'answer' && this.#definition?.outputSchema && this.#shown?.isKept && this.#step.text !== '');
    if (this.#endsInCalls) {
      // A page that posts again whenever the last step's calls all have results would start another run, with a new
      // budget.
      this.#step.close();
      this.#step.start();
    }
    if (!isShown) this.#step.showText(printableText(result)!);
  }

  async #showEvent(event: LogEvent): Promise<void> {
    const { record } = this.#source;
    const before = this.#state;
    this.#state = event.type === 'run_started' ? initialState(event) : applyEvent(before!, event);
    switch (event.type) {
      case 'agent_opened':
        return this.#open(await record.definition().read());
      case 'model_call_started': {
        this.#state = abridge(this.#state);
        const isForReader = event.purpose !== 'draft' && event.purpose !== 'compaction';
        const [text, reasoning] = [record.streamedText(event.call), record.streamedText(event.call, 'reasoning')];
        this.#writing = isForReader ? { text, reasoning } : undefined;
        return;
      }
      case 'model_call_succeeded':
        if (this.#writing && this.#state.steps >= this.#settings.steps) await this.#showReply(event, before!.steps);
        this.#writing = undefined;
        return;
      case 'model_call_failed':
      case 'model_call_cut':
        this.#writing = undefined;
        return;
      case 'message':
        if (event.kind === 'steer' && this.#state.steps >= this.#settings.steps) this.#said.push(event.text);
        return;
      case 'approval_decided':
        return this.#calls.showDecision(event);
      case 'tool_call_ended':
        await this.#calls.showResult(event);
        if (this.#state.openCalls.length === 0) this.#step.close();
        return;
      default:
    }
  }

  #open(definition: Definition | undefined): void {
    this.#definition = definition;
    this.#dynamicTools.push(...(definition?.dynamicTools ?? []));
  }

  /**
   * Whether the final text will differ from what the model writes: the agent has a `report`, or a conclusion's marker
   * will be removed. Such text is not streamed, since `ai` 6 could not take it back.
   */
  #isAnswerRewritten(): boolean {
    return this.#definition?.hasReport || this.#state!.modelCall.purpose === 'conclusion';
  }

  /**
   * Switches the stream to model call `call`. The text of a failed attempt is discarded only now, when the next attempt
   * has something to show, since it might have been all that the user would get.
   */
  #turnTo(call: number): void {
    const shown = this.#shown;
    if (shown?.call === call) return;
    if (shown?.isKept === false) this.#step.discard();
    else if (this.#earlierPieces === undefined) this.#step.close();
    for (const data of this.#earlierPieces === undefined ? this.#said.splice(0) : []) {
      this.#step.close();
      this.#emit({ type: SAID_PART, data });
    }
    this.#shown = { call, isKept: false };
    this.#endsInCalls = false;
  }

  async #showWriting({ mayRead }: { mayRead: boolean }): Promise<void> {
    if (this.#writing === undefined || !this.#settings.isLive) return;
    const read = async (text: CallText): Promise<string> => text.live() ?? (mayRead ? text.poll() : '');
    const earlier = this.#earlierPieces;
    // The text is read before the reasoning. The model writes its reasoning first, so the reasoning is then complete
    // whenever there is text.
    const written = this.#isAnswerRewritten() ? '' : await read(this.#writing.text);
    const isThoughtShown = this.#settings.sendReasoning && earlier === undefined;
    const thoughts = isThoughtShown ? thoughtsIn(await read(this.#writing.reasoning)) : [];

    const isSeamHidden = earlier !== undefined && (written.length < SEAM_SHOWN_AT || earlier.includes(written.trim()));
    if (isSeamHidden || (written === '' && thoughts.length === 0)) return;
    this.#turnTo(this.#state!.modelCall.number);
    this.#step.showSoFar(thoughts, earlier === undefined ? written : joinContinuation(earlier, written));
  }

  async #showReply({ call }: EventOf<'model_call_succeeded'>, stepsBefore: number): Promise<void> {
    const reply = await this.#source.record.reply(call).require();
    const hasCalls = reply.toolCalls.length > 0;
    const earlier = this.#earlierPieces;
    const text = earlier === undefined ? textOf(reply) : joinContinuation(earlier, textOf(reply));
    this.#calls.add(this.#state!.steps, reply);
    if (hasCalls && text !== '') this.#lastSaid = text;
    if (stepsBefore < this.#settings.steps) return;

    this.#turnTo(call);
    const isTextShown = hasCalls || !this.#isAnswerRewritten();
    const isThoughtShown = this.#settings.sendReasoning && earlier === undefined;
    const content = reply.content
      .filter(({ type }) => (type === 'reasoning' ? isThoughtShown : type !== 'text' || (isTextShown && !earlier)))
      // OpenAI refuses an item that is sent back without the reasoning that led to it.
      .map((part, _, kept) => (kept.length < reply.content.length ? { ...part, providerOptions: undefined } : part));
    if (earlier === undefined) this.#step.showReply(content, isTextShown ? text : '');
    else this.#step.showRest(content, isTextShown ? text : '');

    this.#earlierPieces = reply.unfinished?.text;
    this.#shown = { call, isKept: !(reply.answer && 'problem' in reply.answer) };
    this.#endsInCalls = hasCalls;
    if (hasCalls || (reply.unfinished && this.#earlierPieces === undefined)) this.#step.endParts();
  }

  /** Returns the run's status if the client is to stop reading, and answer a request for approval. */
  async #showPresent(): Promise<RunStatus<unknown> | undefined> {
    const state = this.#state;
    if (state === undefined) return undefined;
    if (state.draft?.abridged && state.draft.at !== this.#draft?.at) {
      this.#draft = { at: state.draft.at, ...(await this.#source.record.draft().require()) };
    }
    const status = toStatus(state, { draft: state.draft?.abridged && this.#draft!.output }, Date.now());
    if (!this.#hasEnded) this.#settings.onStatus(status);

    const isBlocked = await this.#calls.showRequests(state, () => {
      this.#step.close();
      this.#step.start();
      this.#endsInCalls = true;
    });
    return isBlocked && !this.#settings.waitForApprovals && status.remainingMs !== 0 ? status : undefined;
  }
}
