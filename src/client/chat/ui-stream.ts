import { invalidInput, TimeboxError } from '../../core/errors.ts';
import { hasEnded, type RunStatus } from '../../core/run-status.ts';
import { rootMessage } from '../../core/text.ts';
import type { RunRecord } from '../../store/run-record.ts';
import { bestText } from '../best-text.ts';
import { runErrorOf } from '../run-errors.ts';
import type { RunSource } from '../run-source.ts';
import { NOTHING_SHOWN, type AlreadyShown } from './shown-calls.ts';
import { addChunk, type UIChunk, type UIMessage } from './ui-message.ts';
import { writeReply } from './write-reply.ts';

/** Proxies drop a connection that is silent for long, and a tool may take minutes. */
const KEEP_ALIVE_MS = 15_000;

const HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache',
  'x-vercel-ai-ui-message-stream': 'v1',
  'x-accel-buffering': 'no',
};

type FinishReason = 'stop' | 'length' | 'tool-calls' | 'error' | 'other';

/** Options of a run's `uiMessages`. They have the meanings that the AI SDK gives them, where it has them. */
export interface UIMessagesOptions<Message = UIMessage> {
  /** The messages that the reply follows. Default: those that the run was started with. */
  originalMessages?: Message[];
  /** Default: true. */
  sendReasoning?: boolean;
  /** Adds to the reply's metadata. It is called at the reply's start and at its finish. */
  messageMetadata?(event: { part: { type: string; [field: string]: any } }): object | undefined;
  /** Returns the text that the page shows for an error of the run or of a tool. */
  onError?: (error: unknown) => string;
  /**
   * Keeps the stream open while a call waits for approval, for an approver who is elsewhere. Default: false, as
   * `useChat` expects.
   */
  waitForApprovals?: boolean;
}

/** Options of a run's `toUIMessageStream`. */
export interface UIStreamOptions<Message = UIMessage> extends UIMessagesOptions<Message> {
  /**
   * The version of `ai` on the page. With 7, the text of a failed attempt is removed from the page. Default: 6, which
   * both versions can read.
   */
  sdkVersion?: 6 | 7;
  /** Called with the whole conversation once the reply is over, even if the client has gone by then. */
  onFinish?: (event: { messages: Message[]; responseMessage: Message; finishReason: FinishReason }) => unknown;
  /** The name that `ai` 7 has for `onFinish`. */
  onEnd?: UIStreamOptions<Message>['onFinish'];
  /** Default: true. */
  sendStart?: boolean;
  /** Default: true. */
  sendFinish?: boolean;
}

/** What a reply's `metadata.timebox` says of its run. */
export interface ReplyMetadata extends Pick<
  RunStatus,
  'runId' | 'status' | 'reason' | 'forced' | 'deadline' | 'remainingMs' | 'steps' | 'usage'
> {
  /** Whether the run is waiting for its provider. */
  isWaiting: boolean;
  /** The latest draft, until the run has ended. A structured one is JSON. */
  draft: { text: string; at: string } | null;
  /** What the reply's last text is, once the run has ended. */
  text: 'answer' | 'summary' | 'draft' | 'truncated' | 'partial' | null;
}

/** A run, and what its client already has if it is adding to a message of its own. */
export interface Chat {
  source: RunSource;
  shown?: AlreadyShown;
}

export function toUIMessageStream(chat: Chat, options: UIStreamOptions<any>): ReadableStream<UIChunk> {
  const { sdkVersion = 6, onEnd, onFinish = onEnd } = options;
  if (sdkVersion !== 6 && sdkVersion !== 7) throw invalidInput('sdkVersion must be 6 or 7.');
  const gone = new AbortController();
  const { signal } = gone;

  async function send(emit: (chunk: UIChunk) => void): Promise<void> {
    // The saved message is to have the metadata that the page got, which may hold the time or a random id.
    const made = new Map<string, object | undefined>();
    const messageMetadata: UIStreamOptions['messageMetadata'] = (event) => {
      if (!made.has(event.part.type)) made.set(event.part.type, options.messageMetadata?.(event));
      return made.get(event.part.type);
    };
    await writeMessage(chat, { ...options, messageMetadata, sdkVersion, isLive: true }, { emit, signal });
    if (onFinish === undefined) return;
    const { messages, finishReason } = await readUIMessages(chat, { ...options, messageMetadata });
    await onFinish({ messages, responseMessage: messages.at(-1), finishReason });
  }

  return new ReadableStream({
    start(controller) {
      const emit = (chunk: UIChunk): void => (signal.aborted ? undefined : controller.enqueue(chunk));
      void send(emit)
        .catch((error: unknown) => {
          if (signal.aborted)
            process.emitWarning(`The reply of ${chat.source.runId} was not saved: ${rootMessage(error)}`);
          emit({ type: 'error', errorText: errorTextOf(error, options) });
        })
        .then(
          () => signal.aborted || controller.close(),
          (error: unknown) => controller.error(error),
        );
    },
    cancel: () => gone.abort(),
  });
}

export function toUIMessageStreamResponse(chat: Chat, options: UIStreamOptions<any> & ResponseInit): Response {
  const { status, statusText } = options;
  const headers = new Headers(options.headers);
  for (const [name, value] of Object.entries(HEADERS)) if (!headers.has(name)) headers.set(name, value);

  const chunks = toUIMessageStream(chat, options).getReader();
  const body = new ReadableStream<Uint8Array>({
    start(controller) {
      const keepAlive = setInterval(() => controller.enqueue(Buffer.from(':\n\n')), KEEP_ALIVE_MS).unref();
      void chunks.closed.catch(() => {}).finally(() => clearInterval(keepAlive));
    },
    async pull(controller) {
      const { done, value } = await chunks.read();
      controller.enqueue(new TextEncoder().encode(`data: ${done ? '[DONE]' : JSON.stringify(value)}\n\n`));
      if (done) controller.close();
    },
    cancel: () => chunks.cancel(),
  });
  return new Response(body, { status, statusText, headers });
}

