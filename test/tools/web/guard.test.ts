import dns from 'node:dns';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { createServer } from 'node:tls';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { type Network, systemNetwork } from '../../../src/tools/web/address-guard.ts';
import { webTools } from '../../../src/tools/web/web-tools.ts';
import { call } from './call-tool.ts';
import { redirectTo, serve } from './serve.ts';

// Every URL here leads to a server that its test started, so a fault in the guard can reach nothing else.

const LOOPBACK = [{ address: '127.0.0.1', family: 4 }];

beforeEach(() => {
  const real = dns.lookup;
  const lookup = vi.spyOn(dns, 'lookup').mockImplementation((...args) => {
    if (args[0] !== '127.0.0.1') throw new Error(`The system's resolver was asked for ${args[0]}`);
    real(...args);
  });
  return () => lookup.mockRestore();
});

function reader(allowHosts: string[], lookUp: Network['resolve'] = async () => LOOPBACK) {
  const resolve = vi.fn(lookUp);
  const connect = vi.fn<Network['connect']>((destination) => systemNetwork.connect(destination));
  const { read_page } = webTools({ env: {}, allowHosts, network: { resolve, connect } });
  return { resolve, connect, read: (url: string) => call(read_page, { url }) };
}

test('with no options, a page on loopback is refused', async () => {
  const { origin, host, requests } = await serve({ body: 'Private.' });
  await expect(call(webTools({ env: {} }).read_page, { url: origin })).rejects.toThrow(
    `${host} is not a public address. Only the user can allow that host.`,
  );
  expect(requests).toEqual([]);
});

test.each(['inside.test', 'localhost', '2130706433', '0x7f.1', '0177.0.0.1', '127.1', '[::ffff:127.0.0.1]'])(
  'loopback is refused before any connection when it is called %s',
  async (name) => {
    const { port } = await serve({ body: 'Private.' });
    const { read, connect } = reader([]);
    await expect(read(`http://${name}:${port}/`)).rejects.toThrow('is not a public address');
    expect(connect).not.toHaveBeenCalled();
  },
);

test('an allowed name is resolved once, and that answer is what is dialled', async () => {
  const { port, requests } = await serve({ body: 'Welcome.' });
  const { read, resolve } = reader(['wiki.test']);
  expect(await read(`http://wiki.test:${port}/`)).toContain('Welcome.');
  expect(resolve.mock.calls).toEqual([['wiki.test']]);
  expect(requests[0]!.headers.host).toBe(`wiki.test:${port}`);
});

test.each([
  [301, 'inside.test'],
  [302, '127.0.0.1'],
  [303, '2130706433'],
  [307, 'wiki.test'],
  [308, 'a.wiki.test'],
])('a %i from an allowed host and port to another port of %s is refused', async (status, name) => {
  const inside = await serve({ body: 'Private.' });
  const { port, requests } = await serve(({ url }) =>
    redirectTo(url.pathname === '/' ? '/next' : `http://${name}:${inside.port}/`, status),
  );
  const { read, connect } = reader([`wiki.test:${port}`]);
  await expect(read(`http://wiki.test:${port}/`)).rejects.toThrow(/which redirects to .* is not a public address/);
  expect(requests).toHaveLength(2);
  expect(connect).toHaveBeenCalledTimes(2);
  expect(inside.requests).toEqual([]);
});

test('a redirect between allowed hosts is followed, with no cookie', async () => {
  const target = await serve({ body: 'Welcome.' });
  const { port } = await serve({
    status: 302,
    headers: { location: `http://docs.test:${target.port}/`, 'set-cookie': 'id=1' },
  });
  const { read, resolve } = reader(['wiki.test', 'docs.test']);
  expect(await read(`http://wiki.test:${port}/`)).toContain('Welcome.');
  expect(resolve.mock.calls).toEqual([['wiki.test'], ['docs.test']]);
  expect(target.requests[0]!.headers.cookie).toBeUndefined();
});

test.each([
  ['has no address', async () => []],
  ['ENOTFOUND', () => Promise.reject(new Error('getaddrinfo ENOTFOUND wiki.test'))],
])('a name that does not resolve fails with "%s", and nothing is dialled', async (message, lookUp) => {
  const { port } = await serve({ body: 'Private.' });
  const { read, connect } = reader(['wiki.test'], lookUp);
  await expect(read(`http://wiki.test:${port}/`)).rejects.toThrow(message);
  expect(connect).not.toHaveBeenCalled();
});

test("TLS goes to the checked address under the host's own name", async () => {
  const names: string[] = [];
  const server = createServer({
    SNICallback(name, done) {
      names.push(name);
      done(new Error('No certificate.'));
    },
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const { port } = server.address() as AddressInfo;
  await expect(reader(['wiki.test']).read(`https://wiki.test:${port}/`)).rejects.toThrow('Could not read');
  expect(names).toEqual(['wiki.test']);
});
