import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { context, trace } from '@opentelemetry/api';
import { AsyncLocalStorageContextManager } from '@opentelemetry/context-async-hooks';
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-base';
import { wrapLanguageModel } from 'ai';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { subAgent } from '../../src/index.ts';
import { timeboxPlugin } from '../../src/worker/index.ts';
import { startOwnTimebox } from '../host/own-timebox.ts';
import { callTo, finishScriptedRun, startScriptedRun, toolOf } from '../runs/scripted-run.ts';
import { startScriptedProvider } from '../support/scripted-provider.ts';
import { startCli } from '../support/cli.ts';
import { startServed } from '../support/served.ts';

afterEach(() => vi.unstubAllEnvs());

const valuesOf = (attributes: { key: string; value: object }[]) =>
  Object.fromEntries(attributes.map(({ key, value }) => [key, Object.values(value)[0]]));

/** A loopback OTLP receiver, to which the workers that start from now on export. */
async function startReceiver(protocol = 'http/json') {
  const posts: { path?: string; type?: string; body: string }[] = [];
  const server = createServer((request, response) => {
    void text(request).then(
      (body) => posts.push({ path: request.url, type: request.headers['content-type'], body }) && response.end(),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  vi.stubEnv('OTEL_EXPORTER_OTLP_ENDPOINT', `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  vi.stubEnv('OTEL_EXPORTER_OTLP_PROTOCOL', protocol);

  const sent = (signal: string) =>
    posts.filter(({ path }) => path === `/v1/${signal}`).map(({ body }) => JSON.parse(body));
  return {
    posts,
    spans: () =>
      sent('traces')
        .flatMap((post) => post.resourceSpans[0].scopeSpans[0].spans)
        .map((span) => ({ ...span, ...valuesOf(span.attributes) })),
    point: (name: string) => {
      const metric = sent('metrics')
        .at(-1)
        .resourceMetrics[0].scopeMetrics[0].metrics.find((each: { name: string }) => each.name === name);
      const [point] = (metric.sum ?? metric.histogram).dataPoints;
      return { ...point, ...valuesOf(point.attributes) };
    },
  };
}

test("a run, its calls and its child's make one trace across two workers, with no text in it", async () => {
  const { spans, posts } = await startReceiver();
  const ask = { ...subAgent({ name: 'helper' }, { description: 'Helps.' }), needsApproval: true };
  const script = [callTo('ask', { prompt: 'private' }), { text: 'private' }, { text: 'private' }];
  const { run, agent, stopWorker, startWorker } = await startScriptedRun(script, { tools: { ask }, budget: '10m' });
  for await (const event of run.events()) if (event.type === 'approval_requested') break;
  await stopWorker();
  const stopSecond = await startWorker([agent]);
  await run.approve('1.1');
  await run.result();
  await stopSecond();

  const nameOf = (id?: string) => spans().find(({ spanId }) => spanId === id)?.name;
  expect(
    spans()
      .map(({ name, parentSpanId }) => `${nameOf(parentSpanId)} > ${name}`)
      .sort(),
  ).toEqual([
    'execute_tool ask > invoke_agent helper',
    'invoke_agent helper > chat gpt-4.1',
    'invoke_agent scripted > chat gpt-4.1',
    'invoke_agent scripted > chat gpt-4.1',
    'invoke_agent scripted > execute_tool ask',
    'undefined > invoke_agent scripted',
  ]);
  expect(new Set(spans().map(({ traceId }) => traceId)).size).toBe(1);
  expect(spans()[0]).toMatchObject({
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name': 'openai',
    'gen_ai.usage.input_tokens': 10,
    'timebox.remaining_ms.start': expect.toSatisfy((ms) => ms > 0 && ms <= 600_000),
  });
  expect(JSON.stringify(posts)).not.toMatch(/private|Go\./);
});

test('a cut call closes its span and says why, and the ending and its overshoot are counted', async () => {
  const { spans, point } = await startReceiver();
  const { run, provider, stopWorker } = await startScriptedRun([{ silent: true }]);
  await provider.waitForRequest();
  await run.setDeadline(new Date(Date.now() + 2000));
  const { endedAt, deadline } = await run.result();
  await stopWorker();

  const cut = { status: { code: 2 }, 'error.type': 'max_wall_clock_exceeded', 'timebox.remaining_ms.end': 0 };
  expect(spans()).toMatchObject([
    { name: 'chat gpt-4.1', ...cut },
    { name: 'invoke_agent scripted', ...cut },
  ]);
  expect(point('timebox.run.endings')).toMatchObject({ asDouble: 1, 'timebox.reason': 'max_wall_clock_exceeded' });
  expect(point('timebox.run.overshoot')).toMatchObject({
    count: 1,
    sum: (Date.parse(endedAt) - Date.parse(deadline!)) / 1000,
  });
});

test('text is sent when it is asked for, and protobuf by default', async () => {
  const { posts } = await startReceiver('');
  vi.stubEnv('OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT', 'true');
  const { stopWorker } = await finishScriptedRun([callTo('look'), { text: 'Done.' }], {
    tools: { look: toolOf(() => 'Seen.') },
  });
  await stopWorker();
  expect(new Set(posts.map(({ type }) => type))).toEqual(new Set(['application/x-protobuf']));
  for (const said of ['Go.', 'Seen.', 'Done.']) expect(posts.map(({ body }) => body).join()).toContain(said);
});

/** The tracing of a user's own program. */
function startOwnTracing() {
  context.setGlobalContextManager(new AsyncLocalStorageContextManager().enable());
  onTestFinished(() => context.disable());
  const exporter = new InMemorySpanExporter();
  const tracer = new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).getTracer('app');
  const ownSpans = () =>
    exporter
      .getFinishedSpans()
      .map((span) => ({ name: span.name, ...span.spanContext(), parentSpanId: span.parentSpanContext?.spanId }));
  return { tracer, ownSpans };
}

test("two runs join the span that started them, with their phases, and the user's spans go under their calls", async () => {
  const { spans } = await startReceiver();
  const { tracer, ownSpans } = startOwnTracing();
  await using provider = await startScriptedProvider(({ messages }) =>
    messages.at(-1)?.role === 'tool' ? { text: 'Done.' } : callTo('look'),
  );
  const model = wrapLanguageModel({
    model: provider.model(),
    middleware: {
      specificationVersion: 'v3',
      wrapStream: ({ doStream }) => (tracer.startSpan('post').end(), doStream()),
    },
  });
  const plain = { name: 'plain', model, tools: { look: toolOf(() => tracer.startSpan('query').end()) } };
  const phased = { name: 'phased', phases: [{ agent: { ...plain, name: 'phase' }, share: 1 }] as const };
  const timebox = await startOwnTimebox();
  await tracer.startActiveSpan('request', async (span) => {
    await Promise.all([plain, phased].map(async (agent) => (await timebox.start(agent, { prompt: 'Go.' })).output()));
    span.end();
  });
  await timebox.close();

  const all = [...spans(), ...ownSpans()];
  const pathOf = (span: (typeof all)[number]): string => {
    const parent = all.find(({ spanId }) => spanId === span.parentSpanId);
    return parent ? `${pathOf(parent)} > ${span.name}` : span.name;
  };
  const leaves = ['chat gpt-4.1 > post', 'chat gpt-4.1 > post', 'execute_tool look > query'];
  expect(ownSpans().map(pathOf).sort()).toEqual([
    'request',
    ...leaves.map((leaf) => `request > invoke_agent phased > execute_tool phase > invoke_agent phase > ${leaf}`),
    ...leaves.map((leaf) => `request > invoke_agent plain > ${leaf}`),
  ]);
  expect(new Set(all.map(({ traceId }) => traceId)).size).toBe(1);
  expect(new Set(all.map(({ spanId }) => spanId)).size).toBe(all.length);
});

const CALLER = { traceId: '4bf92f3577b34da6a3ce929d0e0e4736', spanId: '00f067aa0ba902b7' };

test.each([
  ['its caller was not sampled', '', `00-${CALLER.traceId}-${CALLER.spanId}-00`],
  ['the sampler leaves its own trace out', 'parentbased_always_off', undefined],
])('a run is counted, but neither it nor its calls are sampled, when %s', async (_, sampler, traceparent) => {
  const { spans, point } = await startReceiver();
  vi.stubEnv('OTEL_TRACES_SAMPLER', sampler);
  startOwnTracing();
  await using provider = await startScriptedProvider([callTo('look'), { text: 'Done.' }]);
  const flags: unknown[] = [];
  const look = toolOf(() => flags.push(trace.getActiveSpan()?.spanContext().traceFlags));
  const timebox = await startOwnTimebox();
  await (
    await timebox.start({ name: 'a', model: provider.model(), tools: { look } }, { prompt: 'Go.', traceparent })
  ).output();
  await timebox.close();

  expect(point('timebox.run.endings')).toMatchObject({ asDouble: 1 });
  expect(spans()).toEqual([]);
  expect(flags).toEqual([0]);
});

test("a run that the HTTP API starts joins the trace in the request's header", async () => {
  const { spans } = await startReceiver();
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env;
  const { api, id, server } = await startServed([{ text: 'Done.' }], {
    OTEL_EXPORTER_OTLP_ENDPOINT,
    OTEL_EXPORTER_OTLP_PROTOCOL,
  });
  await api('/runs', { prompt: 'Go.', id }, { headers: { traceparent: `00-${CALLER.traceId}-${CALLER.spanId}-01` } });
  await api(`/runs/${id}/events`);
  server.child.kill('SIGTERM');
  await server.ended;

  expect(spans()).toMatchObject([
    { name: 'chat scripted', traceId: CALLER.traceId, parentSpanId: spans()[1].spanId },
    { name: 'invoke_agent clerk', traceId: CALLER.traceId, parentSpanId: CALLER.spanId },
  ]);
});

test('a run of the command joins the trace in TRACEPARENT', async () => {
  const { spans } = await startReceiver();
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL } = process.env;
  const TRACEPARENT = `00-${CALLER.traceId}-${CALLER.spanId}-01`;
  const { run, modelFlags } = await startCli([{ text: 'Done.' }]);
  await run(['run', 'Go.', ...modelFlags], {
    env: { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL, TRACEPARENT },
  });
  expect(spans().at(-1)).toMatchObject({ traceId: CALLER.traceId, parentSpanId: CALLER.spanId });
});

test('gRPC is refused, with the fix', async () => {
  await startReceiver('grpc');
  expect(() => timeboxPlugin({ agents: [] })).toThrow(/to http\/protobuf/);
});