/**
 * Returns the conversation with the run's reply at its end. The reply is read from the record again, and is not built
 * from what was streamed. So it has no text of a failed attempt, and each part has the metadata that its provider
 * expects back.
 */
export async function readUIMessages(
  { source, shown }: Chat,
  options: UIMessagesOptions<any>,
): Promise<{ messages: any[]; finishReason: FinishReason }> {
  const reply: UIMessage = { id: source.runId, role: 'assistant', parts: [] };
  const finishReason = await writeMessage(
    { source, shown: { ...NOTHING_SHOWN, answered: shown?.answered ?? [] } },
    { ...options, sdkVersion: 7, isLive: false, sendStart: true, sendFinish: true },
    { emit: (chunk) => addChunk(reply, chunk), signal: new AbortController().signal },
  );
  const earlier: UIMessage[] = options.originalMessages ?? (await readGiven(source.record));
  // After an approval, the page's own copy of the reply is the last of the messages that it posted.
  const posted = earlier.at(-1)?.metadata?.timebox?.runId === source.runId ? earlier.at(-1) : undefined;
  const whole = JSON.parse(JSON.stringify({ ...reply, id: posted?.id ?? reply.id }));
  const messages = [...earlier.filter((message) => message !== posted), whole];
  return { messages, finishReason: finishReason! };
}

async function readGiven(record: RunRecord): Promise<UIMessage[]> {
  const [started, ...opening] = (await record.batch(0).read()) ?? [];
  if (started?.type === 'run_started' && started.messages)
    return (await record.givenUIMessages(started.messages).read()) ?? [];
  return opening.flatMap((event) =>
    event.type === 'message' && event.kind === 'prompt'
      ? { id: `${record.runId}-prompt`, role: 'user', parts: [{ type: 'text', text: event.text }] }
      : [],
  );
}

/**
 * Emits one whole message: its start, its steps, its metadata and its finish. Returns `undefined` once `signal` aborts.
 */
async function writeMessage(
  { source, shown }: Chat,
  options: UIStreamOptions<any> & { sdkVersion: 6 | 7; isLive: boolean },
  { emit, signal }: { emit(this: void, chunk: UIChunk): void; signal: AbortSignal },
): Promise<FinishReason | undefined> {
  const { sendStart = true, sendFinish = true, sendReasoning = true, waitForApprovals = false } = options;
  const { runId } = source;
  const messageMetadata = { ...options.messageMetadata?.({ part: { type: 'start' } }), timebox: { runId } };
  // If the page is adding to a message that it already has, a new id would make it show that message twice.
  if (sendStart) emit({ type: 'start', messageId: shown ? undefined : runId, messageMetadata });

  let sent = '';
  function onStatus(status: RunStatus<unknown>): void {
    const timebox = metadataOf(status);
    const news = JSON.stringify({ ...timebox, remainingMs: null, draft: timebox.draft?.at });
    if (news !== sent) emit({ type: 'message-metadata', messageMetadata: { timebox } });
    sent = news;
  }
  const settings = {
    ...options,
    ...(shown ?? NOTHING_SHOWN),
    sendReasoning,
    waitForApprovals,
    errorTextOf: (text: string) => options.onError?.(new Error(text)) ?? text,
    onStatus,
  };
  const status = await writeReply(source, settings, { emit, signal });
  if (status === undefined) return undefined;

  const finishReason = finishReasonOf(status);
  const own = options.messageMetadata?.({ part: { type: 'finish', finishReason, totalUsage: status.usage } });
  // The AI SDK's client stops reading at an error, so the ending goes before it.
  emit({ type: 'message-metadata', messageMetadata: { ...own, timebox: metadataOf(status) } });
  if (hasEnded(status) && status.status === 'failed' && options.isLive) {
    emit({ type: 'error', errorText: errorTextOf(runErrorOf(status), options) });
  }
  if (sendFinish) emit({ type: 'finish', finishReason });
  return finishReason;
}

/** A provider's error can name an account or a host, so a page gets only the code unless `onError` says more. */
function errorTextOf(error: unknown, { onError }: UIMessagesOptions<any>): string {
  return (
    onError?.(error) ?? (error instanceof TimeboxError ? `An error occurred (${error.code}).` : 'An error occurred.')
  );
}

function finishReasonOf({ status, reason }: RunStatus<unknown>): FinishReason {
  if (status === 'running') return 'tool-calls';
  if (status === 'completed') return 'stop';
  if (status === 'failed') return 'error';
  return reason === 'truncated' ? 'length' : 'other';
}

function metadataOf(run: RunStatus<unknown>): ReplyMetadata {
  const { runId, status, reason, forced, deadline, remainingMs, steps, usage, draft } = run;
  const isRunning = status === 'running';
  const kind = isRunning ? undefined : bestText(run)?.kind;
  const draftText = typeof draft?.output === 'string' ? draft.output : JSON.stringify(draft?.output);
  return {
    runId,
    status,
    reason,
    forced,
    deadline,
    remainingMs,
    steps,
    usage,
    isWaiting: run.waiting !== null,
    draft: isRunning && draft ? { text: draftText, at: draft.at } : null,
    text: kind === undefined || kind === 'work' ? null : kind,
  };
}
