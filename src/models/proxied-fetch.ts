import { unescape } from 'node:querystring';
import type { Dispatcher } from 'undici';
import { invalidInput } from '../core/errors.ts';
import { credentialsIn, noteSecrets } from './known-secrets.ts';
import { readProviderError } from './provider-error.ts';

const VARIABLES = [
  ['http_proxy', 'HTTP_PROXY'],
  ['https_proxy', 'HTTPS_PROXY'],
];
/** Nothing may follow the host: in `http://user:12#34@proxy` the port is half a password, which errors would show. */
const PROXY_URL = /^https?:\/\/(?:[^/%]|%[\da-f]{2})+\/$/i;
/** undici gives a proxy's status only in the text of its error. A 408 or 429 is worth another attempt. */
const LASTING_REFUSAL = /Proxy (?:response|Authentication Required) \((?!408|429)(4\d\d)\)/;

/**
 * undici's proxy agent reads the proxy URLs only when it is made, so one is kept for each pair of URLs. Keeping it also
 * lets its connections be reused.
 */
const agents = new Map<string, Dispatcher>();

/** Calls `send` by the route that `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY` give, unless `init` has a dispatcher. */
export async function proxiedFetch(input: string | URL | Request, init: RequestInit, send = fetch): Promise<Response> {
  const names = VARIABLES.map((spellings) => spellings.find((name) => process.env[name]?.trim()));
  const variables = names.filter((name) => name !== undefined);
  if (variables.length === 0 || init.dispatcher) return send(input, init);
  const [httpProxy, httpsProxy] = names.map((name) => (name ? readProxyUrl(name) : ''));

  const { EnvHttpProxyAgent, Pool } = await import('undici');
  const key = `${httpProxy} ${httpsProxy}`;
  // An abort does not reach a tunnel being opened, so a silent proxy would keep the process alive for 300 s.
  const clientFactory = (proxy: URL, options: object) => new Pool(proxy, { ...options, headersTimeout: 30_000 });
  // Most proxies tunnel only to port 443, so plain HTTP is sent without a tunnel.
  if (!agents.has(key))
    agents.set(key, new EnvHttpProxyAgent({ httpProxy, httpsProxy, proxyTunnel: false, clientFactory }));

  return send(input, { ...init, dispatcher: agents.get(key) as never }).catch((error: unknown) => {
    const status = LASTING_REFUSAL.exec(readProviderError(error).message)?.[1];
    if (!status) throw error;
    // No `cause`: with a network error as its cause, the refusal would be retried until the deadline.
    throw new Error(`The proxy answered HTTP ${status}. Check the address and login in ${variables.join(' or ')}.`);
  });
}

/** As with curl, the scheme may be left out. The login is made known to `redact`, since an error page may quote it. */
function readProxyUrl(name: string): string {
  const value = process.env[name]!.trim();
  const url = URL.parse(value.includes('://') ? value : `http://${value}`);
  if (!url || !PROXY_URL.test(url.href)) {
    throw invalidInput(
      `${name} is not the URL of an http or https proxy. Write it like http://proxy.example:3128, with any ` +
        'user name and password percent-encoded.',
    );
  }
  const password = unescape(url.password);
  const login = Buffer.from(`${unescape(url.username)}:${password}`).toString('base64');
  if (password)
    noteSecrets(
      credentialsIn(
        [password, login].map((secret) => [name, secret]),
        () => true,
      ),
    );
  return url.href;
}
