import { execFile } from 'node:child_process';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { createServer as createTlsServer } from 'node:tls';
import { promisify } from 'node:util';
import { createOpenAI } from '@ai-sdk/openai';
import { describe, expect, onTestFinished, test } from 'vitest';
import { temporaryDirectory } from '../local-server/sandbox.ts';
import { listen, setProxyVariables, startProxy } from '../support/proxy.ts';
import { FORMATS, scriptedModel } from '../support/scripted-provider.ts';
import { failureOf, QUESTION, replyOf, serve } from './attempt.ts';

const run = promisify(execFile);
const PASSWORD = 'p@ss/w0rd#77';
const LOGIN = `ann:${encodeURIComponent(PASSWORD)}`;

const serveGreeting = () => serve(() => ({ text: 'Hi.' }));

describe('a plain-http model', () => {
  test.each(FORMATS)('is reached through the proxy, on loopback too, with no tunnel (%s)', async (format) => {
    const [provider, proxy] = await Promise.all([serveGreeting(), startProxy()]);
    setProxyVariables({ HTTP_PROXY: proxy.origin });
    expect((await replyOf(provider.model(format))).text).toBe('Hi.');
    expect(proxy.requests).toEqual([expect.stringContaining(`POST ${provider.url}/`)]);
    expect(provider.requests[0]!.headers.host).toBe(new URL(provider.url).host);
  });

  test.each([
    ['HTTP_PROXY', `http://${LOGIN}@HOST/`],
    ['http_proxy', `http://${LOGIN}@HOST`],
    ['HTTP_PROXY', ` ${LOGIN}@HOST `],
  ])('logs in to the proxy with %s=%s', async (name, value) => {
    const [provider, proxy] = await Promise.all([serveGreeting(), startProxy({ login: `ann:${PASSWORD}` })]);
    setProxyVariables({ [name]: value.replace('HOST', proxy.host) });
    expect((await replyOf(provider.model())).text).toBe('Hi.');
    expect(proxy.requests).toHaveLength(1);
  });

  test('takes the route of the host that it is redirected to', async () => {
    const [provider, proxy] = await Promise.all([serveGreeting(), startProxy({ login: `ann:${PASSWORD}` })]);
    const location = `${provider.url}/chat/completions`;
    const gateway = await listen(createServer((_, response) => response.writeHead(307, { location }).end()));
    setProxyVariables({ HTTP_PROXY: `http://${LOGIN}@${proxy.host}`, NO_PROXY: new URL(provider.url).host });
    expect((await replyOf(scriptedModel(gateway.origin))).text).toBe('Hi.');
    expect(proxy.requests).toEqual([`POST ${gateway.origin}/chat/completions`]);
    expect(provider.requests[0]!.headers).not.toHaveProperty('proxy-authorization');
  });

  test("has its key and the proxy's password kept out of messages", async () => {
    const apiKey = 'sk-only-through-a-proxy-91c4';
    const provider = await serve([{ status: 401, error: { type: 'auth', message: `Bad ${apiKey} ${PASSWORD}` } }]);
    const proxy = await startProxy({ login: `ann:${PASSWORD}` });
    setProxyVariables({ HTTP_PROXY: `http://${LOGIN}@${proxy.host}` });
    const { message } = await failureOf(createOpenAI({ baseURL: provider.url, apiKey }).chat('m'));
    expect(message).toContain('Bad [redacted] [redacted]');
  });
});

test.each(['http', 'https'])('an https model is reached by a tunnel through an %s proxy', async (scheme) => {
  const cwd = await temporaryDirectory();
  const newCertificate = 'req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=model.test -keyout key -out cert';
  await run('openssl', [...newCertificate.split(' '), '-addext', 'subjectAltName=DNS:model.test,DNS:localhost'], {
    cwd,
  });
  const [key, cert] = await Promise.all([readFile(join(cwd, 'key')), readFile(join(cwd, 'cert'))]);
  const withTls = (port: number) =>
    listen(
      createTlsServer({ key, cert }, (socket) => {
        const plain = connect(port, '127.0.0.1').on('error', () => {});
        socket
          .on('error', () => {})
          .pipe(plain)
          .pipe(socket);
      }),
    );
  const [provider, proxy] = await Promise.all([serveGreeting(), startProxy({ login: `ann:${PASSWORD}` })]);
  const { port } = await withTls(Number(new URL(provider.url).port));
  const { port: proxyPort } = scheme === 'https' ? await withTls(proxy.port) : proxy;

  // Node 20 reads the certificates to trust only as it starts.
  const program = `
    import { createOpenAI } from '@ai-sdk/openai';
    import { streamReply } from '#dist/src/models/stream-reply.js';
    for (const name of ['model.test', 'other.test']) {
      const model = createOpenAI({ baseURL: 'https://' + name + ':${port}/v1', apiKey: 'k' }).chat('m');
      const call = { prompt: ${JSON.stringify(QUESTION)} };
      const { signal } = new AbortController();
      const { reply, failure } = await streamReply({ model, call, abortSignal: signal, clock: Date, onContent() {} });
      console.log(reply?.text ?? failure.message);
    }`;
  const env = { HTTPS_PROXY: `${scheme}://${LOGIN}@localhost:${proxyPort}`, NODE_EXTRA_CA_CERTS: join(cwd, 'cert') };
  const { stdout, stderr } = await run(process.execPath, ['--input-type=module', '--eval', program], { env });

  expect(stdout).toMatch(/^Hi\.\n.*does not match certificate/);
  expect(stderr).toBe('');
  expect(proxy.requests).toEqual([`CONNECT model.test:${port}`, `CONNECT other.test:${port}`]);
  expect(provider.requests[0]!.headers).not.toHaveProperty('proxy-authorization');
});

