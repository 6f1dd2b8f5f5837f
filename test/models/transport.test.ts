import dns from 'node:dns';
import { once } from 'node:events';
import { createServer, type ServerResponse } from 'node:http';
import { Readable } from 'node:stream';
import { pipeline } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import { createGzip } from 'node:zlib';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { createAnthropic as createAnthropic4 } from 'anthropic-4';
import { createOpenAI as createOpenAI4 } from 'openai-4';
import { fetch as undiciFetch, ProxyAgent } from 'undici';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import type { Model } from '../../src/agent/model.ts';
import { sendRequest } from '../../src/models/send-request.ts';
import { listen, setProxyVariables, startProxy } from '../support/proxy.ts';
import { FORMATS, scriptedModel, type Format, type Turn } from '../support/scripted-provider.ts';
import { attempt, failureOf, QUESTION, replyOf, serve } from './attempt.ts';

const USAGE = { inputTokens: 12, outputTokens: 34 };

/** The bytes that the scripted provider sends for a turn. */
async function eventsOf(format: Format, turn: Turn = {}): Promise<string> {
  const provider = await serve(() => ({ text: 'Héllo.', usage: USAGE, ...turn }));
  await attempt(provider.model(format));
  const { path, rawBody } = provider.requests[0]!;
  return (await fetch(new URL(path, provider.url), { method: 'POST', body: rawBody })).text();
}

/** A server whose responses stay open unless `respond` ends them. */
async function serveRaw(respond: (response: ServerResponse) => unknown) {
  const responses: ServerResponse[] = [];
  const server = createServer((request, response) => {
    responses.push(response.setHeader('content-type', 'text/event-stream'));
    request.resume().on('end', () => respond(response));
  });
  const listening = await listen(Object.assign(server, { keepAliveTimeout: 600_000 }));
  const closed = () => vi.waitUntil(() => listening.sockets[0]!.destroyed, { timeout: 30_000 });
  return { ...listening, responses, closed, model: (format?: Format) => scriptedModel(listening.origin, format) };
}

async function writeByteByByte(response: ServerResponse, text: string): Promise<void> {
  for (const byte of Buffer.from(text)) {
    response.write(Buffer.of(byte));
    await setImmediate();
  }
}

