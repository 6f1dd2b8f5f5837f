import { addAbortListener } from 'node:events';
import { createRequire } from 'node:module';
import { stripVTControlCharacters } from 'node:util';
import { Client, ProtocolError, type CallToolResult, type Tool as ListedTool } from '@modelcontextprotocol/client';
import type { ToolContext } from '../../agent/agent.ts';
import { TimeboxError } from '../../core/errors.ts';
import { clip, quote, rootMessage } from '../../core/text.ts';
import { credentialsIn, environmentSecrets, noteSecrets, type Secret } from '../../models/known-secrets.ts';
import { noteRemovedFromOutput, redact, redactJson } from '../../models/redact.ts';
import { guardListener } from '../guard-listener.ts';
import type { McpEndpoint, McpProgram } from './mcp-config.ts';
import { EndpointTransport, httpStatusOf, ProgramTransport } from './transports.ts';

const { version } = createRequire(import.meta.url)('timebox-agent/package.json') as { version: string };
const LONGEST_TIMER_MS = 2 ** 31 - 1;
/** Lets the abort come before the SDK's timer, so that a call is booked as cut off and not as failed. */
const ABORT_LEAD_MS = 1000;

interface Session {
  client: Client;
  transport: ProgramTransport | EndpointTransport;
  ready: Promise<void>;
}

/** One MCP server, which is started or reached again by the first call after it was lost. */
export class ServerConnection {
  readonly name: string;
  readonly #server: McpProgram | McpEndpoint;
  readonly #onLog: (line: string) => void;
  /** A session that was replaced stays open for the calls that still wait on it. */
  readonly #open = new Set<Session>();
  #current: Session | undefined;
  #closed = false;

  constructor(name: string, server: McpProgram | McpEndpoint, onLog?: (line: string) => void) {
    this.name = name;
    this.#server = server;
    this.#onLog = guardListener('onLog', onLog);
  }