describe.each([
  ['http', 'HTTP_PROXY'],
  ['https', 'HTTPS_PROXY'],
])('for an %s model', (scheme, variable) => {
  async function failureThrough(value: string) {
    const { host } = await listen(createServer());
    setProxyVariables({ [variable]: value });
    return failureOf(scriptedModel(`${scheme}://${host}/v1`));
  }

  test('a wrong password is a permanent failure of the proxy, which does not show it', async () => {
    const proxy = await startProxy({ login: 'ann:right' });
    const { kind, message } = await failureThrough(`http://ann:wrong@${proxy.host}`);
    expect(kind).toBe('permanent');
    expect(message).toContain(`The proxy answered HTTP 407. Check the address and login in ${variable}.`);
    expect(message).not.toContain('wrong');
  });

  test('a proxy that is down is a transient failure that gives its address', async () => {
    const proxy = await startProxy();
    proxy.close();
    const message = expect.stringContaining(`ECONNREFUSED ${proxy.host}`);
    expect(await failureThrough(proxy.origin)).toMatchObject({ kind: 'transient', message });
  });

  test('a proxy that hangs up is a transient failure, and is asked once', async () => {
    const proxy = await startProxy({ refusal: 'hang up' });
    expect(await failureThrough(proxy.origin)).toMatchObject({ kind: 'transient' });
    // Time for a loop of new connections to show itself.
    await setTimeout(200);
    expect(proxy.requests).toHaveLength(1);
  });

  test.each(['http://ann:hush%@HOST', 'socks5://ann:hush@HOST', 'http://127.0.0.1:1#hush@HOST'])(
    'the value %s is a permanent failure that names its variable',
    async (value) => {
      const { kind, message } = await failureThrough(value.replace('HOST', (await startProxy()).host));
      expect(kind).toBe('permanent');
      expect(message).toContain(`${variable} is not the URL of an http or https proxy`);
      expect(message).not.toContain('hush');
    },
  );

  test("undici's 300 s limits are off through a proxy", async () => {
    const requests: { method: string }[] = [];
    const note = (message: unknown) => requests.push((message as { request: { method: string } }).request);
    subscribe('undici:request:create', note);
    onTestFinished(() => void unsubscribe('undici:request:create', note));
    await failureThrough((await startProxy({ refusal: 403 })).origin);
    expect(requests.filter(({ method }) => method === 'POST')).toMatchObject([{ headersTimeout: 0, bodyTimeout: 0 }]);
  });
});

test.each([
  [403, 'permanent'],
  [429, 'transient'],
  [503, 'transient'],
])('a tunnel refused with %i is a %s failure of the proxy', async (refusal, kind) => {
  const proxy = await startProxy({ refusal });
  setProxyVariables({ https_proxy: proxy.origin });
  const message = expect.stringMatching(`(?:Proxy response \\(|proxy answered HTTP )${refusal}`);
  expect(await failureOf(scriptedModel('https://model.test/v1'))).toMatchObject({ kind, message });
  expect(proxy.requests).toEqual(['CONNECT model.test:443']);
});

describe('the proxy is not used', () => {
  async function setUp() {
    const [provider, proxy] = await Promise.all([serveGreeting(), startProxy()]);
    setProxyVariables({ HTTP_PROXY: proxy.origin });
    return { provider, proxy };
  }

  test("for the program's other requests", async () => {
    const { provider, proxy } = await setUp();
    await replyOf(provider.model());
    expect((await fetch(provider.url)).status).toBe(404);
    expect(proxy.requests).toHaveLength(1);
  });

  test('for a request that has its own dispatcher', async () => {
    const { provider, proxy } = await setUp();
    const dispatcher = {
      dispatch() {
        throw new Error('Its own dispatcher was asked.');
      },
    };
    const ownFetch: typeof fetch = (url, init) => fetch(url, { ...init, dispatcher: dispatcher as never });
    const { message } = await failureOf(
      createOpenAI({ baseURL: provider.url, apiKey: 'k', fetch: ownFetch }).chat('m'),
    );
    expect(message).toContain('Its own dispatcher was asked.');
    expect(proxy.requests).toEqual([]);
  });

  test('for a host in NO_PROXY', async () => {
    const { provider, proxy } = await setUp();
    setProxyVariables({ HTTP_PROXY: proxy.origin, NO_PROXY: 'other.test,127.0.0.1' });
    expect((await replyOf(provider.model())).text).toBe('Hi.');
    expect(proxy.sockets).toEqual([]);
  });
});
