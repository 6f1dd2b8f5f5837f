import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';

/** A text's vector counts its words of each of these meanings. */
const MEANINGS = [/ferry|boat|vessel/gi, /soup|broth/gi, /train|rail/gi];

interface EmbeddingRequest {
  model: string;
  texts: string[];
  key: string;
}

type Fault = 'hang' | { status: number; message: string } | { body: object } | undefined;

/** A loopback server with the embedding APIs of OpenAI and Google. Its `fault` and `padding` may be changed at any time. */
export async function startEmbeddingServer() {
  const state = {
    requests: [] as EmbeddingRequest[],
    fault: (_request: EmbeddingRequest): Fault => undefined,
    /** Dimensions that are added to each vector. */
    padding: 1,
  };
  const vectorOf = (text: string) => [
    ...MEANINGS.map((meaning) => text.match(meaning)?.length ?? 0),
    ...Array.from({ length: state.padding }, () => 0.1),
  ];

  const server = createServer((incoming, response) => {
    void json(incoming).then((body: any) => {
      const { authorization = '', 'x-goog-api-key': googleKey } = incoming.headers;
      const texts: string[] = body.input ?? (body.requests ?? [body]).map((each: any) => each.content.parts[0].text);
      const request = { model: body.model, texts, key: String(googleKey ?? authorization.replace('Bearer ', '')) };
      state.requests.push(request);
      const fault = state.fault(request);
      if (fault === 'hang') return;
      const vectors = texts.map(vectorOf);
      const answer = {
        data: vectors.map((embedding) => ({ embedding })),
        embeddings: vectors.map((values) => ({ values })),
        embedding: { values: vectors[0] },
      };
      const failure = fault && 'status' in fault ? fault : undefined;
      response.writeHead(failure?.status ?? 200, { 'content-type': 'application/json' });
      response.end(JSON.stringify(fault && 'body' in fault ? fault.body : failure ? { error: failure } : answer));
    });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  return Object.assign(state, { url, texts: () => state.requests.flatMap(({ texts }) => texts) });
}
