import { z } from 'zod';
import { bestText, printableText } from '../client/best-text.ts';
import type { RunHandle } from '../client/run-handle.ts';
import type { RunSource } from '../client/run-source.ts';
import { searchTranscript } from '../client/search-transcript.ts';
import { readModelCall, readOpening, readResumedPrompt, readToolResult } from '../client/transcript-parts.ts';
import { invalidInput, TimeboxError } from '../core/errors.ts';
import type { EventOf } from '../core/events.ts';
import type { RunStatus } from '../core/run-status.ts';
import { quote } from '../core/text.ts';
import { renderReport, reportAsHtml } from '../research/report-html.ts';
import { readReport, type Report } from '../research/report.ts';
import { streamEvents, streamTree } from './event-stream.ts';
import { route, type Route } from './route.ts';
import { BestText, Matches, ModelCall, Opening, RunRequest, ToolResult } from './schemas.ts';

/**
 * A run's files and texts come from models and web pages, so a browser must never show one as a page of this server.
 */
const AS_DOWNLOAD = { 'Content-Type': 'application/octet-stream', 'Content-Disposition': 'attachment' };

/** The routes that read what a run has done. Each also takes the id of a child run. */
export const RECORD_ROUTES: Route[] = [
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
    name: 'followTree',
    method: 'get',
    path: '/api/runs/:id/events/tree',
    summary:
      'Streams the events of a run and of all its children, with its status whenever that tells more than they do.',
    query: { after: 'The offset to carry on from. The Last-Event-ID header outranks it' },
    reply: 'text/event-stream',
    handle: ({ context, source }) => streamTree(context, source()),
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
      return context.body(bytes, 200, AS_DOWNLOAD);
    },
  }),
  route({
    name: 'getRequest',
    method: 'get',
    path: '/api/runs/:id/request',
    summary: 'Gives what a run was started with, but for its context and its messages.',
    reply: RunRequest,
    handle: ({ source }) => readRequest(source()),
  }),
  route({
    name: 'getOpening',
    method: 'get',
    path: '/api/runs/:id/opening',
    summary:
      "Gives what came before a run's first step, as text: its instructions, and any conversation that it started from.",
    reply: Opening,
    handle: async ({ source }) => readOpening(await source().requireRecord()),
  }),
  route({
    name: 'getModelCall',
    method: 'get',
    path: '/api/runs/:id/model-calls/:call',
    summary: 'Gives what a model call wrote, as far as it got, with the whole input of each tool that it called.',
    reply: ModelCall,
    async handle({ context, source }) {
      const call = context.req.param('call')!;
      if (!/^[1-9]\d{0,8}$/.test(call))
        throw invalidInput(`${quote(call)} is not a model call. Give an event's "call".`);
      return readModelCall(await source().requireRecord(), Number(call));
    },
  }),
  route({
    name: 'getToolResult',
    method: 'get',
    path: '/api/runs/:id/tool-results/:call',
    summary:
      'Gives what a tool returned or threw. The result of any other call is the "text" of its tool_call_ended event.',
    reply: ToolResult,
    async handle({ context, source }) {
      const call = context.req.param('call')!;
      if (!/^\d{1,9}\.\d{1,9}$/.test(call))
        throw invalidInput(`${quote(call)} is not a tool call. Give an id such as 3.1.`);
      const result = await readToolResult(await source().requireRecord(), call);
      if (result) return result;
      throw new TimeboxError('unknown_call', `No tool has given a result for call ${call}. Look in the run's events.`);
    },
  }),
  route({
    name: 'searchTranscript',
    method: 'get',
    path: '/api/runs/:id/search',
    summary: 'Finds the steps of a run and of its children that hold a text.',
    query: { text: 'What to find, in any case' },
    reply: Matches,
    handle: async ({ context, source }) =>
      searchTranscript(await source().requireRecord(), context.req.query('text') ?? ''),
  }),
  route({
    name: 'getBestText',
    method: 'get',
    path: '/api/runs/:id/text',
    summary: 'Gives the best text that a run has, what kind it is, and its HTML. It is null if there is none yet.',
    reply: BestText,
    handle: async ({ run }) => readBestText(run(), await run().status()),
  }),
  route({
    name: 'downloadBestText',
    method: 'get',
    path: '/api/runs/:id/text.html',
    summary: 'Gives the same as one HTML file to read and print, as a download.',
    reply: 'application/octet-stream',
    async handle({ context, run }) {
      const report = await readAsReport(run(), await run().status());
      if (report) return context.body(reportAsHtml(report), 200, AS_DOWNLOAD);
      throw new TimeboxError('run_state', `Run ${quote(run().id)} has no answer, draft or partial text.`);
    },
  }),
];

async function readRequest(source: RunSource): Promise<z.infer<typeof RunRequest>> {
  const first = (await source.record.batch(0).read()) ?? (await source.log(await source.describeIfReachable()));
  const { agent, at, deadline, settings, resumes, labels } = first[0] as EventOf<'run_started'>;
  return {
    agent,
    prompt: first.filter((event) => event.type === 'message').find(({ kind }) => kind === 'prompt')?.text,
    budget: deadline === null ? undefined : deadline - at,
    ...settings,
    resume: resumes,
    labels,
    resumedPrompt: await readResumedPrompt(source.record),
  };
}

/** Returns `null` for a run that has no text. */
export async function readBestText(
  run: RunHandle<unknown>,
  status: RunStatus<unknown>,
): Promise<z.infer<typeof BestText>> {
  const report = await readAsReport(run, status);
  if (report === undefined) return null;
  const { kind, value } = bestText(status)!;
  const { text, passages } = renderReport(report);
  return {
    kind,
    format: typeof value === 'string' ? 'markdown' : 'json',
    text: printableText(status)!,
    html: text + passages,
    ...(kind === 'draft' && { draft: { at: status.draft!.at, step: status.draft!.step } }),
  };
}

/** A run's best text as Markdown, with its citations if it is a research report. */
async function readAsReport(
  run: RunHandle<unknown>,
  status: RunStatus<unknown>,
): Promise<(Pick<Report, 'markdown'> & Partial<Report>) | undefined> {
  const text = printableText(status);
  if (text === undefined) return undefined;
  if (typeof bestText(status)!.value !== 'string') return { markdown: text.replaceAll(/^/gm, '    ') };
  const report = await readReport(run, status);
  return report?.markdown === text ? report : { markdown: text };
}
