import type { Context } from 'hono';
import type { z } from 'zod';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunOptions } from '../client/run-options.ts';
import type { TimeboxClient } from '../client/timebox-client.ts';
import type { Store } from '../store/store.ts';

/** What the API is a face of. */
export interface Backend extends Pick<TimeboxClient, 'get' | 'list' | 'remove'> {
  store: Store;
  /** The names of the agents that can be started. */
  agents: string[];
  start(agent: string | undefined, options: RunOptions): Promise<RunHandle<unknown>>;
  /** Rejects unless Temporal and the store answer. */
  check(): Promise<void>;
}

/** One operation of the API. The server and its OpenAPI description are both made from these. */
export interface Route<Body = unknown> {
  name: string;
  method: 'get' | 'post' | 'delete';
  path: string;
  summary: string;
  /** Optional parameters, and what each means. */
  query?: Record<string, string>;
  body?: z.ZodType<Body>;
  /** Set when the body may hold `messages`, and may then be larger than any other. */
  takesMessages?: true;
  /** Default: 200. */
  status?: 201 | 204;
  /** A schema for JSON, or else a media type. */
  reply?: z.ZodType | string;
  /** Set when it needs no token. */
  isPublic?: true;
  /** Gives the value to send as JSON, or a whole response. */
  handle(request: { backend: Backend; context: Context; body: Body; run(this: void): RunHandle<unknown> }): unknown;
}

export function route<Body>(definition: Route<Body>): Route {
  return definition;
}
