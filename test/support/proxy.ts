import { once } from 'node:events';
import { createServer, request, type IncomingMessage } from 'node:http';
import { connect, type AddressInfo, type Server, type Socket } from 'node:net';
import { onTestFinished, vi } from 'vitest';

const VARIABLES = ['HTTPS_PROXY', 'HTTP_PROXY', 'NO_PROXY'].flatMap((name) => [name, name.toLowerCase()]);

interface ProxyOptions {
  /** The `user:password` without which it answers 407. */
  login?: string;
  /** What it does in place of passing a request on: answer with a status, or hang up. */
  refusal?: number | 'hang up';
}

/** Sets these proxy variables, and no others, for one test. */
export function setProxyVariables(values: Record<string, string>): void {
  for (const name of VARIABLES) vi.stubEnv(name, values[name]);
  onTestFinished(() => void vi.unstubAllEnvs());
}

/** Listens on loopback for one test. `sockets` holds every connection that it has accepted. */
export async function listen(server: Server) {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => {})));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const close = (): void => {
    server.close();
    for (const socket of sockets) socket.destroy();
  };
  onTestFinished(close);
  const { port } = server.address() as AddressInfo;
  return { port, host: `127.0.0.1:${port}`, origin: `http://127.0.0.1:${port}`, sockets, close };
}

/** A forward proxy for one test. To it, every host name stands for loopback, so nothing leaves the machine. */
export async function startProxy({ login, refusal }: ProxyOptions = {}) {
  /** The method and target of each request. */
  const requests: string[] = [];

  function refusalOf({ method, url, headers }: IncomingMessage): ProxyOptions['refusal'] {
    requests.push(`${method} ${url}`);
    const expected = login && `Basic ${Buffer.from(login).toString('base64')}`;
    return headers['proxy-authorization'] === expected ? refusal : 407;
  }

  const server = createServer((incoming, response) => {
    const refused = refusalOf(incoming);
    if (refused === 'hang up') return void response.destroy();
    if (refused) return void response.writeHead(refused).end(`No entry for ${login}`);
    const { port, pathname, search } = new URL(incoming.url!);
    const { 'proxy-authorization': _, ...headers } = incoming.headers;
    const onward = request({ host: '127.0.0.1', port, path: pathname + search, method: incoming.method, headers });
    onward.on('response', (reply) => reply.pipe(response.writeHead(reply.statusCode!, reply.headers)));
    incoming.pipe(onward.on('error', () => response.destroy()));
  });
  server.on('connect', (incoming: IncomingMessage, socket: Socket) => {
    const refused = refusalOf(incoming);
    if (refused) return void socket.end(refused === 'hang up' ? '' : `HTTP/1.1 ${refused} Refused\r\n\r\n`);
    const onward = connect(Number(incoming.url!.split(':').at(-1)), '127.0.0.1', () => {
      socket.write('HTTP/1.1 200 Connection established\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    onward.on('error', () => socket.destroy());
  });
  return { ...(await listen(server)), requests };
}
