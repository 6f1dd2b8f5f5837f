import { EventEmitter, once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { LanguageModelV3 } from '@ai-sdk/provider';
import { anthropic } from './scripted-provider/anthropic.ts';
import { findConversationFault } from './scripted-provider/conversation-rules.ts';
import { gemini } from './scripted-provider/gemini.ts';
import { scriptedModel } from './scripted-provider/model.ts';
import { openaiChat } from './scripted-provider/openai-chat.ts';
import { openaiResponses } from './scripted-provider/openai-responses.ts';
import { playTurn } from './scripted-provider/play-turn.ts';
import type { Format, Script, ScriptedRequest, Turn } from './scripted-provider/script.ts';

export { compatibleModel, SCRIPTED_KEY, scriptedModel } from './scripted-provider/model.ts';
export { FORMATS } from './scripted-provider/script.ts';
export type { Format, Message, Script, ScriptedRequest, Turn } from './scripted-provider/script.ts';

export interface ScriptedProvider extends AsyncDisposable {
  /** The base URL, for every format. */
  url: string;
  /** Every request so far, refused ones included. */
  requests: ScriptedRequest[];
  /** Why requests were refused: a malformed conversation, or a script that ran out or threw. */
  problems: string[];
  /** A real provider package's model object, aimed at this server. Default: `openai-chat`. */
  model(format?: Format): LanguageModelV3;
  /** Resolves with the `count`th request, counting from 1, once it has arrived. */
  waitForRequest(count?: number): Promise<ScriptedRequest>;
  /** Stops the server and drops any open reply. */
  close(): Promise<void>;
}

/** Starts a loopback server that answers model requests from a script, in the wire format that each path asks for. */
export async function startScriptedProvider(script: Script): Promise<ScriptedProvider> {
  const formats = [openaiChat, openaiResponses(), anthropic, gemini];
  const requests: ScriptedRequest[] = [];
  const problems: string[] = [];
  const arrivals = new EventEmitter().setMaxListeners(0);
  let turnsTaken = 0;

  function refuse(problem: string): Turn {
    problems.push(problem);
    return { status: 400, error: { type: 'invalid_request_error', message: problem } };
  }

  async function chooseTurn(request: ScriptedRequest): Promise<Turn> {
    const fault = findConversationFault(request);
    if (fault) return refuse(fault);
    const index = turnsTaken++;
    try {
      const turn = typeof script === 'function' ? await script(request, index) : script[index];
      return turn ?? refuse(`The script has no turn ${index + 1}.`);
    } catch (error) {
      return refuse(`The script threw: ${String(error)}`);
    }
  }

  async function serve(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    const closed = new Promise<number>((resolve) => response.once('close', () => resolve(Date.now())));
    const { url: path = '', headers } = incoming;
    const wire = formats.find((format) => format.path.test(path));
    if (!wire) {
      problems.push(`No wire format has the path ${path}.`);
      response.writeHead(404).end();
      return;
    }
    const rawBody = await text(incoming);
    const body = JSON.parse(rawBody);
    const request = {
      format: wire.name,
      path,
      headers,
      rawBody,
      body,
      receivedAt: Date.now(),
      closed,
      ...wire.read(body),
    };
    const serial = requests.push(request);
    arrivals.emit('request');
    await playTurn({ turn: await chooseTurn(request), serial, wire, response });
  }

  const server = createServer((incoming, response) => {
    serve(incoming, response).catch((error: unknown) => {
      if (!response.destroyed) problems.push(`A request could not be served: ${String(error)}`);
      response.destroy();
    });
  });
  await once(server.listen({ host: '127.0.0.1', port: 0, backlog: 4096 }), 'listening');
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;

  async function waitForRequest(count = 1): Promise<ScriptedRequest> {
    while (requests.length < count) await once(arrivals, 'request');
    return requests[count - 1]!;
  }

  function close(): Promise<void> {
    return new Promise((resolve) => server.close(() => resolve()).closeAllConnections());
  }

  const model = (format?: Format): LanguageModelV3 => scriptedModel(url, format);
  return { url, requests, problems, model, waitForRequest, close, [Symbol.asyncDispose]: close };
}
