import type { LookupAddress } from 'node:dns';
import { lookup } from 'node:dns/promises';
import { isIP, isIPv6, type LookupFunction, type Socket } from 'node:net';
import ipaddr from 'ipaddr.js';
import { invalidInput } from '../../core/errors.ts';

export interface Guard {
  network: Network;
  isAllowed(this: void, url: URL): boolean;
}

/**
 * Connects to a URL's host if all its addresses are public, or the user allowed it. The name is resolved once, and the
 * addresses that were checked are the ones dialled, so a DNS answer that changes gains nothing.
 */
export async function guardedConnect(url: URL, { network, isAllowed }: Guard): Promise<Socket> {
  // `URL` has already turned decimal, octal and hexadecimal spellings into the usual one.
  const hostname = url.hostname.replace(/^\[|\]$/g, '');
  const family = isIP(hostname);
  const addresses = family === 0 ? await network.resolve(hostname) : [{ address: hostname, family }];
  if (addresses.length === 0) throw new Error(`${hostname} has no address`);
  if (!isAllowed(url) && !areAllPublic(addresses)) {
    throw new Error(`${url.host} is not a public address. Only the user can allow that host`);
  }
  return network.connect({ protocol: url.protocol, hostname, port: url.port, addresses });
}

/** Whether the user allowed a URL's host. An entry covers one exact name or address, and one port if it has one. */
export function allowedHosts(entries: string[]): (url: URL) => boolean {
  const allowed = entries.map(parseEntry);
  return (url) => {
    const port = Number(url.port || (url.protocol === 'https:' ? 443 : 80));
    return allowed.some((entry) => entry.name === nameOf(url) && (entry.port ?? port) === port);
  };
}

function parseEntry(entry: string): { name: string; port: number | undefined } {
  const host = entry.trim().replace(/^(?:https?:\/\/)?([^/]*)\/?$/i, '$1');
  const authority = isIPv6(host) ? `[${host}]` : host;
  const url = /[*,/\\@?#]/.test(host) ? null : URL.parse(`http://${authority}`);
  if (!url) {
    const shown = JSON.stringify(entry.replace(/[^/]*@/, '…@'));
    throw invalidInput(`${shown} is not a host to allow. Give one name or address, such as wiki.lan or 10.0.0.5:8080.`);
  }
  // `url.port` would drop a port of 80.
  const port = /:(\d+)$/.exec(authority)?.[1];
  return { name: nameOf(url), port: port === undefined ? undefined : Number(port) };
}

function nameOf(url: URL): string {
  return url.hostname.replace(/\.$/, '');
}

const GLOBAL_UNICAST = ipaddr.IPv6.parseCIDR('2000::/3');
const NAT64 = ipaddr.IPv6.parseCIDR('64:ff9b::/96');

/** Azure's platform endpoint is in public address space, but is served by the machine's own host. */
const AZURE_PLATFORM = '168.63.129.16';

/** Any of a host's addresses may be the one dialled, so a host with even one private address is not public. */
export function areAllPublic(addresses: { address: string }[]): boolean {
  return addresses.every(({ address }) => isPublicAddress(address));
}

/** Whether an IP address is an ordinary one on the internet. Anything that is not understood is not. */
function isPublicAddress(text: string): boolean {
  if (!ipaddr.isValid(text)) return false;
  const address = ipaddr.parse(text);
  if (address instanceof ipaddr.IPv4) return address.range() === 'unicast' && address.toString() !== AZURE_PLATFORM;
  // On an IPv6-only network every IPv4 site has such an address, so it is judged by the one that it stands for.
  if (address.match(NAT64)) return isPublicAddress(address.toByteArray().slice(-4).join('.'));
  return address.range() === 'unicast' && address.match(GLOBAL_UNICAST);
}

/** Where a connection goes. `hostname` is for TLS; only `addresses` may be dialled. */
interface Destination {
  protocol: string;
  hostname: string;
  /** Empty for the protocol's default. */
  port: string;
  addresses: LookupAddress[];
}

/** The two steps of reaching a host. */
export interface Network {
  resolve(hostname: string): Promise<LookupAddress[]>;
  connect(destination: Destination): Promise<Socket>;
}

export const systemNetwork: Network = {
  resolve: (hostname) => lookup(hostname, { all: true }),
  async connect({ addresses, ...target }) {
    const { buildConnector } = await import('undici');
    // `autoSelectFamily` makes Node ask for all addresses, and try each.
    const pinned: LookupFunction = (_hostname, _options, answer) => setImmediate(answer, null, addresses);
    const connect = buildConnector({ lookup: pinned, autoSelectFamily: true, autoSelectFamilyAttemptTimeout: 2000 });
    const host = target.hostname.includes(':') ? `[${target.hostname}]` : target.hostname;
    return new Promise((resolve, reject) => {
      connect({ ...target, host }, (error, socket) => (error ? reject(error) : resolve(socket)));
    });
  },
};
