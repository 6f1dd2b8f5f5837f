import { expect, test } from 'vitest';
import { allowedHosts, areAllPublic } from '../../../src/tools/web/address-guard.ts';

// These addresses are only ever given to pure functions, so that a fault in the guard cannot open a connection.

const listOf = (text: string) => text.split(' ').map((address) => ({ address }));

test.each([
  ['loopback', '127.0.0.1 127.255.255.254 ::1'],
  ['unspecified', '0.0.0.0 0.1.2.3 ::'],
  ['private', '10.0.0.1 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 fd12::1 fec0::1'],
  ['link-local', '169.254.0.1 169.254.255.255 fe80::1 fe80::1%eth0'],
  ['carrier-grade NAT', '100.64.0.0 100.127.255.255'],
  ['multicast and broadcast', '224.0.0.1 255.255.255.255 ff02::1'],
  ['reserved', '192.0.0.1 192.0.2.1 198.18.0.1 240.0.0.1 2001:db8::1'],
  ['cloud platform', '168.63.129.16'],
  ['wrapped private', '::ffff:10.0.0.1 ::ffff:7f00:1 ::10.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:a00:1:: 2001::1'],
  ['malformed', 'site.test 1.2.3.4.5 ::g'],
])('%s addresses are not public', (_, addresses) => {
  expect(listOf(addresses).filter((address) => areAllPublic([address]))).toEqual([]);
});

test('ordinary addresses are public, up to the edges of the private ranges', () => {
  const addresses = listOf('9.255.255.255 11.0.0.0 172.15.255.255 172.32.0.0 100.128.0.0 2a00::1 64:ff9b::b00:1');
  expect(addresses.filter((address) => !areAllPublic([address]))).toEqual([]);
});

test('one private address among public ones counts against the host', () => {
  expect(areAllPublic(listOf('11.0.0.1 2a00::1'))).toBe(true);
  expect(areAllPublic(listOf('11.0.0.1 10.0.0.1 2a00::1'))).toBe(false);
});

test.each([
  ['wiki.test', 'https://WIKI.test.:8443/a', true],
  ['http://Wiki.test/', 'http://wiki.test', true],
  ['wiki.test:80', 'http://wiki.test', true],
  ['::1', 'http://[::1]:8080', true],
  ['[::1]:8080', 'http://[::1]:8080', true],
  ['bücher.test', 'http://xn--bcher-kva.test', true],
  ['wiki.test:80', 'https://wiki.test', false],
  ['wiki.test:8080', 'http://wiki.test:8081', false],
  ['wiki.test', 'http://a.wiki.test', false],
  ['wiki.test', 'http://wiki.test.other.test', false],
  ['localhost', 'http://127.0.0.1', false],
])('whether allowing %s covers %s is %s', (entry, url, isCovered) => {
  expect(allowedHosts([entry])(new URL(url))).toBe(isCovered);
});

test.each(['', '*.test', '10.0.0.0/8', 'a.test,b.test', 'wiki.test/a', 'a.test:99999'])(
  '%j cannot be allowed',
  (entry) => {
    expect(() => allowedHosts([entry])).toThrow('is not a host to allow');
  },
);

test('the error for an allowed host with a password leaves the password out', () => {
  expect(() => allowedHosts(['http://ada:hunter2@wiki.test'])).toThrow(/^"http:\/\/…@wiki\.test" is not a host/);
});
