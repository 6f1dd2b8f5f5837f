import type { Context } from 'hono';
import { z } from 'zod';
import { tallyBatches } from '../client/batch-tally.ts';
import { cursorOf, parseListOptions } from '../client/list-options.ts';
import { listRuns } from '../client/list-runs.ts';
import { isReachable } from '../client/reach-server.ts';
import { unknownRun } from '../client/run-errors.ts';
import type { RunHandle } from '../client/run-handle.ts';
import { prepareRun } from '../client/run-options.ts';
import { readResumedPrompt } from '../client/transcript-parts.ts';
import { withLabel } from '../contract/run-input.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import type { RunStatus } from '../core/run-status.ts';
import { messageOf, quote } from '../core/text.ts';
import { readContext } from '../store/read-run.ts';
import { RunRecord } from '../store/run-record.ts';
import { FieldError, route, type Backend, type Route } from './route.ts';
import { Duration, Overview, Row, StartRequest, Status } from './schemas.ts';

const MOST_LISTED = 1000;
const EmptyBody = z.strictObject({});
const call = z.string().describe('The id of one of the status\'s "approvals"');

const FILTERS = {
  status: 'running, completed, interrupted, failed or cancelled. Repeat it, or use commas, for several',
  agent: "The agent's name",
  label: 'key=value. Repeat it for several, which a run must all have',
  since: 'Started then or later: an ISO instant with a time zone, a day in UTC, or a time ago such as 2h',
  until: 'Started before then, or on that day',
  search: 'Words that the prompt must all hold',
  after: 'The id of the last run of the page before, or the cursor in its Link header',
  limit: `How many, up to ${MOST_LISTED}. Default: 50`,
};

