import { parentPort, workerData } from 'node:worker_threads';
import type { Embedded } from '../../models/embed-texts.ts';
import { applySecretsOptions, noteSecrets } from '../../models/known-secrets.ts';
import { buildIndex } from './build-index.ts';
import { attempt, KeptFiles } from './kept-files.ts';
import { isDatabaseError, type PageIndex } from './page-index.ts';
import type { Reply } from './present-reply.ts';
import { readDocument, searchDocuments } from './search-and-read.ts';
import type { HostMessage, Request, ThreadMessage, ThreadSettings } from './thread-messages.ts';
import { VectorIndex } from './vector-index.ts';

interface Indexes {
  index: PageIndex;
  vectors?: VectorIndex;
}

const { paths, folder, modelKey, secrets, notSecrets } = workerData as ThreadSettings;
const files = new KeptFiles(folder);
const awaitedEmbeddings = new Map<number, (embedded: Embedded) => void>();
let nextEmbeddingId = 0;

function send(message: ThreadMessage): void {
  parentPort?.postMessage(message, []);
}

function embed(texts: string[], timeoutMs: number): Promise<Embedded> {
  const id = nextEmbeddingId++;
  send({ kind: 'embed', id, texts, timeoutMs });
  return new Promise<Embedded>((resolve) => awaitedEmbeddings.set(id, resolve)).finally(() =>
    awaitedEmbeddings.delete(id),
  );
}

async function openIndexes(onSkipped: (file: string, reason: string) => void): Promise<Indexes> {
  const onWarning = (message: string): void => send({ kind: 'warning', message });
  const index = await buildIndex(paths, files, { onSkipped, onWarning });
  if (modelKey === undefined) return { index };
  const onEmbedded = (): void => send({ kind: 'embedded' });
  return { index, vectors: new VectorIndex(index, files, { modelKey, embed, onEmbedded }) };
}

async function answerFrom({ index, vectors }: Indexes, request: Request): Promise<Reply> {
  if (request.kind === 'read') return readDocument(index, request.name, request.page);
  const similarities = await vectors?.compare(request.query, request.embeddingWaitMs);
  return searchDocuments(index, request.query, request.maxResults, similarities);
}

/** A server keeps an index open for days. If its file is damaged meanwhile, it is built again, as at a start. */
async function answer(request: Request): Promise<Reply> {
  const asked = opening;
  const indexes = await asked;
  try {
    return await answerFrom(indexes, request);
  } catch (error) {
    if (opening === asked) {
      if (!isDatabaseError(error)) throw error;
      indexes.vectors?.stop();
      attempt(() => indexes.index.close());
      opening = openIndexes(() => {});
    }
    return answerFrom(await opening, request);
  }
}

noteSecrets(secrets);
applySecretsOptions({ notSecrets });
let opening = openIndexes((file, reason) => send({ kind: 'skipped', file, reason }));
// Not after the indexing, which a short-lived program may never finish: its working files would then pile up.
void files.prune();
// Requests queue on the port until it has a listener. If indexing throws, the thread ends with that error.
await opening;
send({ kind: 'indexed' });
parentPort?.on('message', (message: HostMessage) => {
  const { id } = message;
  if (message.kind === 'embedding') return awaitedEmbeddings.get(id)?.(message.embedded);
  void answer(message.request).then(
    (reply) => send({ kind: 'reply', id, reply }),
    (error: Error) => send({ kind: 'refusal', id, reason: error.message }),
  );
});