  /** Every page of tools, without those that run only as MCP tasks. */
  async listTools(): Promise<ListedTool[]> {
    const { client, transport, ready } = this.#session();
    await ready;
    if (!client.getServerCapabilities()?.tools) return [];
    const tools: ListedTool[] = [];
    const asked = new Set<string | undefined>();
    for (let cursor: string | undefined; !asked.has(cursor);) {
      asked.add(cursor);
      const page = await client
        .request({ method: 'tools/list', params: { cursor } })
        .catch((error) => Promise.reject(this.#failure('did not list its tools', describeFailure(error, transport))));
      tools.push(...page.tools.filter(({ execution }) => execution?.taskSupport !== 'required'));
      cursor = page.nextCursor || undefined;
    }
    return redactJson(tools) as ListedTool[];
  }

  /** Sends a call a second time only if the server refused the first for its session. */
  async callTool(name: string, input: unknown, context: ToolContext, mayRepeat = true): Promise<CallToolResult> {
    const { abortSignal } = context;
    abortSignal.throwIfAborted();
    const session = this.#session();
    const { client, transport } = session;
    await unlessAborted(session.ready, abortSignal);
    let result: CallToolResult;
    try {
      const params = { name, arguments: input as Record<string, unknown> };
      result = await client.request(
        { method: 'tools/call', params },
        {
          signal: abortSignal,
          timeout: Math.min(context.callRemainingMs() + ABORT_LEAD_MS, LONGEST_TIMER_MS),
          onprogress: () => context.reportProgress(),
        },
      );
    } catch (error) {
      abortSignal.throwIfAborted();
      if (mayRepeat && transport instanceof EndpointTransport && transport.lostSession(error)) {
        this.#stopUsing(session);
        return this.callTool(name, input, context, false);
      }
      const what = client.transport ? 'failed' : 'was lost during the call, which may have taken effect';
      throw this.#failure(what, describeFailure(error, transport));
    }
    return redactJson(result, noteRemovedFromOutput) as CallToolResult;
  }

  async close(): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.#open].map(({ transport }) => transport.close()));
  }

  #session(): Session {
    if (this.#closed) throw this.#failure('is closed', 'call close() only after the runs that use it have ended.');
    // `redact` remembers a bounded number of credentials and forgets the least recently used, so this server's are
    // noted again for every call.
    noteSecrets(secretsOf(this.#server));
    return (this.#current ??= this.#connect());
  }

  #connect(): Session {
    const client = new Client({ name: 'timebox', version });
    const transport =
      'url' in this.#server
        ? new EndpointTransport(this.#server)
        : new ProgramTransport(this.#server, (line) => this.#onLog(plainLine(`${this.name}: ${line}`)));
    const ready = client.connect(transport).catch((error) => {
      this.#stopUsing(session);
      const what = 'url' in this.#server ? `at ${new URL(this.#server.url).origin} did not connect` : 'did not start';
      throw this.#failure(what, describeFailure(error, transport));
    });
    const session = { client, transport, ready };
    this.#open.add(session);
    client.onclose = () => {
      this.#stopUsing(session);
      this.#open.delete(session);
    };
    // The SDK leaves a call waiting when its stream breaks. If the server is gone, closing fails that call.
    client.onerror = ({ message }) => {
      if (message.startsWith('SSE stream disconnected')) client.ping().catch(() => client.close());
    };
    return session;
  }

  #stopUsing(session: Session): void {
    if (this.#current === session) this.#current = undefined;
  }

  #failure(what: string, reason: string): TimeboxError {
    return new TimeboxError('mcp_failed', `The MCP server ${quote(this.name)} ${what}: ${reason}`);
  }
}

/**
 * Waits for a server to start, and rejects on abort. The start itself goes on, since other calls may be waiting for it.
 */
function unlessAborted(ready: Promise<void>, abortSignal: AbortSignal): Promise<void> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(abortSignal, () => reject(abortSignal.reason));
    ready.finally(() => listener[Symbol.dispose]()).then(resolve, reject);
  });
}

// Only a program's last few lines are shown. After a crash those would all be stack frames, so frames are skipped to
// reach the message above them.
const TRACE_LINE = /^\s+at |^Node\.js v|^\W*$/;
const SHOWN_LINES = 5;

/** Why a request failed, in one line without keys. */
function describeFailure(error: unknown, transport: Session['transport']): string {
  const outputLine = (text: string, length?: number): string => plainLine(text, length, noteRemovedFromOutput);
  // A server's own message may be terse or empty, and its code then tells bad arguments from an internal error.
  const message = error instanceof ProtocolError ? `MCP error ${error.code}: ${error.message}` : rootMessage(error);
  if (transport instanceof ProgramTransport) {
    if (!transport.ending && !/Request timed out/.test(message)) return outputLine(message);
    const lines = transport.lastLines.filter((line) => !TRACE_LINE.test(line)).slice(-SHOWN_LINES);
    const output =
      lines.length > 0 ? ` Its last output: ${lines.map((line) => outputLine(line, 200)).join(' | ')}` : '';
    return `${outputLine(transport.ending ?? 'it did not answer in time')}.${output}`;
  }
  if (transport.ending) return `${transport.ending}.`;
  const status = httpStatusOf(error);
  if (status === 401 || status === 403) return `it refused access (HTTP ${status}). Check the key in its "headers".`;
  if (status === 404 || status === 405)
    return `it gave HTTP ${status}. Check that "url" is its streamable HTTP address.`;
  return outputLine(`${status > 0 ? `HTTP ${status}. ` : ''}${message || 'it cannot be reached'}`);
}

/**
 * Returns a server's text as one line that is safe for a terminal. Keys are removed before the line is cut, since half
 * of a key would no longer be recognised.
 */
function plainLine(text: string, length = 1000, onRemoved?: (source: string) => void): string {
  return clip(
    redact(stripVTControlCharacters(text), onRemoved)
      .replaceAll(/[\s\p{Cc}]+/gu, ' ')
      .trim(),
    length,
  );
}

const PUBLIC_HEADER = /^(?:accept|content-|user-agent|origin|referer|mcp-)/i;
const FLAG = /^--?([\w-]+)(?:=(.*))?$/s;

/** The credentials among a server's settings. */
function secretsOf(server: McpProgram | McpEndpoint): Secret[] {
  if ('url' in server) {
    return [
      ...credentialsIn(new URL(server.url).searchParams),
      ...credentialsIn(Object.entries(server.headers ?? {}), (name) => !PUBLIC_HEADER.test(name)),
    ];
  }
  const { env = {}, args = [] } = server;
  const inArguments = args.flatMap((argument, index) => {
    const [, flag = '', value = args[index + 1]] = FLAG.exec(argument) ?? [];
    return [...credentialsIn([[flag, value]]), ...environmentSecrets({ "an MCP server's argument": argument })];
  });
  return [...environmentSecrets(env), ...credentialsIn(Object.entries(env)), ...inArguments];
}
