import { parentPort, workerData } from 'node:worker_threads';
import { buildIndex } from './build-index.ts';
import type { PassageIndex } from './passage-index.ts';
import { readDocument, searchDocuments } from './search-and-read.ts';
import type { RequestMessage, ThreadMessage } from './thread-messages.ts';

function send(message: ThreadMessage): void {
  parentPort?.postMessage(message, []);
}

function answer(index: PassageIndex, { id, request }: RequestMessage): ThreadMessage {
  try {
    const reply =
      request.kind === 'search'
        ? searchDocuments(index, request.query, request.maxResults)
        : readDocument(index, request.name, request.page);
    return { kind: 'reply', id, reply };
  } catch (error) {
    return { kind: 'refusal', id, reason: (error as Error).message };
  }
}

// Requests queue on the port until it has a listener. If indexing throws, the thread ends with that error.
const index = await buildIndex(workerData as string[], (file, reason) => send({ kind: 'skipped', file, reason }));
parentPort?.on('message', (message: RequestMessage) => send(answer(index, message)));
