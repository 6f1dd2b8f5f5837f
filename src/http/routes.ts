import type { Context } from 'hono';
import { z } from 'zod';
import { cursorOf } from '../client/list-options.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { withLabel } from '../contract/run-input.ts';
import { invalidInput } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { streamEvents } from './event-stream.ts';
import { route, type Backend, type Route } from './route.ts';
import { Duration, StartRequest, Status } from './schemas.ts';

const MOST_LISTED = 1000;
const Nothing = z.strictObject({});
const call = z.string().describe('The id of one of the status\'s "approvals"');

export const ROUTES: Route[] = [
  route({
    name: 'health',
    method: 'get',
    path: '/api/health',
    summary: 'Says whether Temporal and the store answer. If not, the status is 503.',
    isPublic: true,
    reply: z.object({ status: z.literal('ok') }),
    handle: ({ backend }) => backend.check().then(() => ({ status: 'ok' })),
  }),
  route({
    name: 'listAgents',
    method: 'get',
    path: '/api/agents',
    summary: 'Names the agents that this server can start.',
    reply: z.array(z.string()),
    handle: ({ backend }) => backend.agents,
  }),
  route({
    name: 'startRun',
    method: 'post',
    path: '/api/runs',
    summary: 'Starts a run, or resumes an ended one as a new run.',
    body: StartRequest,
    takesMessages: true,
    status: 201,
    reply: Status,
    async handle({ backend, context, body: { agent, ...options } }) {
      const run = await backend.start(agent, { ...options, traceparent: context.req.header('traceparent') });
      context.header('Location', `/api/runs/${encodeURIComponent(run.id)}`);
      return run.status();
    },
  }),
  route({
    name: 'listRuns',
    method: 'get',
    path: '/api/runs',
    summary: 'Lists runs, newest first. If there are more, the Link header has the address of the next page.',
    query: {
      status: 'running, completed, interrupted, failed or cancelled. Repeat it, or use commas, for several',
      agent: "The agent's name",
      label: 'key=value. Repeat it for several, which a run must all have',
      since: 'Started then or later: an ISO instant with a time zone, a day in UTC, or a time ago such as 2h',
      until: 'Started before then, or on that day',
      search: 'Words that the prompt must all hold',
      after: 'The id of the last run of the page before, or the cursor in its Link header',
      limit: `How many, up to ${MOST_LISTED}. Default: 50`,
    },
    reply: z.array(Status),
    handle: ({ backend, context }) => listPage(backend, context),
  }),
  route({
    name: 'getRun',
    method: 'get',
    path: '/api/runs/:id',
    summary: 'Says where a run stands.',
    reply: Status,
    handle: ({ run }) => run().status(),
  }),
  route({
    name: 'removeRun',
    method: 'delete',
    path: '/api/runs/:id',
    summary: "Deletes an ended run's record, and its children's.",
    status: 204,
    handle: ({ backend, run }) => backend.remove(run().id),
  }),
  route({
    name: 'followEvents',
    method: 'get',
    path: '/api/runs/:id/events',
    summary: "Streams a run's events and text until it ends. Each message's id is its offset.",
    query: { after: 'The offset to carry on from. The Last-Event-ID header outranks it' },
    reply: 'text/event-stream',
    handle: ({ context, run }) => streamEvents(context, run()),
  }),
  route({
    name: 'getTranscript',
    method: 'get',
    path: '/api/runs/:id/transcript',
    summary: 'Gives the conversation so far, as AI SDK messages.',
    reply: z.array(z.looseObject({ role: z.string(), content: z.unknown() })),
    handle: ({ run }) => run().transcript(),
  }),
  route({
    name: 'listArtifacts',
    method: 'get',
    path: '/api/runs/:id/artifacts',
    summary: "Names a run's files.",
    reply: z.array(z.string()),
    handle: ({ run }) => run().artifacts(),
  }),
  route({
    name: 'getArtifact',
    method: 'get',
    path: '/api/runs/:id/artifacts/:name{.+}',
    summary: "Gives one of a run's files, always as a download.",
    reply: 'application/octet-stream',
    async handle({ context, run }) {
      const bytes = (await run().readArtifact(context.req.param('name')!)) as Uint8Array<ArrayBuffer>;
      return context.body(bytes, 200, {
        'Content-Type': 'application/octet-stream',
        'Content-Disposition': 'attachment',
      });
    },
  }),
  control('approve', 'Lets a call that waits for approval run.', z.strictObject({ call }), (run, body) =>
    run.approve(body.call),
  ),
  control(
    'deny',
    'Refuses a call that waits for approval.',
    z.strictObject({ call, reason: z.string().optional() }),
    (run, body) => run.deny(body.call, body.reason),
  ),
  control(
    'extend',
    'Moves the deadline by a duration, which may be negative, or to an instant.',
    z.strictObject({ by: Duration.optional(), deadline: z.string().optional() }),
    (run, { by, deadline }) => {
      if (by !== undefined && deadline === undefined) return run.extend(by);
      if (deadline !== undefined && by === undefined) return run.setDeadline(deadline);
      throw invalidInput('Give either "by", such as "10m", or "deadline", an ISO instant.');
    },
  ),
  control('say', 'Gives the model a message at its next call.', z.strictObject({ text: z.string() }), (run, body) =>
    run.say(body.text),
  ),
  control('finish', 'Cuts the work in flight, and has the model answer now.', Nothing, (run) => run.finish()),
  control('cancel', 'Asks the run to end, keeping its work.', Nothing, (run) => run.cancel()),
];

function control<Body>(
  name: string,
  summary: string,
  schema: z.ZodType<Body>,
  send: (run: RunHandle<unknown>, body: Body) => Promise<unknown>,
): Route {
  return route({
    name: `${name}Run`,
    method: 'post',
    path: `/api/runs/:id/${name}`,
    summary,
    body: schema,
    reply: Status,
    handle: ({ run, body }) => send(run(), body).then(() => run().status()),
  });
}

async function listPage(backend: Backend, context: Context): Promise<RunStatus<unknown>[]> {
  const { pathname, searchParams: query } = new URL(context.req.url);
  const limit = limitOf(query.get('limit') ?? '50');
  const statuses = query.getAll('status').flatMap((text) => text.split(','));
  const found = await backend.list({
    status: statuses.length > 0 ? (statuses as RunStatus['status'][]) : undefined,
    agent: query.get('agent') ?? undefined,
    labels: query.getAll('label').reduce(withLabel, {}),
    since: query.get('since') ?? undefined,
    until: query.get('until') ?? undefined,
    search: query.getAll('search').join(' '),
    after: query.get('after') ?? undefined,
    limit: limit + 1,
  });
  if (found.length > limit) {
    query.set('after', cursorOf(found[limit - 1]!));
    context.header('Link', `<${pathname}?${query.toString()}>; rel="next"`);
  }
  return found.slice(0, limit);
}

function limitOf(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_LISTED) return Number(text);
  throw invalidInput(`limit must be a whole number from 1 to ${MOST_LISTED}.`);
}
