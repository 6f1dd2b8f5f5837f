import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

const PAGE_SIZE = 2;

export interface S3Request {
  method: string;
  /** The access key id that signed it. */
  keyId: string | undefined;
  isListing: boolean;
}

/**
 * How the server mishandles one request. `lose reply` carries the request out and then drops the connection, `drop` drops
 * it first, and `break body` sends half of what it announced. `empty page` and `no token` are pages of a listing.
 */
export type Fault =
  | { status: number; code?: string }
  | 'lose reply'
  | 'drop'
  | 'break body'
  | 'empty page'
  | 'no token'
  | undefined;

interface Reply {
  status: number;
  headers?: Record<string, string>;
  body?: string | Buffer;
}

/** An S3 server on loopback with one bucket in memory, whose listings have two names to a page. It ends with the test. */
export async function startScriptedS3() {
  const objects = new Map<string, Reply>();
  const requests: S3Request[] = [];
  let faultFor: (request: S3Request) => Fault | Promise<Fault> = () => undefined;

  function listPage(query: URLSearchParams, fault: Fault): Reply {
    const prefix = query.get('prefix') ?? '';
    const nameOf = (key: string) =>
      query.has('delimiter') ? prefix + /^[^/]*\/?/.exec(key.slice(prefix.length))![0] : key;
    const names = [...new Set([...objects.keys()].filter((key) => key.startsWith(prefix)).map(nameOf))].sort();
    const from = Number(query.get('continuation-token') ?? 0);
    const to = fault === 'empty page' ? from : from + PAGE_SIZE;
    const entries = names
      .slice(from, to)
      .map((name) =>
        name.endsWith('/')
          ? `<CommonPrefixes><Prefix>${name}</Prefix></CommonPrefixes>`
          : `<Contents><Key>${name}</Key></Contents>`,
      );
    const hasMore = to < names.length;
    const token = hasMore && fault !== 'no token' ? `<NextContinuationToken>${to}</NextContinuationToken>` : '';
    const page = `<IsTruncated>${hasMore}</IsTruncated>${token}${entries.join('')}`;
    return { status: 200, body: `<ListBucketResult>${page}</ListBucketResult>` };
  }

  function carryOut({ method, headers }: IncomingMessage, key: string, body: Buffer): Reply {
    if (method === 'DELETE') return (objects.delete(key), { status: 204 });
    if (method !== 'PUT') return objects.get(key) ?? refusal(404, 'NoSuchKey');
    if (headers['if-none-match'] === '*' && objects.has(key)) return refusal(412, 'PreconditionFailed');
    const metadata = Object.entries(headers).filter(([name]) => name.startsWith('x-amz-meta-'));
    objects.set(key, { status: 200, headers: Object.fromEntries(metadata) as Reply['headers'], body });
    return { status: 200 };
  }

  async function answer(incoming: IncomingMessage, response: ServerResponse) {
    const { pathname, searchParams } = new URL(incoming.url!, 'http://127.0.0.1');
    const sent = await buffer(incoming);
    const keyId = /Credential=([^/]+)/.exec(incoming.headers.authorization ?? '')?.[1];
    const request = { method: incoming.method!, keyId, isListing: searchParams.has('list-type') };
    requests.push(request);
    const fault = await faultFor(request);
    if (fault === 'drop') return response.destroy();

    const key = decodeURIComponent(pathname.split('/').slice(2).join('/'));
    const serve = () => (request.isListing ? listPage(searchParams, fault) : carryOut(incoming, key, sent));
    const { status, headers, body = '' } = typeof fault === 'object' ? refusal(fault.status, fault.code) : serve();
    if (fault === 'lose reply') return response.destroy();
    response.writeHead(status, { ...headers, 'content-length': body.length });
    if (fault !== 'break body') return response.end(body);
    return response.write(body.slice(0, body.length / 2), () => response.destroy());
  }

  const server = createServer((request, response) => void answer(request, response));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());

  return {
    port: (server.address() as AddressInfo).port,
    objects,
    requests,
    /** Decides on every request from now on. */
    script: (decide: typeof faultFor) => void (faultFor = decide),
    /** Mishandles the next requests in turn, and none after them. */
    failNext: (...faults: Fault[]) => void (faultFor = () => faults.shift()),
  };
}

function refusal(status: number, code?: string): Reply {
  return { status, body: code && `<Error><Code>${code}</Code><Message>Scripted.</Message></Error>` };
}
