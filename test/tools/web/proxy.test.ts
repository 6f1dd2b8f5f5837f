import { expect, test } from 'vitest';
import { webTools } from '../../../src/tools/web/web-tools.ts';
import { setProxyVariables, startProxy } from '../../support/proxy.ts';
import { call, failureOf } from './call-tool.ts';
import { serve } from './serve.ts';
import { SERVICES, standIn } from './stand-ins.ts';

const query = 'tea';

test.each(SERVICES)('%s is searched through the proxy, unless NO_PROXY exempts it', async (service) => {
  const [{ search, origin }, proxy] = await Promise.all([standIn(service), startProxy({ login: 'ann:right' })]);
  const HTTP_PROXY = `http://ann:right@${proxy.host}`;
  setProxyVariables({ HTTP_PROXY });
  expect(await call(search, { query })).toContain('Hit 1');
  setProxyVariables({ HTTP_PROXY, NO_PROXY: '127.0.0.1' });
  expect(await call(search, { query })).toContain('Hit 1');
  expect(proxy.requests).toEqual([expect.stringContaining(origin)]);
});

test("a search says that a refusal was the proxy's, and shows no password", async () => {
  const proxy = await startProxy({ login: 'ann:right' });
  setProxyVariables({ HTTPS_PROXY: `http://ann:wrong@${proxy.host}` });
  const { search_web } = webTools({ env: { WIKIPEDIA_URL: 'https://wiki.test' } });
  const message = await failureOf(call(search_web, { query }));
  expect(message).toContain('The proxy answered HTTP 407. Check the address and login in HTTPS_PROXY.');
  expect(message).not.toContain('wrong');
  expect(proxy.requests).toEqual(['CONNECT wiki.test:443']);
});

test('a search names a malformed proxy variable', async () => {
  const { search } = await standIn('Brave');
  setProxyVariables({ http_proxy: 'not a proxy' });
  expect(await failureOf(call(search, { query }))).toContain('http_proxy is not the URL of an http or https proxy');
});

test('a page is read directly, behind the address guard, although a proxy is set', async () => {
  const [{ origin, host }, proxy] = await Promise.all([serve({ body: 'Private.' }), startProxy()]);
  setProxyVariables({ HTTP_PROXY: proxy.origin });
  const read = (allowHosts: string[]) => call(webTools({ env: {}, allowHosts }).read_page, { url: origin });
  expect(await failureOf(read([]))).toContain('is not a public address');
  expect(await read([host])).toContain('Private.');
  expect(proxy.sockets).toEqual([]);
});