/** The routes that start, find and steer runs. */
export const RUN_ROUTES: Route[] = [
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
    async handle({ backend, context, body }) {
      const run = await start(backend, body, context.req.header('traceparent'));
      context.header('Location', `/api/runs/${encodeURIComponent(run.id)}`);
      return run.status();
    },
  }),
  route({
    name: 'listRuns',
    method: 'get',
    path: '/api/runs',
    summary: 'Lists runs, newest first. If there are more, the Link header has the address of the next page.',
    query: FILTERS,
    reply: z.array(Status),
    handle: ({ backend, context }) => listPage(backend, context),
  }),
  route({
    name: 'getOverview',
    method: 'get',
    path: '/api/overview',
    summary: 'Lists runs as short rows with no texts, for a screen that asks again and again.',
    query: { ...FILTERS, batches: 'With "fold", a batch is one row: its first run, with the counts of all' },
    reply: Overview,
    async handle({ backend, context }): Promise<z.infer<typeof Overview>> {
      const batches = context.req.query('batches');
      if (batches !== undefined && batches !== 'fold')
        throw invalidInput('batches can only be "fold". Or leave it out.');
      const { statuses, next } = await readPage(backend, context, { foldsBatches: batches === 'fold' });
      const tallies = await tallyBatches(backend, batches ? statuses : []);
      const rows = await Promise.all(
        statuses.map(async (status) => ({ ...(await rowOf(status, backend)), batch: tallies.get(status.runId) })),
      );
      const temporalUnavailable = rows.some((row) => row.workerUnavailable) && !(await isReachable(backend.client));
      return { rows, next, temporalUnavailable, now: Date.now() };
    },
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
  controlRoute('approve', 'Lets a call that waits for approval run.', z.strictObject({ call }), (run, body) =>
    run.approve(body.call),
  ),
  controlRoute(
    'deny',
    'Refuses a call that waits for approval.',
    z.strictObject({ call, reason: z.string().optional() }),
    (run, body) => run.deny(body.call, body.reason),
  ),
  controlRoute(
    'extend',
    'Moves the deadline by a duration, which may be negative, or to an instant.',
    z.strictObject({ by: Duration.optional(), deadline: z.string().optional() }),
    (run, { by, deadline }) => {
      if (by !== undefined && deadline === undefined) return run.extend(by);
      if (deadline !== undefined && by === undefined) return run.setDeadline(deadline);
      throw invalidInput('Give either "by", such as "10m", or "deadline", an ISO instant.');
    },
  ),
  controlRoute(
    'say',
    'Gives the model a message at its next call.',
    z.strictObject({ text: z.string() }),
    (run, body) => run.say(body.text),
  ),
  controlRoute('finish', 'Cuts the work in flight, and has the model answer now.', EmptyBody, (run) => run.finish()),
  controlRoute('cancel', 'Asks the run to end, keeping its work.', EmptyBody, (run) => run.cancel()),
];

function controlRoute<Body>(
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

async function start(
  backend: Backend,
  { agent, contextOf, ...options }: z.infer<typeof StartRequest>,
  traceparent: string | undefined,
): Promise<RunHandle<unknown>> {
  try {
    const copied = contextOf !== undefined && { context: await readContextOf(backend, contextOf) };
    return await backend.start(agent, { ...copied, ...options, traceparent });
  } catch (error) {
    const field = error instanceof TimeboxError && fieldAtFault(error, { ...options, contextOf });
    throw field ? new FieldError(field, error) : error;
  }
}

async function readContextOf({ store }: Backend, runId: string): Promise<unknown> {
  const record = new RunRecord(store, runId);
  if (!(await record.readHeader())) throw unknownRun(runId);
  return readContext(record);
}

/**
 * Finds the field of a start request that caused an error: the one that gives the same message when it is checked
 * alone, or the one whose run the message names.
 */
function fieldAtFault({ code, message }: TimeboxError, fields: z.infer<typeof StartRequest>): string | undefined {
  if (code === 'unknown_agent') return 'agent';
  return Object.entries(fields).find(([field, value]) => {
    if (code === 'unknown_run' || code === 'run_state') {
      return ['resume', 'contextOf', 'id'].includes(field) && value !== undefined && message.includes(quote(value));
    }
    try {
      prepareRun('any', { prompt: 'Any.', [field]: value });
      return false;
    } catch (error) {
      return messageOf(error) === message;
    }
  })?.[0];
}

async function listPage(backend: Backend, context: Context): Promise<RunStatus<unknown>[]> {
  const { statuses, next } = await readPage(backend, context);
  if (next !== null) {
    const { pathname, searchParams: query } = new URL(context.req.url);
    query.set('after', next);
    context.header('Link', `<${pathname}?${query.toString()}>; rel="next"`);
  }
  return statuses;
}

/** `next` is the cursor for the page after this one, if there is one. */
async function readPage(
  { client, store }: Backend,
  context: Context,
  { foldsBatches = false } = {},
): Promise<{ statuses: RunStatus<unknown>[]; next: string | null }> {
  const query = new URL(context.req.url).searchParams;
  const limit = limitOf(query.get('limit') ?? '50');
  const statuses = query.getAll('status').flatMap((text) => text.split(','));
  const filters = parseListOptions({
    status: statuses.length > 0 ? (statuses as RunStatus['status'][]) : undefined,
    agent: query.get('agent') ?? undefined,
    labels: query.getAll('label').reduce(withLabel, {}),
    since: query.get('since') ?? undefined,
    until: query.get('until') ?? undefined,
    search: query.getAll('search').join(' '),
    after: query.get('after') ?? undefined,
    limit: limit + 1,
  });
  const found = await listRuns(client, store, { ...filters, foldsBatches });
  return { statuses: found.slice(0, limit), next: found.length > limit ? cursorOf(found[limit - 1]!) : null };
}

async function rowOf(status: RunStatus<unknown>, { store }: Backend): Promise<z.infer<typeof Row>> {
  const { runId, prompt, approvals, draft, waiting } = status;
  return Row.parse({
    ...status,
    approvals: approvals.length,
    hasDraft: draft !== null,
    waitsFor: waiting && (waiting.rateLimit ? 'rateLimit' : 'provider'),
    resumedPrompt: prompt === null ? await readResumedPrompt(new RunRecord(store, runId)) : undefined,
  });
}

function limitOf(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_LISTED) return Number(text);
  throw invalidInput(`limit must be a whole number from 1 to ${MOST_LISTED}.`);
}
