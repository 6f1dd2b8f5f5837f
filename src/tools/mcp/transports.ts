import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createRequire } from 'node:module';
import { createInterface } from 'node:readline';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  deserializeMessage,
  InsufficientScopeError,
  SdkHttpError,
  serializeMessage,
  StreamableHTTPClientTransport,
  type JSONRPCMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio';
import { withoutHttpTimeouts } from '../../models/send-request.ts';
import type { McpEndpoint, McpProgram } from './mcp-config.ts';

const GUARD_SCRIPT = '#dist/src/tools/mcp/guard-main.js';
const KEPT_LINES = 20;
const DRAIN_MS = 1000;
/** A message is held whole before it is parsed. */
const MAX_MESSAGE_BYTES = 64_000_000;
const TOO_LARGE = 'it sent a message of more than 64 MB. Ask for less at a time';

/** MCP over stdio. The SDK's own transport ends only the process that it started, and only when asked to. */
export class ProgramTransport implements Transport {
  onmessage?: (message: JSONRPCMessage) => void;
  onclose?: () => void;
  /** Why the program ended, once it has. */
  ending: string | undefined;
  /** The last lines that the program wrote, apart from protocol messages. */
  readonly lastLines: string[] = [];
  readonly #program: McpProgram;
  readonly #onLog: (line: string) => void;
  #guard: ChildProcess | undefined;
  #closed: Promise<unknown> | undefined;

  constructor(program: McpProgram, onLog: (line: string) => void) {
    this.#program = program;
    this.#onLog = onLog;
  }

  async start(): Promise<void> {
    const env = getDefaultEnvironment();
    // Ctrl-C goes to the terminal's whole process group, and a run may still have calls to finish after it. A detached
    // guard is outside that group, so the server stays up.
    const guard = spawn(process.execPath, [createRequire(import.meta.url).resolve(GUARD_SCRIPT)], {
      env,
      detached: true,
      windowsHide: true,
      stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
    });
    await once((this.#guard = guard), 'spawn');
    this.#closed = this.#follow(guard).then(() => this.onclose?.());
    // A write fails only if the program has ended, and `onclose` reports that.
    guard.on('error', () => {}).stdin!.on('error', () => {});
    guard.send({ ...this.#program, env: { ...env, ...this.#program.env } });
  }

  async send(message: JSONRPCMessage): Promise<void> {
    this.#guard?.stdin?.write(serializeMessage(message));
  }

  async close(): Promise<void> {
    this.#guard?.stdin?.end();
    if (this.#guard?.connected) this.#guard.disconnect();
    await this.#closed;
  }

  async #follow(guard: ChildProcess): Promise<void> {
    const pipes = [guard.stdout!, guard.stderr!];
    guard.once('message', (ending: string) => (this.ending ??= ending));
    for (const pipe of pipes) this.#limitLines(pipe);
    createInterface(guard.stdout!).on('line', (line) => this.#receive(line));
    createInterface(guard.stderr!).on('line', (line) => this.#log(line));
    const drained = Promise.all(pipes.map((pipe) => new Promise((resolve) => pipe.once('close', resolve))));

    await new Promise((resolve) => guard.once('exit', resolve));
    // A daemon that left the group can hold the pipes open for ever.
    const timer = setTimeout(() => pipes.forEach((pipe) => pipe.destroy()), DRAIN_MS);
    await drained;
    clearTimeout(timer);
  }

  /** Ends the program at a line past the limit. Which call the line answers is unknown, so all that are open fail. */
  #limitLines(pipe: Readable): void {
    let lineBytes = 0;
    pipe.on('data', (chunk: Buffer) => {
      const lineStart = chunk.lastIndexOf('\n') + 1;
      lineBytes = (lineStart === 0 ? lineBytes : 0) + chunk.length - lineStart;
      if (lineBytes <= MAX_MESSAGE_BYTES) return;
      this.ending ??= TOO_LARGE;
      pipe.destroy();
      void this.close();
    });
  }

  #receive(line: string): void {
    let message: JSONRPCMessage;
    try {
      message = deserializeMessage(line);
    } catch {
      // Banners on stdout are against the protocol, but common.
      return this.#log(line);
    }
    this.onmessage?.(message);
  }

  #log(line: string): void {
    if (!line.trim()) return;
    if (this.lastLines.push(line) > KEPT_LINES) this.lastLines.shift();
    this.#onLog(line);
  }
}

const FAREWELL_MS = 1000;

/** MCP over streamable HTTP, which ends its session as it closes. */
export class EndpointTransport extends StreamableHTTPClientTransport {
  /** Why the session was given up, if it was. */
  ending: string | undefined;

  constructor({ url, headers }: McpEndpoint) {
    super(new URL(url), { requestInit: { headers }, fetch: (target, init) => this.#fetch(target, init) });
  }

  async #fetch(target: string | URL, init?: RequestInit): Promise<Response> {
    // A tool, like a model, may be silent for longer than the 300 s that fetch allows.
    const response = await withoutHttpTimeouts(() => fetch(target, init));
    // A GET is the session's own stream, which has no end.
    if (init?.method !== 'POST' || response.body === null) return response;

    let bytes = 0;
    const limit = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, body) => {
        bytes += chunk.length;
        if (bytes <= MAX_MESSAGE_BYTES) return body.enqueue(chunk);
        this.ending ??= TOO_LARGE;
        // The SDK leaves a call waiting when its stream breaks, and fails it when the session closes.
        void this.close();
        throw new Error(TOO_LARGE);
      },
    });
    const limited = new Response(response.body.pipeThrough(limit), response);
    return Object.defineProperty(limited, 'url', { value: response.url });
  }

  /** Whether a request was refused, unrun, for its session. The protocol says 404; the reference servers say 400. */
  lostSession(error: unknown): boolean {
    return this.sessionId !== undefined && [400, 404].includes(httpStatusOf(error));
  }

  override async close(): Promise<void> {
    // A server that is gone or slow lets the session expire instead.
    await Promise.race([this.terminateSession().catch(() => {}), sleep(FAREWELL_MS, undefined, { ref: false })]);
    await super.close();
  }
}

/** The status with which a server refused a request, or 0 for any other error. */
export function httpStatusOf(error: unknown): number {
  if (error instanceof InsufficientScopeError) return 403;
  return error instanceof SdkHttpError ? error.status : 0;
}
