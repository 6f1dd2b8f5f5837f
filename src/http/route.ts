import type { Client } from '@temporalio/client';
import type { Context } from 'hono';
import type { z } from 'zod';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunOptions } from '../client/run-options.ts';
import type { RunSource } from '../client/run-source.ts';
import type { TimeboxClient } from '../client/timebox-client.ts';
import { TimeboxError } from '../core/errors.ts';
import type { Store } from '../store/store.ts';

/** What the routes need of the process that serves them. */
export interface Backend extends Pick<TimeboxClient, 'get' | 'remove'> {
  client: Client;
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
  /** Returns the value to send as JSON, or a whole response. */
  handle(request: RouteRequest<Body>): unknown;
}

export interface RouteRequest<Body> {
  backend: Backend;
  context: Context;
  body: Body;
  /** The run that the path names. */
  run(this: void): RunHandle<unknown>;
  /** The same run, for what a handle does not give. */
  source(this: void): RunSource;
}

/** An error that one field of the request's body caused, so that a form can show it beside that field. */
export class FieldError extends TimeboxError {
  readonly field: string;

  constructor(field: string, { code, message }: TimeboxError) {
    super(code, message);
    this.field = field;
  }
}

export function route<Body>(definition: Route<Body>): Route {
  return definition;
}
