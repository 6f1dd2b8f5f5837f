import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { Hono, type Context } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import type { ContentfulStatusCode } from 'hono/utils/http-status';
import type { z } from 'zod';
import { RunSource } from '../client/run-source.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import { clip, rootMessage } from '../core/text.ts';
import { redact } from '../models/redact.ts';
import { checkHost, checkOrigin, checkToken } from './guards.ts';
import { describeApi } from './openapi.ts';
import { readJson } from './read-json.ts';
import { RECORD_ROUTES } from './record-routes.ts';
import { releasedViewOf } from './released-view.ts';
import { FieldError, type Backend, type Route, type RouteRequest } from './route.ts';
import { RUN_ROUTES } from './run-routes.ts';

const ROUTES = [...RUN_ROUTES, ...RECORD_ROUTES];

const STATUSES: Record<string, ContentfulStatusCode> = {
  invalid_input: 400,
  unknown_agent: 400,
  unauthorized: 401,
  forbidden: 403,
  untrusted_launch: 403,
  unknown_route: 404,
  unknown_run: 404,
  unknown_artifact: 404,
  unknown_call: 404,
  run_state: 409,
  too_large: 413,
  server_unreachable: 503,
  store_error: 503,
  worker_unavailable: 503,
};

const OWN = ["'self'"];
const NONE = ["'none'"];

/** The API and the page. Without a token it must be bound to loopback. */
export function createApp(backend: Backend, { token, version }: { token?: string; version: string }): Hono {
  const app = new Hono();
  const authorize = checkToken(token);
  app.use(
    secureHeaders({
      strictTransportSecurity: false,
      contentSecurityPolicy: {
        defaultSrc: NONE,
        scriptSrc: OWN,
        styleSrc: OWN,
        connectSrc: OWN,
        imgSrc: ['data:'],
        baseUri: NONE,
        formAction: NONE,
        frameAncestors: NONE,
      },
    }),
  );
  if (token === undefined) app.use(checkHost);
  app.use(checkOrigin);

  for (const route of ROUTES) {
    app.on(route.method, route.path, route.isPublic ? checkToken(undefined) : authorize, (context) =>
      handleRoute(route, backend, context),
    );
  }
  app.get('/api/openapi.json', (context) => context.json(describeApi(ROUTES, version)));
  addPage(app);
  app.get('/page/runs/:id', authorize, async (context) => {
    const { run, source } = runOf(backend, context);
    return context.json(await releasedViewOf(run(), source().record));
  });

  app.notFound(() => {
    throw new TimeboxError('unknown_route', 'There is no such route. They are listed in /api/openapi.json.');
  });
  app.onError((error, context) => {
    const { code, message } = error instanceof TimeboxError ? error : { code: 'internal', message: rootMessage(error) };
    const field = error instanceof FieldError ? error.field : undefined;
    return context.json({ error: { code, message: redact(message), field } }, STATUSES[code] ?? 500);
  });
  return app;
}

async function handleRoute(route: Route, backend: Backend, context: Context): Promise<Response> {
  const body = route.body && checkBody(await readJson(context.req.raw, route), route.body);
  const reply = await route.handle({ backend, context, body, ...runOf(backend, context) });
  if (reply instanceof Response) return reply;
  return route.status === 204 ? context.body(null, 204) : context.json(reply, route.status);
}

function runOf(backend: Backend, context: Context): Pick<RouteRequest<unknown>, 'run' | 'source'> {
  const id = context.req.param('id')!;
  return { run: () => backend.get(id), source: () => new RunSource(backend.client, backend.store, id) };
}

function checkBody(json: unknown, schema: z.ZodType): unknown {
  const { data, error } = schema.safeParse(json);
  if (error === undefined) return data;
  const problems = error.issues.map(({ path, message }) => `${path.join('.') || 'The body'}: ${message}.`);
  const refusal = invalidInput(`${clip(problems.join(' '), 500)} See /api/openapi.json.`);
  const [field] = error.issues[0]!.path;
  throw typeof field === 'string' ? new FieldError(field, refusal) : refusal;
}

const require = createRequire(import.meta.url);

const PAGE_FILES = [
  { path: '/', type: 'text/html', file: 'index.html' },
  { path: '/page/style.css', type: 'text/css', file: 'style.css' },
  { path: '/page/main.js', type: 'text/javascript', file: 'main.js' },
];

/** The page's files hold no data, so they need no token. */
function addPage(app: Hono): void {
  for (const { path, type, file } of PAGE_FILES) {
    const headers = { 'Content-Type': `${type}; charset=utf-8` };
    app.get(path, async (context) =>
      context.body(await readFile(require.resolve(`#dist/page/${file}`), 'utf8'), 200, headers),
    );
  }
}