describe('a stream that stays open after its last event', () => {
  test.each(FORMATS)('gives its reply and usage, and is closed (%s)', async (format) => {
    const events = await eventsOf(format);
    const server = await serveRaw((response) => response.write(events));
    expect(await replyOf(server.model(format))).toMatchObject({ text: 'Héllo.', usage: USAGE });
    await server.closed();
  });

  test.each<[string, Format, (baseURL: string) => Model]>([
    ['openai-compatible', 'openai-chat', (baseURL) => createOpenAICompatible({ baseURL, name: 'local' })('m')],
    ['openai 4, chat', 'openai-chat', (baseURL) => createOpenAI4({ baseURL, apiKey: 'k' }).chat('gpt-4.1')],
    ['openai 4', 'openai-responses', (baseURL) => createOpenAI4({ baseURL, apiKey: 'k' })('gpt-5')],
    ['anthropic 4', 'anthropic', (baseURL) => createAnthropic4({ baseURL, apiKey: 'k' })('claude-sonnet-4-5')],
  ])('ends for the package %s too', async (_, format, modelAt) => {
    const events = await eventsOf(format);
    const { origin } = await serveRaw((response) => response.write(events));
    expect(await replyOf(modelAt(origin))).toMatchObject({ text: 'Héllo.', usage: USAGE });
  });

  describe.each(['openai-chat', 'openai-responses', 'anthropic'] as const)('%s', (format) => {
    test.each<[string, (events: string) => string]>([
      ['no space after the colon', (events) => events.replaceAll('data: ', 'data:')],
      ['CRLF', (events) => events.replaceAll('\n', '\r\n')],
      ['no event names', (events) => events.replaceAll(/^event:.*\n/gm, '')],
      ['no blank line at the end', (events) => events.slice(0, -1)],
      ['rubbish after the end', (events) => `${events}data: {"unfinished\n\n`],
    ])('ends with %s, in one chunk or a byte at a time', async (_, respell) => {
      const events = respell(await eventsOf(format));
      const whole = await serveRaw((response) => response.write(events));
      const split = await serveRaw((response) => writeByteByByte(response, events));
      for (const server of [whole, split]) {
        expect(await replyOf(server.model(format))).toMatchObject({ text: 'Héllo.', usage: USAGE });
      }
    });
  });

  test('ends at response.incomplete', async () => {
    const events = await eventsOf('openai-responses', { finishReason: 'length' });
    const server = await serveRaw((response) => response.write(events));
    expect(await replyOf(server.model('openai-responses'))).toMatchObject({ text: 'Héllo.', usage: USAGE });
  });

  test('ends at response.failed', async () => {
    const events = (await eventsOf('openai-responses')).replaceAll('response.completed', 'response.failed');
    const server = await serveRaw((response) => response.write(events));
    expect(await attempt(server.model('openai-responses'))).toHaveProperty('failure');
  });

  test("waits for usage that follows Gemini's finish reason, and is not held by pings", async () => {
    const events = await eventsOf('gemini');
    const server = await serveRaw(async (response) => {
      await writeByteByByte(
        response,
        `${events}data: {"usageMetadata":{"promptTokenCount":56,"candidatesTokenCount":78}}\n\n`,
      );
      const pings = setInterval(() => response.write(': ping\n\n'), 20);
      response.on('close', () => clearInterval(pings));
    });
    expect((await replyOf(server.model('gemini'))).usage).toMatchObject({ inputTokens: 56, outputTokens: 78 });
  });
});

describe.each(FORMATS)('%s', (format) => {
  test('text that looks like a terminal event ends nothing', async () => {
    const text = ['[DONE]', '\n\ndata: [DONE]\n\n', 'message_stop', 'response.completed', 'finishReason', ' More.'];
    const events = await eventsOf(format, { text });
    const server = await serveRaw((response) => response.end(`: data: [DONE]\n\n${events}`));
    expect((await replyOf(server.model(format))).text).toBe(text.join(''));
  });
});

test('a connection is used again, also when its response ends after the reply has counted', async () => {
  const events = await eventsOf('openai-chat');
  const server = await serveRaw((response) => response.write(events));
  for (let step = 0; step < 4; step++) {
    await replyOf(server.model());
    await once(server.responses[step]!.end(), 'close');
    // A round trip on another connection, by the end of which the client has read the end of this response.
    await eventsOf('openai-chat');
  }
  expect(server.sockets).toHaveLength(1);
});

describe('a response that never ends', () => {
  const padding = 'x'.repeat(65_536);
  const emptyDelta = `data: {"choices":[{"index":0,"delta":{}}],"padding":"${padding}"}\n\n`;

  function* forever(piece: string): Generator<string> {
    for (;;) yield piece;
  }

  test.each([
    ['one line', 200, padding, '60 MB'],
    ['one event of many lines', 200, `data: ${padding}\r\n`, '60 MB'],
    ['an error body', 500, padding, '60 MB'],
    ['comments', 200, `: ${padding}\n\n`, '128 MB'],
    ['events', 200, emptyDelta, '128 MB'],
  ])('fails at a stated limit, and is closed: %s', async (_, status, piece, limit) => {
    const server = await serveRaw((response) => Readable.from(forever(piece)).pipe(response.writeHead(status)));
    expect((await failureOf(server.model())).message).toContain(`past the limit of ${limit}`);
    await server.closed();
  });

  test('is measured after decompression', async () => {
    const server = await serveRaw((response) =>
      pipeline(forever(padding), createGzip(), response.setHeader('content-encoding', 'gzip')).catch(() => {}),
    );
    expect((await failureOf(server.model())).message).toContain('past the limit of 60 MB');
  });

  test('is not mistaken for a long one that does', async () => {
    const events = await eventsOf('openai-chat');
    const server = await serveRaw((response) => response.end(emptyDelta.repeat(1100) + events));
    expect((await replyOf(server.model())).text).toBe('Héllo.');
  });
});

