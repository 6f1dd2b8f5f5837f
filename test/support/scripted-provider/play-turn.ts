import { STATUS_CODES, type ServerResponse } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import type { Turn, WireError } from './script.ts';
import type { Completion, WireFormat } from './wire-format.ts';

const PING_INTERVAL_MS = 20;
const OVERLOADED: WireError = { type: 'overloaded_error', message: 'Overloaded' };

interface Playback {
  turn: Turn;
  serial: number;
  wire: WireFormat;
  response: ServerResponse;
}

/** Writes a turn as a response. If the client hangs up during a pause, it rejects, and leaves no timer behind. */
export async function playTurn({ turn, serial, wire, response }: Playback): Promise<void> {
  if (turn.silent || response.destroyed) return;
  const hungUp = new AbortController();
  response.once('close', () => hungUp.abort());
  const pause = (ms: number): Promise<void> => setTimeout(ms, undefined, { signal: hungUp.signal });

  await Promise.allSettled([turn.hold]);
  if (turn.delayMs) await pause(turn.delayMs);
  if (turn.status !== undefined) return sendError(turn, turn.status, wire, response);

  const completion = complete(turn, serial);
  response.writeHead(200, { 'content-type': 'text/event-stream', ...turn.headers }).flushHeaders();
  for (const event of wire.contentEvents(completion)) {
    response.write(event);
    if (turn.eventDelayMs) await pause(turn.eventDelayMs);
  }
  await Promise.allSettled([turn.holdEnd]);

  switch (turn.end) {
    case 'hang':
      break;
    case 'pings':
      while (!response.destroyed) {
        response.write(wire.pingEvent);
        await pause(PING_INTERVAL_MS);
      }
      break;
    case 'error':
      response.end(wire.errorEvent(turn.error ?? OVERLOADED));
      break;
    case 'early':
      response.end();
      break;
    case 'drop':
      // From a write's callback, so that the content has left first.
      response.write(wire.pingEvent, () => response.destroy());
      break;
    case undefined:
      response.end(wire.finishEvents(completion).join(''));
  }
}

function sendError(turn: Turn, status: number, wire: WireFormat, response: ServerResponse): void {
  const error = turn.error ?? { type: 'api_error', message: STATUS_CODES[status] ?? 'Error' };
  const body = turn.body ?? wire.errorBody(error, status);
  response.writeHead(status, { 'content-type': 'application/json', ...turn.headers });
  response.end(typeof body === 'string' ? body : JSON.stringify(body));
}

function complete(turn: Turn, serial: number): Completion {
  const calls = (turn.toolCalls ?? []).map((call, index) => ({
    id: call.id ?? `call_${serial}_${index + 1}`,
    name: call.name,
    arguments: call.rawInput ?? JSON.stringify(call.input ?? {}),
    signature: call.signature,
  }));
  return {
    serial,
    calls,
    thinking: turn.thinking,
    redactedThinking: turn.redactedThinking,
    commentary: turn.commentary,
    serverSearch: turn.serverSearch,
    rawFinishReason: turn.rawFinishReason,
    textPieces: [turn.text ?? []].flat(),
    usage: turn.usage ?? { inputTokens: 10, outputTokens: 5 },
    finishReason: turn.finishReason ?? (calls.length > 0 ? 'tool-calls' : 'stop'),
  };
}
