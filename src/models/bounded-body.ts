/** The largest response. It allows 1,000 bytes of events for each token of a reply of 128,000. */
const MAX_RESPONSE_MEGABYTES = 128;
/** An event, or a body that is not a stream, is held whole before it is parsed. One may carry several images. */
const MAX_EVENT_MEGABYTES = 60;

/** How long a server has to end its response after the terminal event, if the connection is to be used again. */
const RESPONSE_END_WAIT_MS = 1000;
/**
 * Gemini has no terminal event, and a gateway may send the usage after the finish reason. So its stream is taken to
 * have ended after this much silence that follows a finish reason.
 */
const GEMINI_SILENCE_MS = 2000;

const TERMINAL_TYPES = new Set(['message_stop', 'response.completed', 'response.incomplete', 'response.failed']);
/** Spares the many small deltas of OpenAI and Anthropic a second `JSON.parse`. */
const MAY_END_STREAM = /"(?:message_stop|response\.(?:completed|incomplete|failed)|candidates)"/;

class RunawayResponseError extends Error {
  override readonly name = 'RunawayResponseError';
}

/**
 * Sends a request, and returns a response whose body is sure to end: at the stream's terminal event, or with a
 * `RunawayResponseError` past a limit of size. Provider packages report the finish and the usage only when the body
 * ends, so a server that left its socket open would otherwise hold a whole reply back until the deadline.
 */
export async function withBoundedBody(
  send: (signal: AbortSignal) => Promise<Response>,
  callerSignal: AbortSignal | null | undefined,
): Promise<Response> {
  // The caller aborts as soon as it has its reply. If that reached a response whose last bytes were still on their
  // way, it would close a connection that the next step could have used.
  const request = new AbortController();
  const abort = (): void => request.abort(callerSignal?.reason);
  const ignoreCaller = (): void => callerSignal?.removeEventListener('abort', abort);
  if (callerSignal?.aborted) abort();
  else callerSignal?.addEventListener('abort', abort, { once: true });

  const response = await send(request.signal);
  if (!response.body) return response;
  const { status, statusText, headers, url, redirected } = response;
  // The constructor throws on a status or status text that `fetch` lets through, and takes no URL.
  const bounded = new Response(boundedBody(response.body, ignoreCaller), { status: Math.min(status, 599), headers });
  return Object.defineProperties(bounded, {
    statusText: { value: statusText },
    url: { value: url },
    redirected: { value: redirected },
  });
}

function boundedBody(source: ReadableStream<Uint8Array>, onEnd: () => void): ReadableStream<Uint8Array> {
  const reader = source.getReader();
  const scanner = new EventScanner();
  const hangUp = (): void => void reader.cancel().catch(() => {});
  let silence: NodeJS.Timeout | undefined;

  async function passChunk(body: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    const { done, value: chunk } = await reader.read();
    if (done) return end(body);

    const { hasData, terminalEnd } = scanner.scan(chunk);
    if (hasData) {
      clearTimeout(silence);
      if (scanner.hasGeminiFinished) silence = setTimeout(hangUp, GEMINI_SILENCE_MS).unref();
    }
    if (terminalEnd === undefined) return body.enqueue(chunk);

    // An event counts only once a blank line follows it, and that line may be in the next chunk, or never come.
    body.enqueue(Buffer.concat([chunk.subarray(0, terminalEnd), Buffer.from('\n\n')]));
    end(body);
    const timer = setTimeout(hangUp, RESPONSE_END_WAIT_MS).unref();
    void discardRest(reader).then(() => clearTimeout(timer));
  }

  function end(body: ReadableStreamDefaultController<Uint8Array>): void {
    clearTimeout(silence);
    onEnd();
    body.close();
  }

  return new ReadableStream({
    pull: (body) =>
      passChunk(body).catch((error: unknown) => {
        hangUp();
        throw error;
      }),
    cancel: (reason) => reader.cancel(reason),
  });
}

async function discardRest(reader: ReadableStreamDefaultReader): Promise<void> {
  try {
    while (!(await reader.read()).done);
  } catch {
    // The reply is already whole, so a connection that breaks now has lost nothing.
  }
}

/**
 * Follows a body's server-sent events, whatever its content type says: provider packages do not look at that either.
 */
class EventScanner {
  /** Whether Gemini's latest candidate came with a finish reason. */
  hasGeminiFinished = false;
  #responseBytes = 0;
  #eventBytes = 0;
  #line = '';
  #endedInCarriageReturn = false;

  /**
   * Returns whether a `data:` line ends in this chunk and, if the terminal one does, the offset at which it ends.
   * Throws past a limit of size.
   */
  scan(chunk: Uint8Array): { hasData: boolean; terminalEnd?: number } {
    // In Latin-1 a character is a byte, and all that is looked for is ASCII.
    const text = Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length).toString('latin1');
    let hasData = false;
    let lineStart = 0;
    for (const { 0: lineBreak, index } of text.matchAll(/\r\n?|\n/g)) {
      const line = this.#line + text.slice(lineStart, index);
      this.#line = '';
      lineStart = index + lineBreak.length;
      if (index === 0 && lineBreak === '\n' && this.#endedInCarriageReturn) continue;

      this.#eventBytes = line === '' ? 0 : this.#eventBytes + line.length + lineBreak.length;
      if (!line.startsWith('data:')) continue;
      hasData = true;
      const data = line.slice('data:'.length).trim();
      const { type = '', candidates } = parsePossibleEnding(data);
      if (data === '[DONE]' || TERMINAL_TYPES.has(type)) return { hasData, terminalEnd: index };
      if (candidates?.[0]) this.hasGeminiFinished = Boolean(candidates[0].finishReason);
    }
    this.#line += text.slice(lineStart);
    this.#endedInCarriageReturn = text.endsWith('\r');
    this.#responseBytes += chunk.length;
    this.#checkLimits();
    return { hasData };
  }

  #checkLimits(): void {
    if (this.#responseBytes > MAX_RESPONSE_MEGABYTES * 1e6) {
      throw new RunawayResponseError(`The model's response went past the limit of ${MAX_RESPONSE_MEGABYTES} MB.`);
    }
    if (this.#eventBytes + this.#line.length > MAX_EVENT_MEGABYTES * 1e6) {
      throw new RunawayResponseError(
        `The model's response went past the limit of ${MAX_EVENT_MEGABYTES} MB for one event or error body.`,
      );
    }
  }
}

function parsePossibleEnding(data: string): { type?: string; candidates?: { finishReason?: string }[] } {
  try {
    return MAY_END_STREAM.test(data) ? JSON.parse(data) : {};
  } catch {
    // The provider package reports a malformed event.
    return {};
  }
}