describe("the program's own fetch", () => {
  test('reads past a terminal event, while a model call is under way', async () => {
    const provider = await serve([{ silent: true }]);
    void attempt(provider.model());
    await provider.waitForRequest();
    const { origin } = await serveRaw((response) => response.end('data: [DONE]\n\nMore.'));
    expect(await (await fetch(origin)).text()).toBe('data: [DONE]\n\nMore.');
  });

  test("can be replaced between calls, and a test library's spy stays a spy", async () => {
    const events = await eventsOf('openai-chat');
    const server = await serveRaw((response) => response.write(events));
    const spy = vi.spyOn(globalThis, 'fetch');
    onTestFinished(() => spy.mockRestore());
    expect((await replyOf(server.model())).text).toBe('Héllo.');
    expect(fetch).toHaveBeenCalledOnce();

    spy.mockRestore();
    expect((await replyOf(server.model())).text).toBe('Héllo.');
    expect(vi.isMockFunction(fetch)).toBe(false);
  });
});

describe('onAddress', () => {
  async function addressesOf(model: Model): Promise<string[]> {
    const origins: string[] = [];
    const request = new AbortController();
    const options = { abortSignal: request.signal, onAddress: (origin: string) => origins.push(origin) };
    await sendRequest(model, { prompt: QUESTION }, options).catch(() => {});
    request.abort();
    return origins;
  }

  test.each(FORMATS)('is told the origin alone (%s)', async (format) => {
    const provider = await serve([{ text: 'Hi.' }]);
    expect(await addressesOf(provider.model(format))).toEqual([new URL(provider.url).origin]);
  });

  test('is told when the connection is refused, and is told no credentials', async () => {
    const { origin, host, close } = await listen(createServer());
    close();
    expect(await addressesOf(scriptedModel(`${origin}/v1`))).toEqual([origin]);
    expect(await addressesOf(scriptedModel(`http://user:secret@${host}/v1`))).toEqual([origin]);
  });

  test('is told when the name does not resolve', async () => {
    const lookup = vi.spyOn(dns, 'lookup').mockImplementation((...values: unknown[]) => {
      (values.at(-1) as (error: Error) => void)(new Error('getaddrinfo ENOTFOUND model.test'));
    });
    onTestFinished(() => lookup.mockRestore());
    expect(await addressesOf(scriptedModel('http://model.test/v1'))).toEqual(['http://model.test']);
    expect(lookup).toHaveBeenCalled();
  });

  test("is told the target, not the environment's proxy", async () => {
    const [provider, proxy] = await Promise.all([serve([{ text: 'Hi.' }]), startProxy()]);
    setProxyVariables({ HTTP_PROXY: proxy.origin });
    expect(await addressesOf(provider.model())).toEqual([new URL(provider.url).origin]);
    expect(proxy.requests).toHaveLength(1);
  });

  test.each([true, false])(
    'is told the target of a model with its own fetch and proxy (tunnel: %s)',
    async (proxyTunnel) => {
      const [provider, proxy] = await Promise.all([serve([{ text: 'Hi.' }]), startProxy()]);
      const dispatcher = new ProxyAgent({ uri: proxy.origin, proxyTunnel });
      const ownFetch = (url: string, init: object) => undiciFetch(url, { ...init, dispatcher });
      const model = createOpenAI({ baseURL: provider.url, apiKey: 'k', fetch: ownFetch as never }).chat('m');
      expect(await addressesOf(model)).toEqual([new URL(provider.url).origin]);
    },
  );
});
